"""How the node receives, and what it leaves to the user."""

import os
import signal
from pathlib import Path

import pytest
from ros.rig import every
from toy_models import patch

from e3dpsm_ros.ros import transport

PROFILE = Path(__file__).parents[2] / "config/fastdds.xml"

needs_room = pytest.mark.skipif(
    not transport._udp_is_better(), reason="needs Fast DDS, and net.core.rmem_max of 1 MiB"
)


@pytest.fixture(autouse=True)
def unconfigured(monkeypatch, tmp_path):
    for name in [name for name in os.environ if name.startswith(transport.BRANDS)]:
        monkeypatch.delenv(name)
    monkeypatch.chdir(tmp_path)


def lost_in_a_stall(rig):
    """How many best-effort messages of 10,000 events, out of ten, a stopped node misses."""
    camera = rig.camera(reliable=False).connected()
    rig.track(camera)
    before = int(rig.report(lambda report: report["message_rate_hz"] == "0")["messages"])
    rig.node.process.send_signal(signal.SIGSTOP)
    try:
        os.waitpid(rig.node.process.pid, os.WUNTRACED)
        camera.send(every(patch(60_000, 60_010, per_ms=10_000), ms=1))
    finally:
        rig.node.process.send_signal(signal.SIGCONT)
    rig.report()
    return before + 10 - int(rig.report()["messages"])


@needs_room
def test_a_node_that_is_kept_waiting_loses_nothing(start):
    assert lost_in_a_stall(start()) == 0


@needs_room
def test_the_users_profile_is_kept(start, tmp_path):
    (tmp_path / "DEFAULT_FASTRTPS_PROFILES.xml").write_text("<dds><profiles/></dds>")
    assert lost_in_a_stall(start()) > 0


@pytest.mark.parametrize(
    "name",
    [
        "FASTRTPS_DEFAULT_PROFILES_FILE",
        "FASTDDS_DEFAULT_PROFILES_FILE",
        "FASTDDS_BUILTIN_TRANSPORTS",
    ],
)
def test_no_profile_is_given_over_the_users_settings(monkeypatch, name):
    assert transport.profile_variables(PROFILE)["FASTRTPS_DEFAULT_PROFILES_FILE"] == str(PROFILE)
    monkeypatch.setenv(name, "theirs")
    assert transport.profile_variables(PROFILE) == {}


@pytest.mark.parametrize("obstacle", ["small buffers", "no temporary folder"])
def test_otherwise_the_transport_is_left_alone(monkeypatch, tmp_path, obstacle):
    if obstacle == "small buffers":
        monkeypatch.setattr(transport, "BUFFER_BYTES", 212_992)
    else:
        monkeypatch.setattr("tempfile.tempdir", str(tmp_path / "absent"))
    with transport.roomy_reception():
        assert "FASTRTPS_DEFAULT_PROFILES_FILE" not in os.environ
