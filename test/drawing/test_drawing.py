"""Pictures put things where they are, and show no pose that cannot be trusted."""

import numpy as np
import pytest
from PIL import Image

from e3dpsm_ros.camera import EE3D
from e3dpsm_ros.camera.standing import STANDING
from e3dpsm_ros.drawing import colours, draw_view
from e3dpsm_ros.drawing.animation import Animation
from e3dpsm_ros.drawing.figure import Viewpoint
from e3dpsm_ros.skeleton import INDEX
from e3dpsm_ros.tracking import Pose, Status

BLANK = np.zeros((2, 192, 256), np.float32)


def test_a_cell_shows_its_newer_polarity():
    surface = BLANK.copy()
    surface[:, 10, 20], surface[:, 30, 40] = (0.6, 0.9), (1.0, 0.9)
    image = draw_view(surface)
    assert (image[20:22, 40:42] == colours.ON).all()
    assert (image[60:62, 80:82] == colours.OFF).all()
    assert (image != colours.BACKGROUND).any(axis=-1).sum() == 8


@pytest.mark.parametrize(("side", "colour"), [("left", colours.LEFT), ("right", colours.RIGHT)])
def test_bones_lie_where_the_lens_puts_them(side, colour):
    middle = STANDING[[INDEX[f"{side}_shoulder"], INDEX[f"{side}_elbow"]]].mean(axis=0)
    x, y = (0.8 * EE3D.project(middle)).astype(int)
    assert tuple(draw_view(BLANK, STANDING, Status.TRACKING)[y, x]) == colour


@pytest.mark.parametrize("status", [Status.INITIALIZING, Status.LOST])
def test_an_untrusted_pose_is_left_out(status):
    image = draw_view(BLANK, STANDING, status)
    assert (image[0] == colours.STATUS[status]).all()
    assert (image[4:] == colours.BACKGROUND).all()


@pytest.mark.parametrize("joints", [0 * STANDING, -STANDING, 1e6 * STANDING, np.nan * STANDING])
def test_any_joints_can_be_drawn(joints):
    assert draw_view(BLANK, joints).shape == (384, 512, 3)


def test_the_figure_stands_upright_facing_us_however_the_head_is_turned():
    nodded = STANDING @ np.array([[1, 0, 0], [0, 0.8, 0.6], [0, -0.6, 0.8]])
    level, nodding = Viewpoint(), Viewpoint()
    level.follow(STANDING)
    nodding.follow(nodded)
    x, y, _ = (points := level.to_screen(STANDING)).T
    assert nodding.to_screen(nodded) == pytest.approx(points)
    assert y[INDEX["head"]] < y[INDEX["left_foot"]]
    assert x[INDEX["right_wrist"]] < x[INDEX["left_wrist"]]


@pytest.mark.parametrize(
    ("times_ms", "frames"),
    [([], 1), (range(0, 500, 10), 10), (range(0, 500, 100), 9), ([0, 10**12, 0], 3)],
)
def test_an_animation_keeps_time_and_cuts_across_jumps(tmp_path, times_ms, frames):
    with Animation(tmp_path / "poses.gif") as animation:
        for t_ms in times_ms:
            animation.add(BLANK, Pose(t_ms * 10**6, STANDING, STANDING, Status.TRACKING))
    with Image.open(tmp_path / "poses.gif") as gif:
        assert gif.n_frames == frames
