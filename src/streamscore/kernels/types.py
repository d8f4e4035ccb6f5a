"""Array types. In a kernel's signature they also tell the compiler what to expect."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
"""Any array. A kernel is compiled once for each dtype that it meets here."""

Ints: TypeAlias = NDArray[np.int64]
Floats: TypeAlias = NDArray[np.float64]
Slots: TypeAlias = NDArray[np.uint32]
Codes: TypeAlias = NDArray[np.uint8]
"""NO, YES, SKIP or UNKNOWN for each row."""
Classes: TypeAlias = NDArray[np.int32]
"""The position of a class for each row."""
Sums: TypeAlias = NDArray[np.float64]
"""The one kind with two axes: a row for each bin or confusion cell, and a column for each sum."""

# A kernel may write only to arguments whose type starts with "Out".
OutArray: TypeAlias = Array
OutInts: TypeAlias = Ints
OutFloats: TypeAlias = Floats
OutCodes: TypeAlias = Codes
OutSlots: TypeAlias = Slots
OutClasses: TypeAlias = Classes
OutSums: TypeAlias = Sums
