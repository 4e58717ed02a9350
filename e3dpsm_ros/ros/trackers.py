"""A loaded model, and the Tracker on it for whichever camera is sending."""

from dataclasses import fields
from typing import Any

from e3dpsm_ros.camera import load_calibration
from e3dpsm_ros.errors import InputError
from e3dpsm_ros.ros.model_choice import open_live_backend
from e3dpsm_ros.tracking import Tracker, TrackerSettings

Size = tuple[int, int]


class Trackers:
    """Makes a new Tracker when the sensor's size or its camera_info changes."""

    def __init__(self, settings: TrackerSettings) -> None:
        self._settings = settings
        self.lens = load_calibration(settings.calibration) if settings.calibration else None
        self.backend, self.model_reason = open_live_backend(settings)
        self.tracker: Tracker | None = None
        self.problem = ""  # why there is no tracker for this camera
        self.size: Size | None = None
        self._camera_info: dict[str, Any] | None = None
        # A calibration that cannot be used should fail now, and not when the camera starts.
        if self.lens and not self.choose(self.lens.size, None):
            raise InputError(self.problem)

    def choose(self, size: Size | None, camera_info: dict[str, Any] | None) -> Tracker | None:
        """The tracker for this camera. A driver that states no size is taken to have the lens's."""
        if size is None and camera_info:
            size = camera_info["width"], camera_info["height"]
        elif size is None and self.lens:
            size = self.lens.size
        if size and (size != self.size or camera_info is not self._camera_info):
            self.size, self._camera_info = size, camera_info
            self.tracker, self.problem = None, ""
            try:
                self.tracker = Tracker(
                    size,
                    self.lens,
                    camera_info=camera_info,
                    settings=self._settings,
                    backend=self.backend,
                )
            except InputError as error:
                self.problem = str(error)
        return self.tracker

    def reset(self) -> None:
        if self.tracker:
            self.tracker.reset()

    def update(self, settings: TrackerSettings) -> None:
        """Take the settings that may change while tracking."""
        self._settings = settings
        if self.tracker:
            live = [item.name for item in fields(settings) if item.metadata["live"]]
            self.tracker.update(**{name: getattr(settings, name) for name in live})
