"""What a page says about where its rows came from. It names no folder, as pages get passed on."""

from __future__ import annotations

import os
from collections.abc import Sequence
from pathlib import Path

from ..studies.words import count, listed
from .job import Job
from .results import Evaluation

_MOST_FILES_IN_TITLE = 3


def short_names(paths: Sequence[str]) -> list[str]:
    """Each file's own name, with only as many of its folders as it takes to tell them apart."""
    parts = [Path(os.path.abspath(path)).parts[1:] for path in paths]
    for depth in range(1, max(map(len, parts)) + 1):
        names = ["/".join(each[-depth:]) for each in parts]
        if len(set(names)) == len(set(parts)):
            return names
    return [""] * len(paths)


def title_of(files: Sequence[str]) -> str:
    """The heading of a page about these files, folders or globs."""
    names = ["standard input" if file == "-" else short_names([file])[0] for file in files]
    return listed(list(dict.fromkeys(names)), most=_MOST_FILES_IN_TITLE)


def about_states(evaluations: Sequence[Evaluation]) -> dict[str, str]:
    """What a page cannot know of saved states: that ``eval`` may have skipped rows before them."""
    if any(each.first.model.total.settings.skip_nan for each in evaluations):
        return {}
    return {"Skipped rows": "Not known, as a saved state does not count those that eval skipped."}


def about_job(job: Job, skipped: int) -> dict[str, str]:
    """What only the command can tell a page: its columns, and the rows that it skipped."""
    columns = {
        "Label column": job.label,
        "Score column": job.score,
        "Prediction column": job.pred,
        "Weight column": [job.weight] if job.weight else [],
        "Cluster column": job.cluster,
        "Time column": [job.time] if job.time else [],
    }
    about = {
        heading if len(names) == 1 else f"{heading}s": listed(names)
        for heading, names in columns.items()
        if names
    }
    if job.pred:
        about["Threshold"] = f"None. The predicted labels are in {listed(job.pred)}."
    if job.by:
        about["Groups"] = f"By {listed(job.by)}."
    about["Skipped rows"] = "None."
    if skipped:
        about["Skipped rows"] = f"{count(skipped)}, which had a missing or unreadable value."
    return about
