"""The Prometheus labels that say which group a series is about."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from typing import Any

_OUR_LABELS = ("alert", "group", "metric", "scope", "side", "state", "window")
_LABELS_OF_PROMETHEUS = ("job", "instance", "alertname", "alertstate", "le", "quantile")
"""It sets the first four itself, and keeps the last two for histograms and summaries."""


class GroupLabels:
    """``scope``, ``group``, and a label for each part of the keys. All series get the same ones."""

    def __init__(self, grouped_by: Sequence[str] | None, keys: Iterable[Any]) -> None:
        names = list(grouped_by or ())
        most_parts = max((len(key) for key in keys if isinstance(key, tuple)), default=0)
        names += [f"key_{number}" for number in range(len(names) + 1, most_parts + 1)]
        self._names: list[str] = []
        for name in map(_valid, names):
            while name in (*_OUR_LABELS, *_LABELS_OF_PROMETHEUS, *self._names):
                name = f"key_{name}"
            self._names.append(name)

    def of(self, key: Any, text: str) -> dict[str, str]:
        """For one group and its name, or for all rows if ``key`` is None."""
        labels = dict.fromkeys(self._names, "")  # To Prometheus, an empty label is no label.
        if key is None:
            return {"scope": "all", "group": "", **labels}
        parts = key if isinstance(key, tuple) else (key,)
        labels.update(zip(self._names, map(str, parts), strict=False))
        return {"scope": "group", "group": text, **labels}


def _valid(name: str) -> str:
    """A label starts with a letter here, as Prometheus drops those with two underscores first."""
    name = re.sub(r"[^a-zA-Z0-9_]", "_", name)
    return name if name[:1].isalpha() else f"key_{name}"
