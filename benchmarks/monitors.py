"""Monitors."""

import datetime as dt
import tracemalloc

import numpy as np
import shapes
from river import metrics, utils
from timing import batches, best_time, table

import streamscore as ss

T0 = 1_700_000_000 // 86_400 * 86_400


def monitor():
    return ss.Monitor(ss.BinaryMetrics(), "5min", "2d")


def in_batches(row, rows, groups, text):
    y, p, _ = shapes.binary("balanced", rows)
    group = np.random.default_rng(0).integers(0, groups, rows)
    group = np.array([f"g{i}" for i in range(groups)])[group] if text else group
    parts = batches(10_000, y, p, T0 + np.arange(rows) / 2000, group)

    def job():
        m = monitor()
        for labels, scores, times, keys in parts:
            m.update(labels, scores, time=times, group=keys)
        return m.window("1h").roc_auc()

    kind = "named" if text else "numbered"
    row(
        f"Batches of 10,000 over {groups:,} {kind} groups",
        f"{rows / best_time(job)[0] / 1e6:.1f}M rows/s",
    )


def single_events(row):
    y, p, _ = shapes.binary("balanced", 100_000)
    times = [dt.datetime(2024, 1, 1) + dt.timedelta(seconds=i / 10) for i in range(len(y))]
    events = list(zip(y.astype(bool).tolist(), p.tolist(), times, strict=True))

    def ours():
        m = monitor()
        for label, score, time in events:
            m.update(label, score, time=time)
        return m.window("1h").roc_auc(), m.window("1h").f1()

    def theirs():
        auc, f1 = (
            utils.TimeRolling(m, period=dt.timedelta(hours=1)) for m in (metrics.ROCAUC, metrics.F1)
        )
        for label, score, time in events:
            auc.update(label, score, t=time)
            f1.update(label, score >= 0.5, t=time)
        return auc.get(), f1.get()

    mine, river = (best_time(job)[0] / len(y) * 1e6 for job in (ours, theirs))
    row("Single events", f"{mine:.2f} µs, {river / mine:.1f}x river's `TimeRolling`")


def polling(row):
    m, polls = monitor(), []
    for pane in range(288 + 32):
        m.update(*shapes.binary("balanced", 200_000, pane)[:2], time=T0 + 300 * pane)
        if pane >= 287:
            polls.append(best_time(lambda: m.window("24h").roc_auc(), most=1)[0] * 1e3)
    result = f"{np.median(polls[1:]):.0f} ms (worst {max(polls[1:]):.0f}, first {polls[0]:.0f})"
    row("Polling 24 h of 288 full panes", result)


def thirteen_months(row, daily_bins, days_late=0, groups=10, rows_a_day=48_000):
    group, seconds = np.arange(rows_a_day) % groups, np.arange(rows_a_day) * 86_400 / rows_a_day
    late = np.random.default_rng(0).integers(0, days_late + 1, rows_a_day)

    def filled(days):
        m = ss.Monitor(ss.BinaryMetrics(), "1h", "7d", keep_daily="400d", daily_bins=daily_bins)
        for day in range(days):
            y, p, _ = shapes.binary("balanced", rows_a_day, day)
            m.update(y, p, time=T0 + 86_400 * (day - late) + seconds, group=group).window("1h")
        return m

    filled(30)  # The compiler's memory is not the monitor's.
    tracemalloc.start()
    m = filled(420)
    held, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    lower, upper = m.window("1d", end=T0 + 86_400 * 100, group=0).roc_auc_bounds()
    reading, _ = best_time(lambda: m.history(["roc_auc"], every="1d"), most=1)
    row(
        f"400 days of {groups} groups in {daily_bins:,} bins, labels up to {days_late} days late",
        f"{held / 1e6:.0f} MB, ROC-AUC within ±{(upper - lower) / 2:.4f}, history {reading:.1f} s",
    )


def run():
    row = table("Monitoring", "Work", "Result")
    for groups, text in ((100, False), (100, True), (1000, False)):
        in_batches(row, 5 * 10**6, groups, text)
    single_events(row)
    polling(row)
    for daily_bins, days_late in ((1024, 0), (256, 0), (1024, 60)):
        thirteen_months(row, daily_bins, days_late)
