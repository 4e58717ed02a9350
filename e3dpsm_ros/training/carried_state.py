"""The network's state for every stream of clips, kept from one of its batches to the next."""

from torch import Tensor

from e3dpsm_ros.model.layout import State
from e3dpsm_ros.model.network import PoseNetwork
from e3dpsm_ros.training.transfer import Batch


def reset_rows(value: Tensor, reset_mask: Tensor) -> Tensor:
    """Return one tensor of a state, with the initial zeros in the rows of `reset_mask`."""
    return value.masked_fill(reset_mask.view(-1, *[1] * (value.ndim - 1)), 0)


class StateTable:
    """A row of state for each of `stream_count` streams, on the network's device."""

    def __init__(self, network: PoseNetwork, stream_count: int) -> None:
        self._rows = network.initial_state(stream_count)
        self._filter_names = network.fusion.state_shapes.keys()

    def read_state(self, batch: Batch) -> State:
        """Return the state from which the rows of `batch` continue."""
        index, filter_mask = batch["stream_index"], batch["reset_mask"]
        memory_mask = filter_mask & ~batch["stale_memory_mask"]
        return {
            name: reset_rows(
                rows[index], filter_mask if name in self._filter_names else memory_mask
            )
            for name, rows in self._rows.items()
        }

    def write_state(self, batch: Batch, state: State) -> None:
        """Store the state after `batch`. A float16 overflow must not reach later steps."""
        for name, rows in self._rows.items():
            value = state[name].detach().to(rows.dtype).nan_to_num(0, 0, 0)
            rows.index_copy_(0, batch["stream_index"], value)
