"""The authors' S5 block: bidirectional over a clip as they train it, or causal for streaming."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional

from e3dpsm_ros.model.gated_mlp import GatedMlp
from e3dpsm_ros.model.layout import State, full_precision
from e3dpsm_ros.model.s5 import propagate
from e3dpsm_ros.model.settings import CLIP_FRAMES


def _schedule() -> Tensor:
    """For each age: whether each of two memories is kept, the share of each, and the next age.

    Training never runs a memory past one clip, and nothing makes it decay. So two memories take
    turns: each is cleared once a clip, half a clip apart, and the output fades between them. The
    first clip reads the first memory alone, and so equals a plain causal run.
    """
    age = torch.arange(2 * CLIP_FRAMES)
    phase, half = age % CLIP_FRAMES, CLIP_FRAMES // 2
    share = torch.where(age < CLIP_FRAMES, 1, 1 - (phase - half).abs() / half)
    following = torch.where(age == age[-1], CLIP_FRAMES, age + 1)
    return torch.stack([phase != 0, phase != half, share, 1 - share, following], 1)


def _hippo(modes: int) -> tuple[Tensor, Tensor]:
    """The frequencies and eigenvectors of the normal part of the HiPPO-LegS matrix."""
    root = (torch.arange(modes) + 0.5).sqrt()
    products = root[:, None] * root
    return torch.linalg.eigh(-1j * (products.triu(1) - products.tril(-1)))


def _truncated_normal(*shape: int, fan: int) -> Tensor:
    return nn.init.trunc_normal_(torch.empty(shape)) * 0.88 / math.sqrt(fan)


class ReleasedS5(nn.Module):
    """S5 with one bilinear step a frame, however long the frame took.

    Complex parameters have a last axis (real, imaginary). The columns of `output` are for the
    forward modes and then the backward ones.
    """

    schedule: Tensor

    def __init__(self, name: str, width: int, modes: int, tokens: int) -> None:
        super().__init__()
        self.name, self.age = name, f"{name}_age"
        self.state_shapes = {name: (2, tokens, 2, modes), self.age: (1,)}
        self.register_buffer("schedule", _schedule(), persistent=False)
        frequencies, vectors = _hippo(modes)
        log_step = torch.empty(modes).uniform_(math.log(0.001), math.log(0.1))
        inputs = vectors.mH @ _truncated_normal(modes, width, fan=modes).to(vectors.dtype)
        outputs = torch.view_as_complex(_truncated_normal(width, 2, modes, 2, fan=modes * width))
        within_band = log_step.exp() * frequencies.abs() / (2 * math.pi) < 0.25
        outputs = (outputs @ vectors * within_band).flatten(1)
        self.poles = nn.Parameter(torch.stack([torch.full((modes,), -0.5), frequencies], 1))
        self.log_step = nn.Parameter(log_step)
        self.input = nn.Parameter(torch.view_as_real(inputs).clone())
        self.output = nn.Parameter(torch.view_as_real(outputs).clone())
        self.through = nn.Parameter(torch.rand(width))
        self.norm = nn.LayerNorm(width)
        self.mlp_norm = nn.LayerNorm(width)
        self.mlp = GatedMlp(width, width, bias=False)

    def forward(self, x: Tensor, dt: Tensor, state: State) -> tuple[Tensor, State]:
        """Advance rows `x` (B * T * L, C), taking each frame for the last one of a clip."""
        with full_precision(x):
            u = self.norm(x.float())
            real, imaginary, drive = self._discretise(u, dt)
            crossed = torch.stack([-imaginary, imaginary])
            memories, age, frames = state[self.name], state[self.age], []
            for frame in drive.split(1, 1):
                row = self.schedule[age.long().view(-1)]
                kept, share = row[:, :2, None, None, None], row[:, None, 2:4]
                memories = kept * real * memories + kept * crossed * memories.flip(-2) + frame
                frames.append(share @ memories.flatten(2))
                age = row[:, 4:]
            rows = self._read_out(u, torch.cat(frames, 1), drive)
        return rows, {self.name: memories, self.age: age}

    def look_ahead(self, x: Tensor, dt: Tensor, state: State) -> tuple[Tensor, State]:
        """Run a clip in both directions. As in the authors' code, no memory crosses its ends."""
        with full_precision(x):
            u = self.norm(x.float())
            real, imaginary, drive = self._discretise(u, dt)
            growth, turn = real.hypot(imaginary).log(), imaginary.atan2(real)

            def accumulate(drive: Tensor) -> Tensor:
                earlier = torch.cat([torch.zeros_like(drive[:, :1]), drive[:, :-1]], 1)
                return drive + propagate(growth, turn, torch.ones_like(dt), earlier)

            # The released backward pass stops short of the first frame.
            backward = torch.cat([drive[:, :1], accumulate(drive.flip(1)).flip(1)[:, 1:]], 1)
            rows = self._read_out(u, accumulate(drive), backward)
        return rows, {name: torch.zeros_like(state[name]) for name in self.state_shapes}

    def _discretise(self, u: Tensor, dt: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """The two parts of the transition (P,), and the drive (B, T, L, 2, P)."""
        step = self.log_step.exp()
        x, y = (self.poles * step[:, None] / 2).unbind(1)
        # This is 1 / (1 - x - iy), in real numbers because ONNX has no complex ones.
        square = (1 - x) ** 2 + y**2
        real, imaginary = (1 - x) / square, y / square
        a, b = (self.input * step[:, None, None]).permute(2, 1, 0)
        weight = torch.cat([real * a - imaginary * b, real * b + imaginary * a], 1)
        drive = (u @ weight).view(*dt.shape, *self.state_shapes[self.name][1:])
        return 2 * real - 1, 2 * imaginary, drive

    def _read_out(self, u: Tensor, forward: Tensor, backward: Tensor) -> Tensor:
        y = self.through * u
        for modes, weight in zip((forward, backward), self.output.chunk(2, 1), strict=True):
            real_part = torch.cat([weight[..., 0], -weight[..., 1]], 1).T
            y = torch.addmm(y, modes.reshape(u.shape[0], -1), real_part)
        rows = self.mlp_norm(functional.gelu(y) + u)
        return rows + self.mlp(rows)
