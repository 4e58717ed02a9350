"""An orientation or a mirroring that is asked for overrides a recording's YAML file."""

import json

import numpy as np
import pytest
from labelled_data import write_own_data

from e3dpsm_ros.cli.main import main
from e3dpsm_ros.evaluation import score_model
from e3dpsm_ros.tracking import TrackerSettings

LITE = ["--model", "lite"]
UPRIGHT = ["--orientation", "up", "--no-mirrored"]


@pytest.fixture
def plain(tmp_path):
    return str(write_own_data(tmp_path, "plain", frames=5))


@pytest.fixture
def rotated(tmp_path):
    return str(write_own_data(tmp_path, "rotated", frames=5, orientation="down", mirrored=True))


@pytest.mark.parametrize(
    ("options", "expected"),
    [([], ("down", True)), (UPRIGHT[:2], ("up", True)), (UPRIGHT[2:], ("down", False))],
)
def test_track_takes_from_yaml_only_what_is_left_out(tmp_path, rotated, options, expected):
    assert main(["track", rotated, "-o", str(tmp_path / "poses.npz"), *LITE, *options]) == 0
    settings = json.loads(str(np.load(tmp_path / "poses.npz")["settings"]))
    assert (settings["orientation"], settings["mirrored"]) == expected


def test_evaluate_overrides_yaml(plain, rotated, capsys):
    def evaluate(path, *options):
        assert main(["evaluate", path, *LITE, *options]) == 0
        return next(line for line in capsys.readouterr().out.splitlines() if "all labelled" in line)

    assert evaluate(rotated, *UPRIGHT) == evaluate(plain) != evaluate(rotated)


def test_score_model_overrides_yaml(plain, rotated):
    def score(path, **overrides):
        settings = TrackerSettings(model="lite", rate_hz=50)
        return score_model(path, settings, **overrides).summary["overall"]

    assert score(rotated, orientation="up", mirrored=False) == score(plain) != score(rotated)


def test_train_overrides_yaml(tmp_path, monkeypatch):
    h5py = pytest.importorskip("h5py")
    monkeypatch.setattr("e3dpsm_ros.training.run.train", lambda *_, **__: None)

    def read_cached_joints(name, options, **mount):
        path = write_own_data(tmp_path, name, frames=40, **mount)
        command = ["train", "--data", str(path), "-o", str(tmp_path / name), *options]
        assert main([*command, "--start", "lite", "--set", "machine.workers=0"]) == 0
        (cached,) = (tmp_path / name / "cache").glob("*.h5")
        with h5py.File(cached) as file:
            return file["steps"]["joints"].tolist()

    mount = {"orientation": "down", "mirrored": True}
    overridden = read_cached_joints("overridden", UPRIGHT, **mount)
    assert (
        overridden == read_cached_joints("plain", []) != read_cached_joints("rotated", [], **mount)
    )
