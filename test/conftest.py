"""Fixtures for every test."""

import subprocess
from pathlib import Path

import pytest

REPOSITORY = Path(__file__).resolve().parents[1]
SHARED = REPOSITORY.parent / "shared"
RELEASE_1_COMMIT = "faae0e9"


@pytest.fixture(scope="session")
def shared():
    """The folder of motion and recordings that belong to other people."""
    if not SHARED.is_dir():
        pytest.skip("needs third-party motion and recordings in ../shared")
    return SHARED


@pytest.fixture(scope="session")
def release_1(tmp_path_factory):
    """A directory with the package that wrote version 1 of every format, to run Python in."""
    directory = tmp_path_factory.mktemp("release_1")
    command = ["git", "-C", REPOSITORY, "archive", RELEASE_1_COMMIT, "e3dpsm_ros"]
    archive = subprocess.run(command, capture_output=True, check=False)
    if archive.returncode:
        pytest.skip(f"needs commit {RELEASE_1_COMMIT} in the git history")
    subprocess.run(["tar", "-x", "-C", directory], input=archive.stdout, check=True)
    return directory
