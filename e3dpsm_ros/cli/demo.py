"""Replay the bundled recording, which is simulated, into the real ROS 2 node, and score it."""

import argparse
from dataclasses import replace
from pathlib import Path

import numpy as np

from e3dpsm_ros.cli.output_options import add_overwrite_option
from e3dpsm_ros.cli.tracker_options import add_tracker_options, tracker_settings
from e3dpsm_ros.datasets import LabelledRecording, open_labelled
from e3dpsm_ros.drawing.animation import Animation
from e3dpsm_ros.errors import InputError
from e3dpsm_ros.evaluation import score_poses
from e3dpsm_ros.recordings import DEMO_RECORDING
from e3dpsm_ros.ros.replay.middleware import select_middleware
from e3dpsm_ros.tracking import Pose, Status, Tracker, TrackerSettings


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "-o",
        "--output",
        type=Path,
        default=Path("runs/demo.gif"),
        metavar="FILE",
        help="the animation to write (default: %(default)s)",
    )
    add_overwrite_option(parser)
    add_tracker_options(parser, only=("model", "rate_hz", "device"))


def run(args: argparse.Namespace) -> None:
    select_middleware()
    from e3dpsm_ros.ros.replay.demo import replay_recording

    settings, labelled = tracker_settings(args), open_labelled(DEMO_RECORDING)
    with Animation(args.output, title="simulated events", overwrite=args.overwrite) as animation:
        poses, played = replay_recording(labelled.recording, settings)
        tracked = sum(pose.status == Status.TRACKING for pose in poses)
        if not tracked:
            raise InputError(f"the node never tracked the wearer in {len(poses)} poses")
        model = played.diagnostics["model"]
        _draw(animation, labelled, poses, replace(settings, model=model))

    error_mm = score_poses(DEMO_RECORDING, poses).summary["overall"]["mpjpe_mm"]
    median_ms, p99_ms = np.percentile(played.latency_ms, [50, 99])
    events, back_end = int(played.diagnostics["events_received"]), played.diagnostics["back_end"]
    print(f"pose_node tracked {events:,} simulated events in {played.seconds:.1f} s, on {back_end}")
    print(f"model      {model}: {played.diagnostics['model_reason']}")
    print(f"error      {error_mm:.1f} mm (mean per joint, against the simulator's truth)")
    print(f"rate       {played.pose_rate_hz:.1f} Hz, {tracked / len(poses):.0%} of it TRACKING")
    print(f"latency    {median_ms:.1f} ms median, {p99_ms:.1f} ms at the 99th percentile")
    print(f"lost       {played.messages_missed} of {played.messages} messages")
    print(f"animation  {args.output}")


def _draw(
    animation: Animation, labelled: LabelledRecording, poses: list[Pose], settings: TrackerSettings
) -> None:
    """The node's poses, over time surfaces that are cut again here."""
    truth = labelled.truth.at(np.array([pose.t_ns for pose in poses])).joints
    by_time = {pose.t_ns: (pose, joints) for pose, joints in zip(poses, truth, strict=True)}
    stream = Tracker.for_recording(labelled.recording, settings).stream
    for batch in labelled.recording:
        for window in stream.push(batch):
            if window.t_ns in by_time:
                animation.add(window.surface, *by_time[window.t_ns])
