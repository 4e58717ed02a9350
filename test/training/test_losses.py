"""The five losses against cases worked out on paper."""

from types import SimpleNamespace

import numpy as np
import pytest
import torch
from labelled_data import STANDING

from e3dpsm_ros.camera import EE3D
from e3dpsm_ros.errors import InputError
from e3dpsm_ros.skeleton import INDEX
from e3dpsm_ros.training.losses import LossWeights, paper_losses, project


def perfect(clips=1, frames=2):
    joints = torch.tensor(STANDING, dtype=torch.float32).repeat(clips, frames, 1, 1)
    output = SimpleNamespace(fused=joints.clone(), delta=torch.zeros_like(joints))
    return output, {"joints": joints, "labelled": torch.ones(clips, frames, dtype=torch.bool)}


def losses(output, batch):
    return {name: term.item() for name, term in paper_losses(output, batch, LossWeights()).items()}


def test_the_truth_costs_nothing():
    assert list(losses(*perfect()).values()) == pytest.approx([0] * 5, abs=1e-6)


def test_pose_and_delta_square_the_authors_settings_with_the_error():
    output, batch = perfect()
    output.fused[0, 1, INDEX["left_foot"], 0] += 0.1
    output.delta[0, 1, INDEX["left_wrist"], 2] = 0.02
    output.delta[0, 0] = 9.0  # no step leads to the first frame
    terms = losses(output, batch)
    assert terms["pose"] == pytest.approx((0.02 * 2 * 100) ** 2 / (2 * 48), rel=1e-4)
    assert terms["delta"] == pytest.approx((0.01 * 1.5 * 20) ** 2 / 48, rel=1e-4)


def test_projection_is_in_pixels_of_the_time_surface():
    output, batch = perfect(frames=1)
    # This lens puts 45 degrees at 125.85 px from the centre, and 90 degrees at 246.60.
    batch["joints"][0, 0, INDEX["head"]] = torch.tensor([0.2, 0.0, 0.2])
    output.fused[0, 0, INDEX["head"]] = torch.tensor([0.2, 0.0, 0.0])
    expected = (0.01 * 0.4 * (246.60 - 125.85)) ** 2 / 32
    assert losses(output, batch)["projection"] == pytest.approx(expected, rel=1e-3)


def test_projection_is_the_lens_of_the_model():
    apart = np.abs(project(torch.tensor(STANDING)).numpy() - 0.4 * EE3D.project(STANDING))
    assert apart[:8].max() < 0.02
    # The calibration's own inverse is 1.15 sensor pixels off on the axis, where the legs are.
    assert apart[8:].max() < 0.4 * 1.15


def test_bone_length_is_a_weighted_mean_in_millimetres():
    output, batch = perfect(frames=1)
    elbow, wrist = output.fused[0, 0, 3], output.fused[0, 0, 4]
    wrist += 0.05 * (wrist - elbow) / (wrist - elbow).norm()
    terms = losses(output, batch)
    all_limbs = 2 * (1 * 1.5 + 1.5 * 1.5 + 1 * 2 + 2 * 2)
    assert terms["bone_length"] == pytest.approx(50 * 1.5 * 1.5 / all_limbs, rel=1e-4)
    assert terms["bone_angle"] == pytest.approx(0, abs=1e-7)


def test_bone_angle_sums_over_bones_and_averages_over_frames():
    output, batch = perfect()
    output.fused[0, 0] *= -1
    assert losses(output, batch)["bone_angle"] == pytest.approx(0.001 * 15 * 2 / 2, rel=1e-4)


def test_a_missing_label_costs_nothing_nor_does_the_step_after_it():
    output, batch = perfect(frames=3)
    batch["labelled"][0, 1], batch["joints"][0, 1] = False, torch.nan
    output.fused[0, 1] = 0.0
    output.fused.requires_grad_()
    total = sum(paper_losses(output, batch, LossWeights()).values())
    total.backward()
    assert total.item() == pytest.approx(0, abs=1e-6)
    assert output.fused.grad.isfinite().all()
    assert not output.fused.grad[0, 1].any()


def test_a_joint_far_outside_the_image_is_not_supervised():
    output, batch = perfect()
    batch["joints"][..., INDEX["head"], :] = torch.tensor([0.0, 0.1, -0.1])
    assert losses(output, batch)["pose"] == 0


def test_a_batch_costs_the_mean_of_its_clips():
    torch.manual_seed(0)
    output, batch = perfect(clips=2, frames=5)
    output.fused += 0.1 * torch.randn_like(output.fused)
    output.delta += 0.01 * torch.randn_like(output.fused)
    batch["labelled"][0, 1:3] = False
    halves = [
        losses(
            SimpleNamespace(fused=output.fused[[row]], delta=output.delta[[row]]),
            {name: value[[row]] for name, value in batch.items()},
        )
        for row in range(2)
    ]
    for name, whole in losses(output, batch).items():
        assert whole == pytest.approx((halves[0][name] + halves[1][name]) / 2, rel=1e-5)


def test_a_negative_weight_is_refused():
    with pytest.raises(InputError, match="delta loss has the weight -1"):
        LossWeights(delta=-1)
