"""Comparisons and clusters: their cost, their standard errors, and how often they err."""

import sys
import tracemalloc

import numpy as np
from comparison_cases import SECOND_MODELS, delong, equal_models, template
from scipy.special import expit
from timing import batches, best_time, table

import streamscore as ss

MODELS = ["a", "b"]
METRICS = ["roc_auc", "average_precision", "f1", "precision", "accuracy", "log_loss", "brier_score"]
RUNS = 1000
LARGE = 20_000_000


def compared(task, parts, classes=5):
    c = ss.Comparison(template(task, classes), MODELS)
    for y, a, b in parts:
        c.update(y, {"a": a, "b": b})
    return c


def cost():
    row = table(
        "The cost of a comparison",
        *("Work", "Two accumulators, ns per score", "Comparison", "Times as long", "With clusters"),
    )
    jobs = [("binary", 1, LARGE, size) for size in (256, 8192, 1_000_000)]
    jobs += [("multiclass", 10, 2_000_000, 1024), ("multiclass", 1000, 50_000, 256)]
    for task, classes, rows, size in [*jobs, ("multilabel", 16, 1_000_000, 1024)]:
        rng = np.random.default_rng(0)
        y, scores, _ = equal_models(rng, task, np.ones(rows, int), classes)
        columns = y.astype(int), *(each.astype("float32") for each in scores.values())
        users = batches(size, *columns, rng.integers(0, rows // 20, rows))
        parts = [part[:3] for part in users]

        def apart(task=task, classes=classes, parts=parts):
            first, second = template(task, classes), template(task, classes)
            for y, a, b in parts:
                first.update(y, a)
                second.update(y, b)
            return first.roc_auc() - second.roc_auc()

        def together(task=task, classes=classes, parts=parts):
            return compared(task, parts, classes).difference("roc_auc")

        def clustered(task=task, classes=classes, users=users):
            c = ss.Comparison(template(task, classes), MODELS)
            for y, a, b, user in users:
                c.update(y, {"a": a, "b": b}, cluster=user)
            return c.difference("roc_auc")

        times = [best_time(job)[0] * 1e9 / columns[1].size for job in (apart, together, clustered)]
        kind = {"binary": "Binary", "multiclass": f"{classes:,} classes"}.get(task, "16 labels")
        work = f"{kind}, {rows:,} rows, batch {size:,}"
        row(work, *times[:2], f"{times[1] / times[0]:.1f}x", f"{times[2] / times[0]:.1f}x")


def standard_errors(rows=LARGE):
    row = table(
        f"ROC-AUC's standard error on {rows:,} rows",
        *(
            "Second model",
            "Positives",
            "Classes apart, in deviations",
            "Exact DeLong",
            "Ours over that",
            "Peak MB",
            "Times as fast",
        ),
    )
    cases = [(name, 0.3, 1.5) for name in SECOND_MODELS]
    cases += [("Independent noise", 0.001, 1.5), ("Independent noise", 0.3, 8)]
    for name, positives, separation in cases:
        rng = np.random.default_rng(0)
        y = rng.random(rows) < positives
        logits = rng.normal(size=rows) + separation * y - 0.75
        a, b = (expit(z).astype("float32") for z in (logits, SECOND_MODELS[name](rng, logits)))
        parts = batches(100_000, y, a, b)

        def ours(parts=parts):
            return compared("binary", parts).difference("roc_auc").standard_error

        seconds, error = best_time(ours, most=2)
        their_seconds, (_, exact) = best_time(lambda y=y, a=a, b=b: delong(y, a, b), most=1)
        tracemalloc.start()
        ours()
        peak = tracemalloc.get_traced_memory()[1] / 1e6
        tracemalloc.stop()
        speed = f"{their_seconds / seconds:.0f}x"
        row(
            name,
            f"{positives:.1%}",
            separation,
            f"{exact:.2e}",
            f"{error / exact:.3f}",
            peak,
            speed,
        )


def uneven(rng, clusters):
    return np.ceil(rng.lognormal(2, 1, clusters)).astype(int)


def _rows(count):
    return lambda rng: np.ones(count, int)


CASES = {
    "Binary, 200 rows": ("binary", _rows(200), {}),
    "Binary, 5,000 rows, 2% positives": ("binary", _rows(5000), {"positives": 0.02}),
    "5 classes, 500 rows": ("multiclass", _rows(500), {}),
    "50 classes, 1,000 rows": ("multiclass", _rows(1000), {"classes": 50, "separation": 3}),
    "5 labels, 500 rows": ("multilabel", _rows(500), {}),
    "Binary, 30 clusters of 50": ("binary", lambda rng: np.full(30, 50), {"clustering": 0.5}),
    "Binary, 200 uneven clusters": ("binary", lambda rng: uneven(rng, 200), {"clustering": 0.5}),
    "Binary, 200 clusters that mean nothing": (
        "binary",
        lambda rng: uneven(rng, 200),
        {"clustering": 1e-9},
    ),
    "5 classes, 100 uneven clusters": (
        "multiclass",
        lambda rng: uneven(rng, 100),
        {"clustering": 0.5},
    ),
    "5 labels, 100 uneven clusters": (
        "multilabel",
        lambda rng: uneven(rng, 100),
        {"clustering": 0.5},
    ),
}


def simulate(case, runs, metrics=METRICS):
    """How often equal models differ at the 5% level, and how often a's 95% interval holds."""
    (task, sizes, options), rng = CASES[case], np.random.default_rng(0)
    empty = template(task, options.get("classes", 5))
    y, scores, _ = equal_models(rng, task, np.ones(400_000, int), **options)
    population = empty.empty().update(y, scores["a"])
    truths, differ, covered = [population.read(name) for name in metrics], [], []
    for _ in range(runs):
        y, scores, clusters = equal_models(rng, task, sizes(rng), **options)
        cluster = clusters if "clustering" in options else None
        c = ss.Comparison(empty, MODELS).update(y, scores, cluster=cluster)
        differ.append([c.difference(name).p_value < 0.05 for name in metrics])
        if c.is_clustered:
            lower, upper = np.transpose([c.confidence_interval(name, "a") for name in metrics])
            covered.append((lower <= truths) & (truths <= upper))
    return np.mean(differ, axis=0), np.mean(covered, axis=0) if covered else None


def chance(runs=RUNS):
    row = table("How often equal models differ at the 5% level", "Rows", *METRICS)
    coverage = {}
    for case in CASES:
        differ, coverage[case] = simulate(case, runs)
        row(case, *(f"{share:.1%}" for share in differ))
    row = table("How often a clustered 95% interval holds", "Rows", *METRICS)
    for case, covered in coverage.items():
        if covered is not None:
            row(case, *(f"{share:.1%}" for share in covered))


def run():
    cost()
    standard_errors()
    chance()


if __name__ == "__main__":
    for part in sys.argv[1:] or ["run"]:
        {"run": run, "cost": cost, "errors": standard_errors, "chance": chance}[part]()
