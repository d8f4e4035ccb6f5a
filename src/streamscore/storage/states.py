"""Snapshots as bytes, and back. Many that share settings are laid end to end."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np

from ..kernels.codes import CELLS, SUMS_PER_ROW
from ..kernels.types import Array
from ..state.bins import Bins
from ..state.cells import cells_for
from ..state.detail import NO_DETAIL, Detail, DetailedBins, detail_of
from ..state.nodes import NO_NODES, Nodes
from ..state.precision import FORMATS
from ..state.settings import TASKS, Settings
from ..state.snapshot import Facts, Snapshot
from ..state.table import EMPTY, Table
from . import container, migrations
from .consistency import (
    check_cells,
    check_lengths,
    check_nodes,
    check_snapshot,
    check_tables,
    require,
)

_CELL_SUMS = ("weights", "squared_weights", "rows")
_BIN_SUMS = ("negatives", "positives", "offsets")
_BYTES_PER_SNAPSHOT, _BYTES_PER_BINS, _BYTES_PER_NODES, _BYTES_PER_REFERENCE = 1000, 400, 400, 8
"""What the Python objects take, however few rows they hold. Bins without any are shared."""


class Saved(NamedTuple):
    """An accumulator, ``Grouped`` or ``Monitor`` as it is stored."""

    kind: str
    settings: Settings
    snapshots: Sequence[Snapshot]
    header: Mapping[str, Any]
    arrays: Mapping[str, Array]
    """With ``header``, whatever else that kind needs."""

    def to_bytes(self) -> bytes:
        """The sealed container."""
        snapshots = self.snapshots
        facts = {
            fact: index for index, fact in enumerate(dict.fromkeys(s.facts for s in snapshots))
        }
        bins = [b for snapshot in snapshots for b in snapshot.bins]
        header = {
            "kind": self.kind,
            "settings": _encode_settings(self.settings),
            "facts": [{**f._asdict(), "number_formats": sorted(f.number_formats)} for f in facts],
        }
        arrays = {
            "facts": np.array([facts[snapshot.facts] for snapshot in snapshots], np.int64),
            **_joined("cells", _CELL_SUMS, [snapshot.cells.table() for snapshot in snapshots]),
            **_joined("bins", _BIN_SUMS, [b.table for b in bins]),
            "bins/shifts": np.array([b.shift for b in bins], np.int64),
            **_joined_nodes([nodes for b in bins if not b.exact for nodes in detail_of(b)]),
        }
        overhead = _overhead(self.settings, arrays)
        return container.pack({**header, **self.header}, {**arrays, **self.arrays}, overhead)


@contextmanager
def opened(data: bytes, max_bytes: int) -> Iterator[Saved]:
    """What was saved, checked. Whatever goes wrong in rebuilding from it is a StateError too."""
    with container.unpacked(data, max_bytes) as (header, arrays):
        migrations.upgrade(header, arrays)
        settings = _decode_settings(header["settings"])
        snapshots = list(_snapshots(settings, header, arrays, max_bytes))
        yield Saved(header["kind"], settings, snapshots, header, arrays)


def _snapshots(
    settings: Settings, header: Mapping[str, Any], arrays: Mapping[str, Array], max_bytes: int
) -> Iterator[Snapshot]:
    facts = [_facts(**entry) for entry in header["facts"]]
    count, columns = len(arrays["facts"]), sum(width for width, _ in settings.sketch_shapes())
    container.check_size(_overhead(settings, arrays), max_bytes)
    require((arrays["facts"] >= 0).all(), "a state's facts are missing")

    cells = _split("cells", _CELL_SUMS, arrays, count)
    bins = _bins(settings, arrays, count * columns)
    for index, table in zip(arrays["facts"].tolist(), cells, strict=True):
        check_cells(settings, table)
        own_bins = tuple(itertools.islice(bins, columns))
        snapshot = Snapshot(settings, facts[index], cells_for(settings, table), own_bins)
        check_snapshot(snapshot)
        yield snapshot


def _overhead(settings: Settings, arrays: Mapping[str, Array]) -> int:
    """The memory that loading takes beside that of the arrays."""
    columns = sum(width for width, _ in settings.sketch_shapes())
    dense_cells = 0 if settings.task == "multiclass" else 8 * SUMS_PER_ROW * CELLS * settings.width
    return (
        len(arrays["facts"]) * (_BYTES_PER_SNAPSHOT + dense_cells + _BYTES_PER_REFERENCE * columns)
        + _BYTES_PER_BINS * int(np.count_nonzero(arrays["bins/lengths"]))
        + _BYTES_PER_NODES * len(arrays["nodes/lengths"])
    )


def _bins(settings: Settings, arrays: Mapping[str, Array], count: int) -> Iterator[Bins]:
    shifts, empty = arrays["bins/shifts"], Bins(settings.score_type)
    require(shifts.dtype.kind == "i", "a shift is not a whole number")
    require(len(shifts) == count, "it has the wrong number of shifts")
    nodes = _split_nodes(arrays, len(NO_DETAIL) * int(np.count_nonzero(shifts)))
    for table, shift in zip(_split("bins", _BIN_SUMS, arrays, count), shifts.tolist(), strict=True):
        if shift:
            yield DetailedBins(
                Bins(settings.score_type, table, shift), Detail(next(nodes), next(nodes))
            )
        else:
            yield empty if table is EMPTY else empty.holding(table)


def _encode_settings(settings: Settings) -> dict[str, Any]:
    entries = settings.arguments()
    if settings.threshold is not None:  # As text, since JSON has no infinity.
        entries["threshold"] = list(map(repr, settings.threshold))
    missing = [None] if settings.ignore_missing else []  # JSON has no NaN either.
    entries["ignore_label"] = [*settings.ignore_labels, *missing]
    if settings.numbered:
        entries["classes"] = settings.width
    return entries


def _decode_settings(entries: Mapping[str, Any]) -> Settings:
    """The settings, through the same checks as a constructor's arguments."""
    require(entries["task"] in TASKS, "the task is unknown")
    require(entries["task"] == "multiclass" or not entries["top_k"], "top_k needs classes")
    threshold = None if entries["threshold"] is None else list(map(float, entries["threshold"]))
    return Settings.checked(**{**entries, "threshold": threshold})


def _facts(number_formats: Any, **flags: Any) -> Facts:
    require(set(number_formats) <= set(FORMATS), "a number format is unknown")
    return Facts(number_formats=frozenset(number_formats), **{k: bool(v) for k, v in flags.items()})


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
    sums = np.empty((len(keys), SUMS_PER_ROW))
    for position, name in enumerate(names):
        require(len(arrays[f"{prefix}/{name}"]) == len(keys), "its arrays differ in length")
        sums[:, position] = arrays[f"{prefix}/{name}"]
    require(len(lengths) == count, "it has the wrong number of tables")
    check_tables(lengths, keys, sums)
    for start, stop in itertools.pairwise([0, *lengths.cumsum().tolist()]):
        # Copies, so that one table that lives on does not keep all the others in memory.
        yield Table(keys[start:stop].copy(), sums[start:stop].copy()) if stop > start else EMPTY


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
