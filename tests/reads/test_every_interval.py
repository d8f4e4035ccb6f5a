"""Every metric and average has an interval that is as wide as it should be."""

import contextlib
import functools
import itertools
import math

import numpy as np
import pytest
import support
from hypothesis import given, settings
from hypothesis import strategies as st
from intervals import Binary, Multiclass, Multilabel, Predictions, coverage
from support import FIXTURES, TASKS, make, sample

import streamscore as ss
from streamscore.metrics.table import METRICS

ENDINGS = ("", "_macro", "_micro", "_weighted", "_samples", "/1", "_without_0")


@functools.cache
def names(task):
    """Every name of a metric, of its averages and of one class."""
    found = []
    for metric in METRICS.values():
        for name, ending in itertools.product(metric.example_names, ENDINGS):
            with contextlib.suppress(ValueError):
                make(task).read(name + ending)
                found += [name + ending] * make(task).describe(name + ending).has_interval
    return found


@pytest.mark.parametrize(
    ("case", "metrics"),
    [
        (Predictions(2, 50, 0.4), "f1 recall mcc"),
        (Predictions(10, 20, 0.6, "long-tailed", weighted=True), "f1 jaccard precision_weighted"),
        (Predictions(1000, 10, 0.5), "f1 precision"),
        (Predictions(300, 5, 0.7, "equal"), "f1 precision jaccard"),
        (Multiclass(3, 60, 1.0), "roc_auc average_precision brier_score"),
        (Multilabel(6, 300, 2.0), "f1 roc_auc"),
        (Multilabel(6, 300, 2.0, correlation=0.6), "f1 f1_micro f1_samples roc_auc"),
        (Binary(2, 500, 2.0, "long-tailed"), "log_loss partial_auc_0.1 recall_at_fpr_0.05"),
    ],
    ids=str,
)
def test_they_cover_92_to_98_percent(case, metrics):
    found = coverage(case, metrics.split(), trials=500)
    assert all(0.92 <= share <= 0.98 for share, _ in found.values()), found


def test_a_macro_interval_narrows_with_the_number_of_classes(rng):
    y = np.arange(1000).repeat(50)
    predicted = np.where(rng.random(len(y)) < 0.7, y, rng.integers(0, 1000, len(y)))
    m = ss.MulticlassMetrics(1000, ranking=False).update(y, y_pred=predicted)
    lower, upper = m.confidence_interval("recall")
    assert upper - lower == pytest.approx(2 * 1.96 * math.sqrt(0.7 * 0.3 / len(y)), rel=0.01)


@pytest.mark.parametrize("name", ["f1", "recall_weighted", "f1_micro", "roc_auc", "log_loss"])
def test_copies_of_a_label_buy_no_certainty(name):
    y, scores = sample("binary", 20_000)
    one = (
        ss.BinaryMetrics()
        .update(y, scores)
        .confidence_interval(name.split("_weighted")[0].removesuffix("_micro"))
    )
    copies = make("multilabel", 8).update(*(np.tile(rows[:, None], 8) for rows in (y, scores)))
    assert np.diff(copies.confidence_interval(name)) == pytest.approx(np.diff(one), rel=0.01)


@pytest.mark.parametrize("name", ["f1_samples", "jaccard_samples", "hamming_loss"])
def test_a_mean_over_multilabel_rows_has_the_standard_error_of_their_values(name, rng):
    (y, scores), weights = sample("multilabel", 20_000, classes=5), rng.random(20_000)
    y[:, 1], scores[:, 1] = y[:, 0], scores[:, 0]
    tp, wrong = (y * (scores >= 0.5)).sum(axis=1), (y != (scores >= 0.5)).sum(axis=1)
    values = {
        "f1_samples": 2 * tp / np.maximum(2 * tp + wrong, 1),
        "jaccard_samples": tp / np.maximum(tp + wrong, 1),
        "hamming_loss": wrong / 5,
    }[name]
    m = make("multilabel", 5).update(y, scores, sample_weight=weights)
    error = np.linalg.norm(weights * (values - m.read(name))) / weights.sum()
    assert m.describe(name).standard_error(m.snapshot()) == pytest.approx(error, rel=1e-3)


def test_labels_of_format_1_are_taken_to_go_together():
    old = ss.load(FIXTURES / "format-1" / "tagged.state")
    new = old.empty().update(*sample("multilabel", 20_000))
    widths = [np.diff(m.confidence_interval("f1")) for m in (old + new, new)]
    assert widths[0] / widths[1] == pytest.approx(math.sqrt(3), rel=0.05)


@pytest.mark.parametrize("task", TASKS)
def test_a_few_perfect_rows_are_not_certainty(task):
    y, _ = sample(task, 12, seed=1)
    m = make(task).update(y, np.eye(3)[y] if task == "multiclass" else y * 1.0)
    for name in names(task):
        lower, upper = m.confidence_interval(name)
        assert upper - lower > 0.03, name


