"""What pip installs, with nothing taken from the checkout."""

import os
import shutil
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest

ROOT = Path(__file__).parents[1]


def files_in(folder):
    files = (path for path in folder.rglob("*") if path.is_file() and path.suffix != ".pyc")
    return {path.relative_to(folder) for path in files if "__pycache__" not in path.parts}


def test_an_installed_wheel_is_complete_and_tracks_with_the_shipped_model(tmp_path):
    pytest.importorskip("setuptools", "70.1", reason="needs a setuptools that builds wheels")
    source, site = tmp_path / "source", tmp_path / "site"
    shutil.copytree(ROOT / "e3dpsm_ros", source / "e3dpsm_ros")
    for name in ("LICENSE", "README.md", "pyproject.toml", "setup.cfg", "setup.py"):
        shutil.copy(ROOT / name, source)
    pip = [sys.executable, "-m", "pip", "install", "--no-index", "--no-deps", "--no-compile"]
    subprocess.run([*pip, "--no-build-isolation", "--target", site, source], check=True)
    assert files_in(site / "e3dpsm_ros") == files_in(source / "e3dpsm_ros")

    def e3dpsm(*arguments):
        command = [sys.executable, site / "bin/e3dpsm", *arguments]
        environment = {**os.environ, "PYTHONPATH": str(site)}
        return subprocess.check_output(command, cwd=tmp_path, env=environment, text=True)

    version = ElementTree.parse(ROOT / "package.xml").findtext("version")
    assert e3dpsm("--version") == f"e3dpsm {version}\n"
    recording = site / "e3dpsm_ros/recordings/demo"
    assert "TRACKING" in e3dpsm("track", recording, "--rate", "25", "-o", "poses.npz")
