import copy

import pytest
import torch
from torch import nn

from e3dpsm_ros.model import NetworkSettings, PoseNetwork
from e3dpsm_ros.training.optimizer import (
    BOOSTED_RATE_SCALES,
    Muon,
    build_optimizer,
    orthogonalise,
    regroup_optimizer_state,
)
from e3dpsm_ros.training.settings import Schedule


@pytest.mark.parametrize("shape", [(3, 32, 80), (2, 96, 40)])
def test_orthogonalise_keeps_the_directions_and_levels_their_sizes(shape):
    matrices = torch.randn(shape, generator=torch.Generator().manual_seed(0))
    left, _, right = torch.linalg.svd(matrices, full_matrices=False)
    core = left.mT @ orthogonalise(1e-3 * matrices) @ right.mT
    sizes = core.diagonal(dim1=1, dim2=2)
    assert 0.6 < sizes.min() < sizes.max() < 1.25
    assert (core - sizes.diag_embed()).abs().max() < 1e-3


def fit(network, optimizer, steps):
    x = torch.randn(64, 32, 1, 1, generator=torch.Generator().manual_seed(1))
    for _ in range(steps):
        optimizer.zero_grad()
        loss = (network(x) - x[:, :3]).square().mean()
        loss.backward()
        optimizer.step()
    return loss.item()


def test_it_learns_and_resumes_exactly():
    torch.manual_seed(0)
    network = nn.Sequential(nn.Conv2d(32, 48, 1), nn.ReLU(), nn.Conv2d(48, 3, 1))
    optimizer = Muon(network, 0.02, 0.01, {})
    assert [len(group["params"]) for group in optimizer.param_groups] == [1, 3]
    start = fit(network, optimizer, 3)
    twin = copy.deepcopy(network)
    resumed = Muon(twin, 0.02, 0.01, {})
    resumed.load_state_dict(copy.deepcopy(optimizer.state_dict()))
    assert fit(network, optimizer, 40) == fit(twin, resumed, 40) < start / 20


def take_unit_step(network, optimizer):
    """Return each parameter's change under a gradient of ones."""
    initial = copy.deepcopy(network.state_dict())
    for parameter in network.parameters():
        parameter.grad = torch.ones_like(parameter)
    optimizer.step()
    return {name: value - initial[name] for name, value in network.state_dict().items()}


@pytest.mark.parametrize(("boost", "gyro_scale"), [(False, 1), (True, 16)])
def test_layers_learn_at_their_scaled_rates(boost, gyro_scale):
    network = PoseNetwork(NetworkSettings())
    schedule = Schedule(learning_rate=0.01, boost_new_layers=boost)
    changes = take_unit_step(network, build_optimizer(network, schedule))
    expected = {"direct.bias": 0.1, "fusion.delta.bias": 0.3, "gyro.gain": gyro_scale}
    for name, scale in (expected | {"fusion.embedding_in.bias": 1}).items():
        assert changes[name].numpy() == pytest.approx(-0.01 * scale, rel=1e-3)


def test_every_rate_scale_matches_a_parameter():
    names = " ".join(dict(PoseNetwork(NetworkSettings("base")).named_parameters()))
    assert [key for key in BOOSTED_RATE_SCALES if key not in names] == []


def test_moments_follow_their_parameters_into_other_groups():
    network = PoseNetwork(NetworkSettings())
    stored = build_optimizer(network, Schedule())
    for parameter in network.parameters():
        parameter.grad = torch.randn_like(parameter)
    stored.step()
    resumed = build_optimizer(network, Schedule(boost_new_layers=True))
    resumed.load_state_dict(regroup_optimizer_state(stored.state_dict(), resumed))
    assert len(resumed.param_groups) > len(stored.param_groups)
    for parameter in network.parameters():
        torch.testing.assert_close(resumed.state[parameter], stored.state[parameter])
