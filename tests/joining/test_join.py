"""Late labels: each pair counts once, whatever the order, repeats and crashes."""

import time
import uuid

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import TASKS, make, sample

import streamscore as ss

T0 = 1_700_000_000 // 3600 * 3600


def opened(path, template=None, **options):
    return ss.LabelJoin(path, ss.Monitor(template or ss.BinaryMetrics(), "1h", "2d"), **options)


@settings(max_examples=25)
@given(st.sampled_from(TASKS), st.randoms())
def test_any_order_with_repeats_and_restarts(new_store, task, random):
    path = new_store()
    y, scores = sample(task, 12)
    scores, weights = scores.astype("float32"), np.arange(12) % 3
    times, groups = T0 + 1000 * np.arange(12), np.array(["a", "b", "c"] * 4)
    join, predicted, labelled = opened(path, make(task)), set(), set()
    for _ in range(10):
        ids = np.array(random.choices(range(12), k=random.randint(1, 5)))
        if random.random() < 0.5:
            join.log_predictions(
                ids, scores[ids], time=times[ids], group=groups[ids], sample_weight=weights[ids]
            )
            predicted |= set(ids.tolist())
        else:
            join.log_labels(ids.astype(str), y[ids])
            labelled |= set(ids.tolist())
        if random.random() < 0.3:
            random.choice([join.close, join.checkpoint, join.counts, list])()
            join = opened(path, make(task))
    both, served, expected = sorted(predicted & labelled), sorted(predicted), join.monitor.empty()
    expected.observe(
        scores[served], time=times[served], group=groups[served], sample_weight=weights[served]
    )
    expected.update(
        y[both], scores[both], time=times[both], group=groups[both], sample_weight=weights[both]
    )
    assert join.monitor == expected
    assert join.counts()[:3] == (len(both), len(predicted - labelled), len(labelled - predicted))
    join.close()


def test_coverage_expiry_and_a_repeat_after_expiry(store):
    now, template = T0, ss.BinaryMetrics(pos_label="fraud")

    def reopened(**options):
        monitor = ss.Monitor(template, "1h", "2d", clock=lambda: now)
        return ss.LabelJoin(store, monitor, **options)

    with reopened(wait="5d") as join:
        join.log_predictions(["a", "b", "'); DROP TABLE entries; --", "d"], [0.9, 0.1, 0.2, 0.3])
        join.log_labels(["a", "stray", "early"], ["fraud", "ok", "ok"])
        join.log_labels("a", "ok")
        assert (join.monitor.coverage("1h"), join.monitor.total().tp()) == (0.25, 1)
    now += 4 * 86_400
    with reopened() as join:  # The file remembers its wait.
        join.log_predictions(["later", "early"], [0.5, 0.1])
        join.checkpoint()
        assert join.counts() == (2, 4, 1, 0, 0, 1, 0)
        now += 2 * 86_400
        join.checkpoint()
        assert join.counts() == (2, 1, 0, 3, 1, 1, 0)
        join.log_predictions(["a", "early"], [0.9, 0.1], time=[T0, now - 2 * 86_400])
        join.log_labels(["a", "early"], ["fraud", "ok"])
        assert (join.monitor.total().rows, join.counts()[-2:]) == (2, (3, 1))


def test_replaying_a_recent_log_loses_no_pair(store):
    start, monitor = time.time() - 30 * 86_400, ss.Monitor(ss.BinaryMetrics(), "1h", "14d")
    with ss.LabelJoin(store, monitor, wait="7d") as join:
        for day in range(30):
            join.log_predictions(day, 0.5, time=start + day * 86_400)
            join.checkpoint()
        join.log_labels(np.arange(30), np.arange(30) % 2)
    assert monitor.rows == 30


def test_bad_input_is_refused_before_it_is_stored(store):
    with opened(store) as join:
        join.log_labels([1], [0])
        for call, message in [
            (lambda: join.log_labels([2], [-1]), "third label"),
            (lambda: join.log_labels([2.0], [1]), "an id must be"),
            (lambda: join.log_labels(2, [1, 1]), "1 ids for 2 rows"),
            (lambda: join.log_predictions([2], [np.nan]), "NaN"),
            (lambda: join.log_predictions([2], [0.5], time=T0 * 1000), "milliseconds"),
        ]:
            with pytest.raises(ValueError, match=message):
                call()
        assert join.counts() == (0, 0, 1, 0, 0, 0, 0)
    with pytest.raises(ValueError, match="score_type"):
        opened(store, ss.BinaryMetrics(score_type="logit"))
    with pytest.raises(RuntimeError, match="closed"):
        join.log_labels([3], [1])


