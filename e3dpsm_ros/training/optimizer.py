"""Adam, or Muon (Jordan et al., 2024) for hidden matrices and AdamW for the rest."""

from collections import defaultdict
from collections.abc import Callable, Mapping
from typing import Any

import torch
from torch import Tensor, nn

from e3dpsm_ros.model.network import PoseNetwork
from e3dpsm_ros.training.settings import Schedule

MOMENTUM = 0.95
ADAM_RMS = 0.2  # of a typical Adam update; matching it lets both share one learning rate
SMALLEST_SIDE = 32
# Factors of the learning rate under Muon. The first key that occurs in a parameter's name applies.
# These layers output metres or image positions, where a full-sized step is centimetres of noise.
PAPER_RATE_SCALES = {"direct.": 0.1}
RATE_SCALES = PAPER_RATE_SCALES | {".offset.": 0.1, ".offsets.": 0.3, "fusion.delta.": 0.3}
# Small batches would degrade the trained layers at the rate that the newer ones need.
BOOSTED_RATE_SCALES = RATE_SCALES | {
    "conditioning.": 8,
    "gyro.": 16,
    "joint_motion.": 10,
    "view.": 4,
    "sigma.": 3,
    "stem.": 2,
    "log_": 8,
}


def _as_matrix(tensor: Tensor) -> Tensor:
    return tensor.flatten(1) if tensor.ndim == 4 else tensor.flatten(0, -2)


def is_hidden_matrix(name: str, parameter: Tensor) -> bool:
    """Whether Muon updates this parameter. Embeddings and narrow layers go to AdamW."""
    is_matrix = parameter.ndim > 1 and not name.endswith(("position", "queries"))
    return is_matrix and min(_as_matrix(parameter).shape) >= SMALLEST_SIDE


def orthogonalise(matrices: Tensor) -> Tensor:
    """Move every singular value of (N, rows, columns) close to 1, by Newton-Schulz steps."""
    if matrices.shape[1] > matrices.shape[2]:
        return orthogonalise(matrices.mT).mT
    x = matrices / (matrices.norm(dim=(1, 2), keepdim=True) + 1e-12)
    for _ in range(5):
        gram = x @ x.mT
        x = torch.baddbmm(x, gram.baddbmm(gram, gram, beta=-4.775, alpha=2.0315), x, beta=3.4445)
    return x


class Muon(torch.optim.AdamW):
    """PyTorch's own Muon takes neither convolutions nor other parameters, nor batches its work."""

    def __init__(
        self, network: nn.Module, rate: float, weight_decay: float, rate_scales: Mapping[str, float]
    ) -> None:
        members: dict[tuple[bool, float], dict[str, Tensor]] = defaultdict(dict)
        for name, parameter in network.named_parameters():
            scale = next((value for key, value in rate_scales.items() if key in name), 1)
            members[is_hidden_matrix(name, parameter), scale][name] = parameter
        groups = [
            # The decay is multiplied by the group's rate, and must not follow its scale.
            _build_group(parameters, rate, scale)
            | {"is_matrix": is_matrix, "weight_decay": is_matrix * weight_decay / scale}
            for (is_matrix, scale), parameters in members.items()
        ]
        super().__init__(groups, rate, betas=(0.9, 0.98))

    def step(self, closure: Callable[[], Any] | None = None) -> Any:  # type: ignore[override]
        loss = None if closure is None else closure()
        for group in self.param_groups:
            if group["is_matrix"]:
                self._step_matrices(group)
        super().step()
        return loss

    @torch.no_grad()
    def _step_matrices(self, group: dict[str, Any]) -> None:
        """Update the matrices and drop their gradients, so that AdamW passes them by."""
        weights = [weight for weight in group["params"] if weight.grad is not None]
        if not weights:
            return
        for weight in weights:
            if not self.state[weight]:
                self.state[weight] = {"step": torch.zeros(()), "mean": torch.zeros_like(weight)}
        gradients, means = [w.grad for w in weights], [self.state[w]["mean"] for w in weights]
        torch._foreach_lerp_(means, gradients, 1 - MOMENTUM)
        torch._foreach_lerp_(gradients, means, MOMENTUM)  # Nesterov's look-ahead
        torch._foreach_mul_(weights, 1 - group["lr"] * group["weight_decay"])
        by_shape = defaultdict(list)
        for weight in weights:
            by_shape[_as_matrix(weight).shape].append(weight)
        for shape, alike in by_shape.items():
            updates = orthogonalise(torch.stack([_as_matrix(w.grad) for w in alike])).contiguous()
            torch._foreach_add_(
                alike,
                [update.view_as(weight) for update, weight in zip(updates, alike, strict=True)],
                alpha=-group["lr"] * ADAM_RMS * max(shape) ** 0.5,
            )
        for weight in weights:
            weight.grad = None


def _build_group(parameters: Mapping[str, Tensor], rate: float, scale: float) -> dict[str, Any]:
    names, tensors = list(parameters), list(parameters.values())
    return {"params": tensors, "names": names, "lr": rate * scale, "rate_scale": scale}


def build_optimizer(network: PoseNetwork, schedule: Schedule) -> torch.optim.Optimizer:
    """Return the optimiser of `schedule`. Each group has its `names` and its `rate_scale`."""
    rate = schedule.learning_rate
    if schedule.optimizer == "adam":
        return torch.optim.Adam([_build_group(dict(network.named_parameters()), rate, 1)])
    scales = BOOSTED_RATE_SCALES if schedule.boost_new_layers else RATE_SCALES
    is_paper = network.settings.sizes.released
    return Muon(network, rate, schedule.weight_decay, PAPER_RATE_SCALES if is_paper else scales)


def regroup_optimizer_state(
    stored: Mapping[str, Any], optimizer: torch.optim.Optimizer
) -> dict[str, Any]:
    """Return a state dict with the moments of `stored`, and the groups of `optimizer`.

    So changed settings apply when a run resumes, such as a rate below the one that diverged.
    """

    def index_by_name(groups: list[dict[str, Any]]) -> dict[str, int]:
        pairs = (zip(group["names"], group["params"], strict=True) for group in groups)
        return {name: index for pair in pairs for name, index in pair}

    groups = optimizer.state_dict()["param_groups"]
    indices = index_by_name(groups)
    states = {
        indices[name]: state
        for name, index in index_by_name(stored["param_groups"]).items()
        if (state := stored["state"].get(index))
    }
    return {"state": states, "param_groups": groups}
