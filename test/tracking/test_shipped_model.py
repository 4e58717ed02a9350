"""What the shipped weights must do, through the Tracker."""

import json
from itertools import islice

import numpy as np
import pytest
from toy_models import MS, fade_out, in_order, lamp

from e3dpsm_ros.camera import Equidistant
from e3dpsm_ros.datasets import open_labelled
from e3dpsm_ros.evaluation.metrics import joint_errors
from e3dpsm_ros.events import EventBatch, open_recording
from e3dpsm_ros.recordings import DEMO_RECORDING
from e3dpsm_ros.simulation.film import film
from e3dpsm_ros.simulation.performance import MotionLibrary
from e3dpsm_ros.simulation.ranges import Ranges
from e3dpsm_ros.simulation.reel import COARSE_SCALE, ReelPlan, make_reel, scaled_camera
from e3dpsm_ros.simulation.scene import Recipe, sample_scene
from e3dpsm_ros.simulation.stage import RENDER_NS
from e3dpsm_ros.tracking import PoseTable, Status, Tracker


def track_demo(**settings):
    demo = open_labelled(DEMO_RECORDING)
    tracker = Tracker.for_recording(demo.recording, **{"model": "lite", **settings})
    poses = PoseTable.collect(pose for batch in demo.recording for pose in tracker.push(batch))
    return poses, demo.truth.at(poses.t_ns).joints


@pytest.fixture(scope="module")
def mean_pose(shared):
    reel = make_reel(ReelPlan((str(shared / "motion/train"),), "train", 200, 2, 40.0), 0, False)
    return reel.joints[reel.worn].mean(axis=(0, 1))


@pytest.mark.parametrize(("model", "rate_hz"), [("lite", 100), ("base", 25)])
def test_it_tracks_the_demo_with_half_the_error_of_the_mean_training_pose(
    mean_pose, model, rate_hz
):
    poses, truth = track_demo(model=model, rate_hz=rate_hz)
    assert np.mean(poses.status == Status.TRACKING) > 0.9
    assert joint_errors(poses.joints, truth).mean() < joint_errors(mean_pose, truth).mean() / 2


def track_standstill(shared, seed, scale, renders, pause):
    lens, ranges = scaled_camera(scale, Ranges())
    recipe = Recipe(renders, "val", ranges=ranges, pause=pause, blur_px=scale)
    library = MotionLibrary([shared / "motion/val"])
    exposures = film(sample_scene(np.random.default_rng(seed), library, recipe), lens, "val")
    tracker = Tracker(lens.size, lens, model="lite", rate_hz=50)
    return tracker, (pose.status for each in exposures for pose in tracker.push(each.events))


def test_a_small_noisy_sensor_holds_through_a_standstill_and_resumes_at_once(shared):
    statuses = list(track_standstill(shared, [7, 3], COARSE_SCALE, 1901, (2, 4))[1])
    assert set(statuses[115:295]) == {Status.HOLDING}
    assert set(statuses[310:330]) == {Status.TRACKING}


def test_what_the_flicker_filter_leaves_is_not_taken_for_motion(shared):
    tracker, statuses = track_standstill(shared, [8, 6], 1.0, 1401, (1.5, 3.5))
    statuses = list(islice(statuses, 160))
    assert tracker.flicker_hz in (100, 120)
    assert set(statuses[20:60]) == {Status.TRACKING}
    assert set(statuses[90:]) == {Status.HOLDING}