def test_ids_are_the_same_however_they_are_written(store):
    name = uuid.uuid4()
    predicted = [7, 2**63 - 1, 2**63, -(2**63), 10**30, name, "07", "é\0\ud800", ""]
    with opened(store) as join:
        for one in predicted:
            join.log_predictions([one], [0.9])
        join.log_labels([str(one) for one in predicted], [1] * len(predicted))
        join.log_labels(["7.0", "+7", "é", "-0"], [1] * 4)
        assert join.counts()[:3] == (len(predicted), 0, 4)
        join.log_predictions([2**64 - 1, 5], [0.9, 0.9])
        join.log_labels(np.array([2**64 - 1, 5], np.uint64), 1)
        assert join.counts()[:3] == (len(predicted) + 2, 0, 4)
        for ids, shown in (([name.bytes], "b.* at row 0"), (np.array([1, np.nan]), "NaN at row 1")):
            with pytest.raises(ss.InputError, match=f"ids has {shown}"):
                join.log_labels(ids, 1)


@pytest.mark.parametrize("task", TASKS)
def test_rows_that_come_with_their_labels_go_through_the_store(store, task):
    (y, scores), times = sample(task, 40), T0 + 600 * np.arange(40)
    hard = scores.argmax(axis=1) if task == "multiclass" else scores > 0.3
    writer, reader = opened(store, make(task)), ss.LabelJoin(store)
    expected = writer.empty_monitor()
    for monitor in (expected, writer.monitor):
        monitor.update(y[:10], scores[:10], time=times[:10], group={"country": "fr"})
        monitor.update(y[10:20], scores[10:20], y_pred=hard[10:20], time=times[10:20])
        monitor.update(y[:5], y_pred=hard[:5], time=times[:5], sample_weight=np.arange(5))
        monitor.observe(scores[:30], time=times[:30])
        monitor.merge(expected.empty().update(y[20:30], scores[20:30], time=times[20:30]))
    for _ in range(2):
        writer.log_rows(range(10), y[30:], scores[30:], time=times[30:])
    expected.observe(scores[30:], time=times[30:]).update(y[30:], scores[30:], time=times[30:])
    assert reader.monitor == writer.monitor == expected
    assert reader.monitor.grouped_by == ("country",)
    assert reader.counts() == ss.JoinCounts(joined=10, duplicates=10)


def test_a_monitor_that_is_logged_again_counts_once(store):
    with opened(store) as join:
        part = join.empty_monitor().update([0, 1], [0.2, 0.9], group="fr")
        for name in ("monday", "tuesday", "monday"):
            join.log_monitor(name, part)
        join.log_predictions("monday", 0.5)
        assert (join.monitor.total("fr").rows, join.counts()) == (4, (0, 1, 0, 0, 0, 1, 0))
        for other, message in [
            (ss.Monitor(ss.BinaryMetrics()), "step"),
            (ss.Monitor(ss.BinaryMetrics(threshold=0.1), "1h"), "threshold"),
            (part.empty().update(-1, 0.5), "negative label"),
        ]:
            with pytest.raises(ValueError, match=message):
                join.log_monitor("wednesday", other)


def test_a_confusion_matrix_alone_can_be_kept(store):
    (y, scores), template = sample("multiclass", 50), make("multiclass", ranking=False, top_k=2)
    with opened(store, template) as join:
        join.log_predictions(range(25), scores[:25])
        join.log_labels(range(25), y[:25])
        join.log_rows(range(25, 50), y[25:], scores[25:])
        assert join.monitor.total() == template.update(y, scores)


