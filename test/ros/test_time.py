"""Stamps on a live graph, and recovery from faults of the clock and the transport."""

import time
from dataclasses import replace

import numpy as np
import pytest
from diagnostic_msgs.msg import DiagnosticArray
from ros.rig import every, offline, stamp_ns, to_pose
from rosgraph_msgs.msg import Clock
from toy_models import MS, joined, patch

from e3dpsm_ros.datasets import open_labelled
from e3dpsm_ros.recordings import DEMO_RECORDING
from e3dpsm_ros.tracking import Status

SECOND = 1000 * MS


def shifted(batches, by_ns):
    return [replace(batch, t_ns=batch.t_ns + by_ns) for batch in batches]


def assert_rising(skeletons):
    assert (np.diff([stamp_ns(skeleton) for skeleton in skeletons]) > 0).all()


@pytest.mark.parametrize("ahead_s", [None, 3600], ids=["sensor time", "an hour in the future"])
def test_stamps_are_on_the_ros_clock_whatever_the_camera_and_its_headers_say(start, ahead_s):
    rig, rng = start(), np.random.default_rng(0)
    camera = rig.camera().connected()
    offset_ns = time.time_ns() + ahead_s * SECOND if ahead_s else 0
    before_ns = time.time_ns()
    for batch in shifted(every(patch(1000, 1400)), offset_ns):
        camera.send([camera.serialize(batch, stamp_ns=int(rng.integers(10 * SECOND)))], 0.005)
    poses = rig.poses(39)

    assert before_ns - 5 * MS < stamp_ns(poses[0]) < stamp_ns(poses[-1]) < time.time_ns()
    assert_rising(rig.skeletons())
    reported_s = float(rig.report()["clock_offset_s"])
    last_s = (stamp_ns(poses[-1]) - poses[-1].event_time_ns) / 1e9
    assert reported_s == pytest.approx(last_s, abs=0.05)


def test_simulated_time_stamps_as_the_bag_does_through_a_pause_and_a_loop(start):
    rig = start(use_sim_time=True, silence_s=600.0)
    camera, clock = (
        rig.camera().connected(),
        rig.peer.advertise("rosgraph_msgs/msg/Clock", "/clock"),
    )

    def tick(t_ns):
        message = Clock()
        message.clock.sec, message.clock.nanosec = divmod(t_ns, SECOND)
        clock.publish(message)

    for first_ms in (50_000, 20_000):
        # The diagnostics carry the node's clock, so this waits until the tick has reached it.
        diagnostics = rig.listen(DiagnosticArray, "/diagnostics")
        rig.wait(lambda: tick(first_ms * MS) or first_ms * MS in map(stamp_ns, diagnostics()))  # noqa: B023
        done = len(rig.poses())
        camera.send(every(patch(first_ms, first_ms + 100)))
        fresh = rig.poses(done + 9)[done:]
        assert [stamp_ns(pose) for pose in fresh] == [pose.event_time_ns for pose in fresh]
    rig.report()
    assert "\n".join(rig.node.log).count("event time jumped") == 1


def test_the_drivers_leap_at_start_is_followed(start):
    rig, batches = start(), every(patch(1000, 1400))
    now_ns = time.time_ns() // SECOND * SECOND
    rig.camera("libcaer").connected().send(batches + shifted(batches, now_ns))

    assert rig.poses(78)[-1].status == Status.TRACKING
    assert rig.report()["restarts"] == "1"
    assert_rising(rig.skeletons())


def test_the_evt3_counter_wraps_without_a_restart(start):
    rig = start()
    camera = rig.camera("evt3").connected()
    # Like the driver's, these packets have no time base, and the host's time in their headers.
    for batch in every(patch(16_500, 17_000)):
        message = bytearray(camera.serialize(batch, stamp_ns=time.time_ns()))
        message[message.index(b"evt3") - 12 : message.index(b"evt3") - 4] = bytes(8)
        camera.send([bytes(message)])

    assert [pose.event_time_ns // MS for pose in rig.poses(49)] == list(range(16_510, 17_000, 10))
    assert rig.report()["restarts"] == "0"


@pytest.fixture(scope="module")
def demo():
    """The start of the demo recording in messages of 5 ms, its truth, and a clean run's poses."""
    labelled = open_labelled(DEMO_RECORDING)
    batches = every(joined(*labelled.recording))[:700]
    return batches, labelled.truth, offline("lite", batches)


@pytest.mark.parametrize("fault", ["loop", "jump ahead", "jump back", "30% loss", "restart"])
def test_the_error_is_back_within_a_second_of_a_fault(start, demo, fault):
    (batches, truth, clean), rig = demo, start(model="lite")
    shift_ns = {"jump ahead": 1000 * SECOND, "restart": 77 * SECOND}.get(fault, 0)
    before = {
        "loop": batches[-200:],
        "jump back": shifted(batches[:200], 1000 * SECOND),
    }.get(fault, batches[:200])
    after = batches[:500] if fault == "loop" else batches[200:]

    camera = rig.camera("mono").connected()
    messages = [camera.serialize(batch) for batch in before]
    kept = np.random.default_rng(0).random(200) >= (0.3 if fault == "30% loss" else 0)
    camera.send(message for message, keep in zip(messages, kept, strict=True) if keep)
    rig.report(lambda report: int(report["messages"]) == kept.sum())
    done = len(rig.poses())
    if fault == "restart":
        camera.stop()
        camera = rig.camera("mono").connected()
    camera.send(shifted(after, shift_ns))
    rig.report(lambda report: int(report["messages"]) == kept.sum() + len(after))

    def error(poses, shift_ns=0):
        """Over the second second after the fault."""
        t_ns = np.array([pose.t_ns for pose in poses]) - shift_ns
        scored = np.flatnonzero((t_ns - after[0].t_ns[0]) // SECOND == 1)
        assert len(scored) == 100
        joints = np.array([poses[index].joints for index in scored])
        return np.nanmean(np.linalg.norm(joints - truth.at(t_ns[scored]).joints, axis=-1))

    poses = [to_pose(pose) for pose in rig.poses()[done:]]
    assert error(poses, shift_ns) < 1.2 * error(clean)
    assert poses[-1].status == Status.TRACKING
    assert_rising(rig.skeletons())
