"""How far a wall clock is believed, where believing it loses something for good."""

from __future__ import annotations

from typing import NamedTuple


class Trust(NamedTuple):
    """A clock that jumps ahead is believed only once it has run on from there for a while."""

    time: int | None = None
    """The latest reading that is believed."""
    jumped_to: int | None = None
    """The first reading after a jump, while that is in doubt."""

    def after(self, reading: int, usual_gap: int, probation: int) -> Trust:
        """With one more reading. It is a jump if it is over both spans past the believed one."""
        if self.time is None or reading <= self.time + usual_gap + probation:
            return Trust(reading)
        if self.jumped_to is None or reading < self.jumped_to:
            return Trust(self.time, reading)
        if reading >= self.jumped_to + probation:
            return Trust(self.jumped_to).after(reading, usual_gap, probation)
        return self
