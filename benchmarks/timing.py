"""Timing, and tables in Markdown."""

import gc
import time


def best_time(work, budget=2.0, most=100):
    """The least seconds that ``work`` takes, and its result. Runs repeat while the budget lasts.

    The first may have to compile, so it is not taken from the budget.
    """
    times = []
    while len(times) < most and (not times or (times[0] < 10 and sum(times[1:]) < budget)):
        gc.collect()
        start = time.perf_counter()
        result = work()
        times.append(time.perf_counter() - start)
    return min(times), result


def batches(size, *arrays):
    """The arrays cut into batches ahead of time, so that slicing is not timed."""
    return [tuple(a[i : i + size] for a in arrays) for i in range(0, len(arrays[0]), size)]


def whole_job(m, parts, read_each=False):
    """Updates, then F1, ROC-AUC and AP. Each part is labels, scores and perhaps weights."""

    def read():
        return (m.f1(), m.roc_auc(), m.average_precision()) if m.settings.ranking else m.f1()

    if len(parts[0]) == 3:
        for y, scores, weights in parts:
            m.update(y, scores, sample_weight=weights)
    else:
        for y, scores in parts:
            m.update(y, scores)
            if read_each:
                read()
    return read()


def figure(value):
    """Three significant digits."""
    if isinstance(value, str):
        return value
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"


def table(title, *header):
    """Print a table's heading, and return a function that prints one of its rows."""

    def row(*cells):
        print("| " + " | ".join(map(figure, cells)) + " |", flush=True)

    print(f"\n### {title}\n")
    row(*header)
    row(*["---"] * len(header))
    return row
