"""A study as an HTML document."""

from __future__ import annotations

import base64
import datetime as dt
import functools
import hashlib
from collections.abc import Mapping
from importlib import resources

import jinja2

from ..accumulators.report import interval_name
from ..charts.chart import Matrix
from ..charts.matrix import SHADING_POWER
from ..charts.series import tick_names
from ..inputs.times import SECOND, Duration, duration
from ..studies import words
from ..studies.faults import Faults
from ..studies.model import Model
from ..studies.study import Study
from . import about, figures, tables
from .findings import Finding
from .sections import Picture, scores, sections

_PLOTLY = resources.files("plotly").joinpath("package_data", "plotly.min.js")
_SCRIPTS = ("tables.js", "charts.js", "threshold.js", "page.js")


def render(
    study: Study,
    faults: Mapping[Model, Faults],
    findings: list[Finding],
    title: str,
    given: Mapping[str, object],
    refresh: Duration | None,
) -> str:
    """Every name in it is escaped. Its policy lets it load nothing, and run only its own code."""
    seconds = None if refresh is None else duration("refresh", refresh) / SECOND
    return _template().render(
        title=title,
        summary=about.summary(study),
        findings=findings,
        scores=scores(study),
        about=about.about(study, given),
        sections=sections(study, faults),
        interval_name=interval_name(study.level),
        refresh=seconds,
        made=f"{dt.datetime.now(dt.UTC):%Y-%m-%d %H:%M:%S} UTC" if seconds else None,
    )


@functools.cache
def _template() -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.FunctionLoader(_asset),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.policies["json.dumps_kwargs"] = {
        "separators": (",", ":"),
        "allow_nan": False,
        "ensure_ascii": False,
    }
    scripts = [_PLOTLY.read_text("utf-8"), *map(_asset, _SCRIPTS)]
    environment.globals.update(
        style=_asset("page.css"),
        scripts=scripts,
        script_hashes=[_hash(script) for script in scripts],
        words=words,
        figure=_figure,
        tick_names=tick_names,
        shading_power=SHADING_POWER,
        lines_shown=tables.LINES_SHOWN,
    )
    return environment.get_template("page.html")


def _asset(name: str) -> str:
    return resources.files(__package__).joinpath("assets", name).read_text("utf-8")


def _hash(script: str) -> str:
    return base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()


def _figure(picture: Picture) -> figures.Figure | None:
    """None for a matrix with counts, which is a table so that its names can wrap."""
    content = picture.content
    if isinstance(content, Matrix):
        return None if content.is_annotated else figures.heat_map(content)
    return figures.figure(content)
