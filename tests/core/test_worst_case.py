"""A search for the scores, order and sharding that do the most harm at a small ``max_bins``."""

import numpy as np
import pytest
from hypothesis import assume, given, target
from hypothesis import strategies as st

import streamscore as ss
from streamscore.state.detail import detail_of
from streamscore.state.nodes import NODES_PER_BIN

pytestmark = pytest.mark.filterwarnings("ignore::streamscore.BinningWarning")

WORST_CASE = 144
"""Divided by ``max_bins``, how far docs/accuracy.md lets ROC-AUC's bounds reach either way."""

CLUSTERS = st.tuples(
    st.sampled_from([0.0, 1.0, 1.1, -3.0, 1e-300, 1e300]) | st.floats(-9, 9),  # Its centre.
    st.integers(0, 55),  # Its width, in halvings.
    st.sampled_from(["smooth", "ties", "every scale", "ladder"]),
    st.sampled_from([-9, 0, 1, 9]),  # How far apart the classes are.
    st.sampled_from([0.01, 0.5, 0.99]),  # The share of positives.
    st.sampled_from([5, 300, 3000]),
)


def cluster(rng, centre, halvings, kind, separation, prevalence, rows):
    y = rng.random(rows) < prevalence
    z = rng.normal(separation * y)
    if kind == "ties":
        z = z.round()
    elif kind == "every scale":
        z *= 2.0 ** -rng.integers(0, 50, rows)
    elif kind == "ladder":  # Each rung splits one row off the rest, which gives the most nodes.
        z = rng.integers(0, rows // 30 + 1, rows) + 2.0 ** -rng.integers(1, 40, rows)
    return y, centre + z * 2.0**-halvings * (abs(centre) or 1)


@st.composite
def streams(draw):
    """The same rows within ``max_bins``, and kept exactly."""
    rng = np.random.default_rng(draw(st.integers(0, 99)))
    parts = [cluster(rng, *spec) for spec in draw(st.lists(CLUSTERS, min_size=1, max_size=5))]
    parts.append(
        (rng.random(600) < 0.5, np.sinh(rng.normal(0, draw(st.sampled_from([1, 99])), 600)))
    )
    y, scores = map(np.concatenate, zip(*parts, strict=True))
    assume(0 < y.sum() < len(y))
    order = draw(
        st.sampled_from(
            [
                np.arange(len(y)),
                np.arange(len(y))[::-1],
                scores.argsort(),
                y.argsort(),
                rng.permutation(len(y)),
            ]
        )
    )
    growing = np.empty(len(y))  # Each batch outweighs all before it, so their nodes stay coarse.
    growing[order] = np.geomspace(1, 1e12, len(y))
    weights = draw(
        st.sampled_from([np.ones(len(y)), rng.exponential(size=len(y)), growing, 1 / growing])
    )
    options = {"score_type": "raw", "max_bins": draw(st.sampled_from([16, 64, 256, 512]))}
    shards = [ss.BinaryMetrics(**options) for _ in range(draw(st.sampled_from([1, 2, 9])))]
    for turn, i in enumerate(np.array_split(order, draw(st.sampled_from([1, 9, 40])))):
        shard = shards[turn % len(shards)].update(y[i], scores[i], sample_weight=weights[i])
        detail_of(shard.snapshot().bins[0])
    exact = ss.BinaryMetrics(score_type="raw", max_bins=None)
    return ss.merge(shards), exact.update(y, scores, sample_weight=weights)


@given(streams())
def test_the_bounds_hold_and_stay_inside_the_worst_case(stream):
    m, exact = stream
    for name in ("roc_auc", "average_precision"):
        lower, upper = m.bounds(name)
        assert lower - 1e-12 <= getattr(exact, name)() <= upper + 1e-12
        assert lower <= getattr(m, name)() <= upper
    lower, upper = m.roc_auc_bounds()
    reach = (upper - lower) / 2 * m.settings.max_bins
    target(reach)
    assert reach <= WORST_CASE


@given(streams())
def test_nodes_keep_to_their_limits_and_survive_saving(stream):
    m, _ = stream
    (bins,), max_bins = m.snapshot().bins, m.settings.max_bins
    for nodes, side in zip(detail_of(bins), (bins.negatives, bins.positives), strict=True):
        assert len(nodes.lows) <= NODES_PER_BIN * max_bins
        # The step of the argument that the worst case rests on.
        around = (nodes.lows[:, None] <= nodes.lows) & (nodes.lows <= nodes.highs()[:, None])
        in_doubt = (nodes.weights * (nodes.shifts > 0)) @ around
        assert (
            in_doubt.max(initial=0)
            <= (20 + 2 * around.sum(axis=0).max(initial=0)) / max_bins * side.sum()
        )
    assert ss.from_bytes(m.to_bytes()).roc_auc_bounds() == m.roc_auc_bounds()


@given(streams(), st.floats(0.05, 0.95))
def test_thresholds_say_how_exact_they_are_and_meet_their_requirements(stream, limit):
    m, exact = stream
    recalling = m.best_threshold("precision", min_recall=limit)
    assert exact.at_threshold(recalling.threshold).recall() >= limit - 1e-12
    for point in (
        recalling,
        m.best_threshold(),
        m.at_threshold(np.nextafter(recalling.threshold, 0)),
    ):
        truth = exact.at_threshold(point.threshold)
        for name in ("tp", "fp", "fn", "tn"):
            (lower, upper), value = point.bounds(name), getattr(truth, name)()
            assert lower * (1 - 1e-9) <= value <= upper * (1 + 1e-9)
            assert not point.exact or lower == upper == getattr(point, name)()


def test_ladders_are_squeezed_into_the_budget(rng):
    rungs = (np.arange(64)[:, None] + 2.0 ** -np.arange(1, 31)).ravel()
    scores = np.concatenate([rungs, np.arange(64).repeat(300)]) * 2.0**-15 + 1
    y = rng.random(len(scores) + 999) < 0.5
    scores = np.append(scores, np.sinh(rng.normal(0, 99, 999)))
    m = ss.BinaryMetrics(score_type="raw", max_bins=160).update(y, scores)
    assert all(len(n.lows) <= NODES_PER_BIN * 160 for n in detail_of(m.snapshot().bins[0]))
    lower, upper = ss.from_bytes(m.to_bytes()).roc_auc_bounds()
    exact = ss.BinaryMetrics(score_type="raw", max_bins=None).update(y, scores).roc_auc()
    assert upper - 0.05 < lower <= exact <= upper
