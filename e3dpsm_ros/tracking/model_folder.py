"""A model folder: settings, safetensors weights, the ONNX step and a card. Nothing is pickled."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from e3dpsm_ros.errors import InputError

FORMAT_VERSION = 2  # model.migration converts the weights of version 1
CONDITIONING_SIZE = 7  # of that input of the graph; see model.conditioning
SETTINGS_FILE = "settings.json"
WEIGHTS_FILE = "weights.safetensors"
ONNX_FILE = "step.onnx"
CARD_FILE = "README.md"
SHIPPED = Path(__file__).resolve().parents[1] / "models"
AUTO_MODEL, BASE_MODEL, LITE_MODEL = "auto", "base", "lite"
SHIPPED_MODELS = (BASE_MODEL, LITE_MODEL)


@dataclass(frozen=True)
class ModelSettings:
    """What a model was trained to see, and the network's own settings."""

    network: dict[str, Any]  # "preset" and the other fields of model.NetworkSettings
    windows: str = "rate"  # "rate": any fixed rate; "packets": the authors' packets
    decay_ms: float = 40.0
    camera: str = "ee3d"
    format_version: int = FORMAT_VERSION

    def __post_init__(self) -> None:
        if not isinstance(self.network, dict) or "preset" not in self.network:
            raise InputError("network must hold a preset")
        if self.windows not in ("rate", "packets"):
            raise InputError(f"windows is {self.windows!r}, not rate or packets")
        if not isinstance(self.decay_ms, int | float) or not 1 <= self.decay_ms <= 1000:
            raise InputError(f"decay_ms is {self.decay_ms!r}, not a number from 1 to 1000")
        if self.camera != "ee3d":
            raise InputError(f"camera is {self.camera!r}, but every model sees through ee3d")


def resolve_model(model: str | Path | None = None) -> str | Path:
    """Replace auto, the default, by base. The node resolves auto itself; see ros.model_choice."""
    return BASE_MODEL if not model or model == AUTO_MODEL else model


def find_model(model: str | Path | None = None) -> Path:
    """The folder of a shipped model's name or of a path; by default, of the shipped `base`."""
    model = resolve_model(model)
    # A bare name means the shipped model, whatever the working folder holds; "./lite" is a path.
    folder = SHIPPED / model if model in SHIPPED_MODELS else Path(model).expanduser()
    if not (folder / SETTINGS_FILE).is_file():
        raise InputError(
            f"there is no model at {folder} (no {SETTINGS_FILE}); give {AUTO_MODEL}, "
            f"{', '.join(SHIPPED_MODELS)}, or a directory written by `e3dpsm train` or "
            "`e3dpsm import-checkpoint`"
        )
    return folder


def read_settings(folder: Path) -> ModelSettings:
    """The settings in a model folder."""
    path = folder / SETTINGS_FILE
    try:
        fields = json.loads(path.read_bytes())
        if (version := fields["format_version"]) not in range(1, FORMAT_VERSION + 1):
            raise InputError(f"its format is {version!r}; upgrade e3dpsm_ros to read it")
        return ModelSettings(**fields)
    except InputError as error:
        raise InputError(f"{path}: {error}") from error
    except (ValueError, TypeError, KeyError, AttributeError, RecursionError) as error:
        raise InputError(f"{path} is damaged ({error!r}); export the model again") from error


def write_settings(folder: Path, settings: ModelSettings) -> None:
    """Write the settings into a model folder that is being made."""
    text = json.dumps(asdict(settings), indent=2)
    (folder / SETTINGS_FILE).write_text(text + "\n", encoding="utf-8")
