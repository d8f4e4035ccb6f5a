"""Everyday jobs, each against the fastest way that people have today. Our checks stay on."""

import functools

import contenders
import duckdb
import numpy as np
import pyarrow
import shapes
import torch
import torchmetrics
from river import metrics as river_metrics
from river import utils
from timing import batches, best_time, table
from torcheval import metrics as torcheval

import streamscore as ss

RANK_SUM = """
    with ranked as (
        select {keys}, y,
            rank() over (partition by {keys} order by score)
            + (count(*) over (partition by {keys}, score) - 1) / 2 as place
        from rows
    ), each_group as (
        select count(*) as n, sum(y) as p, sum(y * place) as places from ranked group by {keys}
    )
    select sum(n * (places - p * (p + 1) / 2) / p / (n - p)) / sum(n)
    from each_group where 0 < p and p < n
"""
PAIR_SUM = """
    with tied as (
        select {keys}, score, sum(y * {weight}) as p, sum((1 - y) * {weight}) as n
        from rows group by {keys}, score
    ), stepped as (
        select {keys}, p, n,
            sum(n) over (partition by {keys} order by score rows unbounded preceding)
            - n / 2 as below
        from tied
    ), each_group as (
        select sum(p) as p, sum(n) as n, sum(p * below) as pairs from stepped group by {keys}
    )
    select sum((p + n) * pairs / p / n) / sum(p + n) from each_group where p > 0 and n > 0
"""


