"""Where the joints really were, on a recording's event clock."""

from dataclasses import dataclass, replace

import numpy as np

from e3dpsm_ros.errors import InputError
from e3dpsm_ros.skeleton import JOINTS

# A limb can turn round in a longer gap than this, so no label is made up inside one.
MAX_GAP_NS = 100_000_000


@dataclass(frozen=True)
class GroundTruth:
    """N labels in order of time.

    Attributes:
        t_ns: (N,) int64.
        joints: (N, 16, 3) metres in the optical frame; NaN where the label is missing.
        action: (N,) what the wearer is doing; empty where that is unknown.
        visible: (N, 16) bool, or None if the source does not say which joints are occluded.
        held: each label lasts until the next, as in EE3D, and is not interpolated.
    """

    t_ns: np.ndarray
    joints: np.ndarray
    action: np.ndarray
    visible: np.ndarray | None = None
    held: bool = False

    def __post_init__(self) -> None:
        if self.joints.shape != (len(self.t_ns), len(JOINTS), 3):
            raise InputError(
                f"{len(self.t_ns)} label times go with joints of shape {self.joints.shape}; "
                f"each time needs {len(JOINTS)} joints with x, y and z"
            )

    def __len__(self) -> int:
        return len(self.t_ns)

    @property
    def labelled(self) -> np.ndarray:
        """(N,) bool. One missing joint makes the whole label missing."""
        return np.asarray(np.isfinite(self.joints).all(axis=(1, 2)))

    def at(self, t_ns: np.ndarray) -> "GroundTruth":
        """The labels at other times: missing outside the labelled span and inside its gaps."""
        t_ns = np.asarray(t_ns, np.int64)
        before = np.maximum(np.searchsorted(self.t_ns, t_ns, side="right") - 1, 0)
        since = t_ns - self.t_ns[before]
        if self.held:
            joints, nearest, reach = self.joints[before], before, since
        else:
            after = np.minimum(before + (since > 0), len(self) - 1)
            reach = self.t_ns[after] - self.t_ns[before]
            share = since / np.maximum(reach, 1)
            start, end = self.joints[before], self.joints[after]
            joints = start + share[:, None, None] * (end - start)
            joints[since > reach] = np.nan
            nearest = np.where(share > 0.5, after, before)
        joints[(since < 0) | (reach > MAX_GAP_NS)] = np.nan
        visible = None if self.visible is None else self.visible[nearest]
        return GroundTruth(t_ns, joints, self.action[nearest], visible, self.held)

    def along(self, t_ns: np.ndarray) -> "GroundTruth":
        """`at`, for consecutive steps.

        Steps that come faster than held labels would see the truth stand and leap in turn, which
        spoils e_smooth and the delta loss. For them the labels are interpolated.
        """
        too_fast = _period_ns(t_ns) < 0.9 * _period_ns(self.t_ns)
        return (self.instants() if too_fast else self).at(t_ns)

    def instants(self) -> "GroundTruth":
        """The same labels, with held ones moved to the middles of their frames."""
        if not self.held or len(self) < 2:
            return self
        return replace(self, t_ns=self.t_ns + int(_period_ns(self.t_ns)) // 2, held=False)


def mask_lost_joints(joints: np.ndarray) -> np.ndarray:
    """`joints` (..., 3) with NaN for each at exactly 0,0,0, as capture systems write a lost one."""
    return np.where((joints == 0).all(axis=-1, keepdims=True), np.nan, joints)


def _period_ns(t_ns: np.ndarray) -> float:
    return float(np.median(np.diff(t_ns))) if len(t_ns) > 1 else np.nan
