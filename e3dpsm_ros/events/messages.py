"""Serialized ROS event messages to arrays and back, with no Python object per event.

There are two layouts after the common header, height and width: a list of events (dvs_msgs and its
look-alikes), and a packet of encoded bytes (event_camera_msgs).
"""

import struct
from typing import Any, NamedTuple

import numpy as np

from e3dpsm_ros.errors import InputError
from e3dpsm_ros.events.batch import MAX_SENSOR_SIDE, EventBatch
from e3dpsm_ros.events.encodings import ENCODERS, STATELESS_DECODERS
from e3dpsm_ros.events.evt3_stream import Evt3Packets

EVENT_ARRAY = "dvs_msgs/msg/EventArray"
EVENT_PACKET = "event_camera_msgs/msg/EventPacket"
# The package tells the layout: event_array_msgs calls its packet EventArray.
PACKET_PACKAGES = ("event_camera_msgs", "event_array_msgs")
MAX_PACKET_BYTES = 32 << 20
# A larger step in seq is a new sequence, not a loss.
MAX_LOST_MESSAGES = 1 << 24
_LITTLE_ENDIAN_CDR = b"\x00\x01\x00\x00"
_SECOND = 10**9


class EventMessage(NamedTuple):
    """One decoded message."""

    events: EventBatch
    stamp_ns: int
    frame_id: str
    size: tuple[int, int] | None  # (width, height), or None if the publisher left it at zero
    encoding: str  # a packet's own, or "array"
    lost_messages: int  # missing just before this one, by the sequence numbers
    clock_break: bool  # the publisher restarted or the bag looped: time does not carry on
    outside_events: int  # dropped for lying outside `size`


def is_event_type(type_name: str) -> bool:
    """Whether MessageDecoder reads this type, given as `package/msg/Name` or `package/Name`."""
    return type_name.endswith(("/EventArray", "/EventPacket"))


def camera_info_topic(events_topic: str) -> str:
    """Where an event camera's own CameraInfo is: beside its events."""
    return events_topic[: events_topic.rfind("/") + 1] + "camera_info"


def camera_info_fields(info: Any, ros1: bool = False) -> dict[str, Any]:
    """What a sensor_msgs/CameraInfo says about the lens."""
    d, k = (info.D, info.K) if ros1 else (info.d, info.k)
    return {
        "width": info.width,
        "height": info.height,
        "distortion_model": info.distortion_model,
        "d": d.tolist(),
        "k": k.tolist(),
    }


class MessageDecoder:
    """Decodes the messages of one topic, in the order of their arrival."""

    def __init__(self, type_name: str, ros1: bool = False) -> None:
        if not is_event_type(type_name):
            raise InputError(f"{type_name} holds no events; use an EventArray or EventPacket topic")
        self._type_name = type_name
        self._is_packet = type_name.partition("/")[0] in PACKET_PACKAGES
        self._ros1 = ros1
        self._seq: int | None = None
        self._evt3: Evt3Packets | None = None

    def decode(self, data: bytes) -> EventMessage:
        """Decode one serialized message. A malformed one raises InputError, and is as if lost."""
        try:
            return self._decode(data)
        except struct.error as error:
            raise InputError(f"a {self._type_name} of {len(data)} bytes is cut short") from error

    def _decode(self, data: bytes) -> EventMessage:
        seq: int | None = None
        if self._ros1:
            seq, seconds, nanoseconds, length = struct.unpack_from("<4I", data)
        else:
            seconds, nanoseconds, length = struct.unpack_from("<iII", data, 4)
            if data[:2] != _LITTLE_ENDIAN_CDR[:2]:
                raise InputError(f"a {self._type_name} is not in little-endian CDR")
        at = self._aligned(16 + length, 4)
        height, width = struct.unpack_from("<II", data, at)
        if max(width, height) > MAX_SENSOR_SIDE:
            raise InputError(f"a sensor of {width}x{height} is past the limit, {MAX_SENSOR_SIDE}")
        frame_id = str(data[16 : 16 + length], "utf-8", "replace").rstrip("\0")
        stamp_ns = seconds * _SECOND + nanoseconds

        if self._is_packet:
            seq, time_base, encoding, payload = self._packet_fields(data, at + 8)
            lost, restarted = self._gap(seq)
            broken = bool(lost) or restarted
            events, new_clock = self._unpack(encoding, payload, time_base, stamp_ns, broken)
        else:
            encoding, events, new_clock = "array", self._array_events(data, at + 8), False
            lost, restarted = self._gap(seq)
        self._seq = seq

        size = (width, height) if width and height else None
        inside = events.within(*size) if size else events
        outside = len(events) - len(inside)
        return EventMessage(
            inside, stamp_ns, frame_id, size, encoding, lost, restarted or new_clock, outside
        )

    def _aligned(self, at: int, width: int) -> int:
        return at if self._ros1 else at + (4 - at) % width

    def _gap(self, seq: int | None) -> tuple[int, bool]:
        """How many messages were lost, and whether the sequence began anew."""
        if seq is None or self._seq is None or seq == self._seq:  # some converters never count
            return 0, False
        lost = seq - self._seq - 1
        return (lost, False) if 0 <= lost < MAX_LOST_MESSAGES else (0, True)

    def _packet_fields(self, data: bytes, at: int) -> tuple[int, int, str, memoryview]:
        at = self._aligned(at, 8)
        seq, time_base, length = struct.unpack_from("<QqI", data, at)
        at += 20
        encoding = str(data[at : at + min(length, 32)], "ascii", "replace").rstrip("\0")
        (big_endian,) = struct.unpack_from("?", data, at + length)
        at = self._aligned(at + length + 1, 4)
        (count,) = struct.unpack_from("<I", data, at)
        self._check_length(data, at + 4 + count)
        if big_endian:
            raise InputError("big-endian event packets are not supported")
        if count > MAX_PACKET_BYTES:
            raise InputError(f"a packet of {count} bytes is past the limit, {MAX_PACKET_BYTES}")
        if abs(time_base) >= 1 << 62:
            raise InputError(f"a packet's time_base, {time_base} ns, is not a time")
        return seq, time_base, encoding, memoryview(data)[at + 4 : at + 4 + count]

    def _unpack(
        self, encoding: str, payload: memoryview, time_base: int, stamp_ns: int, broken: bool
    ) -> tuple[EventBatch, bool]:
        if encoding == "evt3":
            if self._evt3 is None:
                self._evt3 = Evt3Packets()
            elif broken:
                self._evt3.resynchronise()
            return self._evt3.decode(payload, time_base, stamp_ns)
        if encoding in STATELESS_DECODERS:
            return STATELESS_DECODERS[encoding](payload, time_base), False
        if encoding == "trigger":  # holds no pixels
            return EventBatch.empty(), False
        raise InputError(f"the encoding {encoding!r} is unknown; use one of {', '.join(ENCODERS)}")

    def _array_events(self, data: bytes, at: int) -> EventBatch:
        (count,) = struct.unpack_from("<I", data, at)
        at += 4
        stride = 13 if self._ros1 else 16
        self._check_length(data, at + (stride * (count - 1) + 13 if count else 0))
        if not count:
            return EventBatch.empty()

        def column(dtype: str, offset: int) -> np.ndarray:
            return np.ndarray((count,), dtype, data, at + offset, (stride,))

        if self._ros1:
            x, y = column("<u2", 0).copy(), column("<u2", 2).copy()
        else:
            # In CDR, each event but the first begins in the padding of the one before.
            x, y = column("<u2", -2).copy(), column("<u2", 0).copy()
            x[0], y[0] = struct.unpack_from("<HH", data, at)
        t_ns = column("<u4" if self._ros1 else "<i4", 4).astype(np.int64)
        t_ns *= _SECOND
        t_ns += column("<u4", 8)
        return EventBatch(t_ns, x, y, column("u1", 12).astype(bool).view(np.uint8))

    def _check_length(self, data: bytes, needed: int) -> None:
        if not 0 <= len(data) - needed < 13:  # transports pad, by less than an event
            raise InputError(
                f"a {self._type_name} has {len(data)} bytes, but its fields call for {needed}"
            )


