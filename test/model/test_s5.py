"""The two S5 blocks, against their recurrences and over long runs."""

import numpy as np
import pytest
import torch
from torch.testing import assert_close

from e3dpsm_ros.model.released_s5 import ReleasedS5
from e3dpsm_ros.model.s5 import ContinuousS5, propagate


@torch.no_grad()
def run(block, inputs, dt=0.02):
    """Outputs (T, C) and the last state of a block with one token."""
    state = {name: torch.zeros(1, *shape) for name, shape in block.state_shapes.items()}
    return block(inputs, torch.full((1, len(inputs)), dt), state)


@pytest.mark.parametrize("frames", [1, 2, 64, 65, 150])
def test_propagate_equals_the_complex_recurrence(frames):
    growth, turn = -torch.rand(5) * 60, torch.randn(5) * 10
    dt, drive = torch.rand(2, frames) * 0.05, torch.randn(2, frames, 3, 2, 5)
    result = propagate(growth, turn, dt, drive).numpy()
    y, pole = 0, growth.double().numpy() + 1j * turn.numpy()
    for t in range(frames):
        y = y + drive[:, t, :, 0].numpy() + 1j * drive[:, t, :, 1].numpy()
        y = y * np.exp(pole * dt[:, t, None, None].numpy())
        np.testing.assert_allclose(result[:, t, :, 0] + 1j * result[:, t, :, 1], y, atol=1e-4)


def test_the_continuous_block_gives_the_same_at_any_rate():
    block, inputs = ContinuousS5("x", 8, 6, 1), torch.randn(20, 8)
    slow, _ = run(block, inputs, dt=0.02)
    fast, _ = run(block, inputs.repeat_interleave(4, 0), dt=0.005)
    assert_close(fast[3::4], slow, atol=1e-5, rtol=0)
    assert (run(block, inputs, dt=0.005)[0] - slow).abs().max() > 0.01


@pytest.mark.parametrize("dt", [0.0, 0.001, 0.02, 3600.0])
def test_the_continuous_block_is_stable_for_any_weights(dt):
    block = ContinuousS5("x", 8, 32, 1)
    torch.nn.init.normal_(block.slowness, std=30)
    torch.nn.init.normal_(block.frequency_hz, std=10)
    outputs, state = run(block, torch.randn(500, 8), dt)
    assert outputs.isfinite().all()
    assert state["x"].abs().max() < 5


@pytest.fixture
def growing():
    """A released block whose modes grow, as nothing in its training forbids."""
    block = ReleasedS5("x", 8, 4, 1)
    with torch.no_grad():
        block.poles[:, 0] = 0.5
        block.log_step[:] = -3
    return block


def test_the_first_causal_clip_has_the_memory_of_training(growing):
    inputs = torch.randn(40, 8)
    causal, _ = run(growing, inputs)
    for frames in (2, 21, 40):
        state = {name: torch.zeros(shape) for name, shape in growing.state_shapes.items()}
        clip, _ = growing.look_ahead(inputs[:frames], torch.ones(1, frames), state)
        assert_close(causal[frames - 1], clip[-1], atol=1e-4, rtol=0)


def test_the_released_block_forgets_all_but_the_last_clip(growing):
    """So an hour of running ends where two clips do."""
    recent = torch.randn(80, 8)
    short, early = run(growing, torch.cat([torch.randn(40, 8), recent]))
    long, late = run(growing, torch.cat([torch.randn(2000, 8), recent]))
    assert_close(long[-40:], short[-40:])
    assert_close(late, early)


def test_the_memories_take_turns_without_a_ripple():
    block = ReleasedS5("x", 8, 4, 1)
    with torch.no_grad():
        block.poles[:] = 0  # pure sums, which grow fastest with the length of the memory
        block.log_step[:] = -2
    outputs, _ = run(block, torch.randn(1, 8).repeat(160, 1))
    assert_close(outputs[40:], outputs[20].expand(120, -1), atol=1e-4, rtol=0)
    assert (outputs[39] - outputs[20]).abs().max() > 0.01
