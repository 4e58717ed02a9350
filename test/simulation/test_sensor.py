import numpy as np
import pytest

from e3dpsm_ros.simulation.sensor import sense
from e3dpsm_ros.simulation.stage import SENSOR


def ideal(**fields):
    sensor = np.zeros(1, SENSOR)
    for name, value in ({"on": 0.2, "off": 0.3, "most_events": 20} | fields).items():
        sensor[name] = value
    return sensor[0]


def step(sensor, log_brightness, level=0.0, reference=0.0, x=0, y=0, render=1):
    state = np.float32([np.exp(log_brightness), level, reference])
    return sense(sensor, x, y, render, *state)


@pytest.mark.parametrize(
    ("change", "count", "first", "last", "reference"),
    [(0.5, 2, 0.4, 0.8, 0.4), (-1.0, -3, 0.3, 0.9, -0.9), (0.25, 1, 0.8, 0.8, 0.2)],
)
def test_a_ramp_fires_at_each_threshold(change, count, first, last, reference):
    assert step(ideal(), change)[:5] == pytest.approx((change, reference, count, first, last), 1e-4)


def test_small_changes_add_up():
    level, reference, count, *_ = step(ideal(), 0.15)
    assert count == 0
    assert step(ideal(), 0.3, level, reference)[2] == 1


def test_the_refractory_time_caps_a_burst():
    assert step(ideal(most_events=3), 2.0)[2] == 3


def test_a_dark_pixel_lags_more_than_a_bright_one():
    bright = step(ideal(lag=0.1), 0.0, -1.0, -1.0)[0] + 1
    dark = step(ideal(lag=0.1), -4.0, -5.0, -5.0)[0] + 5
    assert bright == pytest.approx(1 / 1.1, 1e-4)
    assert dark < 0.2


def test_noise_has_its_rate_and_both_polarities():
    sensor = ideal(noise=0.1)
    counts = np.array([step(sensor, 0.0, x=i % 100, render=1 + i // 100)[2] for i in range(8000)])
    assert (counts > 0).mean() == pytest.approx(0.05, abs=0.01)
    assert (counts < 0).mean() == pytest.approx(0.05, abs=0.01)


def test_displaced_rows_stay_in_their_block_of_eight():
    rows = {step(ideal(displaced_share=1), 0.5, x=x, y=19)[5] for x in range(200)}
    assert rows == set(range(16, 24))
