"""The node's poses are the offline ones."""

import numpy as np
import pytest
from model import golden
from ros.rig import EVENT_PACKET, assert_same_poses, every, offline
from toy_models import joined, patch, split

from e3dpsm_ros.camera import EE3D
from e3dpsm_ros.cli.main import main
from e3dpsm_ros.events import open_recording
from e3dpsm_ros.events.bags import Bag
from e3dpsm_ros.events.bags.types import EVENT_PACKET_FIELDS, define, typestore
from e3dpsm_ros.recordings import DEMO_RECORDING
from e3dpsm_ros.tracking import Status

SCENE = joined(patch(1000, 1400), patch(1400, 1600, per_ms=0.1), patch(1600, 1900, polarity=0))


@pytest.mark.parametrize(
    ("pieces", "driver"),
    [
        (0, {}),
        (700, {"type_name": "dv_ros2_msgs/msg/EventArray"}),
        (90, {"encoding": "evt3"}),
        (90, {"encoding": "libcaer"}),
        (300, {"encoding": "libcaer_cmp"}),
        (7, {"encoding": "mono"}),
    ],
)
def test_poses_do_not_depend_on_the_messages(start, toy, pieces, driver):
    rig, expected = start(silence_s=600.0), offline(toy, [SCENE])
    rig.camera(**driver).connected().send(split(SCENE, np.random.default_rng(pieces), pieces))

    assert {pose.status for pose in expected} == set(Status)
    assert_same_poses(rig.poses(len(expected)), expected)


def test_the_shipped_model_gives_its_offline_poses(start):
    batches = every(joined(*open_recording(DEMO_RECORDING)), ms=7)[:300]
    rig, expected = start(model="lite", device="cpu"), offline("lite", batches, device="cpu")
    rig.camera().connected().send(batches)

    assert_same_poses(rig.poses(len(expected)), expected)


def test_an_imported_checkpoint_gives_its_offline_poses(start, tmp_path):
    golden.write_checkpoint(checkpoint := tmp_path / "authors.ckpt")
    model = str(tmp_path / "paper")
    assert main(["import-checkpoint", str(checkpoint), "-o", model]) == 0
    batches = every(joined(*open_recording(DEMO_RECORDING)), ms=7)[:60]
    rig, expected = start(model=model, device="cpu"), offline(model, batches, device="cpu")
    rig.camera().connected().send(batches)

    assert len(expected) > 3
    assert_same_poses(rig.poses(len(expected)), expected)


def test_events_wait_for_camera_info_and_none_is_lost(start, toy):
    rig, expected = start(calibration="", max_backlog_s=0.5), offline(toy, [SCENE])
    rig.camera().connected().send(every(SCENE, ms=20))
    rig.peer.send_camera_info(EE3D.camera_info())

    assert_same_poses(rig.poses(len(expected)), expected)


@pytest.mark.parametrize("name", ["libcaer_rollover_640x480", "evt3_person_ros1.bag"])
def test_real_recordings_run_live_and_show_no_wearer(start, shared, name):
    path = shared / "recordings/bags" / name
    recording = open_recording(path)
    rig, expected = start(model="lite", device="cpu"), offline("lite", recording, device="cpu")
    rig.camera(type_name=EVENT_PACKET).connected().send(
        as_the_driver_sent_them(Bag(path), recording.topic)
    )

    assert_same_poses(rig.poses(len(expected)), expected)
    assert not {pose.status for pose in expected} & {Status.TRACKING, Status.HOLDING}
    events = str(sum(map(len, recording)))
    assert rig.report(lambda report: report["events_received"] == events)["messages_lost"] == "0"


def as_the_driver_sent_them(bag, topic):
    store = typestore(ros1=False)
    define(store, EVENT_PACKET, EVENT_PACKET_FIELDS)
    for _, data in bag.messages(topic):
        yield bytes(store.ros1_to_cdr(data, EVENT_PACKET) if bag.ros1 else data)
