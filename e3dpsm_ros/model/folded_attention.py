"""Export the released attention block with its chains of affine layers multiplied out.

It also avoids Gemm where it can. ONNX Runtime fills a Gemm's output with the addend on one thread,
and the other threads must then fetch their shares from that thread's cache.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional

from e3dpsm_ros.model.deformable import PixelAttention, sample_column
from e3dpsm_ros.model.layout import to_maps, to_rows


def _compose(*layers: nn.Linear | nn.LayerNorm | nn.GroupNorm) -> tuple[Tensor, Tensor]:
    """The float64 weight and bias of `layers` run in turn. Of a norm, only the affine part."""
    weight = torch.eye(layers[0].weight.shape[-1], dtype=torch.float64)
    bias = weight.new_zeros(len(weight))
    for layer in layers:
        matrix = (layer.weight if isinstance(layer, nn.Linear) else layer.weight.diag()).double()
        weight, bias = matrix @ weight, matrix @ bias + layer.bias
    return weight, bias


def _linear(weight: Tensor, bias: Tensor | None = None) -> nn.Linear:
    layer = nn.Linear(weight.shape[1], weight.shape[0], bias is not None, device="meta")
    layer.weight = nn.Parameter(weight.float())
    if bias is not None:
        layer.bias = nn.Parameter(bias.float())
    return layer


def _without_bias(weight: Tensor, bias: Tensor) -> nn.Linear:
    """The same layer for rows whose mean of 0 has been raised to 1, to carry the bias."""
    return _linear(weight - weight.mean(1, keepdim=True) + bias[:, None] / weight.shape[1])


class FoldedAttention(nn.Module):
    """A trained `PixelAttention` for one frame."""

    def __init__(self, block: PixelAttention) -> None:
        super().__init__()
        self.groups, self.shape = block.group_norm.num_groups, block.points.shape
        self.enter = _linear(*_compose(block.group_norm, block.enter))
        self.norm = nn.LayerNorm(block.norm.weight.shape)
        nn.init.ones_(self.norm.bias)
        self.values = _without_bias(*_compose(block.norm, block.value_outer, block.value_inner))
        self.weights = _without_bias(*_compose(block.norm, block.points.weights))
        weight, bias = _compose(block.norm, block.points.offsets)
        self.across, self.along = (_without_bias(weight[axis::2], bias[axis::2]) for axis in (0, 1))
        weight, bias = _compose(block.norm, block.output_outer)
        bias = bias + block.output_outer.weight @ block.output_inner.bias
        # These two are negated, because a product that is added is fused into a Gemm.
        self.from_queries = _without_bias(-weight, -bias)
        self.from_read = _linear(-_compose(block.output_inner, block.output_outer)[0])
        self.value = _without_bias(*_compose(block.mlp_norm, block.mlp.value))
        self.gate = _without_bias(*_compose(block.mlp_norm, block.mlp.gate))
        self.output, self.leave = block.mlp.output, block.leave

    def forward(self, maps: Tensor) -> Tensor:
        rows = self.enter(functional.group_norm(maps, self.groups).view(maps.shape[1], -1).T)
        queries = self.norm(rows)
        weights = self.weights(queries).view(self.shape).softmax(-1)
        across, along = self.across(queries).flatten(), self.along(queries).flatten()
        read = sample_column(self.values(queries), across, along, weights, count=1)
        rows = rows - self.from_queries(queries) - self.from_read(read)
        hidden = self.norm(rows)
        rows = rows + self.output(self.value(hidden) * functional.gelu(self.gate(hidden)))
        return to_maps(to_rows(maps) + self.leave(rows), maps)
