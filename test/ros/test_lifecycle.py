"""Starting, managing and ending the node."""

import os
import signal
import subprocess
import sys
import time
from dataclasses import fields

import pytest
from diagnostic_msgs.msg import DiagnosticStatus
from lifecycle_msgs.msg import Transition
from lifecycle_msgs.srv import ChangeState, GetState
from rcl_interfaces.srv import DescribeParameters
from ros.rig import NodeProcess, Peer, assert_same_poses, every, offline
from std_srvs.srv import Trigger
from toy_models import patch
from visualization_msgs.msg import Marker

from e3dpsm_ros.ros.settings import NodeSettings
from e3dpsm_ros.tracking import Status, TrackerSettings
from e3dpsm_ros.tracking.backend import CUDA


def transition(label):
    return {"transition": Transition(label=label)}


def test_a_manager_can_drive_the_lifecycle(graph, toy):
    node = NodeProcess({"autostart": False, "model": "absent", "calibration": "ee3d"})
    try:
        with Peer(check=node.check) as peer:
            assert (
                "ros2 lifecycle set /pose_node configure" in peer.diagnostics()["tracking"].message
            )
            assert not peer.call(Trigger, "reset").success
            changed = peer.call(ChangeState, "change_state", **transition("configure"))
            assert not changed.success
            assert "absent" in peer.diagnostics()["tracking"].message
            state = peer.call(GetState, "get_state").current_state
            assert state.label == "unconfigured"
            assert not list(peer.skeletons.take())
    finally:
        assert node.stop() == 0


def test_invalid_transitions_fail_and_keep_the_state_in_every_state(start):
    rig = start()
    ids_by_label = {
        "configure": [Transition.TRANSITION_CONFIGURE],
        "cleanup": [Transition.TRANSITION_CLEANUP],
        "activate": [Transition.TRANSITION_ACTIVATE],
        "deactivate": [Transition.TRANSITION_DEACTIVATE],
        "transition_success": [Transition.TRANSITION_ON_CONFIGURE_SUCCESS],
        "unknown": [Transition.TRANSITION_CREATE, Transition.TRANSITION_DESTROY, 255],
    }

    def request_transition(**fields):
        return rig.peer.call(ChangeState, "change_state", transition=Transition(**fields)).success

    def assert_others_fail(state, valid_labels):
        for label in ids_by_label.keys() - valid_labels:
            assert not request_transition(label=label)
            assert not any(request_transition(id=number) for number in ids_by_label[label])
        assert rig.peer.call(GetState, "get_state").current_state.label == state

    assert_others_fail("active", {"deactivate"})
    assert not request_transition(id=Transition.TRANSITION_INACTIVE_SHUTDOWN)
    assert rig.track(rig.camera())
    assert request_transition(id=Transition.TRANSITION_DEACTIVATE)
    assert_others_fail("inactive", {"activate", "cleanup"})
    assert request_transition(id=Transition.TRANSITION_CLEANUP)
    assert_others_fail("unconfigured", {"configure"})
    assert request_transition(label="shutdown")
    assert_others_fail("finalized", set())
    assert rig.node.stop() == 0
    assert "rejected the transition configure: the node is active" in "\n".join(rig.node.log)


def test_fixed_parameters_change_after_a_cleanup(start):
    rig = start()
    camera = rig.camera()
    rig.track(camera)
    assert "deactivate and clean up" in rig.set("body_id", "ann").reason

    assert rig.peer.call(ChangeState, "change_state", **transition("deactivate")).success
    rig.wait(lambda: rig.skeletons()[-1].status == Status.LOST, "the last word")
    rig.wait(lambda: not camera.publisher.get_subscription_count(), "the node to unsubscribe")
    assert rig.peer.call(ChangeState, "change_state", **transition("cleanup")).success
    assert rig.set("body_id", "ann").successful
    assert rig.set("rate_hz", 50).successful
    for label in ("configure", "activate"):
        assert rig.peer.call(ChangeState, "change_state", **transition(label)).success
    assert rig.track(camera).body_id == "ann"
    assert rig.poses()[-1].event_time_ns - rig.poses()[-2].event_time_ns == 20_000_000


