"""Clips played one after another, as local quaternions (T,J,4) and the root's path (T,3)."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from e3dpsm_ros.simulation import rig
from e3dpsm_ros.simulation.curves import ease, resampler
from e3dpsm_ros.simulation.library import Clip, MotionLibrary
from e3dpsm_ros.simulation.rotations import (
    Y,
    about,
    conjugate,
    dot,
    multiply,
    quaternion,
    rotate,
    unit,
)

TURN_RAD_PER_FRAME = np.radians(90) / rig.RATE_HZ  # the most that steering adds, on average
ROAM = 2.2  # leg lengths from the start within which the path is left alone
_MIRROR = np.array([1, -1, -1, 1], np.float32)


def as_captured(rng: np.random.Generator, library: MotionLibrary, frames: int) -> Iterator[Clip]:
    """From a random moment on, every clip once in random order, and then again."""
    clip, frame = library.draw(rng, favour_rare=False)
    yield _cut(clip, frame, frames, 1)
    while True:
        for index in rng.permutation(len(library.clips)):
            yield library.clips[index]


def varied(
    rng: np.random.Generator, library: MotionLibrary, frames: int, retime: bool
) -> Iterator[Clip]:
    """Pieces around rare moments, half of them mirrored, each starting near the last one's end."""
    last = None
    while True:
        speed = rng.uniform(0.6, 1.4) if retime else rng.uniform(0.9, 1.1)
        speed *= -1 if retime and rng.random() < 0.12 else 1
        length = min(frames, int(rng.uniform(3, 12) * rig.RATE_HZ))
        choices = [library.draw(rng, favour_rare=True) for _ in range(1 if last is None else 4)]
        if last is None:
            clip = _cut(*choices[0], length, speed, lead=rng.random())
        else:
            gaps = [_distance(last, clip.rotations[frame]) for clip, frame in choices]
            clip = _cut(*choices[np.argmin(gaps)], length, speed, lead=0)
        if rng.random() < 0.5:
            mirrored = clip.rotations[:, rig.MIRRORED] * _MIRROR
            clip = replace(clip, rotations=mirrored, root=clip.root * -_MIRROR[:3])
        last = clip.rotations[-1]
        yield clip


def _cut(clip: Clip, frame: int, frames: int, speed: float, lead: float = 0.5) -> Clip:
    """Up to `frames` frames at `speed`, with the share `lead` of them before `frame`."""
    # Interpolation needs a frame to spare at each end.
    steps = np.arange(min(frames, int((len(clip.root) - 3) / abs(speed)) + 1)) * speed
    start = np.clip(
        round(frame - lead * steps[-1]), 1 - steps.min(), len(clip.root) - 2 - steps.max()
    )
    read = resampler(start + steps, len(clip.root))
    return replace(clip, rotations=read(clip.rotations), root=read(clip.root))


def _distance(first: np.ndarray, second: np.ndarray) -> float:
    """Roughly the largest turn, in radians, between the main bones of two postures."""
    bones = [*rig.ARM, *rig.THIGH, *rig.SHIN]
    tilt = multiply(first[rig.HIPS], conjugate(second[rig.HIPS]))
    overlap = min(np.abs(dot(first[bones], second[bones])).min(), np.hypot(tilt[1], tilt[3]))
    return 2 * float(np.arccos(min(overlap, 1)))


def join(rng: np.random.Generator, clips: Iterator[Clip], frames: int) -> Clip:
    """One clip of `frames` frames, named after the action that fills most of it."""
    first = next(clips)
    rotations, velocity = _turned(first.rotations, _velocity(first), rng.uniform(-np.pi, np.pi))
    all_rotations, all_velocity, actions = [rotations], [velocity], [first.action] * len(velocity)
    position = velocity.sum(0)
    while len(actions) < frames:
        clip = next(clips)
        rotations, velocity = _follow(rotations, velocity, clip, position)
        all_rotations.append(rotations)
        all_velocity.append(velocity)
        actions += [clip.action] * len(velocity)
        position = position + velocity.sum(0)
    return Clip(
        unit(np.concatenate(all_rotations)[:frames]),
        np.cumsum(np.concatenate(all_velocity)[:frames], axis=0),
        max(sorted(set(actions)), key=actions[:frames].count),
        first.head_pitch,
    )


def _velocity(clip: Clip) -> np.ndarray:
    return np.diff(clip.root, axis=0, prepend=2 * clip.root[:1] - clip.root[1:2])


def _turned(
    rotations: np.ndarray, velocity: np.ndarray, yaw: float | np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    rotations = rotations.copy()
    rotations[:, rig.HIPS] = multiply(quaternion(np.multiply.outer(yaw, Y)), rotations[:, rig.HIPS])
    return rotations, rotate(about(Y, yaw), velocity)


def _follow(
    before: np.ndarray, velocity_before: np.ndarray, clip: Clip, position: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """`clip` from the posture, heading and speed that `before` ended in, fading into its own."""
    turn = multiply(before[-1, rig.HIPS], conjugate(clip.rotations[0, rig.HIPS]))
    heading = 2 * np.arctan2(turn[1], turn[3])
    velocity = _velocity(clip)
    rotations, velocity = _turned(clip.rotations, velocity, _steer(heading, velocity, position))
    rotations *= np.copysign(1, dot(before[-1], rotations[0]))[:, None]

    fade = min((0.4 + 0.4 * _distance(before[-1], rotations[0])) * rig.RATE_HZ, len(velocity) - 2)
    count = np.arange(1, len(velocity) + 1, dtype=np.float32)[:, None]
    gap = before[-1] - (2 * rotations[0] - rotations[1])
    rate_gap = (before[-1] - before[-2]) - (rotations[1] - rotations[0])
    # A difference in speed dies quickly, or it would carry a knee past straight.
    remaining, coasting = 1 - ease(count / fade), count * (1 - ease(count / min(fade, 12)))
    rotations += remaining[..., None] * gap + coasting[..., None] * rate_gap
    velocity += (1 - ease(count / min(fade, 20))) * (velocity_before[-1] - velocity[0])
    return rotations, velocity


def _steer(heading: float, velocity: np.ndarray, position: np.ndarray) -> np.ndarray:
    """A yaw for each frame: `heading`, plus the least gradual turn that keeps the path near 0."""
    frames = len(velocity)
    turns = np.linspace(-1, 1, 13)[:, None] * min(np.pi, TURN_RAD_PER_FRAME * frames)
    turning = np.maximum(np.abs(turns) / TURN_RAD_PER_FRAME, min(frames, rig.RATE_HZ))
    yaws = heading + turns * ease(np.arange(frames) / turning)
    steps = (velocity[:, 2] + 1j * velocity[:, 0]) * np.exp(1j * yaws)
    reach = np.abs(position[2] + 1j * position[0] + np.cumsum(steps, axis=1))
    strayed = np.maximum(reach.max(1), ROAM) + np.maximum(reach[:, -1], ROAM)
    return yaws[np.argmin(strayed + 0.1 * np.abs(turns[:, 0]))]
