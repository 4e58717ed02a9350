"""The released attention against the grid sampling that defines it."""

import torch
from torch.nn import functional
from torch.testing import assert_close

from e3dpsm_ros.model.deformable import PixelAttention


@torch.no_grad()
def test_gathering_equals_sampling_a_column_even_beyond_its_ends():
    count, length, heads = 2, 12, 2
    block = PixelAttention(8, heads, dropout=0.0)
    block.points.offsets.bias.zero_()
    block.points.offsets.weight[0::2].normal_(std=0.2)
    block.points.offsets.weight[1::2].normal_(std=3)
    block.points.weights.weight.normal_()
    queries = torch.randn(count * length, 8)

    def by_head(rows):
        return rows.view(count, length, heads, -1).transpose(1, 2).flatten(0, 1)

    offsets, weights = block.points(queries)
    assert (offsets[..., 1].abs() > length).any()
    values = by_head(block.value_inner(block.value_outer(queries))).mT[..., None]
    grid = by_head(offsets * torch.tensor([2, 2 / length])).unflatten(-1, (-1, 2))
    samples = functional.grid_sample(values, grid, align_corners=False)
    expected = (samples * by_head(weights)[:, None]).sum(-1).mT
    assert_close(by_head(block._attend(queries, count)), expected, atol=1e-5, rtol=0)
