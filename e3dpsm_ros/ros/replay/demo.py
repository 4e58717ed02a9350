"""A recording through the real node, as a driver would send it."""

from collections.abc import Iterator
from dataclasses import asdict

from e3dpsm_ros.events import Recording
from e3dpsm_ros.events.messages import EVENT_ARRAY, serialize_event_array
from e3dpsm_ros.ros.replay.isolation import private_graph
from e3dpsm_ros.ros.replay.peer import Peer, to_pose
from e3dpsm_ros.ros.replay.play import Played, Timed, play
from e3dpsm_ros.ros.replay.process import NodeProcess
from e3dpsm_ros.tracking import Pose, TrackerSettings

MESSAGE_NS = 2_000_000


def replay_recording(recording: Recording, settings: TrackerSettings) -> tuple[list[Pose], Played]:
    """Play a short recording in real time as dvs_msgs/EventArray, and return the node's poses."""
    messages = list(_as_event_arrays(recording))  # now, so that reading does not disturb the pace
    poses: list[Pose] = []
    with private_graph(), NodeProcess(asdict(settings)) as node, Peer(check=node.check) as peer:
        if recording.camera_info:
            peer.send_camera_info(recording.camera_info)
        publisher = peer.advertise(EVENT_ARRAY)
        peer.connect(publisher)
        peer.diagnostics()  # a second, in which the lens arrives
        played = play(peer, publisher, messages, lambda message: poses.append(to_pose(message)))
    return poses, played


def _as_event_arrays(recording: Recording) -> Iterator[Timed]:
    for batch in filter(len, recording):
        for piece in batch.every(MESSAGE_NS):
            yield Timed(serialize_event_array(piece, recording.size), int(piece.t_ns[-1]))
