"""The launch files and the example, with ROS's own launch, bag player and TF buffer."""

import json
import os
import shutil
import signal
import subprocess
import sys
import time
from contextlib import ExitStack, suppress
from pathlib import Path

import numpy as np
import pytest
import yaml
from ament_index_python.packages import get_packages_with_prefixes
from rcl_interfaces.srv import GetParameters
from rclpy.executors import SingleThreadedExecutor
from rclpy.time import Time
from ros.rig import SIZE, Ear, Peer, every, stamp_ns, to_pose
from scipy.spatial.transform import Rotation
from toy_models import MS, patch

from e3dpsm_ros.camera import EE3D
from e3dpsm_ros.camera.standing import STANDING
from e3dpsm_ros.datasets import LabelledBagWriter
from e3dpsm_ros.evaluation import score_model
from e3dpsm_ros.recordings import DEMO_RECORDING
from e3dpsm_ros.ros.frames import FRAMES
from e3dpsm_ros.skeleton import INDEX, JOINTS
from e3dpsm_ros.tracking import Status, TrackerSettings

ROOT = Path(__file__).parents[2]
CAMERA = "wearer_camera_optical_frame"

pytestmark = pytest.mark.skipif(
    not shutil.which("ros2"),
    reason="needs ros2 launch, ros2 bag and tf2_ros.Buffer, which ROS from PyPI lacks",
)


class Command:
    def __init__(self, words, log):
        self._log = log
        with log.open("w") as file:
            self.process = subprocess.Popen(
                [str(word) for word in words],
                stdin=subprocess.DEVNULL,
                stdout=file,
                stderr=file,
                start_new_session=True,
            )

    def output(self):
        return self._log.read_text()

    def check(self):
        assert self.process.poll() is None, self.output()

    def finish(self):
        return self.process.wait(300)

    def stop(self):
        """As Ctrl-C in a terminal does."""
        with suppress(ProcessLookupError):
            os.killpg(self.process.pid, signal.SIGINT)
        return self.finish()


