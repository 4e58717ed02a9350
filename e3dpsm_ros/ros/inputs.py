"""The node's two inputs, whose type and QoS are found from the graph."""

import importlib
import posixpath
import time
from typing import Any

from rclpy.callback_groups import CallbackGroup
from rclpy.impl.implementation_singleton import rclpy_implementation
from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy, qos_profile_sensor_data
from rclpy.subscription import SubscriptionEventCallbacks
from sensor_msgs.msg import CameraInfo

from e3dpsm_ros.events.messages import camera_info_fields, camera_info_topic, is_event_type
from e3dpsm_ros.ros.arrival_clock import ArrivalClock
from e3dpsm_ros.ros.backlog import Arrival

LATCHED = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
_WHERE_TO_GET = {
    "dvs_msgs": "it is listed in e3dpsm_ros.repos",
    "event_camera_msgs": "rosdep installs it",
}


def message_class(type_name: str) -> Any:
    """The class of `package/msg/Name`."""
    package, _, name = type_name.split("/")
    return getattr(importlib.import_module(f"{package}.msg"), name)


class _NeverExecuted(CallbackGroup):
    def can_execute(self, entity: Any) -> bool:
        return False


def polled_subscription(node: Node, kind: Any, topic: str, qos: QoSProfile | int, raw: bool) -> Any:
    """A subscription that is kept from the executor, which spends longer on a message than we."""
    return node.create_subscription(
        kind,
        topic,
        lambda _: None,
        qos,
        callback_group=_NeverExecuted(),
        event_callbacks=SubscriptionEventCallbacks(use_default_callbacks=False),
        raw=raw,
    )


