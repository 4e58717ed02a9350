"""The events of one topic of a ROS bag."""

from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

from e3dpsm_ros.errors import InputError
from e3dpsm_ros.events.bags import Bag
from e3dpsm_ros.events.batch import EventBatch
from e3dpsm_ros.events.messages import (
    EventMessage,
    MessageDecoder,
    camera_info_fields,
    camera_info_topic,
    is_event_type,
)
from e3dpsm_ros.events.reading import BATCH_EVENTS, Reading, Source

# How many messages may be malformed before we give up on a topic's start.
_PATIENCE = 100


class BagSource(Source):
    topic: str

    def __init__(self, path: Path, topic: str | None) -> None:
        self._bag = Bag(path)
        self.topic = self._choose(topic)
        first = self._first_message(self.topic)
        if first is None:
            raise InputError(f"{path} holds no messages on {self.topic!r}")
        self.size = first.size
        self.format = f"a ROS {1 if self._bag.ros1 else 2} bag ({first.encoding})"

    def batches(self, reading: Reading) -> Iterator[EventBatch]:
        decoder = self._decoder(self.topic)
        pending: list[EventBatch] = []
        count = 0
        for _, data in self._bag.messages(self.topic, reading):
            try:
                message = decoder.decode(data)
            except InputError:
                reading.losses["malformed messages"] += 1
                continue
            if message.lost_messages:
                reading.losses["lost messages"] += message.lost_messages
            if message.outside_events:
                reading.losses["events outside the sensor"] += message.outside_events
            if not len(message.events):
                continue
            if self.size and message.size not in (self.size, None):
                reading.losses["messages from a sensor of another size"] += 1
                continue
            pending.append(message.events)
            count += len(message.events)
            if count >= BATCH_EVENTS or len(pending) >= 256:
                yield EventBatch.concatenate(pending)
                pending, count = [], 0
        yield EventBatch.concatenate(pending)

    def camera_info(self) -> dict[str, Any] | None:
        topic = camera_info_topic(self.topic)  # the bag may well hold those of other cameras
        if self._bag.topics.get(topic) != "sensor_msgs/msg/CameraInfo":
            return None
        for _, info in self._bag.read(topic):
            return camera_info_fields(info, self._bag.ros1)
        return None

    def _decoder(self, topic: str) -> MessageDecoder:
        return MessageDecoder(self._bag.topics[topic], self._bag.ros1)

    def _first_message(self, topic: str) -> EventMessage | None:
        failure = None
        for _, data in islice(self._bag.messages(topic), _PATIENCE):
            try:
                return self._decoder(topic).decode(data)
            except InputError as error:
                failure = failure or error
        if failure:
            raise InputError(f"{self._bag.path}, {topic!r}: {failure}") from failure
        return None

    def _choose(self, wanted: str | None) -> str:
        path, topics = self._bag.path, self._bag.topics
        candidates = [name for name, type_name in topics.items() if is_event_type(type_name)]
        if not candidates:
            found = ", ".join(map(repr, topics)) or "no topics"
            raise InputError(f"{path} has no EventArray or EventPacket topic; it has {found}")
        listing = ", ".join(map(repr, candidates))
        if wanted is not None:
            for name in candidates:
                if name.lstrip("/") == wanted.lstrip("/"):
                    return name
            raise InputError(f"{path} has no event topic {wanted!r}; choose from {listing}")
        if len(candidates) > 1:
            candidates = [name for name in candidates if self._may_have_pixels(name)] or candidates
        if len(candidates) > 1:
            raise InputError(f"{path} has several event topics; choose with --topic: {listing}")
        return candidates[0]

    def _may_have_pixels(self, topic: str) -> bool:
        try:
            first = self._first_message(topic)
        except InputError:
            return True  # it could be the one that the user means, so they must say
        return first is not None and first.encoding != "trigger"
