"""Seeded events, and files of every format made from them without our own readers' help."""

import struct

import h5py
import lz4.frame
import numpy as np
from rosbags import rosbag1, rosbag2
from rosbags.typesys import Stores, get_types_from_msg, get_typestore

from e3dpsm_ros.events import EventBatch, open_recording
from e3dpsm_ros.events.encodings import encode_evt3
from e3dpsm_ros.events.messages import serialize_event_array

SIZE = (346, 260)
UNIX_NS = 1_744_227_144_732_712_000
ARRAY = "dvs_msgs/msg/EventArray"
PACKET = "event_camera_msgs/msg/EventPacket"


def random_events(count, seed=0, start_ns=0, step_us=20, size=SIZE):
    """Whole microseconds in order, with short runs along rows and columns as sensors give."""
    rng = np.random.default_rng(seed)
    run = np.cumsum(rng.random(count) < 0.4)
    place = np.arange(count) - np.searchsorted(run, run)
    t_us, x, y, polarity, along_x = (
        rng.integers(0, limit, count + 1) for limit in (2 * step_us + 1, *size, 2, 2)
    )
    x = (x[run] + place * along_x[run]) % size[0]
    y = (y[run] + place * (1 - along_x[run])) % size[1]
    t_ns = start_ns + np.cumsum(t_us)[run] * 1000
    return EventBatch(t_ns, x.astype(np.uint16), y.astype(np.uint16), polarity[run].astype("u1"))


def rows(batch):
    return np.stack([batch.t_ns, batch.x, batch.y, batch.polarity], axis=1).astype(np.int64)


def assert_same(found, expected):
    np.testing.assert_array_equal(rows(found), rows(expected))


def read(path, **options):
    return EventBatch.concatenate(list(open_recording(path, **options)))


def pieces(batch, count=100):
    return [batch[start : start + count] for start in range(0, len(batch), count)]


def store_with_event_types(ros1=False):
    store = get_typestore(Stores.ROS1_NOETIC if ros1 else Stores.ROS2_JAZZY)
    head = "std_msgs/Header header\nuint32 height\nuint32 width\n"
    definitions = {
        "dvs_msgs/msg/Event": "uint16 x\nuint16 y\ntime ts\nbool polarity",
        ARRAY: head + "dvs_msgs/Event[] events",
        PACKET: head + "uint64 seq\nuint64 time_base\nstring encoding\nbool is_bigendian\n"
        "uint8[] events",
    }
    for name, text in definitions.items():
        store.register(get_types_from_msg(text, name))
    return store


STORES = {False: store_with_event_types(), True: store_with_event_types(ros1=True)}


def _serialized(type_name, ros1, stamp_ns, frame_id, seq, *fields):
    store = STORES[ros1]
    header = store.types["std_msgs/msg/Header"](*[seq] * ros1, _time(store, stamp_ns), frame_id)
    serialize = store.serialize_ros1 if ros1 else store.serialize_cdr
    return bytes(serialize(store.types[type_name](header, *fields), type_name))


def _time(store, t_ns):
    return store.types["builtin_interfaces/msg/Time"](*divmod(t_ns, 10**9))


def array_message(batch, ros1=False, frame_id="camera", stamp_ns=0, seq=0, size=SIZE):
    """An EventArray as rosbags serializes it."""
    store = STORES[ros1]
    event = store.types["dvs_msgs/msg/Event"]
    events = [event(x, y, _time(store, t), bool(p)) for t, x, y, p in rows(batch).tolist()]
    return _serialized(ARRAY, ros1, stamp_ns, frame_id, seq, size[1], size[0], events)


def packet_message(payload, encoding, seq=0, time_base=0, stamp_ns=0, **options):
    """An EventPacket as rosbags serializes it."""
    width, height = options.get("size", SIZE)
    fields = (height, width, seq, time_base, encoding, options.get("big_endian", False))
    head = (options.get("ros1", False), stamp_ns, options.get("frame_id", "camera"), 0)
    return _serialized(PACKET, *head, *fields, np.frombuffer(payload, np.uint8))


def array_messages(batch, count=100):
    return [serialize_event_array(piece, SIZE) for piece in pieces(batch, count)]


def write_ros2_bag(folder, topics, storage="mcap", compression=None):
    """`topics` maps names to (type, serialized messages). Returns the bag's one data file."""
    writer = rosbag2.Writer(
        folder, version=8, storage_plugin=rosbag2.StoragePlugin[storage.upper()]
    )
    if compression:
        mode = rosbag2.CompressionMode[compression.upper()]
        writer.set_compression(mode, rosbag2.CompressionFormat.ZSTD)
    _write_topics(writer, topics, STORES[False])
    return next(path for path in folder.iterdir() if path.name != "metadata.yaml")


def write_ros1_bag(path, topics, compression=None, chunk_bytes=4000):
    writer = rosbag1.Writer(path)
    writer.chunk_threshold = chunk_bytes
    if compression:
        writer.set_compression(writer.CompressionFormat[compression.upper()])
    _write_topics(writer, topics, STORES[True])
    return path


def _write_topics(writer, topics, store):
    with writer:
        for name, (type_name, messages) in topics.items():
            connection = writer.add_connection(name, type_name, typestore=store)
            for index, data in enumerate(messages):
                writer.write(connection, 10**9 + index, data)


