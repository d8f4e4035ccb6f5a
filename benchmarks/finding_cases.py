"""Simulated stores and days, in which a model stays as it is or breaks in a known way."""

import dataclasses

import numpy as np

import streamscore as ss

START, DAY = np.datetime64("2024-01-01"), np.timedelta64(1, "D")
CLASSES = 4
SKILL = 1.8
"""How far a positive's logit lies above a negative's, for a ROC-AUC of 0.9."""


@dataclasses.dataclass(frozen=True)
class World:
    """Groups of very uneven sizes, each with its own base rate."""

    task: str = "binary"
    groups: int = 200
    days: int = 90
    rows: int = 100_000
    base_rate: float = 0.03
    weighted: bool = False
    giant: bool = False
    """Whether one group has nine tenths of the rows."""
    offsets: float = 0.0
    """The deviation of a shift in each group's logits, which rises with its base rate."""
    burst: int = 1
    """Each row comes so many times."""
    wobble: float = 0.0
    """The deviation of the skill from day to day, as a share of it."""
    memory: float = 0.0
    """The correlation of one day's wobble with the next."""
    undetectable: float = 0.0
    """The share of positives that look like negatives."""


class Rows:
    """One draw from a world. Groups are numbered from the largest down."""

    def __init__(self, world, seed):
        self.world, self.rng = world, np.random.default_rng(seed)
        rng, count = self.rng, world.rows // world.burst
        sizes = np.sort(rng.lognormal(0, 1.6, world.groups))[::-1].copy()
        if world.giant:
            sizes[0] = 9 * sizes[1:].sum()
        self.group = rng.choice(world.groups, count, p=sizes / sizes.sum())
        self.day = rng.integers(world.days, size=count)
        self._leaning = rng.normal(size=(world.groups, CLASSES))
        rates = np.minimum(world.base_rate * np.exp(0.7 * self._leaning), 0.9)[self.group]
        if world.task == "multiclass":
            shares = (rates * [1, 2, 4, 16]).cumsum(axis=1)
            self.y = (rng.random((count, 1)) * shares[:, -1:] > shares).sum(axis=1)
            self._is_true = self.y[:, None] == np.arange(CLASSES)
        else:
            self._is_true = rng.random(rates.shape) < rates
            self.y = self._is_true[:, 0] if world.task == "binary" else self._is_true
        self._noise = rng.normal(size=rates.shape)
        self._weights = rng.lognormal(0, 1, count) if world.weighted else None
        self._skill = SKILL * (rng.random(count) >= world.undetectable) * self._daily()[self.day]

    def _daily(self):
        world, wobble = self.world, self.rng.normal(size=self.world.days)
        for day in range(1, world.days):
            wobble[day] = (
                world.memory * wobble[day - 1] + (1 - world.memory**2) ** 0.5 * wobble[day]
            )
        return 1 + world.wobble * wobble

    def arguments(self, skill=1.0):
        """For ``update``, where each row keeps this share of the model's skill."""
        world = self.world
        logits = self._noise + self._is_true * (self._skill * skill)[:, None]
        logits += world.offsets * self._leaning[self.group]
        if world.task == "multiclass":
            scores = np.exp(SKILL * logits)
            scores /= scores.sum(axis=1, keepdims=True)
        else:
            scores = 1 / (1 + np.exp(3 - SKILL * logits))
        columns = {
            "y_true": self.y,
            "y_score": scores[:, 0] if world.task == "binary" else scores,
            "group": self.group,
            "sample_weight": self._weights,
            "time": START + self.day * DAY,
        }
        return {n: c.repeat(world.burst, axis=0) for n, c in columns.items() if c is not None}

    def _template(self):
        if self.world.task == "binary":
            return ss.BinaryMetrics()
        is_multiclass = self.world.task == "multiclass"
        return (ss.MulticlassMetrics if is_multiclass else ss.MultilabelMetrics)(CLASSES)

    def grouped(self, skill=1.0):
        """All days together."""
        given = self.arguments(skill)
        del given["time"]
        return ss.Grouped(self._template()).update(**given)

    def monitor(self, skill=1.0):
        """A monitor with a pane for each day."""
        options = {"max_groups": self.world.groups, "clock": "event"}
        monitor = ss.Monitor(self._template(), "1d", f"{self.world.days}d", **options)
        return monitor.update(**self.arguments(skill))
