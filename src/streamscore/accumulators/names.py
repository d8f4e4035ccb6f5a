"""Metrics by name, for settings files, loggers and command lines."""

from __future__ import annotations

import re
from typing import Any, NamedTuple

from ..state.settings import Label, Settings

_PLAIN = "accuracy error_rate"
_AVERAGED = """precision recall f1 jaccard iou specificity false_positive_rate false_negative_rate
    balanced_accuracy mcc cohen_kappa roc_auc average_precision pr_auc gini ks_statistic
    equal_error_rate break_even_point log_loss brier_score calibration_error"""
_BY_TASK = {"binary": "tp fp fn tn", "multiclass": "", "multilabel": "hamming_loss subset_accuracy"}

LOWER_IS_BETTER = frozenset(
    [
        "error_rate",
        "false_positive_rate",
        "false_negative_rate",
        "equal_error_rate",
        "log_loss",
        "brier_score",
        "calibration_error",
        "hamming_loss",
        "fp",
        "fn",
    ]
)


class MetricName(NamedTuple):
    """A parsed name, such as ``"f1"``, ``"f1_micro"``, ``"recall/cat"`` or ``"top_5_accuracy"``."""

    method: str
    options: dict[str, Any]
    label: Label | None = None

    @classmethod
    def parse(cls, name: str, settings: Settings) -> MetricName:
        """Refuses a name that accumulators with these settings do not have."""
        metric, slash, text = name.partition("/")
        if slash and settings.task != "binary":
            label = (
                int(text)
                if isinstance(settings.classes[0], int) and re.fullmatch(r"-?\d+", text)
                else text
            )
            if label in settings.positions and metric in f"{_AVERAGED} tp fp fn tn".split():
                return cls(metric, {}, label)
        known = f"{_PLAIN} {_AVERAGED} {_BY_TASK[settings.task]}".split()
        base, _, average = name.rpartition("_")
        if name in known:
            return cls(name, {})
        if base in _AVERAGED.split() and average in ("macro", "micro", "weighted"):
            return cls(base, {"average": average})
        if settings.task == "multiclass" and (top := re.fullmatch(r"top_(\d+)_accuracy", name)):
            return cls("top_k_accuracy", {"k": int(top[1])})
        raise ValueError(
            f"no metric is called {name!r}; choose from {', '.join(known)}. "
            "An average is written as in f1_micro, and one class as in f1/cat"
        )

    def subject(self, m: Any) -> Any:
        """The accumulator that has this metric: ``m``, or one of its classes."""
        return m if self.label is None else m.for_class(self.label)
