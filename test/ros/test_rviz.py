from pathlib import Path

import yaml

LAYOUT = Path(__file__).parents[2] / "rviz/pose.rviz"


def test_layout_sets_dock_flags_that_rviz_reads_without_default():
    geometry = yaml.safe_load(LAYOUT.read_text())["Window Geometry"]
    assert geometry["Hide Left Dock"] is False
    assert geometry["Hide Right Dock"] is False
