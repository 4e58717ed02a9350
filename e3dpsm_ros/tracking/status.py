"""Decide whether a pose may be trusted. Every time here is in seconds, so the rate does not matter.

INITIALIZING or LOST -> TRACKING   a wearer, with plausible bones, has been seen for SETTLE_S
INITIALIZING -> LOST               that has not happened within INITIALIZING_S
TRACKING -> HOLDING                the wearer was seen coming to rest, and there is nothing to see
HOLDING -> TRACKING                the wearer, or one of their limbs, moves again
HOLDING -> LOST                    there has been nothing to see for max_hold_s
TRACKING -> LOST                   events are cut off, or the head stops while the pose is doubtful
TRACKING or HOLDING -> LOST        the camera sees no wearer, one with implausible bones, or a flood
"""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from e3dpsm_ros.skeleton import BONES, JOINTS
from e3dpsm_ros.tracking.pose import TRUSTED, Pose, Status

# A view is three probabilities: a wearer moves; there is nothing to see; there is no wearer.
WEARER: Sequence[float] = (1.0, 0.0, 0.0)
NOTHING: Sequence[float] = (0.0, 1.0, 0.0)
NO_WEARER: Sequence[float] = (0.0, 0.0, 1.0)

SMOOTHING_S = 0.04
SETTLE_S = 0.04
INITIALIZING_S = 0.5
START_ABOVE = 0.95  # the smoothed probability of a wearer; other people can reach 0.8
START_IN_FLICKER_ABOVE = 0.99  # real lamps can reach 0.95
START_NO_WEARER_BELOW = 0.002  # unsmoothed; another person can get down to 0.0025
FLICKER_ODDS = 100  # a view that is sure enough to start in flicker still counts as motion
RESUME_ABOVE = 0.5
STOP_BELOW = 0.3
NO_WEARER_ABOVE = 0.6
NO_WEARER_AT_REST_ABOVE = 0.25  # nothing can confirm a pose at rest, so less doubt ends it
STILL_ABOVE = 0.5  # a held step that shows nothing this surely leaves the model's state alone
CUT_OFF_MEMORY_S = 0.4  # after a cut-off, a wearer must move for this long before a pose is held
HOLD_DRIFT = 0.03  # metres per root second that a joint may wander without being seen
MIN_STRUCTURE = 0.002  # see view_from_activity
FLOODED_ABOVE = 0.9  # beyond this share, lite does no better than the mean pose

# The mean length of the joints' sigma rises as a headset is taken off. A pose is too doubtful to
# be held if that exceeds a limit in metres, or a multiple of its recent minimum.
MAX_REST_SIGMA_M, MAX_REST_SIGMA_RATIO = 0.25, 1.42
SIGMA_SMOOTHING_S, SIGMA_MINIMUM_RECOVERY_S = 0.1, 2.0

# Metres, by the joint that ends the bone: from a child to a very tall adult, with room for error.
BONE_LIMITS = {
    "neck": (0.01, 0.35),
    "shoulder": (0.05, 0.40),
    "elbow": (0.10, 0.55),
    "wrist": (0.07, 0.50),
    "hip": (0.20, 0.90),
    "knee": (0.15, 0.75),
    "ankle": (0.15, 0.75),
    "foot": (0.01, 0.40),
}
_LIMITS = [BONE_LIMITS[JOINTS[child].rpartition("_")[2]] for _, child in BONES]


def plausible(joints: np.ndarray) -> bool:
    """Whether a person could have these bones."""
    points = joints.tolist()  # for 15 bones, plain Python is faster than NumPy
    return all(
        shortest <= math.dist(points[parent], points[child]) <= longest
        for (parent, child), (shortest, longest) in zip(BONES, _LIMITS, strict=True)
    )


def view_from_activity(surface: np.ndarray) -> Sequence[float]:
    """The view, for a model that gives none: motion lights patches, and noise lone cells.

    It asks whether cells that are close are lit together more often than cells far apart. Close
    is two apart, as one pixel of a coarse sensor lights its neighbours too. It cannot tell a
    wearer from anything else that moves.
    """
    lit = surface > 0
    close, far = (
        np.count_nonzero(lit[:, apart:] & lit[:, :-apart]) / lit[:, apart:].size
        for apart in (2, 12)
    )
    return WEARER if close - far > MIN_STRUCTURE else NOTHING


