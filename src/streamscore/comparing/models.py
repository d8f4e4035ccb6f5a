"""The rows of one or more models: a state for each, and the evidence of how rows move them."""

from __future__ import annotations

import copy
from collections.abc import Sequence
from typing import NamedTuple, TypeAlias

from ..accumulators.accumulator import A, Accumulator
from ..inputs.paired import PairedIntake
from ..inputs.vocabulary import Vocabulary
from ..state.batch import Batch
from ..state.settings import Settings
from ..state.snapshot import Snapshot
from ..state.state import State, prepared
from .buckets import Buckets
from .sample import Sample

Evidence: TypeAlias = Sample | Buckets


class Contents(NamedTuple):
    """Everything at one moment. It never changes."""

    snapshots: tuple[Snapshot, ...]
    evidence: Evidence | None
    """None until a row has counted."""
    vocabulary: Vocabulary
    skipped_rows: int

    @property
    def is_clustered(self) -> bool | None:
        """None while there are no rows."""
        if self.evidence is None:
            return None
        return isinstance(self.evidence, Buckets) and self.evidence.is_clustered

    def has_same_rows(self, other: Contents) -> bool:
        """As for accumulators. The evidence is left out, as it depends on the rows' order."""
        return (
            self.snapshots == other.snapshots
            and self.is_clustered == other.is_clustered
            and self.vocabulary.has_same_labels(other.vocabulary)
        )


def no_evidence(settings: Settings, is_clustered: bool) -> Evidence:
    """The kind that suits these rows, with none yet."""
    if settings.task == "binary" and not is_clustered:
        return Sample(settings)
    return Buckets(settings, is_clustered)


def emptied(template: A) -> A:
    """An accumulator with the template's settings and no rows."""
    if not isinstance(template, Accumulator):
        raise TypeError(
            "template must be an accumulator, such as BinaryMetrics(), "
            f"not a {type(template).__name__}"
        )
    return template.empty()


class Models:
    """What changes as rows arrive.

    A change is built aside and assigned at once, so Ctrl-C cannot leave the models different rows.
    """

    def __init__(self, settings: Settings, count: int) -> None:
        self._settings = settings
        self._states = [State(Snapshot.empty(settings)) for _ in range(count)]
        self._evidence: Evidence | None = None
        self.intake = PairedIntake(settings, count, self._add)

    def _add(self, batches: Sequence[Batch]) -> None:
        self._settle()
        models = [prepared(self._settings, batch) for batch in batches]
        evidence = self._evidence or no_evidence(self._settings, batches[0].groups is not None)
        evidence, states = evidence.plus(models), list(map(copy.copy, self._states))
        for state, model in zip(states, models, strict=True):
            state.add_prepared(*model)
        self._states, self._evidence = states, evidence

    def _settle(self) -> None:
        if isinstance(self._evidence, Buckets) and self._evidence.is_unsettled:
            self._evidence = self._evidence.settled([state.snapshot() for state in self._states])

    def contents(self) -> Contents:
        """All rows so far."""
        intake = self.intake
        with intake.lock:
            intake.flush()
            self._settle()
            if isinstance(self._evidence, Sample):
                self._evidence = self._evidence.pruned()
            snapshots = tuple(state.snapshot() for state in self._states)
            vocabulary = intake.vocabulary.without_groups()
            return Contents(snapshots, self._evidence, vocabulary, intake.skipped_rows)

    def merge(self, theirs: Contents) -> None:
        """Add rows that have the same settings and models."""
        intake = self.intake
        with intake.lock:
            intake.flush()
            intake.require_same_clustering(theirs.is_clustered, "merge")
            intake.vocabulary.merge(theirs.vocabulary)
            pairs = zip(self._states, theirs.snapshots, strict=True)
            states = [copy.copy(state).merge(snapshot) for state, snapshot in pairs]
            self._states, self._evidence = states, _merged(self._evidence, theirs.evidence)
            intake.skipped_rows += theirs.skipped_rows
            if theirs.is_clustered is not None:
                intake.is_clustered = theirs.is_clustered
            self._settle()


def _merged(mine: Evidence | None, theirs: Evidence | None) -> Evidence | None:
    if isinstance(mine, Sample) and isinstance(theirs, Sample):
        return mine.merged(theirs)
    if isinstance(mine, Buckets) and isinstance(theirs, Buckets):
        return mine.merged(theirs)
    return mine or theirs
