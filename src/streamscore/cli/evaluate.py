"""Scoring whole files."""

from __future__ import annotations

import itertools
import os
import sys
from collections.abc import Iterator
from typing import Any, NamedTuple

import click

from .. import Clustered, Comparison, Grouped, Monitor
from ..files.chunk import Chunk, Dialect, EmptyFile, Problem
from ..files.json_lines import AbsentKey
from ..files.sources import READ_ERRORS, read_file
from ..inputs.times import SECOND, duration
from .job import Job
from .scoring import Scorer, wanted_columns
from .sinks import BREAKDOWNS, Sink, all_models, each_model

_MOST_PERIODS = 10_000
_MOST_GROUPS = 1_000_000
_LONGEST_FOOTER = 20
_MOST_PROBLEMS_READ = 100  # In search of a value that is there, among missing ones.
_LONGEST_KEEP = 2e11  # Seconds. A duration cannot reach past the year 9999.


class Counted(NamedTuple):
    """What was made of the rows."""

    whole: Comparison[Any] | Clustered[Any] | None
    """All rows together, if the job pairs models or has clusters."""
    states: dict[str, Any]
    """Each model's own state, unless ``whole`` says all that was asked for."""
    skipped: int


def score_files(
    paths: list[str], job: Job, every: str | None, dialect: Dialect, skip_missing: bool
) -> Counted:
    """Count every row for all models, or for none."""
    whole = _empty_whole(job)
    needs_states = whole is None or job.by or every
    states = {name: _empty_state(job, every) for name in job.models} if needs_states else {}
    scorer = Scorer(job, list(_sinks(job, whole, states)))
    tally = _Tally(skip_missing)
    size = sum(os.path.getsize(path) for path in paths if path != "-")
    quiet = not sys.stderr.isatty() or "-" in paths
    with click.progressbar(length=size, file=sys.stderr, hidden=quiet) as progress:
        wanted, put_off = wanted_columns(job), {}
        for path in paths:
            try:
                _score(path, read_file(path, wanted, dialect, progress.update), scorer, tally)
            except EmptyFile as error:
                if len(paths) == 1:
                    raise ValueError(f"{tally.file}: {error}") from None
            except AbsentKey as error:
                put_off[path] = f"{tally.file}: {error}"
        # Spark and BigQuery leave nulls out of JSON, so a small part may lack a key altogether.
        for path, message in put_off.items():
            if path == "-" or not tally.counted:
                raise ValueError(message)
            chunks = read_file(path, wanted._replace(known=True), dialect, progress.update)
            _score(path, chunks, scorer, tally)
    tally.require_rows()
    if every and not all(state.is_complete for state in states.values()):
        raise ValueError(
            f"the times span over {_MOST_PERIODS:,} periods of {every}; choose a longer --every, "
            "or look for a mistyped year"
        )
    if every and any(len(state.groups()) > _MOST_GROUPS for state in states.values()):
        raise ValueError(f"there are over {_MOST_GROUPS:,} groups; choose a coarser --by")
    return Counted(whole, states, tally.skipped)


def _sinks(
    job: Job, whole: Comparison[Any] | Clustered[Any] | None, states: dict[str, Any]
) -> Iterator[Sink]:
    if isinstance(whole, Comparison):
        yield all_models(whole)
    elif whole is not None:
        yield each_model(dict.fromkeys(job.models, whole.update), without=BREAKDOWNS)
    if states:
        updates = {name: state.update for name, state in states.items()}
        yield each_model(updates, without=["cluster"])


def _score(path: str, chunks: Iterator[Chunk], scorer: Scorer, tally: _Tally) -> None:
    scorer.start_file()
    tally.start_file("standard input" if path == "-" else path)
    try:
        for chunk in chunks:
            tally.add(chunk, *scorer.add(chunk))
            if tally.refusal:
                break
    except (EmptyFile, AbsentKey):
        raise
    except READ_ERRORS as error:
        raise ValueError(f"{tally.file}: {error}") from None
    if tally.refusal:
        raise ValueError(tally.refusal)


class _Tally:
    """Counts rows, and words the refusal of a bad one. It advises only what would work."""

    def __init__(self, skip_missing: bool) -> None:
        self._skip_missing, self._first_problem = skip_missing, ""
        self.counted = self._counted_before_file = self.skipped = 0
        self.file = self.refusal = ""

    def start_file(self, name: str) -> None:
        self.file, self._counted_before_file = name, self.counted

    def add(self, chunk: Chunk, bad: int, problems: Iterator[Problem]) -> None:
        good = len(chunk.rows) + len(chunk.broken) - bad
        self.counted, self.skipped = self.counted + good, self.skipped + bad
        if bad and not self._first_problem:
            first = next(problems)
            self._first_problem = f"{self.file}: {first}"
            problems = itertools.chain([first], problems)
        # A few bad rows at the end of a good file, such as totals, may make a chunk of their own.
        if not good and (bad > _LONGEST_FOOTER or self.counted == self._counted_before_file):
            self._look_for_form(problems)
        # While all rows lack a value, read on: only a good row shows that skipping would help.
        if self.skipped and self.counted and not self._skip_missing and not self.refusal:
            self.refusal = f"{self._first_problem}. To go on without such rows, pass --skip-missing"

    def _look_for_form(self, problems: Iterator[Problem]) -> None:
        for problem in itertools.islice(problems, _MOST_PROBLEMS_READ):
            if problem.remedy:
                self._first_problem = (
                    f"{self.file}: {problem}. No row here can be read: {problem.remedy}"
                )
                self.refusal = "" if self._skip_missing else self._first_problem
                return

    def require_rows(self) -> None:
        if self.counted:
            return
        if self.skipped:
            raise ValueError(
                f"there are no rows to score, as all {self.skipped:,} have a missing or "
                f"unreadable value; the first is in {self._first_problem}"
            )
        raise ValueError("there are no rows to score")


def _empty_whole(job: Job) -> Comparison[Any] | Clustered[Any] | None:
    if job.is_paired:
        return Comparison(job.template(), job.models)
    return Clustered(job.template()) if job.cluster else None


def _empty_state(job: Job, every: str | None) -> Any:
    if every is None:
        return Grouped(job.template(), max_groups=_MOST_GROUPS) if job.by else job.template()
    step = duration("--every", every) / SECOND
    keep = step * min(_MOST_PERIODS, _LONGEST_KEEP // step)
    return Monitor(
        job.template(), step, keep, max_groups=_MOST_GROUPS, max_ahead="5000w", clock="event"
    )
