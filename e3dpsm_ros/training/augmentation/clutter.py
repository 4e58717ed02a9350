"""Time surfaces of things that no simulated room has: sharp moving edges, screens and lamps."""

from functools import cache

import numpy as np
import torch
from scipy.ndimage import affine_transform
from torch import Tensor

from e3dpsm_ros.events.surface import HEIGHT, WIDTH
from e3dpsm_ros.simulation.textures import COUNT, FOLDS, SIDE, log_uniform, texture_bank
from e3dpsm_ros.training.transfer import copy_to_device

PATTERN_COUNT = 512  # of moving edges, and of flicker sources
RATE_RAD = (0.005, 0.1)  # of a pattern's oscillation, per frame
COVERAGE = (0.05, 0.3)  # the fraction of a pattern's cells that are active
TRAVEL_CELLS = 96  # by which a pattern is larger than a surface
TRAIL_STEPS = 6  # in which the trail of an edge fades
_SHAPE = (HEIGHT + TRAVEL_CELLS, WIDTH + TRAVEL_CELLS)

CLUTTER = np.dtype(
    [
        ("pattern", "i8"),
        ("rate_rad", "f4", 2),
        ("phase_rad", "f4", 2),
        ("thinning", "f4"),  # the probability that a cell does not fire in a frame
    ]
)


def _sample_texture(rng: np.random.Generator, min_scale: float, max_scale: float) -> np.ndarray:
    """Return a training texture in -1..1, rotated and enlarged."""
    texture = texture_bank("train")[rng.integers(FOLDS, COUNT)] / np.float32(127)
    angle = rng.normal(0, rng.choice([0.05, 2]))
    rotation = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
    matrix, offset = rotation / log_uniform(rng, min_scale, max_scale), rng.uniform(0, SIDE, 2)
    return affine_transform(texture, matrix, offset, _SHAPE, order=1, mode="grid-wrap")


def _sample_regions(rng: np.random.Generator, low: float, high: float) -> np.ndarray:
    """Return a mask of large regions that cover a fraction between `low` and `high`."""
    texture = _sample_texture(rng, 4, 12)
    return texture > np.quantile(texture, 1 - rng.uniform(low, high))


def _sample_edges(rng: np.random.Generator) -> np.ndarray:
    """Return the trails of a sliding texture."""
    image, pattern = _sample_texture(rng, 0.8, 4), np.zeros((2, *_SHAPE), np.float32)
    velocity, threshold = rng.normal(0, log_uniform(rng, 0.3, 2), 2), log_uniform(rng, 0.1, 0.6)
    reference = image
    for step in range(1, TRAIL_STEPS + 1):
        now = np.roll(image, np.ceil(step * velocity).astype(int), (0, 1))
        fired = np.stack([reference - now, now - reference]) > threshold
        pattern[fired], reference = step / TRAIL_STEPS, np.where(fired.any(0), now, reference)
    return pattern * _sample_regions(rng, 0.3, 1)


def _sample_flicker(rng: np.random.Generator) -> np.ndarray:
    """Return regions and outlines that are active in both polarities at once."""
    outlines = np.hypot(*np.gradient(_sample_texture(rng, 1, 5))) > log_uniform(rng, 0.05, 0.4)
    active = _sample_regions(rng, 0, 0.25) | (outlines & _sample_regions(rng, 0, 1))
    return active * rng.uniform(0.6, 1, (2, 1, 1))


@cache
def _generate_pattern(is_flicker: bool, index: int, device: torch.device) -> Tensor:
    """Return a uint8 surface (2, rows, columns) that is too sparse to hide a wearer."""
    rng = np.random.default_rng([is_flicker, index])
    while True:
        pattern = (_sample_flicker if is_flicker else _sample_edges)(rng)
        pattern *= rng.random(pattern.shape) < rng.uniform(0.25, 1.1)
        if COVERAGE[0] < pattern.any(axis=0).mean() < COVERAGE[1]:
            return copy_to_device((255 * pattern).astype(np.uint8), device)


def sample_clutter(rng: np.random.Generator, count: int) -> np.ndarray:
    """Return `count` CLUTTER records."""
    records = np.zeros(count, CLUTTER)
    records["pattern"] = rng.integers(PATTERN_COUNT, size=count)
    records["rate_rad"] = rng.normal(
        0, np.exp(rng.uniform(*np.log(RATE_RAD), size=(count, 1))), (count, 2)
    )
    records["phase_rad"] = rng.uniform(0, 2 * np.pi, (count, 2))
    records["thinning"] = np.maximum(rng.random(count) - 0.5, 0)
    return records


def generate_clutter(
    records: np.ndarray, static: np.ndarray, frames: np.ndarray, device: torch.device
) -> Tensor:
    """Return surfaces (N, T, 2, 192, 256) at the indices `frames` (N, T), before thinning.

    The `static` rows show flicker sources, and the others sliding edges.
    """
    rate = (records["rate_rad"] * ~static[:, None])[:, None]
    offsets = (
        TRAVEL_CELLS / 2 * (1 + np.sin(rate * frames[..., None] + records["phase_rad"][:, None]))
    )
    top, left = copy_to_device(offsets.astype(int), device).unbind(-1)
    keys = zip(static.tolist(), records["pattern"].tolist(), strict=True)
    patterns = torch.stack([_generate_pattern(*key, device) for key in keys])
    windows = patterns.unfold(2, HEIGHT, 1).unfold(3, WIDTH, 1).permute(0, 2, 3, 1, 4, 5)
    return windows[torch.arange(len(patterns), device=device)[:, None], top, left].contiguous()
