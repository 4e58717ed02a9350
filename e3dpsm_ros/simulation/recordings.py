"""Write simulated scenes as labelled recordings, in parallel, going on where a run stopped."""

import multiprocessing
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path

import numpy as np

from e3dpsm_ros.camera import EE3D, Lens
from e3dpsm_ros.datasets import EE3DWriter, LabelledBagWriter, write_splits
from e3dpsm_ros.errors import InputError
from e3dpsm_ros.events import EventBatch
from e3dpsm_ros.simulation.dataset_directory import (
    format_recording_name,
    prepare_directory,
    require_own_split_list,
)
from e3dpsm_ros.simulation.film import film
from e3dpsm_ros.simulation.performance import MotionLibrary
from e3dpsm_ros.simulation.scene import Recipe, Scene, sample_scene
from e3dpsm_ros.simulation.stage import RENDER_NS
from e3dpsm_ros.simulation.textures import SPLITS

START_NS = 1_000_000_000  # in ROS, a stamp of zero means "the latest"
EE3D_LABEL_RENDERS = 5  # that data set has 50 labels a second
# The simulator's world is Y up. REP-103 has x ahead, y to the left and z up.
WORLD_TO_REP103 = np.array([[0.0, 0.0, 1.0], [1.0, 0.0, 0.0], [0.0, 1.0, 0.0]])


@dataclass(frozen=True)
class Order:
    """What a series of recordings has in common."""

    motion: tuple[Path, ...]
    recipe: Recipe
    lens: Lens = EE3D
    seed: int = 0
    layout: str = "bag"
    compact: bool = False  # times in whole milliseconds, and the strongest compression


def _compact(events: EventBatch) -> EventBatch:
    """Each millisecond's events row by row, as a sensor reads them out, which halves their size."""
    t_ns = events.t_ns // 1_000_000 * 1_000_000
    order = np.lexsort((events.x, events.polarity, events.y, t_ns))
    return EventBatch(t_ns, events.x, events.y, events.polarity)[order]


def sample_recording_scene(order: Order, index: int) -> Scene:
    """Draw the scene of recording `index`, which does not depend on the lens or the layout."""
    rng = np.random.default_rng([order.seed, SPLITS.index(order.recipe.split), index, 1])
    return sample_scene(rng, MotionLibrary(order.motion), order.recipe)


def write_recording(order: Order, folder: Path, index: int) -> Path:
    """Render recording `index` into `folder`, unless it exists, and return its path."""
    recipe, lens = order.recipe, order.lens
    path = folder / format_recording_name(recipe.split, index)
    if path.exists():
        return path
    scene = sample_recording_scene(order, index)
    is_bag, level = order.layout == "bag", 19 if order.compact else 3
    with (
        LabelledBagWriter(
            path, lens.size, lens.camera_info(), "evt3", action=scene.action, level=level
        )
        if is_bag
        else EE3DWriter(path, lens.size, scene.action)
    ) as writer:
        for exposure in film(scene, lens, recipe.split):
            at = exposure.index
            events = _compact(exposure.events) if order.compact else exposure.events
            writer.write_events(
                EventBatch(events.t_ns + START_NS, events.x, events.y, events.polarity)
            )
            if is_bag or at % EE3D_LABEL_RENDERS == 0:
                writer.write_truth(
                    START_NS + at * RENDER_NS,
                    scene.joints[at] if scene.labelled[at] else None,
                    exposure.visible,
                    np.vstack([WORLD_TO_REP103 @ scene.camera[at], (0, 0, 0, 1)]),
                )
    return path


def write_recordings(
    order: Order, folder: Path, count: int, jobs: int, overwrite: bool = False
) -> Iterator[Path]:
    """Yield each of `count` recordings as it is finished. Those already there are kept.

    `overwrite` allows replacing a split list that names other recordings.
    """
    if order.layout == "ee3d" and (order.lens != EE3D or order.recipe.roll_deg):
        raise InputError("the EE3D layout implies the paper's upright camera; write bags instead")
    MotionLibrary(order.motion)  # to refuse bad motion before anything is written
    split, settings = order.recipe.split, asdict(order) | {"lens_model": type(order.lens).__name__}
    prepare_directory(folder, split, settings, overwrite)

    names, write = [], partial(write_recording, order, folder)
    with ExitStack() as stack:
        paths: Iterator[Path] = map(write, range(count))
        if (jobs := min(jobs, count)) > 1:
            pool = multiprocessing.get_context("spawn").Pool(jobs, _initialize_worker)
            task = partial(_unwinding_if_terminated, write)
            paths = stack.enter_context(pool).imap_unordered(task, range(count))
        for path in paths:
            names.append(path.name)
            yield path
    require_own_split_list(folder, split, overwrite)
    write_splits(folder, {split: sorted(names)})


def _initialize_worker() -> None:
    """Leave the terminal's signals to the parent process, and never outlive it."""
    for signal_number in (signal.SIGINT, signal.SIGHUP):
        signal.signal(signal_number, signal.SIG_IGN)
    threading.Thread(target=_terminate_with_parent, daemon=True).start()


def _terminate_with_parent() -> None:
    """A worker that survived a killed parent would write the same recordings as the retry."""
    parent = multiprocessing.parent_process()
    assert parent is not None
    parent.join()
    signal.raise_signal(signal.SIGTERM)


def _unwinding_if_terminated(write: Callable[[int], Path], index: int) -> Path:
    """Remove a half-written recording when the pool ends this worker.

    Between tasks the signal must simply kill: an exception in a worker's exit can leave a lock
    held, and the pool would wait for that worker for ever.
    """
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))
    try:
        return write(index)
    finally:
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