def doubting_motion(view: Sequence[float]) -> Sequence[float]:
    """The view under lamps. What their filter leaves looks like motion, so poses would drift."""
    wearer, nothing, no_wearer = view
    doubted = wearer * (wearer + nothing) / (wearer + FLICKER_ODDS * nothing) if wearer else 0.0
    return doubted, nothing + wearer - doubted, no_wearer


def flooded(surfaces: Any) -> Any:
    """Whether both polarities light nearly every cell where the body is, as strong flicker does.

    Takes arrays or tensors (..., 2, 192, 256). No outline is left, so any pose would be a guess.
    """
    lit = surfaces[..., 70:150:4, 88:168:4] > 0
    both = lit[..., 0, :, :] & lit[..., 1, :, :]
    return both.sum((-2, -1)) > FLOODED_ABOVE * both.shape[-2] * both.shape[-1]


class Evidence(NamedTuple):
    """What one step shows besides the pose."""

    view: Sequence[float]
    head_moves: bool = True  # False if at most the limbs do, so that the rest is not visible
    flicker: bool = False  # whether a lamp is being filtered out
    cut_off: bool = False  # whether the events stopped faster than a wearer can
    may_start: bool = True  # False while the model doubts too much that there is a wearer


class _SigmaTrend:
    """Follows the model's uncertainty while the whole body is visible."""

    def __init__(self) -> None:
        self._sigma_m: float | None = None
        self._minimum_m = math.inf

    def update(self, dt_s: float, sigma: np.ndarray) -> None:
        sigma_m = sum(math.hypot(*joint) for joint in sigma.tolist()) / len(sigma)
        if self._sigma_m is None:
            self._sigma_m = self._minimum_m = sigma_m
        self._sigma_m += (1 - math.exp(-dt_s / SIGMA_SMOOTHING_S)) * (sigma_m - self._sigma_m)
        recovery = 1 - math.exp(-dt_s / SIGMA_MINIMUM_RECOVERY_S)
        self._minimum_m += recovery * (self._sigma_m - self._minimum_m)
        self._minimum_m = min(self._minimum_m, self._sigma_m)

    def is_doubtful(self) -> bool:
        """False for a model with no sigma, which is NaN."""
        limit_m = min(MAX_REST_SIGMA_M, MAX_REST_SIGMA_RATIO * self._minimum_m)
        return self._sigma_m is not None and self._sigma_m > limit_m


