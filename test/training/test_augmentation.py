"""Augmented surfaces, and the labels that must still match them."""

import numpy as np
import pytest
import torch
from scipy.spatial.transform import Rotation

from e3dpsm_ros.camera import EE3D
from e3dpsm_ros.events.surface import SHAPE
from e3dpsm_ros.simulation.scene import ABSENT, STILL, WEARER
from e3dpsm_ros.skeleton import INDEX
from e3dpsm_ros.training.augmentation import (
    AUGMENTATION,
    add_conditioning_errors,
    augment_labels,
    augment_surfaces,
    sample_augmentations,
)
from e3dpsm_ros.training.scene_buffer import LABELS

LEFT_WRIST, RIGHT_WRIST = INDEX["left_wrist"], INDEX["right_wrist"]
NO_SCENES = np.zeros(0, int)


def make_records(count=1, **values):
    records = np.zeros(count, AUGMENTATION)
    for name, value in values.items():
        records[name] = value
    return records


def sample_geometry(seed, count):
    sampled = sample_augmentations(np.random.default_rng(seed), count, NO_SCENES)
    return make_records(count, mirror=sampled["mirror"], rotation_deg=sampled["rotation_deg"])


def apply_to_surfaces(surfaces, records, overlays=None):
    result = torch.tensor(surfaces)
    frames = np.tile(np.arange(surfaces.shape[1]), (len(surfaces), 1))
    augment_surfaces(result, records, frames, overlays, torch.Generator().manual_seed(0))
    return result.numpy()


def apply_to_labels(labels, records):
    return augment_labels(labels, records, np.full(labels.shape, ABSENT))


def make_surfaces(value=0, count=1):
    return np.full((count, 2, *SHAPE), value, np.uint8)


def project_to_cells(points):
    return (EE3D.project(points) + 0.5) * 0.4 - 0.5


def unproject_cells(cells):
    return EE3D.unproject((np.asarray(cells) + 0.5) / 0.4 - 0.5)


@pytest.mark.parametrize("seed", range(3))
def test_joint_and_gravity_stay_on_their_events_under_mirroring_and_rotation(seed):
    count, rng = 60, np.random.default_rng(seed)
    records = sample_geometry(seed, count)
    cells = rng.integers((95, 65), (160, 130), (count, 2, 2))  # of a wrist and of the nadir
    surfaces, labels = make_surfaces(count=count), np.zeros((count, 2), LABELS)
    for row, polarity in np.ndindex(count, 2):
        x, y = cells[row, polarity]
        surfaces[row, :, polarity, y - 2 : y + 3, x - 2 : x + 3] = 255
    labels["joints"][:, :, RIGHT_WRIST] = 0.6 * unproject_cells(cells[:, :1])
    labels["joint_motion"][..., RIGHT_WRIST] = 1
    labels["conditioning"][..., :3] = unproject_cells(cells[:, 1:])

    surfaces, labels = apply_to_surfaces(surfaces, records), apply_to_labels(labels, records)[:, 1]
    wrist = np.where(records["mirror"], LEFT_WRIST, RIGHT_WRIST)
    points = np.stack([labels["joints"][np.arange(count), wrist], labels["conditioning"][:, :3]], 1)
    centroids = [[np.argwhere(plane).mean(0)[::-1] for plane in clip[1]] for clip in surfaces]
    assert np.abs(centroids - cells).max() > 20
    assert np.abs(project_to_cells(points) - centroids).max() < 0.7
    np.testing.assert_allclose(np.linalg.norm(points[:, 0], axis=-1), 0.6, atol=1e-5)
    np.testing.assert_array_equal(labels["joint_motion"].argmax(-1), wrist)


def test_mirroring_loses_no_cell_and_moves_no_label_off_its_cell():
    surfaces, labels = make_surfaces(), np.zeros((1, 2), LABELS)
    surfaces[..., 60:130, 90:170] = np.random.default_rng(0).integers(256, size=(70, 80))
    labels["joints"][..., RIGHT_WRIST, :] = unproject_cells((140, 100))
    records = make_records(mirror=True)
    np.testing.assert_array_equal(
        apply_to_surfaces(surfaces, records)[..., 1:], surfaces[..., :0:-1]
    )
    mirrored = apply_to_labels(labels, records)["joints"][0, 0, LEFT_WRIST]
    assert project_to_cells(mirrored) == pytest.approx((116, 100), abs=0.05)


