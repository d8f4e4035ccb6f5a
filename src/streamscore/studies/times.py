"""Times as the clocks of a zone show them."""

from __future__ import annotations

import zoneinfo

import numpy as np

from ..inputs.times import as_datetime
from ..kernels.types import Array


def as_text(times: Array, zone: str) -> list[str]:
    """Times in UTC as local text, for people to read."""
    local = times.astype("M8[us]")
    if zone != "UTC":  # Which needs no database of zones.
        clocks = zoneinfo.ZoneInfo(zone)
        moments = (as_datetime(ticks) for ticks in local.astype(np.int64).tolist())
        local = np.array([m.astimezone(clocks).replace(tzinfo=None) for m in moments], "M8[us]")
    return [text.replace("T", " ") for text in as_iso(local)]


def as_iso(times: Array) -> list[str]:
    """With no more detail than it takes to write them all."""
    coarse_first = (times.astype(f"M8[{unit}]") for unit in ("D", "m", "s", "ms", "us"))
    shortest = next(rounded for rounded in coarse_first if (rounded == times).all())
    return list(np.datetime_as_string(shortest).tolist())