class StatusRules:
    """Gives each of the model's answers a status, and holds the pose while nothing can be seen."""

    def __init__(self, max_hold_s: float) -> None:
        self.max_hold_s = max_hold_s
        self.reset()

    def reset(self) -> None:
        """Start again from INITIALIZING."""
        self.status = Status.INITIALIZING
        self._wearer, self._no_wearer = 0.0, 0.0
        self._sound = True
        self._age_s = 0.0  # since the start
        self._seen_s = 0.0  # how long a wearer has been seen without a break
        self._tracked: Pose | None = None
        self._sigma_trend = _SigmaTrend()
        self._rested: Pose | None = None  # the last tracked step with a still head
        self._cut_off_s = 0.0  # what is left of CUT_OFF_MEMORY_S
        self._loss_reason = ""  # if the view alone does not explain LOST

    def judge(
        self, t_ns: int, dt_s: float, joints: np.ndarray, sigma: np.ndarray, evidence: Evidence
    ) -> Pose:
        """The pose to report for one step of the model."""
        view, gain = evidence.view, 1 - math.exp(-dt_s / SMOOTHING_S)
        self._wearer += gain * (view[0] - self._wearer)
        self._no_wearer += gain * (view[2] - self._no_wearer)
        self._sound = plausible(joints)
        self._age_s += dt_s
        if evidence.head_moves and view[0] > RESUME_ABOVE:
            self._sigma_trend.update(dt_s, sigma)
        if evidence.head_moves or self._no_wearer > NO_WEARER_AT_REST_ABOVE:
            self._rested = None
        if evidence.cut_off and self._is_recent(self._tracked, t_ns, CUT_OFF_MEMORY_S):
            self._cut_off_s = CUT_OFF_MEMORY_S
        elif view[0] > START_ABOVE:
            self._cut_off_s -= dt_s
        # A limb alone shows too little to start from, unless the body was seen coming to rest.
        body_known = evidence.head_moves or self._is_recent(self._rested, t_ns, self.max_hold_s)
        sure = self._wearer > (START_IN_FLICKER_ABOVE if evidence.flicker else START_ABOVE)
        seen = self._sound and sure and body_known and evidence.may_start
        self._seen_s = self._seen_s + dt_s if seen else 0.0

        self.status = status = self._decide_status(t_ns, evidence)
        if status in TRUSTED:
            self._loss_reason = ""
        if status == Status.HOLDING:
            return self.held(t_ns)
        # A copy, since the caller may write into the arrays that it gets.
        tracking = status == Status.TRACKING
        self._tracked = Pose(t_ns, joints.copy(), sigma.copy(), status) if tracking else None
        if tracking and not evidence.head_moves:
            self._rested = self._tracked
        return Pose(t_ns, joints, sigma, status)

    @property
    def reason(self) -> str:
        """Why the status is not TRACKING, in one line; empty while it is."""
        if self.status == Status.TRACKING:
            return ""
        if self.status == Status.INITIALIZING:
            return "tracking has only just started"
        if self.status == Status.HOLDING:
            return "nothing moves, so the last tracked pose is held"
        if self._loss_reason:
            return self._loss_reason
        if self._no_wearer > max(self._wearer, STOP_BELOW):
            return "no wearer is in view; check the mount, the calibration and the orientation"
        if self._wearer > STOP_BELOW and not self._sound:
            return "the bone lengths are implausible; check the calibration and the orientation"
        return "no moving wearer is seen; move, and check that the lens is uncovered"

    def can_hold(self, t_ns: int) -> bool:
        """Whether the last tracked pose is recent enough at `t_ns`, and has not been lost since."""
        return self._is_recent(self._tracked, t_ns, self.max_hold_s)

    def held(self, t_ns: int) -> Pose:
        """The last tracked pose, as uncertain as it has become by `t_ns`."""
        assert self._tracked is not None, "HOLDING follows only TRACKING"
        drift = HOLD_DRIFT * math.sqrt((t_ns - self._tracked.t_ns) / 1e9)
        sigma = np.hypot(self._tracked.sigma, drift)
        return Pose(t_ns, self._tracked.joints.copy(), sigma, Status.HOLDING)

    @staticmethod
    def _is_recent(pose: Pose | None, t_ns: int, span_s: float) -> bool:
        return pose is not None and t_ns - pose.t_ns <= span_s * 1e9

    def _decide_status(self, t_ns: int, evidence: Evidence) -> Status:
        view = evidence.view
        if self.status not in TRUSTED:
            if self._seen_s >= SETTLE_S:
                return Status.TRACKING
            return Status.LOST if self._age_s >= INITIALIZING_S else self.status
        if self.status == Status.TRACKING:
            moves = self._sound and self._wearer >= STOP_BELOW
            # With nothing to see, the model's pose may drift. That is no reason to drop ours.
            holds = view[1] > max(view[0], view[2])
        else:
            holds = min(self._wearer, view[0]) <= RESUME_ABOVE
            moves = self._sound and not holds
        at_rest = not (moves and evidence.head_moves)
        if self._no_wearer > (NO_WEARER_AT_REST_ABOVE if at_rest else NO_WEARER_ABOVE):
            return Status.LOST
        if self._cut_off_s > 0 and not (moves and (evidence.head_moves or self._rested)):
            return self._lose("events stopped in mid-motion; check that the lens is uncovered")
        if at_rest and self._sigma_trend.is_doubtful():
            return self._lose("the pose was too uncertain to hold; check that the headset is worn")
        if moves:
            return Status.TRACKING
        return Status.HOLDING if holds and self.can_hold(t_ns) else Status.LOST

    def _lose(self, reason: str) -> Status:
        """Return LOST, and discard the evidence of a wearer, which would restart tracking."""
        self._loss_reason = reason
        self._wearer = self._seen_s = self._cut_off_s = 0.0
        return Status.LOST
