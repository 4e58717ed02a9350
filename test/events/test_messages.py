import struct

import numpy as np
import pytest
from events.samples import (
    ARRAY,
    PACKET,
    SIZE,
    UNIX_NS,
    array_message,
    assert_same,
    damaged,
    packet_message,
    random_events,
    rows,
)

from e3dpsm_ros.errors import InputError
from e3dpsm_ros.events import EventBatch
from e3dpsm_ros.events.encodings import ENCODERS
from e3dpsm_ros.events.messages import (
    MessageDecoder,
    serialize_event_array,
    serialize_event_packet,
)

FRAME_IDS = ["c" * length for length in range(9)]  # every alignment of the later fields


def decode(data, type_name=PACKET, ros1=False):
    return MessageDecoder(type_name, ros1).decode(data)


def words(*values):
    return np.array(values, "<u2").tobytes()


@pytest.mark.parametrize("ros1", [False, True])
@pytest.mark.parametrize("count", [0, 1, 2, 300])
def test_arrays_that_rosbags_serialized_decode_exactly(ros1, count):
    events = random_events(count, start_ns=UNIX_NS + 1)
    for frame_id in FRAME_IDS:
        message = decode(array_message(events, ros1, frame_id, UNIX_NS), ARRAY, ros1)
        assert_same(message.events, events)
        assert (message.size, message.frame_id, message.stamp_ns) == (SIZE, frame_id, UNIX_NS)


@pytest.mark.parametrize("count", [0, 1, 2, 300])
def test_our_arrays_are_the_bytes_that_rosbags_writes(count):
    events = random_events(count, start_ns=UNIX_NS)
    for frame_id in FRAME_IDS:
        ours = serialize_event_array(events, SIZE, frame_id=frame_id, stamp_ns=UNIX_NS)
        assert ours == array_message(events, False, frame_id, UNIX_NS)


@pytest.mark.parametrize("encoding", ENCODERS)
def test_packets_have_the_layout_that_rosbags_gives_them(encoding):
    events = random_events(50, start_ns=UNIX_NS)
    time_base, payload = ENCODERS[encoding](events)
    for frame_id in FRAME_IDS:
        ours = serialize_event_packet(events, SIZE, encoding, seq=7, frame_id=frame_id, stamp_ns=5)
        assert ours == packet_message(payload, encoding, 7, time_base, 5, frame_id=frame_id)
        ros1 = packet_message(payload, encoding, 7, time_base, frame_id=frame_id, ros1=True)
        assert_same(decode(ros1, ros1=True).events, events)


