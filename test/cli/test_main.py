"""What `e3dpsm` says before and around a command."""

import subprocess
import sys

import pytest

from e3dpsm_ros.cli.main import COMMANDS, main
from e3dpsm_ros.recordings import DEMO_RECORDING


def test_with_no_command_it_lists_them(capsys):
    assert main([]) == 2
    listing = capsys.readouterr().err
    assert all(summary in listing for summary in COMMANDS.values())


@pytest.mark.parametrize("command", COMMANDS)
def test_every_command_has_help(command, capsys):
    with pytest.raises(SystemExit, match="0"):
        main([command, "--help"])
    assert capsys.readouterr().out.startswith(f"usage: e3dpsm {command}")


def test_a_missing_file_is_named_in_plain_words(tmp_path, capsys):
    poses = tmp_path / "poses.npz"
    assert main(["evaluate", str(DEMO_RECORDING), "--poses", str(poses)]) == 1
    assert capsys.readouterr().err == f"e3dpsm evaluate: {poses}: No such file or directory\n"


@pytest.mark.parametrize(
    ("module", "arguments", "remedy"),
    [
        ("tqdm", ["inspect", DEMO_RECORDING], "activate the virtual environment"),
        ("torch", ["import-checkpoint", "their.ckpt", "-o", "model"], ".[train]"),
        ("rclpy", ["demo"], "make demo"),
    ],
)
def test_a_missing_module_names_the_interpreter_and_the_remedy(tmp_path, module, arguments, remedy):
    code = f"import sys; sys.modules['{module}'] = None; import e3dpsm_ros.cli.main as m; m.main()"
    command = [sys.executable, "-c", code, *arguments]
    (line,) = subprocess.run(command, cwd=tmp_path, capture_output=True).stderr.splitlines()
    assert all(part in line.decode() for part in (module, sys.executable, remedy))
    assert not list(tmp_path.iterdir())
