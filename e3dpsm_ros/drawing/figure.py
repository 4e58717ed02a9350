"""The 3D skeleton as a figure, seen from in front and to one side."""

from functools import cache

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from e3dpsm_ros.drawing import colours
from e3dpsm_ros.drawing.colours import Colour, mix
from e3dpsm_ros.skeleton import DRAWN_BONES, INDEX, LIMB_BONES

SIZE = (320, 384)
SUPERSAMPLING = 3
PIXELS_PER_METRE = 175
EYE_DISTANCE = 4.0  # metres
FOLLOW = 0.5  # the share of the way to the body that the viewpoint moves in a frame

_AZIMUTH = np.radians(30)
# Rows: right, down and away on the screen. The wearer faces -y, and +z is down.
_VIEW = np.array(
    [
        [-np.cos(_AZIMUTH), -np.sin(_AZIMUTH), 0],
        [0, 0, 1],
        [-np.sin(_AZIMUTH), np.cos(_AZIMUTH), 0],
    ]
)
_ANKLES = [INDEX["right_ankle"], INDEX["left_ankle"]]
_TRUNK = [INDEX[name] for name in ("right_shoulder", "left_shoulder", "left_hip", "right_hip")]


@cache
def font(size: int = 13) -> ImageFont.FreeTypeFont | ImageFont.ImageFont:
    """Pillow's own font, which every installation has."""
    return ImageFont.load_default(size)


class Viewpoint:
    """Follows the body. Poses are fixed to the head, so in a fixed view a nod swings the legs."""

    def __init__(self) -> None:
        self._joints: np.ndarray | None = None  # smoothed
        self._centre, self._rotation = np.zeros(3), _VIEW

    def follow(self, joints: np.ndarray) -> None:
        """Move part of the way to where this body is upright and in the middle."""
        smoothed = joints if self._joints is None else self._joints
        self._joints = body = smoothed + FOLLOW * (joints - smoothed)
        down = body[_ANKLES].mean(axis=0) - body[INDEX["neck"]]
        right = body[_TRUNK[0]] - body[_TRUNK[1]] + body[_TRUNK[3]] - body[_TRUNK[2]]
        back = np.cross(down, right)
        axes = np.array([np.cross(back, down), back, down])
        if (lengths := np.linalg.norm(axes, axis=1, keepdims=True)).min() > 1e-3:
            self._rotation = _VIEW @ (axes / lengths)
        self._centre = (body[_ANKLES].mean(axis=0) + body[INDEX["head"]]) / 2

    def to_screen(self, points: np.ndarray) -> np.ndarray:
        """Columns: x and y in supersampled pixels, and how much nearness magnifies."""
        seen = np.clip(points - self._centre, -3, 3) @ self._rotation.T
        nearness = EYE_DISTANCE / np.maximum(EYE_DISTANCE + seen[:, 2:], 1)
        flat = seen[:, :2] * nearness * PIXELS_PER_METRE + np.multiply(SIZE, (0.5, 0.54))
        return np.hstack([flat * SUPERSAMPLING, nearness])


def draw_figure(
    viewpoint: Viewpoint, joints: np.ndarray | None, truth: np.ndarray | None = None
) -> Image.Image:
    """A picture of SIZE, with the truth as a thin line over the pose."""
    image = Image.new("RGB", (SIZE[0] * SUPERSAMPLING, SIZE[1] * SUPERSAMPLING), colours.PANEL)
    pen = ImageDraw.Draw(image)
    if joints is not None:
        _body(pen, viewpoint.to_screen(joints))
        _camera(pen, viewpoint)
    if truth is not None:
        points = viewpoint.to_screen(truth)
        for bone in DRAWN_BONES:
            _stroke(pen, points[list(bone)], 1.5, colours.TRUTH)
    return image.reduce(SUPERSAMPLING)


def _body(pen: ImageDraw.ImageDraw, points: np.ndarray) -> None:
    pen.polygon(points[_TRUNK, :2].ravel().tolist(), mix(colours.PANEL, colours.CENTRE, 0.125))
    _stroke(pen, points[[INDEX["head"]] * 2], 27, colours.CENTRE)
    for bone in sorted(DRAWN_BONES, key=lambda bone: points[list(bone), 2].sum()):  # far to near
        ends, width = points[list(bone)], 9 if bone in LIMB_BONES else 5
        if bone in LIMB_BONES:  # a dark edge shows which limb is in front
            _stroke(pen, np.linspace(ends[0], ends[1], 6)[[1, 4]], width + 3, colours.PANEL)
        _stroke(pen, ends, width, colours.bone_colour(*bone))


def _camera(pen: ImageDraw.ImageDraw, viewpoint: Viewpoint) -> None:
    """A small pyramid that opens along the optical axis."""
    base = [(x, y, 0.05) for x, y in ((-0.04, -0.03), (0.04, -0.03), (0.04, 0.03), (-0.04, 0.03))]
    points = viewpoint.to_screen(np.array([*base, (0, 0, 0)]))
    for corner in range(4):
        _stroke(pen, points[[corner, 4]], 1, colours.TEXT)
        _stroke(pen, points[[corner, (corner + 1) % 4]], 1, colours.TEXT)


def _stroke(pen: ImageDraw.ImageDraw, ends: np.ndarray, width: float, colour: Colour) -> None:
    """A line with round ends."""
    radius = width * SUPERSAMPLING * ends[:, 2].mean() / 2
    pen.line(ends[:, :2].ravel().tolist(), colour, round(2 * radius))
    for x, y, _ in ends:
        pen.ellipse((x - radius, y - radius, x + radius, y + radius), colour)
