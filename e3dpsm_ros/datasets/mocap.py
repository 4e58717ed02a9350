"""A user's own data: a YAML description that ties a recording to motion capture."""

import csv
from collections.abc import Collection
from dataclasses import dataclass, field, fields
from itertools import islice
from pathlib import Path
from typing import Any, TextIO

import numpy as np

from e3dpsm_ros.camera.remap import ORIENTATIONS
from e3dpsm_ros.datasets.truth import GroundTruth, mask_lost_joints
from e3dpsm_ros.errors import InputError
from e3dpsm_ros.skeleton import INDEX, JOINTS
from e3dpsm_ros.yaml_loader import load_yaml

METRES_PER_UNIT = {"m": 1.0, "cm": 0.01, "mm": 0.001}
MAX_TITLE_LINES = 100


@dataclass(frozen=True)
class Description:
    """The keys of the YAML file, which docs/datasets.md explains. Paths are relative to it."""

    recording: str
    mocap: str
    time_offset_s: float
    camera_in_headset: Any
    calibration: str | None = None
    orientation: str = "up"
    mirrored: bool = False
    units: str = "m"
    columns: dict[str, str] = field(default_factory=dict)
    actions: dict[str, np.ndarray] = field(default_factory=dict)
    topic: str | None = None
    size: list[int] | None = None


def read_description(path: Path) -> Description:
    """Load and check a description."""
    keys = load_yaml(path.read_bytes(), path)
    known = [key.name for key in fields(Description)]
    if not isinstance(keys, dict) or keys.keys().isdisjoint(known[:4]):
        raise InputError(
            f"{path} names no recording: it needs the keys {', '.join(known[:4])}. "
            "A calibration goes after --calibration"
        )
    if unknown := [str(key) for key in keys if key not in known]:
        raise InputError(f"{path}: unknown key {unknown[0]!r}; the keys are {', '.join(known)}")
    if missing := [key for key in known[:4] if keys.get(key) is None]:
        raise InputError(f"{path} lacks {', '.join(missing)}; see docs/datasets.md")
    clean = {}
    for key, value in keys.items():
        try:
            if value is not None:
                clean[key] = _CONVERTERS.get(key, str)(value)
        except (AttributeError, LookupError, TypeError, ValueError) as error:
            raise InputError(f"{path}: {key} must be {_EXPECTED[key]}, not {value!r}") from error
    return Description(**clean)


def _finite(value: Any, *shape: int) -> np.ndarray:
    return np.asarray_chkfinite(value, float).reshape(shape)


def _one_of(value: Any, choices: Collection) -> Any:
    if value not in choices:
        raise ValueError(value)
    return value


def _mount(value: Any) -> tuple[np.ndarray, np.ndarray] | None:
    if value == "none":
        return None
    rotation = _rotations(_finite(value["quaternion"], 4))
    return _finite(value["position"], 3), np.asarray_chkfinite(rotation)


def _parse_spans(value: Any) -> np.ndarray:
    """[start, end], or a list of such, as (N, 2)."""
    if np.shape(value)[-1] != 2:
        raise ValueError(value)
    return _finite(value, -1, 2)


_CONVERTERS: dict[str, Any] = {
    "time_offset_s": lambda value: float(_finite(value)),
    "camera_in_headset": _mount,
    "orientation": lambda value: _one_of(value, ORIENTATIONS),
    "mirrored": lambda value: _one_of(value, (False, True)),
    "units": lambda value: _one_of(value, METRES_PER_UNIT),
    "columns": lambda value: {
        _one_of(ours, ("time", "headset", *JOINTS)): str(theirs) for ours, theirs in value.items()
    },
    "actions": lambda value: {str(name): _parse_spans(spans) for name, spans in value.items()},
    "size": lambda value: _finite(value, 2).astype(int).tolist(),
}
_EXPECTED = {
    "time_offset_s": "the seconds to add to the capture's clock to get the events' clock",
    "camera_in_headset": "{position: [x, y, z], quaternion: [x, y, z, w]} or none",
    "orientation": "up, right, down or left",
    "mirrored": "true or false",
    "units": "m, cm or mm",
    "columns": "a mapping from time, headset or our joint names to your names",
    "actions": "a mapping from names to one or several [start, end] in the capture's seconds",
    "size": "[width, height]",
}


def _rotations(xyzw: np.ndarray) -> np.ndarray:
    """(..., 4) quaternions to matrices. Trackers write zeros for a lost body, which give NaN."""
    norm = np.linalg.norm(xyzw, axis=-1, keepdims=True)
    unit = xyzw / np.where(norm > 0, norm, np.nan)
    cross = np.cross(np.eye(3), unit[..., None, :3])
    return np.asarray(np.eye(3) + 2 * unit[..., 3, None, None] * cross + 2 * cross @ cross)


