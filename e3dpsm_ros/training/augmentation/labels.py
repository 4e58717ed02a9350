"""The labels of scenes after their augmentation."""

import numpy as np

from e3dpsm_ros.simulation.scene import ABSENT, STILL, WEARER
from e3dpsm_ros.skeleton import MIRRORED
from e3dpsm_ros.training.augmentation.parameters import compute_transforms


def augment_labels(
    labels: np.ndarray, augmentations: np.ndarray, overlay_views: np.ndarray
) -> np.ndarray:
    """Return a copy of the LABELS records (N, T) that matches the augmented surfaces.

    `overlay_views` (N, T) are the view classes of each row's `overlay_scene`.
    """
    labels, mirrored = labels.copy(), augmentations["mirror"]
    transforms = compute_transforms(augmentations)
    labels["joints"] = labels["joints"] @ transforms[:, None]
    for name in ("joints", "joint_motion"):
        labels[name][mirrored] = labels[name][mirrored][:, :, MIRRORED]
    gravity, angular_velocity = labels["conditioning"][..., :3], labels["conditioning"][..., 3:6]
    gravity[:] = gravity @ transforms
    angular_velocity[:] = angular_velocity @ transforms
    angular_velocity[mirrored] *= -1  # it is a pseudovector

    wrong_orientation, hidden, clutter, overlay, static = (
        augmentations[name][:, None]
        for name in ("wrong_orientation", "hide_scene", "clutter", "overlay", "static")
    )
    view, labelled = labels["view"], labels["labelled"]
    labelled &= ~wrong_orientation & ~hidden
    view[wrong_orientation & (view == WEARER)] = ABSENT
    view[hidden[:, 0]] = STILL
    has_added_motion = ~static & (clutter | (overlay & (overlay_views == ABSENT)))
    view[~labelled & has_added_motion] = ABSENT
    return labels
