"""Augmentation of simulated scenes. It is the same with and without a wearer, so it is no cue."""

from e3dpsm_ros.training.augmentation.imu_errors import add_conditioning_errors
from e3dpsm_ros.training.augmentation.labels import augment_labels
from e3dpsm_ros.training.augmentation.parameters import AUGMENTATION, sample_augmentations
from e3dpsm_ros.training.augmentation.surfaces import augment_surfaces

__all__ = [
    "AUGMENTATION",
    "add_conditioning_errors",
    "augment_labels",
    "augment_surfaces",
    "sample_augmentations",
]
