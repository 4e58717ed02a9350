"""Each metric against cases worked out on paper, or by another method."""

import numpy as np
import pytest
from labelled_data import STANDING
from scipy.optimize import least_squares
from scipy.spatial.transform import Rotation

from e3dpsm_ros.evaluation import metrics


def along_x(millimetres):
    return STANDING + np.multiply.outer(millimetres, [0.001, 0, 0])[:, None]


def e_smooth(poses, truth, labelled=None, **options):
    labelled = np.ones(len(poses), bool) if labelled is None else np.array(labelled, bool)
    return metrics.smoothness_errors(poses, truth, labelled, **options)[labelled].mean()


def test_mpjpe_has_no_root_alignment():
    errors = metrics.joint_errors(STANDING[None] + [0.003, 0.004, 0.012], STANDING[None])
    np.testing.assert_allclose(errors, np.full((1, 16), 13))


def test_alignment_removes_any_rotation_scale_and_shift():
    turns = Rotation.random(20, random_state=0)
    poses = np.array([(0.2 + row) * turns[row].apply(STANDING) + row for row in range(20)])
    assert metrics.aligned_errors(poses, np.tile(STANDING, (20, 1, 1))).max() < 1e-6


def test_a_mirrored_pose_is_not_forgiven():
    # A box's corners, mirrored along its shortest side. No turn helps, and the best scale is
    # (3^2 + 2^2 - 1^2) / (3^2 + 2^2 + 1^2) = 6/7, which leaves (3/7, 2/7, 13/7) at every corner.
    corners = [[x, y, z] for x in (-3, 3) for y in (-2, 2) for z in (-1, 1)]
    box = np.array([corners * 2]) / 1000
    errors = metrics.aligned_errors(box * [1, 1, -1], box)
    np.testing.assert_allclose(errors, np.sqrt(9 + 4 + 169) / 7)


@pytest.mark.parametrize("mirror", [1, -1])
def test_alignment_equals_a_numerical_search(mirror):
    pose = STANDING * [mirror, 1, 1] + np.random.default_rng(0).normal(0, 0.05, (16, 3))

    def residuals(fit):
        moved = np.exp(fit[6]) * Rotation.from_rotvec(fit[:3]).apply(pose) + fit[3:6]
        return (moved - STANDING).ravel()

    starts = ([0, 0, turn, 0, 0, 0, 0] for turn in (0.0, 3.0))
    best = min((least_squares(residuals, x, ftol=1e-14) for x in starts), key=lambda x: x.cost)
    expected = 1000 * np.linalg.norm(best.fun.reshape(16, 3), axis=1)
    errors = metrics.aligned_errors(pose[None], STANDING[None])
    np.testing.assert_allclose(errors[0], expected, atol=0.01)


def test_a_collapsed_pose_is_aligned_to_the_centre():
    errors = metrics.aligned_errors(np.zeros((1, 16, 3)), STANDING[None])
    expected = 1000 * np.linalg.norm(STANDING - STANDING.mean(axis=0), axis=1)
    np.testing.assert_allclose(errors[0], expected)


def test_e_smooth_compares_step_lengths_and_divides_by_the_frames():
    truth = along_x([0, 10, 20, 30])
    assert e_smooth(along_x([0, -10, -20, -30]), truth) == pytest.approx(0, abs=1e-9)
    assert e_smooth(along_x([0, 14, 20, 20]), truth) == pytest.approx((4 + 4 + 10) / 4)


def test_e_smooth_skips_the_step_between_clips():
    assert e_smooth(along_x([0] * 40 + [500] * 40), along_x([0] * 80)) == 0
    assert e_smooth(along_x([0] * 39 + [500] * 41), along_x([0] * 80)) == pytest.approx(500 / 80)


def test_e_smooth_zeroes_unlabelled_frames_and_weights_clips_by_their_labels():
    truth, poses = np.zeros((2, 6, 16, 3))
    truth[..., 2], poses[..., 2] = 1.0, np.array([1.03, 7, 1.06, 1, 1.012, 1])[:, None]
    truth[1] = np.nan
    # The first clip steps to the origin and back, 30 and 60 mm too far. The second errs 12 twice.
    expected = (2 * (30 + 60) / 3 + 3 * (12 + 12) / 3) / 5
    assert e_smooth(poses, truth, [1, 0, 1, 1, 1, 1], clip_frames=3) == pytest.approx(expected)


def test_joints_are_ranked_by_their_own_sigma():
    errors = np.tile(np.arange(1.0, 21)[:, None], 16)
    sigma = errors * np.where(np.arange(16) == 3, -1, 1) + 100 * np.arange(1, 17)
    low, high = metrics.errors_by_sigma(errors, sigma)
    assert (low[0], high[0], low[3], high[3]) == (1.5, 19.5, 19.5, 1.5)


def test_a_constant_sigma_gets_no_credit_for_drift():
    errors = np.tile(np.linspace(1, 100, 5000)[:, None], 16)
    low, high = metrics.errors_by_sigma(errors, np.ones_like(errors))
    np.testing.assert_allclose(high / low, 1, atol=0.1)
