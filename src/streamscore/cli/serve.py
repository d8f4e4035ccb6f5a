"""A read-only web server for a label join's store."""

from __future__ import annotations

import ipaddress
import logging
import math
import socket
import sqlite3
import threading
import time
from typing import Any, NamedTuple

import click
import uvicorn
from prometheus_client import CollectorRegistry
from prometheus_client.exposition import choose_encoder
from starlette.applications import Starlette
from starlette.middleware import Middleware
from starlette.middleware.trustedhost import TrustedHostMiddleware
from starlette.requests import Request
from starlette.responses import JSONResponse, PlainTextResponse, Response
from starlette.routing import Route

from .. import Alert, AlertStatus, LabelJoin
from .config import Config

_TIMEOUT = "5s"
"""For a store that is out of reach. Prometheus itself gives up after 10."""
_LOOPBACK_NAMES = ["localhost", "127.0.0.1", "[::1]"]
_log = logging.getLogger("streamscore.serve")


class View(NamedTuple):
    """The store under the settings that it had when it was opened."""

    join: LabelJoin[Any]
    registry: CollectorRegistry
    alerts: list[Alert]


class Server:
    """Logs nothing to the store, and leaves expiry and checkpoints to the processes that do."""

    def __init__(self, store: str, config: Config) -> None:
        self._store, self._config, self._lock = store, config, threading.Lock()
        self._view = self._open()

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

    def run(self, host: str, port: int, check_every: float) -> None:
        """Serve until SIGTERM or Ctrl-C."""
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host, port), family=family)
        address, port = listener.getsockname()[:2]
        shown = f"[{address}]" if ":" in address else address
        # A web page can point a name of its own at loopback, and would then read the answers.
        hosts = (
            [*_LOOPBACK_NAMES, shown, host] if ipaddress.ip_address(address).is_loopback else None
        )
        app = Starlette(
            routes=[Route("/metrics", self.metrics), Route("/alerts", self.alerts)],
            middleware=[Middleware(TrustedHostMiddleware, allowed_hosts=hosts)],
            exception_handlers=dict.fromkeys([OSError, sqlite3.Error], _unavailable),
        )
        click.echo(f"Serving http://{shown}:{port}/metrics", err=True)
        threading.Thread(target=self._keep_checking, args=[check_every], daemon=True).start()
        uvicorn.Server(uvicorn.Config(app, log_level="warning", lifespan="off")).run([listener])


def _unavailable(_: Request, error: Exception) -> Response:
    """Old figures would pass for current ones, so the scrape fails."""
    _log.warning("Could not read the store: %s", error)
    return PlainTextResponse("The store cannot be read just now.", 503)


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
