"""The colours of every picture, as RGB from 0 to 255."""

import numpy as np

from e3dpsm_ros.skeleton import JOINTS
from e3dpsm_ros.tracking.pose import Status

Colour = tuple[int, int, int]

BACKGROUND = (13, 17, 23)
PANEL = (22, 27, 36)
TEXT = (190, 199, 210)
OFF = (48, 62, 96)
ON = (122, 132, 150)
# Blue and orange stay apart under the common kinds of colour blindness.
LEFT = (64, 190, 255)
RIGHT = (255, 150, 50)
CENTRE = (240, 243, 248)
TRUTH = (110, 220, 130)
STATUS = {
    Status.INITIALIZING: (140, 148, 160),
    Status.TRACKING: (110, 220, 130),
    Status.HOLDING: (240, 200, 70),
    Status.LOST: (245, 90, 85),
}


def mix(first: Colour, second: Colour, share: float) -> Colour:
    """The colour that is `share` of the way from the first to the second."""
    red, green, blue = np.rint(np.multiply(first, 1 - share) + np.multiply(second, share))
    return int(red), int(green), int(blue)


def bone_colour(parent: int, child: int) -> Colour:
    """The colour of the side of the body that a bone is on."""
    sides = {JOINTS[parent].partition("_")[0], JOINTS[child].partition("_")[0]} & {"left", "right"}
    return LEFT if sides == {"left"} else RIGHT if sides == {"right"} else CENTRE
