"""The oriented body frames of REP-155, plus neck and feet, from the 16 joint positions.

For a wearer who stands upright with arms down, every frame has x forward, y left and z up.
A limb's frame sits at the joint nearer the trunk, and its bone runs along -z.
"""

import math

import numpy as np

from e3dpsm_ros.skeleton import INDEX, JOINTS

# name: (parent, the joints whose mean is its origin, the frame whose orientation it shares)
_TREE: dict[str, tuple[str, tuple[str, ...], str]] = {
    "body": ("camera", ("left_hip", "right_hip"), "body"),
    "waist": ("body", ("left_hip", "right_hip"), "body"),
    "torso": ("waist", ("left_shoulder", "right_shoulder"), "torso"),
    "neck": ("torso", ("neck",), "torso"),
    "head": ("torso", ("head",), "head"),
}
for _s, _side in (("l", "left"), ("r", "right")):
    _TREE |= {
        f"{_s}_shoulder": ("torso", (f"{_side}_shoulder",), f"{_s}_shoulder"),
        f"{_s}_elbow": (f"{_s}_shoulder", (f"{_side}_elbow",), f"{_s}_elbow"),
        f"{_s}_wrist": (f"{_s}_elbow", (f"{_side}_wrist",), f"{_s}_elbow"),
        f"{_s}_hip": ("body", (f"{_side}_hip",), f"{_s}_hip"),
        f"{_s}_knee": (f"{_s}_hip", (f"{_side}_knee",), f"{_s}_knee"),
        f"{_s}_ankle": (f"{_s}_knee", (f"{_side}_ankle",), f"{_s}_knee"),
        f"{_s}_foot": (f"{_s}_ankle", (f"{_side}_foot",), f"{_s}_knee"),
    }
FRAMES = tuple(_TREE)
PARENT = {name: parent for name, (parent, _, _) in _TREE.items()}

# Rows: the head's x, y and z in the optical frame of the model's camera, which looks down.
HEAD_AXES = np.array([[0.0, -1.0, 0.0], [-1.0, 0.0, 0.0], [0.0, 0.0, -1.0]])

# Between these bends, a limb's own hinge takes over from the trunk's sideways axis.
STRAIGHT = math.sin(math.radians(12))
BENT = math.sin(math.radians(35))

# (trunk frame, the limb's two frames, its first joint, +1 if it bends backwards)
_LIMBS = (
    ("torso", ("l_shoulder", "l_elbow"), INDEX["left_shoulder"], -1.0),
    ("torso", ("r_shoulder", "r_elbow"), INDEX["right_shoulder"], -1.0),
    ("body", ("l_hip", "l_knee"), INDEX["left_hip"], 1.0),
    ("body", ("r_hip", "r_knee"), INDEX["right_hip"], 1.0),
)
_ORIENTED = ("camera", "head", "body", "torso", *(name for limb in _LIMBS for name in limb[1]))
_OWN = np.array([_ORIENTED.index(_TREE[name][2]) for name in FRAMES])
_PARENTS = np.array([0, *_OWN[[FRAMES.index(PARENT[name]) for name in FRAMES[1:]]]])


def _origin(name: str) -> np.ndarray:
    joints = _TREE[name][1] if name in _TREE else ()
    return np.array([1 / len(joints) if joint in joints else 0.0 for joint in JOINTS])


_OFFSETS = np.array([_origin(name) - _origin(PARENT[name]) for name in FRAMES])

# Plain tuples: with so few vectors, Python is faster than NumPy.
Vector = tuple[float, float, float]
Axes = tuple[Vector, Vector, Vector]
_CAMERA_AXES = ((1.0, 0.0, 0.0), (0.0, 1.0, 0.0), (0.0, 0.0, 1.0))


