"""Inverse kinematics: bend the arms and legs of a posed trunk so that they reach their targets."""

import numpy as np

from e3dpsm_ros.simulation import rig
from e3dpsm_ros.simulation.body import Body
from e3dpsm_ros.simulation.rotations import X, Y, cross, dot, frame, inverse, unit

_LEG_AXES = inverse(frame(Y, X))


class Puppet:
    """A trunk in motion. Targets and directions are in the world, as (T, 2, 3), left first."""

    def __init__(self, body: Body, root: np.ndarray, trunk: np.ndarray) -> None:
        """`trunk` holds local rotations (T,J,3,3), of which those of the limbs are replaced."""
        self.local, self._lengths = trunk, np.linalg.norm(body.offsets, axis=1)
        self.world, self.joints = rig.forward_kinematics(trunk, root, body.offsets)

    def reach(self, wrists: np.ndarray, elbows_towards: np.ndarray) -> None:
        """Place the arms, as far as they reach."""
        upper, lower, axis = self._bend(rig.ARM, rig.FOREARM, rig.HAND, wrists, elbows_towards)
        side = rig.SIDE[:, None]
        self.orient(rig.ARM, frame(side * upper, side * axis))
        self.orient(rig.FOREARM, frame(side * lower, side * axis))
        self.joints[:, rig.FOREARM] = self.joints[:, rig.ARM] + upper

    def step(self, ankles: np.ndarray, knees_towards: np.ndarray, feet: np.ndarray) -> None:
        """Place the legs, with the feet at the world rotations `feet`."""
        upper, lower, axis = self._bend(rig.THIGH, rig.SHIN, rig.FOOT, ankles, knees_towards)
        self.orient(rig.THIGH, frame(-upper, -axis) @ _LEG_AXES)
        self.orient(rig.SHIN, frame(-lower, -axis) @ _LEG_AXES)
        self.orient(rig.FOOT, feet)

    def orient(self, bones: list[int], world: np.ndarray) -> None:
        self.world[:, bones] = world
        parents = [rig.PARENTS[bone] for bone in bones]
        self.local[:, bones] = inverse(self.world[:, parents]) @ self.world[:, bones]

    def _bend(
        self,
        first: list[int],
        middle: list[int],
        end: list[int],
        target: np.ndarray,
        pole: np.ndarray,
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Vectors along a limb's two bones and along its hinge."""
        a, b = self._lengths[middle], self._lengths[end]
        span = (target - self.joints[:, first]).astype(np.float32)
        direction, share = unit(span), np.sqrt(dot(span, span)) / (a + b)
        # A soft limit, since a hinge snaps as the limb comes straight.
        share = np.where(share > 0.96, 0.96 + 0.039 * np.tanh((share - 0.96) / 0.039), share)
        distance = np.maximum(share, 0.2) * (a + b)
        along = (a * a - b * b + distance * distance) / (2 * distance)
        axis = unit(cross(direction, pole.astype(np.float32)))
        out = np.sqrt(np.maximum(a * a - along * along, 0))
        upper = along[..., None] * direction + out[..., None] * cross(axis, direction)
        return upper, distance[..., None] * direction - upper, axis
