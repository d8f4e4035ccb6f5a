"""An accumulator for each group."""

import datetime as dt

import numpy as np
import pytest
from support import TASKS, make, sample

import streamscore as ss


@pytest.mark.parametrize("task", TASKS)
def test_groups_equal_their_own_rows_after_any_merge(task):
    (y, scores), keys = sample(task, 90), np.arange(90) % 3
    parts = [
        ss.Grouped(make(task)).update(y[rows], scores[rows], group=keys[rows])
        for rows in (slice(40), slice(40, None))
    ]
    merged = ss.merge(parts)
    assert merged == sum(parts) == ss.from_bytes(merged.to_bytes()) != parts[0]
    assert dict(merged) == {key: make(task).update(y[key::3], scores[key::3]) for key in range(3)}
    assert merged.total() == make(task).update(y, scores)
    assert merged.gauc() == pytest.approx(np.mean([m.roc_auc() for m in merged.values()]))


def test_one_moment_is_one_group_however_it_is_written():
    pandas, groups = pytest.importorskip("pandas"), ss.Grouped(ss.BinaryMetrics())
    tokyo = pandas.Timestamp("2024-01-01 09:00", tz="Asia/Tokyo")
    spellings = [tokyo, dt.date(2024, 1, 1), dt.datetime(2024, 1, 1), np.datetime64("2024-01-01")]
    for key in [*spellings, pandas.Series([tokyo])]:
        groups.update(1, 0.5, group=key)
    assert list(groups) == ["2024-01-01"]
    assert [groups[key].rows for key in spellings] == [5] * 4


def test_hashes_and_ranges_are_keys():
    pandas, groups = pytest.importorskip("pandas"), ss.Grouped(ss.BinaryMetrics())
    keys = {"user": np.array([2**64 - 1], np.uint64), "age": pandas.cut([30], [18, 65])}
    groups.update([1], [0.5], group=keys)
    assert list(ss.from_bytes(groups.to_bytes())) == [(2**64 - 1, "(18, 65]")]


@pytest.mark.parametrize("rows", [1, 3, 4])
def test_a_tuple_is_one_key_of_several_parts_at_any_batch_size(rows):
    key = ("a", "b", "c", "d")
    groups = ss.Grouped(ss.BinaryMetrics()).update(*sample("binary", rows), group=key)
    assert {key: m.rows for key, m in groups.items()} == {key: rows}


def test_mistakes_are_refused_whole():
    groups, rows = ss.Grouped(ss.BinaryMetrics(), max_groups=2), ([0, 1, 0, 1], [0.5] * 4)
    for key, message in [
        (["a", "b", "c", "c"], "max_groups"),
        (["a", None, "a", "a"], "give missing ones a name"),
    ]:
        with pytest.raises(ValueError, match=message):
            groups.update(*rows, group=key)
    assert groups == groups.empty() != ss.Grouped(ss.MulticlassMetrics(3))
    with pytest.raises(TypeError, match="cannot merge"):
        groups.merge(ss.BinaryMetrics())


def named(column):
    pandas, polars = pytest.importorskip("pandas"), pytest.importorskip("polars")
    yield from ({column: [1, 2]}, pandas.DataFrame({column: [1, 2]}))
    yield from (pandas.Series([1, 2], name=column), polars.Series(column, [1, 2]))


@pytest.mark.parametrize("kind", [ss.Grouped, ss.Monitor])
def test_unlike_groupings_neither_merge_nor_resume(kind):
    def grouped(group):
        return kind(ss.BinaryMetrics()).update([0, 1], [0.2, 0.9], group=group)

    for city, device in zip(named("city"), named("device"), strict=True):
        state = ss.from_bytes(grouped([1, 2]).merge(grouped(city)).to_bytes())
        assert state.grouped_by == ("city",)
        with pytest.raises(ValueError, match="grouped by city and the other by device"):
            state.merge(grouped(device))
        with pytest.raises(ValueError, match="grouped by city and the other by device"):
            state.update([0, 1], [0.2, 0.9], group=device)
        assert state.update(1, 0.5, group=1).merge(grouped({"City": [1, 2]})).total().rows == 7


def test_a_label_join_remembers_its_grouping(tmp_path):
    def opened():
        return ss.LabelJoin(tmp_path / "db", ss.Monitor(ss.BinaryMetrics()))

    join = opened()
    join.log_predictions("a", 0.5, group={"city": "Oslo"})
    with opened() as join, pytest.raises(ValueError, match="grouped by city"):
        join.log_predictions("b", 0.5, group={"device": "phone"})
