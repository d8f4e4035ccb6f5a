"""A rolling window that is read after every few rows."""

import threading

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics as sk
from support import sample

import streamscore as ss


@given(st.sampled_from([1, 2, 30, 200]), st.integers(0, 2**32))
def test_roc_auc_after_each_update_is_that_of_the_rows(limit, seed):
    rng, recent, rows = np.random.default_rng(seed), ss.Rolling(ss.BinaryMetrics(), limit), []
    for _ in range(120):
        size = rng.choice([0, 1, 2, 50], p=[0.7, 0.15, 0.13, 0.02])  # 0 for a bare row.
        y, scores = rng.integers(0, 2, size or 1), rng.integers(0, 9, size or 1) / 8
        weights = np.full(len(y), rng.choice([0.0, 2.0])) if rng.random() < 0.02 else None
        if size or weights is not None:
            recent.update(y, scores.astype("f4"), sample_weight=weights)
        else:
            recent.update(bool(y[0]), float(scores[0]))
        rows += [
            row
            for row in zip(y, scores, np.ones(len(y)) if weights is None else weights, strict=True)
            if row[2]
        ]
        labels, values, kept = np.reshape(rows[-limit:], (-1, 3)).T
        expected = ss.BinaryMetrics().update(labels, values, sample_weight=kept)
        np.testing.assert_equal(recent.window().roc_auc(), expected.roc_auc())
    assert recent.window() == expected


def test_a_window_is_an_accumulator_of_its_own_whenever_it_is_first_used():
    (y, scores), recent, windows = sample("binary", 3000), ss.Rolling(ss.BinaryMetrics(), 700), []
    for label, score in zip(y.tolist(), scores.tolist(), strict=True):
        windows.append(recent.update(label, score).window())
    recent.reset()
    for stop in (700, 1025, 1026, 2999):
        rows, window = slice(stop - 700, stop), windows[stop - 1]
        assert window.roc_auc() == pytest.approx(sk.roc_auc_score(y[rows], scores[rows]))
        assert window.roc_auc(max_fpr=0.3) == pytest.approx(
            sk.roc_auc_score(y[rows], scores[rows], max_fpr=0.3)
        )
        more = slice(stop - 700, stop + 1)
        window.update(y[stop], scores[stop])
        assert window.roc_auc() == pytest.approx(sk.roc_auc_score(y[more], scores[more]))
    assert windows[-1].reset().rows == 0
    assert np.isnan(windows[-1].roc_auc())


def test_threads_that_add_single_rows_to_a_new_window_lose_none():
    window = ss.Rolling(ss.BinaryMetrics(), 5000).update(*sample("binary", 5000)).window()

    def work():
        for row in range(30_000):
            window.update(row % 2, 0.5)
            if row % 1000 == 0:
                window.f1()

    threads = [threading.Thread(target=work) for _ in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert window.rows == 125_000
