"""Estimates without labels: their speed, their bias, and how often their intervals hold."""

import sys

import numpy as np
from estimate_cases import CASES, T0, binary, multiclass, simulate
from sklearn import metrics
from sklearn.isotonic import IsotonicRegression
from timing import best_time, table

import streamscore as ss
from streamscore.formulas.estimation import reference as fitting

NAMES = ["f1", "roc_auc", "average_precision"]
RUNS = 300
FEWER_RUNS = {"10 classes, logits": 150, "10 classes, 99% accurate": 150, "30 classes": 100}


def isotonic_fit(y, scores):
    """A calibrator for each column of scores."""
    columns = scores.reshape(len(y), -1).T
    truths = [y] if scores.ndim == 1 else [y == position for position in range(len(columns))]
    return [
        IsotonicRegression(out_of_bounds="clip").fit(column, truth)
        for column, truth in zip(columns, truths, strict=True)
    ]


def isotonic_estimate(calibrators, scores):
    """Each row counts as a positive by its calibrated chance, and as a negative by the rest."""
    truth, values = np.repeat([1, 0], len(scores)), []
    for position, column in enumerate(scores.reshape(len(scores), -1).T):
        chances = calibrators[position].predict(column)
        flagged = column >= 0.5 if scores.ndim == 1 else scores.argmax(axis=1) == position
        options = {"sample_weight": np.append(chances, 1 - chances)}
        values.append(
            [
                metrics.f1_score(truth, np.tile(flagged, 2), **options),
                metrics.roc_auc_score(truth, np.tile(column, 2), **options),
                metrics.average_precision_score(truth, np.tile(column, 2), **options),
            ]
        )
    return np.mean(values, axis=0)


def milliseconds(work):
    return best_time(work, budget=1.0)[0] * 1e3


def against_isotonic(row, title, model, rows):
    rng = np.random.default_rng(0)
    (y, before, _), (_, now, _) = model.rows(rng, rows, False), model.rows(rng, rows, True)
    reference = model.template.empty().update(y, before)
    monitor = ss.Monitor(model.template, "1d").observe(now, time=T0)
    calibration, calibrators = ss.Calibration(reference), isotonic_fit(y, before)

    def fit():
        fitting._kept.cache_clear()
        return ss.Calibration(reference).fit(reference.settings, None)

    def estimate():
        found = monitor.estimate("1d", calibration)
        return [(found.read(name), found.confidence_interval(name)) for name in NAMES]

    ours, theirs = milliseconds(estimate), milliseconds(lambda: isotonic_estimate(calibrators, now))
    fits = milliseconds(fit), milliseconds(lambda: isotonic_fit(y, before))
    row(f"{title}, {rows:,} rows", *fits, ours, theirs, f"{theirs / ours:,.0f}x")


def many_windows(row, groups=100, lines=288, rows=500):
    from streamscore.integrations.prometheus import MonitorCollector

    model, rng = binary(), np.random.default_rng(0)
    y, scores, _ = model.rows(rng, lines * rows, True)
    times, group = T0 + 300 * (np.arange(len(y)) // rows), np.arange(len(y)) % groups
    monitor = ss.Monitor(model.template, "5min", "2d").update(y, scores, time=times, group=group)
    names = [f"estimated_{name}" for name in NAMES]
    for kind, reference in (("one reference", monitor.total()), ("a span of 6 h", "6h")):

        def history(reference=reference):
            fitting._kept.cache_clear()
            return monitor.history(names, level=0.95, reference=reference)

        row(f"A history of {lines} lines, {kind}", milliseconds(history))
    for kind, reference in (("without", None), ("with", monitor.by_group())):
        collector = MonitorCollector(monitor, ["1d"], NAMES, estimate_from=reference)
        row(f"A scrape of {groups} groups, {kind} estimates", milliseconds(collector.collect))


def speed():
    row = table(
        "Estimates of F1, ROC-AUC and AP: ms",
        *("Reference and window", "Fit", "Isotonic fit"),
        *("Estimate, with intervals", "scikit-learn, without", "Ratio"),
    )
    for rows in (1000, 100_000, 1_000_000):
        against_isotonic(row, "Binary", binary(), rows)
    against_isotonic(row, "10 classes", multiclass(10), 100_000)
    many_windows(table("Many estimates of those three, with intervals", "Work", "ms"))


def coverage(cases=CASES):
    row = table(
        "The mean error, and how often the 95% interval held",
        *("Case", "Reference / window", "Accuracy", "F1", "ROC-AUC", "AP"),
    )
    for case in cases:
        errors, covered = simulate(case, FEWER_RUNS.get(case, RUNS))
        means = zip(errors.mean(axis=0), covered.mean(axis=0), strict=True)
        sizes = " / ".join(f"{rows:,}" for rows in CASES[case][1:])
        row(case, sizes, *(f"{error:+.3f}, {share:.1%}" for error, share in means))


def run():
    speed()
    coverage()


if __name__ == "__main__":
    for part in sys.argv[1:] or ["run"]:
        {"run": run, "speed": speed, "coverage": coverage}[part]()
