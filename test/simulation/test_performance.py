from collections import Counter

import numpy as np
import pytest
from made_up_motion import SPEED, bvh_text

from e3dpsm_ros.errors import InputError
from e3dpsm_ros.simulation import rig
from e3dpsm_ros.simulation.body import sample_body
from e3dpsm_ros.simulation.performance import KINDS, MotionLibrary, sample_performance
from e3dpsm_ros.skeleton import INDEX, LIMB_BONES

RATE = 250
WRISTS = [INDEX["left_wrist"], INDEX["right_wrist"]]


@pytest.fixture(scope="module")
def walker(tmp_path_factory):
    path = tmp_path_factory.mktemp("motion") / "walk.bvh"
    path.write_text(bvh_text())
    return MotionLibrary(path)


@pytest.fixture(scope="module")
def capture(shared):
    subjects = ("accad_male2", "cmu_005", "cmu_060", "mhad_09")
    return MotionLibrary(shared / "motion/train" / f"{name}.npz" for name in subjects)


def perform(library, seed, seconds=3, **options):
    rng = np.random.default_rng(seed)
    body = sample_body(rng, "train")
    times = np.arange(round(seconds * RATE)) / RATE
    return body, sample_performance(rng, library, body, times, **options)


def derivative(points, order):
    return np.linalg.norm(np.diff(points, order, axis=0), axis=-1) * RATE**order


def in_head_frame(performance):
    return (performance.joints - performance.head[:, None, :, 3]) @ performance.head[..., :3]


@pytest.mark.parametrize("kind", KINDS)
def test_every_kind_is_a_rigid_smooth_body_on_the_floor(walker, kind):
    for seed in range(15):
        body, performance = perform(walker, seed, kind=kind)
        bones, joints = performance.bones, performance.joints
        assert bones.dtype == joints.dtype == performance.head.dtype == np.float32
        rest = np.append(body.joints, np.ones((len(body.joints), 1)), axis=1)
        posed = np.einsum("tjik,jk->tji", bones, rest)
        np.testing.assert_allclose(posed[:, rig.LABELS], joints, atol=1e-4)
        # Each bone must carry its child's joint too, or the skin would tear there.
        carried = np.einsum("tjik,jk->tji", bones[:, rig.PARENTS[1:]], rest[1:])
        np.testing.assert_allclose(carried, posed[:, 1:], atol=1e-4)
        np.testing.assert_allclose(np.linalg.det(bones[::7, ..., :3]), 1, atol=0.02)
        np.testing.assert_array_equal(performance.head[..., 3], joints[:, INDEX["head"]])
        assert 0.015 < joints[..., 1].min() < 0.07
        assert (performance.head @ [0, 0.08, 0.21, 1])[:, 1].min() > 0
        max_speed, max_acceleration = (11, 450) if kind == "exercise" else (8, 200)  # a punch's
        assert derivative(joints, 1).max() < max_speed
        assert derivative(joints, 2).max() < max_acceleration


def test_labels_keep_left_and_right_and_varying_mirrors_them(walker):
    def left_is_ahead(performance):
        joints = in_head_frame(performance).mean(0)
        assert joints[INDEX["left_shoulder"], 0] > joints[INDEX["right_shoulder"], 0]
        return joints[WRISTS[0], 2] > joints[WRISTS[1], 2]

    assert all(left_is_ahead(perform(walker, seed, vary=False)[1]) for seed in range(10))
    varied = [left_is_ahead(perform(walker, seed, kind="capture")[1]) for seed in range(40)]
    assert 0.25 < np.mean(varied) < 0.75


def test_unvaried_motion_keeps_its_pace_and_loses_its_head_bias(walker):
    pitches = []
    for seed in range(40):
        body, performance = perform(walker, seed, vary=False)
        travelled = performance.joints[2 * RATE, 0] - performance.joints[0, 0]
        assert np.linalg.norm(travelled) == pytest.approx(2 * SPEED * body.leg_m / 0.84, rel=0.01)
        assert not performance.still.any()
        pitches.append(np.degrees(np.arcsin(-performance.head[:, 1, 2])).mean())
    assert np.mean(pitches) == pytest.approx(10, abs=4)
    assert np.std(pitches) == pytest.approx(8, abs=3)


@pytest.mark.parametrize("vary", [False, True])
def test_a_long_walk_is_joined_smoothly_and_stays_near_the_origin(walker, vary):
    _, performance = perform(walker, 0, seconds=90, vary=vary, kind="capture")
    head = performance.joints[:, 0]
    assert derivative(head, 1).sum() / RATE > 40
    assert np.linalg.norm(head[:, ::2], axis=1).max() < 4.5
    assert derivative(head, 2).max() < 30
    assert derivative(performance.joints, 2).max() < 200


