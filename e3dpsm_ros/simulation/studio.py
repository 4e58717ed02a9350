"""The tables that every scene shares."""

from functools import cache

import numpy as np

from e3dpsm_ros.camera import Lens
from e3dpsm_ros.errors import InputError
from e3dpsm_ros.simulation.body import sample_body
from e3dpsm_ros.simulation.lane_type import LANES
from e3dpsm_ros.simulation.stage import Studio
from e3dpsm_ros.simulation.textures import texture_bank


@cache
def _packed_textures(split: str) -> np.ndarray:
    """The four texels of each bilinear look-up in one word, so that it takes one read."""
    bank = texture_bank(split).view(np.uint8) ^ 128
    shifts = ((0, 0), (0, -1), (-1, 0), (-1, -1))
    return np.stack([np.roll(bank, shift, (1, 2)) for shift in shifts], -1).view("<u4")[..., 0]


@cache
def make_studio(lens: Lens, split: str) -> Studio:
    """A studio for a radially symmetric lens, with the textures of one split."""
    pixels = np.stack(np.meshgrid(np.arange(lens.width), np.arange(lens.height)), axis=-1)
    rays = lens.unproject(pixels)
    rays[np.isnan(rays).any(axis=-1)] = (0, 0, -1)  # behind the rim, so such pixels stay dark
    rays = np.pad(rays, [(0, 0), (0, -lens.width % LANES), (0, 0)], "edge").transpose(2, 0, 1)

    angle = np.linspace(0, np.pi, 1024)
    sine, cosine, zero = np.sin(angle), np.cos(angle), np.zeros_like(angle)
    radii = lens.project(np.stack([sine, zero, cosine], axis=-1))[:, 0] - lens.cx
    upright = lens.project(np.stack([zero, sine, cosine], axis=-1))[:, 1] - lens.cy
    if np.nanmax(np.abs(radii - upright)[angle < np.pi / 2]) > 1:
        raise InputError("the simulator needs a lens that is the same along x and y")

    body = sample_body(np.random.default_rng(0), split)
    return Studio(
        rays=np.ascontiguousarray(rays, np.float32),
        radii=np.nan_to_num(radii, nan=-1).astype(np.float32),
        centre=np.array([lens.cx, lens.cy, angle[1] / radii[1]], np.float32),
        faces=body.faces.astype(np.uint32),
        bone_index=body.bone_index.astype(np.uint32),
        bone_weight=body.bone_weight,
        textures=_packed_textures(split),
    )
