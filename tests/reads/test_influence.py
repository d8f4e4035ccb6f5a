"""A row's influence is how far more of its weight moves the metric."""

import numpy as np
import pytest
from sklearn import metrics as sk
from support import TASKS, make, sample

import streamscore as ss
from streamscore.metrics.table import METRICS
from streamscore.state.cells import cells_of_states
from streamscore.state.state import prepared

ENDINGS = ("", "_macro", "_micro", "_weighted", "_samples", "/1", "_micro_over_0_and_2")


def influences(m, name, y, scores):
    """Each row's, from its cells and its scores, which are found as the accumulator finds them."""
    batches, other = [], m.empty()
    other._intake.restart(other._intake.vocabulary, batches.append)
    other.update(y, scores).snapshot()
    batch, sketches = prepared(m.settings, *batches)
    influence = m.describe(name).influence(m.snapshot())
    cells = cells_of_states(m.settings, batch, np.arange(len(y)), len(y))
    total = np.bincount(cells.owners(), influence.of_cells(cells.keys) * cells.sums[:, 0], len(y))
    assert influence.uses_cells or not total.any()

    sets = []
    for truth, values in sketches:
        values = values.reshape(len(y), -1)
        if m.settings.task == "multiclass" and truth.ndim == 1:
            truth = truth[:, None] == np.arange(values.shape[1])
        sets += zip(truth.reshape(values.shape).T, values.T, strict=True)
    for index in influence.sets:
        truth, values = sets[index]
        total += influence.of_scores(index, values, truth == 1) * (truth <= 1)
    return total


def by_differences(read, weights, rows):
    nudges = 1e-4 * (np.arange(len(weights)) == np.array(rows)[:, None])
    return np.array([(read(weights + nudge) - read(weights - nudge)) / 2e-4 for nudge in nudges])


def names(m):
    for metric in METRICS.values():
        for name in (name + ending for name in metric.example_names for ending in ENDINGS):
            try:
                m.read(name)
            except ValueError:
                continue
            if m.describe(name).has_influence:
                yield name


@pytest.mark.parametrize("ranking", [True, False])
@pytest.mark.parametrize("task", TASKS)
def test_every_name_moves_as_its_influences_say(task, ranking, rng):
    options = {"top_k": 2} if task == "multiclass" else {"ignore_label": -1}
    template, (y, scores) = make(task, ranking=ranking, **options), sample(task, 1500)
    if task == "multilabel":
        y[::3, 0] = -1
    weights, rows = rng.uniform(1, 3, len(y)), range(16)
    m = template.empty().update(y, scores, sample_weight=weights)
    every = list(names(m))

    def read(weights):
        nudged = template.empty().update(y, scores, sample_weight=weights)
        return np.array([nudged.read(name) for name in every])

    for name, expected in zip(every, by_differences(read, weights, rows).T, strict=True):
        found = influences(m, name, y, scores)
        tolerance = 0.004 * abs(found).max() + 1e-10  # The factor for small samples.
        assert found[rows] == pytest.approx(expected, abs=tolerance), name
        if not m.describe(name).metric.is_count:
            assert weights @ found == pytest.approx(0, abs=1e-9), name


@pytest.mark.parametrize(
    ("task", "name", "function"),
    [
        ("binary", "average_precision", sk.average_precision_score),
        (
            "multilabel",
            "roc_auc_weighted",
            lambda *a, **k: sk.roc_auc_score(*a, average="weighted", **k),
        ),
        ("multiclass", "log_loss", sk.log_loss),
        ("multiclass", "mcc", lambda y, p, **k: sk.matthews_corrcoef(y, p.argmax(axis=1), **k)),
        (
            "multiclass",
            "f1",
            lambda y, p, **k: sk.f1_score(y, p.argmax(axis=1), average="macro", **k),
        ),
    ],
)
def test_so_does_scikit_learn(task, name, function):
    (y, scores), rows = sample(task, 1500), range(6)
    found = influences(make(task).update(y, scores), name, y, scores)
    expected = by_differences(lambda w: function(y, scores, sample_weight=w), np.ones(1500), rows)
    assert found[rows] == pytest.approx(expected, abs=0.004 * abs(found).max())


def test_the_squares_sum_to_delongs_variance():
    y, scores = sample("binary", 60)
    scores = scores.round(1)
    m = ss.BinaryMetrics().update(y, scores)
    lower, upper = m.confidence_interval("roc_auc", 0.6826894921370859, method="delong")
    variance = (influences(m, "roc_auc", y, scores) ** 2).sum()
    assert variance == pytest.approx(((upper - lower) / 2) ** 2, rel=1e-12)


@pytest.mark.parametrize("rows", [1, 5])
@pytest.mark.parametrize("name", ["recall", "balanced_accuracy"])
def test_few_rows_of_each_class_do_not_understate_the_variance(name, rows, rng):
    y = np.arange(1000).repeat(rows)
    predicted = np.where(rng.random(len(y)) < 0.6, y, (y + 1) % 1000)
    m = ss.MulticlassMetrics(1000, ranking=False).update(y, y_pred=predicted)
    found = m.describe(name).influence(m.snapshot()).of_cells(y * 1000 + predicted)
    assert (found**2).sum() == pytest.approx(0.6 * 0.4 / len(y), rel=0.06)


def test_a_score_between_the_bins_goes_by_the_nearest():
    m = ss.BinaryMetrics().update([0, 1, 0, 1], [0.1, 0.3, 0.5, 0.9])
    influence, positives = m.describe("roc_auc").influence(m.snapshot()), np.ones(4, bool)
    between = influence.of_scores(0, np.array([0.0, 0.3 - 1e-12, 0.45, 1.0]), positives)
    on = influence.of_scores(0, np.array([0.1, 0.3, 0.5, 0.9]), positives)
    assert between.tolist() == on.tolist() == sorted(set(on))


def test_coarse_bins_give_nearly_the_same():
    y, scores = sample("binary", 5000)
    exact, coarse = (ss.BinaryMetrics(max_bins=n).update(y, scores) for n in (None, 256))
    expected, found = (influences(m, "roc_auc", y, scores) for m in (exact, coarse))
    assert found == pytest.approx(expected, abs=0.03 * abs(expected).max())


@pytest.mark.parametrize("task", TASKS)
def test_without_rows_every_influence_is_undefined(task):
    m, (y, scores) = make(task), sample(task, 5)
    for name in names(m):
        assert np.isnan(influences(m, name, y, scores)).all(), name
