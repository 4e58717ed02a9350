"""A fixed resampling that spends the pixels of `lite` on the legs, which the fisheye shrinks."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from e3dpsm_ros.model.settings import SURFACE_SHAPE

SIZE = 160
PATCH = 4


@dataclass(frozen=True)
class _Warp:
    """A rising cubic from -1..1 to the pixels `first`..`last`, with 0 going to `centre`."""

    first: int
    last: int
    centre: float
    magnification: float

    @property
    def _coefficients(self) -> tuple[float, float, float]:
        linear = SIZE / 2 / self.magnification
        square = (self.first + self.last) / 2 - self.centre
        return linear, square, (self.last - self.first + 1) / 2 - linear

    def indices(self) -> Tensor:
        """The source pixel of each of the `SIZE` samples."""
        linear, square, cube = self._coefficients
        u = cell_centres(SIZE).double()
        return (self.centre + linear * u + square * u**2 + cube * u**3).round().long()

    def invert(self, pixel: Tensor) -> Tensor:
        """Solve the cubic, by the hyperbolic formula for one real root."""
        linear, square, cube = self._coefficients
        shift = square / (3 * cube)
        p = linear / cube - 3 * shift**2
        q = 2 * shift**3 - shift * linear / cube + (self.centre - pixel) / cube
        radius = 2 * math.sqrt(p / 3)
        return -radius * torch.sinh(torch.asinh(3 * q / (p * radius)) / 3) - shift


# The columns left out lie beyond the lens's image circle.
_COLUMNS = _Warp(26, 231, centre=128, magnification=1.5)
_ROWS = _Warp(0, 191, centre=104, magnification=1.25)


def cell_centres(count: int) -> Tensor:
    """The centres of `count` equal cells that span -1..1."""
    return (2 * torch.arange(count) + 1) / count - 1


def to_fovea(pixels: Tensor) -> Tensor:
    """Map (..., 2) x, y in the 256x192 surface to the warped image, whose edges are at -1 and 1.

    Integer coordinates are pixel centres. Points outside the warped image go beyond -1..1.
    """
    return torch.stack([_COLUMNS.invert(pixels[..., 0]), _ROWS.invert(pixels[..., 1])], -1)


class Fovea(nn.Module):
    """Warp (N, 2, 192, 256) surfaces and cut them into 4x4 patches: (N, 32, 40, 40).

    One gather does both and leaves the channels last, so the stem is a 1x1 convolution. That
    equals a 4x4 one of stride 4, which cuDNN runs slowly on two channels.
    """

    channels = SURFACE_SHAPE[0] * PATCH**2
    side = SIZE // PATCH
    index: Tensor

    def __init__(self) -> None:
        super().__init__()
        index = torch.arange(math.prod(SURFACE_SHAPE)).view(SURFACE_SHAPE)
        index = index[:, _ROWS.indices()][:, :, _COLUMNS.indices()]
        index = index.view(-1, self.side, PATCH, self.side, PATCH).permute(1, 3, 0, 2, 4)
        self.register_buffer("index", index.reshape(1, -1), persistent=False)

    def forward(self, surfaces: Tensor) -> Tensor:
        patches = surfaces.flatten(1).gather(1, self.index.expand(surfaces.shape[0], -1))
        return patches.view(-1, self.side, self.side, self.channels).permute(0, 3, 1, 2)


def smooth_filters(count: int) -> Tensor:
    """Random 1x1 weights that read a patch's density and slopes, nearly alike in both polarities.

    Plain random weights would mostly pass on the speckle of single events, and learn more slowly.
    """
    ramp = torch.linspace(-0.7, 0.7, PATCH).expand(PATCH, PATCH)
    basis = torch.stack([torch.ones_like(ramp), ramp, ramp.T]).flatten(1)
    shares = torch.randn(count, 1, 3) + 0.4 * torch.randn(count, SURFACE_SHAPE[0], 3)
    return 0.1 * (shares @ basis).view(count, -1, 1, 1)
