"""What is plainly wrong with a model on all its rows, in words."""

from __future__ import annotations

from collections.abc import Iterator

from ..studies import words
from ..studies.model import Model
from ..studies.skill import Shortfall, backward_classes, never_predicted, shortfall
from . import about

_MOST_CLASSES = 5


def backwards(model: Model) -> tuple[str, str] | None:
    """A sentence and its detail, if the model or some class of it does worse than guessing."""
    outputs = "scores" if model.is_ranked else "predictions"
    advice = "Check that each column and label stands for the class that you mean."
    if model.is_binary:
        label = about.positive_label(model.total.settings)
        advice = f"Check that the {outputs} are for the positive label, which is {label}."
    if (found := shortfall(model)) and found.is_backwards:
        return f"The {outputs} are worse than guessing: {_figures(model, found)}.", advice
    if not (classes := backward_classes(model)):
        return None
    (name, worst), *others = classes.items()
    sentence = (
        f"The {outputs} for {_named(model, [name])} are worse than guessing: "
        f"{_figures(model, worst)}."
    )
    if others:
        advice = f"So are those for {_named(model, [name for name, _ in others])}. {advice}"
    return sentence, advice


def cautions(model: Model) -> Iterator[tuple[str, str]]:
    """A sentence and its detail for each. The model has rows of both kinds."""
    if (found := shortfall(model)) and not found.is_backwards:
        sentence = f"These rows do not show that it beats guessing: {_figures(model, found)}."
        yield sentence, ""
    total = model.total
    if model.is_binary and model.is_decided and not total.tp() + total.fp():
        yield "No row is predicted positive, so recall is 0.", about.threshold(model)
    elif model.is_binary and model.is_decided and not total.tn() + total.fn():
        yield "Every row is predicted positive.", about.threshold(model)
    if missed := never_predicted(model):
        whose = "its" if len(missed) == 1 else "their"
        yield f"The model never predicts {_named(model, missed)}, so {whose} recall is 0.", ""


def _figures(model: Model, found: Shortfall) -> str:
    title = words.mid_sentence(model.title(found.metric))
    return f"{title} is {found.value:z.3f}, where guessing gives {found.of_guessing:g}"


def _named(model: Model, names: list[str]) -> str:
    one, several = ("label", "labels") if model.is_multilabel else ("class", "classes")
    return f"the {one if len(names) == 1 else several} {words.listed(names, _MOST_CLASSES)}"
