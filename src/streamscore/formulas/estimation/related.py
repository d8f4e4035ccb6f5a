"""The curves of a multiclass task, each as one curve that all share plus a difference of its own.

A class has few mistakes to learn from. Fitted alone, each would lean on its prior, all in the same
direction, and that does not cancel in a mean over classes as chance does.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ...kernels.types import Floats
from .axis import Between
from .curve import Curve, prior_and_posterior, prior_covariances
from .posterior import Belief, Labels, Quadratic, Search, likely_size, settle_together
from .strata import Strata

_DIFFERENCES = np.array([0.015, 0.03, 0.06, 0.12, 0.25, 0.5, 1.0, 2.0])
"""The sizes of difference that the labels choose among. At 1, classes are as good as unrelated."""
_BEND = 2.0
"""The size of the bend in a difference of size 1."""
_LEEWAY = 1.5
"""Times the size that the labels choose, as for the bend of a curve."""


class _Class(NamedTuple):
    labels: Labels
    from_shared: Floats
    """Times the shared curve at its knots, it gives that curve at this class's."""
    difference: Floats
    """The Cholesky factor of the prior for a difference of size 1."""
    search: Search

    @classmethod
    def of(cls, strata: Strata, pooled: Labels, shared: Belief) -> _Class:
        """Its search starts from the shared curve."""
        labels = Labels(strata)
        positions = pooled.axis.positions(labels.axis.scores(labels.knots))
        from_shared = Between.of(pooled.knots, positions).values(np.eye(len(pooled.knots)))
        line, bend = prior_covariances(labels)
        search = Search(labels, Belief(from_shared @ shared.mean, from_shared @ shared.errors))
        difference = np.asarray(np.linalg.cholesky(line + _BEND**2 * bend))
        return cls(labels, from_shared, difference, search)

    def log_evidence(self) -> Floats:
        """Of each size of difference from where its search stands."""
        pull, information = self.search.quadratic
        of_difference = Quadratic(pull - information @ self.search.belief.mean, information)
        return of_difference.log_evidence(_DIFFERENCES[:, None, None] * self.difference)


def fit_related_curves(by_class: list[Strata]) -> list[Curve]:
    """A curve for each class of a labelled reference."""
    pooled = Labels(_pooled(by_class))
    prior, shared = prior_and_posterior(pooled)
    classes = [_Class.of(strata, pooled, shared) for strata in by_class]
    size = _LEEWAY * likely_size(_DIFFERENCES, np.sum([c.log_evidence() for c in classes], axis=0))
    settle_together(
        [c.search for c in classes],
        lambda: _joint_posterior(classes, size, prior, shared.doubt_of_steepness),
    )
    return [Curve(c.labels.axis, c.labels.knots, c.search.belief) for c in classes]


def _pooled(classes: list[Strata]) -> Strata:
    """The strata of all classes, from the lowest scores up."""
    every = Strata._make(np.hstack(classes))
    order = every.log_odds.argsort(kind="stable")
    return Strata._make(field[order] for field in every)


def _joint_posterior(
    classes: list[_Class], size: float, prior: Floats, doubt_of_steepness: float
) -> list[Belief]:
    """Each class's curve. Its own errors come first, and then those of the shared curve."""
    pull, information, given_shared = np.zeros(len(prior)), np.zeros(prior.shape), []
    for c in classes:
        quadratic = c.search.quadratic
        own = quadratic.posterior(size * c.difference)
        # A class follows the shared curve as far as its own labels do not hold it back.
        held_back = own.errors @ (own.errors.T @ quadratic.information @ c.from_shared)
        follows = c.from_shared - held_back
        pull += quadratic.pull @ follows
        information += c.from_shared.T @ quadratic.information @ follows
        given_shared.append((own, follows))
    shared = Quadratic(pull, information).posterior(prior)
    if doubt_of_steepness:
        shared = shared.with_steepness_apart(most=doubt_of_steepness)
    return [
        Belief(
            own.mean + follows @ shared.mean,
            np.hstack([own.errors, follows @ shared.errors]),
            doubt_of_steepness,
        )
        for own, follows in given_shared
    ]
