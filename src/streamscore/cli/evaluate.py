"""Scoring whole files."""

from __future__ import annotations

import os
import sys
from typing import Any

import click

from .. import Grouped, Monitor
from ..files.chunk import Dialect
from ..files.sources import READ_ERRORS, read_file
from ..inputs.times import SECOND, duration
from .job import Job
from .scoring import Scorer

_MOST_PERIODS = 10_000
_MOST_GROUPS = 1_000_000
_LONGEST_KEEP = 2e11  # Seconds. A duration cannot reach past the year 9999.


def score_files(
    paths: list[str], job: Job, every: str | None, dialect: Dialect, skip_missing: bool
) -> tuple[dict[str, Any], int]:
    """Each model's state, and the number of rows skipped."""
    states = {name: _empty_state(job, every) for name in job.models()}
    scorer, skipped, rows = Scorer(job, states), 0, 0
    size = sum(os.path.getsize(path) for path in paths if path != "-")
    quiet = not sys.stderr.isatty() or "-" in paths
    with click.progressbar(length=size, file=sys.stderr, hidden=quiet) as progress:
        for path in paths:
            scorer.start_file()
            try:
                for chunk in read_file(path, job.columns(), dialect, progress.update):
                    count, problems = scorer.add(chunk)
                    if count and not skip_missing:
                        raise ValueError(
                            f"{next(problems)}. To go on without such rows, pass --skip-missing"
                        )
                    skipped, rows = skipped + count, rows + len(chunk.rows) + len(chunk.broken)
            except READ_ERRORS as error:
                raise ValueError(f"{'standard input' if path == '-' else path}: {error}") from None
    if rows == skipped:
        raise ValueError(f"there are no rows to score ({skipped:,} were skipped)")
    if every and any(panes.has_retired() for state in states.values() for panes in state._panes):
        raise ValueError(
            f"the times span over {_MOST_PERIODS:,} periods of {every}; choose a longer --every"
        )
    return states, skipped


def _empty_state(job: Job, every: str | None) -> Any:
    if every is None:
        return Grouped(job.template(), max_groups=_MOST_GROUPS) if job.by else job.template()
    step = duration("--every", every) / SECOND
    keep = step * min(_MOST_PERIODS, _LONGEST_KEEP // step)
    return Monitor(
        job.template(), step, keep, max_groups=_MOST_GROUPS, max_ahead="5000w", clock="event"
    )
