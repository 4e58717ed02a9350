"""Drive a real pose_node from another process: for the demo, the benchmark and the tests."""
