"""Very many groups and panes: time and memory."""

import gc
import tracemalloc

import numpy as np
import shapes
from timing import batches, best_time, table

import streamscore as ss

T0 = 1_700_000_000 // 86_400 * 86_400


def grouped(rows, groups, text=False, seed=0):
    """A function that fills a new ``Grouped``, and sorts the last rows in."""
    y, scores, _ = shapes.binary("balanced", rows, seed)
    keys = np.random.default_rng(seed).permutation(rows) % groups
    parts = batches(8192, y, scores, np.char.add("user-", keys.astype(str)) if text else keys)

    def fill():
        m = ss.Grouped(ss.BinaryMetrics())
        for labels, some, group in parts:
            m.update(labels, some, group=group)
        m.gauc()
        return m

    return fill


def traced(make):
    """What ``make`` returns, the bytes that this holds, and the most that were held on the way."""
    tracemalloc.start()
    made = make()
    gc.collect()
    held, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    return made, held, peak


def milliseconds(work):
    return f"{best_time(work, budget=1)[0] * 1e3:,.0f} ms"


def operations():
    row = table("100,000 groups of 20 rows", "Work", "Numbers as keys", "Text as keys")
    both = [[grouped(2 * 10**6, 10**5, text, seed)() for seed in (0, 1)] for text in (False, True)]
    saved = {id(m): m.to_bytes() for m, _ in both}
    for work, job in {
        "`gauc`": lambda m, _: m.gauc(),
        "`table` of the usual six metrics": lambda m, _: m.table(),
        "`table` of ROC-AUC and F1, with intervals": lambda m, _: m.table(
            ["roc_auc", "f1"], level=0.95
        ),
        "`worst`": lambda m, _: m.worst(),
        "`total`": lambda m, _: m.total(),
        "Merge two, then `gauc`": lambda m, other: (m + other).gauc(),
        "Save": lambda m, _: m.to_bytes(),
        "Load": lambda m, _: ss.from_bytes(saved[id(m)]),
    }.items():
        row(work, *(milliseconds(lambda job=job, pair=pair: job(*pair)) for pair in both))


def growth():
    row = table(
        "GAUC as the job grows", "Rows", "Groups", "ns per row", "Bytes per group, less its bins"
    )
    for rows, groups in ((2e6, 1e4), (2e7, 1e4), (2e6, 1e5), (2e7, 1e5), (2e6, 1e6), (2e7, 1e6)):
        fill = grouped(int(rows), int(groups))
        seconds = best_time(fill)[0]
        m, held, _ = traced(fill)
        bins = m._stack().bins.tables
        row(
            rows,
            groups,
            seconds / rows * 1e9,
            (held - bins.keys.nbytes - bins.sums.nbytes) / groups,
        )


def full_monitor(groups=1000, panes=2016):
    row = table("A monitor of 1,000 groups and 2,016 panes, with one row in each", "Work", "Result")
    y, scores, _ = shapes.binary("balanced", groups * panes)
    keys = np.array([f"shop-{i}" for i in range(groups)])

    def fill():
        m = ss.Monitor(ss.BinaryMetrics(), "5min", "7d")
        for pane, (labels, some) in enumerate(batches(groups, y, scores)):
            m.update(labels, some, time=T0 + 300 * pane, group=keys)
        m.window("1h")
        return m

    row("Filling it, a pane at a time", milliseconds(fill))
    m, held, peak = traced(fill)
    row("Memory", f"{held / 1e6:.0f} MB, and {peak / 1e6:.0f} MB at the most")
    saved = m.to_bytes()
    row("Save", milliseconds(m.to_bytes))
    row("Load", milliseconds(lambda: ss.from_bytes(saved)))
    row("Every group's last day, `by_group`", milliseconds(lambda: m.by_group("1d").table()))
    each = milliseconds(lambda: [m.window("1d", group=key).roc_auc() for key in m.groups()])
    row("The same, a `window` at a time", each)
    row(
        "`history` of every group by day",
        milliseconds(lambda: m.history(every="1d", by_group=True)),
    )
    row("`history` of every pane", milliseconds(m.history))


def run():
    operations()
    growth()
    full_monitor()
