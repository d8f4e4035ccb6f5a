"""How a monitor or a store learns its negative label, so that a stray one shuts no others out."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from ..kernels.codes import NO
from ..state.batch import Batch
from ..state.labels import Label
from ..state.settings import Settings
from .errors import InputError
from .layout import Layout
from .reader import read_batches

DECISIVE_LEAD = 100
"""A label on so many rows is no slip of the hand, and any other is refused from then on."""
_OTHER_NEGATIVE = ("third_label", "not_an_indicator")


class Ballot(NamedTuple):
    """A negative label, and how many rows of a batch show it."""

    label: Label | None
    votes: int


class Vote:
    """A majority vote, in the manner of Boyer and Moore. Each row with a negative label has one."""

    def __init__(self, lead: int = 0) -> None:
        self.lead = lead
        """How many more rows have shown the negative label than any other in its place."""

    @property
    def is_decided(self) -> bool:
        """Whether the negative label stays as it is for good."""
        return self.lead >= DECISIVE_LEAD

    def cast(self, ballot: Ballot, negative: Label | None) -> Label | None:
        """Count some rows' votes, and return the negative label as it then stands."""
        if negative is None or ballot.label == negative:
            self.lead += ballot.votes
            return ballot.label
        if self.is_decided:
            return negative
        # A tie goes to the rival, so that one stray costs no true row. But 0 is seldom a stray.
        wins = ballot.votes > self.lead or (ballot.votes == self.lead and negative != 0)
        self.lead = abs(self.lead - ballot.votes)
        return ballot.label if wins else negative

    def read_batches(
        self, settings: Settings, layout: Layout, negative: Label | None
    ) -> tuple[Iterable[Batch], Label | None]:
        """As ``reader.read_batches``, but these rows may outvote ``negative``."""
        if not (self.is_decided or settings.task == "multiclass"):
            batches, ballot = read_ballot(settings, layout, negative)
            negative = self.cast(ballot, negative)
            if negative == ballot.label:
                return batches, negative
        return read_batches(settings, layout, negative)


def read_ballot(
    settings: Settings, layout: Layout, negative: Label | None
) -> tuple[list[Batch], Ballot]:
    """Rows that agree with each other on a negative label, be it this one or another."""
    try:
        arriving, label = read_batches(settings, layout, negative)
    except InputError as refusal:
        if refusal.code not in _OTHER_NEGATIVE:
            raise
        try:
            arriving, label = read_batches(settings, layout, None)
        except InputError:
            raise refusal from None
    batches = list(arriving)
    votes = sum(map(_votes, batches))
    # A label that no row shows was taken for granted by the order of two columns, so it must stay.
    is_relied_on = not votes and label != negative and label is not None
    return batches, Ballot(label, DECISIVE_LEAD if is_relied_on else votes)


def _votes(batch: Batch) -> int:
    shows_it = batch.truth == NO
    if batch.predicted is not None:
        shows_it |= batch.predicted == NO
    return int(np.count_nonzero(shows_it))
