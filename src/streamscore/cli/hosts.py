"""Which Host headers ``serve`` and ``watch`` answer."""

from __future__ import annotations

import fnmatch
import ipaddress
import re
import socket
from collections.abc import Iterable, Sequence
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment

from starlette.datastructures import Headers
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Receive, Scope, Send

_HOST = re.compile(r"(?:\[(?P<address>[0-9a-f:.]+)\]|(?P<name>[^\s:/@\[\]]+?)\.?)(?::\d*)?")
_REFUSAL = "This server does not answer to that host name. Start it with --allow-host NAME."


class Hosts:
    """A web page can point a name of its own at this server, and would then read the answers.

    So only known names pass. No page can do that with an address, so on a network any address does.
    """

    def __init__(self, bound_name: str, bound_address: str, allowed: Iterable[str]) -> None:
        self._is_local = ipaddress.ip_address(bound_address).is_loopback
        own = [] if self._is_local else [socket.gethostname()]
        self._patterns = [name.lower() for name in ("localhost", bound_name, *own)]
        for name in allowed:
            if (host := _host_in(name)) is None:
                raise ValueError(
                    f"--allow-host takes a name such as metrics.example.com, not {name!r}"
                )
            self._patterns.append(host)

    @classmethod
    def for_scrapers(cls, bound_name: str, bound_address: str, allowed: Sequence[str]) -> Hosts:
        """On a network an exporter is scraped by its service's name, so by default any will do."""
        is_open = not allowed and not ipaddress.ip_address(bound_address).is_loopback
        return cls(bound_name, bound_address, ["*"] if is_open else allowed)

    def allows(self, header: str) -> bool:
        """Whether to answer a request with this Host header."""
        if (host := _host_in(header)) is None:
            return False
        if any(fnmatch.fnmatchcase(host, pattern) for pattern in self._patterns):
            return True
        try:
            return ipaddress.ip_address(host).is_loopback or not self._is_local
        except ValueError:
            return False

    def guard_asgi(self, app: ASGIApp) -> ASGIApp:
        """The app, for allowed hosts only."""

        async def guarded(scope: Scope, receive: Receive, send: Send) -> None:
            is_allowed = self.allows(Headers(scope=scope).get("host", ""))
            await (app if is_allowed else PlainTextResponse(_REFUSAL, 400))(scope, receive, send)

        return guarded

    def guard_wsgi(self, app: WSGIApplication) -> WSGIApplication:
        """The same for the other kind of app."""

        def guarded(environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
            if self.allows(environ.get("HTTP_HOST", "")):
                return app(environ, start_response)
            start_response("400 Bad Request", [("Content-Type", "text/plain")])
            return [_REFUSAL.encode()]

        return guarded


def _host_in(text: str) -> str | None:
    """Without its port, its brackets or a last dot."""
    found = _HOST.fullmatch(text.lower())
    return found and (found["address"] or found["name"])
