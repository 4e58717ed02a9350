"""`demo` and `bench` where the user's middleware is Zenoh, and no router runs."""

import json
import os
import subprocess
import sys

import pytest


def run_with_zenoh(*arguments, **environment):
    command = [sys.executable, "-m", "e3dpsm_ros.cli.main", *map(str, arguments)]
    environment = os.environ | {"RMW_IMPLEMENTATION": "rmw_zenoh_cpp"} | environment
    return subprocess.run(command, env=environment, capture_output=True, text=True, timeout=300)


def test_bench_measures_node_on_dds_when_zenoh_is_requested(tmp_path):
    options = "--parts", "node", "--event-rate", 0, "--seconds", 0.1
    result = run_with_zenoh("bench", *options, "-o", tmp_path / "bench.json")

    assert result.returncode == 0, result.stderr
    (row,) = json.loads((tmp_path / "bench.json").read_text())["node"]
    assert row["middleware"] in {"rmw_fastrtps_cpp", "rmw_cyclonedds_cpp"}
    assert row["ready_s"] > 0


@pytest.mark.parametrize(("command", "requested"), [("demo", "rmw_zenoh_cpp"), ("bench", "")])
def test_command_fails_before_any_work_when_only_zenoh_is_installed(tmp_path, command, requested):
    index_directory = tmp_path / "share/ament_index/resource_index/rmw_typesupport"
    index_directory.mkdir(parents=True)
    for name in ("rmw_zenoh_cpp", "rmw_implementation"):
        (index_directory / name).touch()
    result = run_with_zenoh(command, AMENT_PREFIX_PATH=str(tmp_path), RMW_IMPLEMENTATION=requested)

    assert (result.returncode, result.stdout) == (1, "")
    (line,) = result.stderr.splitlines()
    assert "rmw_zenoh_cpp needs a router" in line
    assert "rmw-fastrtps-cpp" in line
