"""Resample time surfaces as a rotated, mirrored or miscalibrated camera would give them."""

import math
from functools import cache

import numpy as np
import torch
from torch import Tensor

from e3dpsm_ros.events.surface import HEIGHT, WIDTH
from e3dpsm_ros.simulation.ranges import Ranges
from e3dpsm_ros.simulation.reel import COARSE_SCALE, scaled_camera
from e3dpsm_ros.training.augmentation.parameters import compute_transforms
from e3dpsm_ros.training.transfer import copy_to_device

ANGLE_STEPS = 16384  # from 0 to pi; a step is 0.03 cells at most
OUTSIDE_CELLS = 1e4  # a radius at which no cell lies
CELL_LENS = scaled_camera(COARSE_SCALE, Ranges())[0]


@cache
def _build_lens_tables(device: torch.device) -> tuple[Tensor, Tensor]:
    """Return each cell's ray (3, cells), and the image radius at each step of the angle."""
    cells = np.stack(np.meshgrid(np.arange(WIDTH), np.arange(HEIGHT)), axis=-1).reshape(-1, 2)
    rays = CELL_LENS.unproject(cells)
    rays[np.isnan(rays).any(axis=-1)] = (0, 0, -1)
    angle = np.linspace(0, np.pi, ANGLE_STEPS + 1)
    columns = CELL_LENS.project(np.column_stack([np.sin(angle), 0 * angle, np.cos(angle)]))[:, 0]
    radii = np.nan_to_num(columns - CELL_LENS.cx, nan=OUTSIDE_CELLS)
    radii[-1] = OUTSIDE_CELLS
    rays, radii = rays.T.astype(np.float32), radii.astype(np.float32)
    return copy_to_device(rays, device), copy_to_device(radii, device)


def warp_surfaces(surfaces: Tensor, augmentations: np.ndarray) -> Tensor:
    """Give each cell of `surfaces` (N, T, 2, 192, 256) the value nearest to its transformed ray."""
    device = surfaces.device
    rays, radii = _build_lens_tables(device)
    transforms = copy_to_device(compute_transforms(augmentations), device)
    steps_per_rad = np.exp(augmentations["log_angle_scale"][:, None]) * ANGLE_STEPS / math.pi
    # Not a matrix product, which a GPU may round to TF32 or bfloat16.
    x, y, z = (transforms[..., None] * rays).sum(2).unbind(1)
    off_axis = torch.hypot(x, y) + 1e-9
    steps = torch.atan2(off_axis, z) * copy_to_device(steps_per_rad, device)
    gain = radii[steps.round().clamp(max=ANGLE_STEPS).long()] / off_axis
    column, row = (CELL_LENS.cx + gain * x).round(), (CELL_LENS.cy + gain * y).round()
    inside = (column >= 0) & (column < WIDTH) & (row >= 0) & (row < HEIGHT)
    source = ((row * WIDTH + column) * inside).long()
    planes = surfaces.view(len(surfaces), -1, HEIGHT * WIDTH)
    warped = planes.gather(2, source[:, None].expand_as(planes))
    return warped.mul_(inside[:, None].to(torch.uint8)).view_as(surfaces)
