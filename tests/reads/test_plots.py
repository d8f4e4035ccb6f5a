"""What the plots draw."""

import numpy as np
import pytest
from support import TASKS, make, sample

import streamscore as ss

Figure = pytest.importorskip("matplotlib.figure").Figure
from streamscore import plots  # noqa: E402

OVERLAYS = [
    plots.roc,
    plots.precision_recall,
    plots.reliability,
    plots.score_distribution,
    plots.threshold_metrics,
]


def draw(plot, *arguments, **options):
    ax = Figure().subplots()
    assert plot(*arguments, ax=ax, **options) is ax
    ax.figure.draw_without_rendering()
    return ax


def legend(ax):
    return [text.get_text() for text in ax.get_legend().get_texts()]


@pytest.mark.parametrize("plot", [*OVERLAYS, plots.confusion_matrix])
@pytest.mark.parametrize("task", TASKS)
@pytest.mark.parametrize("rows", [0, 1, 200])
def test_every_plot_draws_every_task(plot, task, rows):
    assert draw(plot, make(task).update(*sample(task, rows))).get_ylabel()


@pytest.mark.parametrize("plot", OVERLAYS)
def test_models_overlay_under_their_literal_names(plot):
    models = {name: make("binary").update(*sample("binary", 99)) for name in ("_old", r"$\new$")}
    ax = draw(plot, models)
    ticks = [text.get_text() for text in ax.get_yticklabels()]
    assert [
        text.split(" (")[0] for text in (ticks if plot is plots.score_distribution else legend(ax))
    ] == [" _old", r"\$\new\$"]


def test_curves_show_the_accumulators_points():
    m = make("binary").update(*sample("binary", 300))
    fpr, tpr = draw(plots.roc, m).lines[0].get_data()
    assert (np.diff(fpr) * tpr[1:]).sum() == pytest.approx(m.roc_auc())
    recall, precision = draw(plots.precision_recall, m).lines[0].get_data()
    assert -np.diff(recall) @ precision[:-1] == pytest.approx(m.average_precision())
    cells = [text.get_text() for text in draw(plots.confusion_matrix, m).texts]
    assert cells == list(map(str, m.confusion_matrix().ravel()))


def test_a_hundred_classes_name_only_the_worst():
    m = make("multiclass", 100).update(*sample("multiclass", 3000, classes=100))
    names = legend(draw(plots.roc, m))
    assert names[0].startswith(f"{m.roc_auc(None).argmin()} (")
    assert names[5:] == ["95 better ones"]


def test_rare_events_get_logarithmic_axes(rng):
    y = rng.random(50_000) < 0.002
    m = ss.BinaryMetrics().update(y, np.exp(rng.normal(y - 8.0)))
    assert draw(plots.roc, m).get_xscale() == "log"
    assert draw(plots.score_distribution, m).get_xscale() == "logit"
    assert draw(plots.reliability, m).get_xlim()[1] < 0.05


def test_history_has_a_band():
    monitor = ss.Monitor(ss.BinaryMetrics(), "1h").update(
        *sample("binary", 500), time=np.arange(500) * 36
    )
    ax = draw(plots.history, monitor, "f1")
    assert list(ax.lines[0].get_ydata()) == list(monitor.history()["f1"])
    assert legend(ax) == ["f1", "95% interval"]


def test_a_class_in_an_axis_title_stays_text():
    monitor = ss.Monitor(make("multiclass", names=[r"$\new$", "b", "c"]), "1h")
    monitor.update(*sample("multiclass", 99), time=0)
    assert draw(plots.history, monitor, r"f1/$\new$").get_ylabel() == r"f1/\$\new\$"


