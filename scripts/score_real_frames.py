"""Score a model on real headset frames, in cells of the 256x192 time surface.

The frames are figures in the repositories Chris10M/EventEgo3D (boxing; Millerdurai et al., CVPR
2024) and MayurDeshmukh10/E-3DPSM (walk; Deshmukh et al., CVPR 2026). They are CC BY-NC 4.0, so
they are read from your clones and are no part of this project. The 2D labels in
real_frame_labels.json are ours and model-labelled; the note in that file says how they were made.

Decoding the video needs OpenCV: pip install opencv-python-headless
"""

import argparse
import json
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
from PIL import Image, ImageSequence

from e3dpsm_ros.camera import EE3D
from e3dpsm_ros.errors import InputError
from e3dpsm_ros.events.surface import SHAPE
from e3dpsm_ros.skeleton import INDEX
from e3dpsm_ros.tracking import TrackerSettings
from e3dpsm_ros.tracking.backend import Backend, open_backend

LABELS_PATH = Path(__file__).with_name("real_frame_labels.json")
_, ROW_COUNT, COLUMN_COUNT = SHAPE
LUMA_WEIGHTS = np.array([0.299, 0.587, 0.114], np.float32)
FIGURE_DECAY_MS, MODEL_DECAY_MS = 33, 40


@dataclass(frozen=True)
class Figure:
    """An animation in a repository, and the panel of it that shows the time surfaces."""

    commit: str
    path: str
    read_frames: Callable[[Path], Iterator[np.ndarray]]
    decode_colours: Callable[[np.ndarray], np.ndarray]
    dt_s: float
    panel: tuple[int, int, int, int]  # x, y, width and height in pixels
    pixels_per_cell: float  # from the panel's height
    first_column: float  # the sides are cropped; from the image circle, centred on column 126


@dataclass(frozen=True)
class JointError:
    """The distance between one label and the model's joint, projected into the time surface."""

    sequence: str
    joint: str
    cells: float


def read_video_frames(path: Path) -> Iterator[np.ndarray]:
    """Yield RGB frames."""
    video = cv2.VideoCapture(str(path))
    while (frame := video.read()[1]) is not None:
        yield frame[..., ::-1]
    video.release()


def read_gif_frames(path: Path) -> Iterator[np.ndarray]:
    """Yield RGB frames."""
    with Image.open(path) as image:
        for frame in ImageSequence.Iterator(image):
            yield np.array(frame.convert("RGB"))


def decode_video_colours(rgb: np.ndarray) -> np.ndarray:
    """The video's chroma is subsampled, so take the hue from chroma and the value from luma."""
    hue = np.maximum(rgb - rgb[..., 1:2], 0)
    gain = np.clip((rgb @ LUMA_WEIGHTS) / np.maximum(hue @ LUMA_WEIGHTS, 1e-3), 0, 2)
    values = np.minimum(hue * gain[..., None], 1)
    return np.where(values > 0.3, 1 - (1 - values) * FIGURE_DECAY_MS / MODEL_DECAY_MS, 0)


def decode_gif_colours(rgb: np.ndarray) -> np.ndarray:
    """The GIF's pixels each average several cells, so their values are no ages to rescale."""
    values = np.clip(rgb - np.maximum(rgb[..., 1:2], 0), 0, 1)
    return np.where(values > 0.15, values, 0)


FIGURES = {
    "boxing": Figure(
        commit="c3755c875350a273f882db9da34b014f178018fe",
        path="images/teaser.gif",
        read_frames=read_gif_frames,
        decode_colours=decode_gif_colours,
        dt_s=0.1,
        panel=(202, 46, 102, 87),
        pixels_per_cell=0.46,
        first_column=14.5,
    ),
    "walk": Figure(
        commit="7829a9e831b2b54027366361bd4f2e1f76a2ee67",
        path="images/teaser.mp4",
        read_frames=read_video_frames,
        decode_colours=decode_video_colours,
        dt_s=0.02,
        panel=(594, 404, 311, 270),
        pixels_per_cell=1.409,
        first_column=15.23,
    ),
}


