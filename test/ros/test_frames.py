import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis.extra.numpy import arrays
from hypothesis.strategies import floats
from scipy.spatial.transform import Rotation

from e3dpsm_ros.ros.frames import FRAMES, HEAD_AXES, PARENT, body_frames
from e3dpsm_ros.skeleton import INDEX, JOINTS

# x forward, y left, z up
LEFT = {
    "head": (0, 0, 0.7),
    "neck": (0, 0, 0.55),
    "shoulder": (0, 0.2, 0.5),
    "elbow": (0, 0.2, 0.2),
    "wrist": (0, 0.2, -0.05),
    "hip": (0, 0.1, 0),
    "knee": (0, 0.1, -0.4),
    "ankle": (0, 0.1, -0.8),
    "foot": (0.1, 0.1, -0.85),
}
UPRIGHT = np.array(
    [
        np.multiply(LEFT[name.split("_")[-1]], (1, -1 if "right" in name else 1, 1))
        for name in JOINTS
    ]
)


def in_camera(joints):
    """Each frame's position and rotation, composed along the tree."""
    frames = {"camera": (np.zeros(3), Rotation.identity())}
    for name, shift, turn in zip(FRAMES, *body_frames(joints), strict=True):
        assert np.linalg.norm(turn) == pytest.approx(1)
        origin, rotation = frames[PARENT[name]]
        frames[name] = origin + rotation.apply(shift), rotation * Rotation.from_quat(turn)
    return frames


def orientation(upright_joints, frame):
    """Of one frame, in the upright axes."""
    return Rotation.from_matrix(HEAD_AXES) * in_camera(upright_joints @ HEAD_AXES)[frame][1]


def posed(joint, upper, lower):
    joints, first = UPRIGHT.copy(), INDEX[joint]
    joints[first + 1] = joints[first] + upper.apply([0, 0, -0.3])
    joints[first + 2] = joints[first + 1] + (upper * lower).apply([0, 0, -0.3])
    return joints


def about(axes, *degrees):
    return Rotation.from_euler(axes, degrees if len(axes) > 1 else degrees[0], degrees=True)


def test_upright_with_arms_down_every_frame_is_forward_left_up():
    for frame in FRAMES:
        assert orientation(UPRIGHT, frame).magnitude() < 1e-9, frame


@pytest.mark.parametrize("side", ["left", "right"])
@pytest.mark.parametrize(
    ("first", "second", "bend"), [("shoulder", "elbow", -1), ("hip", "knee", 1)]
)
@pytest.mark.parametrize("degrees", [40, 90, 165])
def test_a_bent_limb_hinges_about_y(side, first, second, bend, degrees):
    upper, lower = about("zyx", 50, -40, 25), about("y", bend * degrees)
    joints = posed(f"{side}_{first}", upper, lower)
    assert (orientation(joints, f"{side[0]}_{first}").inv() * upper).magnitude() < 1e-6
    assert (orientation(joints, f"{side[0]}_{second}").inv() * upper * lower).magnitude() < 1e-6


@pytest.mark.parametrize("arm", [about("x", 0), about("x", 90), about("x", 180), about("y", -90)])
def test_a_straight_arm_is_steady_under_noise(arm):
    joints, rng = posed("left_shoulder", arm, about("y", 0)), np.random.default_rng(0)
    steady = orientation(joints, "l_elbow")
    for _ in range(50):
        noisy = orientation(joints + rng.normal(0, 0.005, joints.shape), "l_elbow")
        assert np.degrees((steady.inv() * noisy).magnitude()) < 10


@pytest.mark.parametrize("twist", [0, 80, 170, -170])
def test_an_arm_that_bends_turns_its_frame_without_a_jump(twist):
    turns = Rotation.concatenate(
        [
            orientation(posed("left_shoulder", about("z", twist), about("y", -bend)), "l_shoulder")
            for bend in np.arange(0, 60, 0.5)
        ]
    )
    assert np.degrees((turns[:-1].inv() * turns[1:]).magnitude()).max() < 7


@settings(max_examples=60, deadline=None, derandomize=True)
@given(arrays(np.float32, (16, 3), elements=floats(-2, 2, width=32)))
def test_any_joints_give_frames_at_those_joints(joints):
    frames = in_camera(joints)
    for name, position in zip(JOINTS, joints, strict=True):
        frame = name.replace("left", "l").replace("right", "r")
        np.testing.assert_allclose(frames[frame][0], position, atol=1e-5)
    hips = joints[[INDEX["left_hip"], INDEX["right_hip"]]]
    np.testing.assert_allclose(frames["body"][0], hips.mean(axis=0), atol=1e-5)
