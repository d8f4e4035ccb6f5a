"""Alerts that do not cry wolf, and drift without labels."""

import logging

import numpy as np
import pytest
from scipy.stats import ks_2samp, norm
from support import TASKS, make, sample

import streamscore as ss

T0 = 1_700_000_000 // 3600 * 3600


def simulate(aucs, groups, seed, **alert):
    """Whether the alert fired after each hour of about 10 positives per group."""
    rng = np.random.default_rng(seed)
    monitor = ss.Monitor(ss.BinaryMetrics(score_type="logit"), "1h", "2d")
    alert, fired = ss.Alert(monitor, "roc_auc", by_group=groups > 1, **alert), []
    for hour, auc in enumerate(aucs):
        y = rng.random(500 * groups) < 0.02
        scores = rng.normal(np.sqrt(2) * norm.ppf(auc) * y)
        monitor.update(y, scores, time=T0 + 3600 * hour, group=np.arange(len(y)) % groups)
        fired.append(any(status.state == "firing" for status in alert.check()))
    return fired


@pytest.mark.parametrize(
    ("groups", "hours", "alert"),
    [
        (1, 3000, {"window": "1h", "floor": 0.9}),
        (1, 3000, {"window": "6h", "floor": 0.9}),
        (1, 500, {"window": "6h", "reference": "1d"}),
        (50, 600, {"window": "1h", "floor": 0.9}),
        (50, 300, {"window": "6h", "floor": 0.9}),
    ],
    ids=str,
)
def test_an_unchanged_model_right_at_its_limit_rarely_fires(groups, hours, alert):
    assert np.mean(simulate([0.9] * hours, groups, 0, **alert)) <= 0.01


@pytest.mark.parametrize("limit", [{"floor": 0.85}, {"reference": "1d"}], ids=str)
def test_a_drop_is_caught_within_six_hours(limit):
    runs = [simulate([0.9] * 30 + [0.7] * 6, 1, seed, window="6h", **limit) for seed in range(40)]
    assert np.mean([any(fired[30:]) for fired in runs]) >= 0.95


def test_only_changes_of_state_are_announced(caplog):
    monitor, seen = ss.Monitor(ss.BinaryMetrics(), "1h"), []
    good = ss.BinaryMetrics().update(*sample("binary", 2000, separation=3))
    alerts = [
        ss.Alert(monitor, "f1", "1h", reference=good, on_change=seen.append),
        ss.Alert(monitor, "false_positive_rate", "1h", ceiling=0.2, name="noise"),
    ]
    with caplog.at_level(logging.INFO, "streamscore.alerts"):
        for hour, (rows, separation) in enumerate(
            [(2, 3), (900, 3), (900, 3), (900, 0), (900, 0), (1, 0)]
        ):
            monitor.update(
                *sample("binary", rows, hour, separation=separation), time=T0 + 3600 * hour
            )
            for alert in alerts:
                alert.check()
    assert [status.state for status in seen] == ["ok", "firing"]  # One row does not end an outage.
    assert [record.levelname for record in caplog.records] == ["INFO", "WARNING"]
    assert "noise is firing" in caplog.text


@pytest.mark.parametrize(
    ("arguments", "message"),
    [({}, "exactly one"), ({"floor": 90}, "0 to 1"), ({"reference": "7d"}, "longer than")],
)
def test_a_bad_alert_is_refused_at_once(arguments, message):
    with pytest.raises(ValueError, match=message):
        ss.Alert(ss.Monitor(ss.BinaryMetrics()), "f1", "1h", **arguments)


def test_psi_and_ks_match_their_definitions_before_any_label(rng):
    before, after = rng.beta(2, 5, 5000), rng.beta(2.6, 5, 3000)
    monitor = (
        ss.Monitor(ss.BinaryMetrics(), "1h").observe(before, time=T0).observe(after, time=T0 + 3600)
    )
    cuts = np.quantile(before, np.arange(1, 10) / 10, method="inverted_cdf")
    p, q = (np.bincount(cuts.searchsorted(x)) / len(x) for x in (after, before))
    expected = ((p - q) * np.log(p / q)).sum(), ks_2samp(before, after).statistic
    validation = ss.BinaryMetrics().update(before > 0.3, before)
    for reference in (validation, monitor.scores("1h", end=T0 + 3600)):
        assert monitor.drift("1h", reference) == pytest.approx(expected)
    assert (monitor.total().rows, monitor.coverage("1h")) == (0, 0)
    coarse = ss.BinaryMetrics(max_bins=1024).update(after > 0.3, after)
    assert ss.drift(coarse, validation) == pytest.approx(expected, abs=0.01)


@pytest.mark.parametrize("task", TASKS)
def test_the_same_scores_have_not_drifted(task):
    y, scores = sample(task, 200)
    monitor = ss.Monitor(make(task)).observe(scores, time=T0).update(y[:50], scores[:50], time=T0)
    assert monitor.drift("1h", make(task).update(y, scores)) == (0, 0)
    assert monitor.coverage("1h") == 0.25


def test_a_move_off_a_constant_score_is_seen():
    a, b = (ss.BinaryMetrics().update([1] * 9, [score] * 9) for score in (0.1, 0.3))
    assert ss.drift(a, b).psi > 1
    assert np.isnan(ss.drift(a.empty(), b)).all()
