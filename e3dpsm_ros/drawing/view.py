"""The model's view: a time surface with a skeleton projected onto it, in plain NumPy."""

import numpy as np

from e3dpsm_ros.camera import EE3D
from e3dpsm_ros.drawing import colours
from e3dpsm_ros.events.surface import HEIGHT, WIDTH
from e3dpsm_ros.skeleton import DRAWN_BONES
from e3dpsm_ros.tracking.pose import Status

SCALE = 2
SIZE = (WIDTH * SCALE, HEIGHT * SCALE)
LEVELS = 2  # of brightness for each polarity; more would only make a GIF larger
EVENT_COLOURS = [colours.BACKGROUND] + [
    colours.mix(colours.BACKGROUND, colour, level / LEVELS)
    for colour in (colours.OFF, colours.ON)
    for level in range(1, LEVELS + 1)
]

_PARENT, _CHILD = np.transpose(DRAWN_BONES)
_BONE_COLOURS = np.array([colours.bone_colour(*bone) for bone in DRAWN_BONES], np.uint8)
_ALONG = np.linspace(0, 1, 24)[:, None]  # a fisheye bends bones, so they are drawn in pieces


def draw_view(
    surface: np.ndarray, joints: np.ndarray | None = None, status: Status | None = None
) -> np.ndarray:
    """A (384, 512, 3) RGB image. A bar shows the status, and an untrusted pose is left out."""
    image = draw_surface(surface)
    if joints is not None and status not in (Status.INITIALIZING, Status.LOST):
        draw_skeleton(image, joints)
    if status is not None:
        image[:4] = colours.STATUS[status]
    return image


def draw_surface(surface: np.ndarray) -> np.ndarray:
    """Each cell in the colour of its newer polarity, dimmed with age."""
    off, on = surface
    shade = np.ceil(np.maximum(off, on) * LEVELS).astype(np.uint8)
    shade += (on > off) * np.uint8(LEVELS)
    doubled = np.tile(np.array(EVENT_COLOURS, np.uint8), SCALE)
    return doubled.take(shade, axis=0).reshape(HEIGHT, SIZE[0], 3).repeat(SCALE, axis=0)


def draw_skeleton(image: np.ndarray, joints: np.ndarray) -> None:
    """Draw joints (16, 3) onto an image of SIZE, coloured by side. NaNs are skipped."""
    points = joints[_PARENT, None] * (1 - _ALONG) + joints[_CHILD, None] * _ALONG
    pixels = _pixels(points)
    starts, moves = pixels[:, :-1].reshape(-1, 2), np.diff(pixels, axis=1).reshape(-1, 2)
    dots = np.nan_to_num(np.abs(moves).max(axis=1) / 1.5).astype(int) + 1  # on each piece
    piece = np.arange(len(dots)).repeat(dots)
    share = (np.arange(len(piece)) - piece.searchsorted(piece)) / dots[piece]
    paint = _BONE_COLOURS[piece // (len(_ALONG) - 1)]
    _dots(image, starts[piece] + moves[piece] * share[:, None], paint, 1.5)
    _dots(image, _pixels(joints), np.full(joints.shape, colours.CENTRE, np.uint8), 3.4)


def _pixels(points: np.ndarray) -> np.ndarray:
    return (EE3D.project(points) + 0.5) * (SIZE[0] / EE3D.width)


def _dots(image: np.ndarray, centres: np.ndarray, paint: np.ndarray, radius: float) -> None:
    margin = int(radius)
    inside = ((centres >= margin) & (centres < np.subtract(SIZE, margin))).all(axis=1)
    dy, dx = np.mgrid[-margin : margin + 1, -margin : margin + 1].reshape(2, -1)
    disc = np.hypot(dx, dy) <= radius
    x, y = centres[inside].astype(int).T
    image[y[:, None] + dy[disc], x[:, None] + dx[disc]] = paint[inside, None]
