"""Tensors on a CUDA device, against torchmetrics. It prints the table of docs/gpu.md."""

import functools
import gc

import torch
import torchmetrics
from timing import best_time, table

import streamscore as ss

UNCHECKED = {"validate_args": False}


def binary(rows, dtype):
    scores = torch.rand(rows, device="cuda")
    return (torch.rand_like(scores) < scores).long(), scores.to(dtype)


def multiclass(shape, classes, axis, dtype):
    labels = torch.randint(classes, shape, device="cuda")
    logits = torch.randn(*shape[:axis], classes, *shape[axis:], device="cuda")
    logits.scatter_(axis, labels.unsqueeze(axis), 4.0)
    return labels, logits.to(dtype)


def jobs():
    """A title, the number of batches, one batch, our accumulator, its names, and their metrics."""
    ranking = ["roc_auc", "f1"]
    binned = [
        torchmetrics.AUROC("binary", thresholds=200, **UNCHECKED),
        torchmetrics.F1Score("binary", **UNCHECKED),
    ]
    exact = [torchmetrics.AUROC("binary", **UNCHECKED), binned[1]]
    for rows, count, dtype in [
        (256, 2000, torch.float32),
        (1 << 20, 20, torch.bfloat16),
        (1 << 20, 20, torch.float32),
    ]:
        for kind, theirs in [("200 thresholds", binned), ("exact", exact)]:
            title = f"ROC-AUC and F1, {rows:,} {str(dtype).removeprefix('torch.')}; {kind}"
            yield title, count, binary(rows, dtype), ss.BinaryMetrics(), ranking, theirs

    unranked = functools.partial(ss.MulticlassMetrics, score_type="logit", ranking=False)
    yield (
        "Top-1 and top-5, (256, 1,000)",
        200,
        multiclass((256,), 1000, 1, torch.float32),
        unranked(1000, top_k=5, loss=False),
        ["accuracy", "top_5_accuracy"],
        [
            torchmetrics.Accuracy("multiclass", num_classes=1000, top_k=k, **UNCHECKED)
            for k in (1, 5)
        ],
    )
    for loss in (False, True):
        yield (
            f"mIoU, (8, 19, 512, 512), loss={loss}",
            20,
            multiclass((8, 512, 512), 19, 1, torch.float32),
            unranked(19, class_axis=1, loss=loss),
            ["miou"],
            [torchmetrics.JaccardIndex("multiclass", num_classes=19, **UNCHECKED)],
        )
    yield (
        "Perplexity, (8, 512, 50,257) bfloat16",
        20,
        multiclass((8, 512), 50_257, 2, torch.bfloat16),
        unranked(50_257, class_axis=-1),
        ["perplexity"],
        [torchmetrics.text.Perplexity()],
    )


def ours(count, batch, m, names):
    m.reset()
    for _ in range(count):
        m.update(*batch)
    return [m.read(name) for name in names]


def theirs(count, batch, metrics):
    for metric in metrics:
        metric.cuda().reset()
        for _ in range(count):
            metric.update(*reversed(batch))
    return [float(metric.compute()) for metric in metrics]


def measured(work, count):
    """Microseconds for a batch, and the most megabytes of the device beside the batch."""
    before = torch.cuda.memory_allocated()
    torch.cuda.reset_peak_memory_stats()
    seconds, _ = best_time(work, budget=1.0)
    return 1e6 * seconds / count, (torch.cuda.max_memory_allocated() - before) / 1e6


if __name__ == "__main__":
    gc.freeze()  # Or each collection between timings would walk all of torch's modules.
    versions = f"torch {torch.__version__}, torchmetrics {torchmetrics.__version__}"
    row = table(
        f"{torch.cuda.get_device_name()}, {versions}",
        *("Job", "Ours, µs", "torchmetrics, µs", "Ours, MB", "torchmetrics, MB"),
    )
    for title, count, batch, m, names, metrics in jobs():
        our_time, our_memory = measured(functools.partial(ours, count, batch, m, names), count)
        time, memory = measured(functools.partial(theirs, count, batch, metrics), count)
        for metric in metrics:
            metric.reset()
        row(title, our_time, time, our_memory, memory)
