"""Turn one subject's capture, on any skeleton, into rotations of the rig."""

from dataclasses import dataclass
from functools import reduce

import numpy as np
from scipy.ndimage import gaussian_filter1d, maximum_filter1d

from e3dpsm_ros.simulation import rig
from e3dpsm_ros.simulation.curves import ease
from e3dpsm_ros.simulation.figure import load_figure
from e3dpsm_ros.simulation.rotations import (
    IDENTITY,
    X,
    Y,
    Z,
    conjugate,
    cross,
    dot,
    frame,
    from_matrix,
    inverse,
    matrix,
    multiply,
    quaternion,
    rotate,
    unit,
    unwrap,
)

SHORTEST_CLIP = rig.RATE_HZ // 2  # frames
SURVEY_STEP = 10  # frames between the postures that describe a subject
# Markers on the head, hands and feet get swapped, which turns them further or faster than this.
RANGE_DEG = {rig.HEAD: 90, **dict.fromkeys(rig.HAND, 130), **dict.fromkeys(rig.FOOT, 90)}
FASTEST_DEG_PER_FRAME = 30


@dataclass(frozen=True)
class Capture:
    """Clips of one subject at the rig's rate, end to end. At rest it is upright and faces +Z."""

    parents: list[int]
    rest: np.ndarray  # (K, 3) joint positions with every rotation at identity, in any unit
    source: list[int]  # for each bone of the rig, the joint here that stands for it
    rotations: np.ndarray  # (K, T, 4) local quaternions
    root: np.ndarray  # (T, 3)
    lengths: list[int]  # of the clips, in frames
    actions: list[str]


@dataclass(frozen=True)
class Retargeted:
    """A capture on the rig."""

    rotations: np.ndarray  # (T, J, 4) local quaternions, with the median gaze level
    root: np.ndarray  # (T, 3) between the hips, in leg lengths
    head_pitch: float  # that was taken out, in radians; positive looks down
    survey: np.ndarray  # (T / SURVEY_STEP, J, 3) joints of an average body, with its hips at 0


def retarget(capture: Capture) -> Retargeted:
    """Raises ValueError if the skeleton cannot be used."""
    parents = [-1, *(capture.source[parent] for parent in rig.PARENTS[1:])]
    local = np.stack(
        [_between(capture, *ends) for ends in zip(parents, capture.source, strict=True)]
    )
    _merge_neck(capture, local)
    rest = capture.rest[capture.source]
    starts, ends = (
        rig.ARM + rig.FOREARM + rig.THIGH + rig.SHIN,
        rig.FOREARM + rig.HAND + rig.SHIN + rig.FOOT,
    )
    limbs = np.linalg.norm(rest[ends] - rest[starts], axis=1)
    if not limbs.all():
        raise ValueError("an arm or leg bone has no length; check the skeleton's offsets")
    axes = from_matrix(_t_pose_axes(rest, local[:, ::SURVEY_STEP]))
    for bone, parent in enumerate(rig.PARENTS[1:], 1):
        local[bone] = _sandwich(conjugate(axes[parent]), local[bone], axes[bone])
    local[rig.TOE] = IDENTITY  # captured toes are mostly noise
    _shrug(local)
    _repair_flips(local, capture.lengths)

    root = capture.root + matrix(local[rig.HIPS]) @ (rest[rig.THIGH].mean(0) - rest[rig.HIPS])
    root = (root / (limbs[4:].sum() / 2)).astype(np.float32)
    sparse = matrix(local[:, ::SURVEY_STEP].swapaxes(0, 1))
    world, survey = rig.forward_kinematics(sparse, 0 * X, _average_offsets())
    _level_feet(local, world, survey)
    head_pitch = _level_head(local, world)
    return Retargeted(unwrap(local.swapaxes(0, 1).copy()), root, head_pitch, survey)


def _between(capture: Capture, start: int, end: int) -> np.ndarray:
    """The rotation (T,4) of joint `end` in the frame of joint `start`; -1 is the world."""
    up: list[np.ndarray] = []
    down: list[np.ndarray] = []
    while start != end:
        if start > end:
            up.append(conjugate(capture.rotations[start]))
            start = capture.parents[start]
        else:
            down.insert(0, capture.rotations[end])
            end = capture.parents[end]
    return reduce(multiply, up + down or [np.broadcast_to(IDENTITY, capture.rotations[0].shape)])


def _sandwich(before: np.ndarray, quaternions: np.ndarray, after: np.ndarray) -> np.ndarray:
    """before * quaternions * after, as the one linear map that it is."""
    return quaternions @ multiply(multiply(before, np.eye(4, dtype=np.float32)), after)


