"""Write events as a ROS 2 bag that `ros2 bag play` can play."""

from collections.abc import Iterable, Mapping
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any, cast

import numpy as np
from rosbags.interfaces import (
    Connection,
    Qos,
    QosDurability,
    QosHistory,
    QosLiveliness,
    QosReliability,
    QosTime,
)
from rosbags.rosbag2 import CompressionFormat, CompressionMode, StoragePlugin, Writer
from rosbags.rosbag2.storage_mcap import McapWriter

from e3dpsm_ros.errors import InputError
from e3dpsm_ros.events.bag_output import FINGERPRINT_KEY, compute_fingerprint, open_bag_output
from e3dpsm_ros.events.bags.types import EVENT_PACKET_FIELDS, define, typestore
from e3dpsm_ros.events.batch import EventBatch
from e3dpsm_ros.events.messages import EVENT_PACKET, serialize_event_packet, split_stamp
from e3dpsm_ros.events.records import zstd

EVENTS_TOPIC = "/event_camera/events"
CAMERA_INFO_TOPIC = "/event_camera/camera_info"
MAX_MESSAGE_EVENTS = 10_000
# Repeated, so that a node which starts during playback soon learns the lens.
CAMERA_INFO_PERIOD_NS = 200_000_000
# Playback skips a leap in event time that is longer than this, rather than wait it out.
MAX_PAUSE_NS = 600 * 10**9


