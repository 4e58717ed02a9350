"""The status rules, on plain inputs and at several rates."""

import numpy as np
import pytest

from e3dpsm_ros.camera.standing import STANDING
from e3dpsm_ros.tracking import PoseTable, Status
from e3dpsm_ros.tracking.status import NOTHING, WEARER, Evidence, StatusRules, plausible

NO_WEARER, UNSURE = (0, 0, 1), (0.5, 0.3, 0.2)
GIANT = 3 * STANDING
ARM_ONLY, CUT_OFF = Evidence(WEARER, head_moves=False), Evidence(NOTHING, cut_off=True)


@pytest.fixture(params=[30, 100, 1000])
def play(request):
    """Run phases of (seconds, view or Evidence[, joints]); the pose drifts by 1 cm a second."""

    def play(*phases, max_hold_s=1.0, compute_sigma=lambda t_s: 0.02):
        rules, dt_s, poses = StatusRules(max_hold_s), 1 / request.param, []
        for seconds, view, *joints in phases:
            for _ in range(round(seconds / dt_s)):
                t_s = (len(poses) + 1) * dt_s
                drifted = (joints[0] if joints else STANDING) + 0.01 * t_s
                evidence = view if isinstance(view, Evidence) else Evidence(view)
                sigma = np.full((16, 3), compute_sigma(t_s))
                poses.append(rules.judge(round(t_s * 1e9), dt_s, drifted, sigma, evidence))
        return PoseTable.collect(poses)

    return play


def assert_changes(poses, **at_s):
    """Each status after INITIALIZING, and when it starts. A trailing _ lets a name repeat."""
    starts = np.flatnonzero(np.diff(poses.status, prepend=0))
    assert [Status(poses.status[i]).name for i in starts] == [name.rstrip("_") for name in at_s]
    assert poses.t_ns[starts] / 1e9 == pytest.approx(list(at_s.values()), abs=0.05)


def test_a_wearer_is_tracked_after_settling(play):
    assert_changes(play((1, WEARER)), TRACKING=0.15)


@pytest.mark.parametrize("phase", [(2, NOTHING), (2, NO_WEARER), (2, UNSURE), (2, WEARER, GIANT)])
def test_without_good_evidence_initializing_soon_turns_lost(play, phase):
    assert_changes(play(phase), LOST=0.5)


def test_glimpses_of_a_wearer_are_not_enough(play):
    assert_changes(play(*[(0.07, WEARER), (0.2, NOTHING)] * 5), LOST=0.5)


def test_doubt_and_blinks_do_not_end_tracking(play):
    phases = (0.5, WEARER), (0.033, NOTHING), (0.2, WEARER), (0.033, NO_WEARER), (0.2, WEARER)
    assert_changes(play(*phases, (1, UNSURE)), TRACKING=0.15)


def test_stillness_freezes_the_pose_and_motion_resumes_at_once(play):
    poses = play((0.5, WEARER), (0.8, NOTHING), (0.2, WEARER))
    assert_changes(poses, TRACKING=0.15, HOLDING=0.55, TRACKING_=1.33)
    held = np.flatnonzero(poses.status == Status.HOLDING)
    assert (poses.joints[held] == poses.joints[held[0] - 1]).all()
    assert (np.diff(poses.sigma[held[0] - 1 : held[-1] + 1], axis=0) > 0).all()


def test_holding_ends_after_max_hold_and_never_follows_lost(play):
    poses = play((0.5, WEARER), (2, NOTHING), (0.5, WEARER))
    assert_changes(poses, TRACKING=0.15, HOLDING=0.55, LOST=1.55, TRACKING_=2.65)
    assert_changes(play((0.5, WEARER), (1, NOTHING), max_hold_s=0), TRACKING=0.15, LOST=0.55)


def test_no_wearer_ends_tracking_and_holding(play):
    assert_changes(play((0.5, WEARER), (0.5, NO_WEARER), (0.5, NOTHING)), TRACKING=0.15, LOST=0.54)
    poses = play((0.5, WEARER), (0.5, NOTHING), (0.3, NO_WEARER))
    assert_changes(poses, TRACKING=0.15, HOLDING=0.55, LOST=1.04)


def test_cut_off_ends_holding(play):
    poses = play((0.5, WEARER), (0.2, NOTHING), (0.04, CUT_OFF), (0.5, NOTHING))
    assert_changes(poses, TRACKING=0.15, HOLDING=0.55, LOST=0.71)


def test_cut_off_is_ignored_while_the_wearer_keeps_moving(play):
    phases = (0.5, WEARER), (0.04, Evidence(WEARER, cut_off=True)), (0.6, WEARER), (0.5, NOTHING)
    assert_changes(play(*phases), TRACKING=0.15, HOLDING=1.18)


@pytest.mark.parametrize("compute_sigma", [lambda t_s: 0.2, lambda t_s: 0.02 + 0.04 * (t_s > 0.7)])
@pytest.mark.parametrize("rest", [NOTHING, ARM_ONLY])
def test_high_or_rising_sigma_is_not_held(play, compute_sigma, rest):
    poses = play((1, WEARER), (0.5, rest), compute_sigma=compute_sigma)
    assert_changes(poses, TRACKING=0.15, LOST=1.03)


def test_arm_alone_resumes_tracking_but_cannot_start_it(play):
    assert_changes(play((1, ARM_ONLY)), LOST=0.5)
    poses = play((0.5, WEARER), (0.5, NOTHING), (2, ARM_ONLY))
    assert_changes(poses, TRACKING=0.15, HOLDING=0.55, TRACKING_=1.03)


def test_mild_doubt_of_a_wearer_ends_holding_but_not_tracking(play):
    poses = play(
        (0.5, WEARER), (0.5, (0.6, 0, 0.4)), (0.3, WEARER), (0.3, NOTHING), (0.3, (0, 0.6, 0.4))
    )
    assert_changes(poses, TRACKING=0.15, HOLDING=1.35, LOST=1.64)


def test_implausible_bones_are_never_trusted(play):
    assert_changes(play((0.5, WEARER), (0.5, WEARER, GIANT)), TRACKING=0.15, LOST=0.5)
    poses = play((0.5, WEARER), (0.5, NOTHING, GIANT), (0.3, WEARER, GIANT))
    assert_changes(poses, TRACKING=0.15, HOLDING=0.5, LOST=1.03)
    trusted = np.isin(poses.status, [Status.TRACKING, Status.HOLDING])
    assert all(plausible(joints) for joints in poses.joints[trusted])


@pytest.mark.parametrize(
    ("scale", "expected"), [(0.2, False), (0.7, True), (1.25, True), (2, False)]
)
def test_children_and_tall_adults_are_plausible(scale, expected):
    assert plausible(scale * STANDING) == expected
