"""The live node under a steady load from another process."""

import itertools
import time
from collections import Counter, deque
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from sensor_msgs.msg import Image
from tf2_msgs.msg import TFMessage
from visualization_msgs.msg import MarkerArray

from e3dpsm_ros.benchmark.load import ENCODINGS, UNPACKED, flickering, message_type, serialize
from e3dpsm_ros.errors import InputError
from e3dpsm_ros.events import EventBatch, open_recording
from e3dpsm_ros.recordings import DEMO_RECORDING
from e3dpsm_ros.ros.replay.isolation import private_graph
from e3dpsm_ros.ros.replay.peer import Peer
from e3dpsm_ros.ros.replay.play import Timed, play
from e3dpsm_ros.ros.replay.process import NodeProcess
from e3dpsm_ros.tracking import Status
from e3dpsm_ros.tracking.model_folder import LITE_MODEL
from e3dpsm_ros.tracking.settings import setting, validate

PREPARED_BYTES = 1 << 30  # serialized in advance, since some encoders are slower than the node
SETTLED_S = 60.0  # memory counts as growth after this long, or after half of a shorter run
OTHER_OUTPUTS = {
    TFMessage: "/tf",
    MarkerArray: "/pose_node/markers",
    Image: "/pose_node/debug_image",
}


@dataclass(frozen=True)
class LiveLoad:
    """What the publisher sends. A long run is a soak, and a high speed or rate_hz an overload."""

    events_per_s: float = setting(1e6, "Of event time; 0 measures an idle node", limits=(0, 1e8))
    events_per_message: int = setting(10_000, "The size of a message", limits=(1, 1_000_000))
    encoding: str = setting(UNPACKED, "Of the messages", choices=ENCODINGS)
    rate_hz: float = setting(100.0, "The node's poses per second of event time")
    seconds: float = setting(10.0, "How long to send", limits=(0.1, 86_400))
    speed: float = setting(1.0, "Seconds of event time per second", limits=(0.01, 100))
    reliable: bool = setting(False, "Whether the publisher is, unlike the packaged drivers")
    all_outputs: bool = setting(False, "Whether to subscribe to TF, markers and the debug image")
    flicker: bool = setting(False, "Whether half of the events follow a lamp")

    def __post_init__(self) -> None:
        validate(self)
        if self.events_per_s and self.messages < 2:
            raise InputError(
                "that load is less than two messages; send for longer, or smaller ones"
            )

    @property
    def messages(self) -> int:
        return round(self.events_per_s * self.seconds * self.speed / self.events_per_message)


def benchmark_node(
    load: LiveLoad,
    model: str | Path = LITE_MODEL,
    device: str = "cpu",
    scene: str | Path = DEMO_RECORDING,
) -> dict[str, float]:
    """Start a node and measure it. The events are those of `scene`, thinned or repeated."""
    messages = _prepared(_messages(load, scene)) if load.events_per_s else None
    parameters = {"calibration": "ee3d", "device": device, "rate_hz": load.rate_hz, "model": model}
    with private_graph(), NodeProcess(parameters) as node, Peer(check=node.check) as peer:
        if load.all_outputs:
            for kind, topic in OTHER_OUTPUTS.items():
                peer.node.create_subscription(kind, topic, lambda _: None, 1, raw=True)
        figures = _loaded(load, messages, node, peer) if messages else _idle(load, node, peer)
        return {"ready_s": node.ready_s or 0.0, **figures}


def _idle(load: LiveLoad, node: NodeProcess, peer: Peer) -> dict[str, float]:
    peer.diagnostics()
    before_s = node.cpu_s()
    time.sleep(load.seconds)
    return {"cpu_cores": (node.cpu_s() - before_s) / load.seconds, "memory_mb": node.memory_mb()}


def _loaded(
    load: LiveLoad, messages: Iterator[Timed], node: NodeProcess, peer: Peer
) -> dict[str, float]:
    publisher = peer.advertise(message_type(load.encoding), reliable=load.reliable)
    peer.connect(publisher)
    statuses: Counter[int] = Counter()
    cpu_s: list[float] = []
    memory_mb: list[float] = []

    def measured() -> Iterator[Timed]:
        settled = round(load.messages * min(SETTLED_S / load.seconds, 0.5))
        cpu_s.append(node.cpu_s())
        for index, message in enumerate(messages):
            if index == settled:
                memory_mb.append(node.memory_mb())
            yield message
        cpu_s.append(node.cpu_s())
        memory_mb.append(node.memory_mb())

    played = play(
        peer, publisher, measured(), lambda pose: statuses.update([pose.status]), load.speed
    )
    if not statuses:
        raise InputError(f"the node gave no pose: {played.diagnostics['tracking'].message}")
    median, p99, worst = np.percentile(played.latency_ms, [50, 99, 100]).tolist()
    return {
        "sent_events_per_s": (played.messages - 1) * load.events_per_message / played.seconds,
        "messages_sent": played.messages,
        "messages_missed": played.messages_missed,
        "messages_dropped": int(played.diagnostics["messages_dropped"]),
        "pose_rate_hz": played.pose_rate_hz,
        # TF and markers go out only for these, so the cost is the full one only if this is near 1.
        "trusted_share": (statuses[Status.TRACKING] + statuses[Status.HOLDING]) / statuses.total(),
        "latency_median_ms": median,
        "latency_p99_ms": p99,
        "latency_max_ms": worst,
        "publishing_median_ms": float(played.diagnostics["publishing_median_ms"]),
        "publishing_p99_ms": float(played.diagnostics["publishing_p99_ms"]),
        "cpu_cores": (cpu_s[1] - cpu_s[0]) / played.seconds,
        "memory_mb": memory_mb[1],
        "memory_growth_mb": memory_mb[1] - memory_mb[0],
    }


def _messages(load: LiveLoad, scene: str | Path) -> Iterator[Timed]:
    """Evenly timed events, each at the pixel where the looped scene has one at that time."""
    recording = open_recording(scene)
    events = EventBatch.concatenate(list(recording))
    scene_ns = events.t_ns - events.t_ns[0]
    count = load.events_per_message
    shares = np.arange(count) / count
    span_ns = 1e9 * count / load.events_per_s
    offsets_ns = (shares * span_ns).astype(np.int64) // 1000 * 1000  # as cameras count, in us
    for seq in range(load.messages):
        start_ns = int(seq * span_ns) // 1000 * 1000
        looped_ns = start_ns % int(scene_ns[-1])
        first, last = scene_ns.searchsorted([looped_ns, looped_ns + int(span_ns)])
        which = (first + shares * (last - first)).astype(np.intp)
        t_ns = offsets_ns + (10**9 + start_ns)
        batch = EventBatch(t_ns, events.x[which], events.y[which], events.polarity[which])
        batch = flickering(batch) if load.flicker else batch
        yield Timed(serialize(batch, recording.size, load.encoding, seq), int(t_ns[-1]))


def _prepared(messages: Iterator[Timed]) -> Iterator[Timed]:
    ready: deque[Timed] = deque()
    size = 0
    while size < PREPARED_BYTES and (message := next(messages, None)):
        ready.append(message)
        size += len(message.data)
    return itertools.chain(ready, messages)
