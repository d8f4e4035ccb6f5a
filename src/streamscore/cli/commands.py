"""The commands and their options. Readers and plots load only when a command needs them."""

from __future__ import annotations

import json
import sys
import warnings
from collections.abc import Mapping, Sequence
from typing import Any

import click

from .. import Comparison, __version__, load, page
from ..comparing.comparison import MOST_MODELS
from ..files.chunk import Dialect
from ..files.folders import data_files
from ..pages.page import page_of
from ..studies.faults import Faults
from ..studies.model import Model
from ..studies.question import Question
from . import requirements
from .cautions import cautions
from .findings import faults_in
from .job import Job
from .live_commands import serve, watch
from .options import job_options, list_option, output_options
from .paths import check_outputs, distinct, expand
from .printing import json_of, text_of
from .requirements import Requirement, Scope
from .results import Evaluation, checked, study_of
from .source import about_job, about_states, short_names, title_of


@click.group(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(__version__)
def streamscore() -> None:
    """Classification metrics for prediction files of any size."""
    warnings.showwarning = lambda message, *_, **__: click.echo(f"Warning: {message}", err=True)
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]


@streamscore.command("eval")
@click.argument("files", nargs=-1, required=True)
@job_options
@list_option(
    "--models", "A,B", "Models to compare. Each has a share of --score or --pred, in order."
)
@list_option("--cluster", "COL", "Whose each row is, if a user or patient may have many.")
@click.option("--every", metavar="SPAN", help="With --time, also report each period, such as 1d.")
@click.option("--encoding", default="utf-8", show_default=True, help="The encoding of text files.")
@list_option("--header", "A,B", "The names of all columns, for CSV files without a header.")
@click.option(
    "--quotes/--no-quotes", default=None, help="For CSV files in which a quote may be a stray one."
)
@click.option("--skip-missing", is_flag=True, help="Skip and count rows with missing values.")
@click.option("--save", metavar="STATE", help="Save the state, to merge or report later.")
@output_options
def evaluate(
    files: Sequence[str],
    models: list[str],
    every: str | None,
    encoding: str,
    header: Sequence[str],
    quotes: bool | None,
    skip_missing: bool,
    save: str | None,
    as_json: bool,
    html: str | None,
    metric: Sequence[str],
    level: float,
    require: Sequence[str],
    **options: Any,
) -> None:
    """Score CSV, TSV, JSON Lines or Parquet FILES.

    They may be compressed, folders, globs, or - for standard input.
    """
    job, paths = Job(**options, model_names=models), distinct(data_files(files))
    if (job.time is None) != (every is None):
        raise click.UsageError("--time and --every go together.")
    if save:
        _check_one_state(job)
    try:
        " ".encode(encoding)
    except LookupError as error:
        raise click.UsageError(f"--encoding: {error}") from None
    check_outputs([save, html], paths)
    question = checked(Question(metric, level), job.template())
    scope = Scope(job.template(), job.models, [job.models] if job.is_paired else [], bool(job.by))
    tests = [requirements.parse(text, scope) for text in require]

    from .evaluate import score_files

    whole, states, skipped = score_files(
        paths, job, every, Dialect(encoding, quotes, header), skip_missing
    )
    name = next(iter(job.models))
    if save:
        (states[name] if whole is None else whole).save(save)
    subject, breakdowns = (states, None) if whole is None else ({name: whole}, states)
    study = study_of(subject, question, breakdowns=breakdowns, every=every)
    evaluation = Evaluation.of(name, study, question, whole)
    evaluation.cluster_columns = job.cluster
    for result in evaluation.results.values():
        result.skipped = skipped if skip_missing else None
    faults = faults_in([evaluation])
    if html:
        page_of(study, faults, title_of(files), about_job(job, skipped)).save(html)
    _present([evaluation], faults, as_json, tests)


def _check_one_state(job: Job) -> None:
    """Refuse to save what would take several states."""
    if len(job.models) > 1 and not job.is_paired:
        raise click.UsageError(f"--save takes at most {MOST_MODELS} models.")
    if (job.is_paired or job.cluster) and (job.by or job.time):
        raise click.UsageError(
            "A state with several models or with clusters has no groups or periods. "
            "To --save it, leave out --by and --every."
        )


@streamscore.command()
@click.argument("states", nargs=-1, required=True)
@click.option("-o", "--output", metavar="OUT", required=True, help="Where to save the result.")
def merge(states: Sequence[str], output: str) -> None:
    """Merge saved STATES into one."""
    first, *others = paths = expand(states)
    check_outputs([output], paths)  # Or a glob would count the last run's output again.
    total = load(first)
    for path in others:
        state = load(path)
        if type(state) is not type(total):
            raise ValueError(
                f"{first} holds a {type(total).__name__}, but {path} a {type(state).__name__}"
            )
        if isinstance(state, Comparison) and _differ_in_clustering(total, state):
            raise ValueError(f"only one of {first} and {path} was scored with --cluster")
        try:
            total.merge(state)
        except ValueError as error:
            raise ValueError(f"{path}: {error}") from None
    total.save(output)


def _differ_in_clustering(one: Comparison[Any], other: Comparison[Any]) -> bool:
    return bool(one.rows and other.rows) and one.is_clustered != other.is_clustered


@streamscore.command()
@click.argument("states", nargs=-1, required=True)
@output_options
def report(
    states: Sequence[str],
    as_json: bool,
    html: str | None,
    metric: Sequence[str],
    level: float,
    require: Sequence[str],
) -> None:
    """Report saved STATES. Several are shown side by side, with no verdict between them."""
    paths = expand(states)
    check_outputs([html], paths)
    saved, question = {path: load(path) for path in paths}, Question(metric, level)
    evaluations = [
        Evaluation.of_saved(path, state, question, is_alone=len(saved) == 1)
        for path, state in saved.items()
    ]
    tests = [requirements.parse(text, Scope.of(evaluations)) for text in require]
    if html:
        subject = dict(zip(short_names(paths), saved.values(), strict=True))
        page(subject, about=about_states(evaluations), metrics=metric, level=level).save(html)
    _present(evaluations, faults_in(evaluations), as_json, tests)


streamscore.add_command(watch)
streamscore.add_command(serve)


def _present(
    evaluations: list[Evaluation],
    faults: Mapping[Model, Faults],
    as_json: bool,
    tests: list[Requirement],
) -> None:
    if as_json:
        click.echo(json.dumps(json_of(evaluations, faults), indent=2))
        for caution in cautions(evaluations):
            click.echo(caution, err=True)
    else:
        click.echo(text_of(evaluations, faults))
    failures = list(requirements.failures(tests, evaluations))
    if failures:
        click.echo("\n".join(failures), err=True)
        sys.exit(1)
