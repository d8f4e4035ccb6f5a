"""How often 95% intervals hold the population's value, and how wide they are.

    python benchmarks/intervals.py [--trials N] [--kinds binary] [--metrics f1 mcc] [--each-case]

The kind "largest", which ranks 1,000 classes, is slow and runs only when it is asked for.

For each case it gives the share of trials that were covered, and after it the mean width over the
3.92 standard deviations that the value has across the trials.
"""

import argparse
import dataclasses
import functools
import itertools
from collections import defaultdict

import numpy as np
from scipy.special import expit, ndtr, softmax
from timing import table

import streamscore as ss

TRIALS = 400
KINDS = ["binary", "predictions", "multiclass", "multilabel"]
POPULATION = 400_000
"""The scores of either side that stand for all of them."""
OF_COUNTS = ["f1", "precision", "recall", "jaccard", "mcc", "f1_weighted", "precision_weighted"]
OF_SCORES = ["roc_auc", "average_precision", "roc_auc_weighted", "average_precision_weighted"]
OF_ONE_CLASS = [
    *("f2", "mcc", "cohen_kappa", "balanced_accuracy", "f1_macro", "gini", "partial_auc_0.1"),
    *("recall_at_fpr_0.05", "precision_at_recall_0.8", "recall_at_precision_0.7", "gain_0.1"),
    *("ks_statistic", "equal_error_rate", "break_even_point", "log_loss", "brier_score"),
    "normalized_entropy",
]


@dataclasses.dataclass(frozen=True)
class Case:
    """A model of some strength, and how its rows are drawn."""

    classes: int
    rows: int
    """For each class on average. In a binary or multilabel task, in all."""
    strength: float
    shares: str = "balanced"
    """Or "long-tailed", where the largest class is 20 times the least, or "equal" by design."""
    weighted: bool = False

    @functools.cached_property
    def sizes(self):
        """Each class's share, over the mean share."""
        sizes = np.geomspace(20 if self.shares == "long-tailed" else 1, 1, self.classes)
        return sizes / sizes.mean()

    def weights(self, rng, rows):
        return rng.gamma(2, size=rows) if self.weighted else None

    def labels(self, rng):
        if self.shares == "equal":
            return np.arange(self.classes).repeat(self.rows)
        return rng.choice(self.classes, self.classes * self.rows, p=self.sizes / self.classes)


class Predictions(Case):
    """Hard labels. Rare classes are found less often, and a mistake favours the common ones."""

    metrics = OF_COUNTS

    @functools.cached_property
    def recalls(self):
        return 1 - (1 - self.strength) * self.sizes**-0.2

    def sample(self, rng):
        y = self.labels(rng)
        guesses = rng.choice(self.classes, len(y), p=self.sizes / self.classes)
        predicted = np.where(rng.random(len(y)) < self.recalls[y], y, guesses)
        m = ss.MulticlassMetrics(self.classes, ranking=False)
        return m.update(y, y_pred=predicted, sample_weight=self.weights(rng, len(y)))

    def truth(self, names, rng):
        chances = np.outer(1 - self.recalls, self.sizes / self.classes) + np.diag(self.recalls)
        y, predicted = np.indices(chances.shape).reshape(2, -1)
        m = ss.MulticlassMetrics(self.classes, ranking=False)
        m.update(y, y_pred=predicted, sample_weight=(self.sizes[:, None] * chances).ravel())
        return {name: m.read(name) for name in names}


