"""From event time to ROS time, through one smoothed offset.

A message arrives some time after its last event, never before. So each one gives an upper bound
on the offset, and the lowest bound is the best. The estimate follows that lower envelope.
"""

import math
from typing import NamedTuple

from e3dpsm_ros.events.messages import EventMessage

SLEW = 1e-3  # how fast the estimate creeps up, to follow a camera whose clock runs slow
# Bounds that stay this far above the estimate, for this long, are no jitter: a bag plays slowly.
SLACK_NS = 10_000_000
PATIENCE_S = 0.1
LEAP_NS = 500_000_000  # a bound this far above it is believed at once: a bag was paused
STEP_BACK_NS = 50_000_000  # of the ROS clock; across a smaller one, stamps go on rising
MIN_STEP_NS = 1000  # keeps stamps apart even as doubles, which is how some tools hold them
AGREEMENT_NS = 500_000_000  # between a header and a simulated clock
SAME_CLOCK_NS = 1_000_000


class Now(NamedTuple):
    """One reading of the node's clock and of a steady one."""

    ros_ns: int
    steady_s: float
    simulated: bool = False


class Stamps:
    """Makes stamps that say when a pose was true, and that rise unless the ROS clock goes back.

    `source` is the setting `stamps`.
    """

    def __init__(self, source: str) -> None:
        self._source = source
        self.offset_ns: int | None = None  # ROS time minus event time
        self._event_ns = self._header_ns = self._now_ns = self._last_ns = 0
        self._observed_s = 0.0
        self._doubted_s = math.inf  # since when every bound has been past the slack

    def forget(self) -> None:
        """The event clock has jumped, so the offset is void."""
        self.offset_ns = None

    def observe(self, message: EventMessage, event_ns: int, arrived_s: float, now: Now) -> None:
        """Learn from a message that came at `arrived_s`, and took event time to `event_ns`."""
        self._header_ns = message.stamp_ns
        ros_ns = self._ros_ns(arrived_s, now)
        # A simulated clock ticks coarsely, while a bag's headers are as exact as its /tf.
        agrees = now.simulated and abs(message.stamp_ns - ros_ns) < AGREEMENT_NS
        if self._source == "header" or (self._source == "auto" and agrees):
            bound_ns = _bound_by_header(message, event_ns)
        else:
            bound_ns = ros_ns - event_ns

        if self.offset_ns is None:
            offset_ns = bound_ns
        else:
            offset_ns = self.offset_ns + round(SLEW * 1e9 * (arrived_s - self._observed_s))
        excess_ns = bound_ns - offset_ns
        lasting = arrived_s - self._doubted_s > PATIENCE_S
        if excess_ns <= 0 or excess_ns > LEAP_NS or (excess_ns > SLACK_NS and lasting):
            offset_ns = bound_ns
        doubted = bound_ns - offset_ns > SLACK_NS
        self._doubted_s = min(self._doubted_s, arrived_s) if doubted else math.inf
        self.offset_ns, self._event_ns, self._observed_s = offset_ns, event_ns, arrived_s

    def of_event(self, t_ns: int) -> int:
        """The stamp of a pose from the message that was last observed."""
        assert self.offset_ns is not None, "observe comes first"
        return self._rising(min(t_ns, self._event_ns) + self.offset_ns)

    def of_moment(self, steady_s: float, now: Now) -> int:
        """The stamp of a report that no event stands behind."""
        return self._rising(self._ros_ns(steady_s, now))

    def _ros_ns(self, steady_s: float, now: Now) -> int:
        """The ROS time of a recent moment. This also notes when the ROS clock has gone back."""
        # A simulated clock reads 0 until its first tick.
        now_ns = self._header_ns if self._source == "header" or not now.ros_ns else now.ros_ns
        if now_ns < self._now_ns - STEP_BACK_NS:
            self.offset_ns, self._last_ns = None, 0
        self._now_ns = now_ns
        return now_ns - round(1e9 * (now.steady_s - steady_s))

    def _rising(self, stamp_ns: int) -> int:
        self._last_ns = max(stamp_ns, self._last_ns + MIN_STEP_NS)
        return self._last_ns


def _bound_by_header(message: EventMessage, event_ns: int) -> int:
    """Drivers stamp a message with its first event's time, its last, or the host's time."""
    first_ns = int(message.events.t_ns[0])
    if first_ns - SAME_CLOCK_NS <= message.stamp_ns <= event_ns + SAME_CLOCK_NS:
        return 0
    return message.stamp_ns - event_ns
