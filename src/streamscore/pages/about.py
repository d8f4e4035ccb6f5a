"""What the figures on a page mean."""

from __future__ import annotations

from collections.abc import Iterator, Mapping

from ..accumulators.report import interval_name
from ..charts.series import score_name
from ..inputs.times import SECOND
from ..state.settings import Settings
from ..studies.decisions import has_own_predictions
from ..studies.model import Model
from ..studies.study import Study
from ..studies.words import count, counted, listed, percent

Meaning = tuple[str, str]


def about(study: Study, given: Mapping[str, object]) -> dict[str, list[str]]:
    """The text under each heading: one line if all models agree, or else one for each."""
    of_each = [dict(_meanings(model)) for model in study.models]
    found = {}
    for heading in dict.fromkeys(heading for meanings in of_each for heading in meanings):
        owners: dict[str, list[str]] = {}
        for model, meanings in zip(study.models, of_each, strict=True):
            if heading in meanings:
                owners.setdefault(meanings[heading], []).append(model.name)
        found[heading] = [
            text if len(names) == len(study.models) else f"{listed(names)}: {text}"
            for text, names in owners.items()
        ]
    theirs = {str(heading): [str(text)] for heading, text in given.items()}
    return {heading: theirs[heading] for heading in theirs if heading not in found} | found | theirs


def summary(study: Study) -> list[str]:
    """The few facts that stand under the title, as far as all models share them."""
    first, *others = (list(_in_brief(model)) for model in study.models)
    shared = [fact for fact in first if all(fact in facts for facts in others)]
    return [counted(len(study.models), "model"), *shared] if study.has_several else shared


def _in_brief(model: Model) -> Iterator[str]:
    total = model.total
    yield counted(total.rows, "row")
    if total.settings.task != "binary":
        noun = "class" if total.settings.task == "multiclass" else "label"
        yield counted(model.report["classes"], noun)
    elif total.rows:
        positives = model.report["positives"]
        yield f"{counted(positives, 'positive')} ({percent(positives / total.rows)})"
    if model.groups:
        yield counted(len(model.groups), "group")
    if model.is_weighted:
        yield "weighted"


def _meanings(model: Model) -> Iterator[Meaning]:
    settings = model.total.settings
    yield "Rows", _rows(model)
    if settings.task == "binary":
        yield "Positive label", positive_label(settings)
    else:
        yield "Averages", _averages(model)
    if model.is_ranked:
        yield "Scale", f"{score_name(settings)}."
    yield "Threshold", threshold(model)
    yield "Weights", _weights(model)
    yield "Skipped rows", _skipped(model)
    if settings.ignore_label is not None:
        ignored = list(map(str, settings.ignore_labels))
        if settings.ignore_missing:
            ignored.append("missing")
        yield "Ignored labels", listed(ignored)
    if model.groups and model.groups.grouped_by:
        yield "Groups", f"By {listed(model.groups.grouped_by)}."
    if model.monitor and model.history:
        length = model.monitor.span_name(model.period or model.monitor.timeline.step / SECOND)
        reach = "" if model.monitor.is_complete else " Older rows count only in the totals."
        yield "Periods", f"Each is {length} long, in {model.history.axis.zone}.{reach}"
    yield "Intervals", _intervals(model)
    if model.is_ranked and model.total.rows:
        yield "Binning", _binning(model)


def _rows(model: Model) -> str:
    rows = count(model.total.rows)
    return f"The last {rows}." if model.is_rolling else rows


def _intervals(model: Model) -> str:
    start = f"A {interval_name(model.question.level)} is where a value may lie for other"
    if not model.is_clustered:
        return f"{start} rows like these, taken as independent."
    return (
        f"{start} clusters like these. Those of classes, groups and periods take the rows as "
        "independent, and may be too narrow."
    )


def positive_label(settings: Settings) -> str:
    """With its name, if it has one."""
    label = settings.positive
    return f"{settings.names[int(label)]} ({label})" if settings.names else str(label)


def _averages(model: Model) -> str:
    noun = "classes" if model.total.settings.task == "multiclass" else "labels"
    text = f"Precision, recall, F1 and the areas are plain means over the {noun}."
    covered = min((n for name, n in model.report.items() if name.endswith("classes")), default=0)
    if covered < model.report["classes"]:
        text += f" Some are defined for only {count(covered)} of them, and leave the rest out."
    if model.total.settings.task == "multilabel":
        text += " Accuracy is the share of rows that are right in every label."
    return text


def threshold(model: Model) -> str:
    """How scores became predictions."""
    settings = model.total.settings
    if not model.is_decided:
        return "None was set, so there is no precision, recall or F1."
    were_given = has_own_predictions(model)
    if were_given:
        return "None. The predicted labels were given."
    unless = ", unless predicted labels were given" if were_given is None else ""
    if settings.threshold is None:
        return f"None. The class with the highest score is the prediction{unless}."
    if len(set(settings.threshold)) == 1:
        return f"A score of {settings.threshold[0]:.6g} or more is predicted positive{unless}."
    pairs = zip(model.class_names, settings.threshold, strict=True)
    each = listed([f"{value:.6g} for {name}" for name, value in pairs])
    return f"One for each label{unless}: {each}."


def _weights(model: Model) -> str:
    if not model.is_weighted:
        return "None. Every row counts once."
    return f"They sum to {count(model.total.weight)}. All but the counts of rows are weighted."


def _skipped(model: Model) -> str:
    if model.skipped_rows:
        return f"{count(model.skipped_rows)}, which had no score."
    if model.skipped_rows is None and model.total.settings.skip_nan:
        return "Any that had no score."
    return "None that this state knows of."


def _binning(model: Model) -> str:
    report = model.report
    errors = {
        name: max(report[f"{name}_upper"] - report[name], report[name] - report[f"{name}_lower"])
        for name in model.metrics
        if report.get(f"{name}_upper", 0) > report.get(f"{name}_lower", 0)
    }
    if not errors:
        return "It has no effect here: the areas are exact for these rows."
    each = [
        f"{model.title(name)} by at most {_rounded_up(error)}" for name, error in errors.items()
    ]
    return f"Scores are kept in bins. That moves {listed(each)} from the exact value."


def _rounded_up(error: float) -> str:
    """To a power of ten, in plain decimals."""
    places = next(places for places in range(6, -1, -1) if error <= 10.0**-places)
    return f"{10.0**-places:.{places}f}"