def gauc_race(groups, keys="numbers", skewed=False, weighted=False, rows=2 * 10**6):
    rng = np.random.default_rng(3)
    y, scores, _ = shapes.binary("balanced", rows, 3)
    # Skewed sizes follow Zipf's law: the busiest group has about a sixteenth of the rows.
    user = (groups ** rng.random(rows)).astype(int) if skewed else rng.integers(0, groups, rows)
    user = rng.permutation(10 * groups)[user]
    parts = {"user": user}
    if keys == "tuples":
        parts = {"country": np.array(["fr", "jp", "br", "us"])[user % 4], "user": user // 4}
    elif keys != "numbers":
        parts = {"user": np.char.add("user-", user.astype(str))}
    weights = {"w": rng.random(rows) + 0.5} if weighted else {}
    database = duckdb.connect()  # The rows are in its own table before the clock starts.
    database.register("given", pyarrow.table({"y": y, "score": scores, **weights, **parts}))
    database.execute("create table rows as select * from given")
    wrap = {"Arrow text": pyarrow.array, "lists of text": np.ndarray.tolist}.get(keys, np.asarray)
    updates = [
        (labels, some, w[0] if w else None, tuple(map(wrap, key)))
        for (labels, some, *w), key in zip(
            batches(8192, y, scores, *weights.values()), batches(8192, *parts.values()), strict=True
        )
    ]

    def ours():
        m = ss.Grouped(ss.BinaryMetrics())
        for labels, some, w, key in updates:
            m.update(labels, some, sample_weight=w, group=key)
        return m.gauc()

    def query(text):
        text = text.format(keys=", ".join(parts), weight="w" if weighted else "1")
        return database.sql(text).fetchall()[0][0]

    queries = {"DuckDB, running sum": PAIR_SUM} | (
        {} if weighted else {"DuckDB, rank sum": RANK_SUM}
    )
    return rows, ours, {name: functools.partial(query, text) for name, text in queries.items()}


def mean_iou(matrix):
    matrix = np.asarray(matrix).reshape(19, 19)
    hits = matrix.diagonal()
    return (hits / (matrix.sum(0) + matrix.sum(1) - hits)).mean()


def masks(count, seed):
    """Street scenes are patches of one class, so these are too."""
    patches = np.random.default_rng(seed).integers(0, 19, (count, 4, 32, 32))
    return patches.repeat(16, axis=2).repeat(16, axis=3)


def logits_race(ranking, dtype=torch.float32, loss=True):
    torch.manual_seed(0)
    updates = []
    for y in map(torch.from_numpy, masks(4, 0)):
        z = 2 * torch.randn(4, 19, 512, 512)
        updates.append(
            (y, z.scatter_add_(1, y[:, None], torch.full((4, 1, 512, 512), 5.0)).to(dtype))
        )

    def ours():
        m = ss.MulticlassMetrics(19, score_type="logit", class_axis=1, ranking=ranking, loss=loss)
        for y, z in updates:
            m.update(y, z)
        return m.iou()

    def by_hand():
        return mean_iou(
            sum((19 * y + z.max(1).indices).ravel().bincount(minlength=361) for y, z in updates)
        )

    def library():
        m = torchmetrics.JaccardIndex("multiclass", num_classes=19, validate_args=False)
        for y, z in updates:
            m.update(z, y)
        return float(m.compute())

    peers = {"torchmetrics": library} | ({} if ranking else {"torch `max` + `bincount`": by_hand})
    return 16 * 512**2, ours, peers


def masks_race(ignored=False):
    truth = masks(8, 0)
    noise = np.random.default_rng(1).random(truth.shape)
    predicted = np.where(noise < 0.9, truth, masks(8, 1))
    truth[noise < 0.05 * ignored] = 255

    def ours():
        m = ss.MulticlassMetrics(19, ignore_label=255 if ignored else None)
        for y, p in zip(truth, predicted, strict=True):
            m.update(y, y_pred=p)
        return m.iou()

    def by_hand():
        pairs = ((19 * y + p).ravel() for y, p in zip(truth, predicted, strict=True))
        return mean_iou(sum(np.bincount(keys, minlength=361)[:361] for keys in pairs))

    return truth.size, ours, {"`np.bincount`": by_hand}


def top_k_race(ranking, dtype=torch.float32, loss=True):
    y, z = map(torch.from_numpy, shapes.multiclass(1000, 25_600, 5, logits=True))
    updates = batches(256, y, z.to(dtype))

    def ours():
        m = ss.MulticlassMetrics(1000, score_type="logit", top_k=5, ranking=ranking, loss=loss)
        for labels, logits in updates:
            m.update(labels, logits)
        return (m.top_k_accuracy(), m.f1(), m.accuracy())[-1]

    def theirs():
        metrics = [
            torcheval.MulticlassAccuracy(k=5),
            torcheval.MulticlassF1Score(num_classes=1000, average="macro"),
            torcheval.MulticlassAccuracy(),
        ]
        for labels, logits in updates:
            for metric in metrics:
                metric.update(logits, labels)
        return [float(metric.compute()) for metric in metrics][-1]

    return len(y), ours, {"torcheval": theirs}


def tokens_race(dtype=torch.float32, loss=True):
    y, z = map(torch.from_numpy, shapes.multiclass(50_257, 2048, 5, logits=True))
    updates = batches(512, y, z.to(dtype))

    def ours():
        m = ss.MulticlassMetrics(50_257, score_type="logit", ranking=False, loss=loss)
        for labels, logits in updates:
            m.update(labels, logits)
        return m.accuracy()

    def theirs():
        m = torcheval.MulticlassAccuracy()
        for labels, logits in updates:
            m.update(logits, labels)
        return float(m.compute())

    return len(y), ours, {"torcheval": theirs}


def perplexity_race():
    y, z = map(torch.from_numpy, shapes.multiclass(50_257, 2048, 5, logits=True))
    updates = batches(512, y, z.float())

    def ours():
        m = ss.MulticlassMetrics(50_257, score_type="logit", ranking=False)
        for labels, logits in updates:
            m.update(labels, logits)
        return np.log(m.perplexity())

    def by_hand():
        return np.mean([float(torch.nn.functional.cross_entropy(z, y)) for y, z in updates])

    def library():
        m = torchmetrics.text.Perplexity()
        for labels, logits in updates:
            m.update(logits[None], labels[None])
        return float(m.compute().log())

    return len(y), ours, {"torch `cross_entropy`": by_hand, "torchmetrics": library}


def large_batches_race():
    parts = batches(10**6, *shapes.binary("balanced", 32 * 10**6, 7)[:2])

    def job(contender):
        contender(parts, 0)

    peers = {"200-bin `np.bincount`": functools.partial(job, contenders.bare_bincount)}
    return 32 * 10**6, functools.partial(job, contenders.streamscore), peers


def rolling_race(window):
    y, scores, _ = shapes.binary("balanced", window + 20_000, 7, np.float64)
    rows = list(zip(y.astype(bool).tolist(), scores.tolist(), strict=True))

    def job(update, read):
        for label, score in rows[:window]:
            update(label, score)
        for label, score in rows[window:]:
            update(label, score)
            auc = read()
        return auc

    def ours():
        recent = ss.Rolling(ss.BinaryMetrics(), window)
        return job(recent.update, lambda: recent.window().roc_auc())

    def theirs():
        m = utils.Rolling(river_metrics.ROCAUC, window_size=window)
        return job(m.update, m.get)

    return 20_000, ours, {"river": theirs}


race = functools.partial
RACES = {
    "GAUC, 100 groups": race(gauc_race, 100),
    "GAUC, 10,000 groups": race(gauc_race, 10_000),
    "GAUC, 100,000 groups": race(gauc_race, 100_000),
    "The same, skewed sizes": race(gauc_race, 100_000, skewed=True),
    "The same, weights": race(gauc_race, 100_000, weighted=True),
    "The same, keys in NumPy text": race(gauc_race, 100_000, "NumPy text"),
    "The same, keys in Arrow text": race(gauc_race, 100_000, "Arrow text"),
    "The same, keys in lists of text": race(gauc_race, 100_000, "lists of text"),
    "The same, tuple keys": race(gauc_race, 100_000, "tuples"),
    "mIoU from logits, `ranking=False`": race(logits_race, False),
    "mIoU from logits, also `loss=False`": race(logits_race, False, loss=False),
    "mIoU from bfloat16 logits, `ranking=False`": race(logits_race, False, torch.bfloat16),
    "mIoU from logits, default settings": race(logits_race, True),
    "mIoU from masks": masks_race,
    "mIoU from masks, with an ignored label": race(masks_race, ignored=True),
    "Top-1, top-5 and F1, `ranking=False`": race(top_k_race, False),
    "Top-1, top-5 and F1, also `loss=False`": race(top_k_race, False, loss=False),
    "Top-1, top-5 and F1, bfloat16, `ranking=False`": race(top_k_race, False, torch.bfloat16),
    "Top-1, top-5 and F1, default settings": race(top_k_race, True),
    "Token accuracy": tokens_race,
    "Token accuracy, `loss=False`": race(tokens_race, loss=False),
    "Token accuracy, bfloat16": race(tokens_race, torch.bfloat16),
    "Perplexity": perplexity_race,
    "Binary, batch 1M": large_batches_race,
    "Rolling ROC-AUC after each row, window 1,000": race(rolling_race, 1000),
    "Rolling ROC-AUC after each row, window 10,000": race(rolling_race, 10_000),
}


def run(races=RACES):
    row = table(
        "Everyday jobs", "Work", "streamscore, ns per row", "Fastest peer", "Its ns", "Ratio"
    )
    for work, prepare in races.items():
        rows, ours, peers = prepare()
        mine, value = best_time(ours)
        timed = {name: best_time(peer) for name, peer in peers.items()}
        for name, (_, theirs) in timed.items():
            assert value is None or abs(value - theirs) < 1e-5, (work, name, value, theirs)
        fastest = min(timed, key=lambda name: timed[name][0])
        seconds = timed[fastest][0]
        row(work, mine / rows * 1e9, fastest, seconds / rows * 1e9, f"**{seconds / mine:.2g}x**")