def write_aedat(path, streams, compressed=True):
    """`streams` maps camera names to events. The file has no index, as after a crash."""
    nodes = "".join(
        f'<node name="{number}"><attr key="typeIdentifier">EVTS</attr><node name="info">'
        f'<attr key="sizeX">{SIZE[0]}</attr><attr key="sizeY">{SIZE[1]}</attr>'
        f'<attr key="source">{name}</attr></node></node>'
        for number, name in enumerate(streams)
    )
    xml = f'<dv version="2.0"><node name="outInfo">{nodes}</node></dv>'.encode()
    layout = "<I4s6x5HiiIqI"
    fields = (24, b"IOHE", 10, 20, 4, 12, 8, 10, compressed, 12, -1, len(xml))
    header = struct.pack(layout, *fields) + xml + b"\0"
    data = bytearray(b"#!AER-DAT4.0\r\n") + struct.pack("<I", len(header)) + header
    for number, batch in enumerate(streams.values()):
        for piece in pieces(batch):
            body = struct.pack("<I4s2x3HiII", 16, b"EVTS", 6, 8, 4, 6, 4, len(piece))
            for t, x, y, p in rows(piece).tolist():
                body += struct.pack("<qhh?3x", t // 1000, x, y, p)
            packet = struct.pack("<I", len(body)) + body
            packet = lz4.frame.compress(packet) if compressed else packet
            data += struct.pack("<ii", number, len(packet)) + packet
    path.write_bytes(data)
    return path


def write_raw(path, batch, version, header=f"% geometry {SIZE[0]}x{SIZE[1]}\n% end\n"):
    if version == 3:
        payload = encode_evt3(batch)[1]
    else:
        t_us, x, y, polarity = (rows(batch) // [1000, 1, 1, 1]).T
        high = 8 << 28 | t_us >> 6 & 0xFFFFFFF
        words = np.stack([high, polarity << 28 | t_us % 64 << 22 | x << 11 | y], axis=1)
        wanted = np.ones(words.shape, bool)
        wanted[1:, 0] = high[1:] != high[:-1]
        payload = words[wanted].astype("<u4").tobytes()
    path.write_bytes(f"% evt {version}.0\n{header}".encode() + payload)
    return path


def write_ee3d(folder, batch, dtype=np.int64, columns=5):
    folder.mkdir()
    table = np.zeros((len(batch), columns), dtype)
    table[:, :4] = (rows(batch) // [1000, 1, 1, 1])[:, [1, 2, 0, 3]]
    with h5py.File(folder / "events.h5", "w") as file:
        file["event"] = table
    (folder / "event_meta.json").write_text(f'{{"width": {SIZE[0]}, "height": {SIZE[1]}}}')
    return folder


def text_lines(batch, layout="{s} {x} {y} {p}"):
    return [
        layout.format(
            s=f"{t // 10**9}.{t % 10**9:09d}", us=t // 1000, ns=t, x=x, y=y, p=p, sign=2 * p - 1
        )
        for t, x, y, p in rows(batch).tolist()
    ]


def write_text(path, lines, newline="\n", encoding="utf-8"):
    path.write_bytes((newline.join(lines) + newline).encode(encoding))
    return path


def _array_topic(batch, ros1=False):
    messages = [array_message(p, True) for p in pieces(batch)] if ros1 else array_messages(batch)
    return {"/events": (ARRAY, messages)}


# Each takes a path without a suffix and events, and returns one file or an EE3D folder.
WRITERS = {
    "mcap": lambda path, b: write_ros2_bag(path, _array_topic(b)),
    "mcap-chunks": lambda path, b: write_ros2_bag(path, _array_topic(b), "mcap", "storage"),
    "mcap-file": lambda path, b: write_ros2_bag(path, _array_topic(b), "mcap", "file"),
    "sqlite": lambda path, b: write_ros2_bag(path, _array_topic(b), "sqlite3"),
    "sqlite-messages": lambda path, b: write_ros2_bag(path, _array_topic(b), "sqlite3", "message"),
    "sqlite-file": lambda path, b: write_ros2_bag(path, _array_topic(b), "sqlite3", "file"),
    "ros1": lambda path, b: write_ros1_bag(path, _array_topic(b, True)),
    "ros1-lz4": lambda path, b: write_ros1_bag(path, _array_topic(b, True), "lz4"),
    "ros1-bz2": lambda path, b: write_ros1_bag(path, _array_topic(b, True), "bz2"),
    "aedat": lambda path, b: write_aedat(path, {"DAVIS346": b}, compressed=False),
    "aedat-lz4": lambda path, b: write_aedat(path, {"DAVIS346": b}),
    "evt2": lambda path, b: write_raw(path, b, 2),
    "evt3": lambda path, b: write_raw(path, b, 3),
    "ee3d": write_ee3d,
    "text": lambda path, b: write_text(path.with_suffix(".txt"), text_lines(b)),
}


def damaged(data, rng):
    """Bytes cut short, overwritten here and there, or with a stretch lost, zeroed or set."""
    data = bytearray(data)
    # Headers and indexes are small, and matter most.
    span = min(len(data), int(rng.choice([64, 512, len(data)])))
    at = int(rng.integers(span)) if rng.random() < 0.8 else len(data) - 1 - int(rng.integers(span))
    kind, length = rng.integers(5), int(rng.choice([1, 4, 8, 100]))
    if kind == 0:
        del data[at:]
    elif kind == 1:
        del data[at : at + length]
    elif kind == 2:
        data[at : at + length] = bytes([rng.choice([0, 0x7F, 0xFF])]) * length
    else:
        for place in (at, *rng.integers(len(data), size=length // 4)):
            data[place] = int(rng.integers(256))
    return bytes(data)
