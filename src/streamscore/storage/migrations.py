"""Headers of earlier format versions, brought up to date. The arrays have not changed."""

from __future__ import annotations

from typing import Any


def upgrade(header: dict[str, Any]) -> None:
    """Rewrite a header in place, as today's version would have it."""
    if header["version"] < 2:
        _from_version_1(header)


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
