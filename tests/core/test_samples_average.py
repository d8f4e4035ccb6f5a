"""``average="samples"``: each multilabel row's own value, averaged over the rows."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics as sk
from support import ANY_WEIGHTS, FIXTURES, make, rows, sample

import streamscore as ss
from streamscore.storage import container

PEERS = {
    "precision_samples": sk.precision_score,
    "recall_samples": sk.recall_score,
    "f1_samples": sk.f1_score,
    "f2_samples": lambda *labels, **options: sk.fbeta_score(*labels, beta=2, **options),
    "jaccard_samples": sk.jaccard_score,
}


def assert_as_in_scikit_learn(m, y, predicted, weights=None):
    for name, peer in PEERS.items():
        expected = peer(y, predicted, average="samples", sample_weight=weights, zero_division=0)
        assert m.read(name) == pytest.approx(expected, abs=1e-12), name


@given(rows(["multilabel"], ANY_WEIGHTS), st.booleans())
def test_it_equals_scikit_learns(data, ranking):
    m = data.accumulate(ranking=ranking)
    if m.rows:
        assert_as_in_scikit_learn(m, data.y, data.scores >= m.settings.threshold, data.weights)


def test_many_labels_with_ignored_entries_and_hard_predictions(rng):
    y, predicted, ignored = rng.random((3, 2000, 300)) < [[[0.03]], [[0.05]], [[0.2]]]
    predicted[:, :150], ignored[:10], weights = y[:, :150], True, rng.random(2000)
    m = ss.MultilabelMetrics(300, ignore_label=-1)
    m.update(np.where(ignored, -1, y), y_pred=predicted, sample_weight=weights)
    assert_as_in_scikit_learn(m, (y & ~ignored)[10:], (predicted & ~ignored)[10:], weights[10:])
    assert m.fbeta(2, "samples") == m.read("f2_samples")


def test_one_label():
    m = ss.MultilabelMetrics(1).update([[1], [1], [0], [0]], [[0.9], [0.1], [0.9], [0.1]])
    assert [m.read(name) for name in PEERS] == [0.25] * len(PEERS)
    grouped = ss.Grouped(m).update([[1], [1]], [[0.9], [0.1]], group=["a", "b"])
    assert grouped.table(["f1_samples"])["f1_samples"].tolist() == [1, 0]


def test_memory_follows_the_labels_and_not_the_rows():
    m = make("multilabel", 12).update(*sample("multilabel", 50_000, classes=12))
    assert len(m.snapshot().row_sums.table) <= 3 * 13 * 14


@pytest.mark.parametrize("ranking", [False, True])
def test_groups_panes_and_windows_have_it(ranking):
    (y, scores), group = sample("multilabel", 90), np.arange(90) % 3
    whole = make("multilabel", ranking=ranking).update(y, scores)
    monitor = ss.Monitor(whole).update(y, scores, group=group, time=1e9 + 60 * np.arange(90))
    table = ss.from_bytes(monitor.to_bytes()).by_group().table(list(PEERS))
    for name in PEERS:
        alone = [whole.empty().update(y[g::3], scores[g::3]).read(name) for g in range(3)]
        assert table[name] == pytest.approx(alone)
    assert ss.Rolling(whole, 90).update(y, scores).window() == monitor.total() == whole


def test_a_corrected_label_changes_its_rows_value(tmp_path, rng):
    (y, scores), ids, weights = sample("multilabel", 60), np.arange(60), rng.random(60)
    with ss.LabelJoin(tmp_path / "join.db", ss.Monitor(make("multilabel")), wait="5000w") as join:
        join.log_predictions(ids, scores, time=np.full(60, 1.7e9), sample_weight=weights)
        join.log_labels(ids, np.where(ids[:, None] % 2, y, 1 - y))
        assert join.monitor.total().rows == 60
        join.correct_labels(ids[::2], y[::2])
        assert_as_in_scikit_learn(join.monitor.total(), y, scores >= 0.5, weights)


def test_it_is_refused_where_rows_have_no_value_of_their_own():
    data = sample("multilabel", 500)
    m = make("multilabel").update(*data)
    estimate = ss.Monitor(m).observe(data[1]).estimate("1h", m)
    for refused, message in [
        (lambda: make("multiclass").f1("samples"), "in a multilabel task"),
        (lambda: m.roc_auc("samples"), "is for precision, recall"),
        (lambda: m.roc_auc_bounds("samples"), "is for precision, recall"),
        (lambda: m.f1("samples", labels=[0, 1]), "over all its labels"),
        (lambda: m.read("f1_samples_without_0"), "over all labels"),
        (lambda: m.read("mcc_samples"), "no metric is called"),
        (lambda: m.confidence_interval("roc_auc", average="samples"), "is for precision, recall"),
        (lambda: estimate.f1("samples"), "f1_samples cannot be estimated"),
        (lambda: estimate.confidence_interval("f1", average="samples"), "cannot be estimated"),
        (lambda: m.empty(score_type="raw").update(*data).f1("samples"), "no default threshold"),
    ]:
        with pytest.raises(ValueError, match=message):
            refused()


def test_a_state_of_format_1_merges_but_lacks_it():
    old = ss.load(FIXTURES / "format-1" / "tagged.state")
    new = old.empty().update(*sample("multilabel", 50))
    assert new.f1("samples") > 0
    for merged in (old + new, new + old):
        assert ss.from_bytes(merged.to_bytes()).report()["rows"] == 250
        with pytest.raises(ValueError, match=r"format 1.*average='micro'"):
            merged.f1("samples")


def test_more_true_positives_than_the_saved_rows_could_have_are_refused():
    data = make("multilabel").update([[1, 1, 0]], [[0.9, 0.8, 0.1]]).to_bytes()
    with container.unpacked(data, container.NO_LIMIT) as (header, arrays):
        arrays["cells/weights"][-1] += 1
    with pytest.raises(ss.StateError, match="row sums"):
        ss.from_bytes(container.pack(header, arrays))
