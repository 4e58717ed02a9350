"""Estimate when each message arrived, without the middleware's `received_timestamp`.

Cyclone DDS sets that field when the message is taken, or not at all. Every middleware sets
`source_timestamp`, but on the publisher's clock. Its offset to the steady clock is bounded on both
sides: a message arrived before it was taken, and after the previous read of the queue began.
"""

import math
from collections.abc import Sequence

from e3dpsm_ros.ros.stamps import SLEW


class ArrivalClock:
    """Maps the source timestamps of one subscription to `time.monotonic()`."""

    def __init__(self, now_s: float) -> None:
        self._previous_read_s = now_s
        self._offset_s = math.inf  # steady time of arrival minus source timestamp

    def estimate_arrivals(
        self, source_times_s: Sequence[float], start_s: float, end_s: float
    ) -> list[float]:
        """Return the arrival times of all messages that were read from `start_s` to `end_s`.

        Call it for every read, including those that find the queue empty.
        """
        earliest_s, self._previous_read_s = self._previous_read_s, start_s
        self._offset_s += SLEW * (start_s - earliest_s)
        if source_times_s:
            newest_s = source_times_s[-1]
            self._offset_s = min(max(self._offset_s, earliest_s - newest_s), end_s - newest_s)
        return [min(max(time_s + self._offset_s, earliest_s), end_s) for time_s in source_times_s]
