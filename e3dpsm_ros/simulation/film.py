"""Film a scene on the CPU, as events."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numba
import numpy as np

from e3dpsm_ros.camera import Lens
from e3dpsm_ros.events.batch import EventBatch
from e3dpsm_ros.simulation import render
from e3dpsm_ros.simulation.lane_type import LANES
from e3dpsm_ros.simulation.lanes import anywhere, counting, first, load, store
from e3dpsm_ros.simulation.scene import Scene
from e3dpsm_ros.simulation.sensor import sense
from e3dpsm_ros.simulation.stage import POSED_VERTEX, RENDER_NS, RENDER_US, Stage, Studio
from e3dpsm_ros.simulation.studio import make_studio

FLESH_M = 0.16  # a joint counts as visible if no more than this lies in front of it
# Not cached on disk: Numba would not notice a change to the kernels, which are in other files.
_compiled: Any = numba.njit(fastmath=True, error_model="numpy")


@dataclass(frozen=True)
class Exposure:
    """The events up to one render, whose time is `index * RENDER_NS`."""

    index: int
    events: EventBatch
    visible: np.ndarray  # (16,) bool: in the image and not behind a body


@_compiled
def _rasterise(studio: Studio, stage: Stage, index: int, posed: Any, keys: Any, width: int) -> None:
    keys[:] = render.EMPTY
    height, stride = keys.shape
    for person in range(2):
        if not stage.world[0].people[person]:
            continue
        for vertex in range(posed.shape[1]):
            render.pose_vertex(studio, stage, 0, index, person, vertex, posed[person, vertex])
        for triangle in range(person * len(studio.faces), (person + 1) * len(studio.faces)):
            a, b, c = render.corners(studio, posed, triangle)
            left, top, columns, rows = render.triangle_bounds(a, b, c, width, height)
            for start in range(left & -LANES, left + columns if columns else 0, LANES):
                for y in range(top, top + rows):
                    key = render.depth_key(a, b, c, triangle, counting(start), y)
                    store(keys, y * stride + start, min(load(keys, y * stride + start), key))


@_compiled
def _expose(
    studio: Studio, stage: Stage, index: int, posed: Any, keys: Any, sensor: Any, events: Any
) -> int:
    """Advance the `sensor`; fill `events` with microseconds, x, y and polarity; count them."""
    total, rays, (width, levels, references) = 0, studio.rays, sensor
    height, stride = keys.shape
    for y in range(height):
        for start in range(0, stride, LANES):
            x, at = counting(start), y * stride + start
            ray = load(rays, at), load(rays, at + keys.size), load(rays, at + 2 * keys.size)
            light = render.brightness(studio, stage, 0, index, posed, load(keys, at), (x, y, ray))
            level, reference, count, earliest, latest, row = sense(
                stage.sensor[0], x, y, index, light, load(levels, at), load(references, at)
            )
            store(levels, at, level)
            store(references, at, reference)
            left = (count != 0) & (x < width)
            while anywhere(left):
                column, number = first(x, left), first(count, left)
                last, span = first(latest, left), first(latest - earliest, left)
                for earlier in range(abs(number)):
                    share = last - span * earlier / max(abs(number) - 1, 1)
                    events[0, total] = share * (RENDER_US - 1)
                    events[1, total], events[2, total] = column, min(first(row, left), height - 1)
                    events[3, total] = number > 0
                    total += 1
                left &= x != column
    return total


def film(scene: Scene, lens: Lens, split: str) -> Iterator[Exposure]:
    """The scene's events, render by render. Time starts at zero, where there are none."""
    studio = make_studio(lens, split)
    stage = Stage(*(array[None] for array in scene.stage))
    posed = np.zeros((2, stage.vertices.shape[-1]), POSED_VERTEX)
    keys = np.empty(studio.rays.shape[1:], np.int32)
    sensor = lens.width, *np.zeros((2, *keys.shape), np.float32)
    events = np.empty((4, keys.size * int(scene.stage.sensor["most_events"])), np.uint16)
    pixels = lens.project(scene.joints)
    inside, distance = lens.contains(pixels), np.linalg.norm(scene.joints, axis=-1)
    columns, rows = np.rint(np.where(inside[..., None], pixels, 0)).astype(int).transpose(2, 0, 1)
    for index in range(len(scene.joints)):
        _rasterise(studio, stage, index, posed, keys, lens.width)
        total = _expose(studio, stage, index, posed, keys, sensor, events)
        micros, x, y, polarity = events.take(np.argsort(events[0, :total], kind="stable"), axis=1)
        t_ns = (index - 1) * RENDER_NS + micros.astype(np.int64) * 1000
        depth_steps = keys[rows[index], columns[index]] >> render.TRIANGLE_BITS
        unhidden = depth_steps / render.DEPTH_STEPS_PER_M > distance[index] - FLESH_M
        batch = EventBatch(t_ns, x, y, polarity.astype(np.uint8))
        yield Exposure(index, batch, inside[index] & unhidden)
