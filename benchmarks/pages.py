"""How long it takes to make a page, and how large it is."""

from functools import partial

import numpy as np
from timing import best_time, table

import streamscore as ss

rng = np.random.default_rng(0)
LOGITS = ss.BinaryMetrics(score_type="logit")


def binary_rows(rows):
    logits = rng.normal(-2, 2, rows)
    return rng.random(rows) < 1 / (1 + np.exp(-logits)), logits


def comparison(rows):
    y, logits = binary_rows(rows)
    scores = {"new": logits, "old": logits + rng.normal(0, 0.5, rows)}
    return ss.Comparison(LOGITS, list(scores)).update(y, scores)


def classes(count, rows):
    y, logits = rng.integers(count, size=rows), rng.normal(size=(rows, count))
    logits[np.arange(rows), y] += 4
    return ss.MulticlassMetrics(count, score_type="logit").update(y, logits)


def groups(count, rows):
    return ss.Grouped(LOGITS).update(*binary_rows(rows), group=rng.integers(count, size=rows))


def year(count, rows):
    days = np.datetime64("2024-01-01") + np.sort(rng.integers(365, size=rows))
    monitor = ss.Monitor(LOGITS, "1d", "400d")
    return monitor.update(*binary_rows(rows), time=days, group=rng.integers(count, size=rows))


STATES = {
    "1,000 rows": lambda: LOGITS.copy().update(*binary_rows(1000)),
    "10M rows": lambda: LOGITS.copy().update(*binary_rows(10_000_000)),
    "Two models, 1M rows": lambda: comparison(1_000_000),
    "300 classes, 30,000 rows": lambda: classes(300, 30_000),
    "100,000 groups, 2M rows": lambda: groups(100_000, 2_000_000),
    "365 days of 200 groups, 1M rows": lambda: year(200, 1_000_000),
}


def run():
    row = table("Making a page", "State", "Seconds", "MB")
    for name, make in STATES.items():
        seconds, page = best_time(partial(ss.page, make()), most=5)
        row(name, seconds, len(page.html.encode()) / 1e6)
