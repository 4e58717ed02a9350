"""Motion capture files, read once and kept on the rig."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from e3dpsm_ros.errors import InputError
from e3dpsm_ros.simulation import rig
from e3dpsm_ros.simulation.bvh import read_bvh
from e3dpsm_ros.simulation.motion_archive import read_archive
from e3dpsm_ros.simulation.retarget import SURVEY_STEP, Capture, Retargeted, retarget
from e3dpsm_ros.simulation.rotations import dot, unit

_READERS = {".bvh": read_bvh, ".npz": read_archive}
# Actions that are drawn this many times as often as their length and rarity alone would give.
EMPHASIS = {"walk": 1.3, "kick": 1.5, "crouch": 1.3, "boxing": 1.3, "interaction": 1.3}


@dataclass(frozen=True)
class Clip:
    """An unbroken piece of motion at the rig's rate."""

    rotations: np.ndarray  # (T, J, 4) local quaternions
    root: np.ndarray  # (T, 3) in leg lengths
    action: str
    head_pitch: float  # the subject's median while upright, which `rotations` no longer hold


class MotionLibrary:
    """The clips of .npz and .bvh motion files, or of folders that hold them at any depth."""

    def __init__(self, paths: str | Path | Iterable[str | Path]) -> None:
        self.clips: list[Clip] = []
        moments, postures, subjects = [], [], []
        for subject, path in enumerate(_motion_files(paths)):
            for capture, motion in _read(path):
                ends = np.cumsum(capture.lengths)
                frames = np.arange(0, ends[-1], SURVEY_STEP)
                clip = np.searchsorted(ends, frames, "right")
                moments.append([len(self.clips) + clip, frames - (ends - capture.lengths)[clip]])
                postures.append(_posture_classes(motion.survey))
                subjects.append(np.full(len(frames), subject))
                for end, length, action in zip(ends, capture.lengths, capture.actions, strict=True):
                    part = slice(end - length, end)
                    self.clips.append(
                        Clip(motion.rotations[part], motion.root[part], action, motion.head_pitch)
                    )
        self._moments = np.concatenate(moments, axis=1).T
        actions = np.array([clip.action for clip in self.clips])[self._moments[:, 0]]
        weights = (
            _frequency(np.concatenate(postures)) ** -0.3
            * _frequency(np.concatenate(subjects)) ** -0.2
            * _frequency(actions) ** -0.3
        )
        for action, factor in EMPHASIS.items():
            weights[actions == action] *= factor
        self._cumulative = np.cumsum(weights) / weights.sum()

    @property
    def seconds(self) -> dict[str, float]:
        """How much there is of each action."""
        frames: Counter[str] = Counter()
        for clip in self.clips:
            frames[clip.action] += len(clip.root)
        return {action: count / rig.RATE_HZ for action, count in frames.items()}

    def draw(self, rng: np.random.Generator, favour_rare: bool) -> tuple[Clip, int]:
        """A clip and a frame in it: any alike, or favouring rare postures, actions and people."""
        if favour_rare:
            index = int(np.searchsorted(self._cumulative[:-1], rng.random()))
        else:
            index = int(rng.integers(len(self._moments)))
        clip, frame = self._moments[index]
        return self.clips[clip], int(frame)


def _motion_files(paths: str | Path | Iterable[str | Path]) -> list[Path]:
    files = []
    for path in map(Path, [paths] if isinstance(paths, str | Path) else paths):
        if not path.exists():
            raise InputError(f"{path} does not exist; give a motion file or a folder of them")
        inside = sorted(path.rglob("[!.]*")) if path.is_dir() else [path]
        found = [file for file in inside if file.suffix.lower() in _READERS and file.is_file()]
        if not found:
            raise InputError(f"{path} holds no motion; give .bvh or .npz files, or their folder")
        files += found
    if not files:
        raise InputError("no motion was given; name .bvh or .npz files, or their folder")
    return files


def _read(path: Path) -> list[tuple[Capture, Retargeted]]:
    try:
        return [(capture, retarget(capture)) for capture in _READERS[path.suffix.lower()](path)]
    except (OSError, ValueError) as error:
        raise InputError(f"{path} cannot be used as motion: {error}") from error


def _posture_classes(joints: np.ndarray) -> np.ndarray:
    """A number for each posture (N,J,3), shared by those with a like stance, trunk and arms."""
    height = joints[..., 1]
    trunk = unit(joints[:, rig.NECK])
    raised = dot(joints[:, rig.HAND] - joints[:, [rig.NECK]], trunk[:, None]).max(1)
    measures = (
        np.digitize(-height[:, rig.FOOT].min(1), [0.2, 0.45, 0.68]),
        np.digitize(trunk[:, 1], [0.35, 0.8]),
        np.digitize(raised, [-0.3, 0.1]),
        np.digitize(np.ptp(height[:, rig.FOOT], axis=1), [0.4]),
    )
    return np.ravel_multi_index(measures, (4, 3, 3, 2))


def _frequency(labels: np.ndarray) -> np.ndarray:
    """How often each label occurs, plus a few seconds so that an oddity cannot dominate."""
    _, which, counts = np.unique(labels, return_inverse=True, return_counts=True)
    return counts[which] + 60.0
