"""A short cut for a web request's one binary prediction, which NumPy is slow for.

It takes only calls that are plainly valid. The general path has the rest, and all errors.
"""

from __future__ import annotations

import functools
import json
import struct
from typing import Any, NamedTuple

import numpy as np

from ..kernels.codes import YES
from ..state.precision import FORMATS
from ..state.settings import SCORE_RANGE, Settings
from .events import Placed, keys_of_groups, model_digest, one_plain_key
from .ids import digest
from .ledger import EVENTS, Parcel
from .records import FIRST_HAND, NO_GROUP, NO_MODEL

_pack = struct.Struct("<q2qqqq????qqdBd?BB").pack
"""A binary task's entry, as in ``Records``."""
_FORMATS = {
    float: FORMATS.index("float64"),
    np.float64: FORMATS.index("float64"),
    np.float32: FORMATS.index("float32"),
}
_REMEMBERED_GROUPS = 4096


class Place(NamedTuple):
    """A prediction's model and group, as they are stored."""

    groups: Placed | None
    model: int
    group: int
    header: str


def plain_place(group: Any, model: Any) -> Place | None:
    """None unless both are text or whole numbers, or the group is a tuple or a dict of those."""
    groups = None if group is None else one_plain_key(group)
    if (groups is None) != (group is None) or not (model is None or type(model) in (str, int)):
        return None
    return (
        _place(None, None, model)
        if groups is None
        else _place(*groups.keys, groups.grouped_by, model)
    )


@functools.lru_cache(_REMEMBERED_GROUPS)
def _place(key: Any, grouped_by: tuple[str, ...] | None, model: Any) -> Place:
    groups = None if key is None else Placed([key], 0, grouped_by)
    if model is not None:
        groups = Placed([model], 0).then(groups)
    keys = {} if groups is None else keys_of_groups(groups)
    group = int(next(iter(keys), NO_GROUP))
    return Place(
        groups, NO_MODEL if model is None else model_digest(model), group, json.dumps(keys)
    )


def is_plain(settings: Settings, name: Any, score: Any) -> bool:
    """Whether this is one id, and one score that a binary task takes."""
    if settings.task != "binary" or type(name) not in (str, int) or type(score) not in _FORMATS:
        return False
    low, high = SCORE_RANGE[settings.score_type]
    return bool(low <= float(score) <= high)


def prediction(name: str | int, score: Any, place: Place, logged: int, time: int) -> Parcel:
    """One prediction of weight 1, as the general path would pack it."""
    has = True, True, False, False  # An id and a prediction, and neither a label nor a count.
    row = time, place.group, 1.0, _FORMATS[type(score)], score, False, 0, YES
    entry = _pack(0, *digest(str(name)), place.model, logged, FIRST_HAND, *has, *row)
    return Parcel(EVENTS, place.header, entry)
