"""Save a network as a model folder, and load it again."""

from dataclasses import asdict
from pathlib import Path

import safetensors.torch
from torch import Tensor

from e3dpsm_ros.errors import InputError
from e3dpsm_ros.model.export import export_step
from e3dpsm_ros.model.migration import migrate_fields, migrate_weights
from e3dpsm_ros.model.network import PoseNetwork
from e3dpsm_ros.model.settings import NetworkSettings
from e3dpsm_ros.output import atomic_output
from e3dpsm_ros.tracking import model_folder
from e3dpsm_ros.tracking.model_folder import ModelSettings


def model_settings(settings: NetworkSettings) -> ModelSettings:
    """The time surfaces that a preset is made for."""
    if settings.sizes.released:
        return ModelSettings(asdict(settings), windows="packets", decay_ms=33.0)
    return ModelSettings(asdict(settings), windows="rate", decay_ms=40.0)


def save_model(network: PoseNetwork, folder: str | Path, card: str = "") -> None:
    """Write weights, ONNX step, settings and the Markdown `card` into a new or empty folder."""
    weights = {name: _compact_tensor(value) for name, value in network.state_dict().items()}
    _require_finite(weights, "the network")
    with atomic_output(Path(folder), is_directory=True) as scratch:
        scratch.mkdir()
        model_folder.write_settings(scratch, model_settings(network.settings))
        (scratch / model_folder.WEIGHTS_FILE).write_bytes(safetensors.torch.save(weights))
        export_step(network, scratch / model_folder.ONNX_FILE)
        card = card or f"# E-3DPSM, {network.settings.preset} preset\n"
        (scratch / model_folder.CARD_FILE).write_text(card, encoding="utf-8")


def load_model(folder: str | Path | None = None, fusion: str | None = None) -> PoseNetwork:
    """The network of a model directory or name (default: base), in evaluation mode on the CPU.

    `fusion` replaces the saved way of fusing, to score the same weights under an ablation.
    """
    folder = model_folder.find_model(folder)
    stored = model_folder.read_settings(folder)
    outdated = stored.format_version == 1
    fields = migrate_fields(stored.network) if outdated else dict(stored.network)
    if fusion is not None:
        fields["fusion"] = fusion
    try:
        settings = NetworkSettings(**fields)
    except TypeError as error:
        raise InputError(f"{folder} has unknown settings ({error}); upgrade e3dpsm_ros") from error
    network = PoseNetwork(settings)
    path = folder / model_folder.WEIGHTS_FILE
    try:
        weights = safetensors.torch.load_file(path)
        if outdated:
            weights = migrate_weights(weights, stored.network, folder)
        network.load_state_dict(weights)
    except (OSError, safetensors.SafetensorError) as error:
        raise InputError(f"{path} cannot be read ({error}); export the model again") from error
    except (KeyError, RuntimeError) as error:
        raise InputError(f"{path} does not fit {settings}; export the model again") from error
    _require_finite(weights, str(path))
    return network.eval()


def _compact_tensor(tensor: Tensor) -> Tensor:
    """Return `tensor` on the CPU, as float16 if that changes none of its values."""
    tensor = tensor.cpu().contiguous()
    if tensor.is_floating_point() and (tensor.half() == tensor).all():
        return tensor.half()
    return tensor


def _require_finite(weights: dict[str, Tensor], source: str) -> None:
    for name, value in weights.items():
        if not value.isfinite().all():
            raise InputError(f"{source} has NaN or infinity in {name}; use an earlier checkpoint")
