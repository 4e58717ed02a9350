"""Turn a recording into poses, and on request into an animation."""

import argparse
import sys
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import asdict, replace
from pathlib import Path

import numpy as np

from e3dpsm_ros.cli.output_options import add_overwrite_option
from e3dpsm_ros.cli.recording_options import add_recording_arguments, with_progress
from e3dpsm_ros.cli.tracker_options import TrackingInput, add_tracker_options, open_input
from e3dpsm_ros.drawing.animation import Animation
from e3dpsm_ros.errors import InputError
from e3dpsm_ros.output import atomic_output
from e3dpsm_ros.tracking import Pose, PoseTable, Status, Tracker, write_poses
from e3dpsm_ros.tracking.pose_file import is_pose_file, require_pose_suffix


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("-o", "--output", type=Path, metavar="FILE", help="poses, as .npz or .csv")
    parser.add_argument(
        "--video",
        type=Path,
        metavar="FILE",
        help="the events beside the skeleton, as .gif or, with ffmpeg, as .mp4, .mkv or .webm",
    )
    add_overwrite_option(parser)
    add_recording_arguments(parser)
    add_tracker_options(parser)


def run(args: argparse.Namespace) -> None:
    if args.output:
        require_pose_suffix(args.output)
    elif not args.video:
        raise InputError("there is nothing to write; give -o poses.npz or --video poses.gif")
    given = open_input(args, with_labels=bool(args.video))
    tracker = Tracker.for_recording(given.recording, given.settings)
    # Both outputs are opened first, so that a bad name is refused before the long work.
    with ExitStack() as outputs:
        output = args.output and outputs.enter_context(
            atomic_output(
                args.output, given.files, overwrite=args.overwrite, is_own_result=is_pose_file
            )
        )
        video = args.video and outputs.enter_context(
            Animation(args.video, given.files, overwrite=args.overwrite)
        )
        poses = PoseTable.collect(_track(tracker, given, video))
        if output:
            write_poses(output, poses, asdict(tracker.settings))
    _report(poses, tracker)
    print("Wrote", " and ".join(str(path) for path in (args.output, args.video) if path))


def _track(tracker: Tracker, given: TrackingInput, video: Animation | None) -> Iterator[Pose]:
    to_model = tracker.remap.to_model
    for batch in with_progress(given.recording, "Tracking"):
        for pose in tracker.steps(batch):
            if video:
                label = given.truth and given.truth.at(np.array([pose.t_ns]))
                truth = to_model(label.joints[0]) if label else None
                video.add(tracker.surface, replace(pose, joints=to_model(pose.joints)), truth)
            yield pose


def _report(poses: PoseTable, tracker: Tracker) -> None:
    counts = np.bincount(poses.status, minlength=len(Status))
    shares = [
        f"{counts[status] / len(poses):.0%} {status.name}" for status in Status if counts[status]
    ]
    pace = (
        f"at {tracker.settings.rate_hz:g} Hz" if tracker.model.windows == "rate" else "in packets"
    )
    print(f"{len(poses):,} poses {pace}: {', '.join(shares) or 'none'}")
    print(f"Model: {tracker.settings.model}")
    print(f"Device: {tracker.backend.description}")
    if faults := tracker.counters.faults():
        print(f"Faults: {faults}", file=sys.stderr)
    if not len(poses):
        print("The recording ends before its first window does.", file=sys.stderr)
    elif not counts[Status.TRACKING]:
        print(f"No pose can be trusted: {tracker.reason}.", file=sys.stderr)
