"""Kernels give the same on lanes, as a CPU runs them, and on single values, as a GPU does."""

import math
from dataclasses import replace

import numba
import numpy as np
import pytest

from e3dpsm_ros.simulation import render
from e3dpsm_ros.simulation.film import film
from e3dpsm_ros.simulation.lane_type import LANES
from e3dpsm_ros.simulation.lanes import load, store
from e3dpsm_ros.simulation.ranges import Ranges
from e3dpsm_ros.simulation.reel import scaled_camera
from e3dpsm_ros.simulation.scene import Recipe, sample_scene
from e3dpsm_ros.simulation.sensor import sense
from e3dpsm_ros.simulation.stage import POSED_VERTEX, Stage
from e3dpsm_ros.simulation.studio import make_studio


@numba.njit
def logarithms(values, out):
    for start in range(0, len(values), LANES):
        store(out, start, math.log(load(values, start)))


def test_the_logarithm_is_exact_to_float32():
    values = np.exp(np.random.default_rng(0).uniform(-12, 12, 512 * LANES)).astype(np.float32)
    values[:4] = 1, 2, np.sqrt(2), np.sqrt(0.5)
    out = np.empty_like(values)
    logarithms(values, out)
    assert out == pytest.approx(np.log(values.astype(float)), rel=3e-7, abs=1e-7)


@numba.njit(error_model="numpy")
def pixel_by_pixel(studio, stage, index, posed, state, counts):
    height, width = counts.shape[1:]
    keys = np.full((height, width), render.EMPTY, np.int32)
    for person in np.flatnonzero(stage.world[0].people):
        for vertex in range(posed.shape[1]):
            render.pose_vertex(studio, stage, 0, index, person, vertex, posed[person, vertex])
        for triangle in range(person * len(studio.faces), (person + 1) * len(studio.faces)):
            a, b, c = render.corners(studio, posed, triangle)
            left, top, columns, rows = render.triangle_bounds(a, b, c, width, height)
            for y in range(top, top + rows):
                for x in range(left, left + columns):
                    keys[y, x] = min(keys[y, x], render.depth_key(a, b, c, triangle, x, y))
    for y, x in np.ndindex(height, width):
        pixel = x, y, (studio.rays[0, y, x], studio.rays[1, y, x], studio.rays[2, y, x])
        light = render.brightness(studio, stage, 0, index, posed, keys[y, x], pixel)
        state[0, y, x], state[1, y, x], count, _, _, row = sense(
            stage.sensor[0], x, y, index, light, state[0, y, x], state[1, y, x]
        )
        counts[int(count > 0), min(row, height - 1), x] += abs(count)


@pytest.mark.parametrize(("seed", "width"), [(0, 256), (1, 250), (2, 241), (3, 173)])
def test_lanes_film_what_single_pixels_do_at_any_width(seed, width):
    lens, ranges = scaled_camera(0.4, Ranges(bystander_share=1, flicker_share=0.5))
    lens = replace(lens, width=width)
    scene = sample_scene(np.random.default_rng(seed), None, Recipe(12, "val", ranges=ranges))
    studio, stage = make_studio(lens, "val"), Stage(*(array[None] for array in scene.stage))
    posed = np.zeros((2, stage.vertices.shape[-1]), POSED_VERTEX)
    state = np.zeros((2, lens.height, width), np.float32)
    single, lanes = np.zeros((2, *state.shape), int)
    for exposure in film(scene, lens, "val"):
        pixel_by_pixel(studio, stage, exposure.index, posed, state, single)
        np.add.at(lanes, (exposure.events.polarity, exposure.events.y, exposure.events.x), 1)
    assert single.sum() > 1000
    assert np.abs(lanes - single).sum() <= 0.002 * single.sum()
