"""A key is one group, whatever holds it."""

import enum
import uuid

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import streamscore as ss

TEXTS = st.text(max_size=4) | st.sampled_from(["", "a", "a\0", "\0a", "\ud800", "None", "1"])
NUMBERS = st.integers(-3, 3) | st.sampled_from(
    [2**63 - 1, -(2**63), 2**63, 2**64 - 1, 2**64, -(2**80)]
)
KEYS = TEXTS | NUMBERS | st.tuples(TEXTS | NUMBERS, TEXTS | NUMBERS)


def add(groups, keys):
    return groups.update(np.ones(len(keys), int), np.full(len(keys), 0.5), group=keys)


def sizes(groups):
    return {key: m.rows for key, m in groups.items()}


@given(st.lists(KEYS, min_size=1, max_size=12))
def test_keys_are_one_group_exactly_when_they_are_equal(keys):
    groups = ss.Grouped(ss.BinaryMetrics())
    for key in keys:
        groups.update(1, 0.5, group=key)
    for kind in (int, str, tuple):
        if alike := [key for key in keys if type(key) is kind]:
            add(groups, alike)
    assert sizes(ss.from_bytes(groups.to_bytes()) + groups) == {
        key: 4 * keys.count(key) for key in keys
    }


def test_a_float_among_large_ids_rounds_none_of_them():
    keys = [2**60, 2**60 + 1, 7.0]
    assert sizes(add(ss.Grouped(ss.BinaryMetrics()), keys)) == dict.fromkeys(keys, 1)


def holders(keys):
    pandas, polars, arrow = map(pytest.importorskip, ("pandas", "polars", "pyarrow"))
    series, array = pandas.Series(keys), arrow.array([keys[0], *keys])[1:]
    yield from (keys, np.array(keys), np.array(keys, object), np.repeat(keys, 2)[::2])
    yield np.array(keys).astype(np.array(keys).dtype.newbyteorder())
    yield from (series, series.astype(object), series.astype("category"), series.convert_dtypes())
    yield from (
        pandas.Index(keys),
        pandas.Categorical(keys),
        series.astype(pandas.ArrowDtype(array.type)),
    )
    yield from (array, array.dictionary_encode(), arrow.chunked_array([array[:5], array[5:]]))
    yield from (arrow.chunked_array([array.dictionary_encode()]), polars.Series(keys))
    if isinstance(keys[0], str):
        yield from (array.cast(arrow.large_string()), array.cast(arrow.string_view()))
        yield from (series.astype("string[python]"), polars.Series(keys, dtype=polars.Categorical))
        yield polars.Series(keys, dtype=polars.Enum(sorted(set(keys))))
    else:
        yield from (np.array(keys, np.int16), np.array(keys, np.float32), list(map(np.int64, keys)))


@pytest.mark.parametrize("distinct", [3, 700])
@pytest.mark.parametrize("spell", [int, "user {}".format, "é{}😀".format])
def test_every_library_holds_the_same_keys(spell, distinct):
    keys = [spell(number % distinct - 1) for number in range(2 * distinct)]
    groups, each = ss.Grouped(ss.BinaryMetrics()), list(holders(keys))
    for held in each:
        add(groups, held)
    assert sizes(groups) == dict.fromkeys(keys, 2 * len(each))
    assert set(map(type, groups)) == {type(keys[0])}


@pytest.mark.parametrize("distinct", [3, 700])
def test_a_missing_key_names_its_row_in_every_library(distinct):
    pandas, polars, arrow = map(pytest.importorskip, ("pandas", "polars", "pyarrow"))
    keys = [*map(str, range(distinct)), None, "0"]
    series, array = pandas.Series(keys), arrow.array(keys)
    for held in (
        keys,
        series,
        series.astype("category"),
        array,
        array.dictionary_encode(),
        polars.Series(keys),
    ):
        with pytest.raises(ss.InputError, match=f"at row {distinct}: a group is"):
            add(ss.Grouped(ss.BinaryMetrics()), held)


def test_text_keys_must_have_the_rows_index():
    pandas = pytest.importorskip("pandas")
    y, keys = pandas.Series([0, 1], [5, 6]), pandas.Series(["a", "b"], [6, 5])
    with pytest.raises(ValueError, match="differ in their index"):
        ss.Grouped(ss.BinaryMetrics()).update(y, y / 2, group=keys)


def test_a_group_joins_only_once_a_row_of_it_counts():
    groups = ss.Grouped(ss.BinaryMetrics(ignore_label=-1))
    groups.update([1, -1, 0, 1], [0.5] * 4, group=list("abcd"), sample_weight=[1, 1, 0, 1])
    assert sizes(add(groups, ["b"])) == {"a": 1, "b": 1, "d": 1}


def test_the_first_row_past_the_cap_is_named():
    groups = add(ss.Grouped(ss.BinaryMetrics(), max_groups=100_000), np.arange(50_000))
    with pytest.raises(ss.InputError, match="has 100000 at row 200000"):
        add(groups, np.arange(150_000).repeat(2))
    assert len(groups) == groups.total().rows == 50_000


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        (tuple(range(40)), "a tuple is one key of several parts"),
        (np.array([5, 2**53 + 1], np.float64), "at row 1: floats this large"),
        (np.array([5, 2**24 + 1], np.float32), "at row 1: floats this large"),
        ([5, 2.0**60], "at row 1: .*convert it to text"),
        ([12.5], "convert it to text"),
    ],
)
def test_keys_that_would_run_together_are_refused(keys, message):
    with pytest.raises(ValueError, match=message):
        add(ss.Grouped(ss.BinaryMetrics()), keys)


def test_enums_uuids_and_levels_are_keys():
    pandas, arrow = map(pytest.importorskip, ("pandas", "pyarrow"))
    country, user = enum.Enum("Country", {"FRANCE": "fr"}, type=str).FRANCE, uuid.UUID(int=7)
    groups = ss.Grouped(ss.BinaryMetrics()).update(1, 0.5, group=country)
    for keys in (
        [country],
        [user],
        arrow.array([user.bytes], arrow.uuid()),
        pandas.MultiIndex.from_tuples([("fr", 1)]),
    ):
        add(groups, keys)
    assert sizes(groups) == {"fr": 2, str(user): 2, ("fr", 1): 1}
