"""Made-up event streams of a given rate, as batches and as serialized messages."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from e3dpsm_ros.camera import EE3D
from e3dpsm_ros.errors import InputError
from e3dpsm_ros.events import EventBatch
from e3dpsm_ros.events.encodings import ENCODERS
from e3dpsm_ros.events.messages import (
    EVENT_ARRAY,
    EVENT_PACKET,
    serialize_event_array,
    serialize_event_packet,
)

UNPACKED = "EventArray"
ENCODINGS = (UNPACKED, *ENCODERS)


def message_type(encoding: str) -> str:
    """The ROS type of the messages in one of ENCODINGS."""
    return EVENT_ARRAY if encoding == UNPACKED else EVENT_PACKET


def serialize(batch: EventBatch, size: tuple[int, int], encoding: str, seq: int) -> bytes:
    """A message in one of ENCODINGS."""
    if encoding == UNPACKED:
        return serialize_event_array(batch, size)
    return serialize_event_packet(batch, size, encoding, seq=seq)


def flickering(batch: EventBatch) -> EventBatch:
    """The same events, but with every other one following a lamp at 100 Hz."""
    polarity = batch.polarity.copy()
    polarity[::2] = batch.t_ns[::2] // 5_000_000 % 2
    return replace(batch, polarity=polarity)


@dataclass(frozen=True)
class Load:
    """Events at random pixels of the paper's camera: the worst case for caches and encodings."""

    events_per_s: float = 1e6
    events_per_message: int = 10_000
    encoding: str = UNPACKED
    flicker: bool = False

    def __post_init__(self) -> None:
        if not 1e4 <= self.events_per_s <= 1e8:
            raise InputError(f"the event rate is {self.events_per_s:g}; choose from 1e4 to 1e8")
        largest = min(1_000_000, int(self.events_per_s))
        if not 10 <= self.events_per_message <= largest:
            raise InputError(
                f"the message size is {self.events_per_message}; choose from 10 to {largest}"
            )

    def __str__(self) -> str:
        rate = f"{self.events_per_s / 1e6:g} M events/s"
        return (
            f"{self.encoding}, {rate}, {self.events_per_message:,} a message"
            + ", flicker" * self.flicker
        )

    @property
    def type_name(self) -> str:
        """The ROS type of its messages."""
        return message_type(self.encoding)

    def batches(self, seconds: float) -> Iterator[EventBatch]:
        """A batch for each message."""
        rng, count = np.random.default_rng(0), self.events_per_message
        for first in range(0, round(seconds * self.events_per_s), count):
            t_us = (np.arange(first, first + count) * (1e6 / self.events_per_s)).astype(np.int64)
            x, y = (rng.integers(side, size=count, dtype=np.uint16) for side in EE3D.size)
            batch = EventBatch(t_us * 1000, x, y, rng.integers(2, size=count, dtype=np.uint8))
            yield flickering(batch) if self.flicker else batch

    def messages(self, seconds: float) -> Iterator[bytes]:
        """Those batches as a driver would send them."""
        for seq, batch in enumerate(self.batches(seconds)):
            yield serialize(batch, EE3D.size, self.encoding, seq)
