"""The options that open a recording, shared by every command that reads one."""

import argparse
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from tqdm import tqdm

from e3dpsm_ros.events import EventBatch, Recording


def add_recording_arguments(parser: argparse.ArgumentParser, positional: bool = True) -> None:
    """Add RECORDING, unless the command names it itself, and the options for reading it."""
    if positional:
        parser.add_argument(
            "recording",
            type=Path,
            metavar="RECORDING",
            help="a ROS bag, an AEDAT 4, Prophesee RAW, HDF5 or text file, or an EE3D folder",
        )
    group = parser.add_argument_group("reading the recording")
    group.add_argument("--topic", help="the event topic or AEDAT stream, if there are several")
    group.add_argument(
        "--size", type=_size, metavar="WxH", help="the sensor's size, if the file states none"
    )
    group.add_argument(
        "--time-unit", choices=("s", "ms", "us", "ns"), help="the unit of a text file's times"
    )
    group.add_argument(
        "--columns", metavar="ORDER", help="a text file's columns, such as x,y,p,t; _ skips one"
    )


def reading_options(args: argparse.Namespace) -> dict[str, Any]:
    """The keyword arguments for `open_recording` and `open_labelled`."""
    return {name: getattr(args, name) for name in ("topic", "size", "time_unit", "columns")}


def with_progress(recording: Recording, label: str) -> Iterator[EventBatch]:
    """Iterate over a recording, with a progress bar on a terminal once it has taken a second."""
    layout = "{desc}: {percentage:3.0f}%|{bar}| {elapsed}, {remaining} left"
    with tqdm(total=1000, desc=label, bar_format=layout, delay=1, leave=False, disable=None) as bar:
        for batch in recording:
            yield batch
            bar.update(int(1000 * recording.progress) - bar.n)


def _size(text: str) -> tuple[int, int]:
    match = re.fullmatch(r"(\d+)[xX,](\d+)", text)
    if not match:
        raise argparse.ArgumentTypeError(f"{text!r} is not WIDTHxHEIGHT, such as 640x480")
    return int(match[1]), int(match[2])
