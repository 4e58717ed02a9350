"""The true conditioning of a simulated scene: what an ideal IMU measures, and the height."""

from collections.abc import Sequence

import numpy as np
from scipy.spatial.transform import Rotation

from e3dpsm_ros.simulation.scene import Scene
from e3dpsm_ros.simulation.stage import RENDER_S

HAIR_M = 0.02  # of the mesh's height, which a person's stated height excludes


def compute_conditioning(
    scene: Scene, ends: Sequence[int] | np.ndarray, delay_renders: int = 0
) -> np.ndarray:
    """Return float32 (T, 7) for frames that end at the renders `ends`; the first starts at 0.

    A row is the unit gravity vector at the frame's end and the mean angular velocity over the
    frame in rad/s, both in the optical frame, then the wearer's height in metres. The IMU lags
    the events by `delay_renders`.
    """
    bounds = np.r_[0, ends]
    renders = np.clip(bounds - delay_renders, 0, len(scene.camera) - 1)
    to_world = scene.camera[renders, :, :3].astype(float)
    rotations = Rotation.from_matrix(to_world[:-1].swapaxes(-1, -2) @ to_world[1:])
    dt_s = np.maximum(np.diff(bounds), 1) * RENDER_S
    height_m = scene.stage.vertices[0]["position"][:, 1].max() - HAIR_M
    columns = -to_world[1:, 1], rotations.as_rotvec() / dt_s[:, None], np.full(len(dt_s), height_m)
    return np.column_stack(columns).astype(np.float32)