class EventInput:
    """Follows whichever driver publishes on `events`. Use it from one thread at a time."""

    def __init__(self, node: Node, reliability: str, depth: int) -> None:
        self._node, self._reliability, self._depth = node, reliability, depth
        self.topic = node.resolve_topic_name("events")
        self.type_name = ""
        self.publishers: list[Any] = []  # oldest first
        self._subscription: Any = None
        self._missing_type = ""
        self._arrival_clock = ArrivalClock(time.monotonic())
        self._wait_set = rclpy_implementation.WaitSet(1, 0, 0, 0, 0, 0, node.context.handle)

    @property
    def reliability(self) -> str:
        """That of the subscription, if there is one."""
        return self._subscription.qos_profile.reliability.name.lower() if self._subscription else ""

    def poll(self) -> bool:
        """Look at the graph. Returns whether the subscription is a new one."""
        order = {bytes(old.endpoint_gid): index for index, old in enumerate(self.publishers)}
        self.publishers = sorted(
            self._node.get_publishers_info_by_topic(self.topic),
            key=lambda publisher: order.get(bytes(publisher.endpoint_gid), len(order)),
        )
        drivers = [item for item in self.publishers if is_event_type(item.topic_type)]
        if not drivers:
            return False
        # A driver that crashed stays in the graph for a while, so the newest decides.
        type_name, reliability = drivers[-1].topic_type, self._reliability
        if reliability == "auto":
            offered = {item.qos_profile.reliability for item in drivers}
            reliability = "reliable" if offered == {ReliabilityPolicy.RELIABLE} else "best_effort"
        if (type_name, reliability) == (self.type_name, self.reliability):
            return False
        return type_name != self._missing_type and self._subscribe(type_name, reliability)

    def _subscribe(self, type_name: str, reliability: str) -> bool:
        try:
            kind = message_class(type_name)
        except (ImportError, AttributeError):
            self._missing_type = type_name
            return False
        self.close()
        qos = QoSProfile(depth=self._depth, reliability=ReliabilityPolicy[reliability.upper()])
        self._subscription = polled_subscription(self._node, kind, "events", qos, raw=True)
        self.type_name = type_name
        return True

    def close(self) -> None:
        if self._subscription:
            self._wait_set.clear_entities()
            self._node.destroy_subscription(self._subscription)
            self._subscription = None

    def wait(self, timeout_s: float) -> None:
        """Sleep until a message comes."""
        if not self._subscription:
            time.sleep(timeout_s)
            return
        self._wait_set.clear_entities()
        self._wait_set.add_subscription(self._subscription.handle)
        self._wait_set.wait(round(timeout_s * 1e9))

    def take(self) -> list[Arrival]:
        """Empty the middleware's queue. Stop after `depth` messages if it refills as fast."""
        subscription, start_s = self._subscription, time.monotonic()
        messages = []
        for _ in range(self._depth if subscription else 0):
            if not (taken := subscription.handle.take_message(subscription.msg_type, True)):
                break
            messages.append(taken)
        source_times_s = [info["source_timestamp"] / 1e9 for _, info in messages]
        times_s = self._arrival_clock.estimate_arrivals(source_times_s, start_s, time.monotonic())
        # Cyclone DDS, and any middleware on Humble, gives no sequence number.
        return [
            Arrival(data, time_s, info.get("publication_sequence_number"))
            for (data, info), time_s in zip(messages, times_s, strict=True)
        ]

    def list_drivers(self) -> list[str]:
        """Return the node name of each publisher of the subscribed type that is in the graph."""
        return sorted(
            posixpath.join(publisher.node_namespace, publisher.node_name)
            for publisher in self._node.get_publishers_info_by_topic(self.topic)
            if publisher.topic_type == self.type_name
        )

    def why_silent(self) -> str:
        """Why no message comes, and what to do about it."""
        newest = self.publishers[-1] if self.publishers else None
        if newest is None:
            return f"nothing publishes {self.topic}; start the driver{self._other_topics()}"
        if not is_event_type(newest.topic_type):
            return (
                f"{self.topic} has the type {newest.topic_type}, which holds no events; "
                f"publish an EventArray or an EventPacket{self._other_topics()}"
            )
        if newest.topic_type == self._missing_type:
            package = newest.topic_type.partition("/")[0]
            where = _WHERE_TO_GET.get(package, "it comes with the driver")
            return (
                f"{self.topic} has the type {newest.topic_type}, which is not installed; "
                f"build and source {package} ({where}), then restart the node"
            )
        offered = newest.qos_profile.reliability
        if self.reliability == "reliable" and offered == ReliabilityPolicy.BEST_EFFORT:
            return f"incompatible QoS: {self.topic} is best effort; set reliability to auto"
        return f"{self.topic} has a publisher that sends nothing; check the camera, or play the bag"

    def _other_topics(self) -> str:
        others = [
            topic
            for topic, types in self._node.get_topic_names_and_types()
            if topic != self.topic and any(map(is_event_type, types))
        ]
        return f", or remap events to one of: {', '.join(sorted(others))}" if others else ""


class CameraInfoInput:
    """The latest camera_info beside the events, or from wherever `camera_info` is remapped to."""

    def __init__(self, node: Node, events_topic: str) -> None:
        self._node = node
        self.topic = node.resolve_topic_name("camera_info")
        if self.topic == node.resolve_topic_name("camera_info", only_expand=True):
            self.topic = camera_info_topic(events_topic)
        self.latest: dict[str, Any] | None = None
        self._subscriptions: list[Any] = []
        self._subscribe(qos_profile_sensor_data)

    def poll(self) -> None:
        """Fetch a latched message too. Asking in advance would make other drivers warn of QoS."""
        if len(self._subscriptions) == 1 and any(
            publisher.qos_profile.durability == DurabilityPolicy.TRANSIENT_LOCAL
            for publisher in self._node.get_publishers_info_by_topic(self.topic)
        ):
            self._subscribe(LATCHED)

    def close(self) -> None:
        while self._subscriptions:
            self._node.destroy_subscription(self._subscriptions.pop())

    def _subscribe(self, qos: QoSProfile) -> None:
        subscription = self._node.create_subscription(CameraInfo, self.topic, self._keep, qos)
        self._subscriptions.append(subscription)

    def _keep(self, info: CameraInfo) -> None:
        latest = camera_info_fields(info)
        # The same object for the same lens, so that a change is cheap to see. NaN is not NaN.
        if repr(latest) != repr(self.latest):
            self.latest = latest
