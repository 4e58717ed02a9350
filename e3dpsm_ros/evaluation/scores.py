"""Score the poses of one recording, step by step."""

from dataclasses import dataclass

import numpy as np

from e3dpsm_ros.datasets import LabelledRecording
from e3dpsm_ros.errors import InputError
from e3dpsm_ros.evaluation import metrics
from e3dpsm_ros.events import Recording
from e3dpsm_ros.skeleton import JOINTS
from e3dpsm_ros.tracking import TRUSTED, Pose, PoseTable, Status, TrackerSettings

WORST_FRAMES = 6
WORST_APART_NS = 10**9  # or they would all show one moment

_PER_JOINT = (len(JOINTS),)
# What is kept of a labelled step, in millimetres: 300 bytes, or 50 MB an hour at 50 Hz.
STEP = np.dtype(
    [
        ("seconds", np.float32),  # since the recording's first step
        ("action", object),
        ("trusted", bool),
        ("error", np.float32, _PER_JOINT),
        ("aligned", np.float32, _PER_JOINT),
        ("smooth", np.float32, _PER_JOINT),
        ("sigma", np.float32, _PER_JOINT),
        ("within_two_sigma", np.float32),  # the share of its coordinates
        ("occluded", bool, _PER_JOINT),
        ("zeroed", np.float32, (2,)),  # error and aligned error, with visible joints set to zero
    ]
)


@dataclass(frozen=True)
class Frame:
    """One step, with what is needed to draw it."""

    error_mm: float
    seconds: float
    name: str
    pose: Pose
    truth: np.ndarray
    recording: Recording
    settings: TrackerSettings


@dataclass(frozen=True)
class RecordingScores:
    """`steps` has a STEP for each labelled step, and `status_counts` counts all steps."""

    name: str
    steps: np.ndarray
    status_counts: np.ndarray
    step_s: float
    worst: list[Frame]


def score_recording(
    labelled: LabelledRecording, poses: PoseTable, settings: TrackerSettings
) -> RecordingScores:
    """Every labelled step counts, whatever its status. `settings` give the camera."""
    labels, name = labelled.labels_along(poses.t_ns), str(labelled.path)
    keep = labels.labelled
    joints, truth = poses.joints[keep].astype(float), labels.joints[keep]
    if broken := int((~np.isfinite(joints).all(axis=(1, 2))).sum()):
        raise InputError(
            f"{broken} poses for {name} are not finite; skipping them would flatter the result, so "
            "give a best estimate for each step"
        )
    steps = np.empty(len(joints), STEP)
    steps["seconds"] = (poses.t_ns[keep] - poses.t_ns.min()) / 1e9
    steps["action"] = [action or name for action in labels.action[keep]]
    steps["trusted"] = np.isin(poses.status[keep], TRUSTED)
    steps["error"] = metrics.joint_errors(joints, truth)
    steps["aligned"] = metrics.aligned_errors(joints, truth)
    steps["smooth"] = metrics.smoothness_errors(poses.joints, labels.joints, keep)[keep]
    steps["sigma"] = 1000 * np.linalg.norm(poses.sigma[keep], axis=-1)
    steps["within_two_sigma"] = (np.abs(joints - truth) <= 2 * poses.sigma[keep]).mean(axis=(1, 2))
    steps["occluded"], steps["zeroed"] = False, np.nan
    if labels.visible is not None:
        steps["occluded"] = ~labels.visible[keep]
        zeroed = [pose * steps["occluded"][..., None] for pose in (joints, truth)]
        steps["zeroed"][:, 0] = metrics.joint_errors(*zeroed).mean(axis=1)
        steps["zeroed"][:, 1] = metrics.aligned_errors(*zeroed).mean(axis=1)

    rows, errors, worst = np.flatnonzero(keep), steps["error"].mean(axis=1), []
    for step in _worst_apart(errors, poses.t_ns[keep]):
        row = rows[step]
        arrays = poses.joints[row].copy(), poses.sigma[row].copy()  # a view would keep the table
        pose = Pose(int(poses.t_ns[row]), *arrays, Status(poses.status[row]))
        where = float(errors[step]), float(steps["seconds"][step]), name
        worst.append(Frame(*where, pose, truth[step].copy(), labelled.recording, settings))
    step_s = float(np.median(np.diff(poses.t_ns))) / 1e9 if len(poses) > 1 else np.nan
    counts = np.bincount(poses.status, minlength=len(Status))
    return RecordingScores(name, steps, counts, step_s, worst)


def _worst_apart(errors: np.ndarray, t_ns: np.ndarray) -> list[int]:
    chosen: list[int] = []
    while len(chosen) < WORST_FRAMES and errors.max() >= 0:
        chosen.append(int(errors.argmax()))
        errors = np.where(np.abs(t_ns - t_ns[chosen[-1]]) < WORST_APART_NS, -1, errors)
    return chosen
