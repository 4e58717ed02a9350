"""Measure a model's error when one of the simulator's ranges is pushed beyond its training range.

Every row films the same wearers and rooms, and tracks them at 50 Hz with and without the flicker
filter. Every step counts, whatever its status.
"""

import argparse
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context

import numpy as np

from e3dpsm_ros.evaluation.metrics import joint_errors
from e3dpsm_ros.simulation.film import film
from e3dpsm_ros.simulation.performance import MotionLibrary
from e3dpsm_ros.simulation.ranges import Ranges
from e3dpsm_ros.simulation.reel import COARSE_SCALE, scaled_camera
from e3dpsm_ros.simulation.scene import Recipe, sample_scene
from e3dpsm_ros.simulation.stage import RENDER_NS, RENDER_S
from e3dpsm_ros.simulation.textures import SPLITS
from e3dpsm_ros.tracking import TRUSTED, Tracker

PUSHED = {
    "as in training": Ranges(),
    "flicker 0.5-0.6 in every scene": Ranges(flicker=(0.5, 0.6), flicker_share=1),
    "threshold 0.07-0.1": Ranges(threshold=(0.07, 0.1)),
    "threshold 0.5-0.6": Ranges(threshold=(0.5, 0.6)),
    "noise 2-4 Hz": Ranges(noise_hz=(2, 4)),
    "mount 21-24 cm ahead": Ranges(mount_ahead_m=(0.21, 0.24)),
    "mount 13-16 cm above": Ranges(mount_above_m=(0.13, 0.16)),
    "mount pitch 12-18 degrees": Ranges(mount_pitch_deg=(12, 18)),
    "mount pitch -12 to -18 degrees": Ranges(mount_pitch_deg=(-18, -12)),
}


def score_scene(args: argparse.Namespace, ranges: Ranges, index: int) -> np.ndarray:
    """The error and the trusted share of one scene: with the filter, and then without."""
    rng = np.random.default_rng([0, SPLITS.index(args.split), index])
    scale = COARSE_SCALE if args.coarse else 1.0
    lens, ranges = scaled_camera(scale, ranges)
    recipe = Recipe(round(args.seconds / RENDER_S) + 1, args.split, ranges=ranges, blur_px=scale)
    scene = sample_scene(rng, MotionLibrary([args.motion]), recipe)
    runs = {
        Tracker(lens.size, lens, model=args.model, rate_hz=50, filter_flicker=filtered): []
        for filtered in (True, False)
    }
    for exposure in film(scene, lens, args.split):
        for tracker, steps in runs.items():
            for pose in tracker.push(exposure.events):
                error = joint_errors(pose.joints, scene.joints[pose.t_ns // RENDER_NS]).mean()
                steps.append((error, pose.status in TRUSTED))
    return np.hstack([np.mean(steps, axis=0) for steps in runs.values()])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("motion", help="a folder of motion files")
    parser.add_argument("--split", default="test")
    parser.add_argument("--model", default="lite")
    parser.add_argument("--scenes", type=int, default=24, help="how many")
    parser.add_argument("--seconds", type=float, default=2, help="of each scene")
    parser.add_argument("--coarse", action="store_true", help="film at 256x192, which is faster")
    parser.add_argument("--rows", type=int, help="how many, from the top (default: all)")
    parser.add_argument("--jobs", type=int, help="processes (default: one for each core)")
    args = parser.parse_args()

    row = "{}: {:.1f} mm, {:.1%} trusted; without the flicker filter {:.1f} mm, {:.1%}"
    with ProcessPoolExecutor(args.jobs, get_context("spawn")) as pool:
        for name, ranges in list(PUSHED.items())[: args.rows]:
            scores = pool.map(partial(score_scene, args, ranges), range(args.scenes))
            print(row.format(name, *np.mean(list(scores), axis=0)), flush=True)


if __name__ == "__main__":
    main()
