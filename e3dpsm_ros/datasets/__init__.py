"""Recordings with ground truth: EE3D folders, bags, and users' own motion capture."""

from e3dpsm_ros.datasets.bag_writer import LabelledBagWriter
from e3dpsm_ros.datasets.ee3d_writer import EE3DWriter
from e3dpsm_ros.datasets.labelled import (
    SPLITS,
    LabelledRecording,
    has_labels,
    is_data_set,
    open_labelled,
    read_split,
    source_files,
    write_splits,
)
from e3dpsm_ros.datasets.truth import GroundTruth

__all__ = [
    "SPLITS",
    "EE3DWriter",
    "GroundTruth",
    "LabelledBagWriter",
    "LabelledRecording",
    "has_labels",
    "is_data_set",
    "open_labelled",
    "read_split",
    "source_files",
    "write_splits",
]
