"""Events in, poses out, with neither ROS nor torch."""

from e3dpsm_ros.tracking.counters import Counters
from e3dpsm_ros.tracking.pose import TRUSTED, Pose, Status
from e3dpsm_ros.tracking.pose_file import PoseTable, read_poses, write_poses
from e3dpsm_ros.tracking.settings import TrackerSettings
from e3dpsm_ros.tracking.stream import SurfaceStream
from e3dpsm_ros.tracking.tracker import Tracker

__all__ = [
    "TRUSTED",
    "Counters",
    "Pose",
    "PoseTable",
    "Status",
    "SurfaceStream",
    "Tracker",
    "TrackerSettings",
    "read_poses",
    "write_poses",
]
