"""The arguments of a call to a label join, as checked and packed events."""

from __future__ import annotations

import json
import math
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np

from ..inputs.groups import MOST_PARTS, read_groups
from ..inputs.keys import OVERFLOW, Key, spelling
from ..inputs.layout import Layout
from ..kernels.types import Array, Ints
from ..state.batch import Batch
from ..state.counting import numbered
from ..state.precision import FORMATS
from .ids import key_digest, key_text
from .ledger import EVENTS, Keys, Parcel, keys_used
from .records import FIRST_HAND, NO_SCORES, Records

MODEL = "model"
"""The name of the first part of a key, where predictions say which model made them."""
_NO_MODEL = "(no model)"
_PLAIN = (str, int)


class Placed(NamedTuple):
    """The keys of some rows."""

    keys: list[Key]
    positions: Ints | int
    """That of each row's key, or 0 if they all have the one."""
    grouped_by: tuple[str, ...] | None = None
    from_text: bool = False

    @classmethod
    def of(cls, group: Any, layout: Layout) -> Placed:
        """From a ``group`` or ``model`` argument."""
        if (plain := one_plain_key(group)) is not None:
            return plain
        groups = read_groups(group, layout)
        examples, positions = groups.fingerprints.distinct()
        return cls(groups.keys_at(examples), positions, groups.grouped_by, groups.from_text)

    def then(self, later: Placed | None) -> Placed:
        """Keys that start with a row's model, and go on with the parts of its ``later`` key."""
        if later is None:
            return self._replace(grouped_by=(MODEL,))
        width = len(later.keys)
        pairs = self.positions * width + later.positions
        used, positions = (np.array([0]), 0) if isinstance(pairs, int) else numbered(pairs)
        keys: list[Any] = [
            (self.keys[pair // width], *_parts(later.keys[pair % width])) for pair in used.tolist()
        ]
        names = later.grouped_by and (MODEL, *later.grouped_by)
        return Placed(keys, positions, names, self.from_text or later.from_text)

    def spread(self, values: list[int]) -> Array | int:
        """Each row's value, given each key's."""
        return values[0] if isinstance(self.positions, int) else np.array(values)[self.positions]


def _parts(key: Key) -> tuple[Any, ...]:
    return key if isinstance(key, tuple) else (key,)


def with_model(key: Any, grouped_by: list[str] | None) -> Any:
    """A key from before the store had models, or from a process that names none, like the rest."""
    lacks_one = grouped_by and grouped_by[0] == MODEL and len(_parts(key)) == len(grouped_by) - 1
    return (_NO_MODEL, *_parts(key)) if lacks_one and key != OVERFLOW else key


def one_plain_key(group: Any) -> Placed | None:
    """A short cut for a key as a web service has it, which the general path is slow for."""
    if type(group) in _PLAIN:
        return Placed([group], 0)
    if type(group) not in (dict, tuple) or not 0 < len(group) <= MOST_PARTS:
        return None
    names, parts = (None, group) if type(group) is tuple else (tuple(group), tuple(group.values()))
    if all(type(part) in _PLAIN for part in parts) and all(
        type(n) is str and n for n in names or ()
    ):
        return Placed([parts if len(parts) > 1 else parts[0]], 0, names)
    return None


def read_models(model: Any, layout: Layout) -> Placed:
    """Which model made each prediction."""
    models = Placed.of(model, layout)
    if any(isinstance(key, tuple) for key in models.keys):
        raise ValueError("model must be one name or number, or a list or array with one per row")
    return models


def packed(records: Records, batches: Iterable[Batch], layout: Layout, logged: int) -> Array:
    """An event for each row, with whichever of its prediction and its label were given."""
    events, given = np.zeros(math.prod(layout.rows), records.entry), layout.arguments
    events["logged"], events["label_time"] = logged, FIRST_HAND
    events["has_label"] = given.truth is not None
    events["has_prediction"] = given.scores is not None or given.predicted is not None
    start = 0
    for batch in batches:
        rows = events["row"][start : start + len(batch.truth)]
        start += len(rows)
        rows["label"], rows["weight"] = batch.truth, batch.weights if len(batch.weights) else 1.0
        if batch.number_format is None:
            rows["format"] = NO_SCORES
        else:
            rows["format"], rows["scores"] = FORMATS.index(batch.number_format), batch.scores
        if batch.predicted is not None:
            rows["has_predicted"], rows["predicted"] = True, batch.predicted
    return events


def model_digest(model: Key) -> int:
    """What tells the predictions of one id apart. A file's 7 and "7" are the same model."""
    return key_digest(str(spelling(model)))


def keys_of_groups(groups: Placed) -> Keys:
    """The keys as they are stored, in the same order."""
    return {str(key_digest(text)): text for text in map(key_text, groups.keys)}


def parcels(records: Records, events: Array, keys: Keys) -> Iterator[Parcel]:
    """The events in pieces that are matched at a time."""
    for start in range(0, len(events), records.per_piece):
        piece = events[start : start + records.per_piece]
        own = keys if len(piece) == len(events) else keys_used(keys, piece["row"])
        yield Parcel(EVENTS, json.dumps(own), piece.tobytes())
