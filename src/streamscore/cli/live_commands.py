"""The commands that run until they are stopped, and their options."""

from __future__ import annotations

import contextlib
import logging
import signal
import sys
from collections.abc import Iterator, Sequence
from typing import Any

import click

from .. import Monitor
from ..files.spelling import Classes, read_label
from ..inputs.times import SECOND, duration
from .job import Job
from .options import job_options, list_option
from .paths import check_outputs

_MONITOR_OPTIONS = ("step", "keep", "keep_daily", "zone", "max_groups")
_PORT = click.IntRange(0, 65535)
_host = click.option(
    "--host", default="127.0.0.1", show_default=True, help="The address to serve on."
)
_allow_host = list_option(
    "--allow-host", "NAME", "Another name by which clients reach it. * is a wildcard."
)
_windows = click.option(
    "--window", "windows", multiple=True, metavar="SPAN", help="Windows to serve.  [default: 1h]"
)
_delay = click.option(
    "--delay", metavar="SPAN", help="End the windows this long ago, for late labels."
)


@contextlib.contextmanager
def _without_traceback() -> Iterator[None]:
    """A full disk, say, is the user's to mend."""
    import sqlite3

    try:
        yield
    except sqlite3.Error as error:
        raise OSError(f"the store failed: {error}") from None


@click.command()
@job_options
@click.option("--step", metavar="SPAN", help="The length of a pane.  [default: 5min]")
@click.option("--keep", metavar="SPAN", help="How far back windows reach.  [default: 7d]")
@click.option("--keep-daily", metavar="SPAN", help="How far back whole days reach, such as 400d.")
@click.option("--zone", help="At whose midnight days break, such as Europe/Paris.  [default: UTC]")
@click.option("--max-groups", type=int, help="Any more count as one.  [default: 1000]")
@click.option("--checkpoint", metavar="STATE", help="Resume from this file, and save to it.")
@click.option("--checkpoint-every", default="1min", show_default=True, metavar="SPAN")
@click.option(
    "--store", metavar="STORE", help="Log to this label join: a file or a PostgreSQL URL."
)
@click.option("--id", metavar="COL", help="Join lines that have a score to those with a label.")
@click.option("--model", metavar="COL", help="Which model made it, if several score an id.")
@click.option("--corrected", metavar="COL", help="When a label that replaces another was given.")
@click.option("--wait", metavar="SPAN", help="How long an id waits for its other half.")
@click.option("--default-label", metavar="LABEL", help="For predictions that never get a label.")
@click.option("--default-after", metavar="SPAN", help="How long to wait before giving that one.")
@click.option("--port", type=_PORT, help="Serve Prometheus metrics on this port.")
@_host
@_allow_host
@_windows
@_delay
@_without_traceback()
def watch(
    checkpoint: str | None,
    checkpoint_every: str,
    store: str | None,
    wait: str | None,
    default_label: str | None,
    default_after: str | None,
    port: int | None,
    host: str,
    allow_host: Sequence[str],
    windows: Sequence[str],
    delay: str | None,
    **options: Any,
) -> None:
    """Monitor JSON Lines from standard input, until it ends or SIGTERM comes."""
    from .. import LabelJoin
    from .destinations import Destination, InMemory, InStore
    from .watch import Watcher

    given = {name: options.pop(name) for name in _MONITOR_OPTIONS}
    job = Job(**options, is_stream=True)
    if len(job.models) > 1:
        raise click.UsageError("watch takes the columns of one model. For several, see --model.")
    if store and checkpoint:
        raise click.UsageError("A --store keeps every line, so it needs no --checkpoint.")
    if job.id and not store:
        raise click.UsageError("--id needs a --store, in which predictions wait for their labels.")
    if (wait or default_label or default_after) and not job.id:
        raise click.UsageError("--wait, --default-label and --default-after need --id.")
    check_outputs([checkpoint])
    monitor = _monitor(job, {name: v for name, v in given.items() if v is not None}, store)
    destination: Destination
    if store:
        label = None if default_label is None else _label(job, default_label)
        join = LabelJoin(
            store, monitor, wait=wait, default_label=label, default_after=default_after
        )
        destination = InStore(job, join)
    else:
        destination = InMemory(job, monitor, checkpoint, checkpoint_every)
    watcher = Watcher(job, destination)
    if port is not None:
        watcher.serve(host, port, allow_host, windows or ["1h"], delay)
    _log_to_standard_error()
    watcher.run()
    click.echo(monitor.total().report())


def _monitor(job: Job, given: dict[str, Any], store: str | None) -> Monitor[Any]:
    """What is left out comes from the store, if there is one, so that defaults change nothing."""
    from .. import LabelJoin

    template = job.template()
    if store is None:
        return Monitor(template, **given)
    try:
        stored: Monitor[Any] = LabelJoin(store).empty_monitor()
    except FileNotFoundError:
        return Monitor(template, **given)
    theirs = stored.template.settings
    if job.task == theirs.task != "multiclass" and not job.threshold:
        template = template.empty(threshold=theirs.threshold)
    if job.max_bins == "auto":
        template = template.empty(max_bins=theirs.max_bins)
    return Monitor(template, **stored.options() | given)


def _label(job: Job, text: str) -> Any:
    found = Classes(job.declared_labels()).find(text)
    return found[0] if len(found) == 1 else read_label(text)


@click.command()
@click.argument("store", envvar="STREAMSCORE_STORE")
@click.option("--config", metavar="FILE", help="What to export, and alerts to check, in TOML.")
@click.option("--port", type=_PORT, default=9464, show_default=True, help="The port to serve on.")
@_host
@_allow_host
@_windows
@_delay
@click.option(
    "--check-every",
    default="1min",
    show_default=True,
    metavar="SPAN",
    help="How often to check the alerts, beside at each scrape.",
)
@_without_traceback()
def serve(
    store: str,
    config: str | None,
    port: int,
    host: str,
    allow_host: Sequence[str],
    windows: Sequence[str],
    delay: str | None,
    check_every: str,
) -> None:
    """Serve a label join's STORE to Prometheus and as a page, and check its alerts.

    STORE is a file or a PostgreSQL URL, and may be given as STREAMSCORE_STORE.
    """
    from .config import Config
    from .serve import Server

    chosen = Config.read(config) if config else Config({}, [])
    given = {"windows": windows, "delay": delay}
    chosen.collector.update({name: value for name, value in given.items() if value})
    seconds = duration("--check-every", check_every) / SECOND
    _log_to_standard_error()
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))  # Uvicorn passes it on once it is done.
    with contextlib.suppress(KeyboardInterrupt):
        Server(store, chosen).run(host, port, seconds, allow_host)


def _log_to_standard_error() -> None:
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s")
    logging.getLogger("streamscore").setLevel(logging.INFO)
