"""Where a standing adult's joints are, seen from a camera that is mounted as it should be."""

import numpy as np

from e3dpsm_ros.skeleton import JOINTS

_RIGHT_SIDE = {
    "head": (0.0, 0.17, 0.09),
    "neck": (0.0, 0.20, 0.19),
    "shoulder": (0.18, 0.22, 0.26),
    "elbow": (0.25, 0.22, 0.53),
    "wrist": (0.28, 0.12, 0.76),
    "hip": (0.10, 0.20, 0.78),
    "knee": (0.12, 0.18, 1.20),
    "ankle": (0.13, 0.22, 1.61),
    "foot": (0.15, 0.09, 1.67),
}

# (16, 3) metres, in the optical frame of the model's camera.
STANDING = np.array(
    [
        np.multiply(_RIGHT_SIDE[name.rpartition("_")[2]], (-1 if "left" in name else 1, 1, 1))
        for name in JOINTS
    ]
)
