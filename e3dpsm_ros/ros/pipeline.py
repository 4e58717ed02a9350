"""The node's working thread: take a message, decode it, track, publish."""

import math
import threading
import time
from dataclasses import replace
from typing import Any

import numpy as np
from rclpy.node import Node

from e3dpsm_ros.errors import InputError
from e3dpsm_ros.events.messages import EventMessage, MessageDecoder
from e3dpsm_ros.ros.backlog import Arrival, Backlog
from e3dpsm_ros.ros.inputs import CameraInfoInput, EventInput
from e3dpsm_ros.ros.interleaving import InterleavingDetector
from e3dpsm_ros.ros.outputs import Outputs
from e3dpsm_ros.ros.settings import NodeSettings
from e3dpsm_ros.ros.stamps import Now, Stamps
from e3dpsm_ros.ros.tally import Tally
from e3dpsm_ros.ros.trackers import Trackers
from e3dpsm_ros.skeleton import JOINTS
from e3dpsm_ros.tracking import Pose, Status, Tracker

TICK_S = 0.1  # between looks at the graph, and between reports while no pose comes
SEARCH_S = 0.05  # between looks while there is no driver: what it sends before then is lost
LENS_WAIT_S = 4.0  # events are kept for at least half of this while camera_info is awaited
NO_POSE = Pose(0, np.zeros((len(JOINTS), 3)), np.full((len(JOINTS), 3), np.nan), Status.LOST)


