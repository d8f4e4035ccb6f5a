"""Streaming classification metrics that merge across workers and say how exact they are."""

from .accumulators.accumulator import Accumulator, merge
from .accumulators.binary import BinaryMetrics
from .accumulators.multiclass import MulticlassMetrics
from .accumulators.multilabel import MultilabelMetrics
from .accumulators.operating_point import OperatingPoint, UnreachableError
from .accumulators.report import Report
from .accumulators.score_reads import BinningWarning
from .inputs.errors import InputError
from .kernels.threads import get_threads, set_threads
from .loading import from_bytes, load
from .storage.errors import StateError

__version__ = "0.1.0"

__all__ = [
    "Accumulator",
    "BinaryMetrics",
    "BinningWarning",
    "InputError",
    "MulticlassMetrics",
    "MultilabelMetrics",
    "OperatingPoint",
    "Report",
    "StateError",
    "UnreachableError",
    "from_bytes",
    "get_threads",
    "load",
    "merge",
    "set_threads",
]
