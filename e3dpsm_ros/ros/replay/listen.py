"""Collect the node's poses while `ros2 bag play` plays."""

from typing import Any, NamedTuple

from rcl_interfaces.srv import GetParameters
from rosbag2_interfaces.srv import Resume

from e3dpsm_ros.ros.replay.peer import Peer, stamp_ns, to_pose
from e3dpsm_ros.tracking import Pose, TrackerSettings


class Heard(NamedTuple):
    """What the node made of a bag."""

    poses: list[Pose]
    age_ms: list[float]  # of each, when the node published it
    diagnostics: dict[str, Any]
    camera: TrackerSettings  # the node's calibration and mounting


def listen_to_replay(node_name: str, topic: str) -> Heard:
    """Start a paused player of `topic`, and listen until it has gone and the node has finished."""
    poses: list[Pose] = []
    age_ms: list[float] = []
    with Peer(node_name) as peer:

        def heard() -> list:
            return list(peer.skeletons.take())

        peer.wait(heard, f"{node_name} to start")
        resume_player(peer)
        while True:
            playing = peer.node.count_publishers(topic)
            for skeleton, info in peer.wait(heard, f"the status of {node_name}"):
                if skeleton.event_time_ns:
                    poses.append(to_pose(skeleton))
                    age_ms.append((info["source_timestamp"] - stamp_ns(skeleton)) / 1e6)
            if not playing and not skeleton.event_time_ns:
                return Heard(poses, age_ms, peer.diagnostics(), _camera(peer))


def resume_player(peer: Peer) -> None:
    """Resume once the node has subscribed. No fixed delay would do: discovery can take seconds."""
    peer.wait(lambda: peer.diagnostics().get("type"), "the node to find the player's events")
    peer.diagnostics()  # a second, in which the player learns of the subscription
    peer.call(Resume, "/rosbag2_player/resume")


def _camera(peer: Peer) -> TrackerSettings:
    names = ["calibration", "orientation", "mirrored"]
    lens, side, mirrored = peer.call(GetParameters, "get_parameters", names=names).values
    return TrackerSettings(
        calibration=lens.string_value, orientation=side.string_value, mirrored=mirrored.bool_value
    )
