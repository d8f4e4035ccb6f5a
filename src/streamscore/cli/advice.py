"""What to do about a column in which no value can be read, by the form that its values have."""

from __future__ import annotations

import re

import numpy as np
import pyarrow

from ..files.lists import is_label_list
from ..files.spelling import MISSING_WORDS, as_text, fold
from ..files.vectors import Vectors
from ..state.labels import is_missing
from .job import Job

_KEYS = {"group": "a group", "cluster": "a cluster", "model": "a model", "ids": "an id"}
_MOST_LISTED = 12
_LONGEST_VECTOR = 1 << 20  # A sparse vector may claim any size.
_KEY = re.compile(r"""['"]([^'"]+)['"]:|\('([^']+)', """)  # Of an object, or of a map.


def expected(job: Job, role: str) -> str:
    """What a cell should hold, for an argument of ``update``."""
    classes = _listed(job.class_names())
    if role in ("y_true", "y_pred") and job.holds_label_lists(role):
        return f"a list of {classes}"
    if role in ("y_true", "y_pred"):
        return f"one of {classes}" if job.classes and job.task != "multilabel" else "a label"
    if role == "y_score" and job.vector_width() > 1:
        return f"{job.vector_width()} scores"
    return _KEYS.get(role, "a time" if role == "time" else "a number")


def remedy(job: Job, role: str, name: str, cell: pyarrow.Array) -> str | None:
    """For a column whose cells are all like this one. None if it is merely missing."""
    value = cell[0].as_py()
    text = as_text(value)
    if is_missing(value) or fold(text) in MISSING_WORDS:
        return None
    size = _count_of_scores(cell) if role == "y_score" else 0
    fields = dict.fromkeys(f"{name}.{key or in_map}" for key, in_map in _KEY.findall(text))
    if text.startswith(('{"0":', "{'0':")) and role != "y_score":
        return "the cells hold whole columns; in pandas, use to_json(orient='records', lines=True)"
    if fields and not size:
        return f"the cells hold objects; name fields in them, such as {_listed(list(fields))}"
    if role == "y_score":
        return _for_scores(job, cell, size)
    if role == "time":
        return "the cells are in no known form of time; give it as in --time-format '%d/%m/%Y'"
    if role == "sample_weight":
        return _for_numbers(text)
    if role in _KEYS and isinstance(value, float):
        return "floats this large stand for several ids each; save the ids as integers or text"
    if role in _KEYS:
        return "the cells hold several values; name a column with one value in a row"
    if job.holds_label_lists(role):
        return (
            "the cells hold labels that are not among the classes, or one label twice; name "
            "all the labels with --classes, and by other names than 0 and 1 for lists of 0 and 1"
        )
    if is_label_list(text):
        return "the cells hold lists of labels; pass --task multilabel and name the --classes"
    return "the cells hold other labels; give --classes as the file spells them"


def _listed(names: list[str]) -> str:
    shown = ", ".join(names[:_MOST_LISTED])
    return f"{shown}, ..." if len(names) > _MOST_LISTED else shown


def _count_of_scores(cell: pyarrow.Array, bare: bool = False) -> int:
    """How many numbers a cell holds, or 0 unless it is a vector of nothing else."""
    vectors = Vectors(cell, bare)
    size = int(vectors.sizes[0])
    return size if 0 < size <= _LONGEST_VECTOR and not np.isnan(vectors.matrix(size)).any() else 0


def _for_scores(job: Job, cell: pyarrow.Array, size: int) -> str:
    width, text = job.vector_width(), as_text(cell[0].as_py())
    if size == 2 and job.task == "multiclass" and width == 1:
        return "the cells hold pairs of scores; to compare them as models, pass --task binary"
    if size and size not in ((1, 2) if job.task == "binary" else (width,)):
        return (
            f"the cells hold lists of {size} scores; give that one column as --score, and name "
            f"its {size} classes in order with --classes (for labels, add --task multilabel, and "
            "for a column of each of several models, --models)"
        )
    if is_label_list(text):
        return "the cells hold lists, but not of plain numbers; save them as in [0.1, 0.9]"
    if width == 1 and _count_of_scores(cell, bare=True) > 1:
        return "the cells hold lists with no brackets; pass --task multiclass and the --classes"
    if width > 1:
        return f"the cells hold no lists; give a --score column for each of the {width} classes"
    return f"{_for_numbers(text)}, or for predicted labels use --pred"


def _for_numbers(text: str) -> str:
    if text.strip().endswith("%"):
        return "the cells hold percentages; save them as plain numbers, such as 0.85"
    return "the cells hold no plain numbers; name a column that does, with no units or other text"
