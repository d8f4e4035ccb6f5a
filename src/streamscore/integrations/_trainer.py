"""What the Transformers ``Trainer`` knows about an evaluation, and does not pass on."""

from __future__ import annotations

from collections.abc import Sized
from typing import Any

from ..extras import needs
from ._callers import calls_under_way

with needs("transformers"):
    import torch
    import transformers

_EVALUATING_METHODS = ("evaluate", "predict", "evaluation_loop")
"""The loop is last, since before Python 3.13 a look at its locals keeps a batch of logits alive."""
_ALIGNED_HEADS = ("ForMaskedLM", "ForTokenClassification")
"""The ends of the names of the models whose output at a position is about that same position."""
_BYTE_VOCABULARY = 256
"""A model of unknown design that has this many classes for each token may be a language model."""


def evaluating_trainer() -> Any:
    """The ``Trainer`` that is calling, or None."""
    for method in _EVALUATING_METHODS:
        for call in calls_under_way(transformers.Trainer, method):
            return call["self"]
    return None


def require_outputs_for_labels(trainer: Any) -> None:
    """Refuse the arguments under which the outputs do not line up with the labels."""
    if getattr(trainer.args, "predict_with_generate", False):
        raise ValueError(
            "generated tokens do not line up with the labels; set predict_with_generate=False"
        )
    if trainer.args.eval_use_gather_object and trainer.args.world_size > 1:
        raise ValueError("gathered objects are no longer batches; set eval_use_gather_object=False")


def batches_to_count(trainer: Any) -> int | None:
    """The batches in this evaluation, if ``compute_result`` will not say which is the last.

    That flag follows the innermost loader that the Trainer prepared. With any other loader it is
    never true, or it is true for every batch when the *training* loader is at its end.
    """
    loader = trainer.callback_handler.eval_dataloader
    prepared = trainer.accelerator.gradient_state.active_dataloader
    if not trainer.args.batch_eval_metrics or loader is prepared:
        return None
    is_stream = isinstance(getattr(loader, "dataset", None), torch.utils.data.IterableDataset)
    if is_stream or not isinstance(loader, Sized):  # The length of a stream is only an estimate.
        raise ValueError(
            "nothing says which batch of this evaluation loader is the last; pass the loader "
            "through trainer.accelerator.prepare, or set batch_eval_metrics=False"
        )
    return len(loader)


def may_predict_next_tokens(model: torch.nn.Module, classes: int) -> bool:
    """Whether the model's types and sizes allow that it is a causal language model."""
    for part in model.modules():  # The outermost first, through any wrappers.
        if isinstance(part, transformers.PreTrainedModel):
            if type(part).__name__.endswith(_ALIGNED_HEADS) or part.config.is_encoder_decoder:
                return False
            if part.can_generate():
                return True
    embeddings = (part for part in model.modules() if isinstance(part, torch.nn.Embedding))
    return classes >= _BYTE_VOCABULARY or any(e.num_embeddings == classes for e in embeddings)
