"""A stack of states as bytes, and back."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np

from ..kernels.codes import CELLS, SUMS_PER_ROW
from ..kernels.types import Array, Codes
from ..state.bins import Bins
from ..state.detail import NO_DETAIL, Detail, DetailedBins, detail_of
from ..state.facts import Facts
from ..state.nodes import NO_NODES, Nodes
from ..state.precision import FORMATS
from ..state.routes import starts_of
from ..state.sets import BinSets
from ..state.settings import TASKS, Settings
from ..state.snapshot import Snapshot
from ..state.stack import Stack
from ..state.tables import Tables
from . import container, migrations
from .consistency import check_lengths, check_nodes, check_stack, check_tables, require

_CELL_SUMS = ("weights", "squared_weights", "rows")
_BIN_SUMS = ("negatives", "positives", "offsets")
_BYTES_PER_BINS, _BYTES_PER_NODES = 400, 400
"""What the Python objects take, however few rows they hold."""


class Saved(NamedTuple):
    """An accumulator, ``Grouped`` or ``Monitor`` as it is stored."""

    kind: str
    stack: Stack
    header: Mapping[str, Any]
    arrays: Mapping[str, Array]
    """With ``header``, whatever else that kind needs."""

    @property
    def settings(self) -> Settings:
        """Those of all its states."""
        return self.stack.settings

    def only_snapshot(self) -> Snapshot:
        """An accumulator's state."""
        require(len(self.stack) == 1, "an accumulator has one state")
        return self.stack.snapshot(0)

    def skipped_rows(self) -> int:
        """How many an accumulator left out."""
        skipped = self.header.get("skipped_rows", 0)
        require(type(skipped) is int and skipped >= 0, "a count is not a count")
        return int(skipped)

    def to_bytes(self) -> bytes:
        """The sealed container."""
        stack = self.stack
        flags = np.bincount(stack.flags).nonzero()[0]
        facts = map(Facts.of, flags.tolist())
        header = {
            "kind": self.kind,
            "settings": encode_settings(self.settings),
            "facts": [{**f._asdict(), "number_formats": sorted(f.number_formats)} for f in facts],
        }
        tables, shifts = stack.bins.in_one_piece()
        coarse = [stack.bins.apart[index] for index in shifts.nonzero()[0].tolist()]
        arrays = {
            "facts": flags.searchsorted(stack.flags),
            **_columns("cells", _CELL_SUMS, stack.cells),
            **_columns("bins", _BIN_SUMS, tables),
            "bins/shifts": shifts,
            **_joined_nodes([nodes for bins in coarse for nodes in detail_of(bins)]),
        }
        overhead = _overhead(self.settings, arrays)
        return container.pack({**header, **self.header}, {**arrays, **self.arrays}, overhead)


@contextmanager
def opened(data: bytes, max_bytes: int) -> Iterator[Saved]:
    """What was saved, checked. Whatever goes wrong in rebuilding from it is a StateError too."""
    with container.unpacked(data, max_bytes) as (header, arrays):
        settings = decode_settings(header["settings"])
        migrations.upgrade(settings, header, arrays)
        container.check_size(_overhead(settings, arrays), max_bytes)
        flags = _flags(header["facts"], arrays.pop("facts"))
        cells = _tables("cells", _CELL_SUMS, arrays, len(flags)).narrowed()
        stack = Stack(settings, flags, cells, _bins(settings, arrays, len(flags)))
        check_stack(stack)
        yield Saved(header["kind"], stack, header, arrays)


def _overhead(settings: Settings, arrays: Mapping[str, Array]) -> int:
    """The memory that loading takes beside that of the arrays: one state, and all sets of bins."""
    sets = len(arrays["facts"]) * len(settings.bin_limits)
    dense_cells = 8 * SUMS_PER_ROW * CELLS * settings.width
    filled = np.count_nonzero(arrays["bins/lengths"][: len(settings.bin_limits)])
    coarse = np.count_nonzero(arrays["bins/shifts"])
    return (
        dense_cells
        + 8 * sets
        + int(_BYTES_PER_BINS * (filled + coarse) + _BYTES_PER_NODES * len(arrays["nodes/lengths"]))
    )


