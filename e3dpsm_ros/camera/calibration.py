"""Read the calibrations that people have: camera_info, Kalibr, OCamCalib, EventEgo3D and DV."""

import json
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np
import yaml

from e3dpsm_ros.camera.lens import EE3D, Equidistant, Lens, RadialTangential, Scaramuzza
from e3dpsm_ros.errors import InputError

MAX_BYTES = 200_000
FORMATS = "ROS camera_info YAML, Kalibr YAML, OCamCalib text, EventEgo3D JSON or DV XML"
FISHEYE_MODELS = ("equidistant", "equi", "fisheye", "kannala_brandt")
PINHOLE_MODELS = ("plumb_bob", "rational_polynomial", "radtan", "none")
_MALFORMED = (
    *(ValueError, TypeError, LookupError, AttributeError, OverflowError, RecursionError),
    *(yaml.YAMLError, ElementTree.ParseError),
)


def load_calibration(source: str | Path) -> Lens:
    """The lens in a calibration file, or the paper's for "ee3d".

    Of several cameras in one file the first is read, unless "FILE#NAME" names another.
    """
    if str(source).lower() == "ee3d":
        return EE3D
    path, camera = Path(source).expanduser(), ""
    if not path.exists() and "#" in path.name:
        name, _, camera = path.name.rpartition("#")
        path = path.parent / name
    if not path.is_file():
        raise InputError(
            f"unknown calibration {str(source)!r}: there is no file {path.absolute()}; "
            f"give ee3d, or a file of {FORMATS}"
        )
    if path.stat().st_size > MAX_BYTES:
        raise InputError(f"{path} has over {MAX_BYTES:,} bytes, too many for a calibration")
    text = path.read_text(encoding="utf-8-sig", errors="replace")
    try:
        return _parse(text, camera.lower())
    except InputError as error:
        raise InputError(f"{path}: {error}") from error
    except KeyError as error:
        raise InputError(f"{path} lacks {error}; expected {FORMATS}") from error
    except _MALFORMED as error:
        cause = " ".join(str(error).split())[:160]
        raise InputError(f"{path} is malformed ({cause}); expected {FORMATS}") from error


def from_camera_info(info: Mapping[str, Any]) -> Lens:
    """The lens in the fields width, height, distortion_model, d and k of a CameraInfo."""
    size = _size(info["width"], info["height"])
    k, d, model = _numbers(info["k"]), _numbers(info["d"]), info["distortion_model"].lower()
    if len(k) != 9:
        raise InputError(f"the camera matrix has {len(k)} numbers, not 9")
    if abs(k[1]) > 1e-3 * abs(k[0]):
        raise InputError(f"the camera matrix has a skew of {k[1]:g}; calibrate with no skew")
    intrinsics = (*size, k[2], k[5], k[0], k[4])
    if model in PINHOLE_MODELS and len(d) not in (1, 2, 3, 6, 7) and not any(d[8:]):
        return RadialTangential(*intrinsics, d[:8] or (0.0,) * 5)
    if model in FISHEYE_MODELS and len(d) >= 4 and not any(d[4:]):
        ours = EE3D.camera_info()
        is_ours = size == EE3D.size and np.allclose([*k, *d[:4]], ours["k"] + ours["d"], atol=1e-6)
        return EE3D if is_ours else Equidistant(*intrinsics, d[:4])
    raise InputError(
        f"the lens model {model!r} with {len(d)} coefficients is unknown; calibrate as "
        "equidistant (4), radial-tangential (4, 5 or 8) or Scaramuzza"
    )


def _parse(text: str, camera: str) -> Lens:
    if not text.strip() or "\0" in text:
        raise InputError(f"it is empty or is not UTF-8 text; expected {FORMATS}")
    text = text.lower()
    if text.lstrip().startswith("<"):
        return _from_fields(_xml_fields(ElementTree.fromstring(text.strip())), camera)
    if text.lstrip().startswith("{"):
        return _from_fields(json.loads(text, object_pairs_hook=_unique), camera)
    if not re.search("matrix|intrinsics|distortion|\\bpol\\b", text):
        lines = re.findall(r'(?m)^[ \t"]*([-+\d][^#\n]*)', text)
        return _from_ocamcalib([_numbers(line) for line in lines])
    # OpenCV opens with "%YAML:1.0", which is not YAML; `ros2 topic echo` ends messages with "---".
    text = re.sub(r"(?m)^%yaml.*", "", text).expandtabs(2)
    return _from_fields(next(filter(None, yaml.load_all(text, _PlainLoader)), {}), camera)


