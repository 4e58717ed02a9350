"""Event batches, their wire formats, and recordings. Nothing here needs ROS."""

from e3dpsm_ros.events.batch import EventBatch
from e3dpsm_ros.events.recording import Recording, open_recording

__all__ = ["EventBatch", "Recording", "open_recording"]
