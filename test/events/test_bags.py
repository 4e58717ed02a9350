import shutil
import sqlite3
import struct
from contextlib import closing

import numpy as np
import pytest
from events.samples import (
    ARRAY,
    PACKET,
    SIZE,
    STORES,
    WRITERS,
    array_message,
    array_messages,
    assert_same,
    packet_message,
    pieces,
    random_events,
    read,
    write_ros1_bag,
    write_ros2_bag,
)

from e3dpsm_ros.errors import InputError
from e3dpsm_ros.events import EventBatch, open_recording, records
from e3dpsm_ros.events.bag_writer import BagWriter
from e3dpsm_ros.events.bags import Bag
from e3dpsm_ros.events.messages import serialize_event_array

EVENTS = random_events(3000)
CAMERA_INFO = "sensor_msgs/msg/CameraInfo"


def read_with_losses(path):
    recording = open_recording(path)
    return EventBatch.concatenate(list(recording)), recording.losses


def split_bag(tmp_path, kind, count=12):
    folder = tmp_path / "walk"
    folder.mkdir()
    for number, piece in enumerate(pieces(EVENTS, len(EVENTS) // count)):
        file = WRITERS[kind](tmp_path / f"part{number}", piece)
        file.rename(folder / f"walk_{number}{''.join(file.suffixes) or '.bag'}")
    return folder


@pytest.mark.parametrize("kind", ["mcap", "sqlite", "sqlite-file", "ros1"])
def test_a_split_bag_without_metadata_reads_in_numeric_order(tmp_path, kind):
    assert_same(read(split_bag(tmp_path, kind)), EVENTS)


def test_missing_and_empty_parts_are_reported(tmp_path, caplog):
    folder = split_bag(tmp_path, "mcap", count=3)
    (folder / "walk_1.mcap").unlink()
    (folder / "walk_3.mcap").touch()
    found, losses = read_with_losses(folder)
    assert_same(found, EventBatch.concatenate([EVENTS[:1000], EVENTS[2000:]]))
    assert losses == {"missing files": 1, "unreadable files": 1}
    assert "missing files: 1" in caplog.text


def test_a_part_that_was_being_compressed_is_read_once(tmp_path):
    file = WRITERS["sqlite"](tmp_path / "walk", EVENTS)
    file.with_suffix(".db3.zstd").write_bytes(records.zstd.compress(file.read_bytes())[:-99])
    assert_same(read(file.parent), EVENTS)
    assert_same(read(file.parent / "metadata.yaml"), EVENTS)


def test_unrelated_bags_in_one_folder_are_not_joined(tmp_path):
    file = WRITERS["mcap"](tmp_path / "bag", EVENTS)
    for name in ("walk1.mcap", "walk2.mcap"):
        shutil.copy(file, tmp_path / name)
    with pytest.raises(InputError, match=r"several bags \(walk1.mcap, walk2.mcap\)"):
        open_recording(tmp_path)
    shutil.copy(file, file.with_name("ag.mcap"))  # beside a bag whose metadata does not list it
    assert_same(read(file.parent), EVENTS)


@pytest.mark.parametrize("kind", ["mcap", "mcap-chunks", "mcap-file", "sqlite", "sqlite-file"])
def test_a_ros2_bag_cut_off_by_a_crash_gives_its_start(tmp_path, kind):
    events = random_events(200_000)
    file = WRITERS[kind](tmp_path / "bag", events)
    (file.parent / "metadata.yaml").unlink()
    file.write_bytes(file.read_bytes()[: int(file.stat().st_size * 0.8)])
    found, losses = read_with_losses(file.parent)
    assert len(found) > 0.6 * len(events)
    assert_same(found, events[: len(found)])
    assert losses["files that are cut short or damaged"] == 1


def test_a_ros1_bag_whose_recorder_was_killed_inside_a_chunk(tmp_path):
    messages = [array_message(piece, ros1=True) for piece in pieces(EVENTS)]
    path = write_ros1_bag(tmp_path / "a.bag.active", {"/events": (ARRAY, messages)}, None, 10**6)
    data = bytearray(path.read_bytes())
    index = data.index(b"index_pos=") + len(b"index_pos=")
    data[index : index + 8] = bytes(8)
    chunk = data.rindex(b"    ", 0, 5000) + 4  # after the padding of the bag's header
    length = chunk + 4 + struct.unpack_from("<I", data, chunk)[0]
    data[length : length + 4] = bytes(4)
    path.write_bytes(data[: data.index(messages[20]) + 50])
    found, losses = read_with_losses(path)
    assert_same(found, EVENTS[:2000])
    assert losses == {"files that are cut short or damaged": 1}


def test_messages_left_in_a_write_ahead_log_are_read(tmp_path):
    file = WRITERS["sqlite"](tmp_path / "bag", EVENTS[:1000])
    with closing(sqlite3.connect(file)) as database:
        database.execute("PRAGMA journal_mode=WAL")
        for data in array_messages(EVENTS[1000:]):
            database.execute("INSERT INTO messages VALUES (NULL, 1, 0, ?)", [data])
        database.commit()
        crashed = shutil.copytree(file.parent, tmp_path / "crashed #1?")
    assert_same(read(crashed), EVENTS)


def test_a_damaged_chunk_costs_only_itself(tmp_path):
    events, path = random_events(400_000), tmp_path / "bag.mcap"
    with BagWriter(path, SIZE) as writer:
        writer.write(events)
    data = bytearray(path.read_bytes())
    data[len(data) // 2] ^= 1
    path.write_bytes(data)
    found, losses = read_with_losses(path)
    assert losses["damaged chunks"] == 1
    assert losses["lost messages"] > 0
    assert_same(found[:100_000], events[:100_000])
    assert_same(found[-100_000:], events[-100_000:])


@pytest.mark.parametrize("method", ["zstd", "lz4", "bz2"])
def test_expansion_is_bounded(monkeypatch, method):
    library = {"zstd": records.zstd, "lz4": records.lz4.frame, "bz2": records.bz2}[method]
    monkeypatch.setattr(records, "MAX_RECORD_BYTES", 1000)
    assert records.decompress(library.compress(bytes(1000)), method) == bytes(1000)
    with pytest.raises(records.DamageError):
        records.decompress(library.compress(bytes(1001)), method)


def test_bad_messages_are_counted_and_the_rest_is_read(tmp_path):
    other_sensor = serialize_event_array(EVENTS[:9], (640, 480))
    messages = [b"junk", *array_messages(EVENTS), b"", other_sensor]
    found, losses = read_with_losses(write_ros2_bag(tmp_path / "bag", {"/e": (ARRAY, messages)}))
    assert_same(found, EVENTS)
    assert losses == {"malformed messages": 2, "messages from a sensor of another size": 1}


def test_a_topic_that_never_decodes_says_why(tmp_path):
    path = write_ros2_bag(tmp_path / "bag", {"/e": (PACKET, [packet_message(b"", "evt4")])})
    with pytest.raises(InputError, match="'evt4' is unknown"):
        open_recording(path)


def test_several_event_topics_need_a_choice(tmp_path):
    right = random_events(500, seed=1)
    topics = {"/left": (ARRAY, array_messages(EVENTS)), "/right": (ARRAY, array_messages(right))}
    path = write_ros2_bag(tmp_path / "bag", topics)
    with pytest.raises(InputError, match="--topic: '/left', '/right'"):
        open_recording(path)
    with pytest.raises(InputError, match="choose from '/left', '/right'"):
        open_recording(path, topic="/middle")
    assert_same(read(path, topic="right"), right)


def test_trigger_topics_and_silent_ones_need_no_choice(tmp_path):
    topics = {
        "/trigger": (PACKET, [packet_message(bytes(8), "trigger")]),
        "/silent": (ARRAY, []),
        "/events": (ARRAY, array_messages(EVENTS)),
    }
    assert open_recording(write_ros2_bag(tmp_path / "bag", topics)).topic == "/events"


def test_a_bag_without_events_lists_its_topics(tmp_path):
    path = write_ros2_bag(tmp_path / "bag", {"/imu": ("sensor_msgs/msg/Imu", [])})
    with pytest.raises(InputError, match="it has '/imu'"):
        open_recording(path)


@pytest.mark.parametrize("ros1", [False, True])
@pytest.mark.parametrize("namespace", ["/dvs", "/webcam"])
def test_camera_info_comes_only_from_beside_the_events(tmp_path, ros1, namespace):
    store = STORES[ros1]
    types = store.types
    header = types["std_msgs/msg/Header"](
        *[0] * ros1, types["builtin_interfaces/msg/Time"](0, 0), ""
    )
    matrices = np.arange(4.0), np.arange(9.0), np.zeros(9), np.zeros(12)
    region = types["sensor_msgs/msg/RegionOfInterest"](0, 0, 0, 0, False)
    info = types[CAMERA_INFO](header, 260, 346, "equidistant", *matrices, 0, 0, region)
    data = (store.serialize_ros1 if ros1 else store.serialize_cdr)(info, CAMERA_INFO)
    topics = {
        "/dvs/events": (ARRAY, [array_message(EVENTS[:5], ros1)]),
        f"{namespace}/camera_info": (CAMERA_INFO, [data]),
    }
    path = (write_ros1_bag if ros1 else write_ros2_bag)(tmp_path / "bag", topics)
    expected = {"width": 346, "height": 260, "distortion_model": "equidistant"}
    expected |= {"d": [0, 1, 2, 3], "k": list(range(9))}
    assert open_recording(path).camera_info == (expected if namespace == "/dvs" else None)


def test_other_topics_fail_clearly(tmp_path):
    topics = {"/events": (ARRAY, [b""]), "/info": (CAMERA_INFO, [b"\0\1\0\0junk"])}
    bag = Bag(write_ros2_bag(tmp_path / "bag", topics))
    for topic, cause in [("/info", "malformed"), ("/events", "is unknown"), ("/x", "no topic /x")]:
        with pytest.raises(InputError, match=cause):
            list(bag.read(topic))