class Pipeline(threading.Thread):
    """Runs while the node is active. Other threads hold `lock` to touch anything in it."""

    def __init__(
        self,
        node: Node,
        settings: NodeSettings,
        trackers: Trackers,
        outputs: Outputs,
        stamps: Stamps,
    ) -> None:
        super().__init__(name="pipeline", daemon=True)
        self._node, self.settings, self.trackers = node, settings, trackers
        self._outputs, self.stamps = outputs, stamps
        self.lock = threading.Lock()
        self._warm, self._stopping = threading.Event(), False
        self.events = EventInput(node, settings.reliability, settings.queue_depth)
        self.camera = None if trackers.lens else CameraInfoInput(node, self.events.topic)
        self.interleaving = InterleavingDetector(self.events.list_drivers)
        self.tally = Tally()
        self.latest = NO_POSE
        self.encoding = ""
        self._backlog = Backlog()
        self._decoder: MessageDecoder | None = None
        self._tracker: Tracker | None = None  # that took the last message
        self._number: int | None = None  # of the last message that was tracked
        self._discarded = 0  # since then
        self._first_dropped_s = -math.inf  # the arrival time at which the latest drop began
        self._heard_s = self._tracked_s = self._posed_s = -math.inf
        self._tick_s = self._reported_s = -math.inf

    @property
    def silent(self) -> bool:
        """Whether messages have stopped coming."""
        return time.monotonic() - self._heard_s > self.settings.silence_s

    @property
    def awaiting_lens(self) -> bool:
        return self.camera is not None and self.camera.latest is None

    def start(self) -> None:
        """Start the thread, and wait for it to warm up."""
        super().start()
        self._warm.wait()

    def run(self) -> None:
        try:
            self.trackers.backend.warm_up()  # here, since CUDA graphs belong to a thread
            self.trackers.reset()
        finally:
            self._warm.set()
        while not self._stopping:
            if not self._backlog or self.awaiting_lens:
                self.events.wait(min(max(self._tick_s - time.monotonic(), 0.0), TICK_S))
            with self.lock:
                self._receive()
                if self._backlog and not self.awaiting_lens:
                    self._handle(self._backlog.pop())
                if time.monotonic() >= self._tick_s:
                    self._tick()

    def stop(self) -> None:
        """End the thread, and say that the wearer is no longer tracked."""
        self._stopping = True
        self.join()
        self.events.close()
        if self.camera:
            self.camera.close()
        self._report(replace(self.latest, status=Status.LOST))

    def _receive(self) -> None:
        for arrival in self.events.take():
            self._backlog.append(arrival)
            self._heard_s = arrival.at_s
        now_s = time.monotonic()
        oldest_s = now_s - self._backlog.age_s(now_s)
        if self.awaiting_lens:
            self._backlog.forgive(0.0)
            self.tally.messages_without_lens += self._backlog.trim(now_s, LENS_WAIT_S)
            self._backlog.forgive(math.inf)
        elif dropped := self._backlog.trim(now_s, self.settings.max_backlog_s):
            self.tally.messages_dropped += dropped
            self._first_dropped_s = oldest_s
            self._discarded += dropped

    def _handle(self, arrival: Arrival) -> None:
        assert self._decoder, "a message comes only from a subscription"
        try:
            message = self._decoder.decode(arrival.data)
        except InputError as error:
            self.tally.messages_malformed += 1
            self.tally.last_malformed = str(error)
            self._discarded += 1
            return
        if self.interleaving.update_detection(message, arrival.at_s):
            # The events of two cameras give a wrong pose, and cannot be separated.
            self.tally.messages_interleaved += 1
            self._tracker, self._number = None, None
            self.trackers.reset()
            return
        broken = self._count(arrival, message)
        before = self._tracker
        camera_info = self.camera.latest if self.camera else None
        self._tracker = tracker = self.trackers.choose(message.size, camera_info)
        if tracker is None:
            self.tally.messages_without_lens += 1
            return
        if tracker is not before:
            self._backlog.forgive(math.inf)  # the time that its tables took
            self.stamps.forget()
            self._outputs.mount(tracker)
        elif message.clock_break:
            self._restart()
        elif broken or arrival.at_s - self._tracked_s > self.settings.silence_s:
            # Stepping through the hole would give stale poses, and delay the fresh ones.
            tracker.skip()
        self.tally.messages += 1
        self._track(tracker, message, arrival, broken)
        self._tracked_s = arrival.at_s

    def _count(self, arrival: Arrival, message: EventMessage) -> bool:
        """Add a message to the tally. Returns whether some went missing on their way to it."""
        gap = max(0, arrival.number - self._number - 1) if arrival.number and self._number else 0
        discarded, self._discarded, self._number = self._discarded, 0, arrival.number
        lost_count = max(0, max(gap, message.lost_messages) - discarded)
        if lost_count and len(self.events.list_drivers()) > 1:
            gap = lost_count = 0  # each publisher has its own sequence numbers
        self.tally.messages_lost += lost_count
        self.tally.events_received += len(message.events)
        self.tally.events_outside += message.outside_events
        self.encoding = message.encoding
        # A gap in seq alone may be in the recording, and is then stepped through as it is offline.
        return bool(gap or discarded)

    def _track(
        self, tracker: Tracker, message: EventMessage, arrival: Arrival, follows_gap: bool
    ) -> None:
        jumps, previous_ns = tracker.counters.clock_jumps, tracker.now_ns
        poses = tracker.push(message.events)
        if tracker.counters.clock_jumps != jumps:
            self.tally.restarts += 1
            self.stamps.forget()
        if not poses:
            return
        now = self._now()
        self.stamps.observe(message, tracker.now_ns or 0, arrival.at_s, now)
        start_s = now.steady_s
        gap_end_ns = message.events.t_ns[0] if follows_gap and len(message.events) else 0
        for pose in poses:
            self._outputs.publish(pose, self.stamps.of_event(pose.t_ns))
            self._posed_s = time.monotonic()
            closed_s = arrival.at_s
            if previous_ns and previous_ns <= pose.t_ns < gap_end_ns:
                # The message that would have closed this window is missing, and was due earlier.
                event_times_ns = previous_ns, tracker.now_ns or 0
                due_s = np.interp(pose.t_ns, event_times_ns, (self._tracked_s, arrival.at_s))
                closed_s = max(float(due_s), self._first_dropped_s)
            self.tally.latency_s.append(self._posed_s - closed_s)
            self.tally.publishing_s.append(self._posed_s - start_s)
            start_s = self._posed_s
        self.tally.poses += len(poses)
        self.latest = poses[-1]
        self._outputs.draw(tracker, self.latest)

    def _restart(self) -> None:
        self.tally.restarts += 1
        self.trackers.reset()
        self.stamps.forget()

    def _tick(self) -> None:
        if self.events.poll():
            if self._decoder:
                self._restart()
            self._decoder, self._backlog = MessageDecoder(self.events.type_name), Backlog()
            self._number, self._discarded = None, 0
        if self.camera:
            self.camera.poll()
        now_s = time.monotonic()
        self._tick_s = now_s + (TICK_S if self.events.publishers else SEARCH_S)
        silence_s, tracker = self.settings.silence_s, self._tracker
        if now_s - self._posed_s <= silence_s or now_s - self._reported_s < TICK_S:
            return
        self._reported_s = now_s
        if tracker and now_s - self._tracked_s <= silence_s:
            # The camera is there, but sees too little to end a window.
            self._report(tracker.pose_in_silence(min(now_s - self._posed_s, 1e6)))
        else:
            self._report(replace(self.latest, status=Status.LOST))

    def _report(self, pose: Pose) -> None:
        """Publish a status that no window stands behind."""
        now = self._now()
        # Not later than the events that still wait, whose poses have to follow it.
        moment_s = now.steady_s - self._backlog.age_s(now.steady_s)
        self.latest = replace(pose, t_ns=0)
        self._outputs.publish(self.latest, self.stamps.of_moment(moment_s, now))

    def _now(self) -> Now:
        clock: Any = self._node.get_clock()
        # In this order, a pause between the two readings can only loosen a bound on the offset.
        steady_s = time.monotonic()
        return Now(clock.now().nanoseconds, steady_s, clock.ros_time_is_active)
