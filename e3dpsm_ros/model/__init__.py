"""The network, in PyTorch. Tracking runs its ONNX export and does not import this package."""

from e3dpsm_ros.model.checkpoint import load_checkpoint
from e3dpsm_ros.model.folder import load_model, model_settings, save_model
from e3dpsm_ros.model.fovea import to_fovea
from e3dpsm_ros.model.network import Output, PoseNetwork
from e3dpsm_ros.model.settings import FUSIONS, PRESETS, NetworkSettings

__all__ = [
    "FUSIONS",
    "PRESETS",
    "NetworkSettings",
    "Output",
    "PoseNetwork",
    "load_checkpoint",
    "load_model",
    "model_settings",
    "save_model",
    "to_fovea",
]
