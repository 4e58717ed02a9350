"""Calibration files: real ones, ones saved untidily, and damaged ones."""

import json

import numpy as np
import pytest

from e3dpsm_ros.camera import (
    EE3D,
    Equidistant,
    RadialTangential,
    Remap,
    Scaramuzza,
    choose_lens,
    load_calibration,
)
from e3dpsm_ros.errors import InputError

FISHEYE = Equidistant(346, 260, 170.5, 131.0, 90.0, 91.0, (-0.01, 0.002, 0.0, 1e-05))
OMNI = Scaramuzza(800, 600, 401.0, 297.0, (200.0, 0.0, -0.0017), (1.0, -0.002, 0.001, 1.003))
CAMERA_INFO = """image_width: 346
image_height: 260
camera_name: head
camera_matrix:
  rows: 3
  cols: 3
  data: [90, 0, 170.5, 0, 91, 131, 0, 0, 1]
distortion_model: equidistant
distortion_coefficients:
  rows: 1
  cols: 4
  data: [-0.01, 0.002, 0, 1e-05]
"""
KALIBR = """%YAML:1.0
cam0:
  camera_model: pinhole
  intrinsics: [90, 91, 170.5, 131]
  distortion_model: equidistant
  distortion_coeffs: [-0.01, 0.002, 0, 1e-05]
  resolution: [346, 260]
cam1:
  camera_model: pinhole
  intrinsics: [200, 200, 320, 240]
  distortion_model: radtan
  distortion_coeffs: [-0.1, 0.02, 0, 0]
  resolution: [640, 480]
"""
ECHOED = f"""header:
  frame_id: camera
height: 260
width: 346
distortion_model: equidistant
d: {list(FISHEYE.distortion)}
k: {FISHEYE.camera_info()["k"]}
---
"""
DV = """<?xml version="1.0"?>
<opencv_storage>
<DAVIS346_007>
  <camera_matrix type_id="opencv-matrix"><rows>3</rows><cols>3</cols>
    <data>90. 0. 170.5 0. 91.
      131. 0. 0. 1.</data></camera_matrix>
  <distortion_coefficients><data>-0.01 0.002 0. 1e-05</data></distortion_coefficients>
  <image_width>346</image_width><image_height>260</image_height></DAVIS346_007>
<use_fisheye_model>1</use_fisheye_model>
</opencv_storage>
"""
OCAMCALIB = """#direct: used by cam2world
3 -2.0e+02 0 1.7e-03

#inverse
2 310.0 190.0
#center: row and column
297.0 401.0
1.003 0.001 -0.002
600 800
"""
EVENTEGO3D = json.dumps(
    {"pol": EE3D.polynomial, "width": 640, "height": 480, "xc": EE3D.cx, "yc": 480 - EE3D.cy}
    | {"c": 1, "d": 0, "e": 0},
    indent=2,
)
FILES = {
    "camera_info": (CAMERA_INFO, FISHEYE),
    "opencv": (CAMERA_INFO.replace("matrix:", "matrix: !!opencv-matrix"), FISHEYE),
    "echoed": (ECHOED, FISHEYE),
    "kalibr": (KALIBR, FISHEYE),
    "dv": (DV, FISHEYE),
    "ocamcalib": (OCAMCALIB, OMNI),
    "eventego3d": (EVENTEGO3D, EE3D),
}
SAVED_AS = {
    "clean": lambda text: text,
    "byte-order mark": lambda text: "\ufeff" + text,
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "cr": lambda text: text.replace("\n", "\r"),
    "blank lines": lambda text: f"\n\n{text}\n \n",
    "upper case": str.upper,
    "tabs": lambda text: text.replace("  ", "\t"),
}


@pytest.fixture
def load(tmp_path):
    def load(text, suffix=""):
        (tmp_path / "lens").write_bytes(text if isinstance(text, bytes) else text.encode())
        return load_calibration(f"{tmp_path / 'lens'}{suffix}")

    return load


@pytest.mark.parametrize("saved_as", SAVED_AS)
@pytest.mark.parametrize("name", FILES)
def test_every_format_loads_however_it_was_saved(load, name, saved_as):
    text, lens = FILES[name]
    assert load(SAVED_AS[saved_as](text)) == lens


@pytest.mark.parametrize("separator", [",", ", ", ";", "\t"])
def test_ocamcalib_takes_any_separator_and_a_title(load, separator):
    assert load("Calibration: head camera\n" + OCAMCALIB.replace(" ", separator)) == OMNI


