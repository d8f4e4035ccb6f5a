"""How often outliers and changes are found where there are none and where there is one, and how
long that takes. Run this file alone to pass a number of runs.
"""

import dataclasses
import sys

import numpy as np
from finding_cases import DAY, START, Rows, World
from timing import best_time, table

METRICS = ["roc_auc", "average_precision", "f1", "precision", "recall", "accuracy", "log_loss"]
USUAL = World(rows=50_000)
BROKEN_FROM = 60


def like_usual(**changes):
    return dataclasses.replace(USUAL, **changes)


UNCHANGED = {
    "200 groups, 90 days": USUAL,
    "0.3% positives": like_usual(base_rate=0.003),
    "Weights, and positives that look like negatives": like_usual(weighted=True, undetectable=0.2),
    "One group has 90% of the rows": like_usual(giant=True),
    "5 groups": like_usual(groups=5, rows=5_000),
    "100,000 groups, 10 days": like_usual(groups=100_000, days=10, rows=300_000),
    "Multiclass": like_usual(task="multiclass", rows=20_000),
    "Multilabel": like_usual(task="multilabel", rows=20_000),
    "Bursts of 5 rows": like_usual(burst=5, base_rate=0.1),
    "Skill that wobbles by 20% a day": like_usual(groups=5, base_rate=0.3, wobble=0.2),
    "The same, with a correlation of 0.6 between days": like_usual(
        groups=5, base_rate=0.3, wobble=0.2, memory=0.6
    ),
}


def percent(flags):
    return f"{np.mean(flags):.0%}"


def false_findings(runs):
    row = table(
        f"Runs with any outlier / any change, of {runs} with an unchanged model", "Rows", *METRICS
    )
    for name, world in UNCHANGED.items():
        found = np.zeros((len(METRICS), 2, runs), bool)
        for seed in range(runs):
            monitor = Rows(world, seed).monitor()
            groups = monitor.by_group()
            for at, metric in enumerate(METRICS):
                found[at, :, seed] = bool(groups.outliers(metric)), bool(monitor.changes(metric))
        row(name, *(" / ".join(map(percent, each)) for each in found))


def group_with(positives, rows):
    """The one that has about so many from the day on which it breaks."""
    counts = np.bincount(rows.group, rows.y & (rows.day >= BROKEN_FROM))
    return int(abs(counts - positives).argmin())


def true_findings(runs):
    row = table(
        f"One of 200 groups loses all skill for the last 30 of 90 days, in {runs} runs",
        "Its positives in those days",
        "First outlier of those days",
        "First by `worst`",
        "First change",
        "Dated within 2 days",
    )
    for positives in (10, 20, 40, 80, 160):
        outcomes = []
        for seed in range(runs):
            rows = Rows(like_usual(rows=100_000, base_rate=0.05), seed)
            broken = group_with(positives, rows)
            monitor = rows.monitor(1.0 - (rows.group == broken) * (rows.day >= BROKEN_FROM))
            groups, changes = monitor.by_group("30d"), monitor.changes()[:1]
            is_outlier = [outlier.group for outlier in groups.outliers()[:1]] == [broken]
            is_change = [change.group for change in changes] == [broken]
            is_dated = is_change and abs(changes[0].time - START - BROKEN_FROM * DAY) <= 2 * DAY
            outcomes.append((is_outlier, groups.worst()[0][0] == broken, is_change, is_dated))
        row(positives, *map(percent, zip(*outcomes, strict=True)))


def seconds():
    row = table(
        "Seconds to search, with one broken group",
        "Groups",
        "Days",
        "Rows",
        "Outliers, ROC-AUC",
        "Outliers, F1",
        "Changes, ROC-AUC",
        "Changes, F1",
    )
    for groups, days, count in [(200, 90, 10**6), (1000, 365, 3 * 10**6), (10**5, 10, 2 * 10**6)]:
        rows = Rows(World(groups=groups, days=days, rows=count), seed=0)
        monitor = rows.monitor(1.0 - (rows.group == 1) * (rows.day >= days // 2))
        times = [
            best_time(lambda search=search, metric=metric: search(metric))[0]
            for search in (monitor.by_group().outliers, monitor.changes)
            for metric in ("roc_auc", "f1")
        ]
        row(groups, days, count, *times)


def run(runs=100):
    false_findings(runs)
    true_findings(runs)
    seconds()


if __name__ == "__main__":
    run(*map(int, sys.argv[1:]))