class Multiclass(Case):
    """A softmax of normal noise, in which the true class is ahead by the model's strength."""

    metrics = (*OF_SCORES, "roc_auc_micro", "log_loss", "brier_score")

    def scores(self, rng, y):
        logits = rng.standard_normal((len(y), self.classes))
        logits[np.arange(len(y)), y] += self.strength
        return softmax(logits * self.strength, axis=1)

    def sample(self, rng):
        y = self.labels(rng)
        m = ss.MulticlassMetrics(self.classes)
        return m.update(y, self.scores(rng, y), sample_weight=self.weights(rng, len(y)))

    def truth(self, names, rng):
        """All classes have the same scores on either side, so class 0 stands for them."""
        sides, losses = ss.BinaryMetrics(max_bins=20_000), defaultdict(list)
        batch = 4_000_000 // self.classes
        for _ in range(-(-POPULATION // batch)):
            scores = self.scores(rng, np.zeros(batch, int))
            sides.update(
                np.broadcast_to(np.arange(self.classes) == 0, scores.shape).ravel(), scores.ravel()
            )
            losses["log_loss"] += [-np.log(scores[:, 0]).mean()]
            squares = 1 - 2 * scores[:, 0] + (scores**2).sum(axis=1)
            losses["brier_score"] += [squares.mean() / (2 if self.classes == 2 else 1)]
        whole = {name: np.mean(values) for name, values in losses.items()}
        shares = self.sizes / self.classes
        whole["normalized_entropy"] = whole["log_loss"] / -(shares @ np.log(shares))
        return {name: whole.get(name) or of_classes(name, sides, shares) for name in names}


def of_classes(name, sides, shares):
    """An average over classes with these shares, whose scores on either side are like ``sides``."""
    metric, _, average = name.rpartition("_")
    if average not in ("micro", "weighted", "macro"):
        metric, average = name, "macro"
    (bins,) = sides.snapshot().bins
    y, scores = np.arange(2).repeat(len(bins)), np.tile(bins.means(), 2)

    def at(share):
        weights = np.append(
            bins.negatives / bins.negatives.sum() * (1 - share),
            bins.positives / bins.positives.sum() * share,
        )
        return ss.BinaryMetrics().update(y, scores, sample_weight=weights).read(metric)

    if average == "micro":
        return at(shares.mean())
    grid = np.unique(np.geomspace(shares.min(), shares.max(), 30))
    values = np.interp(np.log(shares), np.log(grid), list(map(at, grid)))
    return np.average(values, weights=shares if average == "weighted" else None)


@dataclasses.dataclass(frozen=True)
class Multilabel(Case):
    """A fifth of the labels are true. Labels, and the noise in their scores, may be correlated."""

    correlation: float = 0.0
    metrics = (
        *OF_COUNTS[:3],
        "f1_weighted",
        "f1_micro",
        "f1_samples",
        "hamming_loss",
        *OF_SCORES[:2],
        "roc_auc_micro",
        "log_loss",
    )

    def noise(self, rng, rows):
        shared, own = rng.standard_normal((rows, 1)), rng.standard_normal((rows, self.classes))
        return np.sqrt(self.correlation) * shared + np.sqrt(1 - self.correlation) * own

    def rows_of(self, rng, rows):
        y = ndtr(self.noise(rng, rows)) < 0.2 * self.sizes
        logits = self.strength * (self.noise(rng, rows) + self.strength * (y - 0.5))
        return y, expit(logits + np.log(0.2 / 0.8))

    def sample(self, rng):
        m = ss.MultilabelMetrics(self.classes)
        return m.update(*self.rows_of(rng, self.rows), sample_weight=self.weights(rng, self.rows))

    def truth(self, names, rng):
        m = ss.MultilabelMetrics(self.classes)
        for _ in range(max(200 * self.rows, POPULATION) // 10_000):
            m.update(*self.rows_of(rng, 10_000))
        return {name: m.read(name) for name in names}


class Binary(Case):
    """Probabilities that are somewhat too sure, with half or with a tenth of the rows positive."""

    metrics = OF_ONE_CLASS

    def rows_of(self, rng, rows):
        share = 0.1 if self.shares == "long-tailed" else 0.5
        y = rng.random(rows) < share
        logits = self.strength * (rng.standard_normal(rows) + self.strength * (y - 0.5))
        return y, expit(1.3 * (logits + np.log(share / (1 - share))))

    def sample(self, rng):
        weights = self.weights(rng, self.rows)
        return ss.BinaryMetrics().update(*self.rows_of(rng, self.rows), sample_weight=weights)

    def truth(self, names, rng):
        m = ss.BinaryMetrics().update(*self.rows_of(rng, 10 * POPULATION))
        return {name: m.read(name) for name in names}


def coverage(case, names, trials, seed=0):
    """For each metric: the share of trials covered, and the width over what it should be."""
    rng, found = np.random.default_rng(seed), defaultdict(list)
    truth = case.truth(names, rng)
    for _ in range(trials):
        m = case.sample(rng)
        for name in names:
            found[name].append((m.read(name), *m.confidence_interval(name)))
    figures = {}
    for name in names:
        values, lower, upper = np.array([f for f in found[name] if np.isfinite(f[0])]).T
        covered = (lower <= truth[name]) & (truth[name] <= upper)
        figures[name] = covered.mean(), (upper - lower).mean() / (3.92 * values.std())
    return figures


def cases(kind):
    designs = [("balanced", False), ("equal", False), ("long-tailed", False), ("balanced", True)]
    drawn = [design for design in designs if design[0] != "equal"]
    if kind == "binary":
        grid = itertools.product((200, 2000), (1.0, 2.5), drawn)
        return [Binary(2, *case, *design) for *case, design in grid]
    if kind == "multilabel":
        grid = itertools.product([(3, 200), (10, 500), (100, 200)], (1.0, 2.5), drawn, (0.0, 0.5))
        return [Multilabel(*size, strength, *design, r) for size, strength, design, r in grid]
    if kind == "largest":
        return [Multiclass(1000, 5, 3.0)]
    if kind == "multiclass":
        sizes = [(2, 50), (3, 20), (3, 200), (10, 5), (10, 50), (100, 5), (100, 20)]
        grid = itertools.product(sizes, (1.0, 2.0), drawn)
        found = [Multiclass(*size, strength, *design) for size, strength, design in grid]
    else:
        grid = itertools.product((2, 3, 10, 100, 1000), (5, 20, 50), (0.4, 0.9), designs)
        found = [Predictions(*case, *design) for *case, design in grid]
    # No interval can speak for a class that is as often missing as not.
    return [case for case in found if case.rows * case.sizes.min() >= 1.5]


def run(trials=TRIALS, kinds=KINDS, metrics=None, each_case=False):
    covered = {}
    for kind in kinds:
        chosen = cases(kind)
        names = metrics or chosen[0].metrics
        row = table(f"Each case of {kind}", "Case", *names) if each_case else lambda *cells: None
        for case in chosen:
            figures = coverage(case, names, trials)
            for name, (share, _) in figures.items():
                covered.setdefault((kind, name), []).append(share)
            title = " ".join(str(value) for value in dataclasses.astuple(case))
            row(title, *(f"{share:.1%}, {width:.1f}x" for share, width in figures.values()))
    row = table(
        "How often a 95% interval holds",
        *("Rows", "Metric", "Cases", "Median", "Least", "Under 92%", "Over 98%"),
    )
    for (kind, name), shares in covered.items():
        outside = sum(share < 0.92 for share in shares), sum(share > 0.98 for share in shares)
        middle, least = f"{np.median(shares):.1%}", f"{min(shares):.1%}"
        row(kind, name, str(len(shares)), middle, least, *map(str, outside))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=TRIALS)
    parser.add_argument("--kinds", nargs="+", default=KINDS)
    parser.add_argument("--metrics", nargs="+")
    parser.add_argument("--each-case", action="store_true")
    run(**vars(parser.parse_args()))
