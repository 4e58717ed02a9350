"""Apply AUGMENTATION records to uint8 clips (N, T, 2, 192, 256).

The records are on the host. So each operation runs once, on just the rows that need it, and nothing
is read back from a GPU.
"""

from collections.abc import Callable
from functools import cache, partial

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from e3dpsm_ros.events.surface import HEIGHT, WIDTH
from e3dpsm_ros.training.augmentation.clutter import generate_clutter
from e3dpsm_ros.training.augmentation.warp import warp_surfaces
from e3dpsm_ros.training.transfer import copy_to_device

BLUR_GAIN, BLUR_THRESHOLD = 1.3, 30
WAVE_AMPLITUDE = 0.6
RANDOM_LEVELS = 2**15


def augment_surfaces(
    surfaces: Tensor,
    augmentations: np.ndarray,
    frames: np.ndarray,
    overlays: Tensor,
    generator: torch.Generator,
) -> None:
    """Augment `surfaces` in place. `frames` (N, T) are their indices in their scenes.

    `overlays` has a clip for each row whose `overlay` is set. `generator` is on their device.
    """
    words = surfaces.view(torch.int64)  # rows are copied several times faster than as bytes

    def apply(field_names: str, operation: Callable[[Tensor, np.ndarray], Tensor]) -> None:
        """Run `operation` on the rows in which any of the named fields is not zero."""
        fields = [augmentations[name].reshape(len(surfaces), -1) for name in field_names.split()]
        if len(rows := np.flatnonzero(np.hstack(fields).any(axis=1))):
            index = copy_to_device(rows, surfaces.device)
            result = operation(words.index_select(0, index).view(torch.uint8), augmentations[rows])
            words.index_put_((index,), result.view(torch.int64))

    def add_clutter(clips: Tensor, records: np.ndarray) -> Tensor:
        parameters, row_frames = records["clutter_parameters"], frames[augmentations["clutter"]]
        clutter = generate_clutter(parameters, records["static"], row_frames, clips.device)
        thinning = _copy_per_row(parameters["thinning"], clips)
        return torch.maximum(clips, clutter * ~_sample_mask(clips, thinning, generator))

    apply("denoise", _remove_isolated_cells)
    apply("blur", _blur)
    apply("pixelate", _pixelate)
    apply("mirror rotation_deg log_angle_scale", warp_surfaces)
    apply("occluder", _occlude)
    apply("hide_scene", lambda clips, _: clips.zero_())
    apply("overlay", lambda clips, _: torch.maximum(clips, overlays))
    apply("clutter", add_clutter)
    apply("dropout", partial(_drop_cells, generator))
    apply("extra_decay", _accelerate_decay)
    apply("noise", partial(_add_noise, generator))
    apply("margin", _crop)
    apply("swap_polarity", lambda clips, _: clips.flip(2))


def _copy_per_row(values: np.ndarray, clips: Tensor) -> Tensor:
    """Return `values` (N, ...) on the device of `clips`, as (..., N, 1, 1, 1, 1)."""
    return copy_to_device(values, clips.device).movedim(0, -1)[..., None, None, None, None]


@cache
def _build_grid(device: torch.device) -> tuple[Tensor, Tensor]:
    """Return the column (256,) and the row (192, 1) of each cell."""
    return torch.arange(WIDTH, device=device), torch.arange(HEIGHT, device=device)[:, None]


def _sample_bits(clips: Tensor, dtype: torch.dtype, generator: torch.Generator) -> Tensor:
    """Return random integers shaped as `clips`. Drawing 64 bits at a time is faster."""
    values = torch.empty_like(clips, dtype=dtype)
    values.view(torch.int64).random_(-(2**63), None, generator=generator)
    return values


def _sample_mask(clips: Tensor, probability: Tensor, generator: torch.Generator) -> Tensor:
    threshold = (probability * RANDOM_LEVELS).clamp(max=RANDOM_LEVELS - 1).to(torch.int16)
    return (_sample_bits(clips, torch.int16, generator) & (RANDOM_LEVELS - 1)) < threshold


def _sum_neighbours(clips: Tensor) -> tuple[Tensor, Tensor]:
    """Return the int16 sums of each cell's four side neighbours and four corner neighbours."""
    padded = functional.pad(clips, (1, 1, 1, 1)).to(torch.int16)
    horizontal = padded[..., :-2] + padded[..., 2:]
    sides = horizontal[..., 1:-1, :] + padded[..., :-2, 1:-1] + padded[..., 2:, 1:-1]
    return sides, horizontal[..., :-2, :] + horizontal[..., 2:, :]


def _remove_isolated_cells(clips: Tensor, _: np.ndarray) -> Tensor:
    sides, corners = _sum_neighbours(clips)
    return clips * (sides + corners).bool()


def _blur(clips: Tensor, records: np.ndarray) -> Tensor:
    sides, corners = _sum_neighbours(clips)
    weighted_sum = corners.add_(sides, alpha=2).add_(clips, alpha=3)
    blurred = (weighted_sum * (BLUR_GAIN / 15)).clamp_(max=255)
    mixed = clips.float().lerp_(blurred, _copy_per_row(records["blur"], clips))
    return torch.threshold_(mixed, BLUR_THRESHOLD, 0).to(torch.uint8)


def _pixelate(clips: Tensor, _: np.ndarray) -> Tensor:
    """Fill each 2x2 block from one of its cells, as a sensor of half the resolution would."""
    column, row = _build_grid(clips.device)
    x, y = column // 2, row // 2
    return clips[..., 2 * y + x % 2, 2 * x + (x + y) % 2].contiguous()


def _occlude(clips: Tensor, records: np.ndarray) -> Tensor:
    column, row = _build_grid(clips.device)
    centre, axes = (_copy_per_row(records[f"occluder_{key}"], clips) for key in ("centre", "axes"))
    in_disc = axes[:, 0] * (column - centre[0]) + axes[:, 1] * (row - centre[1])
    return clips * (in_disc.square().sum(0) >= 1)


def _compute_wave(clips: Tensor, records: np.ndarray) -> Tensor:
    column, row = _build_grid(clips.device)
    per_column, per_row, phase = _copy_per_row(records["wave"], clips)
    return 1 + WAVE_AMPLITUDE * torch.sin(per_column * column + per_row * row + phase)


def _drop_cells(generator: torch.Generator, clips: Tensor, records: np.ndarray) -> Tensor:
    by_polarity = copy_to_device(records["dropout"], clips.device)[:, None, :, None, None]
    return clips * ~_sample_mask(clips, by_polarity * _compute_wave(clips, records), generator)


def _add_noise(generator: torch.Generator, clips: Tensor, records: np.ndarray) -> Tensor:
    probability = _copy_per_row(records["noise"], clips) * _compute_wave(clips, records)
    values = _sample_bits(clips, torch.uint8, generator)
    return torch.maximum(clips, values * _sample_mask(clips, probability, generator))


def _accelerate_decay(clips: Tensor, records: np.ndarray) -> Tensor:
    age = (255 - clips) * _copy_per_row(1 + records["extra_decay"], clips)
    return 255 - age.round_().clamp_(max=255).to(torch.uint8)


def _crop(clips: Tensor, records: np.ndarray) -> Tensor:
    column, row = _build_grid(clips.device)
    margin_x, margin_y = _copy_per_row(records["margin"], clips)
    inside_x = torch.minimum(column, WIDTH - 1 - column) >= margin_x
    return clips * (inside_x & (torch.minimum(row, HEIGHT - 1 - row) >= margin_y))
