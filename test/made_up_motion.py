"""A made-up walker, written as BVH in the dialects that people's tools produce."""

import numpy as np
from scipy.spatial.transform import Rotation

_TRUNK = [
    ("Hips", None, (0, 0, 0)),
    ("Spine", "Hips", (0, 0.1, 0)),
    ("Spine1", "Spine", (0, 0.14, 0)),
    ("Spine2", "Spine1", (0, 0.14, 0)),
    ("Neck", "Spine2", (0, 0.15, 0)),
    ("Head", "Neck", (0, 0.1, 0)),
]
_SIDE = [
    ("Shoulder", "Spine2", (0.03, 0.1, 0)),
    ("Arm", "Shoulder", (0.14, 0, 0)),
    ("ForeArm", "Arm", (0.28, 0, 0)),
    ("Hand", "ForeArm", (0.25, 0, 0)),
    ("UpLeg", "Hips", (0.1, 0, 0)),
    ("Leg", "UpLeg", (0, -0.42, 0)),
    ("Foot", "Leg", (0, -0.42, 0)),
]
SKELETON = _TRUNK + [
    (side + name, parent if parent in ("Hips", "Spine2") else side + parent, (sign * x, y, z))
    for side, sign in (("Left", 1), ("Right", -1))
    for name, parent, (x, y, z) in _SIDE
]
SPEED = 0.9  # metres a second


def walk(seconds=4, rate=60):
    """Local rotations by joint name, and the root's path. The left arm is held out ahead."""
    times = np.arange(round(seconds * rate) + 1) / rate
    swing, zero = np.sin(2 * np.pi * times), np.zeros_like(times)
    angles = {
        "Head": (zero + 0.5, 0.2 * swing, zero),
        "LeftArm": (zero, zero - 1.3, 0.1 * swing),
        "RightArm": (zero, 0.3 * swing, zero + 1.3),
        "LeftForeArm": (zero, -0.6 + 0.3 * swing, zero),
        "RightForeArm": (zero, 0.5 + 0.3 * swing, zero),
        "LeftUpLeg": (0.3 * swing, zero, zero),
        "RightUpLeg": (-0.3 * swing, zero, zero),
        "LeftLeg": (0.2 + 0.2 * swing, zero, zero),
        "RightLeg": (0.2 - 0.2 * swing, zero, zero),
        "LeftFoot": (-0.2 - 0.5 * swing, zero, zero),
        "RightFoot": (-0.2 + 0.5 * swing, zero, zero),
    }
    rotations = {
        name: Rotation.from_euler("xyz", np.transpose(angles.get(name, (zero,) * 3)))
        for name, _, _ in SKELETON
    }
    return rotations, np.stack([zero, zero + 0.9, SPEED * times], 1)


def bvh_text(
    motion=None, rate=60, scale=100, order="ZXY", rename=str, up="y", axes=None, positions=False
):
    """`up` is "y", "z", or "root z" for a Y-up skeleton in a Z-up world. `axes` maps a joint to a
    turn of its own axes, and `positions` gives every joint position channels."""
    rotations, root = motion or walk(rate=rate)
    same, tipped = Rotation.identity(), Rotation.from_euler("x", 90, degrees=True)
    frames = {name: tipped.inv() if up == "z" else same for name, _, _ in SKELETON}
    frames |= {**(axes or {}), None: same if up == "y" else tipped.inv()}
    lines, columns = ["HIERARCHY"], []

    def write(name, parent, offset):
        into_parent = frames[parent].inv()
        offset = into_parent.apply(offset) * scale
        channels = [f"{axis}rotation" for axis in order]
        if positions or parent is None:
            channels = [f"{axis}position" for axis in "XYZ"] + channels
            columns.append(offset + into_parent.apply(root) * scale * (parent is None))
        local = into_parent * rotations[name] * frames[name]
        columns.append(local.as_euler(order, degrees=True))
        lines.append(f"{'JOINT' if parent else 'ROOT'} {rename(name)}\n{{")
        lines.append("OFFSET {:f} {:f} {:f}".format(*offset))
        lines.append(f"CHANNELS {len(channels)} {' '.join(channels)}")
        children = [joint for joint in SKELETON if joint[1] == name]
        for child in children:
            write(*child)
        lines.append("}" if children else "End Site\n{\nOFFSET 0 0 0\n}\n}")

    write(*SKELETON[0])
    lines += ["MOTION", f"Frames: {len(root)}", f"Frame Time: {1 / rate:.7f}"]
    lines += [" ".join(f"{value:.5f}" for value in row) for row in np.hstack(columns)]
    return "\n".join(lines) + "\n"
