"""Publish a pose. The messages are built once and filled again, which halves the cost."""

import array
import importlib.util
import time
from typing import Any

from geometry_msgs.msg import TransformStamped
from rclpy.duration import Duration
from rclpy.node import Node
from rclpy.qos_overriding_options import QoSOverridingOptions
from sensor_msgs.msg import Image
from std_msgs.msg import Header
from tf2_ros import TransformBroadcaster
from visualization_msgs.msg import MarkerArray

from e3dpsm_ros.drawing import draw_view
from e3dpsm_ros.events.messages import split_stamp
from e3dpsm_ros.msg import Skeleton
from e3dpsm_ros.ros.frames import FRAMES, HEAD_AXES, PARENT, body_frames
from e3dpsm_ros.ros.markers import SkeletonMarkers
from e3dpsm_ros.ros.settings import NodeSettings
from e3dpsm_ros.tracking import TRUSTED, Pose, Tracker

FAREWELL_S = 0.3


class Outputs:
    """Every topic that tells of the wearer. Use it from one thread at a time."""

    def __init__(self, node: Node, settings: NodeSettings) -> None:
        self._node, self.settings = node, settings
        self._skeleton = Skeleton(body_id=settings.body_id)
        header = self._skeleton.header
        header.frame_id = settings.optical_frame
        self._markers = SkeletonMarkers(self._skeleton)
        names = {name: f"{name}_{settings.body_id}" for name in FRAMES}
        self._transforms = [
            TransformStamped(
                header=Header(
                    stamp=header.stamp, frame_id=names.get(PARENT[name], header.frame_id)
                ),
                child_frame_id=names[name],
            )
            for name in FRAMES
        ]
        self._head_axes = HEAD_AXES
        self._markers_shown = False
        self._markers_due_s = self._image_due_s = 0.0

        self._skeleton_topic = self._advertise(Skeleton, "~/skeleton", 100)
        self._marker_topic = self._advertise(MarkerArray, "~/markers", 10)
        self._image_topic = self._advertise(Image, "~/debug_image", 1)
        self._broadcaster = TransformBroadcaster(node)
        self._bodies = None
        if importlib.util.find_spec("hri_msgs"):
            from e3dpsm_ros.ros.tracked_bodies import TrackedBodies

            self._bodies = TrackedBodies(node, settings.body_id)

    def _advertise(self, kind: type, topic: str, depth: int) -> Any:
        overrides = QoSOverridingOptions.with_default_policies()
        return self._node.create_publisher(kind, topic, depth, qos_overriding_options=overrides)

    def close(self) -> None:
        publishers = [self._skeleton_topic, self._marker_topic, self._image_topic]
        publishers.append(self._broadcaster.pub_tf)
        if self._bodies:
            self._bodies.unsubscribe()
            publishers.append(self._bodies.publisher)
        for publisher in publishers:
            # The last LOST and the deletion of the markers must not go down with their publisher.
            publisher.wait_for_all_acked(Duration(seconds=FAREWELL_S))
            self._node.destroy_publisher(publisher)

    def mount(self, tracker: Tracker) -> None:
        """Take the head's orientation from the way that this tracker's camera is mounted."""
        self._head_axes = tracker.remap.to_camera(HEAD_AXES)

    def publish(self, pose: Pose, stamp_ns: int) -> None:
        """The skeleton whatever its status; TF and markers only if it may be trusted."""
        skeleton, stamp = self._skeleton, self._skeleton.header.stamp
        stamp.sec, stamp.nanosec = split_stamp(stamp_ns)
        new_status = skeleton.status != pose.status
        skeleton.event_time_ns, skeleton.status = int(pose.t_ns), int(pose.status)
        # tolist gives Python floats: rclpy silently turns any other number into garbage.
        for point, values in zip(skeleton.position, pose.joints.tolist(), strict=True):
            point.x, point.y, point.z = values
        for sigma, values in zip(skeleton.sigma, pose.sigma.tolist(), strict=True):
            sigma.x, sigma.y, sigma.z = values
        self._skeleton_topic.publish(skeleton)

        now_s, trusted = time.monotonic(), pose.status in TRUSTED
        if trusted:
            self._broadcast(pose)
            if new_status or now_s >= self._markers_due_s:
                self._show_markers(now_s)
        elif self._markers_shown:
            self._markers_shown = False
            self._marker_topic.publish(self._markers.deleted())
        if self._bodies:
            self._bodies.publish(trusted, stamp, now_s)

    def draw(self, tracker: Tracker, pose: Pose) -> None:
        """The debug image for the pose just published, if anyone is looking."""
        if (now_s := time.monotonic()) < self._image_due_s:
            return
        self._image_due_s = self._next_due_s(self._image_due_s, now_s)
        if self._image_topic.get_subscription_count():
            picture = draw_view(tracker.surface, tracker.remap.to_model(pose.joints), pose.status)
            height, width, _ = picture.shape
            image = Image(height=height, width=width, encoding="rgb8", step=3 * width)
            # Given anything but an array, rclpy checks each byte in Python.
            image.header, image.data = self._skeleton.header, array.array("B", picture.tobytes())
            self._image_topic.publish(image)

    def _broadcast(self, pose: Pose) -> None:
        translations, rotations = body_frames(pose.joints, self._head_axes)
        for message, shift, turn in zip(self._transforms, translations, rotations, strict=True):
            translation, rotation = message.transform.translation, message.transform.rotation
            translation.x, translation.y, translation.z = shift
            rotation.x, rotation.y, rotation.z, rotation.w = turn
        self._broadcaster.sendTransform(self._transforms)

    def _show_markers(self, now_s: float) -> None:
        self._markers_due_s = self._next_due_s(self._markers_due_s, now_s)
        if self._marker_topic.get_subscription_count():
            self._markers_shown = True
            self._marker_topic.publish(self._markers.shown(self.settings.marker_lifetime_s))

    def _next_due_s(self, due_s: float, now_s: float) -> float:
        """Keep to the beat, since poses seldom fall on it; but do not make up for a pause."""
        period_s = 1 / self.settings.display_rate_hz
        return (due_s if 0 <= now_s - due_s < period_s else now_s) + period_s
