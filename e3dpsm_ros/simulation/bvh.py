"""Read BVH motion capture.

The parser is ours because pybvh refuses position channels below the root, which the exports of
MotionBuilder and Blender often have.
"""

import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy.ndimage import gaussian_filter1d

from e3dpsm_ros.simulation import rig
from e3dpsm_ros.simulation.curves import resampler
from e3dpsm_ros.simulation.joint_names import find_bones
from e3dpsm_ros.simulation.retarget import SHORTEST_CLIP, Capture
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
    matrix,
    multiply,
    quaternion,
    rotate,
    unit,
    unwrap,
)

LARGEST_BYTES, LARGEST_VALUE = 256 << 20, 1e7
# Nobody moves faster, so such a frame is a cut, or the T-pose that many files begin with.
GLITCH_RAD_PER_S, GLITCH_LEGS_PER_S = np.radians(2400), 25
STANDING = np.cos(np.radians(35))
T_POSE_MIN_COSINE = np.cos(np.radians(20))  # between each arm bone and the line of the hips
AXIS_MIN_COSINE = np.cos(np.radians(5))  # between a direction and a joint axis that it follows
_AXES = np.eye(3, dtype=np.float32)
_JOINT = re.compile(
    r"(?:(?:ROOT|JOINT)\s+(?P<name>[^{}\n]+?)|End\s+Site[^{}\n]*?)\s*\{"
    r"\s*OFFSET\s+(?P<offset>\S+\s+\S+\s+[^\s}]+)"
    r"(?:\s*CHANNELS\s+\d+(?P<channels>(?:\s+[XYZ](?:position|rotation))*))?|\}",
    re.IGNORECASE,
)
_MOTION = re.compile(r"\bMOTION\s+Frames:\s*(\d+)\s+Frame\s+Time:\s*(\S+)", re.IGNORECASE)


@dataclass(frozen=True)
class _Take:
    """A file's content, in its own axes and units."""

    names: list[str]
    parents: list[int]
    offsets: np.ndarray  # (K, T, 3), which position channels change over time
    rotations: np.ndarray  # (K, T, 4)
    frame_s: float

    def pose(self, rotations: np.ndarray, start: int = 0) -> tuple[np.ndarray, np.ndarray]:
        """World quaternions and positions under local `rotations` (K,T,4), from frame `start`."""
        world = rotations.copy()
        positions = self.offsets[:, start : start + rotations.shape[1]].copy()
        for joint, parent in enumerate(self.parents[1:], 1):
            world[joint] = multiply(world[parent], world[joint])
            positions[joint] = positions[parent] + rotate(matrix(world[parent]), positions[joint])
        return world, positions


def read_bvh(path: Path) -> list[Capture]:
    """The file's motion, cut at its glitches. Raises ValueError if it cannot be used."""
    if path.stat().st_size > LARGEST_BYTES:
        raise ValueError(f"it is over {LARGEST_BYTES >> 20} MiB; split it")
    take = _parse(path.read_text(encoding="utf-8-sig", errors="replace"))
    source = find_bones(take.names, take.parents)
    world, positions = take.pose(take.rotations)
    reference, rest = _reference_pose(take, source, world, positions)
    own_up, own_left = _body_axes(rest[source])
    up = _world_up(positions[source], own_up)
    to_body, to_world = frame(own_left, own_up).T, frame(X, up).T

    # From here on, the reference pose is the rest pose, and both it and the world are Y up.
    world = multiply(world, conjugate(multiply(from_matrix(to_body), reference)))
    world = multiply(from_matrix(to_world), world)
    local = np.concatenate([world[:1], multiply(conjugate(world[take.parents[1:]]), world[1:])])
    root = positions[source[rig.HIPS]] @ to_world.T

    main = world[[source[bone] for bone in (rig.HIPS, rig.HEAD, *rig.ARM, *rig.THIGH)]]
    turned = 2 * np.arccos(np.abs(dot(main[:, 1:], main[:, :-1])).min(0).clip(0, 1))
    moved = np.linalg.norm(np.diff(root, axis=0), axis=1) / _leg_length(rest[source])
    glitches = (turned > min(GLITCH_RAD_PER_S * take.frame_s, 1)) | (
        moved > GLITCH_LEGS_PER_S * take.frame_s
    )
    clips = [
        (_at_rig_rate(unwrap(local[:, part].swapaxes(0, 1)), take), _at_rig_rate(root[part], take))
        for part in np.split(np.arange(len(root)), np.flatnonzero(glitches) + 1)
        if round((len(part) - 1) * take.frame_s * rig.RATE_HZ) >= SHORTEST_CLIP
    ]
    if not clips:
        raise ValueError("it holds no unbroken half second of motion")
    rotations, roots = (np.concatenate(arrays) for arrays in zip(*clips, strict=True))
    lengths = [len(root) for _, root in clips]
    actions = ["unlabelled"] * len(clips)
    rotations = unit(rotations).swapaxes(0, 1)
    return [Capture(take.parents, rest @ to_body.T, source, rotations, roots, lengths, actions)]


