"""Film many scenes at once on a GPU, straight into time surfaces. Needs numba-cuda."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numba import cuda

from e3dpsm_ros.camera import Lens
from e3dpsm_ros.events.surface import NO_CELL, scaled_cells
from e3dpsm_ros.simulation import render
from e3dpsm_ros.simulation.sensor import sense
from e3dpsm_ros.simulation.stage import POSED_VERTEX, RENDER_US, Stage, Studio, f32
from e3dpsm_ros.simulation.studio import make_studio

MOST_RENDERS = 10  # between two surfaces
LANES = 16  # threads that share a triangle
BLOCK = 128
NEVER = -(2**30)
_launchable: Any = cuda.jit(fastmath=True)


@_launchable
def _pose(studio: Studio, stage: Stage, first: int, posed: Any) -> None:
    item, slot, scene = cuda.grid(1), cuda.blockIdx.y, cuda.blockIdx.z
    person = 1 if item >= posed.shape[3] else 0
    vertex = item - person * posed.shape[3]
    if vertex < posed.shape[3] and stage.world[scene].people[person]:
        out = posed[scene, slot, person, vertex]
        render.pose_vertex(studio, stage, scene, first + slot, person, vertex, out)


@_launchable
def _rasterise(studio: Studio, stage: Stage, posed: Any, keys: Any) -> None:
    item, slot, scene = cuda.grid(1), cuda.blockIdx.y, cuda.blockIdx.z
    triangle, count = item // LANES, len(studio.faces)
    if triangle >= 2 * count or not stage.world[scene].people[1 if triangle >= count else 0]:
        return
    a, b, c = render.corners(studio, posed[scene, slot], triangle)
    left, top, columns, rows = render.triangle_bounds(a, b, c, keys.shape[3], keys.shape[2])
    for place in range(item % LANES, columns * rows, LANES):
        row = np.uint32(place) // np.uint32(columns)
        x, y = left + place - row * columns, top + row
        key = render.depth_key(a, b, c, triangle, x, y)
        if key != render.EMPTY:
            cuda.atomic.min(keys, (scene, slot, y, x), key)


@_launchable
def _expose(
    studio: Studio, stage: Stage, first: int, count: int, posed: Any, keys: Any, pixels: Any
) -> None:
    """Advance each pixel through `count` renders; `pixels` is its state, its cell, and theirs."""
    (x, y), scene = cuda.grid(2), cuda.blockIdx.z
    state, cells, newest = pixels
    if x >= cells.shape[1] or y >= cells.shape[0]:
        return
    level, reference = state[scene, 0, y, x], state[scene, 1, y, x]
    pixel = (x, y, (studio.rays[0, y, x], studio.rays[1, y, x], studio.rays[2, y, x]))
    for slot in range(count):
        index, key = first + slot, keys[scene, slot, y, x]
        if key != render.EMPTY:
            keys[scene, slot, y, x] = render.EMPTY
        light = render.brightness(studio, stage, scene, index, posed[scene, slot], key, pixel)
        level, reference, events, _, last, row = sense(
            stage.sensor[scene], x, y, index, light, level, reference
        )
        if events != 0:
            micros = np.int32((index - 1) * RENDER_US + np.int32(last * f32(RENDER_US - 1)))
            cell = np.int32(cells[min(row, cells.shape[0] - 1), x])
            cuda.atomic.max(newest, (scene, NO_CELL + cell if events > 0 else cell + 0), micros)
    state[scene, 0, y, x], state[scene, 1, y, x] = level, reference


@_launchable
def _read(newest: Any, now_us: int, decay_us: int, frame: int, out: Any) -> None:
    cell, scene = cuda.grid(1), cuda.blockIdx.y
    left = f32(max(decay_us - (now_us - newest[scene, cell]), 0))
    out[scene, frame, cell] = np.uint8(f32(255) * left / f32(decay_us) + f32(0.5))
    if frame == out.shape[1] - 1:
        newest[scene, cell] = NEVER


def _blocks(threads: int, block: int = BLOCK) -> int:
    return -(-threads // block)


class CudaFilm:
    """Holds the GPU memory for filming `count` scenes together. Runs on the default stream."""

    def __init__(self, lens: Lens, split: str, count: int) -> None:
        studio = make_studio(lens, split)
        self._studio = Studio(*map(cuda.to_device, studio))
        image = (lens.height, lens.width)
        self._posed = cuda.device_array(
            (count, MOST_RENDERS, 2, len(studio.bone_index)), POSED_VERTEX
        )
        self._keys = cuda.to_device(np.full((count, MOST_RENDERS, *image), render.EMPTY, np.int32))
        self._pixels = (
            cuda.device_array((count, 2, *image), np.float32),
            cuda.to_device(scaled_cells(lens.size)[..., 0].copy()),
            cuda.to_device(np.full((count, 2 * NO_CELL), NEVER, np.int32)),
        )

    def surfaces(self, stage: Stage, ends: Sequence[int], decay_ms: float, out: Any) -> None:
        """Fill the uint8 GPU array `out` (scenes, T, cells) with the surfaces at renders `ends`."""
        stage, out = Stage(*map(cuda.to_device, stage)), cuda.as_cuda_array(out, sync=False)
        newest = self._pixels[2]
        self._advance(stage, 0, 1)
        for frame, (start, end) in enumerate(zip([0, *ends], ends, strict=False)):
            self._advance(stage, start + 1, end - start)
            _read[(_blocks(newest.shape[1]), len(newest)), BLOCK](
                newest, end * RENDER_US, round(decay_ms * 1000), frame, out
            )

    def _advance(self, stage: Stage, first: int, count: int) -> None:
        studio, posed, keys = self._studio, self._posed, self._keys
        scenes, _, height, width = keys.shape
        _pose[(_blocks(2 * posed.shape[3]), count, scenes), BLOCK](studio, stage, first, posed)
        lanes = 2 * len(studio.faces) * LANES
        _rasterise[(_blocks(lanes), count, scenes), BLOCK](studio, stage, posed, keys)
        _expose[(_blocks(width, 8), _blocks(height, 16), scenes), (8, 16)](
            studio, stage, first, count, posed, keys, self._pixels
        )
