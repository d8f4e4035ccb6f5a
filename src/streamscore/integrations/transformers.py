"""A ``compute_metrics`` for the Transformers ``Trainer``."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from .. import Accumulator

PADDING = -100


class ComputeMetrics:
    """Pass as ``Trainer(compute_metrics=...)``. Under ``batch_eval_metrics=True`` it streams.

    Labels of -100 are left out, unless the template has an ``ignore_label`` of its own. A binary
    template also takes two logits per row, and token classification needs no ``class_axis``.

    Args:
        template: An accumulator with the settings to use, usually with ``score_type="logit"``.
        metrics: Names as for ``Accumulator.read``. By default the six usual ones.

    Attributes:
        last: The accumulator of the latest evaluation, for reports and plots.
    """

    def __init__(self, template: Accumulator, metrics: Iterable[str] | None = None) -> None:
        ignored, axis = template.settings.ignore_label, template.settings.class_axis
        self._running = template.empty(
            ignore_label=PADDING if ignored is None else ignored,
            class_axis=-1 if axis is None else axis,
        )
        self.last = self._running.empty()
        self._names = template.metric_names(metrics)

    def __call__(self, eval_pred: Any, compute_result: bool = True) -> dict[str, float]:
        try:
            self._update(eval_pred.label_ids, eval_pred.predictions)
        except BaseException:
            self.reset()
            raise
        if not compute_result:
            return {}
        self.last, self._running = self._running, self._running.empty()
        return {name: self.last.read(name) for name in self._names}

    def reset(self) -> None:
        """Forget an evaluation that was interrupted."""
        self._running.reset()

    def _update(self, labels: Any, outputs: Any) -> None:
        scores = outputs[0] if isinstance(outputs, tuple | list) else outputs
        self._running.update(labels, scores)
