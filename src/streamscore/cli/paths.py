"""The files named on the command line."""

from __future__ import annotations

import glob
import os
from collections.abc import Iterable
from stat import ST_DEV, ST_INO


def expand(patterns: Iterable[str]) -> list[str]:
    """Files and globs as distinct files. One that comes twice would be counted twice."""
    seen: dict[object, str] = {}
    for pattern in patterns:
        plain = pattern == "-" or os.path.exists(pattern)
        paths = [pattern] if plain else sorted(glob.glob(pattern, recursive=True))
        if not paths:
            raise ValueError(f"{pattern}: no such file")
        for path in paths:
            if os.path.isdir(path):
                raise ValueError(f"{path} is a folder; name its files, as in '{path}/*.parquet'")
            identity = path if path == "-" else os.stat(path)[ST_INO : ST_DEV + 1]
            if identity in seen:
                raise ValueError(f"{seen[identity]} and {path} are the same file, given twice")
            seen[identity] = path
    return list(seen.values())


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
