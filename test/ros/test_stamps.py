"""The clock offset, on made-up clocks: times here are in seconds."""

import numpy as np
import pytest

from e3dpsm_ros.events import EventBatch
from e3dpsm_ros.events.messages import EventMessage
from e3dpsm_ros.ros.stamps import Now, Stamps

EPOCH = 1_800_000_000 * 10**9
TRUE = np.arange(0, 20, 0.01)


def ns(seconds):
    return round(float(seconds) * 1e9)


def stamp(stamps, event_s, arrived_s, ros_ns=None, header_ns=0, simulated=False):
    """The stamp of a pose at the end of a message of 5 ms."""
    t_ns = np.array([ns(event_s - 0.005), ns(event_s)])
    message = EventMessage(EventBatch(t_ns, *[t_ns * 0] * 3), header_ns, "", None, "", 0, False, 0)
    ros_ns = EPOCH + ns(arrived_s) if ros_ns is None else ros_ns
    stamps.observe(message, ns(event_s), arrived_s, Now(ros_ns, arrived_s, simulated))
    return stamps.of_event(ns(event_s))


def errors(event_s, true_s=TRUE, delay_s=None):
    """Each stamp minus the true time. The stamps must rise."""
    if delay_s is None:
        delay_s = 0.001 + np.random.default_rng(0).exponential(0.002, len(true_s))
    stamps, arrived_s = Stamps("auto"), np.maximum.accumulate(true_s + delay_s)
    made = np.array([stamp(stamps, *pair) for pair in zip(event_s, arrived_s, strict=True)])
    assert (np.diff(made) > 0).all()
    return (made - EPOCH) / 1e9 - true_s


@pytest.mark.parametrize("offset_s", [0, 7, 1.8e9, 1.8e9 + 86_400])
@pytest.mark.parametrize("drift", [0, 5e-4, -5e-4])
def test_any_offset_and_drift_give_smooth_true_stamps(offset_s, drift):
    error = errors(offset_s + TRUE * (1 + drift))[100:]
    assert np.abs(error).max() < 0.002
    assert np.abs(np.diff(error)).max() < 0.001


def test_messages_that_come_late_in_a_burst_keep_their_true_stamps():
    delay_s = np.where(np.isclose(TRUE, 10), 0.3, 0.001)
    assert np.abs(errors(TRUE, delay_s=delay_s)).max() < 0.002


@pytest.mark.parametrize(("speed", "within_s"), [(0.25, 0.13), (0.5, 0.08), (2, 0.02), (8, 0.02)])
def test_a_bag_at_another_speed_is_followed(speed, within_s):
    assert np.abs(errors(TRUE, TRUE / speed)).max() < within_s


@pytest.mark.parametrize("jump_s", [-3600, -5, -0.2, 0.2, 15, 1.8e9])
def test_a_jump_or_a_pause_is_followed_within_a_fifth_of_a_second(jump_s):
    error = errors(5000 + TRUE + jump_s * (TRUE >= 10))
    assert np.abs(error[TRUE > 10.2]).max() < 0.005
    assert error.max() < 0.02  # never in the future


def test_stamps_go_back_only_with_the_ros_clock():
    stamps = Stamps("auto")
    first = stamp(stamps, 10.0, 0.0, ros_ns=ns(10), simulated=True)
    assert stamps.of_moment(0.1, Now(ns(10), 0.1, True)) > first  # paused
    assert stamps.of_moment(0.0, Now(ns(10), 5.0, True)) > first  # of a moment long ago
    assert stamp(stamps, 1.0, 6.0, ros_ns=ns(1), simulated=True) == ns(1)


@pytest.mark.parametrize("header_s", [-0.005, 0.0])
def test_a_coarse_simulated_clock_gives_way_to_the_headers(header_s):
    stamps = Stamps("auto")
    for t_s in 100 + TRUE[:200]:
        tick_ns = ns(t_s) // ns(0.025) * ns(0.025)
        assert stamp(stamps, t_s, t_s, tick_ns, ns(t_s + header_s), simulated=True) == ns(t_s)


def test_headers_far_from_the_simulated_clock_are_ignored():
    assert stamp(Stamps("auto"), 5.0, 0.0, ns(900), header_ns=ns(1.8), simulated=True) == ns(900)


@pytest.mark.parametrize(("source", "ros_ns"), [("header", EPOCH), ("auto", 0)])
def test_headers_are_the_clock_on_request_or_until_it_ticks(source, ros_ns):
    stamps = Stamps(source)
    for step, event_s in enumerate([5.0, 5.01, 1.0, 1.01]):
        header_ns = ns(event_s + 70)
        assert stamp(stamps, event_s, step / 100, ros_ns, header_ns, not ros_ns) == header_ns