@pytest.mark.parametrize("seed", range(3))
def test_angular_velocity_still_predicts_how_fixed_directions_move(seed):
    count, dt_s, rng = 200, 0.02, np.random.default_rng(seed)
    angular_velocity, directions = rng.normal(0, 2, (count, 3)), rng.normal(size=(count, 3))

    def advance(vectors, rates):
        return Rotation.from_rotvec(-dt_s * rates).apply(vectors.copy())

    labels = np.zeros((count, 2), LABELS)
    labels["conditioning"][..., 3:6] = angular_velocity[:, None]
    labels["conditioning"][..., :3] = np.stack(
        [directions, advance(directions, angular_velocity)], 1
    )
    labels["conditioning"][..., 6] = 1.8
    conditioning = apply_to_labels(labels, sample_geometry(seed, count))["conditioning"]
    predicted = advance(conditioning[:, 0, :3], conditioning[:, 1, 3:6])
    np.testing.assert_allclose(predicted, conditioning[:, 1, :3], atol=1e-5)
    assert np.abs(conditioning[:, 0, :3] - directions).max() > 1
    assert (conditioning[..., 6] == np.float32(1.8)).all()


@pytest.mark.parametrize(
    ("values", "has_wearer", "expected_view", "expected_labelled"),
    [
        ({"wrong_orientation": True}, True, ABSENT, False),
        ({"clutter": True}, True, WEARER, True),
        ({"clutter": True, "hide_scene": True}, True, ABSENT, False),
        ({"clutter": True, "hide_scene": True, "static": True}, True, STILL, False),
        ({"overlay": True}, True, WEARER, True),
        ({"overlay": True}, False, ABSENT, False),
        ({"overlay": True, "static": True}, False, STILL, False),
    ],
)
def test_view_follows_what_remains_visible(values, has_wearer, expected_view, expected_labelled):
    labels = np.zeros((1, 1), LABELS)
    labels["labelled"], labels["view"] = has_wearer, WEARER if has_wearer else STILL
    (label,) = apply_to_labels(labels, make_records(**values))[0]
    assert (label["view"], label["labelled"]) == (expected_view, expected_labelled)


def test_only_the_selected_row_changes():
    rng = np.random.default_rng(0)
    surfaces = make_surfaces(count=3)
    surfaces[:] = rng.integers(256, size=surfaces.shape) * (rng.random(surfaces.shape) < 0.1)
    sampled = sample_augmentations(rng, 500, np.arange(3))
    shared_fields = ["wave", "occluder_centre", "occluder_axes", "clutter_parameters"]
    label_fields = ["wrong_orientation", "overlay_scene", "static"]
    for name in sorted({*AUGMENTATION.names} - {*shared_fields, *label_fields}):
        records = make_records(3, **{field: sampled[field][0] for field in shared_fields})
        records[name][1] = next(value for value in sampled[name] if value.any())
        result = apply_to_surfaces(surfaces, records, torch.tensor(surfaces[:1]))
        assert (result != surfaces).any(axis=(1, 2, 3, 4)).tolist() == [False, True, False], name


def test_dropout_and_noise_have_their_probabilities_and_differ_between_frames():
    dropped = apply_to_surfaces(make_surfaces(200), make_records(dropout=(0.1, 0.4))) == 0
    assert dropped.mean(axis=(0, 1, 3, 4)) == pytest.approx((0.1, 0.4), abs=0.01)
    assert (dropped[0, 0, 1] & dropped[0, 1, 1]).mean() == pytest.approx(0.16, abs=0.01)
    noisy = apply_to_surfaces(make_surfaces(), make_records(noise=0.003))
    assert (noisy > 0).mean() == pytest.approx(0.003, rel=0.15)
    assert noisy[noisy > 0].mean() == pytest.approx(128, abs=10)


