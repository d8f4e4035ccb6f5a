"""Following a pipe of JSON Lines."""

from __future__ import annotations

import itertools
import os
import select
import signal
import sys
import time
from collections.abc import Iterable, Sequence
from typing import Any

import click
import filelock

from .. import Monitor, load
from ..files.chunk import Chunk
from ..files.json_lines import LineParser
from ..files.spelling import fold
from ..inputs.times import SECOND, duration
from ..storage.container import NO_LIMIT
from .job import Job
from .scoring import Scorer, wanted_columns

_READ_SIZE = 1 << 20
_PATIENCE = 0.2  # Seconds to wait for input before looking for a signal or a checkpoint due.
_MESSAGES_PER_MINUTE = 20


class Watcher:
    """Feeds a monitor from standard input. No line can stop it."""

    def __init__(self, job: Job, monitor: Monitor[Any], checkpoint: str | None, every: str) -> None:
        self._monitor, self._checkpoint = monitor, checkpoint
        self._every = duration("--checkpoint-every", every) / SECOND
        self._parser = LineParser(wanted_columns(job))
        self._scorer = Scorer(job, dict.fromkeys(job.models(), monitor))
        self._malformed = self._messages = self._minute = 0
        self._stopping = False
        for number in (signal.SIGTERM, signal.SIGINT):
            signal.signal(number, lambda *_: setattr(self, "_stopping", True))
        self._lock = _claim(checkpoint) if checkpoint else None
        if checkpoint and os.path.exists(checkpoint):
            try:
                saved = load(checkpoint, max_bytes=NO_LIMIT)
                monitor.merge(saved)
                _require_same_groups(saved, job.by)
            except (ValueError, TypeError) as error:
                raise ValueError(f"cannot resume from {checkpoint}: {error}") from None
            click.echo(f"Resumed from {checkpoint} with {monitor.rows:,} rows.", err=True)

    def serve(self, host: str, port: int, windows: Sequence[str], delay: str | None) -> None:
        """Start the Prometheus endpoint."""
        from prometheus_client import CollectorRegistry, start_http_server

        from ..integrations.prometheus import MonitorCollector

        registry = CollectorRegistry()
        registry.register(MonitorCollector(self._monitor, windows, delay=delay))
        registry.register(self)
        server, _ = start_http_server(port, host, registry)
        click.echo(f"Serving http://{host}:{server.server_port}/metrics", err=True)

    def collect(self) -> list[Any]:
        """This command's own series for Prometheus."""
        from prometheus_client.core import CounterMetricFamily

        text = "Input lines that could not be counted."
        return [CounterMetricFamily("streamscore_malformed_lines", text, self._malformed)]

    def run(self) -> None:
        """Read until the input ends or a signal comes, then save."""
        pipe, saved_at, saved_rows = sys.stdin.fileno(), time.monotonic(), self._monitor.rows
        data, resumed_rows = None, saved_rows
        while data != b"":
            last_round = self._stopping  # One more read takes what was sent before the signal.
            if select.select([pipe], [], [], 0 if last_round else _PATIENCE)[0]:
                data = os.read(pipe, _READ_SIZE)
                self._add(self._parser.feed(data))
            if last_round:
                break
            if time.monotonic() - saved_at >= self._every and self._monitor.rows != saved_rows:
                try:
                    self._save()
                    saved_rows = self._monitor.rows
                except OSError as error:  # Stopping would lose the rows. The next try may work.
                    click.echo(f"Could not save the checkpoint: {error}", err=True)
                saved_at = time.monotonic()
        self._save()
        click.echo(f"Stopped. Malformed lines: {self._malformed:,}.", err=True)
        if self._malformed and self._monitor.rows == resumed_rows:
            keys = ", ".join(map(repr, self._parser.keys)) or "none"
            raise ValueError(f"no line could be counted; the keys seen were {keys}")

    def _save(self) -> None:
        if self._checkpoint:
            self._monitor.save(self._checkpoint)

    def _add(self, chunk: Chunk) -> None:
        """Count a chunk. If it is refused, halve it until the lines at fault stand alone."""
        self._complain(len(chunk.broken), chunk.broken)
        try:
            self._complain(*self._scorer.add(chunk._replace(broken=())))
        except ValueError as error:
            middle = len(chunk.rows) // 2
            if not middle:
                self._complain(1, [error])
                return
            for half in (slice(middle), slice(middle, None)):
                self._add(Chunk({n: c[half] for n, c in chunk.columns.items()}, chunk.rows[half]))

    def _complain(self, count: int, problems: Iterable[object]) -> None:
        self._malformed += count
        minute = int(time.monotonic() // 60)
        if minute != self._minute:
            self._minute, self._messages = minute, 0
        for problem in itertools.islice(problems, _MESSAGES_PER_MINUTE - self._messages):
            self._messages += 1
            click.echo(f"Skipped: {problem}", err=True)


def _require_same_groups(saved: Monitor[Any], by: list[str]) -> None:
    """Refuse now, and not line by line. Old checkpoints know only whether they have groups."""
    if saved.grouped_by is None:
        same = not saved.rows or bool(saved.groups()) == bool(by)
    else:
        same = list(map(fold, saved.grouped_by)) == list(map(fold, by))
    if not same:
        before = ", ".join(saved.grouped_by or ["other columns" if saved.groups() else "nothing"])
        raise ValueError(f"it is grouped by {before}; pass the same --by, or a new --checkpoint")


def _claim(checkpoint: str) -> filelock.BaseFileLock:
    """Lock a file beside the checkpoint for as long as the result is kept."""
    lock = filelock.FileLock(f"{os.path.realpath(checkpoint)}.lock")
    try:
        lock.acquire(blocking=False)
    except filelock.Timeout:
        raise ValueError(f"another watch is saving to {checkpoint}; give each its own") from None
    return lock
