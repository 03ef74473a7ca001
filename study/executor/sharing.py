"""A study's part of a cluster on which others run too."""

import math
from collections.abc import Sequence

from study.executor.neighbours import Need


class Part:
    """A study takes all the room that it finds, until another lacks some of its equal part."""

    def __init__(self, slots: int, others: Sequence[Need] = ()) -> None:
        self._slots, self._others = slots, others
        self.equal = min(slots, max(1, slots // (1 + len(others))))
        self.neighbours = len(others)

    def need(self, submitted: int, running: int) -> Need:
        due = min(submitted, self.equal)
        return Need(due / self._slots if self._slots else 0, running < due)

    @property
    def limit(self) -> int | None:
        """On the runs to submit, while another study waits.

        >>> [Part(48, [Need(0.5, is_unmet)]).limit for is_unmet in (True, False)]
        [24, None]
        >>> Part(48, [Need(1 / 48, True), Need(1 / 3, False)]).limit, Part(1, [Need(1, True)]).limit
        (31, 1)
        """
        if not any(each.is_unmet for each in self._others):
            return None
        left = 1 - sum(each.fraction for each in self._others)
        return max(1, self.equal, math.floor(left * self._slots + 1e-9))
