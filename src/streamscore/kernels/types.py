"""Array types and their columns. In a kernel's signature they tell the compiler what to expect."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
"""Any array. A kernel is compiled once for each dtype that it meets here."""

Ints: TypeAlias = NDArray[np.int64]
Floats: TypeAlias = NDArray[np.float64]
Slots: TypeAlias = NDArray[np.uint32]

Codes: TypeAlias = NDArray[np.uint8]
"""For each row: a negative, a positive, a row that does not count, or none of these."""
NO, YES, SKIP, UNKNOWN = range(4)

UNDECIDED = 2
"""Beside NO and YES, the prediction for a raw score when there is no threshold."""
NO_CLASS = -1
"""The true class of a multiclass row that does not count."""

Sums: TypeAlias = NDArray[np.float64]
"""The one kind of array with two axes: a row for each bin or confusion cell, and these columns."""
SUMS_PER_ROW = 3
NEGATIVES, POSITIVES, OFFSETS = range(SUMS_PER_ROW)
"""A bin's weight of each class, and its rows' weighted distances from its lower edge."""
WEIGHT, SQUARED_WEIGHT, ROWS = range(SUMS_PER_ROW)
"""A confusion cell's sums."""

# A kernel may write only to arguments whose type starts with "Out".
OutArray: TypeAlias = Array
OutInts: TypeAlias = Ints
OutFloats: TypeAlias = Floats
OutCodes: TypeAlias = Codes
OutSlots: TypeAlias = Slots
OutSums: TypeAlias = Sums
