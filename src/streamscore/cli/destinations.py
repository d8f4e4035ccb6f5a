"""Where the lines of ``watch`` go: into a monitor and its checkpoint, or into a shared store."""

from __future__ import annotations

import os
import time
from collections.abc import Callable
from typing import Any, NamedTuple, Protocol

import click
import filelock
import numpy as np

from .. import LabelJoin, Monitor, load
from ..files.chunk import Chunk
from ..files.spelling import fold
from ..inputs.times import SECOND, duration
from ..kernels.types import Array
from ..storage.container import NO_LIMIT
from .job import Job, Roles
from .scoring import Scorer
from .sinks import each_model


class Route(NamedTuple):
    """Some lines of a chunk, and what counts them."""

    lines: Array
    scorer: Scorer


class Destination(Protocol):
    """What ``watch`` feeds."""

    source: Monitor[Any] | LabelJoin[Any]
    """What to show to Prometheus."""

    def routes(self, chunk: Chunk) -> list[Route]:
        """Each line takes at least one."""

    def tick(self) -> None:
        """Called between reads, and several times a second."""

    def close(self) -> None:
        """Called at the end."""


def _every_line(chunk: Chunk) -> Array:
    return np.ones(len(chunk.rows), bool)


class InMemory:
    """A monitor, which resumes from a checkpoint and is saved to it, if there is one."""

    def __init__(self, job: Job, monitor: Monitor[Any], checkpoint: str | None, every: str) -> None:
        self.source: Monitor[Any] | LabelJoin[Any] = monitor
        self._monitor, self._checkpoint = monitor, checkpoint
        self._every = duration("--checkpoint-every", every) / SECOND
        self._scorer = Scorer(job, [each_model(dict.fromkeys(job.models, monitor.update))])
        self._lock = _claim(checkpoint) if checkpoint else None
        if checkpoint and os.path.exists(checkpoint):
            try:
                saved = load(checkpoint, max_bytes=NO_LIMIT)
                monitor.merge(saved)
                _require_same_groups(saved, job.by)
            except (ValueError, TypeError) as error:
                raise ValueError(f"cannot resume from {checkpoint}: {error}") from None
            click.echo(f"Resumed from {checkpoint} with {monitor.rows:,} rows.", err=True)
        self._saved_at, self._saved_rows = time.monotonic(), monitor.rows

    def routes(self, chunk: Chunk) -> list[Route]:
        return [Route(_every_line(chunk), self._scorer)]

    def tick(self) -> None:
        is_due = time.monotonic() - self._saved_at >= self._every
        if is_due and self._monitor.rows != self._saved_rows:
            try:
                self._save()
                self._saved_rows = self._monitor.rows
            except OSError as error:  # Stopping would lose the rows. The next try may work.
                click.echo(f"Could not save the checkpoint: {error}", err=True)
            self._saved_at = time.monotonic()

    def close(self) -> None:
        self._save()

    def _save(self) -> None:
        if self._checkpoint:
            self._monitor.save(self._checkpoint)


class InStore:
    """A label join. With ids, a line is a prediction, a label or both, by the keys that it has."""

    def __init__(self, job: Job, join: LabelJoin[Any]) -> None:
        self.source: Monitor[Any] | LabelJoin[Any] = join
        self._job, self._join = job, join
        if job.by and (stored := join.monitor.grouped_by):
            own = stored[1:] if stored[0] == "model" and len(stored) > len(job.by) else stored
            _require_same_names(own, job.by, "another --store")

        def scorer(sink: Callable[..., object], roles: Roles) -> Scorer:
            return Scorer(job, [each_model(dict.fromkeys(job.models, sink))], roles)

        roles = job.roles(*job.models.values())
        of_labels: Roles = {role: roles[role] for role in ("ids", "y_true") if role in roles}
        self._rows = scorer(join.monitor.update, roles)
        self._predictions = scorer(
            join.log_predictions, {role: roles[role] for role in roles if role != "y_true"}
        )
        self._labels = scorer(join.log_labels, of_labels)
        self._corrections = scorer(join.correct_labels, of_labels | {"time": [job.corrected or ""]})

    def routes(self, chunk: Chunk) -> list[Route]:
        job = self._job
        if job.id is None:
            return [Route(_every_line(chunk), self._rows)]
        has_score, has_label = _has_any(chunk, job.score), _has_any(chunk, job.label)
        is_correction = _has_any(chunk, [job.corrected] if job.corrected else [])
        return [
            # A line with nothing goes this way too, to be told what it lacks.
            Route(has_score | ~(has_label | is_correction), self._predictions),
            Route(has_label & ~is_correction, self._labels),
            Route(is_correction, self._corrections),
        ]

    def tick(self) -> None:
        """The store has its own upkeep."""

    def close(self) -> None:
        self._join.close()


def _has_any(chunk: Chunk, names: list[str]) -> Array:
    present = (np.asarray(chunk.columns[name].is_valid()) for name in names)
    return np.asarray(np.any([~_every_line(chunk), *present], axis=0))


def _require_same_groups(saved: Monitor[Any], by: list[str]) -> None:
    """Refuse now, and not line by line. Old checkpoints know only whether they have groups."""
    if saved.grouped_by is not None:
        _require_same_names(saved.grouped_by, by, "a new --checkpoint")
    elif saved.rows and bool(saved.groups()) != bool(by):
        before = "other columns" if saved.groups() else "nothing"
        raise _other_groups(before, "a new --checkpoint")


def _require_same_names(before: tuple[str, ...], by: list[str], otherwise: str) -> None:
    if list(map(fold, before)) != list(map(fold, by)):
        raise _other_groups(", ".join(before), otherwise)


def _other_groups(before: str, otherwise: str) -> ValueError:
    return ValueError(f"it is grouped by {before}; pass the same --by, or {otherwise}")


def _claim(checkpoint: str) -> filelock.BaseFileLock:
    """Lock a file beside the checkpoint for as long as the result is kept."""
    lock = filelock.FileLock(f"{os.path.realpath(checkpoint)}.lock")
    try:
        lock.acquire(blocking=False)
    except filelock.Timeout:
        raise ValueError(f"another watch is saving to {checkpoint}; give each its own") from None
    return lock
