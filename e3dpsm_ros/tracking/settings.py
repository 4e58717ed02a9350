"""The tracker's settings: the one source of the command line's options and the ROS parameters."""

import numbers
import os
from dataclasses import Field, dataclass, field, fields
from typing import Any

from e3dpsm_ros.camera.remap import ORIENTATIONS
from e3dpsm_ros.errors import InputError
from e3dpsm_ros.tracking.model_folder import AUTO_MODEL


def setting(
    default: Any,
    description: str,
    *,
    limits: tuple[float, float] | None = None,
    choices: tuple[str, ...] | None = None,
    live: bool = False,
) -> Any:
    """A field whose metadata says what it means, what it may be, and if it may change `live`."""
    metadata = {"description": description, "limits": limits, "choices": choices, "live": live}
    return field(default=default, metadata=metadata)


def validate(settings: Any) -> None:
    """Refuse a dataclass of `setting`s that holds a bad value, and give each its default's type."""
    for item in fields(settings):
        object.__setattr__(settings, item.name, _checked(item, getattr(settings, item.name)))


class Validated:
    """A base for dataclasses of `setting`s that need no check but `validate`."""

    def __post_init__(self) -> None:
        validate(self)


def _checked(item: Field, value: Any) -> Any:
    kind: Any = type(item.default)
    limits, choices = item.metadata["limits"], item.metadata["choices"]
    accepted, wanted = {
        str: ((str, os.PathLike), "text"),
        bool: ((bool,), "true or false"),
        int: ((numbers.Integral,), "a whole number"),
        float: ((numbers.Real,), "a number"),
    }[kind]
    if not isinstance(value, accepted) or isinstance(value, bool) != (kind is bool):
        raise InputError(f"{item.name} is {value!r}, but must be {wanted}")
    value = kind(value)
    if limits and not limits[0] <= value <= limits[1]:
        raise InputError(f"{item.name} is {value}, but must be from {limits[0]:g} to {limits[1]:g}")
    if choices and value not in choices:
        raise InputError(f"{item.name} is {value!r}, but must be one of {', '.join(choices)}")
    return value


@dataclass(frozen=True)
class TrackerSettings(Validated):
    """Everything that a user can tell the tracker."""

    model: str = setting(
        AUTO_MODEL,
        "A model directory, base (more accurate), lite (faster) or auto. "
        "auto is base, except that the node uses lite if base is too slow for rate_hz",
    )
    calibration: str = setting(
        "",
        "The camera's calibration file, or ee3d for the paper's headset. "
        "If empty, a fisheye camera_info must come with the events",
    )
    orientation: str = setting(
        "up", "The side of the camera's image that the wearer faces", choices=tuple(ORIENTATIONS)
    )
    mirrored: bool = setting(False, "Whether the camera's image is a mirror image")
    rate_hz: float = setting(
        100.0,
        "Poses per second of event time. Models that use the authors' packets set their own pace",
        limits=(10.0, 2000.0),
    )
    device: str = setting(
        "auto",
        "Where the model runs: cuda fails if it cannot be used, and auto then takes the cpu",
        choices=("auto", "cpu", "cuda"),
    )
    threads: int = setting(1, "CPU threads for the model", limits=(1, 64))
    mask_hot_pixels: bool = setting(
        True, "Whether to ignore pixels that fire far more than their neighbours", live=True
    )
    filter_flicker: bool = setting(
        True,
        "Whether to filter out lamps that flicker at 100 or 120 Hz. "
        "Models that use the authors' packets never do",
    )
    max_hold_s: float = setting(
        15.0, "Seconds of stillness after which HOLDING turns LOST", limits=(0.0, 3600.0), live=True
    )
    max_gap_s: float = setting(
        2.0,
        "The longest time without events, in seconds, that is stepped through. "
        "After a longer one the tracker starts afresh",
        limits=(0.1, 60.0),
    )
