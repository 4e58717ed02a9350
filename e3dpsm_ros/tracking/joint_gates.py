"""Decide which joints move while the head is still, and pin the others.

A still joint fires no events, so the model can only guess it, and beside a moving arm that guess
drifts. While the head moves, every joint moves in the image, and the model's own gates apply.
"""

import math
from collections.abc import Sequence

import numpy as np

from e3dpsm_ros.skeleton import INDEX, JOINTS

# The joints of each limb. The last one tells whether it moves.
LIMBS = tuple(
    [INDEX[f"{side}_{name}"] for name in names]
    for names in (("elbow", "wrist"), ("knee", "foot", "ankle"))
    for side in ("right", "left")
)
SMOOTHING_S = 0.04
MAX_LOGIT = 10.0
# Thresholds on the smoothed logits of the model's `joint_motion`.
HEAD_START_LOGIT, HEAD_STOP_LOGIT = 2.0, 0.0
LIMB_START_LOGIT, LIMB_STOP_LOGIT = 0.0, -2.0
FURTHER_LIMB_START_LOGIT = 2.5  # a moving limb, or its shadow, raises the others' logits too
LIMB_IDLE_LOGIT = -4.0

_OBSERVED = [INDEX["head"], *(limb[-1] for limb in LIMBS)]


class JointGates:
    """Turns the model's `joint_motion` into the `gate_override` of its next step."""

    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        """Start again, with the model's own gates."""
        self.head_moves = True
        self.limbs_idle = True  # no limb shows even weak evidence of motion beside a still head
        self._moving_limbs = [False] * len(LIMBS)
        self._logits: list[float] | None = None

    def update(
        self, dt_s: float, joint_motion: np.ndarray, view: Sequence[float]
    ) -> Sequence[float]:
        """Take one step's probabilities (16,), and return its `view` with what they show.

        With a still head, the limbs alone decide between a moving wearer and nothing to see.
        """
        logits = [_compute_logit(value) for value in joint_motion[_OBSERVED].tolist()]
        gain = 1 - math.exp(-dt_s / SMOOTHING_S)
        pairs = zip(self._logits or logits, logits, strict=True)
        self._logits = head, *limbs = [old + gain * (new - old) for old, new in pairs]
        self.head_moves = head > (HEAD_STOP_LOGIT if self.head_moves else HEAD_START_LOGIT)
        for index, logit in enumerate(limbs):
            start_logit = LIMB_START_LOGIT if logit == max(limbs) else FURTHER_LIMB_START_LOGIT
            moving = self._moving_limbs[index]
            self._moving_limbs[index] = logit > (LIMB_STOP_LOGIT if moving else start_logit)
        self.limbs_idle = self.head_moves or max(logits[1:]) < LIMB_IDLE_LOGIT
        if self.head_moves:
            return view
        wearer, nothing, no_wearer = view
        if any(self._moving_limbs):
            return wearer + nothing, 0.0, no_wearer
        return 0.0, wearer + nothing, no_wearer

    def compute_override(self) -> np.ndarray:
        """Return (16,): zeros while the head moves; else 1 for moving limbs and -1 for the rest."""
        if self.head_moves:
            return np.zeros(len(JOINTS), np.float32)
        override = np.full(len(JOINTS), -1, np.float32)
        for joints, moving in zip(LIMBS, self._moving_limbs, strict=True):
            override[joints] = 1 if moving else -1
        return override


def _compute_logit(probability: float) -> float:
    floor = math.exp(-MAX_LOGIT)
    return math.log((probability + floor) / (1 - probability + floor))
