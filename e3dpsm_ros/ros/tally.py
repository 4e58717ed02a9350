"""What the node has received, lost and sent."""

from collections import deque
from dataclasses import dataclass, field

RECENT_POSES = 1000


@dataclass
class Tally:
    """Totals since the node was activated. The tracker keeps its own: see `Counters`."""

    messages: int = 0  # decoded and tracked
    messages_lost: int = 0  # before they reached the node
    messages_dropped: int = 0  # by the node, because it was behind
    messages_malformed: int = 0
    messages_interleaved: int = 0  # discarded, because several drivers were sending
    messages_without_lens: int = 0
    events_received: int = 0
    events_outside: int = 0  # of the sensor that their message describes
    restarts: int = 0  # of the event clock: a jump, a loop or a new driver
    poses: int = 0
    last_malformed: str = ""
    # From the arrival of a window's last message until its pose is out, and the last part of that.
    latency_s: deque[float] = field(default_factory=lambda: deque(maxlen=RECENT_POSES))
    publishing_s: deque[float] = field(default_factory=lambda: deque(maxlen=RECENT_POSES))
