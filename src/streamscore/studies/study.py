"""All the models, comparisons and alerts that are shown together."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterable, Mapping
from typing import Any

from ..accumulators.grouped import Grouped
from ..comparing.comparison import Comparison
from ..inputs.times import Duration
from ..monitoring.alerts import Alert, AlertStatus
from ..monitoring.monitor import Monitor
from .contest import Contest
from .mismatches import sign_of_other_rows
from .model import Model
from .question import Question
from .words import listed


@dataclasses.dataclass
class Study:
    """All that is on one page."""

    models: list[Model]
    contests: list[Contest]
    alerts: list[AlertStatus]
    level: float

    @classmethod
    def of(
        cls,
        subject: Any,
        question: Question,
        breakdowns: Any = None,
        every: Duration | None = None,
        alerts: Iterable[Alert] = (),
    ) -> Study:
        """From the arguments of ``page``."""
        named = subject if _is_by_name(subject) else {"": subject}
        if not named:
            raise ValueError("a page needs something to show, but the dict is empty")
        models, contests = [], []
        for name, state in named.items():
            if isinstance(state, Comparison):
                contests.append(Contest.of(state, question, f"{name}: " if len(named) > 1 else ""))
                models += contests[-1].models
            else:
                models.append(Model.of(str(name), state, question))
        for model, parts in _breakdowns(models, breakdowns):
            _break_down(model, parts)
        for model in models:
            model.every = every
        if every is not None and not any(model.monitor for model in models):
            raise ValueError("every= is for the history of a Monitor, and this page has none")
        statuses = [status for alert in alerts for status in alert.statuses or alert.check()]
        return cls(models, contests, statuses, question.level)

    @property
    def has_several(self) -> bool:
        """Whether a figure must say which model it is of."""
        return len(self.models) > 1

    @property
    def counted_apart(self) -> list[Model]:
        """A model for each set of rows: the first of each comparison, and all others."""
        paired = [model for contest in self.contests for model in contest.models[1:]]
        return [model for model in self.models if model not in paired]

    @property
    def title(self) -> str:
        """The heading, if the user gives none."""
        if self.has_several:
            return listed([model.name for model in self.models], most=4)
        (model,) = self.models
        return model.name or f"{model.total.settings.task.capitalize()} classification"

    def owned(self, title: str, model: Model) -> str:
        """A title that names its model, if there are several."""
        return f"{title}: {model.name}" if self.has_several else title


def _is_by_name(value: object) -> bool:
    return isinstance(value, Mapping) and not isinstance(value, Grouped | Comparison)


def _break_down(model: Model, parts: object) -> None:
    if not isinstance(parts, Grouped | Monitor):
        raise TypeError(f"a breakdown is a Grouped or a Monitor, and not {type(parts).__name__}")
    copy = parts.copy()
    if sign := sign_of_other_rows(model, Model("the breakdown", copy.total())):
        raise ValueError(
            f"the breakdown{model.name and f' of {model.name}'} must hold the same rows and "
            f"outputs as the model, but {sign}"
        )
    model.break_down(copy)


def _breakdowns(models: list[Model], breakdowns: Any) -> list[tuple[Model, object]]:
    if breakdowns is None:
        return []
    by_name = {model.name: model for model in models}
    if not _is_by_name(breakdowns):
        if len(models) > 1:
            raise ValueError(
                f"with several models, breakdowns is a dict by their names, {[*by_name]}"
            )
        return [(models[0], breakdowns)]
    for name in breakdowns:
        if str(name) not in by_name:
            raise ValueError(f"breakdowns has {name!r}, but the models are {[*by_name]}")
    return [(by_name[str(name)], parts) for name, parts in breakdowns.items()]
