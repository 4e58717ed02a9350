"""The Tracker: events in, poses out. The node, the command line and evaluation all use this one."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import fields, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from e3dpsm_ros.camera import Lens, Remap, choose_lens
from e3dpsm_ros.errors import InputError
from e3dpsm_ros.events.batch import EventBatch
from e3dpsm_ros.events.windows import Window
from e3dpsm_ros.skeleton import JOINTS
from e3dpsm_ros.tracking.backend import Backend, open_backend
from e3dpsm_ros.tracking.joint_gates import JointGates
from e3dpsm_ros.tracking.pose import TRUSTED, Pose, Status
from e3dpsm_ros.tracking.settings import TrackerSettings
from e3dpsm_ros.tracking.status import (
    NO_WEARER,
    NOTHING,
    START_NO_WEARER_BELOW,
    STILL_ABOVE,
    Evidence,
    StatusRules,
    doubting_motion,
    flooded,
    view_from_activity,
)
from e3dpsm_ros.tracking.stop_detector import StopDetector
from e3dpsm_ros.tracking.stream import SurfaceStream

if TYPE_CHECKING:
    from e3dpsm_ros.events import Recording

_UNKNOWN_SIGMA = np.full((len(JOINTS), 3), np.nan, np.float32)


class Tracker:
    """Tracks one wearer. The poses depend on the events alone, not on how they are batched.

    Any field of `TrackerSettings` may be given by name, and overrides `settings`. Without a
    calibration, a fisheye `camera_info` gives the lens. Use a tracker from one thread at a time.
    A `backend` from `open_backend` saves loading the model; it serves one tracker at a time.
    """

    def __init__(
        self,
        size: tuple[int, int],
        calibration: str | Path | Lens | None = None,
        *,
        camera_info: Mapping[str, Any] | None = None,
        settings: TrackerSettings | None = None,
        backend: Backend | None = None,
        **overrides: Any,
    ) -> None:
        if not isinstance(calibration, Lens):
            overrides["calibration"], calibration = calibration, None
        given = {name: value for name, value in overrides.items() if value is not None}
        settings = replace(settings or TrackerSettings(), **given)
        lens = choose_lens(size, calibration or settings.calibration, camera_info)
        self.remap = Remap(lens, settings.orientation, settings.mirrored)
        self.remap.require_shoulders()

        self.backend = backend or open_backend(settings)
        self.settings = replace(settings, model=self.backend.model_name)
        self.model = self.backend.model
        self.stream = SurfaceStream(
            self.remap.cells, settings, self.model.windows, self.model.decay_ms
        )
        self.counters = self.stream.counters
        self.hot_pixels = self.stream.windows.hot_pixels
        # What the model saw in the latest step. Windows are written straight into its input.
        self.surface = self.stream.windows.surface = self.backend.surface
        self._rules = StatusRules(settings.max_hold_s)
        self._gates, self._stop_detector = JointGates(), StopDetector()
        self._flooded = False
        self._latest = Pose(0, np.zeros_like(_UNKNOWN_SIGMA), _UNKNOWN_SIGMA, Status.INITIALIZING)

    @classmethod
    def for_recording(
        cls, recording: "Recording", settings: TrackerSettings | None = None, **overrides: Any
    ) -> "Tracker":
        """A tracker for a recording's sensor, and for its lens if no calibration is given."""
        settings = settings or TrackerSettings()
        calibration = overrides.pop("calibration", None) or settings.calibration
        return cls(
            (recording.width, recording.height),
            calibration or recording.implied_calibration,
            camera_info=recording.camera_info,
            settings=settings,
            **overrides,
        )

    @property
    def now_ns(self) -> int | None:
        """The time of the newest event that was not a stray; None before the first."""
        return self.stream.clock.now_ns

    @property
    def flicker_hz(self) -> int:
        """The frequency of the lamps that are being filtered out, or 0."""
        return self.stream.windows.flicker_hz

    @property
    def reason(self) -> str:
        """Why the latest pose is not TRACKING, in one line; empty if it is."""
        if self._rules.status == Status.LOST and self._flooded:
            return "events flood the view and hide the wearer; use lamps that do not flicker"
        return self._rules.reason

    def push(self, batch: EventBatch) -> list[Pose]:
        """Take the next events, and return a pose for each window that they complete."""
        return list(self.steps(batch))

    def steps(self, batch: EventBatch) -> Iterator[Pose]:
        """`push`, one pose at a time, while `surface` is that pose's. Iterate to the end."""
        return map(self._step, self.stream.push(batch))

    def skip(self) -> None:
        """Say that events were dropped before the next batch. That hole gets no steps."""
        self.stream.skip()

    def reset(self) -> None:
        """Forget the clock, the open window and the model's state, as at the start."""
        self.stream.reset()  # its next window is a first one, which resets the model
        self._rules.reset()

    def update(self, **changes: Any) -> None:
        """Change those settings that may change while tracking."""
        live = [item.name for item in fields(self.settings) if item.metadata["live"]]
        if fixed := sorted(changes.keys() - live):
            raise InputError(f"{fixed[0]} cannot change while tracking; only {', '.join(live)} can")
        self.settings = replace(self.settings, **changes)
        self._rules.max_hold_s = self.settings.max_hold_s
        self.stream.windows.mask_hot_pixels = self.settings.mask_hot_pixels

    def pose_in_silence(self, silent_s: float) -> Pose:
        """What to report when no step has been made for `silent_s`, by the caller's own clock.

        HOLDING continues for up to `max_gap_s`; events that stop while TRACKING give LOST. It
        changes nothing, so a bag that is paused resumes with the same poses.
        """
        latest, settings = self._latest, self.settings
        t_ns = latest.t_ns + round(silent_s * 1e9)
        if (
            latest.status == Status.HOLDING
            and self._rules.can_hold(t_ns)
            and silent_s <= settings.max_gap_s
        ):
            return self._rules.held(t_ns)
        return Pose(t_ns, latest.joints.copy(), latest.sigma.copy(), Status.LOST)

    def _step(self, window: Window) -> Pose:
        if window.first:
            self._restart()
        self.counters.steps += 1
        answer = self.backend.step(window.dt_s)
        if not math.isfinite(sum(sum(array.ravel().tolist()) for array in answer.values())):
            return self._recover(window.t_ns)
        view = self._classify_view(window, answer)
        evidence = self._gather_evidence(window, answer, view)
        joints = self.remap.to_camera(answer["joints"])
        sigma = self.remap.sigma_to_camera(answer.get("sigma", _UNKNOWN_SIGMA))
        self._latest = self._rules.judge(window.t_ns, window.dt_s, joints, sigma, evidence)
        if (
            self._latest.status == Status.HOLDING
            and view[1] > STILL_ABOVE
            and self._gates.limbs_idle
        ):
            # Over seconds of this the model would forget the pose, and even that it has a wearer.
            self.backend.undo()
        return self._latest

    def _classify_view(self, window: Window, answer: dict[str, np.ndarray]) -> Sequence[float]:
        self._flooded = flooded(window.surface)
        if self._flooded:
            return NO_WEARER
        if window.blank:
            return NOTHING
        view = answer["view"].tolist() if "view" in answer else view_from_activity(window.surface)
        return doubting_motion(view) if self.flicker_hz and self._rules.status in TRUSTED else view

    def _gather_evidence(
        self, window: Window, answer: dict[str, np.ndarray], view: Sequence[float]
    ) -> Evidence:
        """Update the joint gates and the stop detector with one step."""
        may_start = True
        if "joint_motion" in answer:  # graphs of format version 1 lack it, and are less confident
            may_start = view[2] < START_NO_WEARER_BELOW
            view = self._gates.update(window.dt_s, answer["joint_motion"], view)
            self.backend.set_input("gate_override", self._gates.compute_override())
        cut_off = self._stop_detector.update(window.t_ns, window.surface)
        return Evidence(view, self._gates.head_moves, bool(self.flicker_hz), cut_off, may_start)

    def _restart(self) -> None:
        for part in (self.backend, self._rules, self._gates, self._stop_detector):
            part.reset()

    def _recover(self, t_ns: int) -> Pose:
        """A state that is not finite stays so: start it afresh, and repeat the last joints."""
        self.counters.non_finite_steps += 1
        self._restart()
        self._latest = Pose(
            t_ns, self._latest.joints.copy(), self._latest.sigma.copy(), Status.LOST
        )
        return self._latest
