"""The skeleton that moves every simulated body. Y is up, +Z ahead and +X the body's left.

With every rotation at identity the rig stands in a T-pose: palms down, feet flat, gaze level.
Elbows then bend about Y and knees about X.
"""

from dataclasses import dataclass

import numpy as np

_LIMBS = ("Shoulder", "Arm", "ForeArm", "Hand", "UpLeg", "Leg", "Foot", "ToeBase")
NAMES = (
    *("Hips", "LowerBack", "Spine", "Spine1", "Neck", "Head"),
    *(side + limb for side in ("Left", "Right") for limb in _LIMBS),
)
PARENTS = (-1, 0, 1, 2, 3, 4, 3, 6, 7, 8, 0, 10, 11, 12, 3, 14, 15, 16, 0, 18, 19, 20)
MIRRORED = [*range(6), *range(14, 22), *range(6, 14)]

HIPS, LOWER_BACK, SPINE, CHEST, NECK, HEAD = range(6)
# Each of these is [left, right].
CLAVICLE, ARM, FOREARM, HAND, THIGH, SHIN, FOOT, TOE = ([bone, bone + 8] for bone in range(6, 14))
SIDE = np.array([1, -1], np.float32)

# The bones whose origins are the labels, in the order of skeleton.JOINTS.
LABELS = [
    HEAD,
    NECK,
    *(bone[side] for side in (1, 0) for bone in (ARM, FOREARM, HAND)),
    *(bone[side] for side in (1, 0) for bone in (THIGH, SHIN, FOOT, TOE)),
]

RATE_HZ = 60


@dataclass(frozen=True)
class Motion:
    """The rig's movement at RATE_HZ, before it is set on the floor."""

    local: np.ndarray  # (T, J, 3, 3) each bone's rotation in its parent's frame
    root: np.ndarray  # (T, 3) metres
    action: str = ""
    table: tuple[np.ndarray, np.ndarray] | None = None
    steady_head: bool = False  # the head carries a capture's jitter, which should be damped


def forward_kinematics(
    local: np.ndarray, root: np.ndarray, offsets: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """World rotations (T,J,3,3) and positions (T,J,3) from local rotations and the root (T,3)."""
    world = np.empty_like(local)
    positions = np.empty(local.shape[:3], local.dtype)
    world[:, HIPS], positions[:, HIPS] = local[:, HIPS], root
    for bone, parent in enumerate(PARENTS[1:], 1):
        world[:, bone] = world[:, parent] @ local[:, bone]
        positions[:, bone] = positions[:, parent] + world[:, parent] @ offsets[bone]
    return world, positions
