"""The commands and their options. Readers and plots load only when a command needs them."""

from __future__ import annotations

import json
import sys
import warnings
from collections.abc import Sequence
from typing import Any

import click

from .. import __version__, load
from ..accumulators.report import as_text
from ..files.chunk import Dialect
from ..files.folders import data_files
from .job import Job
from .live_commands import serve, watch
from .options import job_options, list_option, output_options
from .paths import check_outputs, distinct, expand
from .results import Requirement, Result, side_by_side
from .source import about_job, short_names, title_of

_MOST_LINES_PRINTED = 100


@click.group(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(__version__)
def streamscore() -> None:
    """Classification metrics for prediction files of any size."""
    warnings.showwarning = lambda message, *_, **__: click.echo(f"Warning: {message}", err=True)
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]


@streamscore.command("eval")
@click.argument("files", nargs=-1, required=True)
@job_options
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
    every: str | None,
    encoding: str,
    header: Sequence[str],
    quotes: bool | None,
    skip_missing: bool,
    save: str | None,
    as_json: bool,
    html: str | None,
    require: Sequence[str],
    **options: Any,
) -> None:
    """Score CSV, TSV, JSON Lines or Parquet FILES.

    They may be compressed, folders, globs, or - for standard input.
    """
    job, paths = Job(**options), distinct(data_files(files))
    if (job.time is None) != (every is None):
        raise click.UsageError("--time and --every go together.")
    if save and len(job.models()) > 1:
        raise click.UsageError("--save takes one model, so one --score column.")
    try:
        " ".encode(encoding)
    except LookupError as error:
        raise click.UsageError(f"--encoding: {error}") from None
    check_outputs([save, html], paths)
    requirements = [Requirement.parse(text, job.template()) for text in require]

    from .evaluate import score_files

    states, skipped = score_files(
        paths, job, every, Dialect(encoding, quotes, header), skip_missing
    )
    results = [
        Result(name, state, skipped if skip_missing else None) for name, state in states.items()
    ]
    if save:
        results[0].state.save(save)
    if html:
        about = about_job(job, skipped)
        _write_page(html, states, title=title_of(files), about=about, every=every)
    _present(results, as_json, requirements)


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
        try:
            total.merge(state)
        except ValueError as error:
            raise ValueError(f"{path}: {error}") from None
    total.save(output)


@streamscore.command()
@click.argument("states", nargs=-1, required=True)
@output_options
def report(states: Sequence[str], as_json: bool, html: str | None, require: Sequence[str]) -> None:
    """Report saved STATES. Several are compared side by side."""
    paths = expand(states)
    check_outputs([html], paths)
    results = [Result(path, load(path)) for path in paths]
    requirements = [Requirement.parse(text, results[0].total) for text in require]
    if html:
        _write_page(html, dict(zip(short_names(paths), (r.state for r in results), strict=True)))
    _present(results, as_json, requirements)


streamscore.add_command(watch)
streamscore.add_command(serve)


def _write_page(path: str, subject: Any, **options: Any) -> None:
    from .. import page

    page(subject, **options).save(path)


def _present(results: list[Result], as_json: bool, tests: list[Requirement]) -> None:
    if as_json:
        found = {result.name: result.as_json() for result in results}
        click.echo(json.dumps(found if len(found) > 1 else found[results[0].name], indent=2))
    else:
        click.echo(as_text(side_by_side(results)) if len(results) > 1 else results[0].report)
        for result in results:
            for heading, table in result.breakdowns(_MOST_LINES_PRINTED).items():
                owner = f"{result.name}: " if len(results) > 1 else ""
                click.echo(f"\n{owner}{heading}\n{as_text(table)}")
    verdicts = (test.failure(result) for result in results for test in tests)
    failures = [failure for failure in verdicts if failure]
    if failures:
        click.echo("\n".join(failures), err=True)
        sys.exit(1)
