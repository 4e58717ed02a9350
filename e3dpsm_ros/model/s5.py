"""S5 (Smith et al., 2023) along time, separately for each pixel or joint.

Complex values are real tensors (..., 2, P): the real and imaginary parts of P modes.
"""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional

from e3dpsm_ros.model.layout import State, full_precision, last_frame

CHUNK_FRAMES = 64  # bounds the T x T kernel
TIME_CONSTANTS_S = (0.015, 1.0)
MAX_FREQUENCY_HZ = 3.0


def propagate(growth: Tensor, turn: Tensor, dt: Tensor, drive: Tensor) -> Tensor:
    """Solve y[t] = exp((growth + i turn) dt[t]) (y[t - 1] + drive[t]), starting from zero.

    `growth` and `turn` are (P,), `dt` is (B, T), and `drive` and the result are (B, T, L, 2, P).
    A clip takes a few batched products, however many frames it has.
    """
    batch, frames, tokens, _, modes = drive.shape
    if frames == 1:
        dt = dt.view(-1, 1, 1, 1, 1)
        size, angle = (growth * dt).exp(), torch.stack([-turn, turn]) * dt
        return size * angle.cos() * drive + size * angle.sin() * drive.flip(-2)
    if frames > CHUNK_FRAMES:
        head = propagate(growth, turn, dt[:, :CHUNK_FRAMES], drive[:, :CHUNK_FRAMES])
        carried = drive[:, CHUNK_FRAMES:].clone()
        carried[:, 0] += head[:, -1]
        return torch.cat([head, propagate(growth, turn, dt[:, CHUNK_FRAMES:], carried)], 1)
    end = dt.cumsum(1)
    lag = (end[:, None, :, None] - (end - dt)[:, None, None, :]).tril()
    size, angle = (growth[:, None, None] * lag).exp().tril(), turn[:, None, None] * lag
    drive = drive.permute(0, 4, 1, 3, 2).reshape(batch, modes, frames, 2 * tokens)
    direct, crossed = (size * angle.cos()) @ drive, (size * angle.sin()) @ drive
    real, imaginary = crossed.chunk(2, -1)
    result = direct + torch.cat([-imaginary, real], -1)
    return result.view(batch, modes, frames, 2, tokens).permute(0, 2, 4, 3, 1)


class ContinuousS5(nn.Module):
    """A causal, gated S5 block that is stepped by the real time between frames.

    Each mode relaxes towards a projection of the input. That is the exact solution for an input
    held over the step, so the block behaves alike at any rate, and it is stable for any weights.
    """

    def __init__(self, name: str, width: int, modes: int, tokens: int) -> None:
        super().__init__()
        self.name = name
        self.state_shapes = {name: (tokens, 2, modes)}
        self.norm = nn.LayerNorm(width)
        self.input = nn.Parameter(torch.randn(2, modes, width) / math.sqrt(width))
        self.slowness = nn.Parameter(torch.linspace(0.03, 0.97, modes).logit())
        # The golden ratio spreads frequencies evenly over the time constants; most are low.
        spread = (torch.arange(modes) * (math.sqrt(5) - 1) / 2) % 1
        self.frequency_hz = nn.Parameter(MAX_FREQUENCY_HZ * spread**2)
        self.output = nn.Linear(2 * modes, width)
        self.gate = nn.Linear(width, 2 * modes)

    def forward(self, x: Tensor, dt: Tensor, state: State) -> tuple[Tensor, State]:
        """Advance rows `x` (B * T * L, C) by `dt` (B, T) seconds."""
        shortest, longest = TIME_CONSTANTS_S
        rate = torch.exp(-self.slowness.sigmoid() * math.log(longest / shortest)) / shortest
        turn = 2 * math.pi * self.frequency_hz
        # This caps each mode's gain at 1, at resonance too.
        gain = rate / (rate**2 + turn**2).sqrt()
        u = self.norm(x)
        target = functional.linear(u, (self.input * gain[:, None]).flatten(0, 1))
        with full_precision(x):
            target = target.float().view(*dt.shape, *self.state_shapes[self.name])
            before = state[self.name][:, None]
            if dt.shape[1] > 1:
                before = torch.cat([before, target[:, :-1]], 1)
            modes = target + propagate(-rate, turn, dt, before - target)
        update = self.output(modes.reshape(x.shape[0], -1) * self.gate(u).sigmoid())
        return x + update, {self.name: last_frame(modes)}
