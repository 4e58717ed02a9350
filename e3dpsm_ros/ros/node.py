"""pose_node: its lifecycle, parameters and reset service. The work is in `pipeline`."""

from contextlib import nullcontext
from dataclasses import replace
from typing import Any

from lifecycle_msgs.srv import ChangeState
from rcl_interfaces.msg import ParameterDescriptor, SetParametersResult
from rclpy.clock import Clock, ClockType
from rclpy.lifecycle import LifecycleNode, LifecycleState, TransitionCallbackReturn
from rclpy.parameter import Parameter
from std_srvs.srv import Trigger

from e3dpsm_ros.errors import InputError
from e3dpsm_ros.ros import diagnostics, parameters
from e3dpsm_ros.ros.outputs import Outputs
from e3dpsm_ros.ros.pipeline import Pipeline
from e3dpsm_ros.ros.settings import NodeSettings
from e3dpsm_ros.ros.stamps import Stamps
from e3dpsm_ros.ros.trackers import Trackers
from e3dpsm_ros.tracking import TrackerSettings

SUCCESS, FAILURE = TransitionCallbackReturn.SUCCESS, TransitionCallbackReturn.FAILURE
READY = "ready: "  # begins the line that is logged on activation


class PoseNode(LifecycleNode):
    """Configuring loads the model and the lens. Activating warms up, then listens."""

    def __init__(self, **options: Any) -> None:
        super().__init__("pose_node", **options)
        self.settings: NodeSettings = parameters.declare(self, NodeSettings)
        self.tracker_settings: TrackerSettings = parameters.declare(self, TrackerSettings)
        self._qos_overrides = self._declare_qos_overrides()
        self.add_on_set_parameters_callback(self._on_parameters)
        self.failure = ""  # why the last transition failed
        self._trackers: Trackers | None = None
        self._outputs: Outputs | None = None
        self._pipeline: Pipeline | None = None
        self._stamps = Stamps(self.settings.stamps)
        self._diagnostics = diagnostics.Diagnostics(self)
        # Up to Jazzy, rclpy's callback raises for an invalid transition ID, which ends the process.
        self._change_state = self._service_change_state.callback
        self._service_change_state.callback = self._on_change_state
        self.create_service(Trigger, "~/reset", self._on_reset)
        # On a steady clock, since a simulated one stands still exactly when help is needed.
        steady = Clock(clock_type=ClockType.STEADY_TIME)
        self.create_timer(diagnostics.PERIOD_S, self._diagnose, clock=steady)

    @property
    def crashed(self) -> bool:
        """Whether the working thread has died, so that the node only seems to be active."""
        return self._pipeline is not None and not self._pipeline.is_alive()

    def on_configure(self, state: LifecycleState) -> TransitionCallbackReturn:
        try:
            self._trackers = Trackers(self.tracker_settings)
            self._outputs = Outputs(self, self.settings)
        except Exception as error:  # rclpy would swallow it
            self._trackers, self.failure = None, str(error)
            self._diagnostics.log(diagnostics.ERROR, self.failure)
            return FAILURE
        self._stamps, self.failure = Stamps(self.settings.stamps), ""
        model, reason = self._trackers.backend.model_name, self._trackers.model_reason
        self.get_logger().info(f"model {model}: {reason}")
        if self._trackers.backend.cuda_failed:
            self.get_logger().warning(f"running on the {self._trackers.backend.description}")
        return SUCCESS

    def on_activate(self, state: LifecycleState) -> TransitionCallbackReturn:
        assert self._trackers, "only a configured node is activated"
        assert self._outputs
        settings = replace(self.settings, **self._qos_overrides)
        self._pipeline = Pipeline(self, settings, self._trackers, self._outputs, self._stamps)
        self._diagnostics.restart()
        self._pipeline.start()
        topic, back_end = self._pipeline.events.topic, self._trackers.backend.description
        self.get_logger().info(f"{READY}listening to {topic}, on {back_end}")
        return SUCCESS

    def on_deactivate(self, state: LifecycleState | None) -> TransitionCallbackReturn:
        if self._pipeline:
            self._pipeline.stop()
        self._pipeline = None
        return SUCCESS

    def on_cleanup(self, state: LifecycleState | None) -> TransitionCallbackReturn:
        if self._outputs:
            self._outputs.close()
        self._trackers = self._outputs = None
        return SUCCESS

    def on_shutdown(self, state: LifecycleState | None) -> TransitionCallbackReturn:
        self.on_deactivate(state)
        return self.on_cleanup(state)

    def on_error(self, state: LifecycleState) -> TransitionCallbackReturn:
        """Release everything, as the node is unconfigured after a transition that raised."""
        return self.on_shutdown(state)

    def _on_change_state(
        self, request: ChangeState.Request, response: ChangeState.Response
    ) -> ChangeState.Response:
        state_id, state_label = self._state_machine.current_state
        valid_labels = {
            transition_id: label
            for transition_id, label, start_id, *_ in self._state_machine.transition_graph
            if start_id == state_id
        }
        label, transition_id = request.transition.label, request.transition.id
        if label in valid_labels.values() if label else transition_id in valid_labels:
            return self._change_state(request, response)
        self.get_logger().warning(
            f"rejected the transition {label or transition_id}: the node is {state_label}, where "
            f"the valid transitions are: {', '.join(valid_labels.values()) or 'none'}"
        )
        response.success = False
        return response

    def _declare_qos_overrides(self) -> dict[str, Any]:
        """The standard names for the events' QoS. rclpy's own would pin it to one driver's."""
        prefix = f"qos_overrides.{self.resolve_topic_name('events')}.subscription"
        overrides = {}
        for policy, name in {"reliability": "reliability", "depth": "queue_depth"}.items():
            descriptor = ParameterDescriptor(
                description=f"If set, overrides {name}", read_only=True, dynamic_typing=True
            )
            value = self.declare_parameter(f"{prefix}.{policy}", "", descriptor).value
            if value != "":
                overrides[name] = value
        replace(self.settings, **overrides)  # refuses a bad value
        return overrides

    def _on_parameters(self, changes: list[Parameter]) -> SetParametersResult:
        loaded = self._trackers is not None
        try:
            settings = parameters.changed(self.settings, changes, loaded)
            tracker_settings = parameters.changed(self.tracker_settings, changes, loaded)
        except InputError as error:
            return SetParametersResult(successful=False, reason=str(error))
        self.settings, self.tracker_settings = settings, tracker_settings
        with self._pipeline.lock if self._pipeline else nullcontext():
            if self._trackers and self._outputs:
                self._trackers.update(tracker_settings)
                self._outputs.settings = settings
            if self._pipeline:
                self._pipeline.settings = settings
        return SetParametersResult(successful=True)

    def _on_reset(self, request: Trigger.Request, response: Trigger.Response) -> Trigger.Response:
        if self._pipeline:
            with self._pipeline.lock:
                self._pipeline.trackers.reset()
        response.success = self._pipeline is not None
        response.message = (
            "tracking starts afresh" if response.success else "the node is not active"
        )
        return response

    def _diagnose(self) -> None:
        if self._pipeline:
            self._diagnostics.report(self._pipeline)
        else:
            self._diagnostics.report_idle(self.failure)
