import os
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from signal import SIGHUP, SIGKILL, SIGTERM

import numpy as np
import pytest
from labelled_data import assert_wearer_stands_on_z, write_bag
from made_up_motion import bvh_text

from e3dpsm_ros.camera import EE3D, from_camera_info
from e3dpsm_ros.cli.main import main
from e3dpsm_ros.datasets import open_labelled, read_split
from e3dpsm_ros.events import EventBatch
from e3dpsm_ros.simulation.recordings import Order, write_recording
from e3dpsm_ros.simulation.scene import Recipe


def simulate(shared, folder, *options):
    motion = str(shared / "motion/val/cmu_012.npz")
    return main(
        ["simulate", motion, "-o", str(folder), "--seconds", "0.1", "--jobs", "1", *options]
    )


def test_both_layouts_hold_the_same_scene(shared, tmp_path):
    opened = []
    for layout in ("bag", "ee3d"):
        assert simulate(shared, tmp_path / layout, "--layout", layout) == 0
        (path,) = read_split(tmp_path / layout, "train")
        opened.append(open_labelled(path))
    bag, folder = (EventBatch.concatenate(list(each.recording)) for each in opened)
    assert len(bag) > 1000
    for name in ("t_ns", "x", "y", "polarity"):
        assert np.array_equal(getattr(bag, name), getattr(folder, name))
    assert opened[0].truth.joints[::5] == pytest.approx(opened[1].truth.joints)
    assert from_camera_info(opened[0].recording.camera_info) == EE3D


def test_a_second_run_adds_what_is_missing_and_refuses_another_order(shared, tmp_path, capsys):
    assert simulate(shared, tmp_path) == 0
    made = (tmp_path / "train_000").stat().st_mtime_ns
    assert simulate(shared, tmp_path, "--count", "2", "--jobs", "2") == 0
    assert (tmp_path / "train_000").stat().st_mtime_ns == made
    assert len(read_split(tmp_path, "train")) == 2
    assert simulate(shared, tmp_path, "--seed", "1") == 1
    assert "generated with seed=0, but this run has seed=1" in capsys.readouterr().err


def test_simulated_base_link_is_z_up(tmp_path):
    (motion := tmp_path / "walk.bvh").write_text(bvh_text())
    assert_wearer_stands_on_z(write_recording(Order((motion,), Recipe(3, "val")), tmp_path, 0))


def test_removed_headset_is_labelled_only_while_on_head(tmp_path):
    (motion := tmp_path / "walk.bvh").write_text(bvh_text())
    path = write_recording(Order((motion,), Recipe(12, "val", "removed")), tmp_path, 0)
    labelled = open_labelled(path, need_labels=False).truth.labelled
    assert labelled[0] != labelled[-1]


@pytest.mark.parametrize("split", ["train", "val"])
@pytest.mark.parametrize("settings_file", ["train.order", "train.settings.json"])
def test_directory_of_other_simulator_version_is_rejected(
    shared, tmp_path, capsys, split, settings_file
):
    write_bag(tmp_path / "train_000", frames=1)
    (tmp_path / settings_file).write_text('{"simulator_version": 1}')
    assert simulate(shared, tmp_path, "--count", "2", "--split", split, "--overwrite") == 1
    assert "begun by another version of the simulator" in capsys.readouterr().err
    assert {path.name for path in tmp_path.iterdir()} == {"train_000", settings_file}


STUCK_AT_EXIT = """
import atexit, contextlib, sys, time

def stall():
    while "--multiprocessing-fork" in sys.orig_argv:
        with contextlib.suppress(SystemExit):
            time.sleep(1)

atexit.register(stall)
"""


@contextmanager
def two_workers(shared, folder, seconds):
    command = [sys.executable, "-m", "e3dpsm_ros.cli.main", "simulate", "-o", folder]
    command += [shared / "motion/val/cmu_012.npz", "--count=2", "--jobs=2", f"--seconds={seconds}"]
    with subprocess.Popen(command, start_new_session=True, stdout=subprocess.PIPE) as process:
        try:
            yield process
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, SIGKILL)


def test_a_worker_that_is_stuck_in_its_exit_does_not_hold_up_the_end(shared, tmp_path, monkeypatch):
    (tmp_path / "sitecustomize.py").write_text(STUCK_AT_EXIT)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=os.pathsep)
    with two_workers(shared, tmp_path / "out", 0.1) as process:
        assert process.wait(120) == 0
    assert len(read_split(tmp_path / "out", "train")) == 2


@pytest.mark.parametrize(
    ("send_signal", "signal_number", "exit_status"),
    [(os.kill, SIGTERM, 130), (os.killpg, SIGHUP, 130), (os.kill, SIGKILL, -SIGKILL)],
)
def test_terminated_run_leaves_no_worker_or_partial_recording(
    shared, tmp_path, send_signal, signal_number, exit_status
):
    with two_workers(shared, tmp_path, 20) as process:
        while process.poll() is None and not any(tmp_path.rglob("*.mcap")):
            time.sleep(0.1)
        send_signal(process.pid, signal_number)
        process.communicate(timeout=120)  # the workers hold stdout open until they end
        assert process.returncode == exit_status
    assert [path.name for path in tmp_path.iterdir()] == ["train.settings.json"]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--threshold", "0.5", "0.1"], "threshold is [0.5, 0.1]"),
        (["--seconds", "1e9"], "--seconds"),
        (["--seconds", "nan"], "--seconds"),
        (["--count", "0"], "--count"),
        (["--layout", "ee3d", "--roll", "90"], "upright"),
        ([], "does not exist"),
    ],
)
def test_bad_input_is_one_line_and_writes_nothing(tmp_path, capsys, options, cause):
    assert main(["simulate", str(tmp_path / "none.bvh"), "-o", str(tmp_path / "o"), *options]) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert cause in line
    assert not any(tmp_path.iterdir())
