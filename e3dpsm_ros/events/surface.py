"""Time surfaces (the paper's LNES): 1 for an event just now, falling linearly to 0 with its age."""

import numpy as np

HEIGHT, WIDTH = 192, 256
SHAPE = (2, HEIGHT, WIDTH)  # the channel is the polarity
NO_CELL = HEIGHT * WIDTH  # where a cell table sends the pixels that nothing should see

_REBASE_DECAYS = 8  # float32 holds times this far from their origin to a millionth of a decay


def scaled_cells(size: tuple[int, int]) -> np.ndarray:
    """The cell table of a sensor that shows the model's view already, at any resolution.

    A cell table is (height, width, k) uint16: the k cells, row-major, that each pixel lights.
    """
    width, height = size
    rows, columns = np.arange(height) * HEIGHT // height, np.arange(width) * WIDTH // width
    return (rows[:, None] * WIDTH + columns).astype(np.uint16)[..., None]


class TimeSurface:
    """The time of each cell's newest event. Reading it costs the same at any event rate."""

    def __init__(self, decay_ms: float) -> None:
        self.decay_ns = round(decay_ms * 1e6)
        # In decays since the origin. Each polarity has a spare last cell, NO_CELL.
        self._times = np.empty((2, NO_CELL + 1), np.float32)
        self._floor = np.zeros(NO_CELL, np.float32)  # NumPy compares arrays faster than scalars
        self._origin_ns: int | None = None
        self.clear()

    def clear(self) -> None:
        """Forget every event."""
        self._times.fill(-np.inf)
        self._origin_ns = None

    def add(self, t_ns: np.ndarray, cells: np.ndarray, polarity: np.ndarray) -> np.ndarray:
        """Take one or more events in time order, each with its row (k,) of a cell table.

        Returns their slots (N, k): flat indices into an array (2, NO_CELL + 1).
        """
        if self._origin_ns is None:
            self._origin_ns = int(t_ns[0])
        times = (t_ns - self._origin_ns).astype(np.float32)
        times /= np.float32(self.decay_ns)
        channel = (polarity > 0).astype(np.int32)
        channel *= NO_CELL + 1
        if cells.shape[1] > 1:
            times, channel = times.repeat(cells.shape[1]), channel.repeat(cells.shape[1])
        channel += cells.ravel()
        slots = channel.astype(np.intp)
        # Where an index repeats NumPy keeps the last value, which is the newest.
        self._times.ravel()[slots] = times
        return slots.reshape(cells.shape)

    def postpone(self, by_ns: int) -> None:
        """Treat every event so far as if it had come later."""
        if self._origin_ns is not None:
            self._origin_ns += by_ns

    def read(self, t_ns: int, out: np.ndarray) -> None:
        """Write the surface as it is at `t_ns`, no earlier than its events, into float32 `out`."""
        elapsed_ns = 0 if self._origin_ns is None else t_ns - self._origin_ns
        now = np.float32(elapsed_ns) / np.float32(self.decay_ns)
        flat = out.reshape(2, NO_CELL)
        np.subtract(self._times[:, :NO_CELL], now - np.float32(1), out=flat)
        np.maximum(flat, self._floor, out=flat)
        if now > _REBASE_DECAYS:
            self._times -= now
            self._origin_ns = t_ns
