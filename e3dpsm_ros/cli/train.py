"""Train or fine-tune a model, on recordings or simulated scenes. Run it again to resume."""

import argparse
from pathlib import Path

from e3dpsm_ros.cli.tracker_options import (
    add_tracker_options,
    get_mount_overrides,
    tracker_settings,
)
from e3dpsm_ros.errors import InputError
from e3dpsm_ros.tracking.model_folder import resolve_model

CAMERA_OPTIONS = ("calibration", "orientation", "mirrored")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("-o", "--output", type=Path, required=True, help="the run's directory")
    add(
        "--data",
        type=Path,
        nargs="+",
        help="data sets with train.txt and val.txt, or recordings, whose ends are held out",
    )
    add("--motion", type=Path, help="a directory whose train/ and val/ hold motion to simulate")
    add("--start", help="the model to continue from: a directory, lite, base, or auto for base")
    add(
        "--settings",
        help="a YAML file, or the name of a bundled recipe (with --data and --start: fine_tune)",
    )
    add("--set", action="append", default=[], metavar="SECTION.NAME=VALUE", help="one setting")
    add("--minutes", type=float, help="stop after this long, ready to resume")
    add("--cache", type=Path, help="where the frames of --data are kept (default: OUTPUT/cache)")
    add_tracker_options(parser, only=CAMERA_OPTIONS)


def run(args: argparse.Namespace) -> None:
    if not args.data and not args.motion:
        raise InputError("there is nothing to learn from; give --data or --motion")
    recording_options = [
        name for name in (*CAMERA_OPTIONS, "cache") if vars(args)[name] is not None
    ]
    if recording_options and not args.data:
        raise InputError(
            f"--{recording_options[0]} applies only to the recordings of --data, so leave it out. "
            "--motion simulates the model's own camera, to which the tracker remaps any other"
        )
    if args.minutes is not None and not 0 < args.minutes < 1e7:
        raise InputError(f"--minutes is {args.minutes}; give a positive number, or leave it out")
    from lightning.pytorch.utilities import rank_zero_only

    from e3dpsm_ros.training.data import RecordedData, SimulatedData
    from e3dpsm_ros.training.run import train
    from e3dpsm_ros.training.settings import load_settings

    start = None if args.start is None else str(resolve_model(args.start))
    recipe = args.settings or ("fine_tune" if args.data and args.start else None)
    settings, cache = (
        load_settings(recipe, args.set, start),
        args.cache or args.output / "cache",
    )
    data = (
        RecordedData(
            args.data,
            settings,
            cache,
            tracker_settings(args),
            args.motion,
            **get_mount_overrides(args),
        )
        if args.data
        else SimulatedData(args.motion, settings)
    )
    model = train(args.output, data, start, args.minutes)
    rank_zero_only(print)(
        f"wrote {model}" if model else "time is up; run the same command to go on"
    )
