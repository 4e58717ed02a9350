"""The middleware of a private graph. This module must not import rclpy, which loads one."""

import os

from e3dpsm_ros.errors import InputError

ZENOH = "rmw_zenoh_cpp"
DDS_IMPLEMENTATIONS = "rmw_fastrtps_cpp", "rmw_cyclonedds_cpp"


def select_middleware() -> None:
    """Replace Zenoh with a DDS, in this process and its children. Call it before importing rclpy.

    Zenoh's nodes discover each other through a router, and a private graph has none.
    """
    installed = _list_installed_middleware()
    requested = os.environ.get("RMW_IMPLEMENTATION")
    uses_zenoh = requested == ZENOH if requested else installed == {ZENOH}
    if not uses_zenoh:
        return
    for name in DDS_IMPLEMENTATIONS:
        if name in installed:
            os.environ["RMW_IMPLEMENTATION"] = name
            return
    raise InputError(
        f"{ZENOH} needs a router, but this command runs the node on a private graph, and found no "
        "DDS; source ROS, and run `sudo apt install ros-$ROS_DISTRO-rmw-fastrtps-cpp`"
    )


def _list_installed_middleware() -> set[str]:
    try:
        from ament_index_python import get_resources

        return set(get_resources("rmw_typesupport")) - {"rmw_implementation"}
    except (ImportError, OSError):  # ROS is not sourced
        return set()
