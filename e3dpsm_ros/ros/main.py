"""The pose_node executable."""

import gc
import os
import signal
import sys
import threading
from collections.abc import Callable
from contextlib import suppress


def main() -> int | str:
    """Run the node until Ctrl-C or SIGTERM. Returns what to exit with."""
    stop = threading.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: stop.set())
    # NumPy has only small matrices here, and would start a thread for every core.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    try:
        return _run(stop)
    except ModuleNotFoundError as error:
        return (
            f"pose_node: {sys.executable} cannot import {error.name}. Source ROS and the "
            "workspace, and activate the virtual environment of docs/install.md"
        )


def _run(stop: threading.Event) -> int | str:
    import rclpy
    from rclpy.executors import SingleThreadedExecutor
    from rclpy.signals import SignalHandlerOptions

    from e3dpsm_ros.errors import InputError
    from e3dpsm_ros.ros.node import SUCCESS, PoseNode
    from e3dpsm_ros.ros.transport import roomy_reception

    # rclpy's own handlers would end the context before the markers could be deleted.
    rclpy.init(signal_handler_options=SignalHandlerOptions.NO)
    try:
        with roomy_reception():
            node = PoseNode()
    except InputError as error:
        return f"pose_node: {error}"
    executor = SingleThreadedExecutor()
    executor.add_node(node)
    _on_signal(node.create_guard_condition(lambda: None).trigger)
    gc.freeze()  # a full collection would otherwise walk every module, in the middle of a step
    try:
        if node.settings.autostart:
            if node.trigger_configure() != SUCCESS:
                return 1  # the cause is in the log
            node.trigger_activate()
        while not (stop.is_set() or node.crashed):
            executor.spin_once()  # returns at least once for each diagnostics report
        return int(node.crashed)
    finally:
        node.on_shutdown(None)
        executor.shutdown()
        node.destroy_node()
        rclpy.shutdown()


def _on_signal(wake: Callable[[], None]) -> None:
    """Python runs a signal's handler only between the executor's waits, so end the wait."""
    from rclpy.exceptions import InvalidHandle

    reader, writer = os.pipe()
    os.set_blocking(writer, False)
    signal.set_wakeup_fd(writer)

    def watch() -> None:
        os.read(reader, 1)
        with suppress(InvalidHandle):  # the node has ended already
            wake()

    threading.Thread(target=watch, daemon=True).start()


if __name__ == "__main__":
    sys.exit(main())
