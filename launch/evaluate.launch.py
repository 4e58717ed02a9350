"""Play a bag with ground truth into pose_node, and end with the report on its poses.

The node's arguments are those of live.launch.py.
"""

from pathlib import Path

from launch.actions import (
    DeclareLaunchArgument,
    ExecuteProcess,
    IncludeLaunchDescription,
    OpaqueFunction,
)
from launch.events.process import ProcessExited
from launch.launch_description_sources import PythonLaunchDescriptionSource
from launch_ros.substitutions import ExecutableInPackage

from e3dpsm_ros.ros.supervision import OnCleanExit, supervise_process
from launch import Action, LaunchContext, LaunchDescription

LIVE = Path(__file__).with_name("live.launch.py")


def generate_launch_description() -> LaunchDescription:
    return LaunchDescription(
        [
            DeclareLaunchArgument("bag", description="A bag with events and /ground_truth"),
            DeclareLaunchArgument(
                "output", default_value="", description="A new folder for the report's files"
            ),
            DeclareLaunchArgument(
                "speed", default_value="1.0", description="Of playback; 1 is real time"
            ),
            IncludeLaunchDescription(PythonLaunchDescriptionSource(str(LIVE))),
            OpaqueFunction(function=_replay),
        ]
    )


def _replay(context: LaunchContext) -> list[Action]:
    given = context.launch_configurations
    if given["use_sim_time"] == "true":
        raise ValueError("latency is measured on the system's clock; leave use_sim_time false")
    bag, namespace = str(Path(given["bag"]).expanduser()), Path("/", given["namespace"])
    score = [ExecutableInPackage("e3dpsm", "e3dpsm_ros"), "score-replay", bag]
    score += ["--topic", str(namespace / given["topic"]), "--node", str(namespace / "pose_node")]
    score += ["--output", str(Path(given["output"]).expanduser())] if given["output"] else []
    scorer = ExecuteProcess(
        cmd=score,
        name="report",
        output="screen",
        output_format="{line}",
        on_exit=_require_report,
    )
    # The scorer resumes it when the node is listening.
    play = ["ros2", "bag", "play", bag, "--rate", given["speed"], "--start-paused"]
    play += ["--wait-for-all-acked", "5000", "--disable-keyboard-controls"]
    player = ExecuteProcess(cmd=play, name="player", output="screen")
    return [
        *supervise_process("report", scorer, OnCleanExit.SHUT_DOWN),
        *supervise_process("player", player, OnCleanExit.CONTINUE),
    ]


def _require_report(event: ProcessExited, context: LaunchContext) -> None:
    """Fail the launch even if it was a shutdown that interrupted the scorer."""
    if event.returncode:
        raise RuntimeError(f"{event.process_name} failed, so there is no report; see above")
