"""The shipped body shapes, and what can be worked out about their shared mesh in advance."""

from functools import cache
from importlib.resources import files

import numpy as np
from scipy.sparse import csr_array

from e3dpsm_ros.simulation import rig
from e3dpsm_ros.simulation.rotations import X, Y, cross, dot, frame, inverse, rotate, unit


class Figure:
    """Naked shapes on one mesh, with per-vertex maps measured on their mean."""

    def __init__(self) -> None:
        with files(__package__).joinpath("bodies.npz").open("rb") as file, np.load(file) as asset:
            self.shapes = asset["vertices_tenth_mm"] / np.float32(1e4)  # (S, V, 3)
            self.shape_joints, self.split = asset["joints"], asset["split"]
            self.faces = asset["faces"]
            self.bone_index, self.bone_weight = asset["bone_index"], asset["bone_weight"]
        for shared in (self.faces, self.bone_index, self.bone_weight):
            shared.flags.writeable = False
        self.points, self.joints = self.shapes.mean(0), self.shape_joints.mean(0)

        corners, ones = self.faces.ravel(), np.ones(self.faces.size, np.float32)
        self._faces_of = csr_array((ones, (corners, np.arange(len(corners)) // 3)))
        degree = np.bincount(corners).astype(np.float32)
        ring = csr_array((1 / degree[corners], (corners, np.roll(self.faces, 1, 1).ravel())))
        self.blur = ring @ ring  # averages a per-vertex map over a few centimetres
        self.outward = unit(self.blur @ self.normals(self.points))

        weights = np.zeros((len(self.points), len(rig.NAMES)), np.float32)
        np.put_along_axis(weights, self.bone_index, self.bone_weight, 1)
        self.weights = weights
        self.below = weights.copy()  # the weight of each bone together with all that it carries
        for bone in range(len(rig.NAMES) - 1, 0, -1):
            self.below[:, rig.PARENTS[bone]] += self.below[:, bone]
        self.arm = self.below[:, rig.ARM].sum(1)
        # 0 at the shoulder, 1 at the elbow, 2 at the wrist.
        self.along_arm = self.arm * self._along(rig.ARM, rig.FOREARM, rig.HAND)
        # 0 at the hip, 1 at the knee, 2 at the ankle, and negative up the trunk.
        heights = self.joints[[rig.FOOT[0], rig.SHIN[0], rig.THIGH[0], rig.NECK], 1]
        self.level = np.interp(self.points[:, 1], heights, [2, 1, 0, -1.4]).astype(np.float32)
        self.hands = [np.flatnonzero(weights[:, bone] > 0.5) for bone in rig.HAND]
        self.hand_frames = np.array([self._hand_frame(side) for side in (0, 1)])

    def normals(self, vertices: np.ndarray) -> np.ndarray:
        a, b, c = vertices.take(self.faces.T, axis=0)
        return unit(self._faces_of @ cross(b - a, c - a))

    def t_pose(self, joints: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each bone's turn from rest into the T-pose, and its offset from its parent there."""
        axes = np.tile(np.eye(3, dtype=np.float32), (len(joints), 1, 1))
        side = rig.SIDE[:, None]
        upper, lower = joints[rig.FOREARM] - joints[rig.ARM], joints[rig.HAND] - joints[rig.FOREARM]
        elbow_axis = side * cross(lower, upper)
        axes[rig.ARM] = frame(side * upper, elbow_axis)
        axes[rig.FOREARM] = frame(side * lower, elbow_axis)
        axes[rig.HAND] = self.hand_frames
        for bone, end in ((rig.THIGH, rig.SHIN), (rig.SHIN, rig.FOOT)):
            axes[bone] = frame(joints[bone] - joints[end], X) @ inverse(frame(Y, X))
        axes[rig.FOOT] = axes[rig.TOE] = frame(cross(Y, joints[rig.TOE] - joints[rig.FOOT]), Y)
        turns, parents = inverse(axes), np.maximum(rig.PARENTS, 0)
        return turns, rotate(turns[parents], joints - joints[parents])

    def progress(self, start: int, end: int) -> np.ndarray:
        """How far each vertex lies from one joint (0) towards another (1)."""
        bone = self.joints[end] - self.joints[start]
        return np.clip(dot(self.points - self.joints[start], bone) / dot(bone, bone), 0, 1)

    def _along(self, upper: list[int], lower: list[int], end: list[int]) -> np.ndarray:
        left, right = (
            self.progress(upper[side], lower[side]) + self.progress(lower[side], end[side])
            for side in (0, 1)
        )
        return np.where(self.points[:, 0] > 0, left, right)

    def _hand_frame(self, side: int) -> np.ndarray:
        """The hand's T-pose axes in the rest pose: X along the fingers, Y out of its back."""
        hand = self.points[self.hands[side]] - self.joints[rig.HAND[side]]
        flat = np.linalg.svd(hand - hand.mean(0), full_matrices=False)[2][2]
        fingertip = hand[dot(hand, hand).argmax()]
        return frame(rig.SIDE[side] * fingertip, flat * np.sign(flat[1]))


@cache
def load_figure() -> Figure:
    return Figure()
