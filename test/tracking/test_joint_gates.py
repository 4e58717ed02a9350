"""Which joints are pinned, from plain probabilities."""

import numpy as np
import pytest
from scipy.special import expit

from e3dpsm_ros.skeleton import INDEX, JOINTS
from e3dpsm_ros.tracking.joint_gates import JointGates

AMBIGUOUS_VIEW = (0.4, 0.6, 0.0)


def run_gates(rate_hz, *phases):
    """Each phase lasts 0.3 s, and gives logits by joint name; the other joints have -5."""
    gates = JointGates()
    for phase in phases:
        logits = np.full(16, -5.0)
        logits[[INDEX[name] for name in phase]] = list(phase.values())
        for _ in range(round(0.3 * rate_hz)):
            result = gates.update(1 / rate_hz, expit(logits), AMBIGUOUS_VIEW)
    return gates.compute_override(), result


@pytest.mark.parametrize("rate_hz", [25, 500])
@pytest.mark.parametrize(
    ("phases", "expected_open"),
    [
        ([{}], set()),
        ([{"left_wrist": -1.5}], set()),
        ([{"left_wrist": 7}, {"left_wrist": -1.5}], {"left_elbow", "left_wrist"}),
        ([{"left_wrist": 7}, {}], set()),
        ([{"left_wrist": 8, "right_wrist": 2, "left_ankle": 0}], {"left_elbow", "left_wrist"}),
        (
            [{"left_wrist": 7, "right_wrist": 6}],
            {"left_elbow", "left_wrist", "right_elbow", "right_wrist"},
        ),
        ([{"right_ankle": 4}], {"right_knee", "right_ankle", "right_foot"}),
    ],
)
def test_still_head_opens_only_moving_limbs(rate_hz, phases, expected_open):
    override, view = run_gates(rate_hz, {}, *phases)
    assert {JOINTS[index] for index in np.flatnonzero(override == 1)} == expected_open
    assert (override == -1).sum() == 16 - len(expected_open)
    assert view[0] == bool(expected_open)


def test_moving_head_leaves_the_model_alone():
    override, view = run_gates(100, {}, {"head": 3})
    assert not override.any()
    assert view == AMBIGUOUS_VIEW
