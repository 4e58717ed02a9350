"""The labels of an EE3D-R or EE3D-W recording, as it is downloaded."""

import json
from pathlib import Path

import numpy as np

from e3dpsm_ros.datasets.pickles import load_plain_pickle
from e3dpsm_ros.datasets.truth import GroundTruth, mask_lost_joints
from e3dpsm_ros.errors import InputError
from e3dpsm_ros.events.formats.columns import is_time, to_nanoseconds
from e3dpsm_ros.events.formats.ee3d import META_FILE, open_event_table
from e3dpsm_ros.events.reading import BATCH_EVENTS
from e3dpsm_ros.skeleton import JOINTS

EVENTS_FILE = "events.h5"
LABELS_FILE = "synced_local_pose_gt.pickle"
VISIBLE_FOLDER = "valid_joints"

# The frame at which each action starts. The authors use one table for every recording.
ACTIONS = {
    "walk": 0,
    "crouch": 3500,
    "push-up": 6500,
    "boxing": 9000,
    "kick": 12350,
    "dance": 15200,
    "interaction with environment": 17800,
    "crawl": 20700,
    "sports": 23800,
    "jump": 33000,
}


def read_ee3d_truth(folder: Path) -> GroundTruth:
    """Labels timed by each frame's first event, so a window gets the label of its last event."""
    labels = _read_labels(folder / LABELS_FILE)
    t_ns, frames = _frame_starts(folder / EVENTS_FILE)
    joints = np.full((len(frames), len(JOINTS), 3), np.nan)
    known = (frames >= 0) & (frames < len(labels))
    joints[known] = labels[frames[known]]
    return GroundTruth(
        t_ns, joints, _actions(folder, frames), _read_visible(folder, frames), held=True
    )


def _read_labels(path: Path) -> np.ndarray:
    items = load_plain_pickle(path)
    if not isinstance(items, list):
        raise InputError(f"{path} holds a {type(items).__name__}, not a list of frames")
    joints = np.full((len(items), len(JOINTS), 3), np.nan)
    for frame, item in enumerate(items):
        try:
            if item is not None and (label := item["ego_j3d"]) is not None:
                if np.squeeze(label).shape != joints.shape[1:]:
                    raise ValueError(f"its shape is {np.shape(label)}")
                joints[frame] = np.squeeze(label)
        except (LookupError, TypeError, ValueError) as error:
            raise InputError(f"{path}: frame {frame} has no 16x3 ego_j3d ({error})") from error
    return mask_lost_joints(joints)


def _frame_starts(path: Path) -> tuple[np.ndarray, np.ndarray]:
    """The time and the frame index of every event whose frame differs from the one before."""
    with open_event_table(path) as table:
        if table.shape[1] < 5:
            raise InputError(f"{path} has no fifth column to tie its events to the labels")
        starts, previous = [table[:0]], np.nan
        for row in range(0, len(table), BATCH_EVENTS):
            block = table[row : row + BATCH_EVENTS]
            starts.append(block[np.diff(block[:, 4], prepend=previous) != 0])
            previous = block[-1, 4]
    rows = np.concatenate(starts)
    rows = rows[is_time(rows[:, 2], "us") & np.isfinite(rows[:, 4])]
    rows = rows[np.argsort(rows[:, 2], kind="stable")]
    return to_nanoseconds(rows[:, 2], "us"), rows[:, 4].astype(np.int64)


def _read_json(path: Path) -> dict:
    try:
        return dict(json.loads(path.read_bytes()))
    except (TypeError, ValueError) as error:
        raise InputError(f"{path} is not a JSON object ({error})") from error


def _actions(folder: Path, frames: np.ndarray) -> np.ndarray:
    # Recordings that we write do not follow the authors' script, and say so with this key.
    meta = _read_json(folder / META_FILE) if (folder / META_FILE).exists() else {}
    if "action" in meta:
        return np.full(len(frames), str(meta["action"]), object)
    which = np.searchsorted(list(ACTIONS.values())[1:], frames, side="right")
    return np.array(list(ACTIONS), object)[which]


def _read_visible(folder: Path, frames: np.ndarray) -> np.ndarray | None:
    if not (folder / VISIBLE_FOLDER).is_dir():
        return None
    # As in the authors' loader, the keys are ignored and a missing file means all occluded.
    visible = np.zeros((len(frames), len(JOINTS)), bool)
    for row, frame in enumerate(frames):
        path = folder / VISIBLE_FOLDER / f"{frame}.json"
        if path.exists():
            flags = list(_read_json(path).values())
            if len(flags) != len(JOINTS):
                raise InputError(f"{path} has {len(flags)} flags, not one for each of 16 joints")
            visible[row] = [bool(flag) for flag in flags]
    return visible