@pytest.fixture
def run(graph, tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONUNBUFFERED", "1")
    with ExitStack() as stack:

        def started(*words):
            command = Command(words, tmp_path / f"{len(list(tmp_path.iterdir()))}.log")
            stack.callback(command.stop)
            return command

        yield started


@pytest.fixture
def launch(run, tmp_path):
    def launched(name, *arguments, **parameters):
        if parameters:
            path = tmp_path / "parameters.yaml"
            path.write_text(yaml.safe_dump({"/**": {"ros__parameters": parameters}}))
            arguments += (f"params_file:={path}",)
        return run("ros2", "launch", "e3dpsm_ros", f"{name}.launch.py", *arguments)

    return launched


def wait_for_tracking(peer):
    skeletons = Ear(peer.skeletons)
    return peer.wait(lambda: [s for s in skeletons() if s.status == Status.TRACKING], "TRACKING")[0]


def test_a_bare_live_launch_tracks_the_demo_bag_and_the_example_reads_the_wrist(launch, run):
    live = launch("live")
    example = run(sys.executable, ROOT / "examples/follow_wrist.py")
    with Peer(check=live.check) as peer:
        peer.wait(lambda: "ready" in live.output(), "the node")
        player = run("ros2", "bag", "play", DEMO_RECORDING, "--loop")
        assert wait_for_tracking(peer).header.frame_id == CAMERA
        peer.wait(lambda: "wrist at" in example.output(), "the example's wrist")
        player.stop()
        said = len(example.output())
        peer.wait(lambda: "the wrist is stale" in example.output()[said:], "the example to notice")

    assert live.stop() == 0
    assert "Traceback" not in live.output()


def test_the_demo_launch_tracks_in_a_namespace(launch):
    demo = launch("demo", "namespace:=ann", "body_id:=no", "rate_hz:=50", "use_sim_time:=true")
    with Peer("/ann/pose_node", demo.check) as peer:
        assert wait_for_tracking(peer).header.frame_id == "no_camera_optical_frame"


def test_arguments_override_the_file_whatever_its_types(launch):
    live = launch("live", "rate_hz:=25.0", "mirrored:=true", rate_hz=100)
    names = ["rate_hz", "mirrored"]
    with Peer(check=live.check) as peer:
        peer.wait(lambda: "ready" in live.output(), "the node")
        rate, mirrored = peer.call(GetParameters, "get_parameters", names=names).values
    assert (rate.double_value, mirrored.bool_value) == (25.0, True)


@pytest.mark.parametrize(
    ("argument", "message"),
    [("rate_hz:=fast", "rate_hz is 'fast'"), ("driver:=libcaer", "ros-$ROS_DISTRO-libcaer-driver")],
)
def test_a_launch_that_cannot_start_fails_and_says_why(launch, argument, message):
    if "driver" in argument and "libcaer_driver" in get_packages_with_prefixes():
        pytest.skip("the driver is installed")
    live = launch("live", argument)
    assert live.finish() != 0
    assert message in live.output()


def head(t_ns):
    """The camera in base_link: it turns at 2 rad/s, and walks at 1 m/s."""
    seconds, pose = t_ns / 1e9, np.eye(4)
    pose[:3, :3] = Rotation.from_euler("xz", [np.pi, 2 * seconds]).as_matrix()
    pose[:3, 3] = seconds, 0, 1.7
    return pose


def test_tf_puts_every_joint_where_it_is_on_a_moving_head(launch, run, toy, tmp_path):
    from tf2_ros import Buffer, TransformListener

    from e3dpsm_ros.ros.replay.listen import resume_player

    with LabelledBagWriter(tmp_path / "bag", SIZE, EE3D.camera_info()) as bag:
        for batch in every(patch(100_000, 102_000)):
            bag.write_truth(batch.t_ns[0], STANDING, camera_to_world=head(batch.t_ns[0]))
            bag.write_events(batch)
    live = launch("live", "use_sim_time:=true", f"model:={toy}", max_backlog_s=600, silence_s=600)
    with Peer(check=live.check) as peer:
        buffer, skeletons = Buffer(), Ear(peer.skeletons)
        TransformListener(buffer, peer.node)
        peer.wait(skeletons, "the node")
        run("ros2", "bag", "play", tmp_path / "bag", "--clock", "40", "--start-paused")
        resume_player(peer)
        executor = SingleThreadedExecutor(context=peer.context)
        executor.add_node(peer.node)

        def played():
            for _ in range(50):
                executor.spin_once(timeout_sec=0)
            end = Time(nanoseconds=101_950 * MS)
            return all(
                buffer.can_transform("base_link", f, end) for f in ("body_wearer", "wearer_view")
            )

        peer.wait(played, "the end of the bag")
        poses = [pose for pose in skeletons() if 101_000 * MS <= pose.event_time_ns < 101_900 * MS]

    def position(parent, frame, pose):
        at = Time(nanoseconds=stamp_ns(pose))
        shift = buffer.lookup_transform(parent, frame, at).transform.translation
        return np.array([shift.x, shift.y, shift.z])

    assert len(poses) == 90
    for pose in poses:
        joints = to_pose(pose).joints
        frames = {name: position(CAMERA, f"{name}_wearer", pose) for name in FRAMES}
        for name, joint in zip(JOINTS, joints, strict=True):
            frame = name.replace("left", "l").replace("right", "r")
            np.testing.assert_allclose(frames[frame], joint, atol=1e-5)
        wrist = head(pose.event_time_ns) @ [*joints[INDEX["right_wrist"]], 1]
        np.testing.assert_allclose(
            position("base_link", "r_wrist_wearer", pose), wrist[:3], atol=1e-3
        )
    top, foot = (position("wearer_view", f"{name}_wearer", poses[0]) for name in ("head", "l_foot"))
    assert top[2] - foot[2] > 1.5


def test_evaluation_by_replay_gives_the_offline_error(launch, tmp_path):
    arguments = f"bag:={DEMO_RECORDING}", f"output:={tmp_path / 'report'}"
    evaluation = launch("evaluate", *arguments, model="lite", max_backlog_s=600)
    assert evaluation.finish() == 0, evaluation.output()

    live = json.loads((tmp_path / "report/results.json").read_text())
    offline = score_model([DEMO_RECORDING], TrackerSettings(model="lite")).summary
    assert live["overall"]["mpjpe_mm"] == pytest.approx(offline["overall"]["mpjpe_mm"], abs=1)
    assert live["replay"]["messages lost"] == 0
    assert live["replay"]["model"] == "lite"
    assert "latency, median (ms)" in evaluation.output()


def test_evaluation_takes_the_nodes_calibration_for_a_bag_without_one(launch, toy, tmp_path):
    with LabelledBagWriter(tmp_path / "bag", SIZE) as bag:
        for batch in every(patch(1000, 1500)):
            bag.write_truth(batch.t_ns[0], STANDING)
            bag.write_events(batch)
    arguments = f"bag:={tmp_path / 'bag'}", f"output:={tmp_path / 'report'}"
    evaluation = launch("evaluate", *arguments, model=str(toy), calibration="ee3d")

    assert evaluation.finish() == 0, evaluation.output()
    assert (tmp_path / "report/report.html").is_file()


def test_evaluation_of_a_missing_bag_fails_and_says_so(launch):
    evaluation = launch("evaluate", "bag:=absent")
    assert evaluation.finish() != 0
    assert "absent" in evaluation.output()
    assert "failed, so there is no report" in evaluation.output()


@pytest.fixture
def install_stub(tmp_path, monkeypatch):
    """Returns a function that installs a script as a package's executable, and returns its path."""
    prefix = tmp_path / "prefix"
    index_directory = prefix / "share/ament_index/resource_index/packages"
    index_directory.mkdir(parents=True)
    monkeypatch.setenv("AMENT_PREFIX_PATH", str(prefix), prepend=":")

    def install(package, executable, script):
        (index_directory / package).touch()
        path = prefix / "lib" / package / executable
        path.parent.mkdir(parents=True)
        if script:
            path.write_text(script)
            path.chmod(0o755)
        return path

    return install


def assert_launch_fails_and_leaves_no_process(command, expected_message):
    assert command.process.wait(60) != 0
    assert expected_message in command.output()
    deadline_s = time.monotonic() + 10
    while (pids := list_session_processes(command.process.pid)) and time.monotonic() < deadline_s:
        time.sleep(0.05)
    assert not pids


def list_session_processes(session_id):
    pids = []
    for path in Path("/proc").glob("[0-9]*/stat"):
        with suppress(OSError):
            state, _, _, session, *_ = path.read_text().rpartition(")")[2].split()
            pids += [path.parent.name] if int(session) == session_id and state != "Z" else []
    return pids


@pytest.mark.parametrize(
    ("package", "script", "expected_message"),
    [
        ("libcaer_driver", None, "'driver_node' not found"),
        ("libcaer_driver", "#!/absent\n", "libcaer_driver could not be started"),
        ("libcaer_driver", "#!/bin/sh\nexit 3\n", "libcaer_driver exited with status 3"),
        ("libcaer_driver", "#!/bin/sh\nexit 0\n", "libcaer_driver exited with status 0"),
        ("rviz2", "#!/bin/sh\nexit 1\n", "rviz2 exited with status 1"),
    ],
)
def test_live_launch_fails_and_stops_all_processes_when_one_fails(
    launch, install_stub, package, script, expected_message
):
    is_rviz = package == "rviz2"
    install_stub(package, "rviz2" if is_rviz else "driver_node", script)
    live = launch("live", "rviz:=true" if is_rviz else "driver:=libcaer")
    assert_launch_fails_and_leaves_no_process(live, expected_message)


def test_evaluate_launch_stops_the_node_when_it_rejects_an_argument(launch):
    evaluation = launch("evaluate", f"bag:={DEMO_RECORDING}", "use_sim_time:=true")
    assert_launch_fails_and_leaves_no_process(evaluation, "leave use_sim_time false")


def test_demo_launch_fails_when_its_player_fails(run, install_stub, monkeypatch):
    ros2_path = shutil.which("ros2")
    player_path = install_stub("failing_player", "ros2", "#!/bin/sh\nexit 2\n")
    monkeypatch.setenv("PATH", str(player_path.parent), prepend=":")
    demo = run(ros2_path, "launch", "e3dpsm_ros", "demo.launch.py")
    assert_launch_fails_and_leaves_no_process(demo, "player exited with status 2")


@pytest.mark.parametrize("driver", ["libcaer", "metavision"])
def test_the_driver_and_rviz_start_on_request(launch, driver, install_stub):
    # The stubs print their arguments. RViz then exits as if closed, which must not end the launch.
    script = '#!/bin/sh\necho "called with $* $FASTRTPS_DEFAULT_PROFILES_FILE"\n'
    install_stub(f"{driver}_driver", "driver_node", script + "exec sleep 600\n")
    install_stub("rviz2", "rviz2", script)
    live = launch("live", f"driver:={driver}", "rviz:=true", "topic:=/head/events", body_id="ann")
    with Peer(check=live.check) as peer:
        peer.wait(lambda: live.output().count("called with") == 2, "both to start")
        peer.wait(lambda: "listening to /head/events" in live.output(), "the node")

    assert "~/events:=/head/events" in live.output()
    assert live.output().count("config/fastdds.xml") == 1
    assert "pose.rviz -f ann_view" in live.output()
