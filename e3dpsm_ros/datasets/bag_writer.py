"""Write a labelled recording as a ROS 2 bag."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from e3dpsm_ros.datasets import bag_truth
from e3dpsm_ros.datasets.truth import GroundTruth
from e3dpsm_ros.events import EventBatch
from e3dpsm_ros.events.bag_writer import BagWriter
from e3dpsm_ros.skeleton import JOINTS
from e3dpsm_ros.tracking.pose import Status


class LabelledBagWriter(BagWriter):
    """A BagWriter that also takes ground truth. Other arguments are BagWriter's.

    Args:
        action: what the wearer does. It may be changed between labels.
        parent_frame: what the camera hangs from on /tf, if its pose is given.
    """

    def __init__(
        self,
        path: str | Path,
        size: tuple[int, int],
        camera_info: Mapping[str, Any] | None = None,
        *args: Any,
        action: str | None = None,
        parent_frame: str = "base_link",
        **options: Any,
    ) -> None:
        super().__init__(path, size, camera_info, *args, **options)
        self.action, self._written_action = action or "", ""
        self._parent_frame = parent_frame

    def __enter__(self) -> "LabelledBagWriter":
        super().__enter__()
        self.add_topic(bag_truth.TRUTH_TOPIC, bag_truth.SKELETON, bag_truth.SKELETON_FIELDS)
        return self

    def write_events(self, batch: EventBatch) -> None:
        """Add the next events."""
        self.write(batch)

    def write_truth(
        self,
        t_ns: int,
        joints: np.ndarray | None,
        visible: np.ndarray | None = None,
        camera_to_world: np.ndarray | None = None,
    ) -> None:
        """Add the next label: (16, 3) metres in the optical frame, or None if it is missing."""
        status = Status.TRACKING
        if joints is None or not np.isfinite(joints).all():
            joints, status = np.zeros((len(JOINTS), 3)), Status.LOST
        skeleton = self.types[bag_truth.SKELETON](
            header=self.header(t_ns),
            body_id="wearer",
            event_time_ns=int(t_ns),
            status=int(status),
            position=[self.types["geometry_msgs/msg/Point"](*row) for row in joints.tolist()],
            sigma=[self.types["geometry_msgs/msg/Vector3"](0.0, 0.0, 0.0)] * len(JOINTS),
        )
        self.write_message(bag_truth.TRUTH_TOPIC, t_ns, skeleton)
        if visible is not None:
            bits = sum(1 << int(joint) for joint in np.flatnonzero(visible))
            self._write_optional(bag_truth.VISIBLE_TOPIC, "std_msgs/msg/UInt16", t_ns, bits)
        if self.action != self._written_action:
            self._write_optional(bag_truth.ACTION_TOPIC, "std_msgs/msg/String", t_ns, self.action)
            self._written_action = self.action
        if camera_to_world is not None:
            transforms = [self._transform(t_ns, camera_to_world)]
            self._write_optional("/tf", "tf2_msgs/msg/TFMessage", t_ns, transforms)

    def write_recording(self, batches: Iterable[EventBatch], truth: GroundTruth) -> None:
        """Write the events of a whole recording, with its labels in between."""
        truth, written = truth.instants(), 0
        for batch in batches:
            self.write_events(batch)
            due = int(truth.t_ns.searchsorted(batch.t_ns[-1], "right")) if len(batch) else 0
            self._write_labels(truth, range(written, due))
            written = max(written, due)
        self._write_labels(truth, range(written, len(truth)))

    def _write_labels(self, truth: GroundTruth, rows: range) -> None:
        for row in rows:
            self.action = truth.action[row]
            visible = None if truth.visible is None else truth.visible[row]
            self.write_truth(truth.t_ns[row], truth.joints[row], visible)

    def _write_optional(self, topic: str, type_name: str, t_ns: int, value: Any) -> None:
        if topic not in self._connections:
            self.add_topic(topic, type_name)
        self.write_message(topic, t_ns, self.types[type_name](value))

    def _transform(self, t_ns: int, camera_to_world: np.ndarray) -> Any:
        from scipy.spatial.transform import Rotation  # only the simulator knows the camera's pose

        def make(name: str, *values: Any) -> Any:
            return self.types[f"geometry_msgs/msg/{name}"](*values)

        position = make("Vector3", *camera_to_world[:3, 3].tolist())
        rotation = make("Quaternion", *Rotation.from_matrix(camera_to_world[:3, :3]).as_quat())
        header = self.header(t_ns, self._parent_frame)
        transform = make("Transform", position, rotation)
        return make("TransformStamped", header, self._frame_id, transform)
