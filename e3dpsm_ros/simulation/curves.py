"""Smooth signals over time, sampled at the rig's rate along their first axis."""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import csr_array

from e3dpsm_ros.simulation.rig import RATE_HZ

_CATMULL_ROM = np.array([[0, 2, 0, 0], [-1, 0, 1, 0], [2, -5, 4, -1], [-1, 3, -3, 1]]) / 2


def ease(progress: np.ndarray) -> np.ndarray:
    """From 0 to 1 with the least jerk, as people move; constant outside that range."""
    s = np.clip(progress, 0, 1)
    return s * s * s * (10 + s * (6 * s - 15))


def resampler(positions: np.ndarray, count: int) -> Callable[[np.ndarray], np.ndarray]:
    """A function that reads `count` samples at fractional `positions`, with continuous speed."""
    whole = np.floor(positions)
    weights = np.vander(positions - whole, 4, increasing=True) @ _CATMULL_ROM
    columns = np.clip(whole.astype(np.int64)[:, None] + np.arange(-1, 3), 0, count - 1)
    rows = np.arange(0, columns.size + 1, 4)
    mix = csr_array(
        (weights.astype(np.float32).ravel(), columns.ravel(), rows), (len(whole), count)
    )
    return lambda samples: (mix @ samples.reshape(count, -1)).reshape(-1, *samples.shape[1:])


def drift(rng: np.random.Generator, frames: int, size: ArrayLike, period_s: float) -> np.ndarray:
    """Slow noise whose standard deviations are about `size`: (frames, *size.shape)."""
    positions = 1 + rng.random() + np.arange(frames) / (period_s * RATE_HZ)
    knots = rng.standard_normal((int(positions[-1]) + 3, *np.shape(size))) * np.asarray(size)
    return resampler(positions, len(knots))(knots.astype(np.float32))


def waypoints(
    rng: np.random.Generator,
    frames: int,
    draw: Callable[[], ArrayLike],
    move_s: tuple[float, float],
    hold_s: float,
) -> np.ndarray:
    """Move from one drawn vector to the next, resting `hold_s` on average at each: (frames, N)."""
    times, visited = [-rng.uniform(0, move_s[1] + hold_s)], [0]
    while times[-1] < frames / RATE_HZ:
        arrival = times[-1] + rng.uniform(*move_s)
        times += [arrival, arrival + rng.exponential(hold_s)]
        visited += [visited[-1] + 1] * 2
    points = np.array([draw() for _ in range(visited[-1] + 2)], np.float32)
    position = np.interp(np.arange(frames) / RATE_HZ, times, visited)
    last = position.astype(int)
    share = ease(position - last).astype(np.float32)[:, None]
    return points[last] + share * (points[last + 1] - points[last])
