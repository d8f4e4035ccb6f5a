"""The files named on the command line."""

from __future__ import annotations

import os
from collections.abc import Iterable
from stat import ST_DEV, ST_INO

from ..files.folders import matching


def expand(patterns: Iterable[str]) -> list[str]:
    """Saved states and globs of them, as distinct files."""
    paths = [path for pattern in patterns for path in matching(pattern)]
    for path in filter(os.path.isdir, paths):
        raise ValueError(f"{path} is a folder; name its files, as in '{path}/*.state'")
    return distinct(paths)


def distinct(paths: list[str]) -> list[str]:
    """The paths, unless a file comes twice and so would be counted twice."""
    seen: dict[object, str] = {}
    for path in paths:
        identity = path if path == "-" else os.stat(path)[ST_INO : ST_DEV + 1]
        if identity in seen:
            raise ValueError(f"{seen[identity]} and {path} are the same file, given twice")
        seen[identity] = path
    return paths


def check_outputs(outputs: Iterable[str | None], inputs: Iterable[str] = ()) -> None:
    """Refuse now, and not after the work, to write nowhere or over an input."""
    taken = set(map(os.path.realpath, inputs))
    for path in filter(None, outputs):
        target = os.path.realpath(path)
        if os.path.isdir(target) or not os.path.isdir(os.path.dirname(target)):
            raise ValueError(f"cannot write {path}: it must be a file in a folder that exists")
        if target in taken:
            raise ValueError(f"will not write over {path}, which this command also uses")
        taken.add(target)
