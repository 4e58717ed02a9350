"""/diagnostics and the log: how the node is doing, and what to do when nothing comes out."""

import time
from collections.abc import Collection
from dataclasses import asdict, replace
from typing import Any

from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue
from rclpy.node import Node

from e3dpsm_ros.camera.choice import REMEDY
from e3dpsm_ros.ros.pipeline import Pipeline
from e3dpsm_ros.ros.tally import Tally
from e3dpsm_ros.tracking import Status

PERIOD_S = 1.0
REPEAT_S = 10.0  # a cause that comes and goes is logged no more often
OK, WARN, ERROR = DiagnosticStatus.OK, DiagnosticStatus.WARN, DiagnosticStatus.ERROR

Summary = tuple[bytes, str]


class Diagnostics:
    """Reports two parts, `events` and `tracking`. A cause is logged once, when it appears."""

    def __init__(self, node: Node) -> None:
        self._node = node
        self._publisher = node.create_publisher(DiagnosticArray, "/diagnostics", 10)
        self._logged_s: dict[str, float] = {}  # when each cause was last seen
        self.restart()

    def restart(self) -> None:
        """Count from zero, as a new pipeline does."""
        self._before, self._before_s = Tally(), time.monotonic()

    def report_idle(self, failure: str) -> None:
        """Say that the node is not active, and why if a transition failed."""
        name = self._node.get_fully_qualified_name()
        remedy = f"not active; run `ros2 lifecycle set {name} configure`, then activate"
        self._publish({"tracking": ((ERROR, failure) if failure else (WARN, remedy), {})})

    def report(self, pipeline: Pipeline) -> None:
        with pipeline.lock:
            now_s, tally = time.monotonic(), pipeline.tally
            seconds = now_s - self._before_s
            events = _events_summary(pipeline, self._before)
            parts = {
                "events": (events, _events_values(pipeline, self._before, seconds)),
                "tracking": (
                    _tracking_summary(pipeline, events),
                    _tracking_values(pipeline, self._before, seconds),
                ),
            }
            self._before, self._before_s = replace(tally), now_s
        self._publish(parts)

    def log(self, level: bytes, text: str) -> None:
        now_s = time.monotonic()
        self._logged_s = {key: at for key, at in self._logged_s.items() if now_s - at < REPEAT_S}
        if text not in self._logged_s:
            # rclpy ties a severity to the line that logs.
            if level == ERROR:
                self._node.get_logger().error(text)
            elif level == WARN:
                self._node.get_logger().warning(text)
            else:
                self._node.get_logger().info(text)
        self._logged_s[text] = now_s

    def _publish(self, parts: dict[str, tuple[Summary, dict[str, Any]]]) -> None:
        message = DiagnosticArray()
        message.header.stamp = self._node.get_clock().now().to_msg()
        name = self._node.get_fully_qualified_name().lstrip("/")
        for part, ((level, text), values) in parts.items():
            self.log(level, text)
            status = DiagnosticStatus(
                level=level, name=f"{name}: {part}", message=text, hardware_id="none"
            )
            status.values = [KeyValue(key=key, value=str(value)) for key, value in values.items()]
            message.status.append(status)
        self._publisher.publish(message)


def _events_summary(pipeline: Pipeline, before: Tally) -> Summary:
    tally = pipeline.tally
    if tally.messages_interleaved > before.messages_interleaved:
        names = pipeline.interleaving.driver_names
        return ERROR, (
            f"{len(names)} drivers publish on {pipeline.events.topic} ({', '.join(names)}), so its "
            "messages are discarded; stop all but one, or give each its own topic"
        )
    if tally.messages_malformed > before.messages_malformed:
        return WARN, f"malformed messages are dropped: {tally.last_malformed}"
    if tally.messages_dropped > before.messages_dropped:
        return WARN, (
            "overloaded, so old messages are dropped; lower rate_hz, or the camera's sensitivity"
        )
    if tally.messages_lost > before.messages_lost:
        return WARN, "messages are lost on their way here; see 'Lost messages' in docs/node.md"
    if tally.restarts > before.restarts:
        return WARN, "event time jumped, as when a bag loops or a driver restarts; starting afresh"
    if pipeline.silent:
        return WARN, pipeline.events.why_silent()
    return OK, f"receiving {pipeline.events.type_name} on {pipeline.events.topic}"


def _tracking_summary(pipeline: Pipeline, events_summary: Summary) -> Summary:
    trackers, status = pipeline.trackers, pipeline.latest.status
    if events_summary[0] == ERROR:
        return events_summary
    if pipeline.silent:
        return WARN, pipeline.events.why_silent()
    if pipeline.camera and pipeline.awaiting_lens:
        topic = pipeline.camera.topic
        return ERROR, f"the lens is unknown, since nothing has come on {topic}; {REMEDY}"
    if trackers.tracker is None:
        return (ERROR, trackers.problem) if trackers.problem else (WARN, events_summary[1])
    if status == Status.TRACKING:
        if trackers.backend.cuda_failed:
            return WARN, f"TRACKING, but on the {trackers.backend.description}"
        return OK, "TRACKING"
    reason = trackers.tracker.reason if pipeline.latest.t_ns else "the messages hold too few events"
    return WARN if status == Status.LOST else OK, f"{status.name}: {reason}"


def _events_values(pipeline: Pipeline, before: Tally, seconds: float) -> dict[str, Any]:
    tally, tracker = pipeline.tally, pipeline.trackers.tracker
    values = {
        "topic": pipeline.events.topic,
        "type": pipeline.events.type_name,
        "encoding": pipeline.encoding,
        "reliability": pipeline.events.reliability,
        "size": "x".join(map(str, pipeline.trackers.size or ())),
        "event_rate_hz": round((tally.events_received - before.events_received) / seconds),
        "message_rate_hz": round((tally.messages - before.messages) / seconds),
        **{key: value for key, value in vars(tally).items() if isinstance(value, int)},
    }
    if pipeline.stamps.offset_ns is not None:
        values["clock_offset_s"] = f"{pipeline.stamps.offset_ns / 1e9:.6f}"
    if tracker:
        values["flicker_hz"] = tracker.flicker_hz
        values["hot_pixels"] = len(tracker.hot_pixels.pixels)
        values["busiest_pixel"] = "{}, {}".format(*tracker.hot_pixels.busiest)
        values["busiest_pixel_rate_hz"] = round(tracker.hot_pixels.busiest_rate_hz)
    return values


def _tracking_values(pipeline: Pipeline, before: Tally, seconds: float) -> dict[str, Any]:
    tally, tracker = pipeline.tally, pipeline.trackers.tracker
    counters = asdict(tracker.counters) if tracker else {}
    counters.pop("events", None)  # the other part has it, across trackers
    return {
        "status": pipeline.latest.status.name,
        "model": pipeline.trackers.backend.model_name,
        "model_reason": pipeline.trackers.model_reason,
        "back_end": pipeline.trackers.backend.description,
        "pose_rate_hz": f"{(tally.poses - before.poses) / seconds:.1f}",
        **_spread("latency", tally.latency_s),
        **_spread("publishing", tally.publishing_s),
        **counters,
    }


def _spread(name: str, seconds: Collection[float]) -> dict[str, str]:
    ordered = sorted(seconds)
    shares = {"median": 0.5, "p99": 0.99} if ordered else {}
    return {
        f"{name}_{label}_ms": f"{1e3 * ordered[int(share * len(ordered))]:.2f}"
        for label, share in shares.items()
    }
