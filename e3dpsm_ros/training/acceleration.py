"""A small network leaves a GPU waiting for Python. These remove the wait, and change no result."""

import gc
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn

from e3dpsm_ros.model.network import PoseNetwork

Tensors = dict[str, Tensor]
Step = Callable[[Tensors, Tensors], tuple[Tensors, Tensors]]


class _Flattened(nn.Module):
    """A step as a module of plain tensors, which is what CUDA graphs take."""

    def __init__(self, step: Step, network: nn.Module, batch: Tensors, state: Tensors) -> None:
        super().__init__()
        self.step, self.network = step, network
        self.batch_names, self.state_names = list(batch), list(state)

    def forward(self, *tensors: Tensor) -> tuple[Tensors, Tensors]:
        batch = dict(zip(self.batch_names, tensors, strict=False))
        terms, state = self.step(
            batch, dict(zip(self.state_names, tensors[len(batch) :], strict=True))
        )
        return terms, {name: value.detach() for name, value in state.items()}


def graphed(step: Step, network: nn.Module, batch: Tensors, state: Tensors) -> Step:
    """Record `step` and its backward pass once, and replay them for inputs of the same shapes."""
    flat = _Flattened(step, network, batch, state)
    examples = tuple(tensor.clone() for tensor in (*batch.values(), *state.values()))
    gc.collect()  # freeing GPU memory in the middle of a recording would spoil it
    mixed = torch.is_autocast_enabled("cuda")
    with torch.autocast("cuda", torch.get_autocast_dtype("cuda"), mixed, cache_enabled=False):
        replay: Any = torch.cuda.make_graphed_callables(flat, examples, allow_unused_input=True)
    return lambda batch, state: replay(
        *(batch[name] for name in flat.batch_names), *(state[name] for name in flat.state_names)
    )


def compile_blocks(network: PoseNetwork) -> None:
    """Compile all but the fusion, whose loop over the frames would take long to compile."""
    network.encoder.compile(dynamic=False)
    network.decoder.compile(dynamic=False)
