"""Decide which lens the events came through. A wrong one gives a plausible, wrong skeleton."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from e3dpsm_ros.camera.calibration import FISHEYE_MODELS, from_camera_info, load_calibration
from e3dpsm_ros.camera.lens import Lens
from e3dpsm_ros.errors import InputError

REMEDY = "set calibration to your camera's calibration file, or to ee3d for the paper's headset"


def choose_lens(
    size: tuple[int, int],
    calibration: str | Path | Lens | None,
    camera_info: Mapping[str, Any] | None = None,
) -> Lens:
    """The lens of `calibration`, or else of a fisheye `camera_info`, for a sensor of `size`."""
    if isinstance(calibration, Lens):
        lens = calibration
    elif calibration:
        lens = load_calibration(calibration)
    elif camera_info is None:
        raise InputError(f"the lens is unknown, and is never guessed; {REMEDY}")
    elif str(camera_info["distortion_model"]).lower() not in FISHEYE_MODELS:
        # Drivers make up a pinhole camera_info when they have no calibration.
        raise InputError(
            f"the lens is unknown: camera_info has the model {camera_info['distortion_model']!r}, "
            f"which is no fisheye and may be the driver's placeholder; {REMEDY}"
        )
    else:
        try:
            lens = from_camera_info(camera_info)
        except InputError as error:
            raise InputError(f"in camera_info, {error}; {REMEDY}") from error
    if lens.size != tuple(size):
        raise InputError(
            f"the calibration is for {lens.width}x{lens.height}, but the events are "
            f"{size[0]}x{size[1]}; calibrate this camera at this size"
        )
    return lens
