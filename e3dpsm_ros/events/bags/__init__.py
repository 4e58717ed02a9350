"""ROS 1 and ROS 2 bags, read front to back so that those without an index open too."""

from e3dpsm_ros.events.bags.bag import Bag, is_bag

__all__ = ["Bag", "is_bag"]
