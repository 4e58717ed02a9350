"""A node under test, with a camera to feed it and an ear on each of its topics."""

import time
from contextlib import ExitStack
from itertools import count

import numpy as np
import rclpy
from rcl_interfaces.srv import SetParameters
from tf2_msgs.msg import TFMessage
from toy_models import MS, fade_out, patch
from visualization_msgs.msg import MarkerArray

from e3dpsm_ros.events.messages import (
    EVENT_ARRAY,
    EVENT_PACKET,
    serialize_event_array,
    serialize_event_packet,
)
from e3dpsm_ros.ros.replay.peer import Peer, Tap, stamp_ns, to_pose
from e3dpsm_ros.ros.replay.process import NodeProcess
from e3dpsm_ros.tracking import Status, Tracker

__all__ = ["EVENT_ARRAY", "EVENT_PACKET", "NodeProcess", "Peer", "stamp_ns", "to_pose"]

SIZE = (640, 480)


def every(batch, ms=5):
    """The batch cut into messages, as a driver would."""
    return list(batch.every(ms * MS))


def offline(model, batches, size=SIZE, calibration="ee3d", **settings):
    tracker = Tracker(size, calibration, model=model, **settings)
    return [pose for batch in batches for pose in tracker.push(batch)]


def assert_same_poses(skeletons, poses):
    live = [to_pose(skeleton) for skeleton in skeletons]
    assert [(pose.t_ns, pose.status) for pose in live] == [(p.t_ns, p.status) for p in poses]
    for name in ("joints", "sigma"):
        np.testing.assert_allclose(
            [getattr(pose, name) for pose in live], [getattr(p, name) for p in poses], atol=1e-6
        )


class Ear:
    """Everything that a topic has carried."""

    def __init__(self, tap):
        self._tap, self._heard = tap, []

    def __call__(self):
        self._heard += [message for message, _ in self._tap.take()]
        return self._heard


class Camera:
    """A driver. `encoding` is that of its packets, or None for an EventArray."""

    def __init__(self, peer, topic, encoding=None, size=SIZE, reliable=True, type_name=None):
        self._peer, self._encoding, self._size, self.seq = peer, encoding, size, count()
        type_name = type_name or (EVENT_PACKET if encoding else EVENT_ARRAY)
        self.publisher = peer.advertise(type_name, topic, reliable)

    def connected(self):
        self._peer.wait(self.publisher.get_subscription_count, "the node to subscribe")
        return self

    def serialize(self, batch, **header):
        if self._encoding:
            seq = next(self.seq)
            return serialize_event_packet(batch, self._size, self._encoding, seq=seq, **header)
        return serialize_event_array(batch, self._size, **header)

    def send(self, messages, pause_s=0.001):
        for message in messages:
            self.publisher.publish(
                message if isinstance(message, bytes) else self.serialize(message)
            )
            time.sleep(pause_s)

    def stop(self):
        self._peer.node.destroy_publisher(self.publisher)


class Rig(ExitStack):
    def __init__(self, parameters, remaps=()):
        super().__init__()
        self._arguments = parameters, remaps
        rules = dict(rule.split(":=") for rule in remaps)
        self.name = rules.get("__ns", "") + "/pose_node"
        self._topic = rules.get("events", rules.get("__ns", "") + "/events")
        self._next_ms = 1000

    def __enter__(self):
        with ExitStack() as stack:
            self.node = stack.enter_context(NodeProcess(*self._arguments))
            self.peer = stack.enter_context(Peer(self.name, self.node.check))
            self.skeletons = Ear(self.peer.skeletons)
            self.wait(self.skeletons, "the node's status")
            self.push(stack.pop_all())
        return self

    def wait(self, condition, what="a condition"):
        return self.peer.wait(condition, what)

    def listen(self, kind, topic):
        ear = Ear(Tap(self.peer.node, kind, topic))
        self.wait(lambda: self.peer.node.count_publishers(topic), topic)
        return ear

    def listen_to_tf(self):
        return self.listen(TFMessage, "/tf")

    def listen_to_markers(self):
        return self.listen(MarkerArray, f"{self.name}/markers")

    def camera(self, *arguments, **options):
        return Camera(self.peer, self._topic, *arguments, **options)

    def poses(self, at_least=0):
        """The skeletons that a window of events stands behind."""

        def made():
            return [skeleton for skeleton in self.skeletons() if skeleton.event_time_ns]

        self.wait(lambda: len(made()) >= at_least, f"{at_least} poses")
        return made()

    def feed_until(self, camera, condition, **look):
        """Send more of one unbroken scene, in about real time, until the condition holds."""

        def fed():
            camera.send(every(patch(self._next_ms, self._next_ms + 20, **look)), pause_s=0.0025)
            self._next_ms += 20
            return condition()

        return self.wait(fed)

    def track(self, camera, status=Status.TRACKING, **look):
        """Feed the node until a pose of these new events has the status, and return it."""
        start_ns = self._next_ms * MS

        def reached():
            fresh = (pose for pose in self.poses() if pose.event_time_ns > start_ns)
            return next((pose for pose in fresh if pose.status == status), None)

        return self.feed_until(camera, reached, **look)

    def hold(self, camera):
        """Fade the events out gradually, and return the HOLDING pose that follows."""
        start_ms, self._next_ms = self._next_ms, self._next_ms + 300
        camera.send(every(fade_out(patch(start_ms, self._next_ms))), pause_s=0.0025)
        return self.track(camera, Status.HOLDING, per_ms=0.1)

    def report(self, condition=bool):
        """The first diagnostics from now on that meet the condition."""
        return self.wait(lambda: condition(report := self.peer.diagnostics()) and report)

    def says(self, part, words):
        """Wait until that part of the diagnostics has these words, and the log too."""
        status = self.report(lambda report: words in report[part].message)[part]
        self.wait(lambda: words in "\n".join(self.node.log), f"{words!r} in the log")
        return status

    def set(self, name, value):
        parameter = rclpy.Parameter(name, value=value).to_parameter_msg()
        return self.peer.call(SetParameters, "set_parameters", parameters=[parameter]).results[0]