def body_frames(joints: np.ndarray, head_axes: np.ndarray = HEAD_AXES) -> tuple[list, list]:
    """Each of FRAMES in its parent: translations (x, y, z) and unit quaternions (x, y, z, w)."""
    points, head = joints.tolist(), head_axes.tolist()
    hips = points[INDEX["left_hip"]], points[INDEX["right_hip"]]
    shoulders = points[INDEX["left_shoulder"]], points[INDEX["right_shoulder"]]
    up = _unit(_plus(_plus(points[INDEX["neck"]], hips[0], -0.5), hips[1], -0.5), head[2])
    trunk = {"body": _axes(_plus(*hips, -1.0), up), "torso": _axes(_plus(*shoulders, -1.0), up)}
    axes = [_CAMERA_AXES, head, trunk["body"], trunk["torso"]]
    for parent, _, first, sign in _LIMBS:
        axes += _limb(points[first : first + 3], trunk[parent], sign)

    to_frame = np.array(axes)  # each row is an axis, so this takes camera coordinates to its own
    to_parent = to_frame[_PARENTS]
    translations = to_parent @ (_OFFSETS @ joints)[:, :, None]
    rotations = to_parent @ to_frame[_OWN].transpose(0, 2, 1)
    return translations[:, :, 0].tolist(), [_quaternion(*rows) for rows in rotations.tolist()]


def _limb(points: list[Vector], trunk: Axes, sign: float) -> list[Axes]:
    """The axes of a limb's two bones, which share y: the hinge of the elbow or the knee."""
    forward, left, up = trunk
    upper = _unit(_plus(points[0], points[1], -1.0), up)
    lower = _unit(_plus(points[1], points[2], -1.0), upper)
    # A straight limb has no hinge to see. Swing the trunk's y along with the bone instead, by way
    # of straight ahead: that is undefined only straight behind, where no limb points.
    share = _dot(upper, left) / max(1 - _dot(upper, forward), 1e-6)
    y = _plus(left, _plus(forward, upper, -1.0), share)

    hinge = _cross(upper, lower)
    sine = math.hypot(*hinge)
    bend = (sine - STRAIGHT) / (BENT - STRAIGHT) if _dot(upper, lower) > 0 else 1.0
    if bend > 0 and sine > 1e-6:
        # Turn about the bone: a blend of two vectors would whip round where they oppose.
        angle = math.atan2(sign * _dot(hinge, _cross(upper, y)), sign * _dot(hinge, y))
        angle *= 1.0 if bend >= 1 else bend * bend * (3 - 2 * bend)
        y = _plus(_plus(y, y, math.cos(angle) - 1), _cross(upper, y), math.sin(angle))
    return [_axes(y, upper), _axes(y, lower)]


def _axes(y: Vector, z: Vector) -> Axes:
    """The right-handed axes with this unit z, and a y as near to the given one as can be."""
    x = _cross(y, z)
    if _dot(x, x) < 1e-12:
        x = _cross((0.0, 1.0, 0.0) if abs(z[1]) < 0.9 else (1.0, 0.0, 0.0), z)
    x = _unit(x, x)
    return x, _cross(z, x), z


def _quaternion(a: Vector, b: Vector, c: Vector) -> tuple[float, ...]:
    """From a rotation's rows. Each case is the quaternion times a large component of it."""
    if (trace := a[0] + b[1] + c[2]) > 0:
        x, y, z, w = c[1] - b[2], a[2] - c[0], b[0] - a[1], 1 + trace
    elif a[0] >= b[1] and a[0] >= c[2]:
        x, y, z, w = 1 + 2 * a[0] - trace, a[1] + b[0], a[2] + c[0], c[1] - b[2]
    elif b[1] >= c[2]:
        x, y, z, w = a[1] + b[0], 1 + 2 * b[1] - trace, b[2] + c[1], a[2] - c[0]
    else:
        x, y, z, w = a[2] + c[0], b[2] + c[1], 1 + 2 * c[2] - trace, b[0] - a[1]
    length = math.hypot(x, y, z, w)
    return x / length, y / length, z / length, w / length


def _plus(a: Vector, b: Vector, times: float) -> Vector:
    return a[0] + times * b[0], a[1] + times * b[1], a[2] + times * b[2]


def _dot(a: Vector, b: Vector) -> float:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


def _cross(a: Vector, b: Vector) -> Vector:
    return a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]


def _unit(a: Vector, fallback: Vector) -> Vector:
    length = math.hypot(*a)
    return (a[0] / length, a[1] / length, a[2] / length) if length > 1e-9 else fallback
