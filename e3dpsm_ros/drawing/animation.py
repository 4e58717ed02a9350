"""An animation of the events beside the 3D skeleton, as a GIF or a video."""

from collections.abc import Iterable
from contextlib import ExitStack
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw

from e3dpsm_ros.drawing import colours, figure, view
from e3dpsm_ros.drawing.movie import is_own_movie, open_movie
from e3dpsm_ros.output import atomic_output
from e3dpsm_ros.tracking.pose import TRUSTED, Pose

FPS = 20  # a GIF counts in hundredths of a second
MAX_REPEATS = FPS  # across a longer gap or a jump in time, the animation cuts
CROP = 40  # pixels on either side of the view that lie outside the lens's circle
VIEW_WIDTH = view.SIZE[0] - 2 * CROP
SIZE = (VIEW_WIDTH + figure.SIZE[0], view.SIZE[1])

_INKS = {colours.LEFT, colours.RIGHT, colours.CENTRE, colours.TEXT, *colours.STATUS.values()}
_BLENDS = [colours.mix(colours.PANEL, ink, step / 8) for ink in sorted(_INKS) for step in (4, 8)]
PALETTE = [
    *view.EVENT_COLOURS,
    *_BLENDS,
    *(colours.mix(colours.PANEL, colours.CENTRE, step / 8) for step in (0, 1, 2, 3, 5)),
]


def _is_animation(path: Path) -> bool:
    return is_own_movie(path, SIZE, PALETTE)


class Animation(ExitStack):
    """A context manager. Give it every step: it picks its frames by time, to play in real time.

    The file appears only on success, and never replaces one of the `inputs`. Without `overwrite`,
    the only file that it replaces is an earlier animation.
    """

    def __init__(
        self,
        path: Path,
        inputs: Iterable[Path] = (),
        title: str = "events",
        overwrite: bool = False,
    ) -> None:
        super().__init__()
        self._path, self._inputs, self._title = path, inputs, title
        self._overwrite = overwrite
        self._viewpoint = figure.Viewpoint()
        self._index: int | None = None
        self._frame = Image.new("RGB", SIZE, colours.BACKGROUND)

    def __enter__(self) -> "Animation":
        with ExitStack() as stack:
            output = atomic_output(
                self._path, self._inputs, overwrite=self._overwrite, is_own_result=_is_animation
            )
            temporary_path = stack.enter_context(output)
            self._write = stack.enter_context(open_movie(temporary_path, SIZE, FPS, PALETTE))
            stack.callback(self._write_frame)  # the last one; a blank if there was no pose
            self.push(stack.pop_all())
        return self

    def add(self, surface: np.ndarray, pose: Pose, truth: np.ndarray | None = None) -> None:
        """Take one step, with its joints and the truth's in the frame of the model's camera."""
        index = pose.t_ns * FPS // 1_000_000_000
        if index == self._index:
            return
        if self._index is not None:
            passed = index - self._index
            for _ in range(passed if 0 < passed <= MAX_REPEATS else 1):
                self._write_frame()
        self._index = index
        self._frame = self._draw(surface, pose, truth)

    def _write_frame(self) -> None:
        self._write(self._frame)

    def _draw(self, surface: np.ndarray, pose: Pose, truth: np.ndarray | None) -> Image.Image:
        joints = pose.joints if pose.status in TRUSTED else None
        if truth is not None and not np.isfinite(truth).all():
            truth = None
        if (body := joints if truth is None else truth) is not None:
            self._viewpoint.follow(body)
        frame = Image.new("RGB", SIZE)
        recent = surface * (surface > 0.5)  # sharper, and a much smaller GIF
        frame.paste(Image.fromarray(view.draw_view(recent, joints)), (-CROP, 0))
        frame.paste(figure.draw_figure(self._viewpoint, joints, truth), (VIEW_WIDTH, 0))

        pen, font = ImageDraw.Draw(frame), figure.font()
        pen.text(
            (10, 8), self._title, colours.TEXT, font, stroke_width=3, stroke_fill=colours.BACKGROUND
        )
        pen.text((VIEW_WIDTH + 10, 8), "3D pose", colours.TEXT, font)
        pen.text((SIZE[0] - 10, 8), pose.status.name, colours.STATUS[pose.status], font, "ra")
        key = [("left", colours.LEFT), ("right", colours.RIGHT)]
        key += [("truth", colours.TRUTH)] if truth is not None else []
        for row, (name, colour) in enumerate(key):
            pen.text((VIEW_WIDTH + 10, SIZE[1] - 22 - 16 * row), name, colour, font)
        return frame
