"""The Trainer, with tiny random models."""

import numpy as np
import pytest
from support import make

transformers = pytest.importorskip("transformers")
import torch  # noqa: E402

from streamscore.integrations.transformers import ComputeMetrics  # noqa: E402

pytestmark = pytest.mark.filterwarnings("ignore:.*pin_memory")


@pytest.mark.parametrize("streaming", [True, False])
@pytest.mark.parametrize("kind", ["binary", "multiclass", "multilabel", "tokens"])
def test_evaluation_equals_scoring_all_logits_at_once(kind, streaming, tmp_path, rng):
    torch.manual_seed(0)
    sizes = {
        "hidden_size": 8,
        "num_hidden_layers": 1,
        "num_attention_heads": 2,
        "intermediate_size": 8,
    }
    config = transformers.BertConfig(
        vocab_size=20, num_labels=2 if kind == "binary" else 3, **sizes
    )
    head = "Token" if kind == "tokens" else "Sequence"
    model = getattr(transformers, f"BertFor{head}Classification")(config)
    y = {
        "binary": rng.integers(0, 2, 37),
        "multiclass": rng.integers(0, 3, 37),
        "multilabel": rng.integers(0, 2, (37, 3)).astype("float32"),
        "tokens": rng.choice([0, 1, 2, -100], (37, 5)),
    }[kind]
    rows = [{"input_ids": torch.randint(20, (5,)), "labels": label.tolist()} for label in y]
    expected = make("multiclass" if kind == "tokens" else kind, score_type="logit")
    compute, expected = ComputeMetrics(expected), expected.empty(ignore_label=-100)

    def trainer(compute_metrics, streaming):
        arguments = transformers.TrainingArguments(
            tmp_path, batch_eval_metrics=streaming, report_to="none", use_cpu=True
        )
        return transformers.Trainer(model, arguments, compute_metrics=compute_metrics)

    logits = trainer(None, False).predict(rows).predictions
    if kind == "tokens":
        y, logits = y[y != -100], logits[y != -100]
    expected.update(y, np.diff(logits) if kind == "binary" else logits)
    for _ in range(2):
        assert trainer(compute, streaming).evaluate(rows)["eval_roc_auc"] == expected.roc_auc()
        assert compute.last == expected


@pytest.mark.parametrize("positive", [0, 1])
@pytest.mark.parametrize("labels", [[0, 1], [[0], [1]], [[1, 0], [0, 1]]])
def test_two_logits_with_either_positive_label_and_any_shape_of_labels(positive, labels):
    compute = ComputeMetrics(make("binary", score_type="logit", pos_label=positive))
    found = compute(transformers.EvalPrediction(np.eye(2), np.array(labels)))
    assert (found["accuracy"], found["roc_auc"], compute.last.rows) == (1, 1, 2)