def test_ocamcalib_rays_are_the_toolboxs(load):
    row, column, (c, d, e) = 100 - 297.0, 650 - 401.0, (1.003, 0.001, -0.002)
    x, y = np.array([row - d * column, c * column - e * row]) / (c - d * e)
    z = -200 + 1.7e-3 * (x * x + y * y)
    expected = np.array([y, x, -z]) / np.linalg.norm([x, y, z])
    assert load(OCAMCALIB).unproject([650, 100]) == pytest.approx(expected, abs=1e-6)


def test_a_camera_is_picked_by_name(load):
    assert isinstance(load(KALIBR, "#cam1"), RadialTangential)
    with pytest.raises(InputError, match="cam0, cam1"):
        load(KALIBR, "#cam2")


def test_dv_without_the_fisheye_flag_is_a_pinhole(load):
    assert isinstance(load(DV.replace("model>1<", "model>0<")), RadialTangential)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "empty"),
        (CAMERA_INFO.encode("utf-16"), "not UTF-8"),
        (OCAMCALIB.replace("600 800", ""), "not a whole calibration"),
        (OCAMCALIB.replace(".", ","), "not a whole calibration"),
        (CAMERA_INFO.replace("distortion_model: equidistant", ""), "lacks 'distortion_model'"),
        (CAMERA_INFO + "image_width: 640\n", "twice"),
        (CAMERA_INFO.replace("346", "346.5"), "346.5"),
        (KALIBR.replace("pinhole", "omni"), "pinhole-equi"),
        ("matrix:\n" + "- " * 5000, "malformed"),
        ("x" * 300_000, "too many"),
    ],
    ids=lambda value: str(value)[:24],
)
def test_bad_files_are_refused_in_one_line(load, text, message):
    with pytest.raises(InputError, match=message) as refusal:
        load(text)
    assert "\n" not in str(refusal.value)


@pytest.mark.parametrize("name", FILES)
def test_damage_gives_a_lens_or_a_clear_error(load, name):
    rng, clean, refusals = np.random.default_rng(0), FILES[name][0].encode(), []
    for _ in range(100):
        data = bytearray(clean[: rng.integers(len(clean)) if rng.random() < 0.3 else None] + b" ")
        for at in rng.integers(len(data), size=rng.integers(3)):
            data[at] = rng.choice(list(b"09e-.,:[]{}<>&*!# \n\0\xff"))
        try:
            assert load(bytes(data)).project([0, 0, 1]).shape == (2,)
        except InputError as error:
            refusals.append(str(error))
    assert len(refusals) > 10
    assert not any("\n" in refusal for refusal in refusals)


def test_the_lens_is_never_guessed():
    placeholder = RadialTangential(640, 480, 320, 240, 640, 640, (0.0,) * 5).camera_info()
    with pytest.raises(InputError, match=r"never guessed.*ee3d"):
        choose_lens((640, 480), None)
    with pytest.raises(InputError, match="placeholder"):
        choose_lens((640, 480), None, placeholder)
    with pytest.raises(InputError, match="unknown calibration 'ee4d'"):
        choose_lens((640, 480), "ee4d")
    with pytest.raises(InputError, match="for 640x480, but the events are 346x260"):
        choose_lens((346, 260), "ee3d", FISHEYE.camera_info())
    assert choose_lens((346, 260), "", FISHEYE.camera_info()) == FISHEYE


def test_real_files_have_their_known_values(shared):
    def real(name):
        return load_calibration(shared / "recordings" / "calib" / name)

    assert real("eventego3d_intrinsics.json") == EE3D
    ocam = real("ocamcalib_results.txt")
    assert (ocam.size, ocam.cx, ocam.cy) == ((1600, 1600), 798.175741, 794.308657)
    assert (ocam.polynomial[0], ocam.affine) == (471.4441, (1, -0.000925, -0.000277, 1.000305))
    for name, expected in {
        "kalibr_uzhfpv_equidistant.yaml": (640, 278.66723066, 319.75221201, -0.01372181),
        "camera_info_davis346_equidistant.yaml": (346, 226.3801852, 173.64708079, -0.04803144),
        "dv_dvxplorer_m_fisheye.xml": (640, 326.72329266, 309.56584853, -0.10736875),
    }.items():
        lens = real(name)
        assert isinstance(lens, Equidistant)
        assert (lens.width, lens.fx, lens.cx, lens.distortion[0]) == pytest.approx(expected)
    with pytest.raises(InputError, match="shoulders"):
        Remap(real("camera_info_davis346_equidistant.yaml")).require_shoulders()
