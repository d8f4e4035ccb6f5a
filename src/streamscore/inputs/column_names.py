"""Which column belongs to which class. Frames, the adapters and the command all ask here."""

from __future__ import annotations

import functools
import itertools
import os
import re
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from ..state.labels import as_label, brief

_Places = list[int | None]
"""For each class, the position of the column that is named after it, if there is one."""

_SPELLINGS: tuple[Callable[[str], str], ...] = (
    str,
    lambda name: name.strip().casefold(),
    lambda name: re.sub(r"[\W_]+", "_", name.casefold()),  # R writes "very high" as very.high.
)
"""Ever looser ways of comparing names."""


def class_order(argument: str, columns: Sequence[Any], *namings: Sequence[Any]) -> list[int] | None:
    """Each class's position among ``columns``, or None if they are to be taken as they come.

    A naming has a label or name for each class, and the first that fits counts.
    Columns may wrap those in a prefix and suffix that
    all of them share, as in ``p_cat``. If only some fit, and not in their places, that is refused.
    """
    places = _best_places(_texts(columns), tuple(map(_texts, namings)))
    if _matches(places) == len(columns):
        return None if _in_place(places) else [place for place in places if place is not None]
    if _in_place(places) or _count_upwards(columns):
        return None
    raise ValueError(
        f"{argument} is named {brief(list(columns))} but the classes are "
        f"{brief(list(namings[0]))}; name all of it after them, or pass a bare array"
    )


def column_named(label: Any, columns: Sequence[Any]) -> int | None:
    """The position of the one column that is named after ``label``, if there is one."""
    return _best_places(_texts(columns), (_texts([label]),))[0]


def stems(names: Sequence[Any]) -> list[str]:
    """The names less the whole words that all of them start or end with, such as ``p_``."""
    texts = list(_texts(names))
    prefix, suffix = _shared_ends(texts)
    prefix = prefix.rstrip("0123456789")
    if not all(text.removeprefix(prefix).isdecimal() for text in texts):  # As in p0, p1, p2.
        prefix = re.sub(r"[^\W_]*$", "", prefix)
    suffix = re.sub(r"^[^\W_]*", "", suffix)
    cut = [text.removeprefix(prefix).removesuffix(suffix) for text in texts]
    return cut if len(texts) > 1 and all(cut) else texts


def _texts(names: Sequence[Any]) -> tuple[str, ...]:
    """As text, on which True, 1.0 and 1 agree."""
    return tuple(str(name if as_label(name) is None else as_label(name)) for name in names)


@functools.lru_cache(maxsize=32)
def _best_places(columns: tuple[str, ...], namings: tuple[tuple[str, ...], ...]) -> _Places:
    best: _Places = [None] * len(namings[0])
    for naming in (*namings, *map(stems, namings)):
        for spell in _SPELLINGS:
            wanted = list(map(spell, naming))
            for cut in _cuts(list(map(spell, columns))):
                positions = {name: position for position, name in enumerate(cut)}
                if len(positions) == len(cut):
                    best = max(best, list(map(positions.get, wanted)), key=_matches)
                if _matches(best) == len(best):
                    return best
    return best


def _cuts(texts: list[str]) -> Iterator[list[str]]:
    """The texts less each part of their shared prefix and suffix, starting with none."""
    prefix, suffix = _shared_ends(texts)
    for start, end in itertools.product(range(len(prefix) + 1), range(len(suffix) + 1)):
        yield [text[start : len(text) - end] for text in texts]


def _shared_ends(texts: list[str]) -> tuple[str, str]:
    shared = os.path.commonprefix  # It goes letter by letter, so it suits any text.
    return shared(texts), shared([text[::-1] for text in texts])[::-1]


def _matches(places: _Places) -> int:
    return len(set(places) - {None})


def _in_place(places: _Places) -> bool:
    return all(place in (None, position) for position, place in enumerate(places))


def _count_upwards(columns: Sequence[Any]) -> bool:
    """Whether the columns are just numbered in order, as 1, 2, 3 may be for the classes 0, 1, 2."""
    numbers = [int(stem) for stem in stems(columns) if stem.isdecimal()]
    return len(numbers) == len(columns) and numbers == sorted(numbers)
