"""Lamps are found and filtered out, and nothing else is touched."""

import numpy as np
import pytest
from toy_models import MS, in_order, joined, lamp, patch, split

from e3dpsm_ros.events import EventBatch, open_recording
from e3dpsm_ros.events.surface import scaled_cells
from e3dpsm_ros.events.windows import RateWindows

CELLS = scaled_cells((640, 480))
LAMP = np.s_[:, 80:112, 80:112]  # the cells that `lamp` lights


def cut(batches, rate_hz=50, cells=CELLS, **options):
    """The surface and the lamp's frequency, by the window's end in ms. None stands for a loss."""
    windows, found = RateWindows(cells, rate_hz, 40, **options), {}
    for batch in batches:
        if batch is None:
            windows.skip()
            continue
        for window in windows.push(batch):
            found[window.t_ns // MS] = window.surface.copy(), windows.flicker_hz
    return found


def edge(start_ms):
    """An upright edge that crosses the lamp in 200 ms, and gives each pixel two OFF events."""
    x, y = (np.indices((80, 80)).reshape(2, -1).repeat(2, axis=1) + 200).astype(np.uint16)
    t_ns = (start_ms + 2.5 * (x - 200)) * MS
    return EventBatch(t_ns.astype(np.int64), x, y, np.zeros(len(x), np.uint8))


@pytest.mark.parametrize("ons", [1, 2], ids=["balanced", "twice as many ON"])
@pytest.mark.parametrize("hz", [100, 120])
def test_a_lamp_leaves_nothing_but_the_edge_that_crosses_it(hz, ons):
    events = in_order(lamp(0, 800, hz, ons=ons), edge(500))
    found = cut([events])
    assert cut([events], filter_flicker=False)[480][0][LAMP].all()
    assert found[480][1] == hz
    assert not found[480][0].any()
    off = found[600][0][0]  # the edge has reached column 96
    assert off[80:112, 91:94].any(axis=1).all()
    assert not off[:, :84].any()
    assert not off[:, 104:].any()


def test_cells_away_from_a_lamp_are_as_without_it():
    scene = patch(0, 500, corner=(400, 300))
    lit, dark = cut([in_order(lamp(0, 500), scene)])[480], cut([scene])[480]
    assert (lit[1], dark[1]) == (100, 0)
    np.testing.assert_allclose(lit[0], dark[0], atol=1e-5)


@pytest.mark.parametrize("per_ms", [0.05, 1, 300])
def test_random_events_are_no_lamp(per_ms):
    events = in_order(*(patch(0, 2000, per_ms, on, seed=on) for on in (0, 1)))
    np.random.default_rng(0).shuffle(events.polarity)
    assert not any(hz for _, hz in cut([events]).values())


@pytest.mark.parametrize("seed", range(3))
def test_neither_the_batches_nor_the_rate_change_the_result(seed):
    rng = np.random.default_rng(seed)
    events = in_order(lamp(int(rng.integers(50)), 600, 120), edge(300))
    whole, pieces, fast = cut([events]), cut(split(events, rng, 200)), cut([events], 250)
    assert whole[400][0].any()
    for end_ms, (surface, _) in whole.items():
        np.testing.assert_array_equal(pieces[end_ms][0], surface)
        np.testing.assert_allclose(fast[end_ms][0], surface, atol=1e-5)


def test_the_filter_starts_within_a_fifth_of_a_second_and_stops_after_the_lamp():
    found = cut([in_order(patch(0, 1700, 10), lamp(330, 800))])
    assert [found[ms][1] for ms in (320, 520, 800, 1500)] == [0, 100, 100, 0]


def test_a_lamp_stays_filtered_across_lost_events():
    found = cut([lamp(0, 400, 120), None, lamp(1000, 1300, 120)])
    after = [step for end_ms, step in found.items() if end_ms > 1000]
    assert {hz for _, hz in after} == {120}
    assert max(np.mean(surface[LAMP] > 0) for surface, _ in after) < 0.1


def test_a_reset_forgets_the_lamp():
    windows = RateWindows(CELLS, 50, 40)
    list(windows.push(lamp(1000, 1300)))
    assert windows.flicker_hz == 100
    windows.reset()
    assert windows.flicker_hz == 0
    list(windows.push(lamp(0, 300, 120)))
    assert windows.flicker_hz == 120


@pytest.mark.parametrize(
    ("name", "hz"),
    [
        ("bags/evt3_person_ros1.bag", 120),
        ("aedat4/davis346_flicker.aedat4", 100),
        ("aedat4/dvxplorer_person.aedat4", 0),
        ("bags/libcaer_cmp_davis346", 0),
        ("bags/libcaer_rollover_640x480", 0),
    ],
)
def test_real_lamps_are_found_and_real_motion_and_noise_are_not(shared, name, hz):
    recording = open_recording(shared / "recordings" / name)
    found = cut([joined(*recording)], cells=scaled_cells(recording.size))
    assert {hz for _, hz in found.values()} == {0, hz}
