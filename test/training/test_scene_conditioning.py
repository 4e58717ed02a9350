"""The true conditioning of simulated scenes."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from e3dpsm_ros.simulation.imu import compute_conditioning
from e3dpsm_ros.simulation.reel import ReelPlan, make_reel
from e3dpsm_ros.simulation.scene import Recipe, sample_scene
from e3dpsm_ros.simulation.stage import RENDER_S

LOOKING_DOWN = Rotation.from_euler("x", 90, degrees=True)  # optical z along the world's -y


@pytest.fixture(scope="module")
def scene():
    return sample_scene(np.random.default_rng(0), None, Recipe(41, "val"))


def rotate_camera(scene, rotation_vectors):
    camera = scene.camera.copy()
    camera[..., :3] = (LOOKING_DOWN * Rotation.from_rotvec(rotation_vectors)).as_matrix()
    return replace(scene, camera=camera)


def test_conditioning_is_in_the_optical_frame_at_any_step_length(scene):
    ends, times_s = np.array([1, 6, 16, 40]), RENDER_S * np.arange(41)
    conditioning = compute_conditioning(rotate_camera(scene, np.outer(times_s, (2, 0, 0))), ends)
    angle = 2 * times_s[ends]
    expected_gravity = np.column_stack([0 * angle, np.sin(angle), np.cos(angle)])
    np.testing.assert_allclose(conditioning[:, :3], expected_gravity, atol=1e-5)
    np.testing.assert_allclose(conditioning[:, 3:6], [(2, 0, 0)] * 4, atol=1e-3)


def test_delayed_imu_repeats_earlier_measurements(scene):
    delayed, earlier = (
        compute_conditioning(scene, [13, 23], 3),
        compute_conditioning(scene, [10, 20]),
    )
    np.testing.assert_array_equal(delayed[1], earlier[1])
    assert not np.allclose(delayed[1], compute_conditioning(scene, [13, 23])[1])


def test_height_follows_the_length_of_the_legs():
    reel = make_reel(ReelPlan((), "val", 16, 1, 40.0), 0, filmed=False)
    heights = reel.conditioning[:, 0, 6]
    legs = np.linalg.norm(np.diff(reel.joints[:, 0, 8:11], axis=1), axis=-1).sum(-1)
    assert 1.3 < heights.min() < heights.max() < 2.15
    assert np.corrcoef(heights, legs)[0, 1] > 0.85
