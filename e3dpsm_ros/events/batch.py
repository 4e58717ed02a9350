"""Events as four parallel arrays."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

# Several times the largest event sensor. It bounds what a corrupt header can make us allocate.
MAX_SENSOR_SIDE = 4096


@dataclass(frozen=True)
class EventBatch:
    """Consecutive events: int64 times, integer pixel coordinates, and polarity (1 is ON)."""

    t_ns: np.ndarray
    x: np.ndarray
    y: np.ndarray
    polarity: np.ndarray

    def __len__(self) -> int:
        return len(self.t_ns)

    def __getitem__(self, which: slice | np.ndarray) -> "EventBatch":
        return EventBatch(self.t_ns[which], self.x[which], self.y[which], self.polarity[which])

    def copy(self) -> "EventBatch":
        return EventBatch(self.t_ns.copy(), self.x.copy(), self.y.copy(), self.polarity.copy())

    @staticmethod
    def empty() -> "EventBatch":
        pixels = np.empty(0, np.uint16)
        return EventBatch(np.empty(0, np.int64), pixels, pixels, np.empty(0, np.uint8))

    @staticmethod
    def concatenate(batches: Sequence["EventBatch"]) -> "EventBatch":
        if len(batches) < 2:
            return batches[0] if batches else EventBatch.empty()
        columns = zip(*((b.t_ns, b.x, b.y, b.polarity) for b in batches), strict=True)
        return EventBatch(*(np.concatenate(column) for column in columns))

    def split(self, at: np.ndarray) -> Iterator["EventBatch"]:
        """The pieces between these indices."""
        return (self[start:stop] for start, stop in pairwise([0, *at.tolist(), len(self)]))

    def every(self, period_ns: int) -> Iterator["EventBatch"]:
        """The pieces between multiples of a period, as a driver would send them."""
        return self.split(np.flatnonzero(np.diff(self.t_ns // period_ns)) + 1)

    def within(self, width: int, height: int) -> "EventBatch":
        """The events that lie on a sensor of this size: the batch itself, when all do."""
        x, y = self.x, self.y
        unsigned = x.dtype.kind == y.dtype.kind == "u"
        if not len(x) or (
            x.max() < width and y.max() < height and (unsigned or min(x.min(), y.min()) >= 0)
        ):
            return self
        return self[(x >= 0) & (x < width) & (y >= 0) & (y < height)]