def _merge_neck(capture: Capture, local: np.ndarray) -> None:
    """Point the rig's one neck bone midway between the capture's first and last."""
    upper = _between(capture, capture.source[rig.NECK], capture.parents[capture.source[rig.HEAD]])
    half = unit(upper * np.copysign(1, upper[:, 3:]) + IDENTITY)
    local[rig.NECK] = multiply(local[rig.NECK], half)
    local[rig.HEAD] = multiply(conjugate(half), local[rig.HEAD])


def _t_pose_axes(rest: np.ndarray, local: np.ndarray) -> np.ndarray:
    """For each bone, the rotation from the rig's T-pose to the capture's rest pose."""
    axes = np.tile(np.eye(3, dtype=np.float32), (len(rest), 1, 1))
    side = rig.SIDE[:, None]
    upper, lower = unit(rest[rig.FOREARM] - rest[rig.ARM]), unit(rest[rig.HAND] - rest[rig.FOREARM])
    # Skeletons disagree about the roll of the arm, so the elbow's axis is measured from its use.
    elbow = matrix(local[rig.FOREARM])
    swept = side[:, None] * cross(rotate(elbow, lower[:, None]), upper[:, None])
    usual = side * cross(Z, upper)
    axes[rig.ARM] = frame(side * upper, swept.mean(1) + 0.02 * usual)
    axes[rig.FOREARM] = frame(side * lower, rotate(inverse(elbow), swept).mean(1) + 0.02 * usual)
    axes[rig.HAND] = frame(side * lower, usual)
    for bone, end in ((rig.THIGH, rig.SHIN), (rig.SHIN, rig.FOOT)):
        axes[bone] = frame(rest[bone] - rest[end], X) @ inverse(frame(Y, X))
    roll = (rest[rig.THIGH] - rest[rig.FOOT]) * (X + Y)
    axes[rig.FOOT] = axes[rig.TOE] = frame(cross(roll, Z), roll)
    return axes


def _shrug(local: np.ndarray) -> None:
    """Raise a clavicle with its arm, where the capture holds it rigid."""
    for side, clavicle, arm in zip(rig.SIDE, rig.CLAVICLE, rig.ARM, strict=True):
        if np.abs(local[clavicle, :, :3]).max() > 0.01:
            continue
        _, up, ahead = side * matrix(local[arm])[..., 0].T
        lift, forward = 0.45 * ease((up + 0.7) / 1.9), 0.15 * ahead
        shrug = quaternion(side * (lift[:, None] * Z - forward[:, None] * Y))
        local[clavicle], local[arm] = shrug, multiply(conjugate(shrug), local[arm])


def _repair_flips(local: np.ndarray, lengths: list[int]) -> None:
    """Bridge the frames at which an extremity does the impossible."""
    for bone, range_deg in RANGE_DEG.items():
        local[bone] *= np.copysign(1, local[bone, :, 3:])
        for clip in np.split(local[bone], np.cumsum(lengths)[:-1]):
            bad = clip[:, 3] < np.cos(np.radians(range_deg / 2))
            bad[1:] |= dot(clip[1:], clip[:-1]) < np.cos(np.radians(FASTEST_DEG_PER_FRAME / 2))
            if not bad.any():
                continue
            frames, good = np.arange(len(clip)), ~maximum_filter1d(bad, 17)
            if not good.any():
                clip[:] = IDENTITY
                continue
            bridged = np.array([np.interp(frames, frames[good], part) for part in clip[good].T])
            clip[:] = unit(gaussian_filter1d(bridged.T, 1, axis=0, mode="nearest"))


def _average_offsets() -> np.ndarray:
    figure = load_figure()
    return figure.t_pose(figure.joints)[1]


def _level_feet(local: np.ndarray, world: np.ndarray, joints: np.ndarray) -> None:
    """Make each foot flat at the moments when the subject stands upright on it."""
    for side, foot in enumerate(rig.FOOT):
        height = joints[:, rig.FOOT, 1]
        standing = height[:, side] < height[:, 1 - side] + 0.01
        standing &= world[:, [rig.THIGH[side], rig.SHIN[side]], 1, 1].min(1) > 0.95
        if standing.sum() >= 3:
            up = np.median(world[standing, foot, 1], axis=0)
            local[foot] = _sandwich(IDENTITY, local[foot], from_matrix(frame(cross(up, Z), up)))


def _level_head(local: np.ndarray, world: np.ndarray) -> float:
    """Take out the head's median pitch while upright, much of which is marker placement."""
    upright = world[:, rig.CHEST, 1, 1] > 0.9
    if not upright.any():
        return 0.0
    pitch = -float(np.arcsin(np.median(world[upright, rig.HEAD, 1, 2]).clip(-1, 1)))
    local[rig.HEAD] = _sandwich(IDENTITY, local[rig.HEAD], quaternion(-pitch * X))
    return pitch
