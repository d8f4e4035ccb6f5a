"""A read-only web server for a label join's store."""

from __future__ import annotations

import asyncio
import gzip
import logging
import math
import socket
import sqlite3
import threading
import time
from collections.abc import Sequence
from typing import Any, NamedTuple

import click
import uvicorn
from prometheus_client import CollectorRegistry
from prometheus_client.exposition import choose_encoder
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import HTMLResponse, JSONResponse, PlainTextResponse, Response
from starlette.routing import Route

from .. import Alert, AlertStatus, LabelJoin, page
from .config import Config
from .hosts import Hosts
from .source import title_of

_TIMEOUT = "5s"
"""For a store that is out of reach. Prometheus itself gives up after 10."""
_PAGE_SECONDS = 15
"""How long a page is served before it is made again."""
_REST_PER_WORK = 10
"""A page that is slow to make is kept this many times as long, which leaves time for scrapes."""
_FAILURE_SECONDS = 5
"""How long after a failure the page is tried again."""
_PAGE_REFRESH = "1min"
_STORE_ERRORS = (OSError, sqlite3.Error)
_UNAVAILABLE = "The store cannot be read just now."
_log = logging.getLogger("streamscore.serve")


class View(NamedTuple):
    """The store under the settings that it had when it was opened."""

    join: LabelJoin[Any]
    registry: CollectorRegistry
    alerts: list[Alert]


class MadePage(NamedTuple):
    """The page as it is sent."""

    plain: bytes
    zipped: bytes


class Server:
    """Logs nothing to the store, and leaves expiry and checkpoints to the processes that do."""

    def __init__(self, store: str, config: Config) -> None:
        self._store, self._config, self._lock = store, config, threading.Lock()
        self._view = self._open()
        self._page: MadePage | None = None  # None if the store could not be read.
        self._page_expires, self._page_lock = -math.inf, asyncio.Lock()

    def _open(self) -> View:
        join: LabelJoin[Any] = LabelJoin(self._store, timeout=_TIMEOUT)
        collector, alerts = self._config.build(join)
        registry = CollectorRegistry()
        registry.register(collector)
        return View(join, registry, alerts)

    def _current(self) -> View:
        """A deployment may have changed the store's threshold or its spans."""
        with self._lock:
            if self._view.join.has_other_settings():
                _log.info("The store's settings have changed, so it is opened again.")
                self._view = self._open()
            return self._view

    async def page(self, request: Request) -> Response:
        """``/``. Readers wait for it without a thread each, which would leave none for a scrape."""
        async with self._page_lock:
            if time.monotonic() >= self._page_expires:
                await run_in_threadpool(self._renew_page)
            made = self._page
        if made is None:
            return PlainTextResponse(_UNAVAILABLE, 503, {"refresh": str(_FAILURE_SECONDS)})
        headers = {"cache-control": "no-store", "vary": "accept-encoding"}
        if "gzip" in request.headers.get("accept-encoding", ""):
            return HTMLResponse(made.zipped, headers=headers | {"content-encoding": "gzip"})
        return HTMLResponse(made.plain, headers=headers)

    def _renew_page(self) -> None:
        """A failure is kept too, or each reader in turn would wait for the store to time out."""
        start = time.monotonic()
        try:
            self._page = self._make_page()
            lifetime = max(_PAGE_SECONDS, _REST_PER_WORK * (time.monotonic() - start))
        except _STORE_ERRORS as error:
            _log.warning("Could not read the store: %s", error)
            self._page, lifetime = None, _FAILURE_SECONDS
        self._page_expires = time.monotonic() + lifetime

    def _make_page(self) -> MadePage:
        self._check_alerts()
        view = self._current()
        title = "Label store" if "://" in self._store else title_of([self._store])
        html = page(view.join, title=title, alerts=view.alerts, refresh=_PAGE_REFRESH).html.encode()
        return MadePage(html, gzip.compress(html, compresslevel=4))

    def metrics(self, request: Request) -> Response:
        """``/metrics``"""
        encode, content_type = choose_encoder(request.headers.get("accept", ""))
        return Response(encode(self._current().registry), headers={"content-type": content_type})

    def alerts(self, _: Request) -> Response:
        """``/alerts``"""
        return JSONResponse(list(map(_as_json, self._check_alerts())))

    def _check_alerts(self) -> list[AlertStatus]:
        view = self._current()
        end = view.join.monitor.end  # This also keeps the monitor up to date between scrapes.
        return [status for alert in view.alerts for status in alert.check(end)]

    def _keep_checking(self, seconds: float) -> None:
        while True:
            try:
                self._check_alerts()
            except Exception as error:
                _log.warning("Could not check the alerts: %s", error)
            time.sleep(seconds)

    def app(self) -> Starlette:
        """The routes, for any host."""
        routes = {"/": self.page, "/metrics": self.metrics, "/alerts": self.alerts}
        return Starlette(
            routes=[Route(path, endpoint) for path, endpoint in routes.items()],
            exception_handlers=dict.fromkeys(_STORE_ERRORS, _unavailable),
        )

    def run(self, host: str, port: int, check_every: float, allowed_hosts: Sequence[str]) -> None:
        """Serve until SIGTERM or Ctrl-C."""
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host, port), family=family)
        address, port = listener.getsockname()[:2]
        shown = f"[{address}]" if ":" in address else address
        hosts = Hosts(host, address, allowed_hosts)
        url = f"http://{shown}:{port}"
        click.echo(f"Serving {url}/metrics, and a page at {url}/", err=True)
        threading.Thread(target=self._keep_checking, args=[check_every], daemon=True).start()
        config = uvicorn.Config(
            hosts.guard_asgi(self.app()), log_level="warning", lifespan="off", ws="none"
        )
        uvicorn.Server(config).run([listener])


def _unavailable(_: Request, error: Exception) -> Response:
    """Old figures would pass for current ones, so the scrape fails."""
    _log.warning("Could not read the store: %s", error)
    return PlainTextResponse(_UNAVAILABLE, 503)


def _as_json(status: AlertStatus) -> dict[str, Any]:
    def defined(value: float) -> float | None:
        return value if math.isfinite(value) else None

    group = None if status.group is None else status.group_name
    return {
        "name": status.name,
        "group": group and group.encode(errors="backslashreplace").decode(),
        "state": status.state,
        "value": defined(status.value),
        "interval": list(map(defined, status.interval)),
        "limit": defined(status.limit),
        "rows": status.rows,
    }
