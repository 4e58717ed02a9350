"""Resume a paused `ros2 bag play`, and score pose_node on it. evaluate.launch.py runs this."""

import argparse
from pathlib import Path

import numpy as np

from e3dpsm_ros.cli.evaluate import print_report
from e3dpsm_ros.cli.output_options import add_overwrite_option
from e3dpsm_ros.datasets import open_labelled
from e3dpsm_ros.errors import InputError
from e3dpsm_ros.evaluation import Report, score_poses


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("bag", type=Path, help="the bag that will be played, with its ground truth")
    parser.add_argument("--topic", required=True, help="its events")
    parser.add_argument("--node", default="/pose_node", help="the node's full name")
    parser.add_argument("-o", "--output", type=Path, help="a directory for the report")
    add_overwrite_option(parser)


def run(args: argparse.Namespace) -> None:
    # Whatever is wrong with the bag or the output should show before the replay, not after it.
    open_labelled(args.bag, topic=args.topic)
    print_report(lambda: _score(args), args.output, args.overwrite)


def _score(args: argparse.Namespace) -> Report:
    from e3dpsm_ros.ros.replay.listen import listen_to_replay

    poses, age_ms, diagnostics, camera = listen_to_replay(args.node, args.topic)
    if not poses:
        raise InputError(f"{args.node} gave no pose; its log says why")

    median_ms, p99_ms = np.percentile(age_ms, [50, 99]).round(1).tolist()
    replay = {
        "latency, median (ms)": median_ms,
        "latency, 99th percentile (ms)": p99_ms,
        "poses": len(poses),
        **{
            name.replace("_", " "): int(diagnostics[name])
            for name in ("messages", "messages_lost", "messages_dropped", "messages_malformed")
        },
        "model": diagnostics["model"],
        "back end": diagnostics["back_end"],
    }
    return score_poses(args.bag, poses, replay=replay, settings=camera, topic=args.topic)