def _bins(settings: Settings, arrays: dict[str, Array], states: int) -> BinSets:
    shape, shifts = (states, len(settings.bin_limits)), arrays.pop("bins/shifts")
    require(shifts.dtype.kind == "i", "a shift is not a whole number")
    require(len(shifts) == math.prod(shape), "it has the wrong number of shifts")
    tables, coarse = _tables("bins", _BIN_SUMS, arrays, len(shifts)), shifts.nonzero()[0]
    nodes, apart = _split_nodes(arrays, len(NO_DETAIL) * len(coarse)), dict[int, Bins]()
    for index in coarse.tolist():
        bins = Bins(settings.score_type, tables.table(index), shifts.item(index))
        apart[index] = DetailedBins(bins, Detail(next(nodes), next(nodes)))
    return BinSets(settings.score_type, shape, tables.emptied(coarse), apart)


def encode_settings(settings: Settings) -> dict[str, Any]:
    """The settings as JSON can hold them."""
    entries = settings.arguments()
    if settings.threshold is not None:  # As text, since JSON has no infinity.
        entries["threshold"] = list(map(repr, settings.threshold))
    missing = [None] if settings.ignore_missing else []  # JSON has no NaN either.
    entries["ignore_label"] = [*settings.ignore_labels, *missing]
    if settings.numbered:
        entries["classes"] = settings.width
    return entries


def decode_settings(entries: Mapping[str, Any]) -> Settings:
    """The settings, through the same checks as a constructor's arguments."""
    require(entries["task"] in TASKS, "the task is unknown")
    require(entries["task"] == "multiclass" or not entries["top_k"], "top_k needs classes")
    threshold = None if entries["threshold"] is None else list(map(float, entries["threshold"]))
    return Settings.checked(**{**entries, "threshold": threshold})


def _flags(listed: Sequence[Mapping[str, Any]], indices: Array) -> Codes:
    require((indices >= 0).all(), "a state's facts are missing")
    return np.array([_facts(**entry).flags() for entry in listed], np.uint8)[indices]


def _facts(number_formats: Any, **flags: Any) -> Facts:
    require(set(number_formats) <= set(FORMATS), "a number format is unknown")
    return Facts(number_formats=frozenset(number_formats), **{k: bool(v) for k, v in flags.items()})


def _columns(prefix: str, names: Sequence[str], tables: Tables) -> dict[str, Array]:
    sums = zip(names, tables.all_sums().T, strict=True)
    return {
        f"{prefix}/lengths": tables.lengths(),
        f"{prefix}/keys": tables.keys,
        **{f"{prefix}/{name}": values for name, values in sums},
    }


def _tables(prefix: str, names: Sequence[str], arrays: dict[str, Array], count: int) -> Tables:
    """The reverse. It takes the arrays out, so that their memory is freed as it goes."""
    lengths, keys = arrays.pop(f"{prefix}/lengths"), arrays.pop(f"{prefix}/keys")
    sums = np.empty((len(keys), SUMS_PER_ROW))
    for position, name in enumerate(names):
        require(len(arrays[f"{prefix}/{name}"]) == len(keys), "its arrays differ in length")
        sums[:, position] = arrays.pop(f"{prefix}/{name}")
    require(len(lengths) == count, "it has the wrong number of tables")
    check_tables(lengths, keys, sums)
    return Tables(starts_of(lengths), keys, sums)


def _joined_nodes(lists: Sequence[Nodes]) -> dict[str, Array]:
    lows, shifts, weights = map(np.concatenate, zip(NO_NODES, *lists, strict=True))
    return {
        "nodes/lengths": np.array([len(nodes.lows) for nodes in lists], np.int64),
        "nodes/lows": lows,
        "nodes/shifts": shifts,
        "nodes/weights": weights,
    }


def _split_nodes(arrays: Mapping[str, Array], count: int) -> Iterator[Nodes]:
    lengths, lows, shifts, weights = (
        arrays[f"nodes/{name}"] for name in ("lengths", *Nodes._fields)
    )
    require(len(lengths) == count, "it has the wrong number of node lists")
    check_lengths(lengths, lows)
    check_nodes(lows, shifts, weights)
    return (
        Nodes(lows[a:b].copy(), shifts[a:b].astype(np.uint8), weights[a:b].astype(np.float64))
        for a, b in itertools.pairwise([0, *lengths.cumsum().tolist()])
    )
