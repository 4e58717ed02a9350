"""/humans/bodies/tracked of REP-155. Importing this needs hri_msgs.

libhri takes each message as the complete list, whoever sent it. So this node's lists include the
bodies of every other publisher, and it answers at once a list that omits its wearer.
"""

import threading
import time
from copy import copy
from functools import partial
from typing import NamedTuple

from builtin_interfaces.msg import Time
from hri_msgs.msg import IdsList
from rclpy.node import Node
from rclpy.qos import QoSProfile, ReliabilityPolicy
from std_msgs.msg import Header

TOPIC = "/humans/bodies/tracked"
INPUT_TOPIC = "/humans/bodies/tracked_input"  # for detectors whose own list is remapped
SENDER_PREFIX = "pose_node:"  # then the body_id, in the frame_id of a pose node's list
PERIOD_S = 1.0
EXPIRY_S = 3.0


class _DetectorList(NamedTuple):
    ids: set[str]
    received_s: float


class TrackedBodies:
    """Publishes the union of this wearer, other pose nodes' wearers and other detectors' bodies.

    A pose node's list counts only for its own wearer, so no removed body is echoed back.
    """

    def __init__(self, node: Node, body_id: str) -> None:
        self._node, self._body_id = node, body_id
        self._lock = threading.Lock()  # between the pipeline's thread and the executor's
        self._wearer_expiry_s: dict[str, float] = {}
        self._detector_lists: dict[str, _DetectorList] = {}  # by frame_id, oldest first
        self._listed_ids: set[str] = set()
        self._tracked, self._due_s = False, 0.0
        self._header = Header(frame_id=SENDER_PREFIX + body_id)
        self.publisher = node.create_publisher(IdsList, TOPIC, 1)
        qos = QoSProfile(depth=10, reliability=ReliabilityPolicy.BEST_EFFORT)  # matches any
        self._subscriptions = [
            node.create_subscription(IdsList, topic, partial(self._on_ids_message, topic), qos)
            for topic in (TOPIC, INPUT_TOPIC)
        ]

    def publish(self, tracked: bool, stamp: Time, now_s: float) -> None:
        """Send the list if it has changed, and every `PERIOD_S` for late subscribers."""
        with self._lock:
            self._tracked, self._header.stamp = tracked, copy(stamp)
            if is_due := now_s >= self._due_s:
                self._due_s = now_s + PERIOD_S
                self._remove_departed_detectors(now_s)
            ids = self._merge_ids(now_s)
            # Repeating an empty list could only delete the bodies of a detector not yet received.
            if ids != self._listed_ids or (is_due and ids):
                self._send_ids(ids)

    def unsubscribe(self) -> None:
        for subscription in self._subscriptions:
            self._node.destroy_subscription(subscription)

    def _on_ids_message(self, topic: str, message: IdsList) -> None:
        sender, received_ids, now_s = message.header.frame_id, set(message.ids), time.monotonic()
        if sender == self._header.frame_id:
            return
        with self._lock:
            if sender.startswith(SENDER_PREFIX):
                wearer = sender.removeprefix(SENDER_PREFIX)
                self._wearer_expiry_s[wearer] = now_s + EXPIRY_S if wearer in received_ids else 0.0
            else:
                self._detector_lists.pop(sender, None)
                self._detector_lists[sender] = _DetectorList(received_ids - {self._body_id}, now_s)
            ids = self._merge_ids(now_s)
            is_wearer_deleted = self._tracked and self._body_id not in received_ids
            if topic == TOPIC and ids == received_ids:
                self._listed_ids = ids
            elif ids != self._listed_ids or (topic == TOPIC and is_wearer_deleted):
                self._send_ids(ids)

    def _merge_ids(self, now_s: float) -> set[str]:
        ids = {wearer for wearer, expiry_s in self._wearer_expiry_s.items() if now_s < expiry_s}
        ids.update(*(entry.ids for entry in self._detector_lists.values()))
        return ids | {self._body_id} if self._tracked else ids

    def _send_ids(self, ids: set[str]) -> None:
        self._listed_ids = ids
        self.publisher.publish(IdsList(header=self._header, ids=sorted(ids)))

    def _remove_departed_detectors(self, now_s: float) -> None:
        """Keep one list for each detector in the graph, as a detector may publish only changes."""
        expired_senders = [
            sender
            for sender, entry in self._detector_lists.items()
            if now_s - entry.received_s > EXPIRY_S
        ]
        if expired_senders:
            excess_count = max(0, len(self._detector_lists) - self._count_detectors())
            for sender in expired_senders[:excess_count]:
                del self._detector_lists[sender]

    def _count_detectors(self) -> int:
        pose_nodes = {
            (endpoint.node_namespace, endpoint.node_name)
            for endpoint in self._node.get_subscriptions_info_by_topic(INPUT_TOPIC)
        }
        return sum(
            (endpoint.node_namespace, endpoint.node_name) not in pose_nodes
            for topic in (TOPIC, INPUT_TOPIC)
            for endpoint in self._node.get_publishers_info_by_topic(topic)
        )
