"""Latency under a twofold overload, with the timestamps of each middleware, on a simulated clock.

The pipeline, its tracker and its diagnostics are real. Time passes only when the pipeline waits or
publishes a pose, so the results do not depend on the machine.
"""

from collections import deque
from types import SimpleNamespace

import numpy as np
import pytest
from rclpy.impl.implementation_singleton import rclpy_implementation
from ros.rig import EVENT_ARRAY, SIZE, Peer, every
from toy_models import MS, patch

from e3dpsm_ros.events.messages import serialize_event_array
from e3dpsm_ros.ros import diagnostics, inputs, pipeline
from e3dpsm_ros.ros.settings import NodeSettings
from e3dpsm_ros.ros.stamps import Stamps
from e3dpsm_ros.ros.trackers import Trackers
from e3dpsm_ros.tracking import TrackerSettings

EPOCH_S = 1_800_000_000
START_S, END_S = 1.0, 3.0
POSE_PERIOD_S = 0.01


class SimulatedTransport:
    """Replaces the middleware's queue, the clock and the outputs. Event time is steady time."""

    def __init__(self, received_timestamp, publisher_offset_s, pose_cost_s, message_ms=2):
        self._received_timestamp, self._publisher_offset_s = received_timestamp, publisher_offset_s
        self._pose_cost_s = pose_cost_s
        batches = every(patch(1000 * START_S, 1000 * END_S, per_ms=20), ms=message_ms)
        self._send_times_ns = np.array([batch.t_ns[-1] for batch in batches])
        self._messages = deque(
            (batch.t_ns[-1] / 1e9, serialize_event_array(batch, SIZE)) for batch in batches
        )
        self.now_s = START_S
        self.true_latencies_s = []
        self.pipeline = None

    def take_message(self, *_):
        self.now_s += 1e-5
        if not self._messages or self._messages[0][0] > self.now_s:
            return None
        sent_s, data = self._messages.popleft()
        received_s = {"arrival": sent_s, "take": self.now_s, "zero": -EPOCH_S}
        return data, {
            "source_timestamp": round(1e9 * (EPOCH_S + sent_s + self._publisher_offset_s(sent_s))),
            "received_timestamp": round(1e9 * (EPOCH_S + received_s[self._received_timestamp])),
        }

    def wait(self, timeout_s):
        self.pipeline._stopping = not self._messages
        if self._messages:
            self.now_s = max(self.now_s, min(self._messages[0][0], self.now_s + timeout_s))

    def publish(self, pose, stamp_ns):
        if pose.t_ns:
            self.now_s += self._pose_cost_s
            sent_ns = self._send_times_ns[self._send_times_ns.searchsorted(pose.t_ns)]
            self.true_latencies_s.append(self.now_s - sent_ns / (1000 * MS))


@pytest.fixture
def run_pipeline(graph, toy, monkeypatch):
    def run(transport):
        """Return the median and the 99th percentile of the true latency in ms, and diagnostics."""
        clock = SimpleNamespace(
            monotonic=lambda: transport.now_s,
            time_ns=lambda: round(1e9 * (EPOCH_S + transport.now_s)),
        )
        outputs = SimpleNamespace(
            publish=transport.publish, mount=lambda *_: None, draw=lambda *_: None
        )
        trackers = Trackers(TrackerSettings(model=str(toy), calibration="ee3d", device="cpu"))
        with Peer("/replay") as peer:
            peer.advertise(EVENT_ARRAY)
            peer.wait(lambda: peer.node.count_publishers("/events"), "the publisher")
            reporter = diagnostics.Diagnostics(peer.node)
            with monkeypatch.context() as patches:
                for module in (inputs, pipeline):
                    patches.setattr(module, "time", clock)
                patches.setattr(inputs.EventInput, "wait", transport.wait)
                subscription_class = rclpy_implementation.Subscription
                patches.setattr(subscription_class, "take_message", transport.take_message)
                transport.pipeline = pipeline.Pipeline(
                    peer.node, NodeSettings(), trackers, outputs, Stamps("auto")
                )
                transport.pipeline.run()

            # Peer.diagnostics discards earlier reports, and calls this while it waits for one.
            peer._check = lambda: reporter.report(transport.pipeline)
            report = peer.diagnostics()
        return np.percentile(1e3 * np.array(transport.true_latencies_s), [50, 99]), report

    return run


def assert_latency_is_reported(true_ms, report, tolerance_ms):
    reported_ms = [float(report[f"latency_{name}_ms"]) for name in ("median", "p99")]
    assert reported_ms == pytest.approx(true_ms, abs=tolerance_ms)


@pytest.mark.parametrize(
    ("received_timestamp", "publisher_offset_s", "message_ms"),
    [
        pytest.param("arrival", lambda _: 0, 2, id="Fast DDS"),
        pytest.param("take", lambda _: 0, 2, id="Cyclone DDS"),
        pytest.param("zero", lambda _: 3600, 20, id="Humble, long messages, clock ahead"),
        pytest.param("take", lambda t_s: -3600 * (t_s > 2), 2, id="publisher clock steps back"),
    ],
)
def test_twofold_overload_keeps_latency_under_100_ms_and_reports_it(
    run_pipeline, received_timestamp, publisher_offset_s, message_ms
):
    transport = SimulatedTransport(
        received_timestamp, publisher_offset_s, 2 * POSE_PERIOD_S, message_ms
    )
    true_ms, report = run_pipeline(transport)

    assert max(transport.true_latencies_s) < 0.1
    assert_latency_is_reported(true_ms, report, tolerance_ms=5)
    dropped_count, tracked_count = int(report["messages_dropped"]), int(report["messages"])
    assert dropped_count + tracked_count == 1000 * (END_S - START_S) / message_ms
    assert dropped_count > 0.8 * tracked_count
    assert len(transport.true_latencies_s) >= 0.95 * (END_S - START_S) / (2 * POSE_PERIOD_S)


def test_drifting_publisher_clock_causes_no_drop_and_no_reported_latency(run_pipeline):
    transport = SimulatedTransport("take", lambda t_s: -60 - 5e-4 * t_s, POSE_PERIOD_S / 10)
    true_ms, report = run_pipeline(transport)

    assert report["messages_dropped"] == "0"
    assert_latency_is_reported(true_ms, report, tolerance_ms=0.5)
