"""The Tracker from outside, on a toy model whose pose depends on every event and on its state."""

import subprocess
import sys
from dataclasses import asdict, replace
from itertools import groupby

import numpy as np
import pytest
from toy_models import MS, SIGMA, fade_out, joined, patch, split, write_toy_model

from e3dpsm_ros.errors import InputError
from e3dpsm_ros.events import EventBatch, open_recording
from e3dpsm_ros.tracking import PoseTable, Status, Tracker, TrackerSettings

YEAR_MS = 365 * 86_400_000


def track(tracker, *batches):
    return PoseTable.collect(pose for batch in batches for pose in tracker.push(batch))


def assert_same(first, second):
    for name, column in vars(first).items():
        np.testing.assert_array_equal(column, vars(second)[name], name)


def story(poses):
    return [Status(status).name for status, _ in groupby(poses.status)]


def shifted(batch, by_ns):
    return replace(batch, t_ns=batch.t_ns + by_ns)


def faulty_stream(rng):
    """Stretches of events with gaps, jumps, strays, disorder and bad coordinates."""
    parts, now_ms = [], 0
    for seed in range(12):
        length = rng.choice([0.3, 12, 22, 150, 600])
        parts.append(patch(now_ms, now_ms + length, rng.choice([4, 30]), seed=seed))
        now_ms += length + rng.choice([0, 20, 26, 40, 300, 5000, -3, -26, -60, -400, YEAR_MS])
    events = joined(*parts)
    for step_ms in (-1000, -30, -2, 24, 30, 700, 10**7):
        events.t_ns[rng.integers(len(events), size=4)] += step_ms * MS
    events.x[rng.integers(len(events), size=9)] = 640
    hot = rng.random(len(events)) < 0.1
    events.x[hot] = events.y[hot] = 9
    return events


@pytest.mark.parametrize("seed", range(12))
def test_batching_changes_nothing_whatever_the_faults(make_tracker, seed):
    rng = np.random.default_rng(seed)
    events, whole, parted = faulty_stream(rng), make_tracker(), make_tracker()
    expected = track(whole, events)
    assert len(expected) > 20
    assert_same(track(parted, *split(events, rng, 1500)), expected)
    assert parted.counters == whole.counters


def test_the_caller_may_reuse_its_arrays_and_write_into_poses(make_tracker):
    events = joined(patch(0, 300, 10), patch(600, 900, 10))
    tracker, buffer, joints = make_tracker(), events[np.arange(50)], []
    for start in range(0, len(events), 50):
        for column, values in zip(vars(buffer).values(), vars(events).values(), strict=True):
            column[:] = values[start : start + 50]
        for pose in tracker.push(buffer):
            joints.append(pose.joints.copy())
            pose.joints[:] = np.nan
    assert np.array_equal(joints, track(make_tracker(), events).joints)


@pytest.mark.parametrize("kind", [np.int16, np.int64, np.uint32, np.uint64])
def test_any_integer_type_gives_the_same_poses(make_tracker, kind):
    events = patch(0, 100)
    other = EventBatch(
        events.t_ns, events.x.astype(kind), events.y.astype(kind), events.polarity > 0
    )
    assert_same(track(make_tracker(), other), track(make_tracker(), events))


@pytest.mark.parametrize(
    ("column", "message"),
    [({"t_ns": np.arange(100.0)}, "integers"), ({"x": np.arange(3)}, "length")],
)
def test_malformed_batches_are_refused(make_tracker, column, message):
    with pytest.raises(InputError, match=message):
        make_tracker().push(replace(patch(0, 1), **column))


@pytest.mark.parametrize("by_ns", [-1000 * MS, 500 * MS, YEAR_MS * MS, 2**63 - 1 - 200 * MS])
def test_stray_events_are_dropped_and_counted(make_tracker, by_ns):
    events, tracker = patch(0, 400), make_tracker()
    strays = shifted(events[15_000:15_003], by_ns)
    poses = track(tracker, joined(events[:15_000], strays, events[15_000:]))
    assert_same(poses, track(make_tracker(), events))
    assert (tracker.counters.stray_events, tracker.counters.clock_jumps) == (3, 0)


@pytest.mark.parametrize("by_ms", [-1000, 700, YEAR_MS])
def test_frequent_strays_do_not_keep_the_tracker_from_following_gaps_and_jumps(make_tracker, by_ms):
    events = joined(patch(0, 300), patch(340, 600), patch(9000, 9300))
    stray = np.arange(len(events)) % 100 == 50
    clean = track(make_tracker(), events[~stray])
    events.t_ns[stray] += by_ms * MS
    assert_same(track(make_tracker(), events), clean)
    assert clean.t_ns[-1] == 9290 * MS


