"""Score a model or a pose file against ground truth: MPJPE, PA-MPJPE and e_smooth."""

import argparse
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from e3dpsm_ros.cli.output_options import add_overwrite_option
from e3dpsm_ros.cli.recording_options import add_recording_arguments, reading_options, with_progress
from e3dpsm_ros.cli.tracker_options import (
    add_tracker_options,
    get_mount_overrides,
    tracker_settings,
)
from e3dpsm_ros.datasets import SPLITS, is_data_set, read_split
from e3dpsm_ros.errors import InputError
from e3dpsm_ros.evaluation import Report, format_table, score_model, score_poses, write_report
from e3dpsm_ros.evaluation.page import PAGE_FILE, is_report
from e3dpsm_ros.evaluation.protocols import FUSIONS, MODEL_PROTOCOLS, PROTOCOLS
from e3dpsm_ros.output import atomic_output


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "data",
        nargs="+",
        type=Path,
        metavar="DATA",
        help="an EE3D directory, a bag with /ground_truth, a YAML file that names a recording "
        "and its motion capture, or a data set: a directory with split files",
    )
    parser.add_argument(
        "-o", "--output", type=Path, metavar="DIRECTORY", help="a directory for the report"
    )
    add_overwrite_option(parser)
    parser.add_argument("--split", choices=SPLITS, help="the split of a data set (default: test)")
    parser.add_argument(
        "--poses", type=Path, metavar="FILE", help="score this .npz in place of running a model"
    )
    parser.add_argument(
        "--protocol",
        choices=MODEL_PROTOCOLS,
        help="; ".join(f"{name} is {PROTOCOLS[name]}" for name in MODEL_PROTOCOLS)
        + " (default: stream)",
    )
    parser.add_argument(
        "--fusion",
        type=lambda text: [name.strip() for name in text.split(",")],
        metavar="NAMES",
        help=f"ways of fusing to compare, with commas between: {', '.join(FUSIONS)}",
    )
    add_tracker_options(parser)
    add_recording_arguments(parser, positional=False)


def run(args: argparse.Namespace) -> None:
    print_report(lambda: _score(args), args.output, args.overwrite)


def print_report(score: Callable[[], Report], output: Path | None, overwrite: bool) -> None:
    """Print what `score` finds, and write it to `output`, of which a bad name wastes no run."""
    if output is None:
        print(format_table(score()))
        return
    with atomic_output(
        output, is_directory=True, overwrite=overwrite, is_own_result=is_report
    ) as directory:
        report = score()
        write_report(report, directory)
    print(f"{format_table(report)}\n\nWrote {output / PAGE_FILE}")


def _score(args: argparse.Namespace) -> Report:
    paths, settings = _recordings(args), tracker_settings(args)
    options = reading_options(args) | get_mount_overrides(args)
    if args.poses:
        if len(paths) > 1:
            raise InputError(f"a pose file belongs to one recording, but {len(paths)} are given")
        if args.model or args.protocol or args.fusion or args.rate_hz:
            raise InputError("--poses runs no model; drop --model, --protocol, --fusion and --rate")
        return score_poses(paths[0], args.poses, settings=settings, **options)
    protocol = args.protocol or "stream"
    if protocol != "stream" and args.mask_hot_pixels is None:
        settings = replace(settings, mask_hot_pixels=False)  # the authors mask none
    return score_model(
        paths,
        settings,
        protocol,
        args.fusion or (),
        lambda recording: with_progress(recording, recording.path.name),
        **options,
    )


def _recordings(args: argparse.Namespace) -> list[Path]:
    if args.split and not any(map(is_data_set, args.data)):
        raise InputError(f"--split is for a data set, but {args.data[0]} has no {args.split}.txt")
    paths: list[Path] = []
    for path in args.data:
        if not path.exists():
            raise InputError(f"{path} does not exist")
        paths += read_split(path, args.split or "test") if is_data_set(path) else [path]
    return paths
