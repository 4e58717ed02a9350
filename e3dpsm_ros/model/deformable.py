"""Deformable attention (Zhu et al., 2021): each query reads a few points that it chooses."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional

from e3dpsm_ros.model.gated_mlp import GatedMlp
from e3dpsm_ros.model.layout import full_precision, to_maps, to_rows


class SamplingPoints(nn.Module):
    """Offsets (Q, heads, points, 2) and weights (Q, heads, points) for Q queries.

    At first each head looks along a ray of its own, at points `spacing` apart.
    """

    def __init__(self, width: int, heads: int, points: int, spacing: float = 1.0) -> None:
        super().__init__()
        self.shape = (-1, heads, points)
        self.offsets = nn.Linear(width, heads * points * 2)
        self.weights = nn.Linear(width, heads * points)
        angle = 2 * math.pi * torch.arange(heads) / heads
        rays = torch.stack([angle.cos(), angle.sin()], -1)
        rays = rays / rays.abs().amax(-1, keepdim=True)
        distances = spacing * torch.arange(1, points + 1)
        self.offsets.bias = nn.Parameter((rays[:, None] * distances[:, None]).flatten())
        for parameter in (self.offsets.weight, self.weights.weight, self.weights.bias):
            nn.init.zeros_(parameter)

    def forward(self, queries: Tensor) -> tuple[Tensor, Tensor]:
        with full_precision(queries):
            queries = queries.float()
            weights = self.weights(queries).view(self.shape).softmax(-1)
            return self.offsets(queries).view(*self.shape, 2), weights


class JointAttention(nn.Module):
    """Each joint token reads fine features around its location, every head taking all channels."""

    def __init__(self, width: int, channels: int, heads: int, points: int = 3) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(width)
        self.points = SamplingPoints(width, heads, points, spacing=0.5)
        self.output = nn.Linear(heads * channels, width)

    def forward(self, tokens: Tensor, locations: Tensor, maps: Tensor) -> Tensor:
        """Refine `tokens` (N * 16, width) from `maps` (N, C, H, H) near `locations` (N * 16, 2)."""
        offsets, weights = self.points(self.norm(tokens))
        count, points = maps.shape[0], weights.shape[-1]
        grid = locations.view(-1, 1, 1, 2) + offsets * (2 / int(maps.shape[-1]))
        grid = grid.view(count, -1, points, 2).transpose(1, 2)
        with full_precision(maps):
            samples = functional.grid_sample(maps.float(), grid, align_corners=False)
            read = (samples * weights.view(count, 1, -1, points).transpose(2, 3)).sum(2)
        return tokens + self.output(read.transpose(1, 2).reshape(tokens.shape[0], -1))


class PixelAttention(nn.Module):
    """The released attention block, in which every pixel is a query.

    It treats the map as a single column of H * W tokens, and all queries start from its middle.
    So the vertical offset moves along the flattened map and the horizontal one is only a gate.
    """

    def __init__(self, width: int, heads: int, dropout: float, points: int = 8) -> None:
        super().__init__()
        self.group_norm = nn.GroupNorm(8, width)
        self.enter = nn.Linear(width, width)
        self.norm = nn.LayerNorm(width)
        self.value_outer = nn.Linear(width, width)
        self.value_inner = nn.Linear(width, width)
        self.points = SamplingPoints(width, heads, points)
        self.output_inner = nn.Linear(width, width)
        self.dropout = nn.Dropout(dropout)
        self.output_outer = nn.Linear(width, width)
        self.mlp_norm = nn.LayerNorm(width)
        self.mlp = GatedMlp(width, 4 * width, bias=True)
        self.leave = nn.Linear(width, width)
        for linear in (self.value_inner, self.output_inner):
            nn.init.xavier_uniform_(linear.weight)
            nn.init.zeros_(linear.bias)

    def forward(self, maps: Tensor) -> Tensor:
        rows = self.enter(to_rows(self.group_norm(maps)))
        queries = self.norm(rows)
        read = self._attend(queries, maps.shape[0])
        rows = rows + self.output_outer(self.dropout(self.output_inner(read)) + queries)
        rows = rows + self.mlp(self.mlp_norm(rows))
        return maps + to_maps(self.leave(rows), maps)

    def _attend(self, queries: Tensor, count: int) -> Tensor:
        offsets, weights = self.points(queries)
        values = self.value_inner(self.value_outer(queries)).float()
        across, along = offsets.view(-1, 2).T.flatten().chunk(2)
        return sample_column(values, across, along, weights, count)


def sample_column(
    values: Tensor, across: Tensor, along: Tensor, weights: Tensor, count: int
) -> Tensor:
    """Read `count` columns of `values` (Q, C) with `weights` (Q, heads, points), at flat offsets.

    It interpolates by gathering pairs of neighbours, which ONNX Runtime does fastest.
    """
    heads, points = weights.shape[1:]
    length = int(values.shape[0] // count)
    # Points beyond either end read the zeros put there.
    padded = functional.pad(values.view(count, length, heads, -1), (0, 0, 0, 0, 1, 2))
    pairs = torch.cat([padded[:, :-1], padded[:, 1:]], -1).flatten(0, 2)

    # The middle lies between two tokens. Counting from there keeps the fraction precise.
    middle = length // 2
    along = (along + 0.5).clamp(-middle, middle + 1)
    below = along.floor()
    weights = weights.flatten() * (1 - across.abs()).relu()
    upper = weights * (along - below)
    weights = torch.cat([weights - upper, upper]).view(2, -1).T.reshape(-1, 1, 2 * points)

    rows = torch.arange(pairs.shape[0], dtype=torch.int32, device=pairs.device)
    starts = rows.view(count, -1, heads, 1)[:, middle, None].repeat(1, 1, 1, points)
    index = (below * heads).int().view(count, length, heads, points) + starts
    with full_precision(values):
        samples = pairs.index_select(0, index.flatten()).view(weights.shape[0], 2 * points, -1)
        return (weights @ samples).view(values.shape)
