"""A ``compute_metrics`` for the Transformers ``Trainer``."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from .. import Accumulator, Readout
from . import _trainer

PADDING = -100


class ComputeMetrics:
    """Pass as ``Trainer(compute_metrics=...)``. Under ``batch_eval_metrics=True`` it streams.

    Floating-point outputs are scores, and integers or booleans are predicted labels, as after an
    argmax. Labels of -100 are left out, unless the template has an ``ignore_label`` of its own. A
    binary template also takes two logits per row, and token classification needs no ``class_axis``.

    Args:
        template: An accumulator with the settings to use, usually with ``score_type="logit"``.
        metrics: Names or functions, as for ``Readout``. By default the usual ones that the outputs
            allow.
        shift: True for a causal language model, whose output at each position is about the next
            label. It is asked for unless the Trainer's model is plainly of another kind.

    Attributes:
        last: The accumulator of the latest evaluation, for reports and plots.
    """

    def __init__(
        self, template: Accumulator, metrics: Any = None, *, shift: bool | None = None
    ) -> None:
        if shift not in (None, True, False):
            raise ValueError(f"shift must be True or False, not {shift!r}")
        ignored, axis = template.settings.ignore_label, template.settings.class_axis
        if shift and ignored is not None and PADDING not in template.settings.ignore_labels:
            ignored = (*ignored, PADDING) if isinstance(ignored, tuple) else (ignored, PADDING)
        self._running = template.empty(
            ignore_label=PADDING if ignored is None else ignored,
            class_axis=-1 if axis is None else axis,
        )
        self.last = self._running.empty()
        self._shift = shift
        self._readout = self._readout_of_labels = Readout(template, metrics)
        if metrics is None:
            self._readout_of_labels = Readout(template, _usual_names_for_labels(template))
        self.reset()

    def __call__(self, eval_pred: Any, compute_result: bool = True) -> dict[str, float]:
        trainer = _trainer.evaluating_trainer()
        self._calls += 1
        try:
            if trainer is not None:
                _trainer.require_outputs_for_labels(trainer)
                if (batches := _trainer.batches_to_count(trainer)) is not None:
                    compute_result = self._calls >= batches
            for labels, outputs in _batches(eval_pred):
                self._update(labels, outputs, trainer)
        except BaseException:
            self.reset()
            raise
        if not compute_result:
            return {}
        self.last = self._running
        readout = self._readout if self._has_scores else self._readout_of_labels
        self.reset()
        return readout.read(self.last)

    def reset(self) -> None:
        """Forget an evaluation that was interrupted."""
        self._running = self._running.empty()
        self._calls = 0
        self._has_scores = True

    def _update(self, labels: Any, outputs: Any, trainer: Any) -> None:
        if self._shift:
            labels, outputs = self._shifted(labels, outputs)
        elif self._shift is None and self._shift_could_matter(outputs, trainer):
            raise ValueError(
                "these may be the outputs of a causal language model, whose labels arrive "
                "unshifted; pass shift=True to ComputeMetrics if the output at each position "
                "predicts the next label, or shift=False if it predicts the label at that position"
            )
        if _are_scores(outputs):
            self._running.update(labels, outputs)
        else:
            self._running.update(labels, y_pred=outputs)
            self._has_scores = False

    def _shift_could_matter(self, outputs: Any, trainer: Any) -> bool:
        settings = self._running.settings
        long_axes = sum(length > 1 for length in outputs.shape[1:])
        are_sequences = long_axes == (2 if _are_scores(outputs) else 1)
        if settings.task != "multiclass" or not are_sequences:
            return False
        return trainer is None or _trainer.may_predict_next_tokens(trainer.model, settings.width)

    def _shifted(self, labels: Any, outputs: Any) -> tuple[Any, Any]:
        """Each label but the first, beside the output of the position before it."""
        classes_first = outputs.ndim == 3 and self._running.settings.class_axis in (1, -2)
        time_axis = 2 if classes_first and _are_scores(outputs) else 1
        if labels.ndim != 2 or outputs.shape[time_axis : time_axis + 1] != labels.shape[1:]:
            raise ValueError(
                f"shift=True needs labels of shape (N, T) and an output for each, but the shapes "
                f"are {tuple(labels.shape)} and {tuple(outputs.shape)}"
            )
        # The last position becomes padding, as cutting it off would copy the logits.
        shifted = labels[:, [*range(1, labels.shape[1]), 0]]
        shifted[:, -1] = PADDING
        return shifted, outputs


def _batches(eval_pred: Any) -> Iterator[tuple[Any, Any]]:
    """The labels and the model's first output. ``eval_do_concat_batches=False`` gives lists."""
    all_labels, all_outputs = eval_pred.label_ids, eval_pred.predictions
    if not isinstance(all_labels, list):
        all_labels, all_outputs = [all_labels], [all_outputs]
    for labels, outputs in zip(all_labels, all_outputs, strict=True):
        if isinstance(labels, tuple):
            raise ValueError(
                f"the Trainer passes {len(labels)} kinds of labels; call ComputeMetrics from a "
                "function of your own, with an EvalPrediction of one kind and its outputs"
            )
        yield labels, outputs[0] if isinstance(outputs, tuple | list) else outputs


def _are_scores(outputs: Any) -> bool:
    """Whether a tensor or an array is of a floating-point type."""
    return "float" in str(outputs.dtype)


def _usual_names_for_labels(template: Accumulator) -> list[str]:
    """The usual metrics that need no scores. Predicted labels need no threshold either."""
    return template.empty(score_type="logit", ranking=False, loss=False).metric_names()
