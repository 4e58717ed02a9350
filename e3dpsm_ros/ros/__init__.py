"""The ROS 2 node, and the tools that replay events into it. No other folder imports ROS."""
