from dataclasses import asdict
from pathlib import Path

import pytest
import yaml

from e3dpsm_ros.errors import InputError
from e3dpsm_ros.ros.settings import NodeSettings
from e3dpsm_ros.tracking import TrackerSettings

ROOT = Path(__file__).parents[2]
DEFAULTS = asdict(NodeSettings()) | asdict(TrackerSettings())


def test_the_config_file_holds_every_default():
    config = yaml.safe_load((ROOT / "config/pose_node.yaml").read_text())
    assert config["/**"]["ros__parameters"] == DEFAULTS


def test_the_manual_lists_every_parameter():
    manual = (ROOT / "docs/node.md").read_text()
    assert [name for name in DEFAULTS if f"| `{name}` |" not in manual] == []


@pytest.mark.parametrize(
    "bad", [{"body_id": ""}, {"body_id": "1a"}, {"body_id": "a/b"}, {"camera_frame": "/camera"}]
)
def test_names_that_tf_or_topics_cannot_take_are_refused(bad):
    with pytest.raises(InputError, match=next(iter(bad))):
        NodeSettings(**bad)
