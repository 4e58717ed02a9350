"""Detect events that stop faster than a person can, as when the lens is covered."""

import math
from collections import deque
from typing import NamedTuple

import numpy as np

from e3dpsm_ros.events.surface import HEIGHT

PATCH = 8  # cells across
SAMPLE_PERIOD_NS = 20_000_000
RECENT_VALUE = 0.5  # of a time surface: an event in about the last sample period
QUIET_NS = 80_000_000  # how long the events must have stopped before the stop is scored
LOOKBACK_NS = 180_000_000  # the span before the stop in which the peak activity is taken
CONFIRMATION_NS = 140_000_000  # the end of a burst is followed by a gentler stop within this
MIN_PEAK_CELLS, MIN_PEAK_TO_NOISE = 50, 1.5
QUIET_FRACTION = 0.07  # of the peak activity
DENSEST_PATCH_COUNT = 12
MAX_BACKGROUND_RATIO = 1.3
MAX_NOISE_EXCESS = 0.2  # cells per patch, between samples of pure noise
MAX_FADING_SCORE = 0.79  # see _compute_abruptness


class _Sample(NamedTuple):
    t_ns: int
    counts: np.ndarray  # (2 * 24 * 32,) recently lit cells, by polarity and patch
    background: float  # their median


def count_recent_cells(surface: np.ndarray) -> np.ndarray:
    """Count the cells of `surface` (2, 192, 256) above RECENT_VALUE, by polarity and patch."""
    # A row of a patch is one 64-bit word of booleans, and the product adds up a word's bytes.
    rows = (surface > RECENT_VALUE).view(np.uint64).reshape(2 * HEIGHT // PATCH, PATCH, -1)
    words = rows.sum(axis=1) * np.uint64(0x0101010101010101)
    return (words >> np.uint64(56)).astype(np.float32).ravel()


class StopDetector:
    """A wearer slows down over 0.2 s or more, so their events fade. A cover cuts them off.

    A sample's activity is its difference from the newest one, beyond shot noise. So what remains
    after the stop (noise, hot pixels, lamps) does not count, whatever its level.
    """

    def __init__(self) -> None:
        self._samples: deque[_Sample] = deque()
        self.reset()

    def reset(self) -> None:
        """Forget all samples."""
        self._samples.clear()
        self._report_ns: int | None = None  # when an abrupt stop will count as confirmed

    def update(self, t_ns: int, surface: np.ndarray) -> bool:
        """Take a step's time surface. Return True once, about 0.25 s after events were cut off."""
        if not self._samples or t_ns - self._samples[-1].t_ns >= SAMPLE_PERIOD_NS:
            counts = count_recent_cells(surface)
            median = np.partition(counts, len(counts) // 2)[len(counts) // 2]
            self._samples.append(_Sample(t_ns, counts, float(median)))
            if (score := self._score_stop(t_ns - QUIET_NS)) is not None:
                report_ns = self._report_ns or t_ns + CONFIRMATION_NS
                self._report_ns = report_ns if score > MAX_FADING_SCORE else None
        if self._report_ns is None or t_ns < self._report_ns:
            return False
        self._report_ns = None
        return True

    def _score_stop(self, stop_ns: int) -> float | None:
        """Score the stop if the last sample up to `stop_ns` is the first quiet one."""
        samples = self._samples
        quiet_index = sum(sample.t_ns <= stop_ns for sample in samples) - 1
        while quiet_index > 2 and samples[0].t_ns < samples[quiet_index].t_ns - LOOKBACK_NS:
            samples.popleft()
            quiet_index -= 1
        if quiet_index < 2:
            return None
        counts = np.array([sample.counts for sample in samples])
        excess = (np.abs(counts[:-1] - counts[-1]) - 2 * np.sqrt(counts[-1] + 1)).clip(min=0)
        lowest_background = min(sample.background for sample in samples)
        noise_rose = samples[-1].background > MAX_BACKGROUND_RATIO * lowest_background + 1
        if noise_rose and excess[quiet_index:].mean() < MAX_NOISE_EXCESS:
            return math.inf  # a sensor is noisier in the dark; coming to rest only removes events
        return _compute_abruptness(excess, quiet_index)


def _compute_abruptness(excess: np.ndarray, quiet_index: int) -> float | None:
    """Score the end of the activity `excess` (samples, patches), if it is at `quiet_index`.

    The score adds up what is left in the last two active samples of the total activity and of that
    in the densest patches, as fractions of their peaks. A tail in the next sample lowers it.
    """
    activity = excess.sum(axis=1)
    noise = activity[quiet_index:].mean()
    before, after = np.split(activity - noise, [quiet_index])
    peak = np.sort(before)[-2]  # lens flare can make a single sample far more active
    if peak < max(MIN_PEAK_CELLS, MIN_PEAK_TO_NOISE * noise):
        return None
    if not after.max() < QUIET_FRACTION * peak <= before[-1]:
        return None
    density = np.sort(excess, axis=1)[:, -DENSEST_PATCH_COUNT:].mean(axis=1)
    density -= density[-1]
    last, tail = density[quiet_index - 2 : quiet_index].mean(), max(density[quiet_index], 0)
    return float(before[-2:].mean() / peak + (last - 2 * tail) / density.max(initial=1))
