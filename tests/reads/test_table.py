"""What holds for every entry of the table of metrics, and what a new entry gets for free."""

import itertools

import numpy as np
import pytest
import support
from support import TASKS, sample

import streamscore as ss
from streamscore.formulas.confusion import ratio
from streamscore.metrics.metric import Metric, Needs
from streamscore.metrics.table import METRICS


def make(task, **options):
    return support.make(task, **options, **({"top_k": 2} if task == "multiclass" else {}))


def names(task):
    """Every name of a metric, of its averages and of one class."""
    found = []
    endings = (
        "",
        "_macro",
        "_micro",
        "_weighted",
        "_samples",
        "/1",
        "_without_0",
        "_micro_over_0_and_2",
    )
    for metric in METRICS.values():
        for name, ending in itertools.product(metric.example_names, endings):
            try:
                found += make(task).metric_names(name + ending)
            except ValueError:
                continue
    return found


CASES = [(task, name) for task in TASKS for name in names(task)]
every_metric = pytest.mark.parametrize(("task", "name"), CASES)


def test_no_entry_escapes_these_tests():
    tested = {make(task).describe(name).metric.name for task, name in CASES}
    assert tested == set(METRICS)


@every_metric
def test_order_sharding_and_weights_as_repeats_change_nothing(task, name, rng):
    (y, scores), repeats = sample(task, 120), rng.integers(0, 4, 120)
    expected = make(task).update(y, scores, sample_weight=repeats).read(name)
    rows = rng.permutation(np.arange(120).repeat(repeats))
    shards = [make(task).update(y[part], scores[part]) for part in np.array_split(rows, 3)]
    assert ss.from_bytes(ss.merge(shards).to_bytes()).read(name) == pytest.approx(expected)


@every_metric
def test_only_a_count_follows_the_scale_of_the_weights_or_exists_without_rows(task, name):
    y, scores = sample(task, 120)
    plain = make(task).update(y, scores)
    scaled = make(task).update(y, scores, sample_weight=np.full(120, 0.3))
    is_count = plain.describe(name).metric.is_count
    assert scaled.read(name) == pytest.approx(plain.read(name) * (0.3 if is_count else 1))
    np.testing.assert_equal(make(task).read(name), 0.0 if is_count else np.nan)


@every_metric
def test_the_direction_says_which_of_two_models_is_better(task, name):
    good, bad = (make(task).update(*sample(task, 3000, separation=gap)) for gap in (2.5, -0.1))
    if "calibration" in name:  # Separation alone does not improve it.
        y, scores = sample(task, 3000)
        good = make(task).update(y, np.eye(3)[y] if task == "multiclass" else y * 1.0)
        bad = make(task).update(y, scores)
    about = good.describe(name)
    if about.best_at_one:
        bad = make(task).update(y, scores**3)
        assert good.read(name) == pytest.approx(1)
    else:
        assert (good.read(name) > bad.read(name)) == about.higher_is_better
    assert about.merit(good.read(name)) > about.merit(bad.read(name))


@every_metric
def test_bounds_and_intervals_hold_the_value_or_are_refused(task, name):
    rows = sample(task, 2000)
    exact, coarse = make(task).update(*rows), make(task, max_bins=256).update(*rows)
    about = coarse.describe(name)
    for offered, ends in [
        (about.has_bounds, coarse.bounds),
        (about.has_interval, exact.confidence_interval),
    ]:
        if offered:
            lower, upper = ends(name)
            assert lower < exact.read(name) < upper
        else:
            with pytest.raises(ValueError, match=r"no (bounds|interval) for"):
                ends(name)


def test_every_name_and_alias_is_also_a_method():
    m = make("multilabel").update(*sample("multilabel", 50))
    for metric in METRICS.values():
        for name in (
            () if metric.has_argument or metric.is_count else (metric.name, *metric.aliases)
        ):
            assert getattr(m, name)() == m.read(name) == m.read(metric.name)


def test_the_smallest_weights_give_the_same_losses():
    y, scores = sample("binary", 50)
    tiny = ss.BinaryMetrics().update(y, scores, sample_weight=np.full(50, 5e-324))
    plain = ss.BinaryMetrics().update(y, scores)
    assert (tiny.log_loss(), tiny.brier_score()) == pytest.approx(
        (plain.log_loss(), plain.brier_score())
    )


def test_weights_far_apart_lose_no_count():
    scores, weights = np.eye(3) * 0.7 + 0.1, [1e17, 1, 1]
    m = ss.MulticlassMetrics(3).update([0, 1, 2], scores, sample_weight=weights)
    assert m.tn().tolist() == [2, 1e17, 1e17]
    assert ss.from_bytes(m.for_class(0).to_bytes()) == m.for_class(0)
    binary = ss.BinaryMetrics().update(
        [0, 0, 1, 1], [0.9, 0.1, 0.8, 0.2], sample_weight=[1e17, 1, 1e17, 3]
    )
    assert binary.at_threshold(0.5).confusion_matrix().tolist() == [[1, 1e17], [3, 1e17]]


def test_one_formula_and_one_entry_reach_every_interface(monkeypatch, tmp_path):
    def false_omission_rate(c):
        return ratio(c.fn, c.fn + c.tn)

    entry = Metric(
        "omitted",
        false_omission_rate,
        Needs.COUNTS,
        higher_is_better=False,
        reported=TASKS,
    )
    monkeypatch.setitem(METRICS, entry.name, entry)

    y, scores = [0, 1, 1, 1, 1] * 40, [0.1, 0.2, 0.3, 0.4, 0.9] * 40
    monitor = ss.Monitor(ss.BinaryMetrics()).update(y, scores, group="fr")
    assert monitor.total().read("omitted") == monitor.total().report()["omitted"] == 0.75
    assert monitor.by_group().worst("omitted") == [("fr", 0.75)]
    assert monitor.history(["omitted"], level=0.95)["omitted_ci_lower"][0] > 0.65
    assert ss.Alert(monitor, "omitted", "1h", ceiling=0.5).check()[0].state == "firing"

    prometheus = pytest.importorskip("streamscore.integrations.prometheus")
    families = prometheus.MonitorCollector(monitor, metrics=["omitted"], by_group=False).collect()
    exported = {family.name: [entry.value for entry in family.samples] for family in families}
    assert exported["streamscore_value"] == [0.75]
    assert len(exported["streamscore_confidence_bound"]) == 2

    commands = pytest.importorskip("streamscore.cli.commands")
    from click.testing import CliRunner

    text = "y,p\n" + "".join(f"{label},{score}\n" for label, score in zip(y, scores, strict=True))
    words = ["eval", "-", "--label=y", "--score=p", "--json", "--require=omitted<0.5"]
    result = CliRunner().invoke(commands.streamscore, words, text)
    assert (result.exit_code, '"omitted": 0.75' in result.stdout) == (1, True)
