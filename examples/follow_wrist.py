"""Print where the wearer's right wrist is, as long as the answer is fresh.

python3 examples/follow_wrist.py --ros-args -p frame:=base_link
"""

import contextlib

import rclpy
from rclpy.duration import Duration
from rclpy.executors import ExternalShutdownException
from rclpy.node import Node
from rclpy.time import Time
from tf2_ros import Buffer, TransformException, TransformListener

WRIST = "r_wrist_wearer"
MAX_AGE = Duration(seconds=0.1)


class FollowWrist(Node):
    def __init__(self) -> None:
        super().__init__("follow_wrist")
        self.frame = self.declare_parameter("frame", "wearer_camera_optical_frame").value
        self.buffer = Buffer()
        self.listener = TransformListener(self.buffer, self)
        self.create_timer(0.1, self.look)

    def look(self) -> None:
        try:
            wrist = self.buffer.lookup_transform(self.frame, WRIST, Time())
        except TransformException as error:
            self.get_logger().info(f"no wrist yet: {error}", throttle_duration_sec=2)
            return
        # Time() asks for the latest transform, however old: TF keeps it after tracking is lost.
        if self.get_clock().now() - Time.from_msg(wrist.header.stamp) > MAX_AGE:
            self.get_logger().warning("the wrist is stale", throttle_duration_sec=2)
            return
        at = wrist.transform.translation
        self.get_logger().info(f"wrist at {at.x:.3f} {at.y:.3f} {at.z:.3f} m in {self.frame}")


if __name__ == "__main__":
    rclpy.init()
    with contextlib.suppress(KeyboardInterrupt, ExternalShutdownException):
        rclpy.spin(FollowWrist())