def _parse(text: str) -> _Take:
    header = _MOTION.search(text)
    if header is None:
        raise ValueError("it has no MOTION section with Frames and Frame Time")
    names, parents, rest, channels = _parse_hierarchy(text[: header.start()])
    frames, frame_s = int(header[1]), float(header[2])
    if not 0.0005 <= frame_s <= 0.1:
        raise ValueError(f"its Frame Time of {header[2]} s is outside 0.0005 to 0.1")
    values = np.array(text[header.end() :].split(), np.float32)
    if not 0 < len(values) == frames * len(channels):
        raise ValueError(
            f"it holds {len(values)} values, not {frames} frames of {len(channels)} channels"
        )
    if not (np.abs(np.append(values, rest)) < LARGEST_VALUE).all():
        raise ValueError(f"it holds values that are not finite, or over {LARGEST_VALUE:.0e}")

    offsets = np.repeat(rest[:, None], frames, axis=1)
    rotations = np.tile(IDENTITY, (len(names), frames, 1))
    for (joint, channel), column in zip(channels, values.reshape(frames, -1).T, strict=True):
        axis = "xyz".index(channel[0])
        if channel.endswith("rotation"):
            turn = quaternion(np.radians(column)[:, None] * _AXES[axis])
            rotations[joint] = multiply(rotations[joint], turn)
        elif column.any():  # some exporters write zeros here and mean the OFFSET
            offsets[joint, :, axis] = column
    return _Take(names, parents, offsets, rotations, frame_s)


def _parse_hierarchy(text: str) -> tuple[list[str], list[int], np.ndarray, list[tuple[int, str]]]:
    """Names, parents and offsets of the joints; and each column's joint and channel."""
    names: list[str] = []
    parents, offsets, channels, inside = [], [], [], [-1]
    for match in _JOINT.finditer(text):
        if match["offset"] is None:
            inside = inside[:-1]
            continue
        if not inside or (inside == [-1] and names):
            raise ValueError("its HIERARCHY is not one tree; export one skeleton at a time")
        parents.append(inside[-1])
        inside.append(len(names))
        channels += [(len(names), name) for name in (match["channels"] or "").lower().split()]
        names.append(match["name"] or "")
        offsets.append(match["offset"].split())
    if inside != [-1] or not names:
        raise ValueError("its HIERARCHY is missing or its braces do not match")
    return names, parents, np.array(offsets, np.float32), channels


