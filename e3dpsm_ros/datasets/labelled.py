"""One way into every kind of labelled recording, and the split files that list them."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from e3dpsm_ros.datasets.bag_truth import SKELETON, TRUTH_TOPIC, read_bag_truth
from e3dpsm_ros.datasets.ee3d import EVENTS_FILE, LABELS_FILE, read_ee3d_truth
from e3dpsm_ros.datasets.mocap import read_description, read_mocap_truth
from e3dpsm_ros.datasets.truth import GroundTruth
from e3dpsm_ros.errors import InputError
from e3dpsm_ros.events import Recording, open_recording
from e3dpsm_ros.events.bags import Bag, is_bag
from e3dpsm_ros.output import atomic_output
from e3dpsm_ros.tracking import TrackerSettings

SPLITS = ("train", "val", "test")


@dataclass(frozen=True)
class LabelledRecording:
    """Events and their labels, and what a description says about the camera."""

    path: Path
    recording: Recording
    truth: GroundTruth
    calibration: str | None = None
    orientation: str = "up"
    mirrored: bool = False

    def with_camera(
        self,
        settings: TrackerSettings,
        orientation: str | None = None,
        mirrored: bool | None = None,
    ) -> TrackerSettings:
        """`settings`, with this recording's camera wherever they hold a default.

        `orientation` and `mirrored` override both unless they are None, also with "up" and False.
        """
        implied = self.calibration or self.recording.implied_calibration or ""
        if orientation is None:
            orientation = self.orientation if settings.orientation == "up" else settings.orientation
        if mirrored is None:
            mirrored = settings.mirrored or self.mirrored
        return replace(
            settings,
            calibration=settings.calibration or implied,
            orientation=orientation,
            mirrored=mirrored,
        )

    def labels_along(self, t_ns: np.ndarray) -> GroundTruth:
        """The labels of consecutive steps, of which at least one must have a label."""
        if not len(t_ns):
            raise InputError(f"{self.path} gives no step: its events do not fill one window")
        labels = self.truth.along(t_ns)
        if not labels.labelled.any():
            steps, truth = (
                f"{t.min() / 1e9:.3f} to {t.max() / 1e9:.3f} s" for t in (t_ns, self.truth.t_ns)
            )
            raise InputError(
                f"{self.path}: no step has a label. The steps run from {steps} and the labels from "
                f"{truth}; they must share the events' clock, with labels at 10 Hz or more"
            )
        return labels


def is_description(path: Path) -> bool:
    """Whether `path` is meant as the YAML file that ties a recording to motion capture."""
    return path.suffix.lower() in (".yaml", ".yml") and path.name != "metadata.yaml"


def has_labels(path: str | Path) -> bool:
    """Whether `open_labelled` will find labels at `path`, judged without reading them."""
    path = Path(path)
    if is_description(path):
        return True
    if folder := _ee3d_folder(path):
        return (folder / LABELS_FILE).exists()
    # Other bags use the name too, often for odometry.
    return is_bag(path) and Bag(path).topics.get(TRUTH_TOPIC) == SKELETON


def open_labelled(
    path: str | Path, *, need_labels: bool = True, **options: Any
) -> LabelledRecording:
    """Open an EE3D folder, a bag with /ground_truth, or a description of a user's own data.

    `options` are those of `open_recording`, and override a description's. Without `need_labels`,
    every label may be missing, as in a scene with no wearer.
    """
    path = Path(path)
    camera: tuple = ()
    options = {name: value for name, value in options.items() if value is not None}
    if not path.exists():
        raise InputError(f"{path} does not exist")
    if is_description(path):
        description = read_description(path)
        options = {"topic": description.topic, "size": description.size, **options}
        recording = open_recording(path.parent / description.recording, **options)
        truth = read_mocap_truth(description, path.parent)
        if (calibration := description.calibration) and calibration.lower() != "ee3d":
            calibration = str(path.parent / calibration)
        camera = calibration, description.orientation, description.mirrored
    elif has_labels(path):
        recording, folder = open_recording(path, **options), _ee3d_folder(path)
        truth = read_ee3d_truth(folder) if folder else read_bag_truth(Bag(path))
    else:
        raise InputError(
            f"{path} has no ground truth; give an EE3D folder with {LABELS_FILE}, a bag with "
            f"{SKELETON} on {TRUTH_TOPIC}, or a YAML file that names your motion capture "
            "(docs/datasets.md)"
        )
    if need_labels and not truth.labelled.any():
        raise InputError(f"{path} has no label with all 16 joints")
    return LabelledRecording(path, recording, truth, *camera)


def source_files(path: Path) -> list[Path]:
    """The files from which a labelled recording's events and joints are read."""
    if is_description(path):
        description = read_description(path)
        names = (description.recording, description.mocap, description.calibration or "")
        parts = [path.parent / name for name in names if name]
        return [path, *(file for part in parts for file in _files_of(part))]
    return _files_of(_ee3d_folder(path) or path)


def _files_of(path: Path) -> list[Path]:
    candidates = sorted(path.iterdir()) if path.is_dir() else [path]
    return [file for file in candidates if file.is_file()]


def _ee3d_folder(path: Path) -> Path | None:
    folder = path.parent if path.name == EVENTS_FILE else path
    return folder if (folder / EVENTS_FILE).exists() else None


def is_data_set(path: Path) -> bool:
    """Whether `path` is a folder with split files."""
    return any((path / f"{split}.txt").is_file() for split in SPLITS)


def read_split(root: Path, split: str) -> list[Path]:
    """The recordings that `root`/`split`.txt lists, one a line."""
    listing = root / f"{split}.txt"
    if not listing.is_file():
        raise InputError(f"there is no {listing}; it must list that split's recordings, one a line")
    try:
        lines = listing.read_text(encoding="utf-8-sig").splitlines()
    except UnicodeError as error:
        raise InputError(f"{listing} is not UTF-8 text") from error
    paths = list(dict.fromkeys(root / line.strip() for line in lines if line.strip()))
    if not paths:
        raise InputError(f"{listing} lists no recording")
    if missing := [str(path) for path in paths if not path.exists()]:
        raise InputError(
            f"{listing} lists {len(missing)} recordings that are not there, such as {missing[0]}; "
            "unpack each archive in that folder"
        )
    return paths


def write_splits(root: Path, splits: Mapping[str, Iterable[str]]) -> None:
    """Make `root` a data set: for each split, the names of its recordings."""
    for split, names in splits.items():
        with atomic_output(root / f"{split}.txt") as path:
            path.write_text("".join(f"{name}\n" for name in names), encoding="utf-8")
