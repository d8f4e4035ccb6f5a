"""The Trainer, with tiny random models."""

import math

import numpy as np
import pytest
from support import make

transformers = pytest.importorskip("transformers")
import torch  # noqa: E402

from streamscore.integrations.transformers import ComputeMetrics  # noqa: E402

pytestmark = pytest.mark.filterwarnings("ignore:.*pin_memory")

VOCABULARY = 20
MODES = {
    "whole": {},
    "streaming": {"batch_eval_metrics": True},
    "listed": {"eval_do_concat_batches": False},
}
in_every_mode = pytest.mark.parametrize("mode", MODES)


@pytest.fixture(autouse=True)
def _seeded_in_a_folder(tmp_path, monkeypatch):
    torch.manual_seed(0)
    monkeypatch.chdir(tmp_path)


def bert(head, labels=3, **options):
    sizes = {"hidden_size": 8, "num_hidden_layers": 1, "intermediate_size": 8}
    config = transformers.BertConfig(
        vocab_size=VOCABULARY, num_labels=labels, num_attention_heads=2, **sizes, **options
    )
    return getattr(transformers, f"BertFor{head}")(config).eval()


def gpt2():
    rest = {"bos_token_id": 0, "eos_token_id": 0, "use_cache": False}
    config = transformers.GPT2Config(vocab_size=VOCABULARY, n_embd=8, n_layer=1, n_head=2, **rest)
    return transformers.GPT2LMHeadModel(config).eval()


def t5():
    sizes = {"d_model": 8, "d_kv": 4, "d_ff": 8, "num_layers": 1, "num_heads": 2}
    config = transformers.T5Config(vocab_size=VOCABULARY, decoder_start_token_id=0, **sizes)
    return transformers.T5ForConditionalGeneration(config).eval()


class OwnModel(torch.nn.Module):
    """A class for each token, from a model that Transformers does not know."""

    def __init__(self, classes):
        super().__init__()
        self.embedding = torch.nn.Embedding(VOCABULARY, classes)

    def forward(self, input_ids, labels):
        return {"loss": torch.zeros(()), "logits": self.embedding(input_ids)}


class Wrapper(torch.nn.Module):
    def __init__(self, inner):
        super().__init__()
        self.inner = inner

    def forward(self, input_ids, labels):
        return self.inner(input_ids=input_ids, labels=labels)


class OwnLoaders(transformers.Trainer):
    def get_eval_dataloader(self, eval_dataset=None):
        rows = self.eval_dataset if eval_dataset is None else eval_dataset
        return torch.utils.data.DataLoader(rows, batch_size=8, collate_fn=self.data_collator)

    get_test_dataloader = get_eval_dataloader


def trainer(model, compute, mode="whole", kind=transformers.Trainer, arguments=(), **options):
    quiet = {"report_to": "none", "use_cpu": True, "disable_tqdm": True}
    arguments = transformers.TrainingArguments("out", **quiet, **MODES[mode], **dict(arguments))
    return kind(model, arguments, compute_metrics=compute, **options)


def dataset(labels):
    return [{"input_ids": torch.randint(VOCABULARY, (5,)), "labels": y.tolist()} for y in labels]


def logits_of(model, rows):
    return trainer(model, None).predict(rows).predictions


def argmax(logits, labels):
    return logits.argmax(-1)


def task(kind, rng):
    """A model, its rows, their labels and a template."""
    y = {
        "binary": rng.integers(0, 2, 37),
        "multiclass": rng.integers(0, 3, 37),
        "multilabel": rng.integers(0, 2, (37, 3)).astype("float32"),
        "tokens": rng.choice([0, 1, 2, -100], (37, 5)),
    }[kind]
    head = "TokenClassification" if kind == "tokens" else "SequenceClassification"
    model = bert(head, 2 if kind == "binary" else 3, initializer_range=1.0)
    template = make("multiclass" if kind == "tokens" else kind, score_type="logit")
    return model, dataset(y), y, template


@in_every_mode
@pytest.mark.parametrize("kind", ["binary", "multiclass", "multilabel", "tokens"])
def test_evaluation_equals_scoring_all_logits_at_once(kind, mode, rng):
    model, rows, y, template = task(kind, rng)
    compute, expected = ComputeMetrics(template), template.empty(ignore_label=-100)
    logits = logits_of(model, rows)
    if kind == "tokens":
        y, logits = y[y != -100], logits[y != -100]
    expected.update(y, np.diff(logits) if kind == "binary" else logits)
    for _ in range(2):
        assert trainer(model, compute, mode).evaluate(rows)["eval_roc_auc"] == expected.roc_auc()
        assert compute.last == expected


@in_every_mode
@pytest.mark.parametrize("kind", ["binary", "multiclass", "multilabel", "tokens"])
def test_integers_and_booleans_are_predicted_labels(kind, mode, rng):
    model, rows, _, template = task(kind, rng)
    decide = (lambda logits, _: logits >= 0) if kind == "multilabel" else argmax
    of_scores = trainer(model, ComputeMetrics(template)).evaluate(rows)
    run = trainer(model, ComputeMetrics(template), mode, preprocess_logits_for_metrics=decide)
    of_labels = run.evaluate(rows)
    for name in ("eval_accuracy", "eval_f1"):
        assert of_labels[name] == of_scores[name]
    assert "eval_roc_auc" not in of_labels