def test_parameters_are_described_checked_and_applied_live(start):
    rig = start(max_hold_s=600)
    names = [item.name for kind in (NodeSettings, TrackerSettings) for item in fields(kind)]
    described = rig.peer.call(DescribeParameters, "describe_parameters", names=names).descriptors
    assert all(descriptor.description for descriptor in described)
    assert described[names.index("rate_hz")].floating_point_range[0].to_value == 2000

    for bad in (-1.0, -1, float("nan"), "long", True, None):
        assert not rig.set("max_hold_s", bad).successful
    camera = rig.camera()
    rig.track(camera)
    held = rig.hold(camera)
    assert rig.set("max_hold_s", 0.2).successful
    assert rig.track(camera, Status.LOST, per_ms=0.1).event_time_ns - held.event_time_ns < 10**10


def test_reset_starts_afresh_even_in_the_middle_of_a_stream(start, toy):
    rig = start()
    camera = rig.camera().connected()
    for step in range(5):
        camera.send(every(patch(200 * step, 200 * step + 200)), pause_s=0)
        assert rig.peer.call(Trigger, "reset").success
    rig.report(lambda report: report["messages"] == "200")
    assert rig.peer.call(Trigger, "reset").success
    before, batches = len(rig.poses()), every(patch(1000, 1300))
    camera.send(batches)

    expected = offline(toy, batches)
    assert_same_poses(rig.poses(before + len(expected))[before:], expected)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_ends_the_node_cleanly_and_withdraws_the_pose(start, number):
    rig = start(silence_s=600.0)
    markers = rig.listen_to_markers()
    rig.feed_until(rig.camera(), markers)
    rig.node.process.send_signal(number)

    assert rig.node.process.wait(60) == 0
    assert "Traceback" not in "\n".join(rig.node.log)
    # The node has gone, so its last messages are on their way, but may not have been taken yet.
    deadline_s = time.monotonic() + 10
    while time.monotonic() < deadline_s and not withdrawn(rig, markers):
        time.sleep(0.05)
    assert withdrawn(rig, markers)


def withdrawn(rig, markers):
    deleted = markers()[-1].markers[0].action == Marker.DELETE
    return deleted and rig.skeletons()[-1].status == Status.LOST


def run_node(*parameters, **environment):
    command = [sys.executable, "-m", "e3dpsm_ros.ros.main", "--ros-args"]
    command += [word for parameter in parameters for word in ("-p", parameter)]
    result = subprocess.run(
        command, env=os.environ | environment, capture_output=True, text=True, timeout=120
    )
    assert result.returncode == 1
    (line,) = result.stderr.splitlines()
    return line


@pytest.mark.parametrize(
    ("parameter", "words"),
    [
        ("model:=absent", "absent"),
        ("calibration:=absent.yaml", "absent.yaml"),
        ("rate_hz:=1.0", "rate_hz must be from 10 to 2000"),
        ("stamps:=gps", "must be one of auto, clock, header"),
    ],
)
def test_a_bad_start_is_one_line_and_a_failure(graph, parameter, words):
    assert words in run_node(parameter)


def test_cuda_on_request_never_falls_back_and_auto_says_what_it_chose(start, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    assert "device is cuda, but" in run_node("device:=cuda")
    assert start(device="auto").report()["back_end"].startswith("cpu, 1 thread (not cuda: ")


def test_auto_warns_when_cuda_is_installed_but_fails(start, monkeypatch, tmp_path):
    (tmp_path / "sitecustomize.py").write_text(
        f"import onnxruntime\nonnxruntime.get_available_providers = lambda: [{CUDA!r}]"
    )
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=os.pathsep)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    rig, fallback = start(device="auto", silence_s=600.0), "on the cpu, 1 thread (not cuda: "
    assert any("[WARN]" in line and f"running {fallback}" in line for line in rig.node.log)
    rig.track(rig.camera().connected())
    assert rig.says("tracking", f"TRACKING, but {fallback}").level == DiagnosticStatus.WARN


@pytest.mark.parametrize("module", ["onnxruntime", "numpy"])
def test_a_missing_module_names_the_interpreter(graph, tmp_path, module):
    (tmp_path / f"{module}.py").write_text(f"raise ModuleNotFoundError('gone', name='{module}')")
    line = run_node(PYTHONPATH=f"{tmp_path}:{os.environ.get('PYTHONPATH', '')}")
    assert sys.executable in line
    assert module in line


def test_the_node_imports_nothing_heavy(graph):
    heavy = {"torch", "numba", "scipy", "lightning", "matplotlib", "rosbags", "h5py", "PIL"}
    code = "import sys, e3dpsm_ros.ros.node; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert "e3dpsm_ros.tracking" in modules
    assert not heavy & set(modules)
