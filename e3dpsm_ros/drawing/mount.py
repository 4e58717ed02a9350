"""The picture with which a user checks a mount: events over the outline that a body should have."""

from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw

from e3dpsm_ros.camera import EE3D
from e3dpsm_ros.camera.standing import STANDING
from e3dpsm_ros.drawing import colours, view
from e3dpsm_ros.drawing.figure import font
from e3dpsm_ros.events.surface import HEIGHT, NO_CELL, WIDTH
from e3dpsm_ros.skeleton import DRAWN_BONES, INDEX

OUTLINE = (240, 200, 70)
UNSEEN = (52, 30, 34)
LIMB_RADIUS, HEAD_RADIUS, TRUNK_RADIUS = 0.055, 0.095, 0.11  # metres
CAPTION_HEIGHT, GAP_WIDTH = 26, 4
SIZE = (2 * view.SIZE[0] + GAP_WIDTH, view.SIZE[1] + CAPTION_HEIGHT)


def draw_mount_check(
    activity: np.ndarray,
    moment: np.ndarray,
    cells: np.ndarray,
    lens_known: bool,
    truth: np.ndarray | None = None,
) -> Image.Image:
    """The summed surfaces `activity` (192, 256) beside one surface, `moment`, and its labels.

    Cells that no pixel of the table `cells` reaches are tinted. The outline needs a known lens.
    """
    level = np.sqrt(activity / max(np.percentile(activity, 99.5), 1e-9)).clip(max=1)[..., None]
    summed = (np.multiply(colours.BACKGROUND, 1 - level) + level * colours.TEXT).astype(np.uint8)
    panels = [_enlarged(summed), view.draw_surface(moment)]
    if lens_known:
        unseen = np.bincount(cells.ravel(), minlength=NO_CELL)[:NO_CELL] == 0
        outline = _outline()
        for panel in panels:
            panel[_enlarged(unseen.reshape(HEIGHT, WIDTH))] = UNSEEN
            panel[outline] = OUTLINE
        if truth is not None:
            view.draw_skeleton(panels[1], truth)

    image = Image.new("RGB", SIZE, colours.PANEL)
    captions = ["All events. Yellow: a standing wearer, facing up", "One moment"]
    if not lens_known:
        captions[0] = "All events, as the sensor sees them: the lens is unknown"
    elif truth is not None:
        captions[1] += ", with its labels (blue is left)"
    for column, (panel, caption) in enumerate(zip(panels, captions, strict=True)):
        left = column * (view.SIZE[0] + GAP_WIDTH)
        image.paste(Image.fromarray(panel), (left, CAPTION_HEIGHT))
        ImageDraw.Draw(image).text((left + 8, 5), caption, colours.TEXT, font())
    return image


def is_mount_check(path: Path) -> bool:
    """Whether the file is a picture from `draw_mount_check`, by its size and its panels' gap."""
    gap = (view.SIZE[0], CAPTION_HEIGHT, view.SIZE[0] + GAP_WIDTH, SIZE[1])
    try:
        with Image.open(path) as image:
            if (image.size, image.mode) != (SIZE, "RGB"):
                return False
            return bool((np.asarray(image.crop(gap)) == colours.PANEL).all())
    except (OSError, Image.DecompressionBombError):
        return False


def _enlarged(cells: np.ndarray) -> np.ndarray:
    return cells.repeat(view.SCALE, axis=0).repeat(view.SCALE, axis=1)


def _outline() -> np.ndarray:
    """The edge of a body made of spheres, as a mask of the view's size."""
    hips = STANDING[[INDEX["left_hip"], INDEX["right_hip"]]].mean(axis=0)
    spheres = [(STANDING[INDEX["head"]], HEAD_RADIUS)]
    spheres += [
        (point, TRUNK_RADIUS) for point in np.linspace(STANDING[INDEX["neck"]], hips, 12)[2:]
    ]
    for start, end in DRAWN_BONES:
        spheres += [
            (point, LIMB_RADIUS) for point in np.linspace(STANDING[start], STANDING[end], 12)
        ]
    grid = np.stack(np.meshgrid(*map(np.arange, view.SIZE)), axis=-1)
    rays = EE3D.unproject((grid + 0.5) * (EE3D.width / view.SIZE[0]) - 0.5)
    body = np.zeros(rays.shape[:2], bool)
    for centre, radius in spheres:
        body |= rays @ centre > np.sqrt(centre @ centre - radius**2)
    return np.diff(body, axis=0, prepend=body[:1]) | np.diff(body, axis=1, prepend=body[:, :1])