@pytest.mark.filterwarnings("ignore::streamscore.BinningWarning")
@settings(max_examples=40)
@given(
    support.rows(weights=support.ANY_WEIGHTS),
    st.sampled_from([None, 4]),
    st.randoms(use_true_random=True),
)
def test_awkward_rows_get_an_interval_that_holds_the_value_within_its_range(rows, max_bins, random):
    m = rows.accumulate(max_bins=max_bins)
    for name in random.sample(names(rows.task), 30):
        try:
            value, (least, most) = m.read(name), m.describe(name).metric.value_range
        except ValueError:  # Raw scores, or probabilities that do not sum to 1.
            continue
        lower, upper = m.confidence_interval(name, random.choice([0.5, 1 - 1e-9]))
        if math.isnan(value):
            assert np.isnan([lower, upper]).all(), name
        else:
            assert least <= lower <= value + 1e-9, name
            assert value - 1e-9 <= upper <= most, name


@pytest.mark.parametrize("task", TASKS)
def test_rescaling_the_weights_changes_no_interval(task, rng):
    rows, weights = sample(task, 100), rng.random(100)
    plain, scaled = (make(task).update(*rows, sample_weight=weights * k) for k in (1, 1e-40))
    for name in names(task):
        if not plain.describe(name).metric.is_count:
            expected = plain.confidence_interval(name)
            assert scaled.confidence_interval(name) == pytest.approx(expected), name


@pytest.mark.parametrize("task", TASKS)
@pytest.mark.parametrize("name", ["mcc", "f2", "log_loss", "partial_auc_0.1"])
def test_each_class_gets_the_interval_that_it_has_alone(task, name):
    m = make(task).update(*sample(task, 200))
    found = np.transpose(m.confidence_interval(name, average=None))
    if task == "binary":
        assert found.ravel()[-2:] == pytest.approx(m.confidence_interval(name))
    else:
        alone = [m.for_class(label).confidence_interval(name) for label in range(3)]
        assert found == pytest.approx(np.array(alone))


def test_summed_losses_say_why_they_have_none():
    m = make("multiclass", ranking=False).update(*sample("multiclass", 50))
    assert not m.describe("perplexity").has_interval
    with pytest.raises(ValueError, match="only the sum of the losses"):
        m.confidence_interval("perplexity")


@pytest.mark.parametrize(("rows", "weight"), [(200, 20), (2000, 200)])
def test_average_precision_is_covered_where_negatives_were_thinned_out(rows, weight, rng):
    def measured(rows):
        y = rng.random(rows) < 0.5
        m = ss.BinaryMetrics(score_type="logit")
        return m.update(y, rng.normal(1.5 * y), sample_weight=np.where(y, 1, weight))

    truth = measured(2_000_000).average_precision()
    ends = np.array([measured(rows).confidence_interval("average_precision") for _ in range(400)])
    assert np.mean((ends[:, 0] <= truth) & (truth <= ends[:, 1])) >= 0.92


def test_rounding_closes_no_perfect_models_interval(rng):
    for _ in range(50):
        y = np.arange(12) < rng.integers(1, 12)
        m = ss.BinaryMetrics().update(y, y * 1.0, sample_weight=rng.lognormal(size=12))
        assert m.confidence_interval("mcc")[0] < 0.9


@pytest.mark.parametrize("label", range(3))
def test_rows_of_one_class_alone_leave_its_precision_open(label):
    m = ss.MulticlassMetrics(3, ranking=False).update([label] * 5, y_pred=[label] * 5)
    assert m.confidence_interval("precision")[0] < 0.8


def test_a_binary_brier_score_cannot_pass_1():
    m = ss.BinaryMetrics().update([0, 1] * 5, [0.99, 0.02] * 5)
    assert m.confidence_interval("brier_score")[1] == 1


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"name": "f1", "level": "macro"}, "level must lie between"),
        ({"name": "f1_macro", "average": "micro"}, "asks for the macro average"),
        ({"name": "f1/*"}, "average=None"),
    ],
)
def test_a_mistaken_argument_is_named(arguments, message):
    with pytest.raises(ValueError, match=message):
        make("multiclass").update(*sample("multiclass", 50)).confidence_interval(**arguments)


@pytest.mark.parametrize("task", TASKS)
def test_clusters_that_mean_nothing_leave_every_interval_about_as_it_is(task, rng):
    template = make(task, **({"top_k": [2]} if task == "multiclass" else {}))
    rows, weights = sample(task, 4000), rng.uniform(1, 2, 4000)
    clustered = ss.Clustered(template)
    clustered.update(*rows, sample_weight=weights, cluster=np.arange(4000) % 400)
    plain = clustered.total()
    chosen = set(names(task))
    if task == "multiclass":  # Two of its calibration ratios are 1 whatever the rows.
        chosen -= {"calibration_ratio_micro", "calibration_ratio_weighted"}
        chosen.add("top_2_accuracy")
    for name in sorted(chosen):
        widths = [np.ptp(m.confidence_interval(name)) for m in (clustered, plain)]
        assert widths[0] == pytest.approx(widths[1], rel=0.35), name