def test_a_wearer_hidden_by_a_strobe_is_lost_and_then_found_again():
    demo = open_labelled(DEMO_RECORDING).recording
    events, tracker = (
        EventBatch.concatenate(list(demo)),
        Tracker.for_recording(demo, model="lite", rate_hz=50),
    )
    start_ns, rng = int(events.t_ns[0]) + 500_000_000, np.random.default_rng(0)
    t_ns = start_ns + 100 * np.arange(4_000_000)
    x, y = (rng.integers(low, low + 300, len(t_ns), np.uint16) for low in (170, 120))
    strobe = EventBatch(t_ns, x, y, (t_ns // 2_500_000 % 2).astype(np.uint8))
    said = {
        (p.t_ns - start_ns) // 100_000_000: (p.status, tracker.reason)
        for p in tracker.steps(in_order(events, strobe))
    }
    assert said[-1][0] == said[9][0] == Status.TRACKING
    for status, reason in (said[1], said[2], said[3]):
        assert status == Status.LOST
        assert "flicker" in reason


@pytest.mark.parametrize("hz", [100, 120])
def test_under_mains_flicker_a_wearer_is_tracked_and_then_held(mean_pose, hz):
    demo = open_labelled(DEMO_RECORDING)
    events = EventBatch.concatenate(list(demo.recording))
    start_ms = int(events.t_ns[0]) // MS
    events = fade_out(events[events.t_ns < (start_ms + 1700) * MS])
    lit = in_order(events, lamp(start_ms, start_ms + 2400, hz, corner=(190, 150), side=260))

    def track(**settings):
        tracker = Tracker.for_recording(demo.recording, model="lite", rate_hz=50, **settings)
        return PoseTable.collect(tracker.push(lit))

    poses, unfiltered, moving = track(), track(filter_flicker=False), slice(25, 74)
    truth = demo.truth.at(poses.t_ns[moving]).joints
    error = joint_errors(poses.joints[moving], truth).mean()
    for guess in (mean_pose, unfiltered.joints[moving]):
        assert error < 2 / 3 * joint_errors(guess, truth).mean()
    assert (poses.status[moving] == Status.TRACKING).all()
    assert set(poses.status[100:]) == {Status.HOLDING}
    assert set(unfiltered.status[25:]) == {Status.LOST}


@pytest.mark.parametrize("cover_s", [1.2, 2.5, 3.8])
def test_lens_covered_in_mid_motion_is_lost(cover_s):
    demo, rng = open_labelled(DEMO_RECORDING).recording, np.random.default_rng(0)
    events = EventBatch.concatenate(list(demo))
    cover_ns = int(events.t_ns[0] + cover_s * 1e9)
    x, y, polarity = rng.integers((640, 480, 2), size=(30_000, 3)).T
    noise = EventBatch(cover_ns + np.sort(rng.integers(10**9, size=len(x))), x, y, polarity)
    events = events[(events.t_ns > cover_ns - 10**9) & (events.t_ns < cover_ns)]
    poses = PoseTable.collect(
        Tracker.for_recording(demo, model="lite").push(in_order(events, noise))
    )
    assert poses.status[poses.t_ns < cover_ns][-1] == Status.TRACKING
    assert set(poses.status[poses.t_ns > cover_ns + 500 * MS]) == {Status.LOST}


def track_scene(shared, seed, **recipe):
    """Return a validation scene at 256x192, its poses at 50 Hz, and each pose's render index."""
    lens, ranges = scaled_camera(COARSE_SCALE, Ranges(flicker_share=0, bystander_share=0))
    recipe = Recipe(split="val", ranges=ranges, blur_px=COARSE_SCALE, **recipe)
    scene = sample_scene(
        np.random.default_rng(seed), MotionLibrary([shared / "motion/val"]), recipe
    )
    tracker = Tracker(lens.size, lens, model="lite", rate_hz=50)
    poses = PoseTable.collect(
        p for frame in film(scene, lens, "val") for p in tracker.push(frame.events)
    )
    return scene, poses, poses.t_ns // RENDER_NS


@pytest.mark.parametrize("seed", range(3))
def test_one_arm_is_tracked_while_the_other_joints_stay_put(shared, seed):
    scene, poses, renders = track_scene(shared, seed, renders=876, one_arm=(1, 1.6))
    reaching = renders >= 400
    travel = np.ptp(scene.joints[400:], axis=0).max(axis=1)
    wrist, still = travel.argmax(), travel < 0.01
    assert poses.status[reaching][0] == Status.HOLDING
    assert Status.TRACKING in poses.status[reaching][:25]
    assert np.ptp(poses.joints[reaching][:, still], axis=0).max() < 0.03
    assert joint_errors(poses.joints, scene.joints[renders])[reaching, wrist].mean() < 150


@pytest.mark.parametrize("seed", [0, 4, 7])  # the first in which it comes to rest in time
def test_headset_that_is_put_down_is_lost(shared, seed):
    scene, poses, _ = track_scene(shared, seed, renders=751, placement="removed")
    assert np.ptp(scene.camera[-100:], axis=0).max() < 1e-4
    assert Status.TRACKING in poses.status
    assert set(poses.status[-15:]) == {Status.LOST}


def test_a_wrong_orientation_is_not_tracked():
    poses, _ = track_demo(rate_hz=50, orientation="down")
    assert not np.isin(poses.status, [Status.TRACKING, Status.HOLDING]).any()


@pytest.mark.parametrize(
    "name",
    [
        "bags/libcaer_rollover_640x480",
        "bags/evt3_person_ros1.bag",
        "aedat4/dvxplorer_person.aedat4",
        "aedat4/davis346_flicker.aedat4",
    ],
)
@pytest.mark.parametrize("orientation", ["up", "left"])
def test_real_noise_flicker_and_other_people_are_no_wearer(shared, name, orientation):
    facts = json.loads((shared / "recordings/expected.json").read_text())[name]
    size = facts["width"], facts["height"]
    events = EventBatch.concatenate(list(open_recording(shared / "recordings" / name)))
    period_ns, focal = int(np.ptp(events.t_ns)) + 1000, size[0] / 2 / np.radians(95)
    lens = Equidistant(*size, *(np.array(size) - 1) / 2, focal, focal, (0, 0, 0, 0))
    tracker, statuses = (
        Tracker(size, lens, model="lite", rate_hz=50, orientation=orientation),
        set(),
    )
    for shift_ns in range(0, 5_000_000_000, period_ns):
        again = EventBatch(events.t_ns + shift_ns, events.x, events.y, events.polarity)
        statuses |= {pose.status for pose in tracker.push(again)}
    assert statuses == {Status.INITIALIZING, Status.LOST}
