from collections import Counter

import numpy as np
import pytest

from e3dpsm_ros.errors import InputError
from e3dpsm_ros.simulation import rig
from e3dpsm_ros.simulation.body import sample_body
from e3dpsm_ros.simulation.clothes import HAIR, SHOES, SKIN, TOP, TROUSERS
from e3dpsm_ros.simulation.figure import load_figure


@pytest.fixture(scope="module")
def bodies():
    rng = np.random.default_rng(0)
    return [sample_body(rng, "train") for _ in range(400)]


def test_the_mesh_is_one_closed_surface_that_faces_outwards(bodies):
    body = bodies[0]
    edges = Counter(zip(body.faces.ravel(), np.roll(body.faces, 1, 1).ravel(), strict=True))
    assert set(edges.values()) == {1}
    assert all((b, a) in edges for a, b in edges)
    assert len(body.vertices) - len(edges) // 2 + len(body.faces) == 2
    assert len(body.faces) <= 6000
    for body in bodies[:20]:
        assert 0.035 < np.linalg.det(body.vertices[body.faces]).sum() / 6 < 0.3
        assert body.normals[body.vertices[:, 1].argmax(), 1] > 0.5


def test_arrays_are_ready_for_a_renderer(bodies):
    for body in bodies:
        assert body.vertices.dtype == body.normals.dtype == body.bone_weight.dtype == np.float32
        assert body.faces.dtype == body.bone_index.dtype == body.material.dtype == np.int32
        assert body.faces is bodies[0].faces
        np.testing.assert_allclose(np.linalg.norm(body.normals, axis=1), 1, atol=1e-3)
        assert body.vertices[:, 1].min() == pytest.approx(0, abs=0.003)
    np.testing.assert_allclose(bodies[0].bone_weight.sum(1), 1, atol=1e-6)


def test_people_differ_as_adults_do(bodies):
    heights = [body.vertices[:, 1].max() for body in bodies]
    assert 1.4 < min(heights) < 1.58
    assert 1.9 < max(heights) < 2.1
    assert np.ptp([body.waist_m for body in bodies]) > 0.07
    assert np.std([body.arm_m / body.leg_m for body in bodies]) > 0.015


def test_clothes_vary_and_stay_where_they_belong(bodies):
    figure = load_figure()
    materials = np.array([body.material for body in bodies])
    fingertip = materials[:, np.abs(figure.points[:, 0]).argmax()]
    assert set(fingertip) == {SKIN, SHOES}  # a held object takes the material of the shoes
    assert 0.04 < np.mean(fingertip == SHOES) < 0.13
    assert (materials[:, figure.points[:, 1].argmax()] == HAIR).all()
    assert set(materials[:, figure.points[:, 1].argmin()]) == {SKIN, SHOES}
    assert set(materials[:, np.abs(figure.along_arm - 1.3).argmin()]) == {SKIN, TOP}
    assert {SKIN, TROUSERS} <= set(materials[:, np.abs(figure.level - 1.25).argmin()])


def test_hands_range_from_open_to_a_fist(bodies):
    hand = load_figure().hands[0]
    reach = [
        np.linalg.norm(body.vertices[hand] - body.joints[rig.HAND[0]], axis=1).max() / body.arm_m
        for body in bodies
    ]
    assert min(reach) < 0.28
    assert max(reach) > 0.37


def test_no_head_encloses_a_camera_in_front_of_the_brow(bodies):
    for body in bodies:
        _, above, ahead = (body.vertices - body.joints[rig.HEAD]).T
        assert ahead[above > 0.021].max() < 0.11


@pytest.mark.parametrize("split", ["train", "val", "test"])
def test_a_split_uses_only_its_own_shapes(split, monkeypatch):
    figure = load_figure()
    others = (figure.split != split)[:, None, None]
    monkeypatch.setattr(figure, "shapes", np.where(others, np.float32("nan"), figure.shapes))
    rng = np.random.default_rng(1)
    assert all(np.isfinite(sample_body(rng, split).vertices).all() for _ in range(20))


def test_the_same_seed_gives_the_same_person():
    first, second = (sample_body(np.random.default_rng(5), "val") for _ in range(2))
    np.testing.assert_array_equal(first.vertices, second.vertices)


def test_an_unknown_split_is_named():
    with pytest.raises(InputError, match="'validation'; use train, val or test"):
        sample_body(np.random.default_rng(0), "validation")