def test_a_stray_block_is_dropped_and_a_stray_start_is_left_behind(make_tracker):
    events, tracker = patch(0, 400), make_tracker()
    stream = joined(patch(-9000, -8999.99), events[:15_000], patch(800, 810), events[15_000:])
    assert_same(track(tracker, stream), track(make_tracker(), events))
    assert tracker.counters.stray_events == 1000


def test_events_off_the_sensor_are_dropped_and_counted(make_tracker):
    events, tracker = patch(0, 100), make_tracker()
    off = EventBatch(
        events.t_ns[:4], np.array([-1, 640, 5, 5]), np.array([5, 5, -1, 480]), np.ones(4)
    )
    assert_same(track(tracker, off, events), track(make_tracker(), events))
    assert tracker.counters.faults() == "off sensor events: 4"


@pytest.mark.parametrize("back_ms", [3, 80])
def test_a_small_step_back_is_no_restart(make_tracker, back_ms):
    tracker = make_tracker()
    poses = track(tracker, patch(0, 300), patch(300 - back_ms, 600))
    assert story(poses) == ["INITIALIZING", "TRACKING"]
    assert (np.diff(poses.t_ns) == 10 * MS).all()
    assert tracker.counters.late_events == 100 * back_ms - 1


@pytest.mark.parametrize("jump_ms", [-YEAR_MS, -300, 2100, 15_000, 50 * YEAR_MS])
def test_after_a_lasting_jump_the_tracker_is_as_new(make_tracker, jump_ms):
    tracker, after = make_tracker(), shifted(patch(300, 600, seed=1), jump_ms * MS)
    track(tracker, patch(0, 300))
    assert_same(track(tracker, after), track(make_tracker(), after))
    assert tracker.counters.clock_jumps == 1
    assert tracker.now_ns == after.t_ns[-1]


def test_reset_makes_the_tracker_as_new(make_tracker):
    tracker = make_tracker()
    track(tracker, patch(0, 705))
    tracker.reset()
    assert_same(track(tracker, patch(705, 999)), track(make_tracker(), patch(705, 999)))


def test_a_short_gap_is_stepped_through_holding_the_pose(make_tracker):
    poses = track(make_tracker(), fade_out(patch(0, 400)), patch(1300, 1500))
    assert story(poses) == ["INITIALIZING", "TRACKING", "HOLDING", "TRACKING"]
    assert (np.diff(poses.t_ns) == 10 * MS).all()
    held = np.flatnonzero(poses.status == Status.HOLDING)
    assert (poses.joints[held] == poses.joints[held[0] - 1]).all()


def test_tracking_resumes_alike_after_a_short_standstill_and_a_long_one(make_tracker):
    short, long = (
        track(make_tracker(), fade_out(patch(0, 400)), patch(start, start + 100))
        for start in (550, 1950)
    )
    assert story(short) == story(long) == ["INITIALIZING", "TRACKING", "HOLDING", "TRACKING"]
    np.testing.assert_allclose(short.joints[-9:], long.joints[-9:], atol=1e-6)


def test_a_skipped_hole_is_neither_stepped_through_nor_stillness(make_tracker):
    tracker = make_tracker()
    track(tracker, patch(0, 300))
    tracker.skip()
    poses = track(tracker, patch(800, 815))
    assert poses.t_ns.tolist() == [300 * MS, 810 * MS]
    assert story(poses) == ["TRACKING"]


@pytest.mark.parametrize("rate_hz", [25, 100, 500])
def test_events_that_stop_in_mid_motion_give_lost(make_tracker, rate_hz):
    tracker = make_tracker(rate_hz=rate_hz)
    poses = track(tracker, patch(0, 503), patch(1500, 1600, 1))
    assert poses.status[poses.t_ns <= 500 * MS][-1] == Status.TRACKING
    assert set(poses.status[(poses.t_ns > 900 * MS) & (poses.t_ns < 1500 * MS)]) == {Status.LOST}
    assert "uncovered" in tracker.reason


@pytest.mark.parametrize("rate_hz", [25, 100, 500])
def test_events_that_fade_give_holding(make_tracker, rate_hz):
    poses = track(make_tracker(rate_hz=rate_hz), fade_out(patch(0, 600)), patch(1500, 1600))
    assert set(poses.status[(poses.t_ns > 800 * MS) & (poses.t_ns < 1500 * MS)]) == {Status.HOLDING}


def test_silence_while_tracking_is_lost_and_leaves_no_trace(make_tracker):
    tracker, events = make_tracker(), patch(0, 600)
    assert tracker.pose_in_silence(0.1).status == Status.LOST
    assert tracker.push(events[:30_000])[-1].status == Status.TRACKING
    assert tracker.pose_in_silence(0.5).status == Status.LOST
    assert np.array_equal(
        track(tracker, events[30_000:]).joints[-1], track(make_tracker(), events).joints[-1]
    )


