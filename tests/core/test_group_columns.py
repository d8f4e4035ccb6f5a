"""Groups in shared columns give what an accumulator for each would, by every route."""

import gc
import itertools
import tracemalloc

import numpy as np
import pytest
import support
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics as sk
from support import TASKS, make, sample, tiny_limits

import streamscore as ss
from streamscore.metrics.table import METRICS


def every_name(template):
    names = [f"top_{k}_accuracy" for k in template.settings.top_k]
    for metric in METRICS.values():
        suffixes = ("", "_macro", "_micro", "_weighted", "/1", "_micro_without_0")
        for name, suffix in itertools.product(metric.example_names, suffixes):
            try:
                names += template.metric_names(name + suffix)
            except ValueError:
                continue
    return names


def assert_lines_are_the_groups(groups, names, level=0.9):
    table = groups.table(names, level=level)
    assert table["group"].tolist() == list(groups)
    for line, m in enumerate(groups.values()):
        expected = {"rows": m.rows} | {name: m.read(name) for name in names}
        for name in names:
            if m.describe(name).has_interval:
                lower, upper = m.confidence_interval(name, level)
                expected |= {f"{name}_ci_lower": lower, f"{name}_ci_upper": upper}
        found = {name: column[line] for name, column in table.items() if name != "group"}
        assert found == pytest.approx(expected, nan_ok=True, rel=1e-9, abs=1e-9)


@pytest.mark.filterwarnings("ignore::streamscore.BinningWarning")
@given(support.rows(), st.sampled_from(["auto", None, 3, 8]), st.booleans(), st.randoms())
def test_any_batches_merges_and_saves_leave_each_group_its_own_rows(data, max_bins, tiny, random):
    template = data.accumulate(slice(0), max_bins=max_bins)
    keys = np.array([random.choice([0, 0, 0, 1, 2, 7]) for _ in data.y])
    cuts = sorted(random.choices(range(len(keys) + 1), k=5))
    with tiny_limits(tiny):
        groups = ss.Grouped(template)
        for rows in np.split(np.arange(len(keys)), cuts):
            part = random.choice([groups, groups.empty()])
            weights = None if data.weights is None else data.weights[rows]
            part.update(data.y[rows], data.scores[rows], sample_weight=weights, group=keys[rows])
            if part is not groups:
                groups.merge(ss.from_bytes(part.to_bytes()))
            random.choice([len, dict, ss.Grouped.total])(groups)
        expected = {
            key: data.accumulate(keys == key, max_bins=max_bins) for key in set(keys.tolist())
        }
        assert dict(groups) == {key: m for key, m in expected.items() if m.rows}
        assert groups.total() == data.accumulate(max_bins=max_bins)
        assert_lines_are_the_groups(groups, template.metric_names())


@pytest.mark.filterwarnings("ignore::streamscore.BinningWarning")
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("score_type", ["probability", "logit"])
@pytest.mark.parametrize("task", TASKS)
def test_the_table_has_every_metric_of_groups_of_every_size(task, score_type, weighted, rng):
    sizes = [1, 1, 2, 3, 9, 10, 11, 40, 45, 500, 2000]
    keys = rng.permutation(np.arange(len(sizes)).repeat(sizes))
    y, scores = sample(task, len(keys))
    scores = np.where((keys == 7).reshape(-1, *[1] * (scores.ndim - 1)), scores[0], scores)
    options = {"top_k": 2} if task == "multiclass" else {}
    template = make(task, score_type=score_type, max_bins=1024, **options)
    weights = rng.exponential(size=len(keys)) * 10.0 ** (-70 * (keys == 4)) if weighted else None
    groups = ss.Grouped(template).update(y, scores, group=keys, sample_weight=weights)
    assert_lines_are_the_groups(groups, every_name(template))
    for key, report in groups.reports().items():
        assert report == pytest.approx(groups[key].report(per_class=False), nan_ok=True)


def test_the_worst_of_the_larger_groups():
    groups = ss.Grouped(ss.BinaryMetrics()).update(
        [1, 0, 1, 1, 0], [0.1, 0.2, 0.1, 0.9, 0.5], group=list("aabbb")
    )
    assert (groups.worst(n=1), groups.worst(n=1, min_rows=3)) == ([("a", 0.0)], [("b", 0.5)])


def test_no_groups_make_an_empty_table():
    groups = ss.Grouped(ss.BinaryMetrics())
    table = groups.table("f1", level=0.95)
    assert list(table) == ["group", "rows", "f1", "f1_ci_lower", "f1_ci_upper"]
    assert not any(map(len, [*table.values(), groups.worst(), groups.reports()]))
    assert np.isnan(groups.gauc())


def test_gauc_weighs_groups_by_rows_by_positives_or_equally(rng):
    (y, scores), keys = sample("binary", 3000), rng.zipf(1.5, 3000) % 200
    weights = rng.exponential(size=3000)
    groups = ss.Grouped(ss.BinaryMetrics()).update(y, scores, group=keys, sample_weight=weights)
    mixed = [keys == key for key in set(keys) if 0 < y[keys == key].mean() < 1]
    aucs = [sk.roc_auc_score(y[rows], scores[rows], sample_weight=weights[rows]) for rows in mixed]
    assert groups.gauc() == pytest.approx(
        np.average(aucs, weights=[weights[r].sum() for r in mixed])
    )
    assert groups.gauc("positives") == pytest.approx(
        np.average(aucs, weights=[weights[r] @ y[r] for r in mixed])
    )
    assert groups.gauc(weights="equal") == pytest.approx(np.mean(aucs))
    with pytest.raises(ValueError, match="weights must be one of"):
        groups.gauc("clicks")


@pytest.mark.parametrize("library", ["pandas", "polars", "pyarrow"])
@pytest.mark.parametrize(
    ("group", "expected"),
    [
        ([3, 1], {"group": [1, 3]}),
        ([2**64 - 1, 1], {"group": [1, 2**64 - 1]}),
        (["b", "a"], {"group": ["a", "b"]}),
        ([1, "1"], {"group": ["1", '"1"']}),
        (
            {"shop": ["b", "a"], "day": [1, 2]},
            {"group": ["a, 2", "b, 1"], "shop": ["a", "b"], "day": [2, 1]},
        ),
        (
            {"rows": ["a", "b"], "day": [1, 2]},
            {"group": ["a, 1", "b, 2"], "group_1": ["a", "b"], "group_2": [1, 2]},
        ),
    ],
)
def test_the_table_makes_a_data_frame_with_the_keys(library, group, expected):
    module = pytest.importorskip(library)
    table = ss.Grouped(ss.BinaryMetrics()).update([0, 1], [0.2, 0.9], group=group).table([])
    frame = module.table(table) if library == "pyarrow" else module.DataFrame(table)
    assert {name: np.asarray(frame[name]).tolist() for name in table} == expected | {"rows": [1, 1]}


def test_many_small_groups_take_little_memory():
    (y, scores), keys = sample("binary", 1_000_000), np.arange(1_000_000) % 250_000
    ss.Grouped(ss.BinaryMetrics()).update(y[:9], scores[:9], group=keys[:9]).gauc()  # Compiles.
    tracemalloc.start()
    groups = ss.Grouped(ss.BinaryMetrics()).update(y, scores, group=keys)
    groups.gauc()
    gc.collect()
    held, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert held < 200 * len(groups) + 32 * len(y)
    assert groups[1234] == ss.BinaryMetrics().update(y[1234::250_000], scores[1234::250_000])
