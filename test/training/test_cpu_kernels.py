import copy

import pytest
import torch

from e3dpsm_ros.model import NetworkSettings, PoseNetwork
from e3dpsm_ros.training.cpu_kernels import use_cpu_kernels


@pytest.mark.parametrize(("mixed", "tolerance"), [(False, 1e-3), (True, 0.05)])
def test_the_gradients_are_those_of_torch(mixed, tolerance):
    torch.manual_seed(0)
    plain = torch.nn.Sequential(*PoseNetwork(NetworkSettings()).encoder.stages)
    fast = copy.deepcopy(plain)
    use_cpu_kernels(fast)
    maps = torch.randn(19, 32, 40, 40).contiguous(memory_format=torch.channels_last)
    direction = torch.randn(19, 160, 5, 5)
    for stages in (plain, fast):
        with torch.autocast("cpu", torch.bfloat16, mixed):
            loss = (stages(maps) * direction).sum()
        loss.backward()
    assert type(fast[0].blocks[0].depthwise[0]) is not torch.nn.Conv2d
    assert fast.state_dict().keys() == plain.state_dict().keys()
    for (name, ours), theirs in zip(fast.named_parameters(), plain.parameters(), strict=True):
        assert (ours.grad - theirs.grad).norm() <= tolerance * theirs.grad.norm(), name
