"""Write any recording as a ROS 2 bag for `ros2 bag play`, with its lens and its ground truth."""

import argparse
import sys
from pathlib import Path

from e3dpsm_ros.camera import load_calibration
from e3dpsm_ros.cli.output_options import add_overwrite_option
from e3dpsm_ros.cli.recording_options import add_recording_arguments, with_progress
from e3dpsm_ros.cli.tracker_options import open_input
from e3dpsm_ros.datasets import LabelledBagWriter
from e3dpsm_ros.events.bag_writer import EVENTS_TOPIC, BagWriter
from e3dpsm_ros.events.encodings import ENCODERS


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_recording_arguments(parser)
    parser.add_argument(
        "-o", "--output", type=Path, required=True, help="a new folder, or a file ending in .mcap"
    )
    add_overwrite_option(parser)
    parser.add_argument(
        "--calibration",
        help="a calibration file or ee3d, to store as camera_info (default: the recording's own)",
    )
    parser.add_argument(
        "--encoding",
        choices=ENCODERS,
        default="mono",
        help="mono (the default) holds any events; the others are smaller, for whole microseconds",
    )


def run(args: argparse.Namespace) -> None:
    given = open_input(args, with_labels=True)
    recording, camera, truth = given.recording, given.settings, given.truth
    calibration = camera.calibration or recording.implied_calibration
    info = load_calibration(calibration).camera_info() if calibration else recording.camera_info

    settings = (args.output, recording.size, info, args.encoding)
    batches = with_progress(recording, "Converting")
    writer: BagWriter
    if truth is None:
        with BagWriter(*settings, inputs=given.files, overwrite=args.overwrite) as writer:
            for batch in batches:
                writer.write(batch)
    else:
        with LabelledBagWriter(*settings, inputs=given.files, overwrite=args.overwrite) as writer:
            writer.write_recording(batches, truth)
    events = f"{writer.event_count:,} events on {EVENTS_TOPIC}"
    labels = "" if truth is None else f" and {truth.labelled.sum():,} labels"
    print(f"Wrote the ROS 2 bag {args.output}: {events}{labels}")
    if info is None:
        print("The bag has no camera_info; --calibration would add it.", file=sys.stderr)
    if camera.orientation != "up" or camera.mirrored:
        mount = f"--orientation {camera.orientation}" + " --mirrored" * camera.mirrored
        print(f"A bag does not say how its camera is mounted; use {mount}.", file=sys.stderr)
