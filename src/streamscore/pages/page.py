"""The page of any state, for a file, a notebook or a server."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterable, Mapping
from html import escape
from typing import Any

from ..charts.chart import USUAL_LEVEL
from ..extras import needs
from ..inputs.times import Duration
from ..monitoring.alerts import Alert
from ..storage.files import PathLike, write_atomically
from ..studies.faults import Faults, find_faults
from ..studies.model import Model
from ..studies.question import Question
from ..studies.study import Study
from .findings import findings
from .names import shortener


@dataclasses.dataclass(frozen=True)
class Page:
    """One HTML document that requests nothing. It displays itself in a notebook."""

    title: str
    html: str
    findings: tuple[str, ...] = ()
    """The sentences that it opens with."""

    def save(self, path: PathLike) -> None:
        """Write the file. A crash leaves the old one or the new one."""
        write_atomically(path, self.html.encode())

    def _repr_html_(self) -> str:
        # A frame keeps its styles and scripts from the notebook's, and from another page's.
        return (
            f'<iframe title="{escape(self.title)}" sandbox="allow-scripts allow-downloads" '
            'style="width: 100%; height: 800px; border: 0; resize: vertical" '
            f'srcdoc="{escape(self.html)}"></iframe>'
        )

    def __repr__(self) -> str:
        return f"<Page {self.title!r}: save() writes it to a file>"


def page(
    subject: Any,
    *,
    title: str | None = None,
    about: Mapping[str, object] | None = None,
    metrics: str | Iterable[str] | None = None,
    level: float = USUAL_LEVEL,
    breakdowns: Any = None,
    every: Duration | None = None,
    alerts: Iterable[Alert] = (),
    refresh: Duration | None = None,
) -> Page:
    """A page that opens with what was found, and goes on to tables and charts.

    Args:
        subject: An accumulator, ``Rolling``, ``Clustered``, ``Comparison``, ``Grouped``,
            ``Monitor`` or ``LabelJoin``, or a dict of those by name.
        title: The heading.
        about: Lines to add to what the figures mean, such as ``{"Data": "March holdout"}``. One
            with the heading of a line that the page has takes its place.
        metrics: Those in which to compare models, groups and periods. By default the usual ones.
        level: The confidence level of the intervals, the verdicts and those searches.
        breakdowns: For a subject that has no groups or times itself, a ``Grouped`` or ``Monitor``
            of the same rows. For several models, a dict of those by the models' names.
        every: The length of the periods in a monitor's history. By default it suits the history.
        alerts: Alerts whose latest statuses to show. One that has none yet is checked.
        refresh: For a page that a server makes afresh, how often the browser asks for it again.
    """
    asked = [metrics] if isinstance(metrics, str) else list(metrics or ())
    study = Study.of(subject, Question(asked, level), breakdowns, every, alerts)
    return page_of(study, find_faults(study.models, study.level), title, about or {}, refresh)


def page_of(
    study: Study,
    faults: Mapping[Model, Faults],
    title: str | None,
    about: Mapping[str, object],
    refresh: Duration | None = None,
) -> Page:
    """For the command, which prints the same study and faults."""
    with needs("page"):
        from .document import render

    if title is None:
        title = shortener(model.name for model in study.models)(study.title)
    title = _encodable(str(title))
    found = findings(study, faults)
    html = render(study, faults, found, title, about, refresh)
    return Page(title, _encodable(html), tuple(map(str, found)))


def _encodable(text: str) -> str:
    """A file's name, say, may hold lone surrogates."""
    return text.encode(errors="backslashreplace").decode()
