"""The config file of ``serve``: the arguments of the collector, and of each alert, in TOML."""

from __future__ import annotations

import inspect
import tomllib
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

from .. import Alert, LabelJoin, load
from ..inputs.times import duration
from ..integrations.prometheus import MonitorCollector
from ..metrics.estimating import ESTIMATED
from ..monitoring.drift import DRIFT
from ..monitoring.traffic import OF_SERVED_ROWS

_NOT_FROM_A_FILE = ("monitor", "on_change")
_REFERENCES = ("reference", "estimate_from")
"""Each is a span of time, or the path of a saved state."""


class Config(NamedTuple):
    """What to export and what to watch."""

    collector: dict[str, Any]
    alerts: list[dict[str, Any]]
    name: str = "the options"

    @classmethod
    def read(cls, path: str) -> Config:
        """Paths in it start from its own folder."""
        try:
            entries = tomllib.loads(Path(path).read_text("utf-8-sig"))
            collector = _arguments(entries, MonitorCollector, Path(path).parent)
            alerts = collector.pop("alerts", [])
            if not (isinstance(alerts, list) and all(isinstance(alert, dict) for alert in alerts)):
                raise ValueError("start each alert with a line [[alerts]]")
            return cls(collector, [_arguments(a, Alert, Path(path).parent) for a in alerts], path)
        except ValueError as error:
            raise ValueError(f"{path}: {error}") from None

    def build(self, join: LabelJoin[Any]) -> tuple[MonitorCollector, list[Alert]]:
        """The collector, and the alerts that it checks."""
        alerts, place = [], self.name
        try:
            for number, arguments in enumerate(self.alerts, 1):
                place = f"{self.name}, alert {number}"
                if _needs_labels(arguments["metric"]):
                    arguments.setdefault("delay", self.collector.get("delay"))
                if str(arguments["metric"]).startswith(ESTIMATED):
                    arguments.setdefault("reference", self.collector.get("estimate_from"))
                alerts.append(Alert(join.monitor, **arguments))
            place = self.name
            return MonitorCollector(join, alerts=alerts, **self.collector), alerts
        except (ValueError, TypeError) as error:
            raise ValueError(f"{place}: {error}") from None


def _needs_labels(metric: object) -> bool:
    return metric not in (*OF_SERVED_ROWS, *DRIFT) and not str(metric).startswith(ESTIMATED)


def _arguments(entries: dict[str, Any], taker: Callable[..., Any], folder: Path) -> dict[str, Any]:
    parameters = inspect.signature(taker).parameters
    known = [name for name in parameters if name not in _NOT_FROM_A_FILE]
    arguments = {name.lower(): value for name, value in entries.items()}
    for name, value in arguments.items():
        if name not in known:
            raise ValueError(f"there is no setting {name!r} here; choose from {', '.join(known)}")
        if isinstance(parameters[name].default, bool) and not isinstance(value, bool):
            raise ValueError(f"{name} must be true or false, without quotes")
        if name in _REFERENCES and isinstance(value, str):
            arguments[name] = _reference(name, value, folder)
    for name in known:
        if parameters[name].default is inspect.Parameter.empty and name not in arguments:
            raise ValueError(f"an alert lacks its {name}")
    return arguments


def _reference(name: str, text: str, folder: Path) -> Any:
    try:
        duration(name, text)
    except ValueError:
        if not (folder / text).is_file():
            raise ValueError(f"{name}={text!r} is neither a span nor a saved state") from None
        return load(folder / text)
    return text
