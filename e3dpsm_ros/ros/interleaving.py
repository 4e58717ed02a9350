"""Detect that the messages on the events topic come from more than one driver.

The graph alone cannot tell: it lists idle publishers, and crashed ones until their lease expires.
rclpy does not name a message's publisher before Kilted. But one driver's messages never overlap in
event time, and those of two drivers do so repeatedly.
"""

import math
from collections import deque
from collections.abc import Callable

from e3dpsm_ros.events.messages import EventMessage

MIN_OVERLAP_COUNT = 3  # a driver restart or a bag loop causes one
OVERLAP_WINDOW_S = 1.0


class InterleavingDetector:
    """`list_drivers` returns the node name of each publisher of events that is in the graph."""

    def __init__(self, list_drivers: Callable[[], list[str]]) -> None:
        self._list_drivers = list_drivers
        self._overlap_times_s: deque[float] = deque(maxlen=MIN_OVERLAP_COUNT)
        self._end_ns: int | None = None  # of the previous message
        self._expiry_s = -math.inf
        self.driver_names: list[str] = []  # at the latest detection

    def update_detection(self, message: EventMessage, arrival_s: float) -> bool:
        """Return whether drivers are interleaved when `message` arrives."""
        if self._check_overlap(message) or message.clock_break:
            times_s = self._overlap_times_s
            times_s.append(arrival_s)
            repeated = len(times_s) == times_s.maxlen and arrival_s - times_s[0] < OVERLAP_WINDOW_S
            if repeated and len(names := self._list_drivers()) > 1:
                self.driver_names, self._expiry_s = names, arrival_s + OVERLAP_WINDOW_S
        return arrival_s < self._expiry_s

    def _check_overlap(self, message: EventMessage) -> bool:
        t_ns, previous_end_ns = message.events.t_ns, self._end_ns
        if not len(t_ns):
            return False
        margin = len(t_ns) // 10  # excludes timestamp outliers and slight disorder at either end
        self._end_ns = int(t_ns[-1 - margin])
        return previous_end_ns is not None and int(t_ns[margin]) < previous_end_ns
