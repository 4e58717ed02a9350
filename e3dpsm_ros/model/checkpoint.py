"""Load the authors' checkpoint into the `paper` preset."""

import math
import re
from pathlib import Path
from typing import NamedTuple

import torch
from torch import Tensor

from e3dpsm_ros.errors import InputError
from e3dpsm_ros.model.fusion import POSE_SHAPE
from e3dpsm_ros.model.network import PoseNetwork
from e3dpsm_ros.model.settings import NetworkSettings
from e3dpsm_ros.model.torch_archive import StoredTensor, read_weights

_STATES = math.prod(POSE_SHAPE)
_IDENTITIES = ("kalman_filter.F", "kalman_filter.B", "kalman_filter.H")
_OWNERS = ("event_3d_posenet.", "kalman_filter.")
_WRAPPERS = re.compile(r"^(model\.|module\.|_orig_mod\.)*")  # Lightning, DDP and torch.compile
_LISTED_KEYS = 5

# Our module or parameter on the left, and theirs on the right. `@i/n` means that ours is the i-th
# of n equal blocks of rows in theirs.
_RESIDUAL = {
    "bn1": "bn1",
    "conv1": "conv1",
    "bn2": "bn2",
    "conv2": "conv2",
    "skip": "shortcut_conv",
}
_STAGE = {
    "2": "0.pool",
    **{
        f"{our_block}.{ours}": f"{their_block}.{theirs}"
        for our_block, their_block in ((0, "0.res_blocks.0"), (1, "0.res_blocks.1"), (3, "1"))
        for ours, theirs in _RESIDUAL.items()
    },
}
_PIXEL_ATTENTION = {
    "group_norm": "norm",
    "enter": "proj_in",
    "norm": "transformer_blocks.0.norm1",
    "value_outer": "transformer_blocks.0.attn1.value_proj",
    "value_inner": "transformer_blocks.0.attn1.deform_attn.value_proj",
    "points.offsets": "transformer_blocks.0.attn1.deform_attn.sampling_offsets",
    "points.weights": "transformer_blocks.0.attn1.deform_attn.attention_weights",
    "output_inner": "transformer_blocks.0.attn1.deform_attn.output_proj",
    "output_outer": "transformer_blocks.0.attn1.output_proj",
    "mlp_norm": "transformer_blocks.0.norm3",
    "mlp.value": "transformer_blocks.0.geglu.proj@0/2",
    "mlp.gate": "transformer_blocks.0.geglu.proj@1/2",
    "mlp.output": "transformer_blocks.0.dense",
    "leave": "proj_out",
}
_S5 = {
    "poles": "s5.seq.Lambda",
    "input": "s5.seq.B",
    "output": "s5.seq.C",
    "through": "s5.seq.D",
    "log_step": "s5.seq.log_step",
    "norm": "attn_norm",
    "mlp_norm": "ff_norm",
    "mlp.value": "ff_enc@0/2",
    "mlp.gate": "ff_enc@1/2",
    "mlp.output": "ff_dec",
}
_DECODER_LAYER = {
    "joints.norm": "norm1",
    "joints.branch.output": "self_attn.out_proj",
    "cross.norm": "norm2",
    "cross.branch.output": "multihead_attn.out_proj",
    "mlp.norm": "norm3",
    "mlp.branch.0": "linear1",
    "mlp.branch.3": "linear2",
    **{
        f"{ours}.branch.{projection}.{kind}": f"{theirs}.in_proj_{kind}@{part}/3"
        for ours, theirs in (("joints", "self_attn"), ("cross", "multihead_attn"))
        for part, projection in enumerate(("query", "key", "value"))
        for kind in ("weight", "bias")
    },
}
_REST = {
    "encoder.stem.0": "conv1.0",
    "decoder.queries": "query_decoder.joint_queries",
    "direct": "initial_pose_head",
    "fusion.delta": "delta_head",
    "fusion.embedding_in": "pose_embedding.fc.0",
    "fusion.embedding_out": "pose_embedding.fc.2",
}


class _Source(NamedTuple):
    """Where one of our tensors lies in the authors' checkpoint."""

    key: str
    shape: tuple[int, ...]
    part: int = 0
    parts: int = 1


