"""Multiclass scores that are ranked where they lie give what NumPy and scikit-learn do."""

import pickle

import numpy as np
import pytest
from scipy.special import log_softmax
from sklearn import metrics as sk

import streamscore as ss


def tied_logits(rng, shape, dtype):
    return rng.choice(
        [-np.inf, -2.0, -0.0, 0.0, 0.5, 3.0, np.inf],
        shape,
        p=[0.1, 0.3, 0.2, 0.2, 0.19, 0.009, 0.001],
    ).astype(dtype)


def assert_counts(m, y, rows, weights=None):
    counted, classes = y != -100, np.arange(rows.shape[1])
    y, rows = y[counted], rows[counted].astype(float).clip(-9, 9)
    weights = None if weights is None else weights[counted]
    matrix = sk.confusion_matrix(y, rows.argmax(axis=1), labels=classes, sample_weight=weights)
    np.testing.assert_allclose(m.confusion_matrix(), matrix)
    top_2 = sk.top_k_accuracy_score(y, rows, k=2, labels=classes, sample_weight=weights)
    assert m.top_k_accuracy() == pytest.approx(top_2)


@pytest.mark.parametrize("ranking", [False, True])
@pytest.mark.parametrize("dtype", ["float16", "float32", "float64", "bfloat16"])
@pytest.mark.parametrize(
    ("shape", "axis"),
    [
        ((150_000, 3), 1),
        ((900, 47), 1),
        ((900, 48), 1),
        ((700, 1300), 1),
        ((3, 5, 250, 230), 1),
        ((4, 9000), 0),
        ((6, 40, 200), 2),
    ],
)
def test_ties_infinities_and_padding_in_any_layout(shape, axis, dtype, ranking, rng):
    scores = tied_logits(rng, shape, "float32" if dtype == "bfloat16" else dtype)
    rows = np.moveaxis(scores, axis, -1)
    y = np.where(
        rng.random(rows.shape[:-1]) < 0.1, -100, rng.integers(0, shape[axis], rows.shape[:-1])
    )
    given = (
        pytest.importorskip("torch").from_numpy(scores).bfloat16()
        if dtype == "bfloat16"
        else scores
    )
    m = ss.MulticlassMetrics(
        shape[axis],
        score_type="logit",
        class_axis=axis,
        top_k=2,
        ignore_label=-100,
        ranking=ranking,
    )
    assert_counts(m.update(y, given), y.ravel(), rows.reshape(-1, shape[axis]))


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
@pytest.mark.parametrize("bad", [np.nan, -np.nan, 1.0108, -0.0101])
@pytest.mark.parametrize("shape", [(2, 4, 9000), (400, 100, 1), (9000, 4, 1)])
def test_a_bad_score_is_named_unless_its_row_is_skipped(shape, bad, dtype):
    scores, y = np.full(shape, 0.25, dtype), np.zeros(shape[::2], int)
    scores[1, 3, 0] = bad
    m = ss.MulticlassMetrics(shape[1], class_axis=1, ranking=False, ignore_label=-100)
    with pytest.raises(ss.InputError, match="row 1, position 0, 3"):
        m.update(y, scores)
    y[1, 0] = -100
    assert m.update(y, scores).rows == y.size - 1


def test_groups_windows_and_pickles_keep_the_ranks(rng):
    y, scores, weights = (
        rng.integers(0, 9, 8000),
        tied_logits(rng, (8000, 9), "f4"),
        rng.random(8000),
    )
    template = ss.MulticlassMetrics(9, score_type="logit", top_k=2, ranking=False)
    groups = ss.Grouped(template).update(y, scores, sample_weight=weights, group=y % 2)
    assert_counts(groups.total(), y, scores, weights)
    recent = pickle.loads(pickle.dumps(ss.Rolling(template, 500).update(y, scores)))
    assert_counts(recent.window(), y[-500:], scores[-500:])


def test_images_and_their_pixels_give_the_same_state(rng):
    z, y = 3 * rng.normal(size=(2, 7, 300, 400)).astype("f4"), rng.integers(0, 7, (2, 300, 400))
    pixels = np.ascontiguousarray(np.moveaxis(z, 1, -1).reshape(-1, 7))
    images = ss.MulticlassMetrics(7, score_type="logit", class_axis=1).update(y, z)
    assert images == images.empty().update(y.ravel(), pixels)
    own = np.take_along_axis(log_softmax(pixels.astype(float), axis=1), y.reshape(-1, 1), 1)
    assert images.log_loss() == pytest.approx(-own.mean())


@pytest.mark.parametrize("dtype", ["uint8", "int16", "int64"])
def test_large_masks(dtype, rng):
    y, predicted = rng.integers(0, 19, (2, 5, 500, 500)).astype(dtype)
    y[:, :9] = 255
    m = ss.MulticlassMetrics(19, ignore_label=255).update(y, y_pred=predicted)
    np.testing.assert_array_equal(
        m.confusion_matrix(), sk.confusion_matrix(y[y < 255], predicted[y < 255])
    )
    predicted[4, 499, 7] = 19
    with pytest.raises(ss.InputError, match="y_pred has 19 at row 4, position 499, 7"):
        m.update(y, y_pred=predicted)
    assert m.rows == (y < 255).sum()
