"""Ground truth inside a bag: e3dpsm_ros/Skeleton messages on /ground_truth."""

import numpy as np

from e3dpsm_ros.datasets.truth import MAX_GAP_NS, GroundTruth, mask_lost_joints
from e3dpsm_ros.errors import InputError
from e3dpsm_ros.events.bags import Bag
from e3dpsm_ros.skeleton import JOINTS
from e3dpsm_ros.tracking.pose import TRUSTED

TRUTH_TOPIC = "/ground_truth"
# Optional, and tied to the skeletons by bag time: a std_msgs/UInt16 whose bit j says that joint j
# is visible, and a std_msgs/String whenever the action changes.
VISIBLE_TOPIC = "/ground_truth_visible"
ACTION_TOPIC = "/ground_truth_action"

SKELETON = "e3dpsm_ros/msg/Skeleton"
# The fields of msg/Skeleton.msg, which pip does not install.
SKELETON_FIELDS = """\
std_msgs/Header header
string body_id
int64 event_time_ns
uint8 status
geometry_msgs/Point[16] position
geometry_msgs/Vector3[16] sigma
"""


def read_bag_truth(bag: Bag) -> GroundTruth:
    """Labels at each message's event_time_ns. One that says INITIALIZING or LOST is missing."""
    times, poses = [], []
    for bag_ns, skeleton in bag.read(TRUTH_TOPIC, SKELETON_FIELDS):
        pose = np.array([(point.x, point.y, point.z) for point in skeleton.position])
        trusted = skeleton.status in TRUSTED
        times.append((skeleton.event_time_ns, bag_ns))
        poses.append(pose if trusted else pose * np.nan)
    t_ns, bag_times = np.array(times, np.int64).reshape(-1, 2).T
    if (np.diff(t_ns[np.lexsort((t_ns, bag_times))]) < -MAX_GAP_NS).any():
        raise InputError(
            f"{bag.path}: event_time_ns jumps back on {TRUTH_TOPIC}, so a time has two labels; "
            "split the bag there"
        )
    order = np.argsort(t_ns, kind="stable")
    bag_times = bag_times[order]

    visible = None
    if bag.topics.get(VISIBLE_TOPIC) == "std_msgs/msg/UInt16":
        bits = _latest(bag, VISIBLE_TOPIC, bag_times, 0xFFFF).astype(int)
        visible = (bits[:, None] >> np.arange(len(JOINTS))) % 2 == 1
    action = np.full(len(order), "", object)
    if bag.topics.get(ACTION_TOPIC) == "std_msgs/msg/String":
        action = _latest(bag, ACTION_TOPIC, bag_times, "")
    joints = mask_lost_joints(np.reshape(poses, (-1, 16, 3)))
    return GroundTruth(t_ns[order], joints[order], action, visible)


def _latest(bag: Bag, topic: str, bag_times: np.ndarray, before_any: object) -> np.ndarray:
    """The data of the last message on a topic at or before each time."""
    messages = sorted((bag_ns, message.data) for bag_ns, message in bag.read(topic))
    values = np.array([before_any, *(data for _, data in messages)], object)
    return values[np.searchsorted([bag_ns for bag_ns, _ in messages], bag_times, side="right")]
