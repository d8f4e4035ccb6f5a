"""How a monitor or a store learns its negative label, so that a stray one shuts no others out."""

from __future__ import annotations

from collections.abc import Iterable

import numpy as np

from ..kernels.codes import NO
from ..state.batch import Batch
from ..state.labels import Label
from ..state.settings import Settings
from .errors import InputError
from .layout import Layout
from .reader import read_batches

_DECISIVE_LEAD = 100
"""A label on so many rows is no slip of the hand, and any other is refused from then on."""
_OTHER_NEGATIVE = ("third_label", "not_an_indicator")


class Vote:
    """A majority vote, in the manner of Boyer and Moore. Each row with a negative label has one."""

    def __init__(self, lead: int = 0) -> None:
        self.lead = lead
        """How many more rows have shown the negative label than any other in its place."""

    @property
    def is_decided(self) -> bool:
        """Whether the negative label stays as it is for good."""
        return self.lead >= _DECISIVE_LEAD

    def read_batches(
        self, settings: Settings, layout: Layout, negative: Label | None
    ) -> tuple[Iterable[Batch], Label | None]:
        """As ``reader.read_batches``, but these rows may outvote ``negative``."""
        if self.is_decided or settings.task == "multiclass":
            return read_batches(settings, layout, negative)
        try:
            batches, negative, votes = _with_votes(settings, layout, negative)
        except InputError as refusal:
            if refusal.code not in _OTHER_NEGATIVE:
                raise
            try:
                batches, rival, votes = _with_votes(settings, layout, None)
            except InputError:
                raise refusal from None
            # A tie goes to the rival, so that one stray costs no true row. But 0 is seldom a stray.
            if votes < self.lead or (votes == self.lead and negative == 0):
                self.lead -= votes
                raise
            self.lead = votes - self.lead
            return batches, rival
        self.lead += votes
        return batches, negative


def _with_votes(
    settings: Settings, layout: Layout, negative: Label | None
) -> tuple[list[Batch], Label | None, int]:
    arriving, negative = read_batches(settings, layout, negative)
    batches = list(arriving)
    return batches, negative, sum(int(np.count_nonzero(b.truth == NO)) for b in batches)
