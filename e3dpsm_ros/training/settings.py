"""What a training run does: defaults, then a YAML file, then single overrides."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any

from e3dpsm_ros.errors import InputError
from e3dpsm_ros.model.migration import migrate_fields
from e3dpsm_ros.model.settings import NetworkSettings
from e3dpsm_ros.tracking.model_folder import find_model, read_settings
from e3dpsm_ros.tracking.settings import Validated, setting
from e3dpsm_ros.training.lite_losses import LiteWeights
from e3dpsm_ros.training.losses import LossWeights
from e3dpsm_ros.yaml_loader import load_yaml

RECIPES = Path(__file__).parent / "recipes"


@dataclass(frozen=True)
class Schedule(Validated):
    """How much is learnt, and how fast."""

    steps: int = setting(20_000, "Optimiser steps in all", limits=(1, 1e9))
    batch_size: int = setting(8, "Clips in each process's batch", limits=(1, 4096))
    clip_frames: int = setting(16, "Frames in a clip", limits=(1, 1024))
    optimizer: str = setting("muon", "The optimiser", choices=("muon", "adam"))
    learning_rate: float = setting(2e-3, "The rate at its peak", limits=(0.0, 1.0))
    weight_decay: float = setting(0.05, "Of the matrices, under muon", limits=(0.0, 1.0))
    warmup_steps: int = setting(200, "Steps over which the rate rises", limits=(0, 1e9))
    decay_share: float = setting(
        0.7, "The last share of the steps, over which the rate falls to zero", limits=(0.0, 1.0)
    )
    gradient_clip: float = setting(1.0, "The largest gradient norm; 0 for any", limits=(0.0, 1e9))
    freeze_batch_norm: bool = setting(False, "Whether batch norms keep their running statistics")
    boost_new_layers: bool = setting(
        False, "Whether the conditioning, gates and noise terms learn faster, under muon"
    )
    average_rate: float = setting(
        0.004, "The weight of each step in the exported average; 1 for none", limits=(1e-6, 1.0)
    )
    seed: int = setting(0, "Of the weights and the data", limits=(0, 2**31))

    def rate_share(self, step: int) -> float:
        """The share of `learning_rate` that applies at a step."""
        left = (self.steps - step) / max(self.decay_share * self.steps, 1)
        return max(min((step + 1) / (self.warmup_steps + 1), left, 1.0), 0.0)


@dataclass(frozen=True)
class Simulation(Validated):
    """How scenes are made from motion files while training runs."""

    scene_clips: int = setting(6, "Clips in a scene, with the state carried", limits=(1, 1024))
    shuffle: bool = setting(False, "Whether to draw each clip afresh instead, from any scene")
    scenes_per_batch: int = setting(2, "Scenes that are generated together", limits=(1, 1024))
    buffer_batch_count: int = setting(
        128, "Such batches kept for reuse, at 98 kB a frame", limits=(1, 1e6)
    )
    reuse: float = setting(16.0, "Times that a scene is used, on average", limits=(0.1, 1e6))
    validation_batch_count: int = setting(8, "Such batches for validation", limits=(1, 1024))
    coarse_share: float = setting(
        1.0,
        "The fraction of training batches rendered at 256x192, at a quarter of the cost",
        limits=(0.0, 1.0),
    )
    medium_resolution_fraction: float = setting(
        0.0, "The fraction of the others rendered at 384x288, not 640x480", limits=(0.0, 1.0)
    )


@dataclass(frozen=True)
class Recorded(Validated):
    """How labelled recordings are used. Those after `validation_frames` do not apply to paper."""

    epochs: float = setting(
        0.0, "Passes over every clip, in place of schedule.steps; 0 for those", limits=(0.0, 1e6)
    )
    mask_hot_pixels: bool = setting(True, "Whether to ignore hot pixels, as the tracker does")
    filter_flicker: bool = setting(True, "Whether to filter out flicker, as the tracker does")
    validation_frames: int = setting(8000, "The most frames in a validation", limits=(1, 1e9))
    rate_hz: float = setting(100.0, "The rate at which frames are cut", limits=(10.0, 2000.0))
    max_stride: int = setting(4, "A clip takes every nth frame, up to this n", limits=(1, 100))
    run_clips: int = setting(6, "Consecutive clips with the state carried", limits=(1, 1024))
    upside_down_share: float = setting(
        0.06, "The share of clips that are turned round and shown as no wearer", limits=(0.0, 0.5)
    )
    simulated_share: float = setting(
        0.25, "The share of each batch that is simulated, mostly with no wearer", limits=(0.0, 0.9)
    )


@dataclass(frozen=True)
class Machine(Validated):
    """Where and how a run executes. These may change when it resumes."""

    accelerator: str = setting("auto", "What to train on", choices=("auto", "cpu", "cuda"))
    devices: int = setting(1, "Processes on each machine, one for each GPU", limits=(1, 64))
    nodes: int = setting(1, "Machines", limits=(1, 1024))
    precision: str = setting(
        "32-true", "Lightning's precision", choices=("32-true", "bf16-mixed", "16-mixed")
    )
    workers: int = setting(1, "Data processes beside each training process", limits=(0, 256))
    cuda_graph: bool = setting(False, "Whether to replay the step as a CUDA graph; one GPU only")
    compile: bool = setting(False, "Whether to fuse kernels with torch.compile")
    validate_steps: int = setting(500, "Steps between validations", limits=(1, 1e9))
    checkpoint_steps: int = setting(100, "Steps between checkpoints", limits=(1, 1e9))


@dataclass(frozen=True)
class TrainSettings:
    """One section of the YAML file each."""

    network: NetworkSettings = field(default_factory=NetworkSettings)
    schedule: Schedule = field(default_factory=Schedule)
    simulation: Simulation = field(default_factory=Simulation)
    recorded: Recorded = field(default_factory=Recorded)
    paper_losses: LossWeights = field(default_factory=LossWeights)
    lite_losses: LiteWeights = field(default_factory=LiteWeights)
    machine: Machine = field(default_factory=Machine)


def _section(kind: Any, name: str, values: Mapping[str, Any]) -> Any:
    defaults = {item.name: item.default for item in fields(kind)}
    if unknown := [key for key in values if key not in defaults]:
        raise InputError(f"{name}.{unknown[0]} is no setting; choose from {', '.join(defaults)}")
    return kind(**{key: _number(value, defaults[key]) for key, value in values.items()})


def _number(value: Any, default: Any) -> Any:
    """YAML 1.1 reads 1e-3 as text."""
    try:
        return float(value) if isinstance(value, str) and isinstance(default, float) else value
    except ValueError:
        return value


def load_settings(
    source: str | None = None, overrides: Sequence[str] = (), start: str | None = None
) -> TrainSettings:
    """Read a YAML file or a bundled recipe, and apply overrides such as `schedule.steps=100`.

    The network is that of the model `start`, in whatever they leave open.
    """
    document: Any = {}
    if source is not None:
        recipes = {path.stem: path for path in sorted(RECIPES.glob("*.yaml"))}
        if not (path := recipes.get(source, Path(source))).is_file():
            raise InputError(f"{source} is neither a file nor one of {', '.join(recipes)}")
        document = load_yaml(path.read_bytes(), path) or {}
    kinds = {item.name: item.default_factory for item in fields(TrainSettings)}
    if not isinstance(document, dict) or not document.keys() <= kinds.keys():
        raise InputError(f"{source} must hold only the sections {', '.join(kinds)}")
    if wrong := [name for name, values in document.items() if not isinstance(values or {}, dict)]:
        raise InputError(f"the section {wrong[0]} of {source} needs `name: value` lines")
    if start is not None:
        inherited = migrate_fields(read_settings(find_model(start)).network)
        document["network"] = inherited | (document.get("network") or {})
    for override in overrides:
        key, equals, value = override.partition("=")
        section, _, name = key.partition(".")
        if not equals or section not in kinds:
            raise InputError(f"{override!r} is not SECTION.NAME=VALUE for {', '.join(kinds)}")
        document[section] = {**(document.get(section) or {}), name: load_yaml(value, override)}
    return TrainSettings(**{k: _section(kinds[k], k, v or {}) for k, v in document.items()})
