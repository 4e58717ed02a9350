import math

from e3dpsm_ros.ros import backlog
from e3dpsm_ros.ros.backlog import Arrival, Backlog


def waits(cost_s, seconds, delay_s=0.0):
    """How long each tracked message waited, and how many were dropped, at 1,000 a second."""
    queue, now_s, sent, waited, dropped = Backlog(), delay_s, 0, [], 0
    queue.forgive(math.inf if delay_s else 0.0)
    while now_s < seconds:
        while sent / 1000 <= now_s:
            queue.append(Arrival(b"x", sent / 1000, sent))
            sent += 1
        dropped += queue.trim(now_s, 0.06)
        if queue:
            waited.append(now_s - queue.pop().at_s)
        now_s += cost_s
    return waited, dropped


def test_twice_the_load_for_a_minute_drops_half_and_bounds_the_wait():
    waited, dropped = waits(cost_s=0.002, seconds=60)
    assert max(waited) <= 0.06
    assert 29_900 < dropped <= 30_000


def test_a_forgiven_delay_is_caught_up_without_loss():
    waited, dropped = waits(cost_s=0.0005, seconds=3, delay_s=1.0)
    assert (dropped, waited[0]) == (0, 1.0)
    assert waited[-1] < 0.002


def test_a_forgiven_delay_ends_when_it_grows():
    waited, _ = waits(cost_s=0.002, seconds=3, delay_s=1.0)
    assert max(waited[100:]) <= 0.06


def test_the_newest_message_is_kept_however_old():
    queue = Backlog()
    for number in range(3):
        queue.append(Arrival(b"x", 0.0, number))
    assert queue.trim(100.0, 0.06) == 2
    assert queue.pop().number == 2


def test_bytes_are_bounded_too():
    queue, data = Backlog(), bytes(backlog.MAX_BYTES // 64)
    for number in range(100):
        queue.append(Arrival(data, 0.0, number))
    assert queue.trim(0.0, 600.0) == 36
