"""The report as one HTML page that needs nothing but itself."""

from __future__ import annotations

import base64
import contextlib
import io
import math
from collections.abc import Callable, Sequence
from importlib import resources
from typing import Any

import jinja2
import numpy as np
from matplotlib.figure import Figure

from .. import Accumulator, BinaryMetrics, Monitor, plots
from ..accumulators.report import format_value
from ..state.snapshot import UnreadableError
from .results import Result, side_by_side

_MOST_LINES = 200
_MOST_SLIDERS = 100
_STEPS = 150


def render(title: str, results: Sequence[Result]) -> str:
    """The page. Every name in it is escaped, and it may not load anything."""
    source = resources.files(__package__).joinpath("page.html").read_text("utf-8")
    template = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined).from_string(
        source
    )
    ranked = {result.name: result.total for result in results if "roc_auc" in result.report}
    return template.render(
        title=title,
        comparison=side_by_side(results) if len(results) > 1 else None,
        curves=_curves(ranked),
        sliders=_sliders(ranked),
        sections=[_section(result) for result in results],
    )


def _image(
    caption: str, draw: Callable[..., Any], *args: Any, width: float = 5, **options: Any
) -> dict[str, str]:
    figure, svg = Figure((width, 3.9), layout="constrained"), io.BytesIO()
    draw(*args, ax=figure.subplots(), **options)
    figure.savefig(svg, format="svg", metadata={"Date": None})
    return {"caption": caption, "data": base64.b64encode(svg.getvalue()).decode()}


def _curves(models: dict[str, Accumulator]) -> list[dict[str, str]]:
    if not models:
        return []
    subject = models if len(models) > 1 else next(iter(models.values()))
    images = [
        _image("ROC", plots.roc, subject),
        _image("Precision and recall", plots.precision_recall, subject),
    ]
    with contextlib.suppress(UnreadableError):  # Raw scores, or a top label that was never kept.
        images.append(_image("Calibration", plots.reliability, subject))
    return images


def _section(result: Result) -> dict[str, Any]:
    m, report = result.total, result.report
    cards = []
    for name in result.metrics:
        interval = (
            m.confidence_interval(name) if m.describe(name).has_interval else (math.nan, math.nan)
        )
        ends = [format_value(name, end) for end in interval]
        cards.append(
            {
                "name": m.describe(name).title,
                "value": format_value(name, report[name]),
                "interval": " to ".join(ends) if "undefined" not in ends else "undefined",
                "remark": report.remark(name),
            }
        )
    images = [_image("Confusion matrix", plots.confusion_matrix, m)] if "f1" in report else []
    if "roc_auc" in report:
        images.append(_image("Scores", plots.score_distribution, m))
        images.append(_image("Metrics by threshold", plots.threshold_metrics, m))
    if isinstance(result.state, Monitor) and result.history and result.metrics:
        images.append(_image("Over time", plots.history, result.state, result.headline))
    overall, *classes = report.tables(_MOST_LINES)
    tables = dict(zip(["Classes"], classes, strict=False)) | result.breakdowns(_MOST_LINES)
    return {
        "name": result.name,
        "rows": m.rows,
        "cards": cards,
        "images": images,
        "tables": tables | {"All figures": overall},
    }


def _sliders(models: dict[str, Accumulator]) -> list[dict[str, Any]]:
    """For each binary problem, thresholds at which the counts are exact."""
    found = []
    for name, m in models.items():
        several: Any = m
        if isinstance(m, BinaryMetrics):
            problems = {name: m}
        else:
            owner = f"{name}: " if len(models) > 1 else ""
            problems = {
                f"{owner}{shown}": several.for_class(label)
                for label, shown in zip(
                    several.classes[:_MOST_SLIDERS], several.names, strict=False
                )
            }
        found += [_slider(title, problem) for title, problem in problems.items() if problem.rows]
    return found


def _slider(title: str, m: BinaryMetrics) -> dict[str, Any]:
    thresholds, *cells = (column[:0:-1] for column in m.threshold_counts())
    default = m.settings.threshold[0] if m.settings.threshold else thresholds[len(thresholds) // 2]
    flagged = m.at_threshold(default).confusion_matrix()[:, 1].sum()
    first = min(int(np.count_nonzero(cells[0] + cells[1] > flagged)), len(thresholds) - 1)
    along_curves = [
        m.roc_curve(max_points=_STEPS)[2][1:],
        m.precision_recall_curve(max_points=_STEPS)[2],
    ]
    steps = np.union1d(thresholds.searchsorted(np.concatenate(along_curves)), first)
    return {
        "title": title,
        "thresholds": [repr(value) for value in thresholds[steps].tolist()],
        "cells": np.transpose(cells)[steps].tolist(),
        "start": int(steps.searchsorted(first)),
    }
