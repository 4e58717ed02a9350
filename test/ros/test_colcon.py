"""A user's workspace: colcon's copy of the package, with nothing taken from the checkout."""

import filecmp
import os
import subprocess
import sys
from pathlib import Path

from ros.rig import Camera, Ear, Peer, every
from toy_models import joined

from e3dpsm_ros.events import open_recording
from e3dpsm_ros.recordings import DEMO_RECORDING
from e3dpsm_ros.tracking import Status
from e3dpsm_ros.tracking.model_folder import SHIPPED, SHIPPED_MODELS

ROOT = Path(__file__).parents[2]


def test_a_colcon_install_tracks_through_the_node(graph, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=":")
    if "ROS_DISTRO" not in os.environ:  # ROS from PyPI lies in the virtual environment
        monkeypatch.setenv("AMENT_PREFIX_PATH", sys.prefix)
        monkeypatch.setenv("CMAKE_PREFIX_PATH", sys.prefix)
        monkeypatch.setenv("LD_LIBRARY_PATH", f"{sys.prefix}/lib")
    subprocess.run([sys.executable, "-m", "colcon", "build", "--paths", ROOT], check=True)
    sourced = ["sh", "-c", '. install/local_setup.sh && exec "$@"', "sh"]
    executables = tmp_path / "install/e3dpsm_ros/lib/e3dpsm_ros"

    code = "from e3dpsm_ros.recordings import DEMO_RECORDING as bag; print(*bag.iterdir())"
    files = subprocess.check_output([*sourced, "python3", "-c", code], text=True).split()
    assert [Path(file).is_relative_to(tmp_path) for file in files] == [True, True]
    assert b"e3dpsm train" in subprocess.check_output([*sourced, executables / "train", "--help"])
    code = "import shutil; print(shutil.which('e3dpsm'))"
    command = subprocess.check_output([*sourced, "python3", "-c", code], text=True).strip()
    assert Path(command).is_relative_to(tmp_path)

    installed_models = Path(files[0]).parents[2] / "models"
    for model in SHIPPED_MODELS:
        names = [path.name for path in (SHIPPED / model).iterdir()]
        assert filecmp.cmpfiles(SHIPPED / model, installed_models / model, names)[0] == names

    parameters = ["--ros-args", "-p", "calibration:=ee3d", "-p", "max_backlog_s:=600"]
    parameters += ["-p", "model:=lite"]
    with (
        subprocess.Popen([*sourced, executables / "pose_node", *parameters]) as node,
        Peer() as peer,
    ):
        try:
            skeletons = Ear(peer.skeletons)
            peer.wait(skeletons, "the node")
            messages = every(joined(*open_recording(DEMO_RECORDING)))[:400]
            Camera(peer, "/events").connected().send(messages)
            peer.wait(lambda: Status.TRACKING in [pose.status for pose in skeletons()], "TRACKING")
        finally:
            node.terminate()
    assert node.returncode == 0
