import pytest

from e3dpsm_ros.ros.parameter_file import values_for, without

TWO_WEARERS = """\ufeff/**:
  ros__parameters: {rate_hz: 100, model: "1e3"}
/ann/pose_node:
  ros__parameters: {body_id: ann}
bob:
  "*":
    ros__parameters: {body_id: "y", rate_hz: 50}
"""


@pytest.fixture
def file(tmp_path):
    path = tmp_path / "parameters.yaml"
    path.write_text(TWO_WEARERS, encoding="utf-8", newline="\r\n")
    return path


@pytest.mark.parametrize(
    ("node", "own"),
    [
        ("/pose_node", {}),
        ("/ann/pose_node", {"body_id": "ann"}),
        ("/bob/pose_node", {"body_id": "y", "rate_hz": 50}),
    ],
)
def test_a_node_gets_only_the_sections_that_name_it(file, node, own):
    assert values_for(file, node) == {"rate_hz": 100, "model": "1e3"} | own


def test_taking_a_parameter_out_leaves_the_rest_as_written(file):
    text = without(file, ["rate_hz"])
    assert "rate_hz" not in text
    assert '"1e3"' in text
    assert '"y"' in text
