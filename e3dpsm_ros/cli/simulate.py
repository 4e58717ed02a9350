"""Film people who act out motion files with a head-worn event camera, with exact labels."""

import argparse
import os
from dataclasses import fields
from pathlib import Path

from e3dpsm_ros.cli.output_options import add_overwrite_option
from e3dpsm_ros.errors import InputError
from e3dpsm_ros.simulation.ranges import Ranges

MAX_SECONDS = 1800


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("motion", type=Path, nargs="+", help="BVH or .npz motion files, or folders of them")
    add("-o", "--output", type=Path, required=True, help="a folder; run again to resume")
    add_overwrite_option(parser, "the split's list of recordings")
    add("--count", type=int, default=1, help="recordings (default: %(default)s)")
    add("--seconds", type=float, default=10, help="the length of each (default: %(default)s)")
    add(
        "--split",
        choices=("train", "val", "test"),
        default="train",
        help="splits share no body or texture, and only train varies motion (default: %(default)s)",
    )
    add("--layout", choices=("bag", "ee3d"), default="bag", help="of each (default: %(default)s)")
    add("--seed", type=int, default=0, help="of the scenes (default: %(default)s)")
    add("--calibration", default="ee3d", help="the camera to simulate (default: %(default)s)")
    add("--roll", type=float, default=0, metavar="DEGREES", help="turn the sensor on its axis")
    add(
        "--placement",
        choices=("worn", "carried", "fixed"),
        default="worn",
        help="on a head, or with no wearer: moving, or on a desk (default: %(default)s)",
    )
    add("--pause", type=float, nargs=2, metavar=("START", "SECONDS"), help="stand quite still")
    add("--compact", action="store_true", help="whole milliseconds: half the size")
    add("--jobs", type=int, default=os.cpu_count(), help="processes (default: one a core)")
    ranges = parser.add_argument_group("ranges from which each scene draws")
    for item in fields(Ranges):
        pair = isinstance(item.default, tuple)
        ranges.add_argument(
            f"--{item.name.replace('_', '-')}",
            type=float,
            nargs=2 if pair else None,
            default=item.default,
            metavar=("LOW", "HIGH") if pair else "SHARE",
            help=f"{item.metadata['description']} (default: %(default)s)",
        )


def run(args: argparse.Namespace) -> None:
    from tqdm import tqdm

    from e3dpsm_ros.camera import load_calibration
    from e3dpsm_ros.simulation.recordings import Order, write_recordings
    from e3dpsm_ros.simulation.scene import Recipe
    from e3dpsm_ros.simulation.stage import RENDER_S

    if not 0.1 <= args.seconds <= MAX_SECONDS:
        raise InputError(f"--seconds is {args.seconds}, but must be from 0.1 to {MAX_SECONDS}")
    if min(args.count, args.jobs, args.seed + 1) < 1:
        raise InputError("--count and --jobs must be at least 1, and --seed at least 0")
    recipe = Recipe(
        renders=round(args.seconds / RENDER_S) + 1,
        split=args.split,
        placement=args.placement,
        ranges=Ranges(**{item.name: getattr(args, item.name) for item in fields(Ranges)}),
        pause=args.pause and tuple(args.pause),
        roll_deg=args.roll,
    )
    motion, lens = tuple(path.resolve() for path in args.motion), load_calibration(args.calibration)
    order = Order(motion, recipe, lens, args.seed, args.layout, args.compact)
    recordings = write_recordings(order, args.output, args.count, args.jobs, args.overwrite)
    for path in tqdm(recordings, total=args.count, unit="recording", disable=None):
        tqdm.write(f"wrote {path}")