def test_silence_while_holding_holds_and_then_loses(make_tracker):
    tracker = make_tracker()
    last = tracker.push(joined(fade_out(patch(0, 400)), patch(400, 900, 0.1)))[-1]
    held, lost = tracker.pose_in_silence(0.5), tracker.pose_in_silence(3)
    assert (last.status, held.status, lost.status) == (Status.HOLDING, Status.HOLDING, Status.LOST)
    assert np.array_equal(held.joints, last.joints)
    assert (held.sigma > last.sigma).all()


def test_a_state_that_is_not_finite_resets_itself(make_tracker):
    tracker = make_tracker()
    floods = [patch(300, 305, 80_000, on, corner=(80, 0), side=480) for on in (0, 1)]
    poses = track(tracker, patch(0, 300), *floods, patch(305, 800))
    assert tracker.counters.non_finite_steps > 0
    assert np.isfinite(poses.joints).all()
    assert story(poses) == ["INITIALIZING", "TRACKING", "LOST", "INITIALIZING", "TRACKING"]


def test_a_view_with_no_wearer_is_lost_and_says_why(make_tracker):
    tracker = make_tracker()
    poses = track(tracker, patch(0, 300), patch(300, 600, polarity=0))
    assert story(poses) == ["INITIALIZING", "TRACKING", "LOST"]
    assert "no wearer" in tracker.reason


def test_poses_are_in_the_frame_of_the_camera_as_mounted(make_tracker):
    pose = make_tracker(orientation="right").push(patch(0, 11, 1))[0]
    assert pose.joints[0] == pytest.approx([-0.17, 0, 0.09], abs=0.005)  # the head is behind
    assert pose.sigma[0] == pytest.approx([SIGMA[1], SIGMA[0], SIGMA[2]])


@pytest.fixture(scope="module")
def viewless(tmp_path_factory):
    return write_toy_model(tmp_path_factory.mktemp("viewless"), False, "packets", 33.0)


def test_without_a_view_structure_is_tracked_and_noise_is_not(make_tracker, viewless):
    moving = track(make_tracker(model=viewless), patch(0, 600, 300))
    noise = track(make_tracker(model=viewless), patch(0, 900, 300, corner=(80, 0), side=480))
    assert story(moving) == ["INITIALIZING", "TRACKING"]
    assert story(noise) == ["INITIALIZING", "LOST"]
    assert np.isnan(moving.sigma).all()


def test_real_noise_is_never_tracked_and_its_hot_pixel_is_found(make_tracker, viewless, shared):
    tracker = make_tracker(model=viewless)
    poses = track(tracker, *open_recording(shared / "recordings/bags/libcaer_rollover_640x480"))
    assert story(poses) == ["INITIALIZING", "LOST"]
    assert tracker.hot_pixels.busiest == (639, 478)
    assert 478 * 640 + 639 in tracker.hot_pixels.pixels


def test_only_safe_settings_change_while_tracking(make_tracker):
    tracker = make_tracker()
    tracker.update(max_hold_s=0.2)
    assert story(track(tracker, fade_out(patch(0, 400)), patch(900, 930)))[2:] == [
        "HOLDING",
        "LOST",
    ]
    with pytest.raises(InputError, match="rate_hz cannot change"):
        tracker.update(rate_hz=50)


@pytest.mark.parametrize(
    "bad",
    [
        {"rate_hz": 0},
        {"rate_hz": float("nan")},
        {"rate_hz": "100"},
        {"threads": 1.5},
        {"threads": True},
        {"device": "tpu"},
        {"mirrored": "false"},
        {"max_hold_s": -1},
    ],
)
def test_bad_settings_are_refused_by_name(bad):
    with pytest.raises(InputError, match=next(iter(bad))):
        TrackerSettings(**bad)


def test_named_settings_override_the_others(toy):
    settings = TrackerSettings(model=toy, calibration="ee3d", rate_hz=20)
    tracker = Tracker((640, 480), settings=settings, rate_hz=50)
    assert asdict(tracker.settings) == asdict(settings) | {"rate_hz": 50.0}


def test_tracking_imports_nothing_heavy():
    script = (
        "import sys; from e3dpsm_ros.tracking import Tracker; import e3dpsm_ros.drawing\n"
        "Tracker((640, 480), 'ee3d', device='cpu')\n"
        "sys.exit(sorted({'torch', 'numba', 'scipy', 'rclpy', 'PIL'} & sys.modules.keys()) or 0)"
    )
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