def load_checkpoint(path: str | Path) -> PoseNetwork:
    """The authors' network from their Lightning file, changed to answer in the optical frame."""
    path, network = Path(path), PoseNetwork(NetworkSettings("paper"))
    sources = _sources(network)
    shapes = {source.key: source.shape for source in sources.values()}
    shapes |= dict.fromkeys(_IDENTITIES, (_STATES, _STATES))
    theirs = read_weights(path, lambda stored: _choose(stored, shapes, path))
    _refuse(
        path,
        {
            "NaN or infinite": [key for key, value in theirs.items() if not value.isfinite().all()],
            "negative": [
                key for key, value in theirs.items() if "running_var" in key and value.min() < 0
            ],
            "not the identity": [
                key for key in _IDENTITIES if not theirs[key].equal(torch.eye(_STATES))
            ],
        },
    )
    ours = network.state_dict()
    for name, source in sources.items():
        ours[name].copy_(theirs[source.key].chunk(source.parts)[source.part].reshape_as(ours[name]))
    _turn_to_optical_frame(ours)
    return network.eval()


def _sources(network: PoseNetwork) -> dict[str, _Source]:
    encoder = network.encoder
    groups = [("", "", _REST)]
    for i, name in enumerate(encoder.attention):
        groups.append((f"encoder.stages.{i}.", f"encoder_backbone.{i}.", _STAGE))
        groups.append((f"encoder.attention.{name}.", f"encoder_backbone.{i}.2.", _PIXEL_ATTENTION))
    groups += [(f"encoder.s5.{name}.", f"s5_blocks.{i}.", _S5) for i, name in enumerate(encoder.s5)]
    groups += [
        (f"decoder.layers.{i}.", f"query_decoder.transformer_decoder.layers.{i}.", _DECODER_LAYER)
        for i in range(len(network.decoder.layers))
    ]
    names = {
        our_prefix + ours: f"event_3d_posenet.{their_prefix}{theirs}"
        for our_prefix, their_prefix, table in groups
        for ours, theirs in table.items()
    }
    sources = {}
    for name, value in network.state_dict().items():
        module, _, leaf = name.rpartition(".")
        if leaf in ("log_process_var", "log_measurement_var"):
            sources[name] = _Source(f"kalman_filter.{leaf}", (_STATES,))
        elif leaf != "num_batches_tracked":
            key, _, block = (names.get(name) or names[module]).partition("@")
            key += "" if name in names else f".{leaf}"
            part, parts = map(int, (block or "0/1").split("/"))
            kernel = (1, 1) if key.endswith((".proj_in.weight", ".proj_out.weight")) else ()
            shape = (parts * len(value), *value.shape[1:], *kernel)
            sources[name] = _Source(key, shape, part, parts)
    return sources


def _choose(
    stored: dict[str, StoredTensor], shapes: dict[str, tuple[int, ...]], path: Path
) -> dict[str, StoredTensor]:
    """The network's tensors, once all are known to be there in the right shapes."""
    found = {
        bare: value
        for key, value in stored.items()
        if (bare := _WRAPPERS.sub("", key)).startswith(_OWNERS)
        and not bare.endswith("num_batches_tracked")
    }
    _refuse(
        path,
        {
            "missing": [key for key in shapes if key not in found],
            "misshapen": [
                f"{key} is {found[key].shape}, not {shape}"
                for key, shape in shapes.items()
                if key in found and found[key].shape != shape
            ],
            # Leaving a layer out would give plausible, wrong poses.
            "unknown": [ascii(key) for key in found if key not in shapes],
        },
    )
    return found


def _refuse(path: Path, faults: dict[str, list[str]]) -> None:
    reports = [
        f"{len(keys)} {fault}: {', '.join(keys[:_LISTED_KEYS])}"
        + (", ..." if len(keys) > _LISTED_KEYS else "")
        for fault, keys in faults.items()
        if keys
    ]
    if reports:
        raise InputError(
            f"{path} has keys that do not fit ({'; '.join(reports)}); "
            "give a checkpoint of the released E-3DPSM network"
        )


def _turn_to_optical_frame(weights: dict[str, Tensor]) -> None:
    """The authors' frame is half a turn about x from ours, which is only a change of signs."""
    signs = torch.tensor([1.0, -1.0, -1.0])
    for head in ("direct", "fusion.delta"):
        weights[f"{head}.weight"] *= signs[:, None]
        weights[f"{head}.bias"] *= signs
    weights["fusion.embedding_in.weight"] *= signs
