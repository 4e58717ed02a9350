"""No value in a user's YAML is dropped for a repeated key."""

import pytest

from e3dpsm_ros.errors import InputError
from e3dpsm_ros.ros.parameter_file import values_for
from e3dpsm_ros.training.settings import load_settings
from e3dpsm_ros.yaml_loader import load_yaml


@pytest.mark.parametrize(
    "text",
    ["a: 1\na: 2", "x: {a: 1,\n  a: 2}", "- a: 1\n  'a': 2", "1: a\n'1': b", "1.1: a\n1.10: b"],
)
def test_repeated_key_is_rejected_with_both_lines(text):
    with pytest.raises(InputError, match=r"^my\.yaml, line 2: the key .* repeats that of line 1"):
        load_yaml(text, "my.yaml")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("", None),
        ("[{a: 1}, {a: 2}]", [{"a": 1}, {"a": 2}]),
        ("x: &x {a: 1, b: 2}\ny: {<<: *x, a: 3}", {"x": {"a": 1, "b": 2}, "y": {"a": 3, "b": 2}}),
    ],
)
def test_key_may_recur_in_other_mapping_or_override_merged_one(text, expected):
    assert load_yaml(text, "my.yaml") == expected


@pytest.mark.parametrize("text", ["a: [", "a: 2020-13-45", "a: !!python/name:os.getcwd", b"\xff"])
def test_invalid_yaml_is_one_line(text):
    with pytest.raises(InputError, match=r"^my\.yaml is not YAML: [^\n]+$"):
        load_yaml(text, "my.yaml")


def test_ros_parameter_file_may_repeat_node_but_not_parameter(tmp_path):
    path, section = tmp_path / "parameters.yaml", "/**:\n  ros__parameters:\n"
    path.write_text(f"{section}    rate_hz: 50\n{section}    threads: 2\n")
    assert values_for(path, "/pose_node") == {"rate_hz": 50, "threads": 2}
    path.write_text(f"{section}    rate_hz: 50\n    rate_hz: 100\n")
    with pytest.raises(InputError, match="line 4: the key 'rate_hz' repeats that of line 3"):
        values_for(path, "/pose_node")


def test_training_settings_reject_repeated_section(tmp_path):
    (path := tmp_path / "run.yaml").write_text("schedule: {steps: 5}\nschedule: {seed: 1}\n")
    with pytest.raises(InputError, match="the key 'schedule' repeats"):
        load_settings(str(path))
