"""Opening what was saved, whatever its kind."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from .accumulators.accumulator import Accumulator
from .accumulators.binary import BinaryMetrics
from .accumulators.grouped import Grouped
from .accumulators.multiclass import MulticlassMetrics
from .accumulators.multilabel import MultilabelMetrics
from .comparing.clustered import Clustered
from .comparing.comparison import Comparison
from .inputs.vocabulary import Vocabulary
from .monitoring.monitor import Monitor
from .state.settings import Settings
from .state.snapshot import Snapshot
from .storage import container
from .storage.errors import StateError
from .storage.files import PathLike
from .storage.states import opened

_BY_TASK: dict[str, type[Accumulator]] = {
    "binary": BinaryMetrics,
    "multiclass": MulticlassMetrics,
    "multilabel": MultilabelMetrics,
}


def template_for(settings: Settings) -> Accumulator:
    """An empty accumulator with these settings."""
    return _BY_TASK[settings.task].holding(Snapshot.empty(settings), Vocabulary())


def from_bytes(data: bytes, max_bytes: int | None = None) -> Any:
    """Rebuild what ``to_bytes`` was called on. No code in the data is run.

    Raises:
        StateError: The data is damaged, inconsistent, from a newer version, or would unpack to
            more than ``max_bytes``. The default allows whatever ``to_bytes`` gave.
    """
    if max_bytes is None:
        max_bytes = container.allowance(data)
    with opened(data, max_bytes) as saved:
        template = template_for(saved.settings)
        vocabulary = Vocabulary.from_header(saved.header, saved.settings)
        if saved.kind == "accumulator":
            return template.holding(saved.only_snapshot(), vocabulary, saved.skipped_rows())
        if saved.kind == "grouped":
            return Grouped.holding(template, vocabulary, saved.stack)
        if saved.kind == "comparison":
            return Comparison.from_saved(template, saved)
        if saved.kind == "clustered":
            return Clustered.from_saved(template, saved)
        if saved.kind == "monitor":
            return Monitor.from_saved(template, saved)
        raise StateError(f"unknown kind of state: {saved.kind!r}")


from_bytes.__module__ = "streamscore"  # Pickles name it, so they must not depend on our layout.


def load(path: PathLike, max_bytes: int | None = None) -> Any:
    """Open a file written by ``save``. See ``from_bytes``."""
    try:
        with Path(path).open("rb") as file:
            container.check_start(file.peek())  # Before a large file of another kind is read.
            if max_bytes is not None:
                container.check_size(Path(path).stat().st_size, max_bytes)
            return from_bytes(file.read(), max_bytes=max_bytes)
    except StateError as error:
        raise StateError(f"{path}: {error}") from None