def _reference_pose(
    take: _Take, source: list[int], world: np.ndarray, positions: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """World quaternions (K,1,4) and positions (K,3) of the skeleton standing upright.

    That is the pose with no rotations, unless its bones then all lie along one axis, as in game
    rigs. For those it is the straightest T-pose, or else the straightest frame, with its trunk
    and head turned to face ahead.
    """
    unturned, rest = take.pose(np.broadcast_to(IDENTITY, take.rotations[:, :1].shape))
    if _straightness(rest[source], _body_axes(rest[source, 0])[0]) > STANDING:
        return unturned, rest[:, 0]
    straightness = _straightness(positions[source], _world_up(positions[source], Y))
    upright = straightness > STANDING
    if not upright.any():
        raise ValueError("neither its rest pose nor any frame stands upright; add a T-pose")
    joints = positions[source]
    left = unit(joints[rig.THIGH[0]] - joints[rig.THIGH[1]])
    arms = unit(joints[rig.FOREARM + rig.HAND] - joints[rig.ARM + rig.FOREARM])
    t_pose = upright & (
        (np.tile(rig.SIDE, 2)[:, None] * dot(arms, left)).min(0) > T_POSE_MIN_COSINE
    )
    frames = np.flatnonzero(t_pose if t_pose.any() else upright)
    frames = frames[np.argsort(-straightness[frames], kind="stable")]
    local = _align_trunk(take, source, world[:, frames], left[frames])
    rotations = take.rotations[:, frames[:1]]
    for joint, rotation in local.items():
        rotations[joint] = rotation
    reference, rest = take.pose(rotations, frames[0])
    return reference, rest[:, 0]


def _align_trunk(
    take: _Take, source: list[int], world: np.ndarray, left: np.ndarray
) -> dict[int, np.ndarray]:
    """Local quaternions that turn each joint from the hips to the head to face as the hips do.

    Otherwise a glance or a twist in the reference frame would offset the whole take. `world`
    (K,T,4) and the hips' `left` (T,3) are of upright frames, with the reference frame first.
    """
    chain = [source[rig.HEAD]]
    while chain[0] > source[rig.HIPS]:
        chain.insert(0, take.parents[chain[0]])
    # Each joint's left in its own frame: where the hips' left usually lies. If most joints have an
    # axis along it, the rig is built so, and then even a lasting turn is no offset.
    lefts = unit(np.median(rotate(matrix(conjugate(world[chain])), left), axis=1))
    if np.median(np.abs(lefts).max(1)) > AXIS_MIN_COSINE:
        lefts = _AXES[np.abs(lefts).argmax(1)] * np.sign(lefts)
    found = rotate(matrix(world[chain, 0]), lefts)
    shortest_arc = unit(np.column_stack([cross(found, left[0]), 1 + found @ left[0]]))
    aligned = multiply(shortest_arc, world[chain, 0])
    aligned[0] = world[chain[0], 0]
    return dict(zip(chain[1:], multiply(conjugate(aligned[:-1]), aligned[1:]), strict=True))


def _straightness(joints: np.ndarray, up: np.ndarray) -> np.ndarray:
    """For each posture (J,T,3), the cosine of the greatest lean of its trunk and leg bones."""
    tops, ends = [rig.HEAD, *rig.THIGH, *rig.SHIN], [rig.HIPS, *rig.SHIN, *rig.FOOT]
    return (unit(joints[tops] - joints[ends]) @ up).min(0)


def _leg_length(joints: np.ndarray) -> float:
    bones = joints[rig.THIGH + rig.SHIN] - joints[rig.SHIN + rig.FOOT]
    return float(np.linalg.norm(bones, axis=1).sum() / 2)


def _body_axes(joints: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The coordinate axis that is up for a standing body, and the level direction to its left."""
    tall = joints[rig.HEAD] - joints[rig.FOOT].mean(0)
    axis = _AXES[np.abs(tall).argmax()]
    up = axis * np.sign(tall @ axis)
    return up, unit((joints[rig.THIGH[0]] - joints[rig.THIGH[1]]) * (1 - axis))


def _world_up(joints: np.ndarray, own_up: np.ndarray) -> np.ndarray:
    """Y or Z: the skeleton's own, unless the motion (J,T,3) stands on the other's floor."""
    usual, other = (Z, Y) if own_up @ Z > 0.5 else (Y, Z)
    upright = np.median(unit(joints[rig.HEAD] - joints[rig.FOOT].mean(0)) @ other) > 0.8
    on_floor = abs(np.median((joints @ other).min(0))) < 0.25 * _leg_length(joints[:, 0])
    return other if upright and on_floor else usual


def _at_rig_rate(samples: np.ndarray, take: _Take) -> np.ndarray:
    step = 1 / (take.frame_s * rig.RATE_HZ)
    # Keeps what lies under about 15 Hz; above that a capture holds only noise.
    smooth = gaussian_filter1d(samples, 0.5 * step, axis=0, mode="nearest")
    return resampler(np.arange(0, len(samples) - 1, step), len(samples))(smooth)
