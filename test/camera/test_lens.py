"""Lens models against OpenCV, against the paper's published curve, and against themselves."""

import numpy as np
import pytest

from e3dpsm_ros.camera import EE3D, Equidistant, RadialTangential, Scaramuzza, from_camera_info
from e3dpsm_ros.errors import InputError

FISHEYE = Equidistant(346, 260, 171.2, 133.7, 88.0, 87.5, (-0.02, 0.011, -0.004, 0.0005))
PINHOLES = [
    RadialTangential(640, 480, 322.0, 236.0, 200.0, 201.0, distortion)
    for distortion in [
        (-0.1, 0.02, 0.002, -0.001),
        (-0.2, 0.05, 0.001, 0.002, -0.003),
        (0.4, 0.02, -0.001, 0.001, 0.001, 0.7, 0.08, 0.002),
    ]
]
SHEARED = Scaramuzza(800, 600, 401.0, 297.0, (200.0, 0.0, -0.0017), (1.0, 0.001, -0.002, 1.003))


def rays(max_degrees, count=2000):
    rng = np.random.default_rng(0)
    angle, around = np.radians(rng.uniform(0, max_degrees, count)), rng.uniform(0, 7, count)
    return np.c_[np.sin(angle) * np.cos(around), np.sin(angle) * np.sin(around), np.cos(angle)]


@pytest.mark.parametrize("lens", [FISHEYE, *PINHOLES])
def test_projection_agrees_with_opencv(lens):
    cv2 = pytest.importorskip("cv2")
    project, points = (
        (cv2.fisheye.projectPoints, rays(89)) if lens is FISHEYE else (cv2.projectPoints, rays(62))
    )
    k, d = np.reshape(lens.camera_info()["k"], (3, 3)), np.array(lens.distortion)
    expected = project(1.7 * points[:, None], np.zeros(3), np.zeros(3), k, d)[0].reshape(-1, 2)
    assert np.abs(lens.project(1.7 * points) - expected).max() < 0.001


@pytest.mark.parametrize(
    ("lens", "degrees"), [(EE3D, 120), (FISHEYE, 110), (SHEARED, 100), *((p, 60) for p in PINHOLES)]
)
def test_unproject_undoes_project(lens, degrees):
    assert np.abs(lens.unproject(lens.project(rays(degrees))) - rays(degrees)).max() < 1e-5


def test_the_papers_lens_has_its_published_curve_and_centre():
    angle = np.radians([30, 45, 60, 75, 90, 95])
    pixels = EE3D.project(np.c_[0 * angle, np.sin(angle), np.cos(angle)])
    radii = [83.87, 125.85, 167.64, 208.06, 246.60, 259.17]
    assert pixels[:, 1] - 243.745 == pytest.approx(radii, abs=0.02)
    assert EE3D.project([0, 0, 2]) == pytest.approx([321.365, 243.745], abs=0.001)


def test_a_polynomial_that_folds_back_gives_no_pixel():
    lens = Equidistant(640, 480, 320, 240, 327, 327, (-0.107, 0, 0, 0))
    behind = [np.sin(2.8), 0, np.cos(2.8)]  # the bare formula puts this 148 px from the centre
    assert np.isnan(lens.project(behind)).all()
    assert not lens.contains(lens.project(behind))


@pytest.mark.parametrize("lens", [EE3D, FISHEYE, *PINHOLES])
def test_camera_info_loads_back_as_the_same_lens(lens):
    assert from_camera_info(lens.camera_info()) == lens


def test_other_tools_read_the_papers_camera_info_to_a_fifth_of_a_pixel():
    info = EE3D.camera_info()
    fx, _, cx, _, fy, cy, *_ = info["k"]
    plain = Equidistant(640, 480, cx, cy, fx, fy, tuple(info["d"]))
    assert np.abs(plain.project(rays(95)) - EE3D.project(rays(95))).max() < 0.2


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"k": [0.0] * 9}, "not calibrated"),
        ({"k": [1.0] * 4}, "4 numbers"),
        ({"k": [90, 5, 170, 0, 90, 130, 0, 0, 1]}, "skew"),
        ({"d": [np.nan, 0, 0, 0]}, "not finite"),
        ({"d": [0, 0, 0, 0, 0.1]}, "5 coefficients"),
        ({"width": 10**6}, "not that of a sensor"),
        ({"distortion_model": "double_sphere"}, "double_sphere"),
    ],
)
def test_bad_camera_info_is_refused(change, message):
    with pytest.raises(InputError, match=message):
        from_camera_info(FISHEYE.camera_info() | change)
