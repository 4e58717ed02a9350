"""Make a launch fail, and stop all of its processes, when one of them fails."""

from enum import Enum, auto

from launch.action import Action
from launch.actions import ExecuteProcess, OpaqueFunction, RegisterEventHandler, Shutdown
from launch.event_handler import EventHandler
from launch.events import ExecutionComplete
from launch.launch_context import LaunchContext


class OnCleanExit(Enum):
    """What the launch does when a process exits with status 0."""

    CONTINUE = auto()
    SHUT_DOWN = auto()
    FAIL = auto()


def supervise_process(
    name: str, process: ExecuteProcess, on_clean_exit: OnCleanExit
) -> list[Action]:
    """Return the actions that start `process`. The launch's error message calls it `name`."""

    def check_exit_status(context: LaunchContext) -> list[Action]:
        status = process.return_code
        if context.is_shutdown or (status == 0 and on_clean_exit is OnCleanExit.CONTINUE):
            return []
        if status == 0 and on_clean_exit is OnCleanExit.SHUT_DOWN:
            return [Shutdown(reason=f"{name} has finished")]
        outcome = "could not be started" if status is None else f"exited with status {status}"
        # Raising is the only way to give `ros2 launch` a nonzero exit status.
        raise RuntimeError(f"{name} {outcome}; see above")

    def register_future(context: LaunchContext) -> None:
        # If a later action raises, launch discards the futures of the actions before it, and
        # exits without stopping their processes. It always waits for a completion future.
        if future := process.get_asyncio_future():
            context.add_completion_future(future)

    # Unlike ProcessExited, this event is also emitted for a process that could not be spawned.
    handler = EventHandler(
        matcher=lambda event: isinstance(event, ExecutionComplete) and event.action is process,
        entities=OpaqueFunction(function=check_exit_status),
    )
    return [RegisterEventHandler(handler), process, OpaqueFunction(function=register_future)]
