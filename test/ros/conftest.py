"""Real nodes in processes of their own, on a graph that stays on this machine."""

from contextlib import ExitStack

import pytest
from toy_models import write_toy_model

from e3dpsm_ros.ros.replay.isolation import private_graph
from e3dpsm_ros.ros.replay.middleware import select_middleware

select_middleware()
pytest.importorskip("rclpy", reason="needs ROS 2, which `make test` sets up")


@pytest.fixture
def graph(monkeypatch, tmp_path):
    # Without this, rclpy sends a number of the wrong type as garbage.
    monkeypatch.setenv("ROS_PYTHON_CHECK_FIELDS", "1")
    monkeypatch.setenv("ROS_LOG_DIR", str(tmp_path / "log"))
    with private_graph():
        yield


@pytest.fixture(scope="session")
def toy(tmp_path_factory):
    return write_toy_model(tmp_path_factory.mktemp("toy"))


@pytest.fixture
def start(graph, toy):
    """Starts a node with the toy model. It drops nothing, however busy the machine is."""
    from ros.rig import Rig

    with ExitStack() as stack:

        def started(remaps=(), **parameters):
            patient = {"model": toy, "calibration": "ee3d", "max_backlog_s": 600.0}
            return stack.enter_context(Rig(patient | parameters, remaps))

        yield started