@pytest.mark.parametrize("pause", [(1, 0.8), (0, 1), (2.5, 10)])
def test_a_pause_freezes_everything_and_eases_in_and_out(walker, pause):
    _, performance = perform(walker, 1, vary=False, pause=pause)
    times = np.arange(len(performance.still)) / RATE
    np.testing.assert_array_equal(performance.still, (times >= pause[0]) & (times <= sum(pause)))
    for values in (performance.bones, performance.joints, performance.head):
        assert not np.ptp(values[performance.still], axis=0).any()
    assert derivative(performance.joints, 1).max() > 0.5
    assert derivative(performance.joints, 2).max() < 60


def test_training_mixes_generated_motion_and_stops_into_the_capture(walker):
    performances = [perform(walker, seed, seconds=1)[1] for seed in range(400)]
    actions = Counter(performance.action for performance in performances)
    assert set(actions) == {"unlabelled", *KINDS} - {"capture"}
    assert 0.7 < actions["unlabelled"] / 400 < 0.82
    assert 0.12 < np.mean([performance.still.any() for performance in performances]) < 0.23


@pytest.mark.parametrize("seed", range(6))
def test_one_arm_moves_alone_after_the_body_stops(walker, seed):
    joints = perform(walker, seed, seconds=5, vary=False, one_arm=(1, 2))[1].joints
    assert np.ptp(joints[: RATE // 2, 0], axis=0).max() > 0.1
    assert np.ptp(joints[round(1.2 * RATE) : round(1.9 * RATE)], axis=0).max() < 1e-3
    moved = np.ptp(joints[2 * RATE :], axis=0).max(axis=1) > 0.002
    assert np.flatnonzero(moved).tolist() in ([wrist - 1, wrist] for wrist in WRISTS)
    assert derivative(joints, 1).max() < 8


def test_without_motion_files_everything_is_generated():
    assert {perform(None, seed, seconds=0.2)[1].action for seed in range(60)} == set(KINDS[1:])
    with pytest.raises(InputError, match="without motion files"):
        perform(None, 0, kind="capture")


def test_push_ups_move_the_chest_over_planted_hands(walker):
    for seed in range(10):
        joints = perform(walker, seed, seconds=4, kind="push-up", vary=False)[1].joints
        assert np.ptp(joints[:, INDEX["neck"], 1]) > 0.06
        assert np.ptp(joints[:, WRISTS], axis=0).max() < 0.04
        assert joints[:, WRISTS, 1].max() < 0.1


def test_a_crawler_travels_on_hands_that_do_not_slide(walker):
    for seed in range(10):
        joints = perform(walker, seed, seconds=6, kind="crawl", vary=False)[1].joints
        pace = np.linalg.norm(joints[-1, 0] - joints[0, 0]) / 6
        assert pace > 0.05
        assert np.median(derivative(joints[:, WRISTS], 1).min(1)) < 0.35 * pace
        assert joints[:, 0, 1].max() < 0.85


def test_hands_work_above_the_table_and_the_trunk_stays_out_of_it(walker):
    for seed in range(30):
        performance = perform(walker, seed, kind="table")[1]
        centre, half = performance.table
        assert performance.joints[:, WRISTS, 1].min() > centre[1] + half[1]
        assert np.median(performance.joints[:, WRISTS, 2]) > centre[2] - half[2]
        assert not (np.abs(performance.joints - centre) < half).all(-1).any()


def test_real_capture_has_no_pops_and_keeps_its_jumps(capture):
    clearance = []
    for seed in range(100):
        performance = perform(capture, seed, kind="capture")[1]
        joints = performance.joints
        assert np.degrees(derivative(performance.head[..., 2], 1).max()) < 1800
        assert derivative(joints, 1).max() < 25
        assert joints[..., 1].min() > 0.015
        for parent, child in LIMB_BONES:
            assert np.ptp(np.linalg.norm(joints[:, parent] - joints[:, child], axis=1)) < 0.01
        clearance.append(joints[..., 1].min(1))
    assert np.median(clearance) < 0.05
    assert np.max(clearance) > 0.2


def test_a_seed_gives_the_same_motion_at_any_sampling_rate(walker):
    body = sample_body(np.random.default_rng(0), "val")
    fine, coarse = (
        sample_performance(np.random.default_rng(3), walker, body, np.linspace(0, 2, count))
        for count in (501, 51)
    )
    np.testing.assert_allclose(fine.joints[::10], coarse.joints, atol=1e-5)


@pytest.mark.parametrize("kind", KINDS)
def test_a_single_moment_can_be_drawn(walker, kind):
    assert perform(walker, 0, seconds=1 / RATE, kind=kind)[1].joints.shape == (1, 16, 3)


@pytest.mark.parametrize(
    ("times", "options", "message"),
    [
        ([], {}, "must ascend"),
        ([0, 2, 1], {}, "must ascend"),
        ([0], {"kind": "fly"}, "'fly'; use one of capture, push-up"),
        ([0], {"pause": (1, -1)}, "negative"),
    ],
)
def test_bad_requests_are_explained(walker, times, options, message):
    rng = np.random.default_rng(0)
    with pytest.raises(InputError, match=message):
        sample_performance(rng, walker, sample_body(rng, "train"), times, **options)
