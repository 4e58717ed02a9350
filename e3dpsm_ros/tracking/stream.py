"""From a camera's events, faults and all, to the model's input. No model is needed for it."""

from collections.abc import Iterator

import numpy as np

from e3dpsm_ros.errors import InputError
from e3dpsm_ros.events.batch import EventBatch
from e3dpsm_ros.events.windows import PacketWindows, RateWindows, Window, Windows
from e3dpsm_ros.tracking.clock import EventClock
from e3dpsm_ros.tracking.counters import Counters
from e3dpsm_ros.tracking.settings import TrackerSettings

CHUNK = 16384  # events handled at once: their temporary arrays stay in the processor's cache


class SurfaceStream:
    """Drops the events that cannot be right, and cuts the rest into windows.

    `cells` is a cell table (`Remap.cells`). `windows` and `decay_ms` are as in a model's settings.
    """

    def __init__(
        self,
        cells: np.ndarray,
        settings: TrackerSettings,
        windows: str = "rate",
        decay_ms: float = 40.0,
    ) -> None:
        self._height, self._width, _ = cells.shape
        self.counters = Counters()
        self.clock = EventClock(settings.max_gap_s, self.counters)
        self.windows: Windows = (
            PacketWindows(cells, decay_ms, settings.mask_hot_pixels)
            if windows == "packets"
            else RateWindows(
                cells, settings.rate_hz, decay_ms, settings.mask_hot_pixels, settings.filter_flicker
            )
        )

    def reset(self) -> None:
        """Start again, as if no event had come."""
        self.clock.reset()
        self.windows.reset()

    def skip(self) -> None:
        """Events were lost before the next batch: make no windows for that hole."""
        self.clock.skip()
        self.windows.skip()

    def push(self, batch: EventBatch) -> Iterator[Window]:
        """Yield the windows that these events complete. Iterate to the end."""
        batch = _checked(batch)
        self.counters.events += len(batch)
        for start in range(0, len(batch), CHUNK):
            given = batch if len(batch) <= CHUNK else batch[start : start + CHUNK]
            chunk = given.within(self._width, self._height)
            self.counters.off_sensor_events += len(given) - len(chunk)
            for events in self.clock.push(chunk) if len(chunk) else ():
                if events is None:
                    self.windows.reset()
                else:
                    yield from self.windows.push(events)


def _checked(batch: EventBatch) -> EventBatch:
    t_ns, x, y, polarity = map(np.asarray, (batch.t_ns, batch.x, batch.y, batch.polarity))
    if t_ns.ndim != 1 or not t_ns.shape == x.shape == y.shape == polarity.shape:
        shapes = f"{t_ns.shape}, {x.shape}, {y.shape} and {polarity.shape}"
        raise InputError(f"t_ns, x, y and polarity must be of one length, but are {shapes}")
    if len(t_ns) and not {t_ns.dtype.kind, x.dtype.kind, y.dtype.kind} <= {"i", "u"}:
        types = f"{t_ns.dtype}, {x.dtype} and {y.dtype}"
        raise InputError(f"t_ns (nanoseconds), x and y must be integers, but are {types}")
    return EventBatch(t_ns.astype(np.int64, copy=False), x, y, polarity)
