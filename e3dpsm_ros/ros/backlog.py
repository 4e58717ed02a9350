"""Messages that wait for the tracker. When it cannot keep up, the newest win."""

from collections import deque
from typing import NamedTuple

MAX_BYTES = 256 << 20


class Arrival(NamedTuple):
    """A serialized message, as the middleware delivered it."""

    data: bytes
    at_s: float  # time.monotonic() when it reached this process
    number: int | None  # the publisher's own count, where the middleware tells it


class Backlog:
    """A queue that is bounded in time and in bytes."""

    def __init__(self) -> None:
        self._waiting: deque[Arrival] = deque()
        self._bytes = 0
        self._grace_s = 0.0

    def __len__(self) -> int:
        return len(self._waiting)

    def append(self, arrival: Arrival) -> None:
        self._waiting.append(arrival)
        self._bytes += len(arrival.data)

    def pop(self) -> Arrival:
        """Take the oldest message."""
        arrival = self._waiting.popleft()
        self._bytes -= len(arrival.data)
        return arrival

    def age_s(self, now_s: float) -> float:
        """How long the oldest message has waited."""
        return now_s - self._waiting[0].at_s if self._waiting else 0.0

    def forgive(self, delay_s: float) -> None:
        """Accept a delay that is no overload, for as long as the tracker is catching up on it."""
        self._grace_s = delay_s

    def trim(self, now_s: float, limit_s: float) -> int:
        """Drop what has waited too long, though never the newest message. Returns how many."""
        age_s, before = self.age_s(now_s), len(self)
        self._grace_s = min(self._grace_s, age_s)
        if age_s > limit_s + self._grace_s:
            self._grace_s = 0.0
            # Down to half, so that losses come in a few runs and not at every other message.
            while len(self) > 1 and self.age_s(now_s) > limit_s / 2:
                self.pop()
        while len(self) > 1 and self._bytes > MAX_BYTES:
            self.pop()
        return before - len(self)