class BagWriter:
    """A context manager that makes an MCAP bag: a folder, or one file if `path` ends in .mcap.

    The bag appears only on success, and never replaces one of `inputs`. Without `overwrite` it
    replaces only a bag that was made from the same, unchanged `inputs`. Events read back exactly
    as written: the default encoding holds any times, and the others refuse what they cannot hold.
    `level` is zstd's, from 1 to 22. Each message covers at most `message_ms` of event time.
    """

    def __init__(
        self,
        path: str | Path,
        size: tuple[int, int],
        camera_info: Mapping[str, Any] | None = None,
        encoding: str = "mono",
        *,
        frame_id: str = "wearer_camera_optical_frame",
        message_ms: float = 5.0,
        level: int = 3,
        inputs: Iterable[Path] = (),
        overwrite: bool = False,
    ) -> None:
        if camera_info and (camera_info["width"], camera_info["height"]) != tuple(size):
            raise InputError(
                f"the calibration is for {camera_info['width']}x{camera_info['height']}, but the "
                f"events are from a {size[0]}x{size[1]} sensor; give that camera's calibration"
            )
        if not 0.001 <= message_ms <= 1000:
            raise InputError(f"message_ms is {message_ms}; choose from 0.001 to 1000")
        self._path, self._inputs, self._level = Path(path), list(inputs), level
        self._overwrite = overwrite
        self._camera_info, self._frame_id = camera_info, frame_id
        self._serialize = partial(
            serialize_event_packet, size=size, encoding=encoding, frame_id=frame_id
        )
        self._message_ns = round(message_ms * 1e6)
        self._store = typestore()
        self._connections: dict[str, Connection] = {}
        self.event_count = self._seq = 0
        self._bag_ns = self._info_due_ns = 0
        self._shift_ns = 0  # bag time minus event time, which stays 0 on a sane clock

    @property
    def types(self) -> Mapping[str, Any]:
        """Message classes by type name, for `write_message`."""
        return self._store.types

    def __enter__(self) -> "BagWriter":
        with ExitStack() as stack:
            folder = stack.enter_context(open_bag_output(self._path, self._inputs, self._overwrite))
            # Version 8 keeps QoS profiles in the form that Humble reads too.
            self._writer = Writer(folder, version=8, storage_plugin=StoragePlugin.MCAP)
            self._writer.set_compression(CompressionMode.STORAGE, CompressionFormat.ZSTD)
            if fingerprint := compute_fingerprint(self._inputs):
                self._writer.set_custom_data(FINGERPRINT_KEY, fingerprint)
            stack.enter_context(self._writer)
            # rosbags writes no chunk checksum, so zstd's has to reveal damage.
            parameter = zstd.CompressionParameter
            options: dict[int, int] = {
                parameter.compression_level: self._level,
                parameter.checksum_flag: 1,
            }
            storage = cast(McapWriter, self._writer.storage)
            storage.compressor = partial(zstd.compress, options=options)
            self.add_topic(EVENTS_TOPIC, EVENT_PACKET, EVENT_PACKET_FIELDS)
            if self._camera_info:
                self.add_topic(CAMERA_INFO_TOPIC, "sensor_msgs/msg/CameraInfo", latched=True)
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *failure: Any) -> None:
        self._stack.__exit__(*failure)

    def write(self, batch: EventBatch) -> None:
        """Append events, cut into messages as a driver would send them."""
        for piece in batch.every(self._message_ns):
            for first in range(0, len(piece), MAX_MESSAGE_EVENTS):
                self._write_events(piece[first : first + MAX_MESSAGE_EVENTS])

    def add_topic(
        self, topic: str, type_name: str, definition: str | None = None, latched: bool = False
    ) -> None:
        """Declare another topic. A type that ROS does not ship needs the text of its .msg file."""
        define(self._store, type_name, definition)
        forever = QosTime(0, 0)
        qos = Qos(
            history=QosHistory.KEEP_LAST,
            depth=1 if latched else 1000,
            reliability=QosReliability.RELIABLE,
            durability=QosDurability.TRANSIENT_LOCAL if latched else QosDurability.VOLATILE,
            deadline=forever,
            lifespan=forever,
            liveliness=QosLiveliness.AUTOMATIC,
            liveliness_lease_duration=forever,
            avoid_ros_namespace_conventions=False,
        )
        self._connections[topic] = self._writer.add_connection(
            topic, type_name, typestore=self._store, offered_qos_profiles=[qos]
        )

    def write_message(self, topic: str, t_ns: int, message: Any) -> None:
        """Write an instance of one of `types`, or its serialized bytes, at an event time."""
        connection = self._connections[topic]
        if not isinstance(message, bytes):
            message = self._store.serialize_cdr(message, connection.msgtype)
        self._writer.write(connection, max(0, int(t_ns) + self._shift_ns), message)

    def header(self, t_ns: int, frame_id: str | None = None) -> Any:
        """A std_msgs/Header for `write_message`, by default in the camera's frame."""
        stamp = self.types["builtin_interfaces/msg/Time"](*split_stamp(int(t_ns)))
        return self.types["std_msgs/msg/Header"](stamp, frame_id or self._frame_id)

    def _write_events(self, batch: EventBatch) -> None:
        data = self._serialize(batch, seq=self._seq)
        first_ns, last_ns = int(batch.t_ns.min()), int(batch.t_ns.max())
        # Players order messages by bag time, so it must not fall when the event clock does.
        pause_ns = first_ns + self._shift_ns - self._bag_ns
        if pause_ns < -self._message_ns or (self._seq and pause_ns > MAX_PAUSE_NS):
            self._shift_ns -= pause_ns
        self._bag_ns = max(self._bag_ns, last_ns + self._shift_ns)
        if self._camera_info and self._bag_ns >= self._info_due_ns:
            self.write_message(CAMERA_INFO_TOPIC, first_ns, self._info(self._camera_info, first_ns))
            self._info_due_ns = self._bag_ns + CAMERA_INFO_PERIOD_NS
        self._writer.write(self._connections[EVENTS_TOPIC], self._bag_ns, data)
        self._seq += 1
        self.event_count += len(batch)

    def _info(self, info: Mapping[str, Any], t_ns: int) -> Any:
        k = np.array(info["k"], float).reshape(3, 3)
        return self.types["sensor_msgs/msg/CameraInfo"](
            header=self.header(t_ns),
            height=info["height"],
            width=info["width"],
            distortion_model=info["distortion_model"],
            d=np.array(info["d"], float),
            k=k.ravel(),
            r=np.eye(3).ravel(),
            p=np.hstack([k, np.zeros((3, 1))]).ravel(),
            binning_x=0,
            binning_y=0,
            roi=self.types["sensor_msgs/msg/RegionOfInterest"](0, 0, 0, 0, False),
        )
