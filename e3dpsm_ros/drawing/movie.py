"""Write frames as they come, to a GIF or through ffmpeg, so that length costs no memory."""

import shutil
import subprocess
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path

from PIL import GifImagePlugin, Image

from e3dpsm_ros.drawing.colours import Colour
from e3dpsm_ros.errors import InputError
from e3dpsm_ros.output import has_prefix

VIDEO_SUFFIXES = (".mp4", ".mkv", ".webm")
VIDEO_COMMENT = "e3dpsm animation"
Write = Callable[[Image.Image], object]


def open_movie(
    path: Path, size: tuple[int, int], fps: int, palette: Sequence[Colour]
) -> AbstractContextManager[Write]:
    """A context that gives the function which writes an RGB frame. Only a GIF uses `palette`."""
    return _video(path, size, fps) if _is_video(path) else _gif(path, size, fps, palette)


def is_own_movie(path: Path, size: tuple[int, int], palette: Sequence[Colour]) -> bool:
    """Whether `open_movie` wrote the file: a GIF of this size and palette, or a tagged video."""
    if not _is_video(path):
        return has_prefix(path, _build_gif_header(size, palette))
    command = ["ffmpeg", "-nostdin", "-i", f"file:{path}", "-f", "ffmetadata", "-"]
    return VIDEO_COMMENT.encode() in subprocess.run(command, capture_output=True).stdout


def _is_video(path: Path) -> bool:
    """False for a GIF. Raises InputError for a format that cannot be written."""
    if path.suffix.lower() == ".gif":
        return False
    if path.suffix.lower() not in VIDEO_SUFFIXES:
        raise InputError(f"{path.name} must end in one of .gif, {', '.join(VIDEO_SUFFIXES)}")
    if not shutil.which("ffmpeg"):
        raise InputError(f"{path.name} needs ffmpeg; install that, or write a .gif")
    return True


def _build_palette_image(size: tuple[int, int], palette: Sequence[Colour]) -> Image.Image:
    image = Image.new("P", size)
    image.putpalette([channel for colour in palette for channel in colour])
    return image


def _build_gif_header(size: tuple[int, int], palette: Sequence[Colour]) -> bytes:
    image = _build_palette_image(size, palette)
    return b"".join(GifImagePlugin.getheader(image, info={"loop": 0})[0])


@contextmanager
def _gif(path: Path, size: tuple[int, int], fps: int, palette: Sequence[Colour]) -> Iterator[Write]:
    # Image.save would hold every frame in memory until the last.
    colours = _build_palette_image(size, palette)

    def write(frame: Image.Image) -> None:
        indexed = frame.quantize(palette=colours, dither=Image.Dither.NONE)
        file.writelines(GifImagePlugin.getdata(indexed, duration=1000 / fps))

    with path.open("wb") as file:
        file.write(_build_gif_header(size, palette))
        yield write
        file.write(b";")


@contextmanager
def _video(path: Path, size: tuple[int, int], fps: int) -> Iterator[Write]:
    command = ["ffmpeg", "-loglevel", "fatal", "-f", "rawvideo", "-pix_fmt", "rgb24"]
    command += ["-s", f"{size[0]}x{size[1]}", "-r", str(fps), "-i", "-"]
    command += ["-pix_fmt", "yuv420p", "-metadata", f"comment={VIDEO_COMMENT}", f"file:{path}"]
    # If ffmpeg gives up, the pipe breaks; its exit status is the better thing to report.
    with suppress(BrokenPipeError), subprocess.Popen(command, stdin=subprocess.PIPE) as ffmpeg:
        pipe = ffmpeg.stdin
        assert pipe is not None
        yield lambda frame: pipe.write(frame.tobytes())
    if ffmpeg.wait():
        raise InputError(f"ffmpeg failed to write {path.name}; try a .gif")
