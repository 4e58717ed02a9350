"""The node's own settings. The tracker's are parameters too: see `TrackerSettings`."""

import re
from dataclasses import dataclass

from e3dpsm_ros.errors import InputError
from e3dpsm_ros.tracking.settings import setting, validate


@dataclass(frozen=True)
class NodeSettings:
    """Everything that a user can tell the node, beside what they tell the tracker."""

    autostart: bool = setting(True, "Whether the node configures and activates itself")
    body_id: str = setting("wearer", "The wearer's name, which ends the name of each TF frame")
    camera_frame: str = setting(
        "", "The camera's optical frame. If empty, <body_id>_camera_optical_frame"
    )
    reliability: str = setting(
        "auto",
        "Of the events subscription. auto is reliable if every publisher is, else best effort",
        choices=("auto", "best_effort", "reliable"),
    )
    queue_depth: int = setting(1000, "Of the events subscription, in messages", limits=(1, 100_000))
    stamps: str = setting(
        "auto",
        "What ties event time to ROS time: the node's clock, or the event messages' headers. "
        "auto takes the headers only where they agree with a simulated clock",
        choices=("auto", "clock", "header"),
    )
    max_backlog_s: float = setting(
        0.05,
        "The longest that a message may wait, in seconds, before it is dropped for newer ones",
        limits=(0.005, 600.0),
        live=True,
    )
    silence_s: float = setting(
        0.3,
        "Seconds without a message after which the status is LOST",
        limits=(0.05, 600.0),
        live=True,
    )
    display_rate_hz: float = setting(
        30.0, "The highest rate of markers and debug images", limits=(0.1, 2000.0), live=True
    )
    marker_lifetime_s: float = setting(
        0.5, "Seconds for which RViz keeps a marker; 0 is for ever", limits=(0.0, 3600.0), live=True
    )

    def __post_init__(self) -> None:
        validate(self)
        if not re.fullmatch(r"[A-Za-z]\w*", self.body_id, re.ASCII):
            raise InputError(
                f"body_id is {self.body_id!r}, but must be a letter, then letters, digits or _"
            )
        if not re.fullmatch(r"([^/\s]\S*)?", self.camera_frame):
            raise InputError(
                f"camera_frame is {self.camera_frame!r}, but TF takes no space and no leading /"
            )

    @property
    def optical_frame(self) -> str:
        """The frame of every pose, and the root of the body's TF tree."""
        return self.camera_frame or f"{self.body_id}_camera_optical_frame"