class _PlainLoader(yaml.BaseLoader):
    """Builds nothing but strings, lists and dicts, and ignores OpenCV's tags."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict:
        return _unique(self.construct_pairs(node, deep))


def _xml_fields(node: ElementTree.Element) -> Any:
    return _unique((child.tag, _xml_fields(child)) for child in node) or (node.text or "").strip()


def _unique(pairs: Iterable[tuple[str, Any]]) -> dict[str, Any]:
    """A file with a second calibration pasted below the first must not pass for either."""
    fields: dict[str, Any] = {}
    for name, value in pairs:
        if name in fields and name != "_":  # OpenCV's name for the items of a list
            raise InputError(f"{name} is given twice; keep one")
        fields[name] = value
    return fields


def _from_fields(fields: dict[str, Any], camera: str) -> Lens:
    cameras = {
        name: value
        for name, value in fields.items()
        if isinstance(value, dict) and value.keys() & {"camera_matrix", "intrinsics"}
    }
    if camera and camera not in cameras:
        raise InputError(f"there is no camera {camera!r}, only: {', '.join(cameras) or 'one'}")
    if cameras:
        fields = {**fields, **cameras[camera or next(iter(cameras))]}
    if "pol" in fields:
        return _from_eventego3d(fields)
    if "intrinsics" in fields:
        return _from_kalibr(fields)
    if "k" in fields:
        return from_camera_info(fields)
    if "use_fisheye_model" in fields:
        fisheye = fields["use_fisheye_model"] in ("1", "true", 1)
        fields["distortion_model"] = "equidistant" if fisheye else "plumb_bob"
    return from_camera_info(
        {
            "k": fields["camera_matrix"],
            "d": fields["distortion_coefficients"],
            "distortion_model": fields["distortion_model"],
            "width": fields["image_width"],
            "height": fields["image_height"],
        }
    )


def _from_kalibr(fields: dict[str, Any]) -> Lens:
    if fields["camera_model"] != "pinhole":
        model = fields["camera_model"].strip()
        raise InputError(f"camera_model is {model!r}; calibrate as pinhole-equi or pinhole-radtan")
    fx, fy, cx, cy = _numbers(fields["intrinsics"])
    width, height = _numbers(fields["resolution"])
    k, d = [fx, 0, cx, 0, fy, cy, 0, 0, 1], fields["distortion_coeffs"]
    return from_camera_info({**fields, "width": width, "height": height, "k": k, "d": d})


def _from_eventego3d(fields: dict[str, Any]) -> Lens:
    width, height, xc, yc, c, d, e = _numbers(
        [fields[name] for name in ("width", "height", "xc", "yc", "c", "d", "e")]
    )
    # This format counts rows from the bottom.
    return Scaramuzza(
        *_size(width, height), xc, height - yc, _numbers(fields["pol"]), (c, -d, -e, 1.0)
    )


def _from_ocamcalib(rows: list[tuple[float, ...]]) -> Lens:
    if [len(row) for row in rows[2:]] != [2, 3, 2] or rows[0][0] != len(rows[0]) - 1:
        raise InputError(f"this is not a whole calibration; expected {FORMATS}")
    direct, _, (row, column), (c, d, e), (height, width) = rows
    # The toolbox's x is the row and its z points away from the scene.
    polynomial = tuple(-term for term in direct[1:])
    return Scaramuzza(*_size(width, height), column, row, polynomial, (1.0, e, d, c))


def _size(*sides: Any) -> tuple[int, int]:
    width, height = map(float, sides)
    if not (width.is_integer() and height.is_integer()):
        raise InputError(f"the size {width:g}x{height:g} is not in whole pixels")
    return int(width), int(height)


def _numbers(value: Any) -> tuple[float, ...]:
    """A flat list, a list of rows, OpenCV's matrix node, or text with any common separator."""
    if isinstance(value, dict):
        value = value["data"]
    if isinstance(value, str):
        value = re.findall(r'[^\s,;|"]+', value)
    if len(value) and isinstance(value[0], list):
        value = [number for row in value[:9] for number in row]
    return tuple(float(number) for number in value)
