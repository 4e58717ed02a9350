"""The checkpoint file: reading, writing, and migration from format version 1.

Beside Lightning's entries, `e3dpsm` holds the format version, the data's description and the
settings. `state_dict` holds the trained weights under `network.` and their moving average under
`average.`. Each optimiser group lists the `names` of its parameters.
"""

import pickle
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch
from lightning.pytorch.plugins import TorchCheckpointIO
from torch import Tensor

from e3dpsm_ros.errors import InputError
from e3dpsm_ros.model import NetworkSettings, PoseNetwork
from e3dpsm_ros.model.migration import STEM_WEIGHT, migrate_fields, migrate_weights
from e3dpsm_ros.output import atomic_output
from e3dpsm_ros.training.optimizer import is_hidden_matrix

FORMAT_VERSION = 2
SIMULATED = "simulated scenes"
RENAMED_SIMULATION_KEYS = {
    "shelf_reels": "buffer_batch_count",
    "reel_scenes": "scenes_per_batch",
    "validation_reels": "validation_batch_count",
}


class CheckpointIO(TorchCheckpointIO):
    """A kill cannot leave half a checkpoint, and loading one runs no code from it."""

    def save_checkpoint(self, checkpoint: dict[str, Any], path: Any, *_: Any, **__: Any) -> None:
        with atomic_output(Path(path)) as temporary_path:
            torch.save(checkpoint, temporary_path)

    def load_checkpoint(self, path: Any, *_: Any, **__: Any) -> dict[str, Any]:
        try:
            checkpoint = dict(torch.load(path, map_location="cpu", weights_only=True))
        except (EOFError, OSError, RuntimeError, TypeError, pickle.UnpicklingError) as error:
            raise InputError(f"{path} is damaged or not ours; delete it to start again") from error
        version = checkpoint.get("e3dpsm", {}).get("format_version")
        if version not in (1, FORMAT_VERSION):
            raise InputError(
                f"{path} has format_version {version}, but this release reads 1 to "
                f"{FORMAT_VERSION}; upgrade e3dpsm_ros"
            )
        return migrate_checkpoint(checkpoint, path) if version == 1 else checkpoint


def migrate_checkpoint(checkpoint: Mapping[str, Any], source: object) -> dict[str, Any]:
    """Convert a version 1 checkpoint. The weight average starts from its weights."""
    stored = checkpoint["e3dpsm"]
    old_weights = {k.removeprefix("network."): v for k, v in checkpoint["state_dict"].items()}
    weights = migrate_weights(old_weights, stored["network"], source)
    header = {"data": SIMULATED, **stored, "format_version": FORMAT_VERSION}
    header["network"] = migrate_fields(stored["network"])
    header["schedule"] = {k: v for k, v in stored["schedule"].items() if k != "flow_only"}
    header["simulation"] = {
        RENAMED_SIMULATION_KEYS.get(key, key): value for key, value in stored["simulation"].items()
    }
    # Without buffers, and without a flow head, whose parameters came last in each group.
    names = dict(PoseNetwork(NetworkSettings(**header["network"])).named_parameters()).keys()
    parameters = {name: value for name, value in old_weights.items() if name in names}
    (optimizer,) = checkpoint["optimizer_states"]
    return dict(
        checkpoint,
        e3dpsm=header,
        state_dict={
            f"{part}.{k}": v for part in ("network", "average") for k, v in weights.items()
        },
        optimizer_states=[_migrate_optimizer(optimizer, parameters, weights)],
        lr_schedulers=[],  # the rate now follows from the step and the settings
    )


def _migrate_optimizer(
    optimizer: Mapping[str, Any], parameters: Mapping[str, Tensor], weights: Mapping[str, Tensor]
) -> dict[str, Any]:
    """Name the old `parameters` in each group, and widen the moments of the stem."""
    group_names = [list(parameters)]  # Adam
    if len(optimizer["param_groups"]) > 1:  # Muon: matrices, the direct head, and the rest
        group_names = [[], [], []]
        for name, value in parameters.items():
            is_head = name.startswith("direct.")
            group_names[0 if is_hidden_matrix(name, value) else 1 if is_head else 2].append(name)
    groups, states = [], {}
    for group, names in zip(optimizer["param_groups"], group_names, strict=True):
        indices = group["params"][: len(names)]
        groups.append(group | {"params": indices, "names": names})
        for index, name in zip(indices, names, strict=True):
            state = optimizer["state"].get(index, {})
            is_widened = name == STEM_WEIGHT and weights[name].shape != parameters[name].shape
            states[index] = _widen_moments(state) if is_widened else state
    return {"state": states, "param_groups": groups}


def _widen_moments(state: Mapping[str, Tensor]) -> dict[str, Tensor]:
    """Double the input channels. A zero second moment would make Adam's first steps too large."""
    return {
        key: value if key == "step" else torch.cat([value, value * (key == "exp_avg_sq")], 1)
        for key, value in state.items()
    }