def serialize_event_array(
    batch: EventBatch, size: tuple[int, int], *, frame_id: str = "", stamp_ns: int | None = None
) -> bytes:
    """A ROS 2 dvs_msgs/EventArray. The stamp defaults to the time of the last event."""
    head = _head(batch, size, frame_id, stamp_ns) + struct.pack("<I", len(batch))
    if not len(batch):
        return head
    seconds = batch.t_ns // _SECOND
    if np.abs(seconds).max() >= 1 << 31:
        raise InputError("an EventArray holds times up to the year 2038; use an EventPacket")
    halves = np.zeros((len(batch), 8), "<u2")
    halves[0, :2] = batch.x[0], batch.y[0]
    halves[:-1, 7], halves[1:, 0] = batch.x[1:], batch.y[1:]
    halves[:, 6] = batch.polarity > 0
    words = halves.view("<i4")
    words[:, 1], words[:, 2] = seconds, batch.t_ns - seconds * _SECOND
    return head + halves.data.cast("B")[:-3]


def serialize_event_packet(
    batch: EventBatch,
    size: tuple[int, int],
    encoding: str = "evt3",
    *,
    seq: int = 0,
    frame_id: str = "",
    stamp_ns: int | None = None,
) -> bytes:
    """A ROS 2 event_camera_msgs/EventPacket. `seq` should rise by one from message to message."""
    if encoding not in ENCODERS:
        raise InputError(f"cannot write the encoding {encoding!r}; use {', '.join(ENCODERS)}")
    head = _head(batch, size, frame_id, stamp_ns)
    time_base, payload = ENCODERS[encoding](batch) if len(batch) else (0, b"")
    head = _padded(head, 8) + struct.pack("<Qq", seq, time_base) + _string(encoding) + b"\0"
    return _padded(head, 4) + struct.pack("<I", len(payload)) + payload


def split_stamp(t_ns: int) -> tuple[int, int]:
    """Seconds and nanoseconds for a header, clamped to what builtin_interfaces/Time can hold."""
    return divmod(min(max(t_ns, 0), (_SECOND << 31) - 1), _SECOND)


def _head(batch: EventBatch, size: tuple[int, int], frame_id: str, stamp_ns: int | None) -> bytes:
    width, height = size
    if not 0 <= min(size) <= max(size) <= MAX_SENSOR_SIDE:
        raise InputError(f"a sensor of {width}x{height} is past the limit, {MAX_SENSOR_SIDE}")
    if batch.within(width or MAX_SENSOR_SIDE, height or MAX_SENSOR_SIDE) is not batch:
        raise InputError(f"some events lie outside the {width}x{height} sensor; check its size")
    if stamp_ns is None:
        stamp_ns = int(batch.t_ns[-1]) if len(batch) else 0
    head = _LITTLE_ENDIAN_CDR + struct.pack("<iI", *split_stamp(stamp_ns)) + _string(frame_id)
    return _padded(head, 4) + struct.pack("<II", height, width)


def _string(text: str) -> bytes:
    encoded = text.encode() + b"\0"
    return struct.pack("<I", len(encoded)) + encoded


def _padded(head: bytes, width: int) -> bytes:
    return head + bytes((4 - len(head)) % width)
