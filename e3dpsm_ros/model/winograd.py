"""Export the wide residual blocks of `paper` as Winograd convolutions (Lavin and Gray, 2016).

ONNX Runtime already runs 3x3 convolutions at the processor's peak, so only doing less arithmetic
helps. F(4x4, 3x3) gives the same result with a quarter of the products, plus two transforms.
"""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.utils.fusion import fuse_conv_bn_eval

from e3dpsm_ros.model.convolutions import ResidualBlock
from e3dpsm_ros.model.layout import to_maps, to_rows

TILE = 4
PATCH = TILE + 2
MIN_CHANNELS = 64  # below this the transforms cost more than they save
MIN_WORK = 12 * 16 * 192**2  # pixels times channels squared; a smaller block is faster as it is
FEW_TILES = 12  # with so few, reading the weights takes longer than multiplying by them
_POINTS = (0, 1, -1, 0.5, -2)  # and infinity; these round less than the usual 0, 1, -1, 2, -2


def _evaluation(size: int, variables: int = 2) -> Tensor:
    """The matrix that evaluates a polynomial, of `size` terms in each variable, at the points."""
    matrix = np.vstack([np.vander(_POINTS, size, increasing=True), np.eye(size)[-1]])
    return torch.from_numpy(matrix if variables == 1 else np.kron(matrix, matrix))


_INTO = _evaluation(PATCH, variables=1).inverse().T.float()  # for one axis at a time
_BACK = _evaluation(TILE).T.float()


def _multiply(x: Tensor, kernel: Tensor) -> Tensor:
    """The products of `x` (PATCH², tiles, C) and `kernel` (PATCH², C, C')."""
    tiles = int(x.shape[1])
    if tiles > FEW_TILES:
        return x @ kernel
    # ONNX Runtime repacks a stack of matrices on every run, but a convolution's weights only once.
    x = x.transpose(0, 1).reshape(1, 1, tiles, -1).permute(0, 3, 1, 2)
    x = functional.conv2d(x, kernel.transpose(1, 2).flatten(0, 1)[..., None, None], groups=PATCH**2)
    return x.permute(0, 2, 3, 1).reshape(tiles, PATCH**2, -1).transpose(0, 1)


def _convolve(conv: nn.Conv2d, rows: Tensor, places: np.ndarray) -> tuple[Tensor, np.ndarray]:
    """Apply a padded 3x3 `conv` to one map, whose pixels are the `rows` at `places` (H, W).

    The result has its rows in another order, so it comes with its own places.
    """
    assert conv.bias is not None
    padded = np.pad(places, 1, constant_values=places.size)  # the row of zeros added below
    patches = np.lib.stride_tricks.sliding_window_view(padded, (PATCH, PATCH))[::TILE, ::TILE]
    gather = torch.from_numpy(patches.transpose(2, 3, 0, 1).flatten())
    order = np.arange(places.size, dtype=np.int32).reshape(TILE, TILE, *patches.shape[:2])

    kernel = _evaluation(3) @ conv.weight.double().permute(2, 3, 1, 0).reshape(9, -1)
    kernel = kernel.float().view(PATCH**2, conv.in_channels, conv.out_channels)
    x = functional.pad(rows, (0, 0, 0, 1)).index_select(0, gather)
    x = _INTO @ (_INTO @ x.view(PATCH, -1)).view(PATCH, PATCH, -1)
    x = _multiply(x.view(PATCH**2, -1, conv.in_channels), kernel)
    x = (_BACK @ x.reshape(PATCH**2, -1)).view(-1, conv.out_channels)
    return x + conv.bias, order.transpose(2, 0, 3, 1).reshape(places.shape)


class _WinogradBlock(nn.Module):
    """A trained `ResidualBlock` for one frame, computed with its channels last."""

    def __init__(self, block: ResidualBlock) -> None:
        super().__init__()
        self.block = block
        self.conv1 = fuse_conv_bn_eval(block.conv1, block.bn2)

    def forward(self, x: Tensor) -> Tensor:
        block, height, width = self.block, int(x.shape[2]), int(x.shape[3])
        if height * width * block.conv2.out_channels**2 < MIN_WORK:
            return block(x)
        rows, norm = to_rows(x), block.bn1.state_dict()
        scale = norm["weight"] / (norm["running_var"] + block.bn1.eps).sqrt()
        hidden = rows * scale + (norm["bias"] - norm["running_mean"] * scale)
        places = np.arange(height * width, dtype=np.int32).reshape(height, width)
        for conv in (self.conv1, block.conv2):
            hidden, places = _convolve(conv, functional.silu(hidden), places)
        if isinstance(block.skip, nn.Conv2d):
            rows = functional.linear(rows, block.skip.weight.flatten(1), block.skip.bias)
        return to_maps(hidden.index_select(0, torch.from_numpy(places.flatten())) + rows, x)


def use_winograd(stages: nn.ModuleList) -> None:
    """Replace the wide residual blocks in the encoder's `stages`, which must not be training."""
    for stage in stages:
        for name, block in list(stage.named_children()):
            if isinstance(block, ResidualBlock) and block.conv2.out_channels >= MIN_CHANNELS:
                stage.add_module(name, _WinogradBlock(block).eval())
