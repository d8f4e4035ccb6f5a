"""Array types. In a kernel's signature they also tell the compiler what to expect."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
"""Any array. A kernel is compiled once for each dtype that it meets here."""

Ints: TypeAlias = NDArray[np.int64]
Floats: TypeAlias = NDArray[np.float64]
Codes: TypeAlias = NDArray[np.uint8]
"""One of the codes below for each row."""
Slots: TypeAlias = NDArray[np.uint32]

NO, YES, SKIP, UNKNOWN = 0, 1, 2, 3
"""A negative, a positive, a row that does not count, and a label that is none of these."""

UNDECIDED = 2
"""The prediction for a raw score when there is no threshold."""

# A kernel may write only to arguments whose type starts with "Out".
OutArray: TypeAlias = Array
OutInts: TypeAlias = Ints
OutFloats: TypeAlias = Floats
OutCodes: TypeAlias = Codes
OutSlots: TypeAlias = Slots
