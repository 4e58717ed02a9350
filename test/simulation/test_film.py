"""The renderer, the sensor and the labels together."""

from dataclasses import replace

import numpy as np
import pytest
import torch

from e3dpsm_ros.camera import EE3D
from e3dpsm_ros.events.surface import scaled_cells
from e3dpsm_ros.events.windows import RateWindows
from e3dpsm_ros.simulation.film import film
from e3dpsm_ros.simulation.performance import MotionLibrary
from e3dpsm_ros.simulation.ranges import Ranges
from e3dpsm_ros.simulation.reel import ReelPlan, film_surfaces, make_reel
from e3dpsm_ros.simulation.scene import ABSENT, STILL, WEARER, Recipe, sample_scene
from e3dpsm_ros.simulation.stage import FIRST_MATERIAL, RENDER_NS
from e3dpsm_ros.skeleton import INDEX
from e3dpsm_ros.training.scene_buffer import SceneBuffer

QUIET = Ranges(noise_hz=(1e-6, 1e-6), flicker_share=0, bystander_share=0)


@pytest.fixture(scope="module")
def library(shared):
    return MotionLibrary([shared / "motion/val"])


def scene_of(library, seed, renders=6, **recipe):
    return sample_scene(np.random.default_rng(seed), library, Recipe(renders, "val", **recipe))


@pytest.mark.parametrize("seed", range(4))
def test_labels_lie_on_the_rendered_body(library, seed):
    """In a frozen scene, light up the wearer alone: events must cover the labels, and not all."""
    scene = scene_of(library, seed, 2, ranges=QUIET, pause=(0, 1))
    stage = scene.stage
    stage.views["body_light"], stage.views["glare"] = (1, 50), 0
    stage.world["brim_cosine"], stage.world["rim_cosine"] = 2, -1
    stage.sensor["displaced_share"], stage.sensor["lag"] = 0, 0
    stage.paints["albedo"][FIRST_MATERIAL:], stage.boxes["high"] = 0.9, stage.boxes["low"]
    events = list(film(scene, EE3D, "val"))[1].events
    lit = np.zeros((480, 640), bool)
    lit[events.y, events.x] = True
    pixels = np.rint(EE3D.project(scene.joints[1])).astype(int)
    assert all(lit[y - 2 : y + 3, x - 2 : x + 3].any() for x, y in pixels if y < 478)
    assert 0.03 < lit.mean() < 0.45


def test_the_wearer_is_below_the_camera_with_the_right_side_on_the_right(library):
    joints = np.mean([scene_of(library, seed).joints[0] for seed in range(20)], axis=0)
    assert joints[INDEX["right_shoulder"], 0] > 0.1 > -0.1 > joints[INDEX["left_shoulder"], 0]
    assert joints[INDEX["head"]] == pytest.approx((0, 0.165, 0.085), abs=0.03)
    assert joints[INDEX["left_ankle"], 2] > 1.1


def test_events_are_ordered_seeded_and_on_the_sensor(library):
    first, again = (list(film(scene_of(library, 1), EE3D, "val")) for _ in range(2))
    assert len(first[0].events) == 0
    assert sum(len(exposure.events) for exposure in first) > 1000
    for exposure, twin in zip(first[1:], again[1:], strict=True):
        events, end = exposure.events, exposure.index * RENDER_NS
        assert (np.diff(events.t_ns, prepend=end - RENDER_NS, append=end - 1) >= 0).all()
        assert len(events.within(640, 480)) == len(events)
        assert np.array_equal(events.x, twin.events.x)


def test_a_still_wearer_makes_no_events(library):
    scene = scene_of(library, 2, ranges=QUIET, pause=(0, 1))
    scene.stage.sensor["hot_share"] = scene.stage.sensor["noise"] = 0
    assert sum(len(exposure.events) for exposure in film(scene, EE3D, "val")) == 0
    assert (scene.view == STILL).all()


@pytest.mark.parametrize(
    ("placement", "view"),
    [("worn", WEARER), ("carried", ABSENT), ("turned", ABSENT), ("fixed", STILL)],
)
def test_only_a_worn_camera_is_labelled_as_seeing_a_wearer(library, placement, view):
    scene = scene_of(library, 3, 250, placement=placement)
    assert np.median(scene.view) == view
    assert scene.worn == (placement == "worn")


@pytest.mark.parametrize("seed", range(4))
def test_removed_headset_is_labelled_only_on_the_head(library, seed):
    scene = scene_of(library, seed, 750, placement="removed")
    on_head = scene.joints[:, INDEX["head"]][scene.labelled]
    assert scene.labelled[0] != scene.labelled[-1]
    assert np.ptp(on_head, axis=0).max() < 0.15
    assert WEARER not in scene.view[~scene.labelled]
    assert ABSENT in scene.view[~scene.labelled]


def test_only_the_reaching_arm_is_labelled_as_moving(library):
    scene = scene_of(library, 0, 750, one_arm=(0.5, 1))
    moving = np.flatnonzero((scene.joint_motion[300:] == 1).any(axis=0)).tolist()
    assert moving in ([3, 4], [6, 7])
    assert (scene.joint_motion[20] == 1).all()
    assert WEARER in scene.view[300:]


def test_training_surfaces_are_the_trackers(library):
    scene = scene_of(library, 4, 12)
    windows = RateWindows(scaled_cells(EE3D.size), 50, 40.0)
    live = [
        np.rint(255 * window.surface)
        for exposure in film(scene, EE3D, "val")
        for window in windows.push(exposure.events)
    ]
    assert np.count_nonzero(live) > 1000
    assert np.array_equal(film_surfaces(scene, EE3D, "val", [5, 10], 40.0), live)


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs an NVIDIA GPU")
def test_a_gpu_films_what_the_cpu_does(shared):
    plan = ReelPlan((str(shared / "motion/val"),), "train", 4, 3, 40.0)
    for plan_ in (plan, replace(plan, coarse_share=1)):
        buffer = SceneBuffer(plan_, 1, torch.device("cuda"))
        buffer.store_batch(0, make_reel(plan_, 0, filmed=False))
        gpu, cpu = buffer.surfaces.cpu().numpy(), make_reel(plan_, 0, filmed=True).surfaces
        lit = (gpu > 0) | (cpu > 0)
        assert lit.mean() > 0.01
        assert (np.abs(gpu.astype(int) - cpu)[lit] <= 1).mean() > 0.99