def test_a_metric_of_the_scores_is_refused_after_an_argmax(rng):
    model, rows, _, template = task("binary", rng)
    compute = ComputeMetrics(template, "roc_auc")
    with pytest.raises(ValueError, match="score"):
        trainer(model, compute, preprocess_logits_for_metrics=argmax).evaluate(rows)


@in_every_mode
def test_the_first_of_several_outputs_is_scored(mode, rng):
    model, rows, _, template = task("multiclass", rng)
    alone, among_others = ComputeMetrics(template), ComputeMetrics(template)
    trainer(model, alone).evaluate(rows)
    model.config.output_hidden_states = True
    trainer(model, among_others, mode).evaluate(rows)
    assert among_others.last == alone.last


def texts():
    """Batches of eight that differ in length, with a prompt that is not scored."""
    tokens = [torch.randint(VOCABULARY, (length,)) for length in [9] * 8 + [4] * 8 + [6] * 3]
    return [{"input_ids": ids, "labels": [-100, -100, *ids[2:].tolist()]} for ids in tokens]


def next_token_logits(model, rows):
    with torch.no_grad():
        logits = torch.cat([model(row["input_ids"][None]).logits[0, 1:-1] for row in rows])
    return logits, torch.cat([row["input_ids"][2:] for row in rows])


@in_every_mode
@pytest.mark.parametrize("preprocess", [None, argmax])
def test_a_causal_language_model_is_scored_on_the_next_token(mode, preprocess):
    model, rows = gpt2(), texts()
    logits, tokens = next_token_logits(model, rows)
    compute = ComputeMetrics(make("multiclass", VOCABULARY, score_type="logit"), shift=True)
    found = trainer(model, compute, mode, preprocess_logits_for_metrics=preprocess).evaluate(rows)
    assert found["eval_accuracy"] == (logits.argmax(-1) == tokens).double().mean().item()
    assert compute.last.rows == len(tokens)


@in_every_mode
def test_perplexity_is_that_of_all_next_tokens(mode):
    model, rows = gpt2(), texts()
    logits, tokens = next_token_logits(model, rows)
    expected = torch.nn.functional.cross_entropy(logits.double(), tokens).exp().item()
    template = make("multiclass", VOCABULARY, score_type="logit", ranking=False)
    found = trainer(model, ComputeMetrics(template, "perplexity", shift=True), mode).evaluate(rows)
    assert found["eval_perplexity"] == pytest.approx(expected)


def test_a_shift_with_classes_first_and_another_ignored_label():
    labels = np.array([[1, 2, 0, 1]])
    logits = np.eye(3)[[[2, 1, 1, 0]]].transpose(0, 2, 1)
    template = make("multiclass", score_type="logit", class_axis=1, ignore_label=0)
    compute = ComputeMetrics(template, "accuracy", shift=True)
    assert compute(transformers.EvalPrediction(logits, labels)) == {"accuracy": 1}
    assert (compute.last.rows, labels.tolist()) == (2, [[1, 2, 0, 1]])
    with pytest.raises(ValueError, match=r"shift=True needs labels of shape \(N, T\)"):
        compute(transformers.EvalPrediction(np.eye(3), np.arange(3)))


@pytest.mark.parametrize("preprocess", [None, argmax])
@pytest.mark.parametrize("model", [gpt2, lambda: Wrapper(gpt2()), lambda: OwnModel(VOCABULARY)])
def test_the_shift_is_asked_for_however_small_the_vocabulary(model, preprocess):
    template = make("multiclass", VOCABULARY, score_type="logit")
    run = trainer(model(), ComputeMetrics(template), preprocess_logits_for_metrics=preprocess)
    with pytest.raises(ValueError, match="shift=True"):
        run.evaluate(texts())
    run.compute_metrics = ComputeMetrics(template, shift=False)
    assert "eval_accuracy" in run.evaluate(texts())


def test_the_shift_is_asked_for_outside_a_trainer():
    batch = transformers.EvalPrediction(np.zeros((2, 4, 3)), np.zeros((2, 4), int))
    with pytest.raises(ValueError, match="shift=True"):
        ComputeMetrics(make("multiclass", score_type="logit"))(batch)


@pytest.mark.parametrize(
    ("model", "classes"),
    [
        (lambda: bert("MaskedLM"), VOCABULARY),
        (lambda: Wrapper(bert("TokenClassification", 2)), 2),
        (t5, VOCABULARY),
        (lambda: OwnModel(3), 3),
    ],
)
def test_other_models_of_sequences_need_no_shift(model, classes, rng):
    y = rng.choice([0, 1, -100], (9, 5))
    compute = ComputeMetrics(make("multiclass", classes, score_type="logit"))
    trainer(model(), lambda batch: compute(batch)).evaluate(dataset(y))
    assert compute.last.rows == (y != -100).sum()


