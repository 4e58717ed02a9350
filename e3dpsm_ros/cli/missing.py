"""What to do about a module that is not installed."""

import sys

TRAIN_EXTRA = ("torch", "lightning", "numba", "scipy", "onnx", "safetensors")
ROS_MODULES = ("rclpy", "tf2_ros", "std_srvs", "e3dpsm_ros.msg")


def explain_missing(error: ModuleNotFoundError) -> str:
    """The module, the interpreter and the remedy. An error that no install mends is raised."""
    name = error.name or ""
    package = name.partition(".")[0]
    if package in TRAIN_EXTRA:
        remedy = "in the repository, pip install '.[train]'"
    elif package == "dvs_msgs":
        remedy = "import e3dpsm_ros.repos into the workspace, and build it"
    elif name in ROS_MODULES or package.endswith(("_msgs", "_interfaces")):
        remedy = "source ROS 2 and the workspace of docs/install.md or, with no ROS, `make demo`"
    elif package not in ("", "e3dpsm_ros"):
        remedy = "activate the virtual environment of docs/install.md"
    else:
        raise error
    return f"needs {name}, which {sys.executable} lacks; {remedy}"
