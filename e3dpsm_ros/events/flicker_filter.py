"""Recover motion from the cells that flicker.

Flicker's ON and OFF events cancel over a period, and those of a passing edge do not. So a cell's
two event rates are smoothed, and it fires only while they differ.
"""

import math

import numpy as np

from e3dpsm_ros.events.surface import HEIGHT, NO_CELL, SHAPE, WIDTH, TimeSurface

TICK_NS = 2_000_000  # the rates are smoothed at this pace
BEAT_TICKS = 5  # and compared at this one
BEAT_NS = BEAT_TICKS * TICK_NS
PATCH = 8  # cells across, which one lamp lights alike
IN_STEP_SHARE = 0.2  # of a patch's events, if it flickers
# These are in events per cell and beat.
MIN_AMPLITUDE = 0.3  # of a patch that flickers; fainter flicker does less harm than filtering
MIN_THRESHOLD = 0.1
CAP, CAP_GAIN = 0.35, 0.15  # a threshold is at most CAP + CAP_GAIN * sqrt(amplitude)
PRIOR = 1.0  # with fewer events than this, a ratio of them says little

# The share that is left after a tick of a 6 ms memory, and after a beat of 40 ms and 100 ms ones.
_SMOOTHING = np.float32(math.exp(-TICK_NS / 6e6))
_LOCKING = np.float32(math.exp(-BEAT_NS / 40e6))
_AVERAGING = math.exp(-BEAT_NS / 100e6)
_ROWS = (HEIGHT // PATCH, PATCH, WIDTH)  # the cells, with an axis that runs down each patch


def _patch_means(cells: np.ndarray) -> np.ndarray:
    """The mean of each patch of `_ROWS`, in a shape that broadcasts back over them."""
    sums = cells.sum(axis=1).reshape(len(cells), 1, -1, PATCH).sum(axis=-1)
    return (sums / PATCH**2).repeat(PATCH, axis=-1)


class FlickerFilter:
    """Give it each tick's events with `add`, and then end the tick."""

    def __init__(self, decay_ms: float) -> None:
        self.times = TimeSurface(decay_ms)
        # Counts by polarity and cell: smoothed once, smoothed twice, and summed over the beat.
        self._once, self._twice, self._beat = np.zeros((3, 2, NO_CELL + 1), np.float32)
        self._wave = np.zeros(NO_CELL + 1, np.complex64)
        self._usual = np.zeros((2, *_ROWS), np.float32)
        self._net = np.zeros(_ROWS, np.float32)
        self._variance = _patch_means(self._net)  # of its change from beat to beat
        self._flickering = np.zeros(SHAPE[1:], bool)
        self._surface = np.empty(SHAPE, np.float32)
        self._ticks = 0

    def add(self, slots: np.ndarray) -> None:
        """Take events as `TimeSurface.add` returns them."""
        np.add.at(self._once.ravel(), slots.ravel(), np.float32(1))

    def end_tick(self, t_ns: int, phase: complex) -> None:
        """`phase` is a unit number that turns at the lamp's frequency."""
        self._wave += (self._once[1] - self._once[0]) * np.complex64(phase)
        self._twice *= _SMOOTHING
        self._twice += self._once
        self._once *= _SMOOTHING
        self._beat += self._twice
        self._ticks += 1
        if self._ticks % BEAT_TICKS == 0:
            self._end_beat(t_ns)

    def replace(self, t_ns: int, surface: np.ndarray) -> None:
        """Overwrite the flickering cells of a time surface that was read at `t_ns`."""
        self.times.read(t_ns, self._surface)
        np.copyto(surface, self._surface, where=self._flickering)

    def _end_beat(self, t_ns: int) -> None:
        counts = self._beat[:, :NO_CELL].reshape(2, *_ROWS) * (1 - _SMOOTHING) ** 2
        wave = self._wave[:NO_CELL].reshape(_ROWS) * (1 - _LOCKING)
        self._beat.fill(0)
        self._once[1] += 1e-9  # or quiet cells decay into denormal numbers, which are slow
        self._wave *= _LOCKING
        gain = max(1 - _AVERAGING, BEAT_TICKS / self._ticks)
        self._usual += gain * (counts - self._usual)
        # A passing edge has some amplitude too, but its cells are not in step.
        needed = MIN_AMPLITUDE + IN_STEP_SHARE * _patch_means(self._usual.sum(axis=0))
        self._flickering.reshape(_ROWS)[:] = np.abs(_patch_means(wave)) > needed

        amplitude = np.abs(wave)
        net, before = self._net_counts(counts, amplitude), self._net
        self._net = net
        self._variance += gain * (_patch_means(np.square(net - before)) - self._variance)
        # Motion raises the measured noise as well, so the amplitude caps the threshold.
        threshold = np.minimum(
            MIN_THRESHOLD + 2 * np.sqrt(self._variance), CAP + CAP_GAIN * np.sqrt(amplitude)
        )
        # Events that fall just beyond a beat leave a speckle in it, which can look like motion.
        # So a weak difference must last for two.
        net = np.where(np.abs(net) > 2 * threshold, net, (net + before) / 2)
        if len(fired := np.flatnonzero(np.abs(net) > threshold)):
            middle_ns = np.full(len(fired), t_ns - BEAT_NS // 2)
            self.times.add(middle_ns, fired[:, None], net.take(fired))

    def _net_counts(self, counts: np.ndarray, amplitude: np.ndarray) -> np.ndarray:
        """ON less OFF events, without what the lamp adds to that."""
        # A pixel's two thresholds differ, so each count is weighed against the other's usual one.
        totals = self._usual.sum(axis=(1, 2, 3), keepdims=True) + 1
        off, on = self._usual + PRIOR * totals / totals.mean()
        net = (counts[1] * off - counts[0] * on) * 2 / (off + on)
        # What a whole patch has in common is the lamp's own wavering, or lost events.
        rest = net - amplitude * (_patch_means(net) / (_patch_means(amplitude) + PRIOR / 2))
        return rest * (rest * net > 0)  # or a strong edge would light its patch the other way
