"""Play messages into the node in real time, and time what comes back."""

import time
from array import array
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from e3dpsm_ros.msg import Skeleton
from e3dpsm_ros.ros.replay.peer import Peer

LISTEN_S = 0.05


class Timed(NamedTuple):
    """A serialized message, and the time of its last event."""

    data: bytes
    last_ns: int


@dataclass(frozen=True)
class Played:
    """What became of a run of messages."""

    messages: int
    seconds: float  # from the first one to the last
    latency_ms: np.ndarray  # for each pose, from sending its window's last message to its sending
    diagnostics: dict[str, Any]  # the node's, once it had finished

    @property
    def pose_rate_hz(self) -> float:
        return len(self.latency_ms) / self.seconds

    @property
    def messages_missed(self) -> int:
        """Those that were not tracked, for whatever reason."""
        return self.messages - int(self.diagnostics["messages"])


def play(
    peer: Peer,
    publisher: Any,
    messages: Iterable[Timed],
    on_pose: Callable[[Skeleton], None],
    speed: float = 1.0,
) -> Played:
    """Send each message when its last event is due. Event time must not fall."""
    last_ns, sent_ns, pose_ns, posed_ns = (array("q") for _ in range(4))

    def listen() -> bool:
        """Take the poses. Returns whether the node has since reported that none is coming."""
        silent = False
        for skeleton, info in peer.skeletons.take():
            if skeleton.event_time_ns:
                pose_ns.append(skeleton.event_time_ns)
                posed_ns.append(info["source_timestamp"])
                on_pose(skeleton)
            silent = not skeleton.event_time_ns and info["source_timestamp"] > sent_ns[-1]
        return silent

    start_s = listened_s = 0.0
    for message in messages:
        if last_ns:
            due_s = start_s + (message.last_ns - last_ns[0]) / 1e9 / speed
            time.sleep(max(0.0, due_s - time.monotonic()))
        else:
            start_s = time.monotonic()
        last_ns.append(message.last_ns)
        sent_ns.append(time.time_ns())
        publisher.publish(message.data)
        if time.monotonic() - listened_s > LISTEN_S:
            listened_s = time.monotonic()
            listen()
    seconds = time.monotonic() - start_s
    peer.wait(listen, "the node to finish")
    diagnostics = peer.diagnostics()
    listen()

    # A window is closed by the first event at or after its end.
    closing = np.searchsorted(last_ns, pose_ns).clip(max=len(last_ns) - 1)
    latency_ms = (np.array(posed_ns) - np.array(sent_ns)[closing]) / 1e6
    return Played(len(sent_ns), seconds, latency_ms, diagnostics)