def test_denoising_blur_and_decay_give_the_expected_values():
    surfaces = make_surfaces()
    surfaces[..., 10, 10] = surfaces[..., 50, 50] = surfaces[..., 51, 51] = 225
    denoised = apply_to_surfaces(surfaces, make_records(denoise=True))[0, 0, 0]
    assert np.argwhere(denoised).tolist() == [[50, 50], [51, 51]]
    blurred = apply_to_surfaces(surfaces, make_records(blur=0.9))[0, 0, 0, 9:12, 9:12]
    assert blurred.tolist() == [[0, 35, 0], [35, 75, 35], [0, 35, 0]]
    decayed = apply_to_surfaces(surfaces, make_records(extra_decay=0.5))
    assert np.unique(decayed).tolist() == [0, 210]


def test_occluder_and_narrow_lens_clear_their_regions():
    axes = np.diag([1 / 20, 1 / 5])
    records = make_records(occluder=True, occluder_centre=(200, 30), occluder_axes=axes)
    cleared = np.argwhere(apply_to_surfaces(make_surfaces(9), records)[0, 0, 0] == 0)
    assert (cleared.min(0).tolist(), cleared.max(0).tolist()) == ([26, 181], [34, 219])
    kept = np.argwhere(apply_to_surfaces(make_surfaces(9), make_records(margin=(30, 10)))[0, 0, 0])
    assert (kept.min(0).tolist(), kept.max(0).tolist()) == ([10, 30], [181, 225])


def test_clutter_moves_unless_it_is_static():
    records = make_records(2, clutter=True, hide_scene=True, static=[False, True])
    records["clutter_parameters"]["rate_rad"] = 0.1
    moving, static = apply_to_surfaces(make_surfaces(255, count=2), records)
    assert 0 < (moving > 0).mean() < 0.5
    assert 0 < (static > 0).mean() < 0.5
    assert (moving[0] != moving[1]).any()
    assert (static[0] == static[1]).all()


def test_augmentation_reads_no_tensor_back_from_its_device():
    """A meta tensor has no values, so whatever would synchronise a GPU raises an error here."""
    records = sample_augmentations(np.random.default_rng(0), 200, np.arange(3))
    surfaces = torch.empty(200, 2, *SHAPE, dtype=torch.uint8, device="meta")
    overlays = surfaces[: records["overlay"].sum()]
    records["clutter_parameters"]["pattern"] = 0
    augment_surfaces(surfaces, records, np.zeros((200, 2), int), overlays, torch.Generator())
    assert surfaces._version >= 13  # each operation has written to it


def test_imu_errors_are_small_and_missing_inputs_are_zero():
    truth = np.tile(np.float32([0, 0.6, 0.8, 1, -2, 0.5, 1.8]), (2000, 24, 1))
    noisy = add_conditioning_errors(np.random.default_rng(0), truth)
    has_imu, has_height = noisy[..., :3].any(-1), noisy[..., 6] > 0
    assert not noisy[~has_imu][:, :6].any()
    fractions = [mask.mean() for mask in (has_imu, has_height, has_imu & has_height)]
    assert fractions == pytest.approx([0.5, 0.5, 0.25], abs=0.04)
    assert 0.02 < (has_imu[:, 0] != has_imu[:, -1]).mean() < 0.06
    assert (noisy[has_height][:, 6] - 1.8).std() == pytest.approx(0.008, rel=0.1)

    gravity, angular_velocity = noisy[has_imu][:, :3], noisy[has_imu][:, 3:6]
    np.testing.assert_allclose(np.linalg.norm(gravity, axis=-1), 1, atol=1e-5)
    error_deg = np.degrees(np.linalg.norm(gravity - truth[0, 0, :3], axis=-1))
    assert 1 < np.median(error_deg) < 3
    assert 0.004 < (error_deg > 20).mean() < 0.03  # wrong axes
    assert 0.02 < np.median(np.linalg.norm(angular_velocity - truth[0, 0, 3:6], axis=-1)) < 0.1
