"""Lens models, calibration files, and the remap to the model's camera."""

from e3dpsm_ros.camera.calibration import from_camera_info, load_calibration
from e3dpsm_ros.camera.choice import choose_lens
from e3dpsm_ros.camera.lens import EE3D, Equidistant, Lens, RadialTangential, Scaramuzza
from e3dpsm_ros.camera.remap import Remap

__all__ = [
    "EE3D",
    "Equidistant",
    "Lens",
    "RadialTangential",
    "Remap",
    "Scaramuzza",
    "choose_lens",
    "from_camera_info",
    "load_calibration",
]
