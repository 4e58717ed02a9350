"""Any sensor, mounted any way, must show the model the same picture."""

from functools import cache

import numpy as np
import pytest

from e3dpsm_ros.camera import EE3D, Equidistant, RadialTangential, Remap
from e3dpsm_ros.camera.standing import STANDING
from e3dpsm_ros.errors import InputError
from e3dpsm_ros.events.surface import NO_CELL


@cache
def fisheye(width, height, orientation="up", mirrored=False):
    focal = 0.32 * height
    lens = Equidistant(width, height, width / 2 + 2, height / 2 - 3, focal, focal, (0.01, 0, 0, 0))
    return Remap(lens, orientation, mirrored)


def pixels_per_cell(remap):
    """Within 80 degrees of the axis."""
    rows, columns = np.divmod(np.arange(NO_CELL), 256)
    central = np.hypot(columns - 128, rows - 97) < 88
    return np.bincount(remap.cells.ravel(), minlength=NO_CELL)[:NO_CELL][central]


def test_the_papers_camera_is_only_scaled():
    y, x = np.mgrid[:480, :640]
    expected = (2 * y // 5) * 256 + 2 * x // 5
    assert np.array_equal(Remap(EE3D).cells[..., 0], expected)
    assert np.array_equal(Remap(EE3D)._cell_table()[..., 0], expected)


@pytest.mark.parametrize("size", [(240, 180), (346, 260)])
def test_a_coarse_sensor_leaves_no_holes(size):
    assert pixels_per_cell(fisheye(*size)).min() >= 1


def test_a_fine_sensor_looks_no_busier():
    assert np.array_equal(pixels_per_cell(fisheye(1280, 720)), pixels_per_cell(Remap(EE3D)))


@pytest.mark.parametrize("mirrored", [False, True])
@pytest.mark.parametrize(
    ("orientation", "to_image"),
    [
        ("up", lambda x, y: (x, y)),
        ("right", lambda x, y: (-y, x)),
        ("down", lambda x, y: (-x, -y)),
        ("left", lambda x, y: (y, -x)),
    ],
)
def test_joints_reach_the_same_cells_and_come_back_unmirrored(orientation, to_image, mirrored):
    remap, (x, y, z) = fisheye(346, 260, orientation, mirrored), STANDING.T
    seen = np.c_[(*to_image(-x if mirrored else x, y), z)]
    column, row = np.rint(remap.lens.project(seen)).astype(int).T
    found = np.c_[np.divmod(remap.cells[row, column, 0], 256)[::-1]]
    assert np.abs(found + 0.5 - (EE3D.project(STANDING) + 0.5) * 0.4).max() < 1.5

    assert remap.to_camera(STANDING) == pytest.approx(seen * (-1 if mirrored else 1, 1, 1))
    assert np.linalg.det(remap.to_camera(np.eye(3))) == pytest.approx(1)
    assert remap.to_model(remap.to_camera(STANDING)) == pytest.approx(STANDING)
    assert remap.sigma_to_camera(np.abs(STANDING)) == pytest.approx(np.abs(seen))


def test_a_narrow_lens_is_refused_unless_its_long_side_faces_the_wearer():
    lens = RadialTangential(640, 480, 320, 240, 250, 250, (0.0,) * 5)
    with pytest.raises(InputError, match=r"43\.5 degrees.*wider lens"):
        Remap(lens).require_shoulders()
    assert Remap(lens, "left").reach_degrees() == 51.5
