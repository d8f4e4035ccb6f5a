"""Multiclass calibration is of each row's highest probability."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import softmax
from sklearn.calibration import calibration_curve
from support import ANY_WEIGHTS, FIXTURES, SMALL_BINS, make, rows, sample

import streamscore as ss
from streamscore.state.stack import Stack
from streamscore.state.subtraction import subtracted


def overconfident(rng, count=4000, classes=100):
    """Labels, and logits that are half as large again as they should be."""
    logits = 2.5 * rng.normal(size=(count, classes))
    return (logits + rng.gumbel(size=logits.shape)).argmax(axis=1), 1.5 * logits


@pytest.mark.parametrize("score_type", ["probability", "logit"])
def test_the_error_and_the_curve_equal_those_of_peers(score_type, rng):
    torch = pytest.importorskip("torch")
    peer = pytest.importorskip("torchmetrics.functional.classification")
    y, logits = overconfident(rng)
    p = softmax(logits, axis=1)
    m = make("multiclass", 100, score_type=score_type)
    m.update(y, logits if score_type == "logit" else p)
    expected = peer.multiclass_calibration_error(torch.tensor(p), torch.tensor(y), 100, n_bins=15)
    assert m.calibration_error(15) == pytest.approx(float(expected), abs=1e-6)
    assert m.calibration_error() > 0.15 > 0.01 > m.calibration_error(average="macro")
    for strategy in ("uniform", "quantile"):
        curve = calibration_curve(p.argmax(1) == y, p.max(1), n_bins=10, strategy=strategy)
        np.testing.assert_allclose(m.reliability_curve(strategy=strategy)[:2], curve, atol=1e-11)


@given(rows(["multiclass"], ANY_WEIGHTS, ["probability"]), st.booleans())
def test_it_is_the_binary_error_of_the_highest_scores_whatever_y_pred_says(data, has_y_pred):
    y, scores, weights = data.y, data.scores, data.weights
    m = make("multiclass").update(
        y, scores, y_pred=y[::-1] if has_y_pred else None, sample_weight=weights
    )
    top = make("binary").update(scores.argmax(1) == y, scores.max(1), sample_weight=weights)
    expected = pytest.approx(top.calibration_error(), nan_ok=True)
    assert ss.from_bytes(m.to_bytes()).calibration_error() == expected


def test_groups_panes_and_windows_have_it():
    (y, scores), group = sample("multiclass", 600), np.arange(600) % 3
    whole = make("multiclass").update(y, scores)
    alone = [whole.empty().update(y[g::3], scores[g::3]).calibration_error() for g in range(3)]
    monitor = ss.Monitor(whole).update(y, scores, group=group, time=1e9 + 60 * np.arange(600))
    assert monitor.by_group().table(["ece"])["ece"] == pytest.approx(alone)
    assert ss.Rolling(whole, 600).update(y, scores).window().ece() == monitor.total().ece()


@given(rows(["multiclass"], score_types=["probability", "logit"]), SMALL_BINS, st.integers(0, 40))
def test_rows_leave_a_state_that_has_them_in_its_top_label_too(data, max_bins, cut):
    whole, part = (
        data.accumulate(s, max_bins=max_bins).snapshot() for s in (slice(None), slice(cut))
    )
    left, possible = subtracted(*(Stack.of(whole.settings, [s]) for s in (whole, part)))
    assert possible.all()
    assert left.snapshot(0).top_label_bins()[0].weights.sum() == whole.weight - part.weight


def test_a_state_of_format_1_has_only_the_one_vs_rest_error():
    from fixtures.write_formats import CLASS, SCORES

    old = ss.load(FIXTURES / "format-1" / "multiclass.state")
    new = old.empty().update(CLASS, SCORES)
    for m in (old, ss.from_bytes((new + old).to_bytes())):
        assert m.calibration_error(average="macro") == pytest.approx(new.ece(average="macro"))
        for read in (m.calibration_error, m.reliability_curve):
            with pytest.raises(ValueError, match=r"format 1.*average='macro'"):
                read()

    stacks = (Stack.of(old.settings, [m.snapshot()]) for m in (old + old, new))
    left, possible = subtracted(*stacks)
    assert possible.all()
    assert (left.snapshot(0), left.snapshot(0).facts.incomplete) == (old.snapshot(), True)