@pytest.mark.parametrize("encoding", ENCODERS)
@pytest.mark.parametrize("seed", range(12))
def test_every_encoding_gives_back_its_events(encoding, seed):
    start_ns = [0, UNIX_NS, (1000 << 24) - 50_000, -(10**9)][seed % 4]
    size = [SIZE, (1280, 720), (2048, 2048)][seed % 3]
    events = random_events(2000, seed, start_ns, step_us=[0, 1, 20, 2000][seed // 3], size=size)
    assert_same(decode(serialize_event_packet(events, size, encoding)).events, events)


@pytest.mark.parametrize(
    "type_name",
    ["dv_ros2_msgs/msg/EventArray", "dv_ros2_msgs/msg/EventPacket", "dvs_msgs/EventArray"],
)
def test_look_alikes_and_trailing_padding(type_name):
    events = random_events(5)
    assert_same(decode(array_message(events) + b"\xff" * 3, type_name).events, events)


def test_the_old_packet_that_is_called_event_array():
    events = random_events(5)
    data = serialize_event_packet(events, SIZE, "mono")
    assert_same(decode(data, "event_array_msgs/msg/EventArray").events, events)


def test_libcaer_cmp_vectors_advance_their_base():
    payload = words(0x2005, 0x4810, 0x5081, 0x1002, 0x3007, 0x0001, 0x5002)
    found = decode(packet_message(payload, "libcaer_cmp", time_base=100)).events
    assert rows(found).tolist() == [
        [100, 5, 16, 1],
        [100, 5, 23, 1],
        [2100, 5, 7, 0],
        [4098100, 5, 25, 1],
    ]


def test_libcaer_wraps_inside_a_message_but_not_for_a_late_event():
    times = [2**31 - 5, 2**31 - 900, 2**31 - 1, 3]
    payload = b"".join(struct.pack("<Ii", 1, t) for t in times)
    found = decode(packet_message(payload, "libcaer")).events
    assert (found.t_ns // 1000).tolist() == [*times[:3], 2**31 + 3]


def test_triggers_hold_no_events():
    assert len(decode(packet_message(bytes(16), "trigger")).events) == 0


def test_events_outside_the_sensor_are_dropped_and_counted():
    events = random_events(200)
    message = decode(array_message(events, size=(100, 100)), ARRAY)
    inside = (events.x < 100) & (events.y < 100)
    assert_same(message.events, events[inside])
    assert message.outside_events == (~inside).sum() > 0


def test_a_size_of_zero_is_unknown():
    message = decode(array_message(random_events(9), size=(0, 0)), ARRAY)
    assert message.size is None
    assert len(message.events) == 9


@pytest.mark.parametrize("ros1_array", [False, True])
def test_sequence_numbers_count_losses_and_show_restarts(ros1_array):
    decoder = MessageDecoder(ARRAY if ros1_array else PACKET, ros1_array)
    seen = []
    for seq in (50, 51, 54, 54, 0, 1):
        packet = packet_message(b"", "mono", seq)
        message = decoder.decode(
            array_message(EventBatch.empty(), True, seq=seq) if ros1_array else packet
        )
        seen.append((message.lost_messages, message.clock_break))
    assert seen == [(0, False), (0, False), (2, False), (0, False), (0, True), (0, False)]


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "cut short"),
        (packet_message(bytes(8), "mono")[:-1], "call for"),
        (b"\0\0" + packet_message(bytes(8), "mono")[2:], "little-endian"),
        (packet_message(bytes(8), "mono", big_endian=True), "big-endian"),
        (packet_message(bytes(8), "evt4"), "'evt4' is unknown"),
        (packet_message(bytes(7), "libcaer"), "multiple of 8"),
        (packet_message(bytes(7), "evt3"), "multiple of 2"),
        (packet_message(words(0x5001), "libcaer_cmp"), "before any base"),
        (packet_message(bytes(8), "mono", size=(10**6, 480)), "past the limit"),
        (packet_message(bytes(8), "mono", time_base=2**63), "not a time"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_malformed_message_names_its_fault_and_the_next_one_decodes(data, cause):
    decoder, events = MessageDecoder(PACKET), random_events(20)
    with pytest.raises(InputError, match=cause):
        decoder.decode(data)
    assert_same(decoder.decode(serialize_event_packet(events, SIZE)).events, events)


def test_other_types_are_refused():
    with pytest.raises(InputError, match="holds no events"):
        MessageDecoder("sensor_msgs/msg/Image")


@pytest.mark.parametrize(
    ("encoding", "t_ns", "x", "cause"),
    [
        ("evt3", [1, 2], 0, "whole microseconds"),
        ("libcaer", [0, 1], 0, "whole microseconds"),
        ("mono", [0, 5 * 10**9], 0, "split it"),
        ("evt3", [1000 << 24, (1000 << 24) - 1000], 0, "go back"),
        ("libcaer_cmp", [0, 0], 2048, "up to 2047"),
        ("mono", [0, 0], 3000, "outside"),
        ("mono", [0, 0], -1, "outside"),
    ],
)
def test_encoders_refuse_what_they_would_change(encoding, t_ns, x, cause):
    events = EventBatch(np.array(t_ns), np.full(2, x), np.zeros(2, int), np.zeros(2, int))
    with pytest.raises(InputError, match=cause):
        serialize_event_packet(events, (3000, 3000), encoding)


@pytest.mark.parametrize("kind", [*ENCODERS, "array", "ros1 array"])
def test_damaged_messages_give_an_input_error_or_sound_events(kind):
    rng, events = np.random.default_rng(0), random_events(60, start_ns=UNIX_NS)
    ros1 = kind == "ros1 array"
    decoder = MessageDecoder(PACKET if kind in ENCODERS else ARRAY, ros1)
    is_packet = kind in ENCODERS
    data = serialize_event_packet(events, SIZE, kind) if is_packet else array_message(events, ros1)
    decoded = 0
    for _ in range(1500):
        try:
            message = decoder.decode(damaged(data, rng))
        except InputError:
            continue
        decoded += 1
        found = rows(message.events)
        assert len(found) <= 6 * len(data)
        assert (found[:, 1:] < [*(message.size or (1 << 16, 1 << 16)), 2]).all()
    assert 0 < decoded < 1500
