"""Hearing any driver, and saying why when none is heard."""

import struct
from itertools import count

import numpy as np
import pytest
from ros.rig import EVENT_ARRAY, EVENT_PACKET, assert_same_poses, every, offline
from toy_models import MS, joined, patch

from e3dpsm_ros.camera import EE3D, Equidistant
from e3dpsm_ros.events import EventBatch
from e3dpsm_ros.tracking import Status


def test_drivers_of_either_reliability_and_type_follow_each_other(start):
    rig = start()
    for reliability, encoding in [
        ("reliable", None),
        ("best_effort", None),
        ("best_effort", "evt3"),
    ]:
        camera = rig.camera(encoding, reliable=reliability == "reliable")
        rig.track(camera, Status.INITIALIZING)
        rig.track(camera)
        report = rig.report()
        assert (report["reliability"], report["encoding"]) == (reliability, encoding or "array")
        camera.stop()


@pytest.mark.parametrize(("encoding", "clock_offset_ms"), [(None, 0), ("evt3", 50_000)])
def test_two_drivers_are_named_and_not_tracked_until_one_stops(start, encoding, clock_offset_ms):
    rig = start()
    first, second = rig.camera(encoding).connected(), rig.camera(encoding).connected()
    second.seq = count(9000)
    start_times_ms = count(0, 5)

    def send_from_both():
        start_ms = next(start_times_ms)
        first.send([patch(start_ms, start_ms + 5)])
        second.send([patch(start_ms + clock_offset_ms, start_ms + clock_offset_ms + 5, seed=1)])
        return "2 drivers publish on /events (/replay, /replay)" in "\n".join(rig.node.log)

    rig.wait(send_from_both, "the cause in the log")
    detection_ns = next(start_times_ms) * MS
    for _ in range(100):
        send_from_both()
    rig.report(lambda report: int(report["messages_interleaved"]) >= 200)
    event_times_ns = [pose.event_time_ns % (50_000 * MS) for pose in rig.poses()]
    assert max(event_times_ns, default=0) < detection_ns
    rig.wait(lambda: rig.skeletons()[-1].status == Status.LOST, "LOST")

    # The second driver stays in the graph, as a crashed or paused one does.
    rig._next_ms = next(start_times_ms)
    assert rig.track(first)
    report = rig.report(lambda report: "drivers" not in report["events"].message)
    assert report["messages_lost"] == "0"
    assert "lost on their way" not in "\n".join(rig.node.log)


def test_restarted_driver_is_not_reported_as_two_while_old_one_is_in_graph(start):
    rig = start()
    for camera in (rig.camera("libcaer"), rig.camera("libcaer")):
        camera.connected().send(every(patch(1000, 1400)))
        assert camera.publisher.wait_for_all_acked()

    assert rig.poses(78)[-1].status == Status.TRACKING
    assert rig.report()["messages_interleaved"] == "0"


def test_silence_is_explained(start):
    rig = start(**{"qos_overrides./events.subscription.reliability": "reliable"})
    rig.peer.advertise(EVENT_PACKET, "/elsewhere/events")
    rig.says(
        "events", "nothing publishes /events; start the driver, or remap events to one of: /else"
    )

    wrong = rig.peer.advertise("std_msgs/msg/String")
    rig.says("events", "has the type std_msgs/msg/String, which holds no events")
    rig.peer.node.destroy_publisher(wrong)

    hasty = rig.peer.advertise(EVENT_ARRAY, reliable=False)
    rig.says("tracking", "incompatible QoS")
    rig.peer.node.destroy_publisher(hasty)

    rig.camera()
    rig.says("events", "has a publisher that sends nothing")


def test_a_type_that_is_not_installed_is_named(start, tmp_path, monkeypatch):
    (tmp_path / "dvs_msgs.py").write_text("raise ImportError")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=":")
    rig = start()
    rig.camera()
    rig.says("events", "build and source dvs_msgs (it is listed in e3dpsm_ros.repos)")