def test_history_marks_an_estimate_as_one():
    y, scores = sample("binary", 500)
    reference = ss.BinaryMetrics().update(y, scores)
    monitor = ss.Monitor(ss.BinaryMetrics(), "1h").observe(scores, time=np.arange(500) * 36)
    ax = draw(plots.history, monitor, "estimated_f1", reference=reference)
    table = monitor.history("estimated_f1", reference=reference)
    assert list(ax.lines[0].get_ydata()) == list(table["estimated_f1"])
    assert ax.lines[0].get_linestyle() == "--"
    assert legend(ax) == ["f1, estimated without labels", "95% interval"]


def test_plots_call_classes_by_their_names():
    m = make("multiclass", names=["cat", "dog", "owl"]).update(*sample("multiclass", 99))
    assert [text.split()[0] for text in legend(draw(plots.roc, m, classes=[2, "cat"]))] == [
        "owl",
        "cat",
    ]
    binary = make("binary", names=["spam", "ham"], pos_label="spam").update(*sample("binary", 9))
    for subject, names in ((m, ["cat", "dog", "owl"]), (binary, ["ham", "spam"])):
        ticks = draw(plots.confusion_matrix, subject).get_yticklabels()
        assert [tick.get_text() for tick in ticks] == names


def test_a_multiclass_model_shows_its_top_label_unless_classes_are_chosen():
    m = make("multiclass").update(*sample("multiclass", 20_000))
    ax, curve = draw(plots.reliability, m), m.reliability_curve()
    assert legend(ax) == [f"error {m.calibration_error():.4f}"]
    np.testing.assert_allclose(ax.lines[0].get_data(), [curve.predicted, curve.observed])
    chosen = legend(draw(plots.reliability, m, classes=[0, 2]))
    assert [text.split(" (")[0] for text in chosen] == ["0", "2"]


def test_rare_events_show_their_miscalibration_and_lift_the_precision_curve(rng):
    chances = np.exp(rng.normal(-7, 1.3, 300_000))
    y, scores = rng.random(300_000) < chances, chances / 10
    scores[:30] = np.linspace(0.1, 1, 30)  # These few used to fill the groups of equal width.
    m = ss.BinaryMetrics().update(y, scores)
    ax = draw(plots.reliability, m)
    predicted, observed = ax.lines[0].get_data()
    assert (ax.get_xscale(), ax.get_yscale()) == ("logit", "logit")
    assert np.count_nonzero(observed > 4 * predicted) >= 7
    assert legend(ax) == [f"{y.sum()} positives, {scores.sum():.0f} predicted"]
    mirrored = draw(plots.reliability, ss.BinaryMetrics().update(~y, 1 - scores))
    assert len(mirrored.lines[0].get_xdata()) >= 7

    ax = draw(plots.precision_recall, m)
    assert ax.get_yscale() == "log"
    assert ax.get_ylim()[0] < y.mean() < 10 * ax.get_ylim()[0]


@pytest.mark.parametrize(("window", "title"), [(None, "Day"), ("2d", "Last day of window")])
def test_history_puts_each_day_at_its_date_and_shows_recall(window, title):
    days = np.datetime64("2024-03-29") + np.arange(4)  # Clocks in Paris change on the 31st.
    monitor = ss.Monitor(ss.BinaryMetrics(), "1h", zone="Europe/Paris")
    monitor.update(*sample("binary", 400), time=days.repeat(100) + np.timedelta64(9, "h"))
    ax = draw(plots.history, monitor, every="1d", window=window)
    assert legend(ax) == ["roc_auc", "precision", "recall", "95% interval"]
    assert ax.get_xlabel() == f"{title} (Europe/Paris)"
    hours_ahead = np.array([1, 1, 1, 2], "m8[h]")
    assert list(ax.lines[2].get_xdata()) == list(days - hours_ahead)


def test_long_names_that_differ_only_in_the_middle_stay_apart():
    names = [f"{'x' * 40}{letter}{'y' * 40}" for letter in "abc"]
    m = make("multiclass", names=names).update(*sample("multiclass", 99))
    ticks = {tick.get_text() for tick in draw(plots.confusion_matrix, m).get_yticklabels()}
    assert len(ticks) == 3
    assert max(map(len, ticks)) < 30
