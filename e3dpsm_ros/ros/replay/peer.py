"""The other end of the node's topics: it plays the camera, and listens to what comes out."""

import posixpath
import time
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np
import rclpy
from diagnostic_msgs.msg import DiagnosticArray
from rclpy.executors import SingleThreadedExecutor
from rclpy.qos import QoSProfile, ReliabilityPolicy
from sensor_msgs.msg import CameraInfo

from e3dpsm_ros.errors import InputError
from e3dpsm_ros.msg import Skeleton
from e3dpsm_ros.ros.inputs import LATCHED, message_class, polled_subscription
from e3dpsm_ros.ros.replay.process import PATIENCE_S
from e3dpsm_ros.tracking import Pose, Status


def to_pose(skeleton: Skeleton) -> Pose:
    """The tracker's own form of a message."""
    joints, sigma = (
        np.array([(point.x, point.y, point.z) for point in points], np.float32)
        for points in (skeleton.position, skeleton.sigma)
    )
    return Pose(skeleton.event_time_ns, joints, sigma, Status(skeleton.status))


def stamp_ns(message: Any) -> int:
    """The time in a message's header."""
    return message.header.stamp.sec * 10**9 + message.header.stamp.nanosec


class Tap:
    """A subscription that is read when it suits, so that listening never delays sending."""

    def __init__(self, node: Any, kind: Any, topic: str, raw: bool = False) -> None:
        self._subscription = polled_subscription(node, kind, topic, 5000, raw)

    def take(self) -> Iterator[tuple[Any, dict[str, int]]]:
        """The new messages, each with the middleware's source_timestamp."""
        subscription = self._subscription
        while taken := subscription.handle.take_message(subscription.msg_type, subscription.raw):
            yield taken


class Peer:
    """A context manager around a node with a context of its own. It watches the node `watched`."""

    def __init__(
        self, watched: str = "/pose_node", check: Callable[[], None] = lambda: None
    ) -> None:
        self.context = rclpy.Context()
        self.context.init(args=[], initialize_logging=False)
        self.node = rclpy.create_node(
            "replay", context=self.context, start_parameter_services=False, enable_rosout=False
        )
        self._watched, self._check = watched, check
        self.skeletons = Tap(self.node, Skeleton, f"{watched}/skeleton")
        self._diagnostics = Tap(self.node, DiagnosticArray, "/diagnostics")

    def __enter__(self) -> "Peer":
        return self

    def __exit__(self, *failure: Any) -> None:
        self.node.destroy_node()
        self.context.shutdown()

    def wait(self, condition: Callable[[], Any], what: str) -> Any:
        """The condition's first true value."""
        deadline_s = time.monotonic() + PATIENCE_S
        while not (value := condition()):
            self._check()
            if time.monotonic() > deadline_s:
                raise InputError(f"waited {PATIENCE_S:.0f} s for {what}")
            time.sleep(0.01)
        return value

    def advertise(self, type_name: str, topic: str = "/events", reliable: bool = True) -> Any:
        """A publisher like a driver's. It takes serialized bytes."""
        reliability = ReliabilityPolicy.RELIABLE if reliable else ReliabilityPolicy.BEST_EFFORT
        qos = QoSProfile(depth=1000, reliability=reliability)
        return self.node.create_publisher(message_class(type_name), topic, qos)

    def connect(self, publisher: Any) -> None:
        """Wait until the node hears this publisher, and is heard here."""
        self.wait(publisher.get_subscription_count, "the node to subscribe")
        self.wait(lambda: list(self.skeletons.take()), "the node's status")

    def send_camera_info(self, info: Mapping[str, Any], topic: str = "/camera_info") -> None:
        """Publish a lens, latched."""
        publisher = self.node.create_publisher(CameraInfo, topic, LATCHED)
        publisher.publish(CameraInfo(**info))

    def call(self, kind: Any, service: str, **fields: Any) -> Any:
        """The answer of a service, which is the node's unless its name is absolute."""
        client = self.node.create_client(kind, posixpath.join(self._watched, service))
        executor = SingleThreadedExecutor(context=self.context)
        executor.add_node(self.node)
        try:
            self.wait(client.service_is_ready, f"the service {service}")
            answer = client.call_async(kind.Request(**fields))

            def answered() -> bool:
                executor.spin_once(timeout_sec=0.1)
                return answer.done()

            self.wait(answered, f"an answer from {service}")
            return answer.result()
        finally:
            executor.remove_node(self.node)
            self.node.destroy_client(client)

    def diagnostics(self) -> dict[str, Any]:
        """The node's next report: its values as text, and each part's status by the part's name."""

        def ours() -> list[Any]:
            statuses = (status for array, _ in self._diagnostics.take() for status in array.status)
            return [item for item in statuses if f"/{item.name}".startswith(f"{self._watched}: ")]

        ours()  # those are old
        statuses = self.wait(ours, "the node's diagnostics")
        values = {item.key: item.value for status in statuses for item in status.values}
        return values | {status.name.partition(": ")[2]: status for status in statuses}
