"""The fusion against a Kalman filter written frame by frame."""

import pytest
import torch
from model import golden
from torch.testing import assert_close

from e3dpsm_ros.model import FUSIONS, NetworkSettings
from e3dpsm_ros.model.fusion import Fusion

WIDTH = NetworkSettings().sizes.width


def fresh(batch):
    return {"pose": torch.zeros(batch, 16, 3), "variance": torch.zeros(batch, 16, 3)}


@pytest.mark.parametrize("mode", FUSIONS)
@pytest.mark.parametrize("frames", [1, 2, 3, 200])
@torch.no_grad()
def test_it_equals_the_textbook_filter(mode, frames):
    fusion = Fusion(NetworkSettings(fusion=mode))
    fusion.log_process_var += 2 * torch.randn(16, 3)
    fusion.log_measurement_var += 2 * torch.randn(16, 3)
    tokens, direct = torch.randn(2, frames, 16, WIDTH), torch.randn(2, frames, 16, 3)
    dt = torch.empty(2, frames).uniform_(0.002, 0.05)
    fused, delta, _ = fusion(tokens.view(-1, WIDTH), direct, dt[..., None, None], fresh(2))

    q, r = fusion.log_process_var.exp(), fusion.log_measurement_var.exp()
    if mode == "fixed":
        q, r = 1e-3, 1e-2
    pose, variance = direct[:, 0], 1
    assert_close(fused[:, 0], pose)
    for t in range(1, frames):
        step = dt[:, t, None, None]
        embedding = fusion.embedding_out(fusion.embedding_in(pose).relu())
        moved = step * fusion.delta(torch.cat([tokens[:, t], embedding], -1))
        variance, noise = variance + q * step / 0.02, r * 0.02 / step
        gain = {"direct": 1, "deltas": 0}.get(mode, variance / (variance + noise))
        pose = pose + moved + gain * (direct[:, t] - pose - moved)
        variance = (1 - gain) ** 2 * variance + gain**2 * noise
        assert_close(delta[:, t], moved, atol=1e-5, rtol=0)
        assert_close(fused[:, t], pose, atol=1e-4, rtol=0)


@pytest.mark.parametrize("rate_hz", [50, 100, 400])
@torch.no_grad()
def test_the_time_constant_does_not_depend_on_the_rate(rate_hz):
    fusion = Fusion(NetworkSettings())
    fusion.delta.weight.zero_()
    frames = rate_hz + rate_hz * 6 // 100
    direct = torch.zeros(1, frames, 16, 3)
    direct[:, rate_hz:] = 1
    dt = torch.full((1, frames, 1, 1), 1 / rate_hz)
    fused, _, _ = fusion(torch.zeros(frames * 16, WIDTH), direct, dt, fresh(1))
    # The time constant is 20 ms * sqrt(R / Q) = 63 ms, and 60 ms have passed since the jump.
    assert fused[0, -1, 0, 0].item() == pytest.approx(0.613, abs=0.005)


@torch.no_grad()
def test_released_weights_whose_feedback_is_unstable_stay_within_reach(paper):
    """Left alone, the reference weights pass 200 m in 40 frames and 1e30 m in 400."""
    frames = 2000
    tokens = torch.from_numpy(golden.answers()["clip1_tokens"]).repeat(frames // 4, 1, 1)
    direct = paper.direct(tokens)[None]
    fused, _, state = paper.fusion(
        tokens.flatten(0, 1), direct, torch.ones(1, frames, 1, 1), fresh(1)
    )
    assert fused.abs().max() == 6
    assert (state["variance"] > 0).all()