def resample_panel(frame: np.ndarray, figure: Figure) -> np.ndarray:
    """The panel without its blended border, as RGB (192, 256, 3); cropped columns are zero."""
    (x, y, width, height), scale = figure.panel, figure.pixels_per_cell
    panel = frame[y + 1 : y + height - 1, x + 1 : x + width - 1].astype(np.float32) / 255
    left, top = -figure.first_column * scale, (height - ROW_COUNT * scale) / 2
    centre_offset = 0.5 * scale - 1.5  # from cell centres to pixel centres inside the border
    matrix = np.array([[scale, 0, left + centre_offset], [0, scale, top + centre_offset]])
    flags = cv2.INTER_CUBIC | cv2.WARP_INVERSE_MAP
    return cv2.warpAffine(panel, matrix, (COLUMN_COUNT, ROW_COUNT), flags=flags)


def extract_surfaces(clone: Path, figure: Figure) -> np.ndarray:
    """A figure's time surfaces as uint8 (T, 2, 192, 256). It draws OFF in red and ON in blue."""
    command = ["git", "-C", str(clone), "show", f"{figure.commit}:{figure.path}"]
    result = subprocess.run(command, capture_output=True, check=False)
    if result.returncode:
        cause = " ".join(result.stderr.decode(errors="replace").split())
        raise InputError(
            f"cannot read {figure.path} of commit {figure.commit[:7]} from {clone} ({cause}); "
            "give full clones of EventEgo3D and E-3DPSM, in that order"
        )
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory, Path(figure.path).name)
        path.write_bytes(result.stdout)
        panels = (resample_panel(frame, figure) for frame in figure.read_frames(path))
        values = np.array([figure.decode_colours(panel)[..., [0, 2]] for panel in panels])
    return np.round(values.transpose(0, 3, 1, 2) * 255).astype(np.uint8)


def predict_cells(backend: Backend, surfaces: np.ndarray, dt_s: float) -> np.ndarray:
    """Run a sequence from the initial state, and return its joints in cells, (T, 16, 2)."""
    backend.reset()
    pixels = []
    for surface in surfaces:
        backend.surface[:] = surface / 255
        pixels.append(EE3D.project(backend.step(dt_s)["joints"]))
    return (np.array(pixels) + 0.5) * COLUMN_COUNT / EE3D.width - 0.5


def score_surfaces(backend: Backend, sequences: Mapping[str, np.ndarray]) -> list[JointError]:
    """The error of every label, given the surfaces of each sequence in `FIGURES`."""
    cells = {name: predict_cells(backend, sequences[name], FIGURES[name].dt_s) for name in FIGURES}
    errors = []
    for frame in json.loads(LABELS_PATH.read_bytes())["frames"]:
        predicted = cells[frame["sequence"]][frame["frame"]]
        for joint, label in frame["joints"].items():
            distance = float(np.linalg.norm(predicted[INDEX[joint]] - label))
            errors.append(JointError(frame["sequence"], joint, distance))
    return errors


def format_errors(errors: list[JointError]) -> str:
    """A table of the mean error overall, per sequence and per joint type."""
    sequences: dict[str, list[float]] = {}
    joint_types: dict[str, list[float]] = {}
    for error in errors:
        sequences.setdefault(error.sequence, []).append(error.cells)
        joint_types.setdefault(error.joint.split("_")[-1], []).append(error.cells)
    groups = {"overall": [error.cells for error in errors], **sequences, **joint_types}
    rows = (f"{name:<10}{len(cells):>7}{np.mean(cells):>15.1f}" for name, cells in groups.items())
    return "\n".join([f"{'':<10}{'labels':>7}{'error (cells)':>15}", *rows])


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("eventego3d", type=Path, help="a clone of Chris10M/EventEgo3D")
    parser.add_argument("e3dpsm", type=Path, help="a clone of MayurDeshmukh10/E-3DPSM")
    parser.add_argument("--model", default="lite", help="a model directory (default: %(default)s)")
    args = parser.parse_args()
    clones = {"boxing": args.eventego3d, "walk": args.e3dpsm}
    try:
        backend = open_backend(TrackerSettings(model=args.model))
        sequences = {name: extract_surfaces(clones[name], FIGURES[name]) for name in FIGURES}
    except InputError as error:
        sys.exit(str(error))
    print(format_errors(score_surfaces(backend, sequences)))


if __name__ == "__main__":
    main()