@pytest.mark.parametrize("labels_first", [False, True])
def test_one_label_serves_every_model_that_scored_the_id(store, labels_first):
    (y, new), old, ids = sample("binary", 60), sample("binary", 60, seed=1)[1], np.arange(60)
    country = np.array(["fr", "jp"])[ids % 2]
    with opened(store) as join:
        steps = [
            lambda: join.log_predictions(ids, old, model="v1", group={"country": country}),
            lambda: join.log_labels(ids, y),
            lambda: join.log_predictions(ids, new, model=["v2"] * 60, group={"country": country}),
            lambda: join.log_predictions(0, 0.5, model="v2", group={"country": "fr"}),
        ]
        for step in [steps[1], *steps] if labels_first else steps:
            step()
            join.counts()
        assert join.monitor.grouped_by == ("model", "country")
        assert join.monitor.total("v1") == ss.BinaryMetrics().update(y, old)
        assert join.monitor.total(("v2", "jp")) == ss.BinaryMetrics().update(y[1::2], new[1::2])
        assert join.counts() == (120, 0, 0, 0, 0, 1 + 60 * labels_first, 0)
        with pytest.raises(ValueError, match="grouped by model, country and the other by model"):
            join.log_predictions(0, 0.5, model="v3", group={"city": "Oslo"})


def test_a_second_model_can_come_to_a_store_that_named_none(store):
    old, reader, fr = opened(store), ss.LabelJoin(store), {"country": "fr"}
    old.log_rows("a", 1, 0.9, group=fr)
    old.checkpoint()
    old.log_predictions("b", 0.1, group=fr)
    assert reader.monitor.groups() == ["fr"]
    opened(store).log_predictions("b", 0.8, group=fr, model="v2")
    old.log_rows("c", 1, 0.9, group=fr)
    opened(store).log_rows("d", 1, 0.9, group=fr)
    old.log_monitor("e", old.empty_monitor().update(1, 0.9, group=fr))
    old.log_labels("b", 1)
    old.correct_labels("a", 0)
    old.checkpoint()
    for monitor in (reader.monitor, ss.LabelJoin(store).monitor):
        assert monitor.grouped_by == ("model", "country")
        found = {key: (m.rows, m.tp()) for key, m in monitor.by_group().items()}
        assert found == {("(no model)", "fr"): (5, 3), ("v2", "fr"): (1, 1)}


@pytest.mark.parametrize(("positive", "stray", "negative"), [(None, -1, 0), ("fraud", "?", "ok")])
def test_a_stray_label_in_one_process_shuts_no_others_out(store, positive, stray, negative):
    first, second = (opened(store, ss.BinaryMetrics(pos_label=positive)) for _ in range(2))
    first.log_rows("stray", stray, 0.5)
    assert second.monitor.rows == 1
    first.checkpoint()
    first.log_predictions(range(200), [0.1] * 200)
    for row in range(200):
        (first, second)[row % 2].log_labels(row, negative)
    assert first.monitor.total().tn() == ss.LabelJoin(store).monitor.total().tn() == 200
    with pytest.raises(ss.InputError, match="third label"):
        first.log_labels(range(1000), [stray] * 1000)


def test_a_batch_of_many_pieces_and_groups(store):
    (y, scores), ids = sample("binary", 30_000), np.random.default_rng(0).permutation(30_000)
    with opened(store) as join:
        join.log_predictions(ids.astype(str), scores[ids], time=T0, group=(ids % 300, ids % 2))
        join.log_labels(np.arange(30_000), y)
        assert join.monitor.total((7, 1)) == ss.BinaryMetrics().update(y[7::300], scores[7::300])
        assert join.counts() == ss.JoinCounts(joined=30_000)


KEYS = st.sampled_from(["fr", "", "1", 1, 0, 2**70])


@given(
    name=st.text() | st.integers() | st.integers().map(str),
    score=st.floats(-0.1, 1.1) | st.floats(0, 1, width=32).map(np.float32) | st.just(np.nan),
    when=st.sampled_from([None, T0 - 5, "2023-01-01", T0 + 5, T0 * 2, "soon"]),
    group=st.none() | KEYS | st.tuples(KEYS, KEYS) | st.fixed_dictionaries({"country": KEYS}),
    model=st.none() | KEYS,
)
def test_the_short_cut_for_one_prediction_changes_no_outcome(
    tmp_path_factory, name, score, when, group, model
):
    def outcome(ids, scores):
        monitor = ss.Monitor(ss.BinaryMetrics(), clock=lambda: T0)
        join = ss.LabelJoin(tmp_path_factory.mktemp("join") / "db", monitor)
        join._member._upkeep.start = list  # The parcel stays in the inbox.
        try:
            join.log_predictions(ids, scores, time=when, group=group, model=model)
        except ss.InputError as error:
            return error.code
        ledger = join._member.ledger()
        parcels = ledger.take([1])
        return parcels, ledger.notes().grouped_by

    assert outcome(name, score) == outcome(np.array([name], object), np.array([score]))
