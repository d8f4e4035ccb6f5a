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
import numpy as np

from .. import StateError
from ..files.chunk import Chunk
from ..files.json_lines import LineParser
from ..kernels.types import Array
from .destinations import Destination
from .job import Job
from .scoring import Scorer, wanted_columns

_READ_SIZE = 1 << 20
_PATIENCE = 0.2  # Seconds to wait for input before looking for a signal or a checkpoint due.
_MESSAGES_PER_MINUTE = 20


class Watcher:
    """Feeds a destination from standard input. No line can stop it."""

    def __init__(self, job: Job, destination: Destination) -> None:
        self._destination, self._parser = destination, LineParser(wanted_columns(job))
        self._counted = self._malformed = self._messages = self._minute = 0
        self._stopping = False
        for number in (signal.SIGTERM, signal.SIGINT):
            signal.signal(number, lambda *_: setattr(self, "_stopping", True))

    def serve(
        self,
        host: str,
        port: int,
        allowed_hosts: Sequence[str],
        windows: Sequence[str],
        delay: str | None,
    ) -> None:
        """Start the Prometheus endpoint."""
        from prometheus_client import CollectorRegistry, make_wsgi_app, start_http_server

        from ..integrations.prometheus import MonitorCollector
        from .hosts import Hosts

        registry = CollectorRegistry()
        registry.register(MonitorCollector(self._destination.source, windows, delay=delay))
        registry.register(self)
        # It takes no app of ours, so it starts with no series and gets them behind the guard.
        server, _ = start_http_server(port, host, CollectorRegistry())
        hosts = Hosts.for_scrapers(host, server.socket.getsockname()[0], allowed_hosts)
        server.set_app(hosts.guard_wsgi(make_wsgi_app(registry)))
        click.echo(f"Serving http://{host}:{server.server_port}/metrics", err=True)

    def collect(self) -> list[Any]:
        """This command's own series for Prometheus."""
        from prometheus_client.core import CounterMetricFamily

        text = "Input lines that could not be counted."
        return [CounterMetricFamily("streamscore_malformed_lines", text, self._malformed)]

    def run(self) -> None:
        """Read until the input ends or a signal comes, then close the destination."""
        pipe, data = sys.stdin.fileno(), None
        while data != b"":
            last_round = self._stopping  # One more read takes what was sent before the signal.
            if select.select([pipe], [], [], 0 if last_round else _PATIENCE)[0]:
                data = os.read(pipe, _READ_SIZE)
                self._add(self._parser.feed(data))
            if last_round:
                break
            self._destination.tick()
        self._destination.close()
        click.echo(f"Stopped. Malformed lines: {self._malformed:,}.", err=True)
        if self._malformed and not self._counted:
            keys = ", ".join(map(repr, self._parser.keys)) or "none"
            raise ValueError(f"no line could be counted; the keys seen were {keys}")

    def _add(self, chunk: Chunk) -> None:
        self._complain(len(chunk.broken), chunk.broken)
        for lines, scorer in self._destination.routes(chunk):
            if lines.any():
                self._count(_only(chunk, lines.nonzero()[0]), scorer)

    def _count(self, chunk: Chunk, scorer: Scorer) -> None:
        """If a chunk is refused, halve it until the lines at fault stand alone."""
        try:
            skipped, problems = self._patiently(chunk, scorer)
        except StateError:  # The store is at fault, and not a line.
            raise
        except ValueError as error:
            if len(chunk.rows) == 1:
                self._complain(1, [error])
                return
            for half in np.array_split(np.arange(len(chunk.rows)), 2):
                self._count(_only(chunk, half), scorer)
        else:
            self._counted += len(chunk.rows) - skipped
            self._complain(skipped, problems)

    def _patiently(self, chunk: Chunk, scorer: Scorer) -> tuple[int, Iterable[object]]:
        """The lines have left the pipe, so they wait here for a store that is out of reach."""
        while True:
            try:
                return scorer.add(chunk)
            except (ConnectionError, TimeoutError) as error:
                if self._stopping:
                    row = chunk.rows[0]
                    raise OSError(f"lines from {row} on may not be stored: {error}") from None
                click.echo(f"Waiting for the store: {error}", err=True)
                time.sleep(_PATIENCE)

    def _complain(self, count: int, problems: Iterable[object]) -> None:
        self._malformed += count
        minute = int(time.monotonic() // 60)
        if minute != self._minute:
            self._minute, self._messages = minute, 0
        for problem in itertools.islice(problems, _MESSAGES_PER_MINUTE - self._messages):
            self._messages += 1
            click.echo(f"Skipped: {problem}", err=True)


def _only(chunk: Chunk, lines: Array) -> Chunk:
    """Some of the lines that could be parsed."""
    if len(lines) == len(chunk.rows):
        return chunk._replace(broken=())
    columns = {name: values.take(lines) for name, values in chunk.columns.items()}
    return Chunk(columns, chunk.rows[lines])
