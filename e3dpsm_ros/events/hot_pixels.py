"""Find the pixels that fire all the time, whatever the scene does."""

import numpy as np

REVIEW_NS = 500_000_000
STRIDE = 7  # counting every seventh event is enough to find a pixel that fires at 200 Hz
MIN_RATE_HZ = 100
CONTRAST = 5  # times as busy as its neighbours
MAX_HOT = 2048

_AROUND = np.array([(dy, dx) for dy in (-1, 0, 1) for dx in (-1, 0, 1) if dy or dx])


class HotPixels:
    """Counts events by pixel, and names the hot ones every half second of event time.

    A pixel is judged against its neighbours, so a flickering lamp or a busy limb is never hot.
    Hot pixels go on being counted, and are released when they cool.
    """

    def __init__(self, size: tuple[int, int]) -> None:
        self._width, self._height = size
        self._counts = np.zeros(self._width * self._height, np.int32)
        self.reset()

    def reset(self) -> None:
        """Forget everything counted."""
        self.pixels = np.empty(0, np.intp)  # row-major indices
        self.busiest = (0, 0)  # x and y
        self.busiest_rate_hz = 0.0
        self._counts.fill(0)
        self._skip = 0
        self._since_ns: int | None = None

    def count(self, pixels: np.ndarray) -> None:
        """Take the row-major pixel index of each event."""
        # With a plain 1 in place of the int32, NumPy takes a path that is 20 times slower.
        np.add.at(self._counts, pixels[self._skip :: STRIDE], np.int32(1))
        self._skip = (self._skip - len(pixels)) % STRIDE

    def review(self, t_ns: int) -> bool:
        """Renew `pixels` if that is due at `t_ns`, and say whether it was."""
        if self._since_ns is None:
            self._since_ns = t_ns
        if t_ns - self._since_ns < REVIEW_NS:
            return False
        hz_per_count = STRIDE * 1e9 / (t_ns - self._since_ns)
        counts = self._counts
        busiest = int(counts.argmax())
        self.busiest = (busiest % self._width, busiest // self._width)
        self.busiest_rate_hz = float(counts[busiest] * hz_per_count)

        busy = np.flatnonzero(counts > int(MIN_RATE_HZ / hz_per_count))
        if len(busy) > MAX_HOT:
            busy = busy[np.argpartition(counts[busy], -MAX_HOT)[-MAX_HOT:]]
        self.pixels = busy[counts[busy] > CONTRAST * (self._neighbours(busy) + 1)]
        counts.fill(0)
        self._since_ns = t_ns
        return True

    def _neighbours(self, pixels: np.ndarray) -> np.ndarray:
        """The count of each pixel's second busiest neighbour: hot pixels also come in pairs."""
        y = pixels[:, None] // self._width + _AROUND[:, 0]
        x = pixels[:, None] % self._width + _AROUND[:, 1]
        inside = (x >= 0) & (x < self._width) & (y >= 0) & (y < self._height)
        around = self._counts.take(y * self._width + x, mode="clip") * inside
        return np.sort(around, axis=1)[:, -2]
