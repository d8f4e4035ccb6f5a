"""The races against other libraries: speed, memory and error."""

import functools
import math

import contenders as c
import shapes
import torch
from timing import batches, best_time, table, whole_job

import streamscore as ss

STREAMING = [c.torchmetrics_binned, c.torchmetrics_exact, c.torcheval_binned, c.keras_auc]
MULTICLASS = [c.torchmetrics_exact, c.torcheval_binned, c.torcheval_exact]
TAKE_TENSORS = {*STREAMING, *MULTICLASS}

# Work, rows, batch, classes, our contender and the peers.
RACES = [
    ("1M rows, batch 256", 10**6, 256, 0, c.streamscore, STREAMING),
    ("16M rows, batch 8,192", 16 * 10**6, 8192, 0, c.streamscore, STREAMING),
    ("32M rows, batch 1M", 32 * 10**6, 10**6, 0, c.streamscore, STREAMING),
    ("1M rows, one batch", 10**6, 10**6, 0, c.streamscore, STREAMING),
    (
        "1M rows, batch 256, reading after each",
        10**6,
        256,
        0,
        c.streamscore,
        [c.torchmetrics_binned],
    ),
    ("200,000 Python rows, one at a time", 200_000, 1, 0, c.streamscore, [c.river]),
    (
        "4M rows, `max_bins=None`",
        4 * 10**6,
        4 * 10**6,
        0,
        c.streamscore_exact,
        [c.scors_auc, c.scikit_learn],
    ),
    ("10 classes, 2M rows, batch 1,024", 2 * 10**6, 1024, 10, c.streamscore, MULTICLASS),
    ("1,000 classes, 50,000 rows, batch 256", 50_000, 256, 1000, c.streamscore, MULTICLASS),
]


def name_of(contender):
    return contender.__name__.replace("_", " ")


def prepared(contender, size, y, scores):
    if size == 1:
        return list(zip(y.astype(bool).tolist(), scores.tolist(), strict=True))
    if contender in TAKE_TENSORS:
        y, scores = torch.from_numpy(y), torch.from_numpy(scores)
    return batches(size, y, scores)


def speed():
    row = table(
        "Speed",
        "Work",
        "streamscore, ns per score",
        "Fastest peer",
        "Its ns",
        "Ratio",
        "Other peers, ns",
    )
    for work, rows, size, classes, ours, peers in RACES:
        y, scores = (
            shapes.multiclass(classes, rows, 7)
            if classes
            else shapes.binary("balanced", rows, 7)[:2]
        )
        options, costs = {"read_each": True} if "reading" in work else {}, {}
        for contender in (ours, *peers):
            # torchmetrics costs the same or more per row as the rows grow, so it is spared some.
            some = 2 * 10**6 if "torchmetrics" in contender.__name__ and not classes else rows
            parts = prepared(contender, size, y[:some], scores[:some])
            job = functools.partial(contender, parts, classes, **options)
            costs[contender] = best_time(job)[0] / scores[:some].size * 1e9
        mine = costs.pop(ours)
        fastest, *others = sorted(costs, key=costs.get)
        rest = ", ".join(f"{name_of(peer)} {costs[peer]:,.0f}" for peer in others)
        row(
            work,
            mine,
            name_of(fastest),
            costs[fastest],
            f"**{costs[fastest] / mine:.1f}x**",
            rest,
        )


def held_bytes(held):
    if isinstance(held, ss.Accumulator):
        return sum(bins.table.keys.nbytes + bins.table.sums.nbytes for bins in held.snapshot().bins)
    if isinstance(held, dict | list):
        return sum(map(held_bytes, held.values() if isinstance(held, dict) else held))
    return held.nbytes


def error():
    everyone = [c.streamscore, *STREAMING, c.river, c.scors_auc]
    row = table("Error on 1M rows: ROC-AUC / AP", "Scores", *map(name_of, everyone))
    memory = {}
    for shape in (*shapes.SHAPES, *shapes.HARD_SHAPES):
        make = shapes.binary if shape in shapes.SHAPES else shapes.hard
        y, scores, score_type = make(shape, 10**6, 7)
        exact, cells = c.scikit_learn([(y, scores)], 0), []
        # The peers that bin take only probabilities, so their users apply a sigmoid.
        squashed = (
            scores if score_type == "probability" else torch.from_numpy(scores).sigmoid().numpy()
        )
        for contender in everyone:
            given = scores if contender in (c.streamscore, c.river, c.scors_auc) else squashed
            options = (
                {"score_type": score_type, "threshold": 0.5} if contender is c.streamscore else {}
            )
            *found, held = contender(
                prepared(contender, 1 if contender is c.river else 65_536, y, given), 0, **options
            )
            gaps = (abs(a - b) for a, b in zip(found, exact, strict=False))
            cells.append(
                " / ".join(
                    "-" if math.isnan(gap) else f"{gap:.0e}" if gap > 1e-12 else "0" for gap in gaps
                )
            )
            memory.setdefault(
                contender, f"{held_bytes(held) / 1e3:,.0f} KB" if contender is not c.river else "-"
            )
        row(shape, *cells)
    row("*state, balanced*", *memory.values())


def clusters():
    row = table(
        "Clusters: 4M rows, batch 8,192",
        "Scores",
        "ns per row",
        "Times smooth",
        "ROC-AUC bounds",
        "Saved, KB",
    )

    def job(y, scores, score_type):
        template, parts = (
            ss.BinaryMetrics(score_type=score_type, threshold=0.5),
            batches(8192, y, scores),
        )
        seconds, _ = best_time(lambda: whole_job(template.empty(), parts))
        for part in parts:
            template.update(*part)
        return seconds / len(y) * 1e9, template

    smooth = {
        t: job(*shapes.binary("balanced", 4 * 10**6, 7, t))[0] for t in ("float32", "float64")
    }
    for shape in shapes.HARD_SHAPES:
        y, scores, score_type = shapes.hard(shape, 4 * 10**6, 7)
        ns, m = job(y, scores, score_type)
        lower, upper = m.roc_auc_bounds()
        row(
            shape,
            ns,
            f"{ns / smooth[scores.dtype.name]:.1f}x",
            f"±{(upper - lower) / 2:.0e}",
            len(m.to_bytes()) / 1e3,
        )


def run():
    speed()
    clusters()
    error()
