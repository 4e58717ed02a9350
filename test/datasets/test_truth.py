"""Looking labels up at other times."""

import numpy as np

from e3dpsm_ros.datasets import GroundTruth

MS = 1_000_000
EPOCH_NS = 1_700_000_000 * 10**9


def ramp(times_ms, values, held=False):
    joints = np.ones((len(values), 16, 3)) * np.array(values, float)[:, None, None]
    action = np.array([f"a{row}" for row in range(len(values))], object)
    return GroundTruth(EPOCH_NS + np.array(times_ms) * MS, joints, action, held=held)


def values_at(truth, times_ms):
    return truth.at(EPOCH_NS + np.array(times_ms) * MS).joints[:, 0, 0]


def test_labels_are_interpolated_and_never_extrapolated():
    truth = ramp([0, 20, 40], [1, 3, 7])
    expected = [np.nan, 1, 1.5, 3, 6, 7, np.nan]
    np.testing.assert_allclose(values_at(truth, [-1, 0, 5, 20, 35, 40, 41]), expected)
    assert list(truth.at(EPOCH_NS + np.array([5, 15]) * MS).action) == ["a0", "a1"]


def test_nothing_is_made_up_beside_a_missing_label_or_in_a_gap():
    truth = ramp([0, 20, 40, 500], [1, np.nan, 7, 9])
    expected = [1, np.nan, np.nan, 7, np.nan, 9]
    np.testing.assert_allclose(values_at(truth, [0, 10, 30, 40, 60, 500]), expected)


def test_held_labels_last_until_the_next_but_not_through_silence():
    truth = ramp([0, 20, 500], [1, 3, 9], held=True)
    expected = [np.nan, 1, 3, 3, np.nan, 9]
    np.testing.assert_allclose(values_at(truth, [-1, 19, 20, 39, 400, 510]), expected)
    assert truth.labelled.all()


def test_one_missing_joint_makes_the_label_missing():
    truth = ramp([0, 20], [1, 2])
    truth.joints[1, 7, 2] = np.nan
    assert truth.labelled.tolist() == [True, False]
