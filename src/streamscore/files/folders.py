"""The data files in folders and globs, as Spark, Hive and batch-prediction jobs lay them out."""

from __future__ import annotations

import contextlib
import fnmatch
import glob
import json
import os
import warnings
from collections.abc import Iterator, Sequence
from pathlib import Path
from urllib.parse import unquote

# A shell expands out/* before the command sees it, so these are left out even where named.
_MARKERS = (
    *("_SUCCESS", "_metadata", "_common_metadata"),  # Spark
    *("*.crc", "*$folder$", ".spark-staging*", ".hive-staging*"),  # Hadoop
    *("_committed_*", "_started_*"),  # Databricks
    *("*.csv.metadata", "*-manifest.csv"),  # Athena
)
_WORK_FOLDERS = {"_temporary", "_spark_metadata"}
_FAILED_ROWS = (
    "prediction.errors*",
    "explanation.errors*",
    "errors_stats*",
    "errors_[0-9].csv",
    "errors_0*",
)  # Vertex AI
_TABLES = {
    "a Delta Lake": "_delta_log",
    "an Iceberg": "metadata/*.metadata.json*",
    "a Hudi": ".hoodie",
}
_NULL_PARTITION = "__HIVE_DEFAULT_PARTITION__"


def matching(pattern: str) -> list[str]:
    """The path itself if it exists, and otherwise what it matches as a glob."""
    if pattern == "-" or os.path.exists(pattern):
        return [pattern]
    paths = sorted(glob.glob(pattern, recursive=True))
    if not paths:
        raise ValueError(f"{pattern}: no such file")
    return paths


def data_files(patterns: Sequence[str]) -> list[str]:
    """The files that hold rows. A single file is taken as it is, whatever its name."""
    if len(patterns) == 1 and os.path.isfile(patterns[0]):
        return list(patterns)
    found: list[str] = []
    for pattern in patterns:
        paths = [path for path in matching(pattern) if _WORK_FOLDERS.isdisjoint(Path(path).parts)]
        found += dict.fromkeys(file for path in paths for file in _files_under(path))
    folders = dict.fromkeys(os.path.dirname(path) for path in found if path != "-")
    for folder in dict.fromkeys(above for below in folders for above in _with_parents(below)):
        _refuse_table(folder)
    superseded = {path for folder in folders for path in _superseded(folder)}
    found = [path for path in found if path not in superseded]
    if not found:
        raise ValueError(f"{', '.join(patterns)}: there are no data files, at most marker files")
    return found


def partition_values(path: str) -> dict[str, str | None]:
    """The columns that a path holds in folders such as ``country=fr``."""
    pairs = (part.split("=", 1) for part in Path(path).parent.parts if "=" in part)
    return {unquote(key): None if text == _NULL_PARTITION else unquote(text) for key, text in pairs}


def _is_named(path: str, patterns: Sequence[str]) -> bool:
    return any(fnmatch.fnmatchcase(Path(path).name, pattern) for pattern in patterns)


def _files_under(path: str) -> Iterator[str]:
    if _is_named(path, _MARKERS):
        return
    if _is_named(path, _FAILED_ROWS):
        if os.path.getsize(path):
            warnings.warn(
                f"{path} lists rows that the job failed on; they are not scored", stacklevel=1
            )
    elif path != "-" and os.path.isdir(path):
        for name in sorted(os.listdir(path)):
            hidden = name.startswith(".") or (name.startswith("_") and "=" not in name)
            if not hidden:
                yield from _files_under(os.path.join(path, name))
    else:
        yield path


def _with_parents(folder: str) -> list[Path]:
    whole = Path(folder).resolve()
    return [whole, *whole.parents]


def _refuse_table(folder: Path) -> None:
    for kind, sign in _TABLES.items():
        if glob.glob(sign, root_dir=folder):
            raise ValueError(
                f"{folder} is {kind} table, whose files also hold rows that were since replaced "
                "or deleted; read the table with its own engine, write its rows to a new folder "
                "as plain Parquet, and score that"
            )


def _superseded(folder: str) -> Iterator[str]:
    """The files that an overwrite on Databricks has replaced, but not yet deleted."""
    for commit in Path(folder).glob("_committed_*"):
        with contextlib.suppress(ValueError, KeyError, TypeError):
            yield from (
                os.path.join(folder, name) for name in json.loads(commit.read_bytes())["removed"]
            )
