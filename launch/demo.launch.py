"""The bundled recording, played into pose_node in a loop. It takes live.launch.py's arguments."""

from pathlib import Path

from launch.actions import ExecuteProcess, IncludeLaunchDescription, OpaqueFunction
from launch.launch_description_sources import PythonLaunchDescriptionSource

from e3dpsm_ros.recordings import DEMO_RECORDING
from e3dpsm_ros.ros.supervision import OnCleanExit, supervise_process
from launch import Action, LaunchContext, LaunchDescription

LIVE = Path(__file__).with_name("live.launch.py")
RECORDED = "/event_camera/events", "/event_camera/camera_info"


def generate_launch_description() -> LaunchDescription:
    live = IncludeLaunchDescription(PythonLaunchDescriptionSource(str(LIVE)))
    return LaunchDescription([live, OpaqueFunction(function=_player)])


def _player(context: LaunchContext) -> list[Action]:
    given = context.launch_configurations
    events = Path("/", given["namespace"], given["topic"])
    wanted = events, events.with_name("camera_info")
    command = ["ros2", "bag", "play", str(DEMO_RECORDING), "--loop", "--disable-keyboard-controls"]
    command += ["--clock", "100"] if given["use_sim_time"] == "true" else []
    command += ["--topics", *RECORDED]
    command += ["--remap", *(f"{old}:={new}" for old, new in zip(RECORDED, wanted, strict=True))]
    player = ExecuteProcess(cmd=command, name="player", output="screen")
    return supervise_process("player", player, OnCleanExit.SHUT_DOWN)
