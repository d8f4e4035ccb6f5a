"""The verdicts of a comparison, in words."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Iterator

from ..accumulators.report import interval_name
from ..comparing.difference import Difference
from ..studies import words
from ..studies.contest import Contest

_MOST_RIVALS = 3
_ROUNDING = 1e-12
"""A standard error that is smaller comes from float arithmetic, and not from the rows."""


def verdicts(contest: Contest) -> Iterator[tuple[str, str]]:
    """A sentence and its detail for the leader against each of its nearest rivals."""
    for differences in contest.of_leader[:_MOST_RIVALS]:
        yield _verdict(differences, len(contest.differences))
    if rest := [differences[0] for differences in contest.of_leader[_MOST_RIVALS:]]:
        beaten = sum(d.better == contest.leader for d in rest)
        sentence = (
            f"In {words.mid_sentence(rest[0].title)}, {contest.leader} is better beyond chance "
            f"than {beaten} of the {words.counted(len(rest), 'other model')}."
        )
        yield sentence, ""


def _verdict(differences: list[Difference], tests: int) -> tuple[str, str]:
    """It rests on the first metric that tells the two apart, or else on the first of all."""
    clear = [d for d in differences if d.better is not None]
    if not clear:
        return _alike(differences) or _undecided(differences[0])
    main, *others = clear
    worse = main.second if main.better == main.first else main.first
    won, lost = (
        [words.mid_sentence(d.title) for d in others if d.better == name]
        for name in (main.better, worse)
    )
    unclear = [
        words.mid_sentence(d.title)
        for d in differences
        if d.better is None and not math.isnan(d.p_value)
    ]
    lower, upper = sorted(map(abs, main.interval))
    size = dataclasses.replace(main, value=abs(main.value), interval=(lower, upper)).figures()
    details = [
        f"The {interval_name(main.level)} is {size.interval.replace('+', '')} "
        f"({main.p_in_words()}), allowing for {words.counted(tests, 'test')}.",
        f"It is also better in {words.listed(won)}." if won else "",
        f"Chance can explain the gap in {words.listed(unclear)}." if unclear else "",
    ]
    title = words.mid_sentence(main.title)
    but = f", but worse in {words.listed(lost)}" if lost else ""
    return (
        f"{main.better} is better than {worse} by {size.value.lstrip('+')} in {title}{but}.",
        " ".join(filter(None, details)),
    )


def _alike(differences: list[Difference]) -> tuple[str, str] | None:
    """For models that no row tells apart, as more rows like these would not either."""
    defined = [d for d in differences if not math.isnan(d.p_value)]
    if not defined or any(d.value or d.standard_error > _ROUNDING for d in defined):
        return None
    titles = words.listed([words.mid_sentence(d.title) for d in defined])
    return (
        f"{defined[0].first} and {defined[0].second} do exactly as well in {titles}.",
        "No row sets them apart there. Check that their outputs are not the same ones.",
    )


def _undecided(d: Difference) -> tuple[str, str]:
    if math.isnan(d.p_value) or d.p_value < 1 - d.level:  # A ratio may err on opposite sides.
        return str(d), ""
    value, interval, _ = d.figures()
    return (
        f"{d.first} and {d.second} do not differ beyond chance.",
        f"In {words.mid_sentence(d.title)}, {d.first} less {d.second} is {value}, with a "
        f"{interval_name(d.level)} of {interval} ({d.p_in_words()}). "
        "More rows may tell them apart.",
    )
