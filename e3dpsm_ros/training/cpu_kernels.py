"""Faster backward passes for `lite` on a CPU. They change only the rounding."""

from typing import Any

import numba
import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from e3dpsm_ros.model.convolutions import SeparableStage


@numba.njit(fastmath=True)
def _correlate(inputs: np.ndarray, gradients: np.ndarray, out: np.ndarray) -> None:
    """Add to `out` (K, K, W * C) the products of padded `inputs` and `gradients` (N, H, W * C)."""
    size, _, length = out.shape
    channels = (inputs.shape[2] - length) // (size - 1)
    for image in range(len(gradients)):
        for y in range(gradients.shape[1]):
            gradient = gradients[image, y]
            for down in range(size):
                for across in range(size):
                    row, total = inputs[image, y + down, across * channels :], out[down, across]
                    for index in range(length):
                        total[index] += row[index] * gradient[index]


class _Depthwise(torch.autograd.Function):
    """oneDNN takes twenty times as long for a 5x5 kernel's gradient as for the convolution."""

    @staticmethod
    def forward(context: Any, x: Tensor, weight: Tensor) -> Tensor:
        context.save_for_backward(x, weight)
        return functional.conv2d(x, weight, padding=weight.shape[-1] // 2, groups=len(weight))

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, Tensor]:
        x, weight = context.saved_tensors
        channels, size, margin = len(weight), weight.shape[-1], weight.shape[-1] // 2
        padded = functional.pad(x.permute(0, 2, 3, 1), (0, 0, *[margin] * 4))
        out = torch.zeros(size, size, x.shape[-1] * channels)
        for parts in zip(padded.split(16), gradient.permute(0, 2, 3, 1).split(16), strict=True):
            inputs, gradients = (part.float().flatten(2).contiguous().numpy() for part in parts)
            _correlate(inputs, gradients, out.numpy())
        flipped = weight.flip(2, 3).to(gradient.dtype)
        return (
            functional.conv2d(gradient, flipped, padding=margin, groups=channels),
            out.view(size, size, -1, channels).sum(2).permute(2, 0, 1)[:, None],
        )


class _DepthwiseConv(nn.Conv2d):
    def forward(self, x: Tensor) -> Tensor:
        if x.requires_grad and not torch.jit.is_tracing():
            return _Depthwise.apply(x, self.weight)
        return super().forward(x)


def _keep_channels_last(_stage: nn.Module, _inputs: Any, maps: Tensor) -> None:
    """The decoder returns gradients with the channels first, which slows every layer before it."""
    if maps.requires_grad:
        maps.register_hook(lambda gradient: gradient.contiguous(memory_format=torch.channels_last))


def use_cpu_kernels(network: nn.Module) -> None:
    """Change the separable blocks in place. Their weights and their export stay the same."""
    for layer in network.modules():
        if isinstance(layer, SeparableStage):
            layer.register_forward_hook(_keep_channels_last)
        elif isinstance(layer, nn.Conv2d) and layer.groups > 1 and layer.kernel_size[0] > 3:
            layer.__class__ = _DepthwiseConv