def test_the_lens_is_never_guessed_and_follows_camera_info(start):
    rig = start(["events:=/left/events"], calibration="")
    camera = rig.camera()

    def says_while_fed(words):
        rig.feed_until(camera, lambda: words in "\n".join(rig.node.log))
        assert not rig.poses()

    says_while_fed("nothing has come on /left/camera_info")
    pinhole = EE3D.camera_info() | {"distortion_model": "plumb_bob", "d": [0.0] * 5}
    rig.peer.send_camera_info(pinhole, "/left/camera_info")
    says_while_fed("may be the driver's placeholder")
    rig.peer.send_camera_info(EE3D.camera_info(), "/left/camera_info")
    rig.track(camera)

    camera.stop()
    camera = rig.camera(size=(346, 260))
    rig.feed_until(
        camera, lambda: "the events are 346x260" in "\n".join(rig.node.log), corner=(99, 99)
    )
    small = Equidistant(346, 260, 173.0, 130.0, 90.0, 90.0, (0.0,) * 4)
    rig.peer.send_camera_info(small.camera_info(), "/left/camera_info")
    rig.track(camera, corner=(99, 99))
    assert rig.report()["size"] == "346x260"


def test_a_driver_that_states_no_size_has_that_of_the_lens(start):
    rig = start()
    assert rig.track(rig.camera(size=(0, 0)))


def test_malformed_messages_are_counted_and_the_rest_is_tracked(start, toy):
    rig, batches = start(), every(patch(1000, 1400))
    camera = rig.camera("libcaer").connected()
    messages = [camera.serialize(batch) for batch in batches]
    good = messages[40]
    bad = [
        good[:-100],
        good[:20],
        good.replace(b"libcaer", b"unknown"),
        good[:4] + bytes([255] * 99),
    ]
    camera.send(messages[:40] + bad + messages[40:])

    expected = offline(toy, batches)
    assert_same_poses(rig.poses(len(expected)), expected)
    report = rig.report()
    assert (report["messages_malformed"], report["messages_lost"]) == ("4", "0")
    assert "malformed messages are dropped" in "\n".join(rig.node.log)


def test_evt3_padding_is_skipped(start, toy):
    rig, batches = start(), every(patch(1000, 1300))
    camera = rig.camera("evt3").connected()
    start_at = len(camera.serialize(EventBatch.empty()))
    for message in map(camera.serialize, batches):
        payload = b"\x99\x99" * 3 + message[start_at:]
        camera.send([message[: start_at - 4] + struct.pack("<I", len(payload)) + payload])

    expected = offline(toy, batches)
    assert_same_poses(rig.poses(len(expected)), expected)


def test_lost_evt3_packets_are_counted_and_are_no_restart(start):
    rig = start()
    camera = rig.camera("evt3").connected()
    messages = [camera.serialize(batch) for batch in every(patch(1000, 1605))]
    camera.send([message for index, message in enumerate(messages) if index % 3 != 1])

    assert {pose.status for pose in rig.poses(60)[20:]} == {Status.TRACKING}
    report = rig.report()
    assert (report["messages_lost"], report["restarts"]) == ("40", "0")
    assert "messages are lost on their way" in "\n".join(rig.node.log)


def test_stray_old_events_are_dropped_and_counted(start, toy):
    rig, clean, stray = start(), every(patch(5000, 5400)), patch(4000, 4000.01)
    rig.camera().connected().send(joined(batch[:9], stray, batch[9:]) for batch in clean)

    expected = offline(toy, clean)
    assert_same_poses(rig.poses(len(expected)), expected)
    report = rig.report()
    assert (report["stray_events"], report["restarts"]) == (str(len(clean)), "0")


@pytest.mark.parametrize("flicker", [False, True], ids=["noise", "flicker"])
def test_noise_and_flicker_are_not_tracked_and_a_hot_pixel_is_masked(start, flicker):
    rig, rng, count = start(model="lite"), np.random.default_rng(0), 400_000
    t_ns = np.sort(rng.integers(1000 * MS, 3500 * MS, count))
    x, y, polarity = (rng.integers(side, size=count) for side in (640, 480, 2))
    if flicker:  # a lamp at 100 Hz: all events come in bursts, brightening and dimming in turn
        polarity = t_ns // (5 * MS) % 2
        t_ns = t_ns // (5 * MS) * (5 * MS) + t_ns % (5 * MS) // 5
    x[::30], y[::30] = 300, 200
    rig.camera().connected().send(every(EventBatch(t_ns, x, y, polarity)))

    assert not {pose.status for pose in rig.poses(249)} & {Status.TRACKING, Status.HOLDING}
    report = rig.report()
    assert (report["hot_pixels"], report["busiest_pixel"]) == ("1", "300, 200")
    assert report["flicker_hz"] == ("100" if flicker else "0")
