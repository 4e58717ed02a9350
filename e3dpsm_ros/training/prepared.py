"""Labelled recordings cut into the model's frames once, and kept on disk, one file each."""

import fcntl
import hashlib
import multiprocessing
from collections.abc import Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import h5py
import numpy as np
from tqdm import tqdm

from e3dpsm_ros.datasets import GroundTruth, LabelledRecording, open_labelled, source_files
from e3dpsm_ros.datasets.surfaces import cut_windows, remap_for
from e3dpsm_ros.errors import InputError
from e3dpsm_ros.events.records import zstd
from e3dpsm_ros.events.surface import SHAPE
from e3dpsm_ros.output import atomic_output
from e3dpsm_ros.simulation.scene import STILL, UNKNOWN, WEARER
from e3dpsm_ros.tracking import TrackerSettings
from e3dpsm_ros.tracking.status import WEARER as LOOKS_ACTIVE
from e3dpsm_ros.tracking.status import view_from_activity

FORMAT_VERSION = 2  # files of version 1 may have been cut through a lens that the tracker rejects
# The fastest joint's speed in metres a second, over a span in which the capture's jitter is small.
MOVING, RESTING, SPEED_SPAN_NS = 0.15, 0.03, 100_000_000

_STEP = np.dtype(
    [
        ("dt", np.float32),
        ("joints", np.float32, (16, 3)),
        ("labelled", bool),
        ("view", np.int8),
    ]
)
_PACKING: dict[int, int] = {
    zstd.CompressionParameter.compression_level: 1,
    zstd.CompressionParameter.checksum_flag: 1,
}


@dataclass(frozen=True)
class Cutting:
    """How frames are cut. `camera` gives the rate, and the lens where a recording has none."""

    windows: str
    decay_ms: float
    camera: TrackerSettings
    orientation: str | None = None  # if not None, these two override a recording's YAML file
    mirrored: bool | None = None

    def open_source(self, path: Path) -> tuple[LabelledRecording, TrackerSettings]:
        """Open a labelled recording, and return it with the settings of its camera."""
        labelled = open_labelled(path)
        return labelled, labelled.with_camera(self.camera, self.orientation, self.mirrored)


@dataclass(frozen=True)
class Stretch:
    """Consecutive frames of one prepared file, on one clock, with a label at each end."""

    file: Path
    start: int
    frames: int
    source: Path  # the recording

    def read(self, first: int, stride: int, out: np.ndarray) -> np.ndarray:
        """Fill `out` (T, 2, 192, 256) with every `stride`th frame, and return those steps."""
        rows = slice(self.start + first, self.start + first + stride * len(out), stride)
        try:
            with h5py.File(self.file, "r", locking=False) as file:
                for surface, packed in zip(out, file["surfaces"][rows], strict=True):
                    surface[:] = np.frombuffer(zstd.decompress(packed), np.uint8).reshape(SHAPE)
                return np.asarray(file["steps"][rows])
        except (OSError, KeyError, ValueError, zstd.ZstdError) as error:
            raise InputError(f"{self.file} is damaged; delete it, and run again") from error


def prepare(paths: Sequence[Path], cutting: Cutting, cache: Path, jobs: int = 1) -> list[Stretch]:
    """Prepare the recordings that `cache` lacks, or that have changed since."""
    cache.mkdir(parents=True, exist_ok=True)
    files = [cache / f"{path.stem[:60]}-{_fingerprint(path, cutting)}.h5" for path in paths]
    # Under a launcher, every process of a run comes here at once. One works, and the others wait.
    with (cache / ".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        missing = [pair for pair in zip(paths, files, strict=True) if not pair[1].exists()]
        done = _write_all(missing, cutting, min(jobs, len(missing)))
        for _ in tqdm(done, "preparing", len(missing), unit="recording", disable=not missing):
            pass
    return [stretch for pair in zip(files, paths, strict=True) for stretch in _stretches(*pair)]


def _fingerprint(path: Path, cutting: Cutting) -> str:
    sources = source_files(path)
    if (calibration := Path(cutting.camera.calibration)).is_file():
        sources.append(calibration)
    states = [(file.name, file.stat().st_size, file.stat().st_mtime_ns) for file in sources]
    described = repr((FORMAT_VERSION, str(path.resolve()), cutting, states))
    return hashlib.sha256(described.encode()).hexdigest()[:16]


def _write_all(pairs: list[tuple[Path, Path]], cutting: Cutting, jobs: int) -> Iterator[None]:
    if jobs <= 1:
        yield from map(partial(_write, cutting), pairs)
        return
    with ProcessPoolExecutor(jobs, multiprocessing.get_context("spawn")) as pool:
        yield from pool.map(partial(_write, cutting), pairs)


def _write(cutting: Cutting, pair: tuple[Path, Path]) -> None:
    labelled, camera = cutting.open_source(pair[0])
    recording = labelled.recording
    try:
        remap = remap_for(recording, camera)
        remap.require_shoulders()
    except InputError as error:
        raise InputError(f"{pair[0]}: {error}") from error
    with atomic_output(pair[1]) as scratch, h5py.File(scratch, "w") as file:
        surfaces = file.create_dataset("surfaces", (0,), h5py.vlen_dtype("u1"), maxshape=(None,))
        facts: list[tuple] = []
        for window in cut_windows(recording, remap, camera, cutting.windows, cutting.decay_ms):
            packed = zstd.compress(np.rint(255 * window.surface).astype("u1"), options=_PACKING)
            surfaces.resize(len(facts) + 1, axis=0)
            surfaces[-1] = np.frombuffer(packed, np.uint8)
            active = view_from_activity(window.surface) == LOOKS_ACTIVE
            facts.append((window.t_ns, window.dt_s, window.first, active))
        t_ns, dt, first, active = np.array(facts, object).reshape(-1, 4).T

        steps = np.zeros(len(facts), _STEP)
        labels = labelled.labels_along(t_ns.astype(np.int64))
        steps["dt"] = dt
        steps["labelled"] = known = labels.labelled
        steps["joints"][known] = remap.to_model(labels.joints[known])
        steps["view"] = _views(labelled.truth, labels, active.astype(bool))
        file["steps"] = steps
        clocks = np.split(np.arange(len(steps)), np.flatnonzero(first)[1:])
        kept = (rows[known[rows]] for rows in clocks)
        file["stretches"] = [(rows[0], rows[-1] + 1 - rows[0]) for rows in kept if len(rows)]


def _views(truth: GroundTruth, labels: GroundTruth, active: np.ndarray) -> np.ndarray:
    """A class only where the labels and the events agree, so that neither misleads alone."""
    moved = labels.joints - truth.at(labels.t_ns - SPEED_SPAN_NS).joints
    speed = np.linalg.norm(moved, axis=-1).max(axis=-1) * 1e9 / SPEED_SPAN_NS
    classes = [active & (speed > MOVING), ~active & (speed < RESTING)]
    return np.select(classes, [WEARER, STILL], UNKNOWN)


def _stretches(path: Path, source: Path) -> list[Stretch]:
    try:
        with h5py.File(path, "r", locking=False) as file:
            return [
                Stretch(path, start, frames, source)
                for start, frames in file["stretches"][:].tolist()
            ]
    except (OSError, KeyError) as error:
        raise InputError(f"{path} is damaged; delete it, and run again") from error
