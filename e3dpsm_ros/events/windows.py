"""Cut events into windows by their times alone, so that batch boundaries leave no trace."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from e3dpsm_ros.events.batch import EventBatch
from e3dpsm_ros.events.flicker import Flicker
from e3dpsm_ros.events.hot_pixels import HotPixels
from e3dpsm_ros.events.surface import NO_CELL, SHAPE, TimeSurface

GATHERED_EVENTS = 8192  # fewer are not worth the NumPy calls that write them
PACKET_BLOCK = 8000
PACKET_NS = 20_000_000


@dataclass(frozen=True)
class Window:
    """One step's input. The next window overwrites `surface`, so copy it to keep it."""

    t_ns: int  # its end
    since_ns: int  # its start or, in a first window, the time of its first event
    dt_s: float
    surface: np.ndarray  # (2, 192, 256) float32
    events: int  # how many fell in it
    first: bool  # since the start or a reset
    blank: bool  # no event is recent enough to show


class Windows(ABC):
    """Turns events that are in time order and on the sensor into time surfaces.

    `cells` is the sensor's cell table, from `scaled_cells` or a `Remap`. Events straight from a
    camera need `tracking.SurfaceStream`, which cleans them first.
    """

    def __init__(self, cells: np.ndarray, decay_ms: float, mask_hot_pixels: bool = True) -> None:
        height, self._width, fan_out = cells.shape
        self.mask_hot_pixels = mask_hot_pixels
        self.hot_pixels = HotPixels((self._width, height))
        self.surface = np.zeros(SHAPE, np.float32)
        self._all_cells = cells.reshape(-1, fan_out)
        self._cells = self._all_cells.copy()
        self.times = TimeSurface(decay_ms)
        self.flicker: Flicker | None = None
        self.reset()

    def reset(self) -> None:
        """Drop the open window, and start again with the next event."""
        self.times.clear()
        self.hot_pixels.reset()
        if self.flicker:
            self.flicker.reset()
        self._cells[:] = self._all_cells
        self._start_ns: int | None = None
        self._oldest_ns = self._newest_ns = self._events = 0
        self._first, self._skipping = True, False
        self._gathered: list[EventBatch] = []
        self._written = 0  # of the open window's events

    @property
    def flicker_hz(self) -> int:
        """The frequency of the lamps that are being filtered out, or 0."""
        return self.flicker.frequency_hz if self.flicker else 0

    @abstractmethod
    def push(self, batch: EventBatch) -> Iterator[Window]:
        """Yield the windows that these events complete. Iterate to the end."""

    def skip(self) -> None:
        """Events were lost before the next batch: make no windows for that hole."""
        self._skipping = True

    def finish(self) -> Iterator[Window]:
        """Yield the open window, cut short at its last event. Only a reset may follow."""
        if self._start_ns is not None and self._events:
            yield self._close(self._start_ns, self._newest_ns)

    def _add(self, batch: EventBatch) -> None:
        if not len(batch):
            return
        if self._first and not self._events:
            self._oldest_ns = int(batch.t_ns[0])
        self._newest_ns = int(batch.t_ns[-1])
        self._events += len(batch)
        if self._events - self._written < GATHERED_EVENTS:
            self._gathered.append(batch.copy())  # the caller may fill its arrays again
        else:
            self._write([*self._gathered, batch])

    def _write(self, batches: list[EventBatch]) -> None:
        batch = EventBatch.concatenate(batches)
        self._gathered, self._written = [], self._events
        pixels = batch.y.astype(np.int32)
        pixels *= self._width
        pixels += batch.x.astype(np.int32)
        pixels = pixels.astype(np.intp)
        self.hot_pixels.count(pixels)
        slots = self.times.add(batch.t_ns, self._cells.take(pixels, axis=0), batch.polarity)
        if self.flicker:
            self.flicker.add(batch.t_ns, slots, batch.polarity)

    def _close(self, start_ns: int, end_ns: int) -> Window:
        if self._gathered:
            self._write(self._gathered)
        self.times.read(end_ns, self.surface)
        if self.flicker:
            self.flicker.remove(end_ns, self.surface)
        masked = self.hot_pixels.pixels
        if self.hot_pixels.review(end_ns):
            self._cells[masked] = self._all_cells[masked]
            if self.mask_hot_pixels:
                self._cells[self.hot_pixels.pixels] = NO_CELL
        blank = end_ns - self._newest_ns >= self.times.decay_ns
        dt_s = (end_ns - start_ns) / 1e9
        since_ns = max(start_ns, self._oldest_ns)
        window = Window(end_ns, since_ns, dt_s, self.surface, self._events, self._first, blank)
        self._start_ns, self._events, self._written, self._first = end_ns, 0, 0, False
        return window


class RateWindows(Windows):
    """Windows [start, end) that end on multiples of the period, each closed by a later event."""

    def __init__(
        self,
        cells: np.ndarray,
        rate_hz: float,
        decay_ms: float,
        mask_hot_pixels: bool = True,
        filter_flicker: bool = True,
    ) -> None:
        super().__init__(cells, decay_ms, mask_hot_pixels)
        self.period_ns = round(1e9 / rate_hz)
        self.flicker = Flicker(decay_ms) if filter_flicker else None

    def push(self, batch: EventBatch) -> Iterator[Window]:
        if not len(batch):
            return
        if self._start_ns is None:
            self._start_ns = int(batch.t_ns[0]) // self.period_ns * self.period_ns
        if self._skipping:
            self._skipping = False
            end_ns = self._start_ns + self.period_ns
            if (hole_ns := (int(batch.t_ns[0]) - end_ns) // self.period_ns * self.period_ns) > 0:
                yield self._close(self._start_ns, end_ns)
                # Cut the hole out, or the faded surface would look like a wearer who is still.
                self.times.postpone(hole_ns)
                if self.flicker:
                    self.flicker.postpone(hole_ns)
                self._start_ns = end_ns + hole_ns
        last_ns = int(batch.t_ns[-1])
        while (end_ns := self._start_ns + self.period_ns) <= last_ns:
            count = int(batch.t_ns.searchsorted(end_ns))
            if count:
                self._add(batch[:count])
                batch = batch[count:]
            yield self._close(self._start_ns, end_ns)
        self._add(batch)


class PacketWindows(Windows):
    """The authors' packets: blocks of 8000 events, until the blocks' own spans add up to 20 ms.

    A packet ends with its last event, and its surface shows nothing of the packet before.
    """

    def reset(self) -> None:
        super().reset()
        self._block_start_ns = self._block_count = self._span_ns = 0

    def push(self, batch: EventBatch) -> Iterator[Window]:
        while len(batch):
            if self._block_count == 0:
                self._block_start_ns = int(batch.t_ns[0])
            if self._start_ns is None:
                self._start_ns = self._block_start_ns
            count = min(PACKET_BLOCK - self._block_count, len(batch))
            self._add(batch[:count])
            batch = batch[count:]
            self._block_count = (self._block_count + count) % PACKET_BLOCK
            if self._block_count == 0:
                self._span_ns += self._newest_ns - self._block_start_ns
            if self._span_ns >= PACKET_NS:
                window = self._close(self._start_ns, self._newest_ns)
                self.times.clear()
                self._span_ns = 0
                yield window
