"""One pass over a recording, with no model: what it holds, and what the model would be shown."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from e3dpsm_ros.camera import Remap, choose_lens, load_calibration
from e3dpsm_ros.errors import InputError
from e3dpsm_ros.events import EventBatch, Recording
from e3dpsm_ros.events.surface import SHAPE, scaled_cells
from e3dpsm_ros.events.windows import Window
from e3dpsm_ros.tracking.settings import TrackerSettings
from e3dpsm_ros.tracking.status import WEARER, view_from_activity
from e3dpsm_ros.tracking.stream import SurfaceStream

if TYPE_CHECKING:
    from e3dpsm_ros.datasets import GroundTruth

RATE_HZ = 100.0
GAP_NS = 50_000_000
SURFACE_STRIDE = 4  # windows; a surface remembers that many
TELLING_SHARE = 0.1  # of lit cells: with fewer a body is not seen, and with more it is a blur


class Survey:
    """The figures and pictures behind `e3dpsm inspect`. They are complete after `read`."""

    def __init__(
        self, recording: Recording, settings: TrackerSettings, truth: "GroundTruth | None" = None
    ) -> None:
        self.remap: Remap | None = None
        self.refusal = ""  # why the recording cannot be tracked
        calibration = settings.calibration or recording.implied_calibration
        lens = load_calibration(calibration) if calibration else None
        try:
            lens = choose_lens(recording.size, lens, recording.camera_info)
            self.remap = Remap(lens, settings.orientation, settings.mirrored)
            self.remap.require_shoulders()
        except InputError as error:
            self.refusal = str(error)
        self.cells = self.remap.cells if self.remap else scaled_cells(recording.size)
        self._stream = SurfaceStream(self.cells, replace(settings, rate_hz=RATE_HZ))
        self._width, self._truth = recording.width, truth

        self.counters = self._stream.counters
        self.on_events = self.gaps = 0
        self.duration_s = self.longest_gap_s = self.peak_rate_hz = self.busiest_rate_hz = 0.0
        self.busiest = (0, 0)
        self.hot_pixels: set[tuple[int, int]] = set()
        self.activity = np.zeros(SHAPE[1:], np.float32)  # the sum of the surfaces
        self.moment = np.zeros(SHAPE, np.float32)  # a telling surface, labelled if any is
        self.moment_truth: np.ndarray | None = None  # in the frame of the model's camera
        self._moment_score = (False, -1.0)
        self._windows = self._surfaces = self._moving = 0
        self._flickering: Counter[int] = Counter()  # surfaces, by the frequency
        self._previous_ns: int | None = None  # the end of the last window that had events

    @property
    def mean_rate_hz(self) -> float:
        """Events per second."""
        return self.counters.events / self.duration_s if self.duration_s else 0.0

    @property
    def moving_share(self) -> float:
        """The share of the time in which there is more than noise."""
        return self._moving / max(self._surfaces, 1)

    @property
    def flicker_shares(self) -> dict[int, float]:
        """The share of the time in which lamps were filtered out, by their frequency in Hz."""
        return {hz: count / self._surfaces for hz, count in self._flickering.most_common() if hz}

    def read(self, batches: Iterable[EventBatch]) -> None:
        """Take all the recording's events."""
        for batch in batches:
            self.on_events += int(np.count_nonzero(batch.polarity))
            for window in self._stream.push(batch):
                self._count(window)
                if self._windows % SURFACE_STRIDE == 0:
                    self._look(window)
        for window in self._stream.windows.finish():
            self._count(window)
            self._look(window)
        self.peak_rate_hz = max(self.peak_rate_hz, self.mean_rate_hz)
        if not self.refusal and not self._moving:
            self.refusal = "nothing moves in it, or it holds only noise"

    def _count(self, window: Window) -> None:
        self._windows += 1
        self.duration_s += (window.t_ns - window.since_ns) / 1e9
        self.peak_rate_hz = max(self.peak_rate_hz, window.events * RATE_HZ)
        if window.events:
            gap_ns = 0 if self._previous_ns is None else window.since_ns - self._previous_ns
            self._previous_ns = window.t_ns
            if gap_ns >= GAP_NS:
                self.gaps += 1
                self.longest_gap_s = max(self.longest_gap_s, gap_ns / 1e9)

    def _look(self, window: Window) -> None:
        hot = self._stream.windows.hot_pixels
        self.hot_pixels.update(divmod(pixel, self._width)[::-1] for pixel in hot.pixels.tolist())
        if hot.busiest_rate_hz > self.busiest_rate_hz:
            self.busiest, self.busiest_rate_hz = hot.busiest, hot.busiest_rate_hz
        self._surfaces += 1
        self._flickering[self._stream.windows.flicker_hz] += 1
        self._moving += view_from_activity(window.surface) == WEARER
        self.activity += window.surface.sum(axis=0)
        label = self._truth.at(np.array([window.t_ns])) if self._truth else None
        lit = np.count_nonzero(window.surface > 0) / window.surface.size
        score = (bool(label and label.labelled[0]), -abs(lit - TELLING_SHARE))
        if score > self._moment_score:
            self._moment_score, self.moment = score, window.surface.copy()
            if label and label.labelled[0] and self.remap:
                self.moment_truth = self.remap.to_model(label.joints[0])
