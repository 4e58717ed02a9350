"""Read the compact .npz motion files that docs/motion.md describes."""

import zipfile
import zlib
from pathlib import Path

import numpy as np

from e3dpsm_ros.simulation import rig
from e3dpsm_ros.simulation.joint_names import find_bones
from e3dpsm_ros.simulation.retarget import SHORTEST_CLIP, Capture
from e3dpsm_ros.simulation.rotations import quaternion

SAME_SKELETON_M = 0.01


def read_archive(path: Path) -> list[Capture]:
    """One capture for each skeleton in the file. Raises ValueError if it cannot be used."""
    if not zipfile.is_zipfile(path):
        raise ValueError("it is not a complete .npz archive; copy it again")
    try:
        with np.load(path) as file:
            return _unpack(dict(file))
    except (LookupError, TypeError, zipfile.BadZipFile, zlib.error) as error:
        raise ValueError(f"an array is missing or damaged ({error}); see docs/motion.md") from error


def _unpack(arrays: dict[str, np.ndarray]) -> list[Capture]:
    names, parents = arrays["joint_names"].tolist(), arrays["parents"].tolist()
    starts, lengths = arrays["clip_start"], np.diff(arrays["clip_start"])
    if arrays["fps"] != rig.RATE_HZ or lengths.min() < SHORTEST_CLIP:
        raise ValueError(f"clips must be at {rig.RATE_HZ} Hz and last half a second or more")
    if parents[0] != -1 or any(not 0 <= up <= joint for joint, up in enumerate(parents[1:])):
        raise ValueError("the root must come first, and each parent before its children")
    source = find_bones(names, parents)
    root = np.cumsum(arrays["root_delta"], -1).T * 1e-4
    turns = np.cumsum(arrays["rotvec_delta"], -1, np.float32) / 2048
    rests = arrays["offsets"].astype(np.float32)
    if not all(np.isfinite(values).all() for values in (root, turns, rests)):
        raise ValueError("it holds values that are not finite")
    for joint, parent in enumerate(parents[1:], 1):
        rests[:, joint] += rests[:, parent]

    captures, left = [], np.arange(len(lengths))
    while len(left):
        alike = np.abs(rests[left] - rests[left[0]]).max(axis=(1, 2)) < SAME_SKELETON_M
        clips, left = left[alike], left[~alike]
        frames = np.concatenate([np.arange(starts[clip], starts[clip + 1]) for clip in clips])
        rotations = quaternion(turns.take(frames, axis=-1).swapaxes(1, 2))
        counts, actions = lengths[clips].tolist(), arrays["action"][clips].tolist()
        captures.append(
            Capture(parents, rests[clips[0]], source, rotations, root[frames], counts, actions)
        )
    return captures
