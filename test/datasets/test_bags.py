"""Bags with ground truth."""

from pathlib import Path

import numpy as np
import pytest
from labelled_data import PERIOD_NS, events_between, pose_at, visible_at, write_bag, write_own_data

from e3dpsm_ros.datasets import LabelledBagWriter, has_labels, open_labelled
from e3dpsm_ros.datasets.bag_truth import SKELETON_FIELDS
from e3dpsm_ros.events.bag_writer import BagWriter
from e3dpsm_ros.events.bags import Bag


def test_our_copy_of_the_fields_is_the_message_file():
    text = (Path(__file__).parents[2] / "msg/Skeleton.msg").read_text()
    lines = [line.partition("#")[0].strip() for line in text.splitlines()]
    assert [line for line in lines if line and "=" not in line] == SKELETON_FIELDS.splitlines()


@pytest.mark.parametrize("name", ["walk", "walk.mcap"])
def test_labels_read_back(tmp_path, name):
    truth = open_labelled(write_bag(tmp_path / name, 10, action="sway", missing=[3])).truth
    np.testing.assert_array_equal(truth.t_ns, np.arange(11) * PERIOD_NS)
    assert np.flatnonzero(~truth.labelled).tolist() == [3]
    np.testing.assert_array_equal(truth.joints[4:], pose_at(truth.t_ns[4:]))
    np.testing.assert_array_equal(truth.visible, [visible_at(frame) for frame in range(11)])
    assert set(truth.action) == {"sway"}


def test_the_moving_camera_goes_on_tf(tmp_path):
    quarter_turn = np.array([[0, -1, 0, 1], [1, 0, 0, 2], [0, 0, 1, 3], [0, 0, 0, 1.0]])
    with LabelledBagWriter(tmp_path / "bag", (640, 480)) as writer:
        writer.write_truth(5, pose_at(0), camera_to_world=quarter_turn)
    ((_, message),) = Bag(tmp_path / "bag").read("/tf")
    (stamped,) = message.transforms
    assert stamped.header.frame_id == "base_link"
    assert stamped.child_frame_id == "wearer_camera_optical_frame"
    shift, turn = stamped.transform.translation, stamped.transform.rotation
    assert (shift.x, shift.y, shift.z) == (1, 2, 3)
    assert [turn.x, turn.y, turn.z, turn.w] == pytest.approx([0, 0, 0.5**0.5, 0.5**0.5])


def test_motion_capture_becomes_a_bag_with_the_same_labels(tmp_path):
    actions = {"step": [100.1, 100.2]}
    own = open_labelled(write_own_data(tmp_path, frames=20, actions=actions))
    with LabelledBagWriter(tmp_path / "bag", (640, 480)) as writer:
        writer.write_recording(own.recording, own.truth)
    bag = open_labelled(tmp_path / "bag")
    for column in ("t_ns", "joints", "action"):
        np.testing.assert_array_equal(getattr(bag.truth, column), getattr(own.truth, column))
    assert sum(map(len, bag.recording)) == sum(map(len, own.recording))


def test_a_bag_of_events_alone_has_no_labels(tmp_path):
    with BagWriter(tmp_path / "bag", (640, 480)) as writer:
        writer.write(events_between(0, PERIOD_NS))
    assert not has_labels(tmp_path / "bag")
