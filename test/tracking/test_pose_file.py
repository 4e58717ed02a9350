"""Pose files."""

import csv

import numpy as np
import pytest

from e3dpsm_ros.errors import InputError
from e3dpsm_ros.tracking import Pose, PoseTable, Status, read_poses, write_poses

EPOCH_NS = 1_744_227_144_732_712_345


@pytest.fixture
def poses():
    rng = np.random.default_rng(0)
    return PoseTable.collect(Pose(EPOCH_NS + s, *rng.random((2, 16, 3)), s) for s in Status)


def test_npz_reads_back_exactly(poses, tmp_path):
    write_poses(tmp_path / "poses.NPZ", poses, {"rate_hz": 100})
    for name, column in vars(read_poses(tmp_path / "poses.NPZ")).items():
        np.testing.assert_array_equal(column, vars(poses)[name], strict=True)


def test_csv_names_its_columns_and_keeps_nanoseconds(poses, tmp_path):
    write_poses(str(tmp_path / "poses.csv"), poses)
    last = list(csv.DictReader((tmp_path / "poses.csv").read_text().splitlines()))[-1]
    assert (int(last["t_ns"]), int(last["status"])) == (EPOCH_NS + 3, Status.LOST)
    assert float(last["left_wrist_y"]) == pytest.approx(poses.joints[3, 7, 1], abs=1e-5)
    assert float(last["left_foot_z_sigma"]) == pytest.approx(poses.sigma[3, 15, 2], abs=1e-5)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"format_version": 2}, "upgrade"),
        ({"t_ns": np.arange(4.0)}, "integer nanoseconds"),
        ({"joints": np.zeros((4, 17, 3))}, "shape"),
        ({"status": np.full(4, 7)}, "from 0 to 3"),
        ({"joints": np.array([{}], object)}, "no pose file"),
    ],
)
def test_a_wrong_file_is_refused(poses, tmp_path, change, message):
    np.savez(tmp_path / "poses.npz", **vars(poses) | change)
    with pytest.raises(InputError, match=message):
        read_poses(tmp_path / "poses.npz")


def test_damage_is_noticed_or_harmless(poses, tmp_path):
    write_poses(path := tmp_path / "poses.npz", poses)
    rng, clean = np.random.default_rng(0), path.read_bytes()
    for at in rng.integers(len(clean), size=400):
        path.write_bytes(
            clean[:at] + bytes([rng.integers(256)]) + clean[at + 1 :] * int(at % 9 > 0)
        )
        try:
            found = read_poses(path)
        except InputError:
            continue
        for name, column in vars(found).items():
            np.testing.assert_array_equal(column, vars(poses)[name])