def _find_headings(file: TextIO, names: list[str]) -> tuple[int, str, list[str]]:
    """The number of the line that has most of `names`, its separator, and its headings."""
    wanted = {name.lower() for name in names}
    readings = [
        (number, separator, [cell.strip().lower() for cell in cells])
        for number, line in enumerate(islice(file, MAX_TITLE_LINES + 1), 1)
        for separator in ",;\t"
        for cells in csv.reader([line], delimiter=separator, skipinitialspace=True)
    ]
    return max(readings, key=lambda found: len(wanted & set(found[2])), default=(0, ",", []))


def _read_columns(path: Path, names: list[str]) -> np.ndarray:
    """The named columns of a CSV file, whatever their case and order. Empty cells are NaN."""
    with path.open(newline="", encoding="utf-8-sig", errors="replace") as file:
        try:
            start, separator, headings = _find_headings(file, names)
        except csv.Error as error:
            raise InputError(f"{path} is not CSV ({error})") from error
        if missing := [name for name in names if name.lower() not in headings]:
            raise InputError(
                f"{path} has no column {missing[0]!r}; it needs one row of headings, in UTF-8. "
                "Give your own names under `columns`"
            )
        wanted = [headings.index(name.lower()) for name in names]
        file.seek(0)
        reader = csv.reader(islice(file, start, None), delimiter=separator)
        try:
            rows = [_numbers(row, wanted, separator) for row in reader if "".join(row).strip()]
        except (csv.Error, ValueError) as error:
            raise InputError(
                f"{path}, line {start + reader.line_num}: {error}; each row needs a number or an "
                "empty cell under every heading"
            ) from error
    return np.reshape(rows, (-1, len(names)))


def _numbers(row: list[str], columns: list[int], separator: str) -> np.ndarray:
    if len(row) <= max(columns):
        raise ValueError(f"it ends after {len(row)} cells")
    cells = [row[column].strip() or "nan" for column in columns]
    # Where commas separate, one inside a number is more likely to group thousands.
    return np.array(cells if separator == "," else [c.replace(",", ".") for c in cells], float)


def read_mocap_truth(description: Description, folder: Path) -> GroundTruth:
    """Bring the captured joints into the camera's optical frame and onto the events' clock."""
    path = folder / description.mocap
    name = {ours: description.columns.get(ours, ours) for ours in ("time", "headset", *JOINTS)}
    names = [name["time"], *(f"{name[joint]}_{axis}" for joint in JOINTS for axis in "xyz")]
    if description.camera_in_headset is not None:
        names += [f"{name['headset']}_{part}" for part in ("x", "y", "z", "qx", "qy", "qz", "qw")]
    table = _read_columns(path, names)
    table = table[np.isfinite(table[:, 0])]
    table = table[np.argsort(table[:, 0], kind="stable")]
    seconds, joints, headset = table[:, 0], table[:, 1:49].reshape(-1, 16, 3), table[:, 49:]

    joints = mask_lost_joints(joints)
    if description.camera_in_headset is not None:
        if np.nan_to_num(headset[:, :3]).any():  # else the joints are relative to the headset
            headset[:, :3] = mask_lost_joints(headset[:, :3])
        position, rotation = description.camera_in_headset
        in_headset = (joints - headset[:, None, :3]) @ _rotations(headset[:, 3:])
        joints = (in_headset - position) @ rotation
    joints = joints * METRES_PER_UNIT[description.units]

    action = np.full(len(seconds), "", object)
    for label, spans in description.actions.items():
        for start, end in spans:
            action[(seconds >= start) & (seconds < end)] = label
    shifted = seconds + description.time_offset_s
    if np.abs(shifted).max(initial=0) > 9e9:
        raise InputError(f"{path}: a time of {np.abs(shifted).max():g} s; times must be seconds")
    truth = GroundTruth(np.rint(shifted * 1e9).astype(np.int64), joints, action)
    _check_plausible(truth.joints[truth.labelled], path)
    return truth


def _check_plausible(joints: np.ndarray, path: Path) -> None:
    """Wrong units or a wrong frame would otherwise train and score without a word."""
    if not len(joints):
        return
    head, *_ = distances = np.median(np.linalg.norm(joints, axis=-1), axis=0)
    if head > 1.0 or not 0.3 < distances.max() < 3.0:
        raise InputError(
            f"{path} puts the head {head:.3g} m and the furthest joint {distances.max():.3g} m "
            "from the camera; check units and camera_in_headset"
        )
    if np.median(joints[:, [INDEX["right_hip"], INDEX["left_hip"]], 2]) < 0:
        raise InputError(
            f"{path} puts the hips behind the camera; camera_in_headset must give the optical "
            "frame, with z along the lens"
        )
