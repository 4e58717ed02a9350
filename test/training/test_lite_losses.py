import math

import pytest
import torch

from e3dpsm_ros.camera import EE3D
from e3dpsm_ros.model import Output, to_fovea
from e3dpsm_ros.training.lite_losses import LiteWeights, lite_losses

WEIGHTS = vars(LiteWeights(speed=2))


def perfect():
    generator = torch.Generator().manual_seed(0)
    joints = torch.rand(2, 3, 16, 3, generator=generator) * 0.4 + torch.tensor([0.1, 0.1, 0.6])
    batch = {
        "joints": joints,
        "dt": torch.full((2, 3), 0.02),
        "labelled": torch.ones(2, 3, dtype=torch.bool),
        "view": torch.zeros(2, 3, dtype=torch.int64),
        "joint_motion": torch.ones(2, 3, 16),
    }
    cells = (torch.from_numpy(EE3D.project(joints.numpy())).float() + 0.5) * 0.4 - 0.5
    output = Output(
        fused=joints,
        direct=joints,
        delta=joints.diff(dim=1, prepend=joints[:, :1]),
        sigma=torch.ones_like(joints),
        view=torch.zeros(2, 3, 3),
        heatmaps=torch.zeros(2, 3, 16, 10, 10),
        locations=to_fovea(cells)[..., None, :],
        joint_motion=torch.zeros(2, 3, 16),
    )
    return output, batch


def unweighted(output, batch):
    return {
        name: float(term) / WEIGHTS[name]
        for name, term in lite_losses(output, batch, LiteWeights(**WEIGHTS)).items()
    }


def test_the_truth_costs_nothing_but_the_entropy_of_flat_guesses():
    expected = dict.fromkeys(WEIGHTS, 0.0) | {"view": math.log(3), "heatmap": math.log(100)}
    expected["joint_motion"] = math.log(2)
    assert unweighted(*perfect()) == pytest.approx(expected, abs=2e-3)


def test_a_steady_shift_costs_its_length_but_not_in_bones_or_steps():
    output, batch = perfect()
    terms = unweighted(output._replace(fused=output.fused + torch.tensor([0.3, 0, 0.4])), batch)
    assert [terms[name] for name in ("fused", "bones", "steps")] == pytest.approx(
        [0.5, 0, 0], abs=2e-3
    )
    assert terms["sigma"] == pytest.approx(math.sqrt(2) * 0.7 / 3, 1e-3)


@pytest.mark.parametrize(("factor", "share"), [(0.25, 0.75), (-1, 0), (1.5, 0.5)])
def test_speed_costs_what_a_step_lacks_or_exceeds_in_length(factor, share):
    output, batch = perfect()
    step = batch["joints"].diff(dim=1).norm(dim=-1).mean().item()
    terms = unweighted(output._replace(fused=factor * output.fused), batch)
    assert terms["speed"] == pytest.approx(share * step, abs=1e-3)


def test_joint_motion_costs_only_where_it_is_known_and_wrong():
    output, batch = perfect()
    batch["joint_motion"][..., :4], batch["joint_motion"][..., 4:12] = 0, -1
    terms = unweighted(output._replace(joint_motion=torch.full((2, 3, 16), 20.0)), batch)
    assert terms["joint_motion"] == pytest.approx(20 * 4 / 16)


def test_frames_without_labels_cost_nothing_whatever_they_hold():
    output, batch = perfect()
    batch["labelled"][:], batch["view"][:] = False, -1
    batch["joints"] = torch.full_like(batch["joints"], math.nan)
    assert set(unweighted(output, batch).values()) == {0.0}
