"""The paper's five losses, in the form and with the weights that the authors' code gives them."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from functools import cache
from typing import Protocol

import torch
from torch import Tensor

from e3dpsm_ros.camera import EE3D
from e3dpsm_ros.errors import InputError
from e3dpsm_ros.skeleton import BONES, LIMB_BONES

# 1 on the trunk, 1.5 on the arms, 2 on the legs.
JOINT_WEIGHTS = (1.0, 1.0, 1.0, 1.5, 1.5, 1.0, 1.5, 1.5, 1.0, 2.0, 2.0, 2.0, 1.0, 2.0, 2.0, 2.0)

# The 2D loss projects through the calibration's fitted inverse (ocam_python's numbers, MIT): pixels
# from the centre, in ascending powers of a ray's elevation above the image plane.
_RADIUS_BY_ELEVATION = (
    246.6005264081955,
    -144.46050086323186,
    -6.623493739381609,
    -18.73714768763699,
    14.831092227948636,
    2.799534643010187,
    0.22537325854693227,
    -4.961875735775215,
    1.7473552065831635,
)
_SCALE = 0.4  # from the sensor's pixels to the time surface's
_MARGIN = 28.0  # a joint is supervised up to this many of those pixels outside the image


@dataclass(frozen=True)
class LossWeights:
    """What multiplies each term. The defaults are the factors that the authors' code applies.

    Its settings read 0.02, 0.01, 0.01, 0.001 and 0.001, but the first three are squared along with
    the error, and the fourth cancels in a weighted mean.
    """

    pose: float = 4e-4  # per mm^2
    delta: float = 1e-4  # per mm^2
    projection: float = 1e-4  # per px^2, at 256x192
    bone_length: float = 1.0  # per mm
    bone_angle: float = 1e-3

    def __post_init__(self) -> None:
        for name, weight in asdict(self).items():
            if not isinstance(weight, int | float) or not 0 <= weight < float("inf"):
                raise InputError(f"the {name} loss has the weight {weight!r}; give 0 or more")


class _Poses(Protocol):
    @property
    def fused(self) -> Tensor: ...
    @property
    def delta(self) -> Tensor: ...


def paper_losses(
    output: _Poses, batch: Mapping[str, Tensor], weights: LossWeights
) -> dict[str, Tensor]:
    """Each weighted term under its name in LossWeights. The total loss is their plain sum.

    Every term is a mean over clips, so averaging gradients over processes equals a larger batch.
    """
    joint_weights, limbs, bones = _tables(output.fused.device)
    with torch.autocast(output.fused.device.type, enabled=False):
        labelled = batch["labelled"][..., None]
        fused = 1000 * output.fused.float()
        # A missing label may hold anything, and NaN would survive a product with zero.
        truth = 1000 * torch.where(labelled[..., None], batch["joints"].float(), 1.0)
        pixels = project(truth)
        weight = joint_weights * (labelled & _near_image(pixels))

        # The authors mask by the later frame alone, and so learn a leap after each missing label.
        step_error = 1000 * output.delta[:, 1:].float() - truth.diff(dim=1)
        step_weight = weight[:, 1:] * labelled[:, :-1]

        length_error = _bones(fused, limbs).norm(dim=-1) - _bones(truth, limbs).norm(dim=-1)
        limb_weight = weight[..., limbs].prod(dim=-1)
        limb_share = limb_weight / limb_weight.sum(dim=(1, 2), keepdim=True).clamp(min=1)
        cosine = torch.cosine_similarity(_bones(fused, bones), _bones(truth, bones), dim=-1)

        terms = {
            "pose": _mean_square(fused - truth, weight),
            "delta": _mean_square(step_error, step_weight),
            "projection": _mean_square(project(fused) - pixels, weight),
            "bone_length": (limb_share * length_error.abs()).sum(dim=(1, 2)).mean(),
            "bone_angle": (labelled * (1 - cosine)).sum(dim=-1).mean(),
        }
    return {name: getattr(weights, name) * term for name, term in terms.items()}


def project(points: Tensor) -> Tensor:
    """Points (..., 3) in the optical frame to pixels (..., 2) at 256x192, differentiably."""
    x, y, z = points.unbind(dim=-1)
    off_axis = (x * x + y * y).clamp(min=1e-12).sqrt()
    elevation = torch.atan2(z, off_axis)
    radius = torch.zeros_like(z)
    for coefficient in reversed(_RADIUS_BY_ELEVATION):
        radius = radius * elevation + coefficient
    gain = radius / off_axis
    return _SCALE * torch.stack([EE3D.cx + gain * x, EE3D.cy + gain * y], dim=-1)


@cache
def _tables(device: torch.device) -> tuple[Tensor, ...]:
    """Kept on the device, since copying them there at every step would stall a GPU."""
    with torch.inference_mode(False):  # validation may come first, and training must reuse them
        return tuple(torch.tensor(t, device=device) for t in (JOINT_WEIGHTS, LIMB_BONES, BONES))


def _near_image(pixels: Tensor) -> Tensor:
    u, v = pixels.unbind(dim=-1)
    inside = (u < _SCALE * EE3D.width + _MARGIN) & (v < _SCALE * EE3D.height + _MARGIN)
    return inside & (u > -_MARGIN) & (v > -_MARGIN)


def _bones(joints: Tensor, ends: Tensor) -> Tensor:
    return joints.index_select(-2, ends[:, 1]) - joints.index_select(-2, ends[:, 0])


def _mean_square(error: Tensor, weight: Tensor) -> Tensor:
    """Masked joints count as zero, as in the authors' code. A clip of one frame has no steps."""
    return (weight[..., None] * error).square().sum() / max(error.numel(), 1)
