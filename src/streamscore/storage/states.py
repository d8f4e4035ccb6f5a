"""States as a header and flat arrays, and back. Many states that share settings go end to end."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from ..kernels.types import Array
from ..state.bins import Bins
from ..state.cells import cells_for
from ..state.precision import FORMATS
from ..state.settings import Settings, as_label
from ..state.snapshot import Facts, Snapshot
from ..state.table import EMPTY, Table
from .consistency import check_cells, check_state, check_tables, require

_CELL_SUMS = ("weights", "squared_weights", "rows")
_BIN_SUMS = ("negatives", "positives", "offsets")


def encode(
    settings: Settings, states: Sequence[Snapshot]
) -> tuple[dict[str, Any], dict[str, Array]]:
    """The header entries and arrays that describe ``states``."""
    facts = {fact: index for index, fact in enumerate(dict.fromkeys(s.facts for s in states))}
    bins = [b for state in states for b in state.bins]
    header = {
        "settings": encode_settings(settings),
        "facts": [{**f._asdict(), "number_formats": sorted(f.number_formats)} for f in facts],
    }
    return header, {
        "facts": np.array([facts[state.facts] for state in states], np.int64),
        **_joined("cells", _CELL_SUMS, [state.cells.table() for state in states]),
        **_joined("bins", _BIN_SUMS, [b.table for b in bins]),
        "bins/shifts": np.array([b.shift for b in bins], np.int64),
    }


def decode(
    header: Mapping[str, Any], arrays: Mapping[str, Array], max_bytes: int
) -> tuple[Settings, list[Snapshot]]:
    """The settings and states, checked so that nothing invalid reaches a kernel or a formula."""
    settings = decode_settings(header["settings"])
    facts = [_facts(settings, **entry) for entry in header["facts"]]
    shapes = settings.sketch_shapes()
    count, columns = len(arrays["facts"]), sum(width for width, _ in shapes)
    dense_cells = 0 if settings.task == "multiclass" else 144 * settings.width
    overhead = count * (1000 + dense_cells + 400 * columns)
    require(overhead <= max_bytes, "it has too many parts for max_bytes")
    require((arrays["facts"] >= 0).all(), "a state's facts are missing")

    cells = _split("cells", _CELL_SUMS, arrays, count)
    tables = _split("bins", _BIN_SUMS, arrays, count * columns)
    require(arrays["bins/shifts"].dtype.kind == "i", "a shift is not a whole number")
    bins = map(functools.partial(Bins, settings.score_type), tables, arrays["bins/shifts"].tolist())
    states = []
    for index, table in zip(arrays["facts"].tolist(), cells, strict=True):
        check_cells(settings, table)
        state = Snapshot(
            settings,
            facts[index],
            cells_for(settings, table),
            tuple(itertools.islice(bins, columns)),
        )
        check_state(state)
        states.append(state)
    return settings, states


def encode_settings(settings: Settings) -> dict[str, Any]:
    """The settings as JSON values."""
    entries = {name: getattr(settings, name) for name in settings.__dataclass_fields__}
    if settings.threshold is not None:  # As text, since JSON has no infinity.
        entries["threshold"] = list(map(repr, settings.threshold))
    if settings.numbered:
        entries["classes"] = settings.width
    return entries


def decode_settings(entries: Mapping[str, Any]) -> Settings:
    """The settings, through the same checks as a constructor's arguments."""
    require(entries["task"] in ("binary", "multiclass", "multilabel"), "the task is unknown")
    require(entries["task"] == "multiclass" or not entries["top_k"], "top_k needs classes")
    threshold = entries["threshold"] and list(map(float, entries["threshold"]))
    return Settings.checked(**{**entries, "threshold": threshold})


def _facts(
    settings: Settings, negative: Any, unscored: Any, fractional: Any, number_formats: Any
) -> Facts:
    if negative is not None:
        usable = type(negative) is type(settings.positive) and as_label(negative) == negative
        require(usable, "the negative label is not a label")
        require(negative not in (settings.positive, settings.ignore_label), "two labels coincide")
    require(set(number_formats) <= set(FORMATS), "a number format is unknown")
    return Facts(bool(unscored), bool(fractional), frozenset(number_formats), negative)


def _joined(prefix: str, names: Sequence[str], tables: Sequence[Table]) -> dict[str, Array]:
    sums = np.concatenate([EMPTY.sums, *(table.sums for table in tables)])
    return {
        f"{prefix}/lengths": np.array([len(table) for table in tables], np.int64),
        f"{prefix}/keys": np.concatenate([EMPTY.keys, *(table.keys for table in tables)]),
        **{f"{prefix}/{name}": values for name, values in zip(names, sums.T, strict=True)},
    }


def _split(
    prefix: str, names: Sequence[str], arrays: Mapping[str, Array], count: int
) -> Iterator[Table]:
    lengths, keys = arrays[f"{prefix}/lengths"], arrays[f"{prefix}/keys"]
    sums = np.empty((len(keys), 3))
    for position, name in enumerate(names):
        require(len(arrays[f"{prefix}/{name}"]) == len(keys), "its arrays differ in length")
        sums[:, position] = arrays[f"{prefix}/{name}"]
    require(len(lengths) == count, "it has the wrong number of tables")
    check_tables(lengths, keys, sums)
    for start, stop in itertools.pairwise([0, *lengths.cumsum().tolist()]):
        # Copies, so that one table that lives on does not keep all the others in memory.
        yield Table(keys[start:stop].copy(), sums[start:stop].copy()) if stop > start else EMPTY
