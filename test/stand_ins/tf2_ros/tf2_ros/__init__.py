"""The one class of tf2_ros that the node uses, for a machine without it."""

from tf2_msgs.msg import TFMessage


class TransformBroadcaster:
    def __init__(self, node):
        self.pub_tf = node.create_publisher(TFMessage, "/tf", 100)

    def sendTransform(self, transforms):
        self.pub_tf.publish(TFMessage(transforms=transforms))
