"""Earlier format versions, brought up to date."""

from __future__ import annotations

from typing import Any

import numpy as np

from ..kernels.types import Array
from ..state.row_sums import row_sum_keys
from ..state.settings import Settings

_YEAR_1 = -62_135_596_800_000_000
"""In microseconds since the epoch."""
_NEWEST_TIMES = 16
"""As many as format 2 holds."""


def upgrade(settings: Settings, header: dict[str, Any], arrays: dict[str, Array]) -> None:
    """Rewrite the header and the arrays in place, as today's version would have them."""
    if header["version"] < 2:
        _from_version_1(header)
        _without_nodes(arrays)
        _mark_incomplete(settings, header)
        _with_empty_top_label(settings, arrays)
        _weigh_weightless_cells(arrays)
        if header["kind"] == "monitor":
            _from_latest_time(header)


def _from_latest_time(header: dict[str, Any]) -> None:
    """A monitor knew only its latest time, and once live it was so for good.

    It retired panes by that time, so it gets enough neighbours that no later row can unseat it.
    """
    latest, live = header.pop("latest"), header.pop("live")
    times = () if latest is None else range(max(latest + 1 - _NEWEST_TIMES, _YEAR_1), latest + 1)
    header["newest"] = [[time, 1] for time in times]
    header["reached"] = _YEAR_1 if latest is None else latest
    header["live_from"] = _YEAR_1 if live else None
    header["jumped_to"] = None


def _without_nodes(arrays: dict[str, Array]) -> None:
    arrays["nodes/lengths"] = np.zeros(2 * np.count_nonzero(arrays["bins/shifts"]), np.int64)
    for name in ("lows", "shifts", "weights"):
        arrays[f"nodes/{name}"] = np.empty(0, np.int64)


def _mark_incomplete(settings: Settings, header: dict[str, Any]) -> None:
    """Only the facts of a state with no rows lack both a number format and ``unscored``."""
    if row_sum_keys(settings) or settings.bins_top_label:
        for facts in header["facts"]:
            facts["incomplete"] = bool(facts["number_formats"] or facts["unscored"])


def _with_empty_top_label(settings: Settings, arrays: dict[str, Array]) -> None:
    if settings.bins_top_label:
        for name in ("bins/lengths", "bins/shifts"):
            by_state = arrays[name].reshape(-1, len(settings.bin_limits) - 1)
            arrays[name] = np.pad(by_state, [(0, 0), (0, 1)]).ravel()


def _weigh_weightless_cells(arrays: dict[str, Array]) -> None:
    """``for_class`` found true negatives by subtracting, which could round their weight to 0."""
    weights = arrays["cells/weights"]
    arrays["cells/weights"] = np.where(weights == 0, np.finfo(np.float64).tiny, weights)


def _from_version_1(header: dict[str, Any]) -> None:
    """Each state had its own negative label, only groups and monitors listed groups, and none
    knew what it was grouped by.
    """
    negatives = {facts.pop("negative") for facts in header["facts"]} - {None}
    if len(negatives) > 1:
        raise ValueError("its states differ in their negative label")
    # The command saved every key as text, and nothing tells its states from others.
    keys = [key if isinstance(key, list) else [key] for key in header.get("groups", ())]
    from_text = bool(keys) and all(isinstance(part, str) for key in keys for part in key)
    header.update(negative=next(iter(negatives), None), grouped_by=None, from_text=from_text)
    if header["kind"] == "accumulator":
        header.update(groups=[], max_groups=0)
    elif header["kind"] == "monitor":
        header["max_groups"] = header["options"].pop("max_groups")
