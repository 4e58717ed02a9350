"""Simulated scenes on which score_status.py measures the status rules, cached as .npz files."""

import itertools
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from e3dpsm_ros.camera import EE3D
from e3dpsm_ros.events import EventBatch
from e3dpsm_ros.output import atomic_output
from e3dpsm_ros.simulation.film import film
from e3dpsm_ros.simulation.performance import MotionLibrary
from e3dpsm_ros.simulation.ranges import Ranges
from e3dpsm_ros.simulation.scene import Recipe, Scene, sample_scene
from e3dpsm_ros.simulation.stage import RENDER_S
from e3dpsm_ros.simulation.textures import SPLITS

STOP_S, REACH_S = 2.5, 4.0
MIN_REST_S = 1.0
MAX_EVENT_RATE_HZ = 20e6  # strong flicker can fire 100 million events a second
RECIPES = {
    # Ordinary motion until STOP_S, a standstill until REACH_S, and then one arm alone.
    "handover": Recipe(1626, one_arm=(STOP_S, REACH_S)),
    "flicker": Recipe(1251, pause=(STOP_S, 9), ranges=Ranges(flicker=(0.1, 0.5), flicker_share=1)),
    "removed": Recipe(1126, placement="removed"),
}


@dataclass(frozen=True)
class RenderedScene:
    """The events of a scene, and its labels for each render."""

    events: EventBatch
    joints: np.ndarray  # (R, 16, 3)
    camera: np.ndarray  # (R, 3, 4)


def find_rest_time(camera: np.ndarray) -> float:
    """Return the time in seconds from which `camera` (R, 3, 4) no longer moves."""
    moving = np.abs(camera - camera[-1]).max(axis=(1, 2)) > 1e-4
    return (np.flatnonzero(moving).max(initial=-1) + 1) * RENDER_S


def _is_usable(scene: Scene, split: str, case: str) -> bool:
    if case == "removed":
        rest_s = len(scene.camera) * RENDER_S - find_rest_time(scene.camera)
        if not scene.labelled[0] or rest_s < MIN_REST_S:
            return False
    first_frames = itertools.islice(film(scene, EE3D, split), 25)
    return sum(len(frame.events) for frame in first_frames) < MAX_EVENT_RATE_HZ * 25 * RENDER_S


def _sample_scene(motion: Path, split: str, case: str, index: int) -> Scene:
    """Draw until the events fit in memory, and a "removed" scene starts worn and ends at rest."""
    library, recipe = MotionLibrary([motion]), replace(RECIPES[case], split=split)
    seeds = ([SPLITS.index(split), list(RECIPES).index(case), index, n] for n in itertools.count())
    scenes = (sample_scene(np.random.default_rng(seed), library, recipe) for seed in seeds)
    return next(scene for scene in scenes if _is_usable(scene, split, case))


def load_scene(motion: Path, split: str, case: str, index: int, cache: Path) -> RenderedScene:
    """Read scene `index` of a `case` in RECIPES from `cache`, rendering it if it is missing."""
    path = cache / f"{split}_{case}_{index:03d}.npz"
    if not path.exists():
        scene = _sample_scene(motion, split, case, index)
        events = EventBatch.concatenate([frame.events for frame in film(scene, EE3D, split)])
        t_us = (events.t_ns // 1000).astype(np.uint32)
        arrays = {"t_us": t_us, "x": events.x, "y": events.y, "polarity": events.polarity}
        with atomic_output(path) as temporary_path:
            np.savez(temporary_path, joints=scene.joints, camera=scene.camera, **arrays)
    with np.load(path) as file:
        t_ns = file["t_us"].astype(np.int64) * 1000
        events = EventBatch(t_ns, file["x"], file["y"], file["polarity"])
        return RenderedScene(events, file["joints"], file["camera"])
