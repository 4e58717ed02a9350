"""Trackers on the toy model."""

import pytest
from toy_models import write_toy_model

from e3dpsm_ros.tracking import Tracker


@pytest.fixture(scope="session")
def toy(tmp_path_factory):
    return write_toy_model(tmp_path_factory.mktemp("toy"))


@pytest.fixture
def make_tracker(toy):
    return lambda **settings: Tracker(
        (640, 480), "ee3d", **{"model": toy, "device": "cpu", **settings}
    )
