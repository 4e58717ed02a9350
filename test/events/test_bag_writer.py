import numpy as np
import pytest
from events.samples import PACKET, SIZE, UNIX_NS, assert_same, pieces, random_events, read
from rosbags.highlevel import AnyReader

from e3dpsm_ros.camera import EE3D, from_camera_info
from e3dpsm_ros.errors import InputError
from e3dpsm_ros.events import EventBatch, open_recording
from e3dpsm_ros.events.bag_writer import CAMERA_INFO_TOPIC, EVENTS_TOPIC, BagWriter
from e3dpsm_ros.events.bags import Bag
from e3dpsm_ros.events.encodings import ENCODERS
from e3dpsm_ros.events.messages import MessageDecoder


def write(path, events, size=SIZE, *arguments, **options):
    with BagWriter(path, size, *arguments, **options) as writer:
        for piece in [EventBatch.empty(), *pieces(events, 700)]:
            writer.write(piece)
    return path


def unruly_events():
    """A start-up leap, a stray, a long silence and a restart."""
    starts = [16_740_000_000, 0, UNIX_NS, UNIX_NS - 10**9, UNIX_NS + 40 * 10**9, -(10**9), 10**9]
    return EventBatch.concatenate([random_events(900, i, t) for i, t in enumerate(starts)])


@pytest.mark.parametrize("encoding", ENCODERS)
@pytest.mark.parametrize("start_ns", [0, 16 * 10**9, 100 * 10**9, UNIX_NS])
def test_times_read_back_exactly(tmp_path, encoding, start_ns):
    events = random_events(3000, start_ns=start_ns, step_us=1000)
    assert_same(read(write(tmp_path / "bag", events, encoding=encoding)), events)


@pytest.mark.parametrize("encoding", ENCODERS)
def test_jumping_clocks_read_back_exactly_and_play_in_order_without_a_long_wait(tmp_path, encoding):
    path = write(tmp_path / "bag.mcap", unruly_events(), encoding=encoding)
    assert_same(read(path), unruly_events())
    bag_times = [t_ns for t_ns, _ in Bag(path).messages(EVENTS_TOPIC)]
    assert bag_times == sorted(bag_times)
    assert 40e9 < bag_times[-1] - bag_times[0] < 50e9


def test_the_default_holds_any_times_and_sizes(tmp_path):
    rng = np.random.default_rng(0)
    t_ns = np.concatenate([rng.integers(0, 4 * 10**18, 200), rng.integers(0, 10**7, 200)])
    events = EventBatch(t_ns, *rng.integers(0, 4096, (2, 400)), rng.integers(0, 2, 400))
    assert_same(read(write(tmp_path / "bag", events, (4096, 4096))), events)


def test_evt3_times_are_right_for_a_listener_who_joins_late(tmp_path):
    events = random_events(3000, start_ns=15 * 10**9, step_us=2000)
    *_, (_, data) = Bag(write(tmp_path / "bag", events, encoding="evt3")).messages(EVENTS_TOPIC)
    found = MessageDecoder(PACKET).decode(data).events
    assert_same(found, events[-len(found) :])


def test_another_reader_finds_the_lens_first_and_small_numbered_packets(tmp_path):
    events = random_events(40_000, step_us=20)
    burst = random_events(25_000, start_ns=int(events.t_ns[-1]), step_us=0)
    with BagWriter(tmp_path / "bag", EE3D.size, EE3D.camera_info()) as writer:
        writer.write(EventBatch.concatenate([events, burst]))
    with AnyReader([tmp_path / "bag"]) as reader:
        played = [(c.topic, reader.deserialize(d, c.msgtype)) for c, _, d in reader.messages()]
    assert played[0][0] == CAMERA_INFO_TOPIC
    assert sum(topic == CAMERA_INFO_TOPIC for topic, _ in played) == 2
    packets = [message for topic, message in played if topic == EVENTS_TOPIC]
    assert [packet.seq for packet in packets] == list(range(len(packets)))
    assert max(len(packet.events) for packet in packets) == 8 * 10_000
    assert from_camera_info(open_recording(tmp_path / "bag").camera_info) is EE3D


def test_other_topics_share_the_event_clock(tmp_path):
    name, definition = "my_msgs/msg/Mark", "std_msgs/Header header\nfloat64 value"
    with BagWriter(tmp_path / "bag", SIZE) as writer:
        writer.add_topic("/mark", name, definition)
        writer.write(random_events(50, start_ns=UNIX_NS))
        writer.write_message("/mark", UNIX_NS, writer.types[name](writer.header(UNIX_NS), 1.5))
    ((t_ns, mark),) = Bag(tmp_path / "bag").read("/mark", definition)
    assert (t_ns, mark.value) == (UNIX_NS, 1.5)
    assert (mark.header.stamp.sec, mark.header.stamp.nanosec) == divmod(UNIX_NS, 10**9)


@pytest.mark.parametrize("name", ["bag", "bag.mcap"])
def test_a_failure_leaves_nothing(tmp_path, name):
    with pytest.raises(InputError, match="whole microseconds"):
        write(tmp_path / name, random_events(9, start_ns=1), encoding="evt3")
    assert not list(tmp_path.iterdir())


def test_a_calibration_of_another_size_is_refused(tmp_path):
    with pytest.raises(InputError, match=r"for 640x480.* 346x260"):
        BagWriter(tmp_path / "bag", SIZE, EE3D.camera_info())
