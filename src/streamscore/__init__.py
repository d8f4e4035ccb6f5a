"""Streaming classification metrics that merge across workers and say how exact they are."""

import importlib
from typing import TYPE_CHECKING, Any

from .accumulators.accumulator import Accumulator, merge
from .accumulators.binary import BinaryMetrics
from .accumulators.grouped import Grouped
from .accumulators.multiclass import MulticlassMetrics
from .accumulators.multilabel import MultilabelMetrics
from .accumulators.operating_point import OperatingPoint
from .accumulators.outliers import Outlier
from .accumulators.readout import Readout
from .accumulators.report import Report
from .comparing.clustered import Clustered
from .comparing.comparison import Comparison
from .comparing.difference import Difference
from .formulas.thresholds import UnreachableError
from .inputs.errors import InputError
from .inputs.keys import OVERFLOW
from .kernels.threads import get_threads, set_threads
from .loading import from_bytes, load
from .metrics.reading import BinningWarning
from .monitoring.calibration import Calibration
from .monitoring.changes import Change
from .monitoring.drift import Drift, Scores, drift
from .monitoring.estimate import Estimate
from .monitoring.estimate_checks import EstimateCheck
from .monitoring.monitor import Monitor
from .monitoring.rolling import Rolling
from .state.snapshot import UnreadableError
from .storage.errors import StateError

if TYPE_CHECKING:
    from .joining.join import LabelJoin
    from .joining.notes import JoinCounts
    from .monitoring.alerts import Alert, AlertStatus
    from .pages.page import Page, page
else:
    # These bring in logging and SQLite, which most programs need not wait for.
    _LAZY = {
        "Alert": "monitoring.alerts",
        "AlertStatus": "monitoring.alerts",
        "JoinCounts": "joining.notes",
        "LabelJoin": "joining.join",
        "Page": "pages.page",
        "page": "pages.page",
    }

    def __getattr__(name: str) -> Any:
        if name not in _LAZY:
            raise AttributeError(f"module 'streamscore' has no attribute {name!r}")
        return getattr(importlib.import_module(f".{_LAZY[name]}", __name__), name)


__version__ = "0.1.0"

__all__ = [
    "OVERFLOW",
    "Accumulator",
    "Alert",
    "AlertStatus",
    "BinaryMetrics",
    "BinningWarning",
    "Calibration",
    "Change",
    "Clustered",
    "Comparison",
    "Difference",
    "Drift",
    "Estimate",
    "EstimateCheck",
    "Grouped",
    "InputError",
    "JoinCounts",
    "LabelJoin",
    "Monitor",
    "MulticlassMetrics",
    "MultilabelMetrics",
    "OperatingPoint",
    "Outlier",
    "Page",
    "Readout",
    "Report",
    "Rolling",
    "Scores",
    "StateError",
    "UnreachableError",
    "UnreadableError",
    "drift",
    "from_bytes",
    "get_threads",
    "load",
    "merge",
    "page",
    "set_threads",
]