def test_generated_tokens_are_refused(rng):
    arguments = transformers.Seq2SeqTrainingArguments(
        "out", predict_with_generate=True, generation_max_length=5, report_to="none", use_cpu=True
    )
    compute = ComputeMetrics(make("multiclass", VOCABULARY))
    run = transformers.Seq2SeqTrainer(t5(), arguments, compute_metrics=compute)
    with pytest.raises(ValueError, match="predict_with_generate=False"):
        run.evaluate(dataset(rng.integers(2, 9, (3, 5))))


@in_every_mode
def test_a_loader_that_the_trainer_did_not_prepare(mode, rng):
    model, rows, _, template = task("multiclass", rng)
    expected = trainer(model, ComputeMetrics(template)).evaluate(rows)["eval_roc_auc"]
    run = trainer(model, ComputeMetrics(template), mode, OwnLoaders)
    run.evaluate(rows[:11])
    assert run.evaluate(rows)["eval_roc_auc"] == expected
    assert run.predict(rows).metrics["test_roc_auc"] == expected
    looped = run.evaluation_loop(run.get_eval_dataloader(rows), "Evaluation")
    assert looped.metrics["eval_roc_auc"] == expected


def test_such_a_loader_is_scored_whole_at_every_step_of_training(rng):
    model, rows, _, template = task("multiclass", rng)
    compute = ComputeMetrics(template, {"rows": lambda m: m.rows})
    steps = {"eval_strategy": "steps", "eval_steps": 1, "num_train_epochs": 1}
    data = {"train_dataset": rows[:16], "eval_dataset": rows}
    run = trainer(model, compute, "streaming", OwnLoaders, steps, **data)
    run.train()
    assert [log["eval_rows"] for log in run.state.log_history if "eval_loss" in log] == [37, 37]


def test_a_stream_needs_a_prepared_loader(rng):
    model, rows, _, template = task("multiclass", rng)

    class Stream(torch.utils.data.IterableDataset):
        def __iter__(self):
            return iter(rows)

    compute = ComputeMetrics(template)
    with pytest.raises(ValueError, match=r"accelerator\.prepare"):
        trainer(model, compute, "streaming", OwnLoaders).evaluate(Stream())
    run = trainer(model, compute, "streaming", OwnLoaders)
    run.evaluation_loop(run.accelerator.prepare(run.get_eval_dataloader(Stream())), "Evaluation")
    assert compute.last.rows == 37


def test_an_undefined_metric_is_never_the_best(rng):
    model, rows, _, template = task("binary", rng)
    values = iter([math.nan, 0.3, math.nan])
    compute = ComputeMetrics(template, {"score": lambda m: next(values)})
    epochs = {"eval_strategy": "epoch", "save_strategy": "epoch", "metric_for_best_model": "score"}
    run = trainer(model, compute, arguments=epochs, train_dataset=rows[:8], eval_dataset=rows[:8])
    run.train()
    assert run.state.best_metric == 0.3


def test_functions_classes_soft_labels_and_skipped_rows(rng):
    y = rng.integers(0, 3, 37)
    model, rows = bert("SequenceClassification"), dataset(np.eye(3)[y] * 0.7 + 0.1)
    template = make("multiclass", score_type="logit", soft_labels=True, skip_nan=True)

    def spoil(logits, labels):
        return logits.index_fill(0, torch.tensor([0]), math.nan)

    def rows_counted(m):
        return m.rows

    compute = ComputeMetrics(template, ["recall/*", rows_counted])
    found = trainer(model, compute, "streaming", preprocess_logits_for_metrics=spoil).evaluate(rows)
    kept = np.arange(37) % 8 > 0
    expected = template.empty().update(y[kept], logits_of(model, rows)[kept])
    assert [found[f"eval_recall/{c}"] for c in range(3)] == expected.recall(None).tolist()
    assert (found["eval_rows_counted"], found["eval_skipped_rows"]) == (32, 5)


@pytest.mark.parametrize("labels", [[[1, 1], [0, 1]], [[0, 0], [1, 0]], [[0.4, 0.6], [1, 0]]])
def test_two_columns_of_labels_must_be_one_hot(labels):
    compute = ComputeMetrics(make("binary", score_type="logit"))
    with pytest.raises(ValueError, match="y_true"):
        compute(transformers.EvalPrediction(np.eye(2), np.array(labels)))


def test_several_kinds_of_labels_are_refused():
    starts_and_ends = transformers.EvalPrediction((np.eye(2),) * 2, (np.arange(2),) * 2)
    with pytest.raises(ValueError, match="2 kinds of labels"):
        ComputeMetrics(make("binary", score_type="logit"))(starts_and_ends)


@pytest.mark.parametrize("positive", [0, 1])
@pytest.mark.parametrize("labels", [[0, 1], [[0], [1]], [[1, 0], [0, 1]]])
def test_two_logits_with_either_positive_label_and_any_shape_of_labels(positive, labels):
    compute = ComputeMetrics(make("binary", score_type="logit", pos_label=positive))
    found = compute(transformers.EvalPrediction(np.eye(2), np.array(labels)))
    assert (found["accuracy"], found["roc_auc"], compute.last.rows) == (1, 1, 2)
