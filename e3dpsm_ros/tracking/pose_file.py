"""Poses as files: .npz, which can be read back, and .csv for other tools."""

import json
import zipfile
import zlib
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from e3dpsm_ros.errors import InputError
from e3dpsm_ros.output import atomic_output, has_prefix
from e3dpsm_ros.skeleton import JOINTS
from e3dpsm_ros.tracking.pose import Pose, Status

FORMAT_VERSION = 1
SUFFIXES = (".npz", ".csv")
MAX_BYTES = 8_000_000_000  # unpacked; two days at 100 Hz
_ROW = np.dtype(
    [
        ("t_ns", np.int64),
        ("joints", np.float32, (len(JOINTS), 3)),
        ("sigma", np.float32, (len(JOINTS), 3)),
        ("status", np.uint8),
    ],
    align=True,
)
_NPZ_MEMBERS = {f"{name}.npy" for name in ("format_version", "t_ns", "joints", "settings")}


@dataclass(frozen=True)
class PoseTable:
    """N poses as columns: t_ns (N,), joints and sigma (N, 16, 3), and status (N,)."""

    t_ns: np.ndarray
    joints: np.ndarray
    sigma: np.ndarray
    status: np.ndarray

    @classmethod
    def collect(cls, poses: Iterable[Pose]) -> "PoseTable":
        """Gather a stream of poses, at 400 bytes each."""
        packed = bytearray()
        for pose in poses:
            packed += np.array((pose.t_ns, pose.joints, pose.sigma, pose.status), _ROW).tobytes()
        rows = np.frombuffer(packed, _ROW)
        return cls(rows["t_ns"], rows["joints"], rows["sigma"], rows["status"])

    def __len__(self) -> int:
        return len(self.t_ns)

    def __iter__(self) -> Iterator[Pose]:
        for row, t_ns in enumerate(self.t_ns):
            yield Pose(int(t_ns), self.joints[row], self.sigma[row], Status(self.status[row]))


def require_pose_suffix(path: Path) -> None:
    """Refuse a name that says no format of ours."""
    if path.suffix.lower() not in SUFFIXES:
        raise InputError(f"{path} must end in {' or '.join(SUFFIXES)}")


def is_pose_file(path: Path) -> bool:
    """Whether `write_poses` wrote the file. Another method's poses do not count."""
    try:
        with zipfile.ZipFile(path) as archive:
            return _NPZ_MEMBERS.issubset(archive.namelist())
    except _DAMAGED:
        return has_prefix(path, _format_csv_header().encode())


def write_poses(
    path: str | Path,
    poses: PoseTable,
    settings: Mapping[str, Any] | None = None,
    overwrite: bool = False,
) -> None:
    """Write .npz or .csv, by the name. An .npz also records the `settings` that made the poses.

    Without `overwrite`, the only file that is replaced is an earlier pose file.
    """
    require_pose_suffix(path := Path(path))
    output = atomic_output(path, overwrite=overwrite, is_own_result=is_pose_file)
    with output as temporary_path, temporary_path.open("wb") as file:
        if path.suffix.lower() == ".csv":
            file.writelines(line.encode() for line in _csv_lines(poses))
        else:
            made_with = json.dumps(dict(settings or {}))
            np.savez(file, format_version=FORMAT_VERSION, **vars(poses), settings=made_with)


def read_poses(path: str | Path) -> PoseTable:
    """Read an .npz of poses. Another method's may lack sigma (NaN) and status (TRACKING)."""
    try:
        with zipfile.ZipFile(path) as archive:
            if sum(member.file_size for member in archive.infolist()) > MAX_BYTES:
                raise InputError(f"it unpacks to over {MAX_BYTES:,} bytes")
            if member := archive.testzip():
                raise InputError(f"its {member} is damaged")
        with np.load(path, allow_pickle=False) as arrays:
            return _table(arrays)
    except InputError as error:
        raise InputError(f"{path}: {error}") from error
    except _DAMAGED as error:
        raise InputError(
            f"{path} is no pose file ({error}); write one with `e3dpsm track -o poses.npz`"
        ) from error


_DAMAGED = (
    *(ValueError, TypeError, KeyError, EOFError, MemoryError, RuntimeError),
    *(zipfile.BadZipFile, zlib.error),
)


def _table(arrays: Mapping[str, np.ndarray]) -> PoseTable:
    version = int(arrays.get("format_version", FORMAT_VERSION))
    if version > FORMAT_VERSION:
        raise InputError(f"its format is {version}; upgrade e3dpsm_ros to read it")
    t_ns, joints = arrays["t_ns"], arrays["joints"].astype(np.float32)
    if "format_version" in arrays:
        sigma, status = arrays["sigma"], arrays["status"]
    else:
        sigma = arrays.get("sigma", np.full_like(joints, np.nan))
        status = arrays.get("status", np.full(t_ns.shape, Status.TRACKING))
    if t_ns.ndim != 1 or t_ns.dtype.kind not in "iu":
        raise InputError(f"t_ns is {t_ns.dtype} {t_ns.shape}, not a list of integer nanoseconds")
    if not joints.shape == sigma.shape == (len(t_ns), len(JOINTS), 3):
        raise InputError(f"joints and sigma must have the shape ({len(t_ns)}, {len(JOINTS)}, 3)")
    if status.shape != t_ns.shape or not np.isin(status, list(Status)).all():
        raise InputError(f"status must hold {len(t_ns)} values from 0 to {max(Status):d}")
    return PoseTable(
        t_ns.astype(np.int64), joints, sigma.astype(np.float32), status.astype(np.uint8)
    )


def _format_csv_header() -> str:
    names = [f"{joint}_{axis}" for joint in JOINTS for axis in "xyz"]
    return ",".join(["t_ns", "status", *names, *(f"{name}_sigma" for name in names)]) + "\n"


def _csv_lines(poses: PoseTable) -> Iterator[str]:
    yield _format_csv_header()
    for pose in poses:
        metres = (f"{value:.5f}" for value in np.append(pose.joints, pose.sigma).tolist())
        yield f"{pose.t_ns},{pose.status:d},{','.join(metres)}\n"
