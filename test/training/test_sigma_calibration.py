"""Sigma is scaled to the errors on held-out data."""

import pytest
import torch

from e3dpsm_ros.model import NetworkSettings, PoseNetwork
from e3dpsm_ros.training.sigma_calibration import calibrate_sigma


@torch.no_grad()
def test_each_joint_ends_with_95_percent_within_two_sigma_whatever_its_old_scale():
    torch.manual_seed(0)
    network = PoseNetwork(NetworkSettings()).eval()
    network.sigma.scale *= 7
    batch = {
        "surfaces": torch.zeros(1, 70, 2, 192, 256, dtype=torch.uint8),
        "dt": torch.full((1, 70), 0.02),
        "conditioning": torch.zeros(1, 70, 7),
        "reset_mask": torch.tensor([True]),
        "labelled": torch.arange(70)[None] < 60,
    }

    def predict():
        return network(batch["surfaces"], batch["dt"], network.initial_state())[0]

    errors = torch.randn(1, 70, 16, 3) * torch.logspace(-2, 0, 16)[:, None]
    errors[:, 60:] = 1000
    batch["joints"] = predict().fused + errors
    calibrate_sigma(network, [batch])
    within = (errors.abs() < 1.999 * predict().sigma)[0, :60]
    assert within.float().mean(dim=0).numpy() == pytest.approx(0.95, abs=0.02)
