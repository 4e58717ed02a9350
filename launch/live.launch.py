"""pose_node on a camera's topic, with a driver and RViz on request."""

from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import Any

import yaml
from ament_index_python.packages import get_package_share_path, get_packages_with_prefixes
from launch.actions import DeclareLaunchArgument, OpaqueFunction
from launch.logging import launch_config
from launch_ros.actions import Node
from launch_ros.parameter_descriptions import ParameterValue

from e3dpsm_ros.ros.parameter_file import values_for, without
from e3dpsm_ros.ros.supervision import OnCleanExit, supervise_process
from e3dpsm_ros.ros.transport import profile_variables
from launch import Action, LaunchContext, LaunchDescription

SHARE = get_package_share_path("e3dpsm_ros")

DEFAULTS = SHARE / "config/pose_node.yaml"
# Every parameter is an argument too, which overrides params_file unless it is left empty.
PARAMETERS = values_for(DEFAULTS, "/pose_node")
DESCRIPTIONS = {
    "calibration": "A calibration file, or ee3d. Without one, camera_info gives the lens",
    "model": "A model directory, base, lite, or auto: base if it is fast enough, else lite",
    "device": "Where the model runs: auto, cpu or cuda",
    "rate_hz": "Poses per second",
    "orientation": "The side of the image that the wearer faces: up, right, down or left",
    "body_id": "The wearer's name, which ends the name of each TF frame",
    "camera_frame": "The camera's optical frame",
    "stamps": "What ties event time to ROS time: auto, clock or header",
    "autostart": "false leaves the lifecycle to a manager",
}
DRIVERS = {
    # Its default encoding, libcaer_cmp, moves some events by up to 7 rows.
    "libcaer": ("libcaer_driver", {"device_type": "dvxplorer", "encoding": "libcaer"}),
    "metavision": ("metavision_driver", {}),
}
# From the optical frame, which looks down, to a frame about at the feet with z up.
UPRIGHT = "--z 1.7 --qx 0.70710678 --qy -0.70710678 --qz 0 --qw 0"


def generate_launch_description() -> LaunchDescription:
    flag = ["true", "false"]
    arguments = [
        ("topic", "event_camera/events", "The events. camera_info is taken from beside it", None),
        ("namespace", "", "Of every node here. Give each wearer one, and a body_id", None),
        ("params_file", str(DEFAULTS), "The node's parameters", None),
        *((name, "", DESCRIPTIONS.get(name, "See docs/node.md"), None) for name in PARAMETERS),
        ("use_sim_time", "false", "Whether to follow /clock", flag),
        ("driver", "none", "A camera driver to start too", ["none", *DRIVERS]),
        ("rviz", "false", "Whether to start RViz", flag),
    ]
    return LaunchDescription(
        [
            *(
                DeclareLaunchArgument(
                    name, default_value=default, description=text, choices=choices
                )
                for name, default, text, choices in arguments
            ),
            OpaqueFunction(function=_nodes),
        ]
    )


def _nodes(context: LaunchContext) -> list[Action]:
    given = context.launch_configurations
    overrides = {name: given[name] for name in PARAMETERS if given[name]}
    typed = {
        name: value if isinstance(PARAMETERS[name], str) else yaml.safe_load(value)
        for name, value in overrides.items()
    }
    clock = {"use_sim_time": given["use_sim_time"] == "true"}
    common = {"namespace": given["namespace"], "output": "screen"}

    file, name = Path(given["params_file"]).expanduser(), Path("/", given["namespace"], "pose_node")
    chosen = values_for(file, str(name)) | overrides
    with NamedTemporaryFile("w", dir=launch_config.log_dir, suffix=".yaml", delete=False) as rest:
        rest.write(without(file, [*overrides, *clock]))
    body_id = chosen.get("body_id", "wearer")
    camera_frame = chosen.get("camera_frame") or f"{body_id}_camera_optical_frame"
    view_frame = f"{body_id}_view"
    pose_node = Node(
        package="e3dpsm_ros",
        executable="pose_node",
        parameters=[rest.name, {**_literal(typed), **clock}],
        remappings=[("events", given["topic"])],
        **common,
    )
    # A child of the camera, whose parent is left to the user's head tracker.
    view_publisher = Node(
        package=_require("tf2_ros"),
        executable="static_transform_publisher",
        name=view_frame,
        arguments=[*UPRIGHT.split(), "--frame-id", camera_frame, "--child-frame-id", view_frame],
        **common,
    )
    actions = supervise_process("pose_node", pose_node, OnCleanExit.SHUT_DOWN)
    actions += supervise_process("static_transform_publisher", view_publisher, OnCleanExit.FAIL)
    if given["driver"] != "none":
        package, parameters = DRIVERS[given["driver"]]
        driver = Node(
            package=_require(package),
            executable="driver_node",
            name="event_camera",
            parameters=[{**parameters, **clock}],
            remappings=[("~/events", given["topic"])],
            additional_env=profile_variables(SHARE / "config/fastdds.xml"),
            **common,
        )
        actions += supervise_process(package, driver, OnCleanExit.FAIL)
    if given["rviz"] == "true":
        layout = ["-d", str(SHARE / "rviz/pose.rviz"), "-f", view_frame]
        rviz = Node(
            package=_require("rviz2"),
            executable="rviz2",
            arguments=layout,
            parameters=[clock],
            **common,
        )
        actions += supervise_process("rviz2", rviz, OnCleanExit.CONTINUE)
    return actions


def _literal(values: dict[str, Any]) -> dict[str, ParameterValue]:
    """Launch would otherwise read text as YAML, and make `false` of a wearer called `no`."""
    return {name: ParameterValue(value, value_type=type(value)) for name, value in values.items()}


def _require(package: str) -> str:
    """Return `package`, or raise with its apt name before any process has started."""
    if package not in get_packages_with_prefixes():
        apt_name = f"ros-$ROS_DISTRO-{package.replace('_', '-')}"
        raise LookupError(f"{package} is not installed; run `sudo apt install {apt_name}`")
    return package
