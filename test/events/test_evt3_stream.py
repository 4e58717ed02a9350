"""EVT3 as a driver sends it: one stream of words, cut anywhere, on a clock that wraps."""

import numpy as np
import pytest
from events.samples import PACKET, UNIX_NS, assert_same, packet_message, random_events, rows

from e3dpsm_ros.events import EventBatch
from e3dpsm_ros.events.bags import Bag
from e3dpsm_ros.events.encodings import EVT3_PERIOD_NS, encode_evt3
from e3dpsm_ros.events.messages import MessageDecoder


def driver_messages(events, host_lead_ns=UNIX_NS):
    """Messages of 500 words, stamped by the host a few milliseconds after their first event."""
    parts = np.array_split(np.arange(len(events)), 8)
    payload = b"".join(encode_evt3(events[part])[1] for part in parts)
    decoder, rng, messages, count = MessageDecoder(PACKET), np.random.default_rng(0), [], 0
    for seq, start in enumerate(range(0, len(payload), 1000)):
        stamp_ns = int(events.t_ns[count] + host_lead_ns + rng.integers(10**7))
        messages.append(packet_message(payload[start : start + 1000], "evt3", seq, 0, stamp_ns))
        count += len(decoder.decode(messages[-1]).events)
    return messages


def play(messages, decoder=None):
    decoder = decoder or MessageDecoder(PACKET)
    decoded = [decoder.decode(message) for message in messages]
    return EventBatch.concatenate([message.events for message in decoded]), decoded


def assert_all_real(found, events):
    assert set(map(tuple, rows(found).tolist())) <= set(map(tuple, rows(events).tolist()))


@pytest.fixture(scope="module")
def events():
    made = random_events(50_000, step_us=2000)
    assert made.t_ns[-1] > 2 * EVT3_PERIOD_NS
    return made


@pytest.fixture(scope="module")
def messages(events):
    return driver_messages(events)


def test_state_and_wraps_carry_across_messages(events, messages):
    assert_same(play(messages)[0], events)


def test_losing_every_third_message_leaves_the_rest_right(events, messages):
    found, decoded = play([m for i, m in enumerate(messages) if i % 3 != 1])
    assert_all_real(found, events)
    assert len(found) > 0.62 * len(events)
    assert sum(message.lost_messages for message in decoded) == len(messages) // 3
    assert not any(message.clock_break for message in decoded)


@pytest.mark.parametrize("gap", [(0.38, 0.46), (0.05, 0.95)], ids=["one wrap", "two wraps"])
def test_a_gap_that_hides_wraps(events, messages, gap):
    start, end = (int(fraction * len(messages)) for fraction in gap)
    found, decoded = play(messages[:start] + messages[end:])
    assert decoded[start].events.t_ns[0] // EVT3_PERIOD_NS > 0
    assert decoded[start - 1].events.t_ns[-1] // EVT3_PERIOD_NS == 0
    assert_all_real(found, events)
    assert found.t_ns[-1] == events.t_ns[-1]


def test_a_looping_bag_repeats_its_times(events, messages):
    found, decoded = play(messages * 2)
    assert_same(found, EventBatch.concatenate([events, events]))
    assert [i for i, message in enumerate(decoded) if message.clock_break] == [len(messages)]


def test_a_restarted_driver_starts_a_new_steady_clock(events, messages):
    decoder = MessageDecoder(PACKET)
    play(messages, decoder)
    again = random_events(5000, seed=1)
    found, decoded = play(driver_messages(again, UNIX_NS + 45 * 10**9), decoder)
    assert [message.clock_break for message in decoded[:2]] == [True, False]
    assert len(set(found.t_ns - again.t_ns)) == 1


def test_padding_and_other_words_are_skipped():
    words = [0x9999, 0x8001, 0x6002, 0xA601, 0x0003, 0x7123, 0xE000, 0xF000, 0x2804, 0x9999]
    found, _ = play([packet_message(np.array(words, "<u2").tobytes(), "evt3")])
    assert rows(found).tolist() == [[4098000, 4, 3, 1]]


def test_a_real_bag_with_every_third_message_lost(shared):
    bag = Bag(shared / "recordings/bags/evt3_person_ros1.bag")
    messages = [data for _, data in bag.messages("/event_camera/events")]
    whole, _ = play(messages, MessageDecoder(PACKET, ros1=True))
    kept = [message for i, message in enumerate(messages) if i % 3 != 1]
    found, decoded = play(kept, MessageDecoder(PACKET, ros1=True))
    assert_all_real(found, whole)
    assert (np.diff(found.t_ns) >= 0).all()
    assert len(found) > 0.65 * len(whole)
    assert sum(message.lost_messages for message in decoded) == len(messages) - len(kept)
