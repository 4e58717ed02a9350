"""What the tracker answers."""

from dataclasses import dataclass
from enum import IntEnum

import numpy as np


class Status(IntEnum):
    """Whether a pose may be trusted: only while TRACKING or HOLDING."""

    INITIALIZING = 0
    TRACKING = 1
    HOLDING = 2
    LOST = 3


TRUSTED = (Status.TRACKING, Status.HOLDING)


@dataclass(frozen=True)
class Pose:
    """The skeleton at the end of one window: (16, 3) metres in the camera's optical frame."""

    t_ns: int
    joints: np.ndarray
    sigma: np.ndarray
    status: Status
