"""Time surfaces and windows, against their definitions written out directly."""

import numpy as np
import pytest
from toy_models import MS, in_order, joined, patch, split

from e3dpsm_ros.events import EventBatch
from e3dpsm_ros.events.surface import SHAPE, scaled_cells
from e3dpsm_ros.events.windows import PacketWindows, RateWindows

CELLS = scaled_cells((640, 480))


def random_events(rng, count, span_ms, start_ns=0):
    t_ns = start_ns + np.sort(rng.integers(span_ms * MS, size=count))
    x, y = rng.integers(280, 400, count), rng.integers(200, 300, count)
    return EventBatch(t_ns, x, y, rng.integers(2, size=count))


def lnes(events, end_ns, decay_ms):
    surface = np.zeros(SHAPE)
    place = (events.polarity, 2 * events.y // 5, 2 * events.x // 5)
    np.maximum.at(surface, place, 1 - (end_ns - events.t_ns) / (decay_ms * MS))
    return surface


def cut(windows, batches):
    return [(w, w.surface.copy()) for batch in batches for w in windows.push(batch)]


@pytest.mark.parametrize("start_ns", [0, -300 * MS, 1_744_227_144_732_712_345])
@pytest.mark.parametrize("rate_hz", [30, 100])
def test_rate_windows_follow_the_definition(rate_hz, start_ns):
    rng, period = np.random.default_rng(0), round(1e9 / rate_hz)
    events = random_events(rng, 20_000, 800, start_ns)
    found = cut(RateWindows(CELLS, rate_hz, 40), split(events, rng, 30))
    ends = range((int(events.t_ns[0]) // period + 1) * period, events.t_ns[-1] + 1, period)
    assert [window.t_ns for window, _ in found] == list(ends)
    assert sum(window.events for window, _ in found) == np.sum(events.t_ns < ends[-1])
    for window, surface in found:
        assert window.dt_s == period / 1e9
        assert (
            np.abs(surface - lnes(events[events.t_ns < window.t_ns], window.t_ns, 40)).max() < 1e-5
        )


@pytest.mark.parametrize("count", [100, 3000, 9000])
def test_small_batches_leave_the_surface_of_one_large_one(count):
    events = random_events(np.random.default_rng(2), 60_000, 30)
    pieces = events.split(np.arange(count, len(events), count))
    whole, found = (cut(RateWindows(CELLS, 100, 40), batches) for batches in ([events], pieces))
    assert len(whole) == 2
    np.testing.assert_array_equal([s for _, s in found], [s for _, s in whole])


def test_packets_are_whole_blocks_that_span_20_ms_and_share_no_event():
    rng = np.random.default_rng(1)
    events = joined(random_events(rng, 48_000, 48), random_events(rng, 20_000, 200, 48 * MS))
    found = cut(PacketWindows(CELLS, 33), split(events, rng, 30))
    bounds = [(0, 24_000), (24_000, 48_000), (48_000, 56_000), (56_000, 64_000)]
    for (window, surface), (start, stop) in zip(found, bounds, strict=True):
        assert window.t_ns == events.t_ns[stop - 1]
        assert np.abs(surface - lnes(events[start:stop], window.t_ns, 33)).max() < 1e-5
        assert surface.max() == 1


def test_a_skipped_hole_gets_no_windows_and_does_not_fade_the_surface():
    before, after = patch(0, 50), patch(350, 400, seed=1)
    windows = RateWindows(CELLS, 100, 40)
    found = cut(windows, [before])
    windows.skip()
    found += cut(windows, [after])
    unbroken = cut(RateWindows(CELLS, 100, 40), [before, patch(50, 100, seed=1)])
    assert [window.t_ns // MS for window, _ in found] == [10, 20, 30, 40, 50, 360, 370, 380, 390]
    assert np.array_equal([s for _, s in found], [s for _, s in unbroken])


def steady(x, y, start_ms, stop_ms):
    return patch(start_ms, stop_ms, per_ms=1, corner=(x, y), side=1)


@pytest.mark.parametrize("mask", [True, False])
def test_hot_pixels_are_masked_until_they_cool_and_a_lamp_is_not(mask):
    lamp = patch(0, 2100, per_ms=100, corner=(300, 300), side=10)  # as busy, pixel for pixel
    hot = [steady(639, 479, 0, 900), steady(10, 10, 0, 900), steady(11, 10, 0, 900)]
    events = in_order(lamp, *hot, steady(10, 10, 2000, 2010))
    at = {
        w.t_ns // MS: surface[1] for w, surface in cut(RateWindows(CELLS, 50, 40, mask), [events])
    }
    assert at[400][4, 4] > 0
    assert [at[800][4, 4] > 0, at[800][191, 255] > 0] == [not mask] * 2
    assert at[800][120:124, 120:124].all()
    assert at[2020][4, 4] > 0
