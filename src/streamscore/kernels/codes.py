"""The small numbers that stand for labels, and the names of the columns of sums."""

NO, YES, SKIP, UNKNOWN = range(4)
"""A negative, a positive, a row that does not count, and a label that is none of these."""
UNDECIDED = 2
"""Beside NO and YES, the prediction for a raw score when there is no threshold."""
NO_CLASS = -1
"""The true class of a multiclass row that does not count."""

PREDICTIONS = 3
CELLS = 2 * PREDICTIONS
"""Confusion cells per label: truth NO or YES, by prediction NO, YES or UNDECIDED."""
TRUE_NEGATIVE, TRUE_POSITIVE = PREDICTIONS * NO + NO, PREDICTIONS * YES + YES

SUMS_PER_ROW = 3
NEGATIVES, POSITIVES, OFFSETS = range(SUMS_PER_ROW)
"""A bin's weight of each class, and its rows' weighted distances from its lower edge."""
WEIGHT, SQUARED_WEIGHT, ROWS = range(SUMS_PER_ROW)
"""A confusion cell's sums."""

MOMENTS = 3
ONCE, HITS, PAIRS_OF_HITS = range(MOMENTS)
"""How often a multilabel row counts in each cell of its size. A hit is a true positive."""
