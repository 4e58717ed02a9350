"""A training run: its directory, its checkpoints, and the model that it leaves."""

import logging
import shutil
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from datetime import timedelta
from pathlib import Path
from typing import Any

import lightning
import torch
import yaml
from lightning.pytorch.callbacks import ModelCheckpoint, TQDMProgressBar
from lightning.pytorch.loggers import TensorBoardLogger

from e3dpsm_ros.errors import InputError
from e3dpsm_ros.model import PoseNetwork, load_model, save_model
from e3dpsm_ros.tracking.model_folder import CARD_FILE
from e3dpsm_ros.training.acceleration import compile_blocks
from e3dpsm_ros.training.checkpoint import CheckpointIO
from e3dpsm_ros.training.cpu_kernels import use_cpu_kernels
from e3dpsm_ros.training.data import RecordedData, SimulatedData
from e3dpsm_ros.training.module import LOG_STEPS, PoseModule
from e3dpsm_ros.training.settings import TrainSettings
from e3dpsm_ros.training.sigma_calibration import calibrate_sigma

CHECKPOINT = "last.ckpt"
MODEL = "model"
# Lightning's advice on what is here by design.
_NEEDLESS_WARNINGS = (
    ".*does not have many workers",
    ".*exists and is not empty",
    ".*resuming from a checkpoint that ended before the epoch ended",
    ".*in eval mode at the start of training",
    ".*LeafSpec",
)


def _trainer(directory: Path, settings: TrainSettings, minutes: float | None) -> lightning.Trainer:
    machine, schedule = settings.machine, settings.schedule
    checkpoints = ModelCheckpoint(
        directory,
        Path(CHECKPOINT).stem,
        every_n_train_steps=machine.checkpoint_steps,
        enable_version_counter=False,
    )
    callbacks = [checkpoints, _Progress(refresh_rate=LOG_STEPS if machine.cuda_graph else 1)]
    if machine.accelerator == "cuda" and torch.cuda.device_count() < machine.devices:
        raise InputError(
            f"machine.devices is {machine.devices}, but torch finds {torch.cuda.device_count()} "
            "GPUs; lower it, or set machine.accelerator=cpu"
        )
    return lightning.Trainer(
        accelerator=machine.accelerator,
        devices=machine.devices,
        num_nodes=machine.nodes,
        precision=machine.precision,  # type: ignore[arg-type]
        max_steps=schedule.steps,
        gradient_clip_val=schedule.gradient_clip or None,
        val_check_interval=machine.validate_steps,
        check_val_every_n_epoch=None,
        num_sanity_val_steps=0,
        log_every_n_steps=LOG_STEPS,
        logger=TensorBoardLogger(directory, name="tensorboard", version=""),
        callbacks=[*callbacks, *([_Deadline(timedelta(minutes=minutes))] if minutes else [])],
        plugins=[CheckpointIO()],
        enable_model_summary=False,
        use_distributed_sampler=False,
        benchmark=machine.cuda_graph,
    )


class _Deadline(lightning.pytorch.callbacks.Timer):
    """Limits this sitting. Lightning's own timer adds up the sittings of a resumed run."""

    def load_state_dict(self, state_dict: dict) -> None:
        pass


class _Progress(TQDMProgressBar):
    """Counts the run's steps. The data never ends, so Lightning sees one endless epoch."""

    def on_train_start(self, trainer: lightning.Trainer, *_: Any) -> None:
        super().on_train_start()
        self.train_progress_bar.reset(trainer.max_steps)
        self.train_progress_bar.initial = self.train_progress_bar.n = trainer.global_step

    def on_train_epoch_start(self, *_: Any) -> None:
        """It would reset the bar, and a resumed run does not come here."""


@contextmanager
def _quiet() -> Iterator[None]:
    """Without Lightning's tips and its list of the accelerators that are not there."""
    loggers = [logging.getLogger(f"lightning.{part}") for part in ("pytorch", "fabric")]
    levels = [logger.level for logger in loggers]
    with warnings.catch_warnings():
        for message in _NEEDLESS_WARNINGS:
            warnings.filterwarnings("ignore", message)
        try:
            for logger in loggers:
                logger.setLevel(logging.WARNING)
            yield
        finally:
            for logger, level in zip(loggers, levels, strict=True):
                logger.setLevel(level)


def _build_network(settings: TrainSettings, start: str | None) -> PoseNetwork:
    network = PoseNetwork(settings.network)
    if start is not None:
        earlier = load_model(start)
        try:
            network.load_state_dict(earlier.state_dict())
        except RuntimeError as error:
            raise InputError(
                f"{start} is {earlier.settings}, but the settings ask for {settings.network}; "
                "start from such a model, or leave out their network section"
            ) from error
    if network.view is not None and network.sigma is not None:
        network.view.reset_gate()
        network.sigma.scale.fill_(1)  # it is calibrated again at the end
    return network


def _format_errors(errors_mm: dict[str, float], initial_errors_mm: dict[str, float]) -> str:
    lines = []
    for mode, error_mm in errors_mm.items():
        line = f"MPJPE on its validation data, {mode}: {error_mm:.1f} mm"
        if (initial_mm := initial_errors_mm.get(mode)) is not None:
            direction = "down" if error_mm < initial_mm else "UP"
            line += f", {direction} from the {initial_mm:.1f} mm of the model that it started from"
        lines.append(f"{line}.")
    return "\n".join(lines)


def _format_card(data: SimulatedData | RecordedData, start: str | None, summary: str) -> str:
    settings = data.settings
    origin = "from scratch" if start is None else "from an earlier model, whose credits apply too"
    return (
        f"# E-3DPSM, {settings.network.preset} preset\n\n"
        f"Trained on {data.description}, {origin}.\n"
        f"{summary}\n\n"
        f"```yaml\n{yaml.safe_dump(asdict(settings), sort_keys=False)}```\n"
    )


def _export_model(
    network: PoseNetwork, data: SimulatedData | RecordedData, start: str | None, directory: Path
) -> None:
    """Calibrate and save `network`, and report the validation error of the saved model."""
    calibrate_sigma(network, data.val_dataloader())
    temporary_directory = directory.with_name(f".{directory.name}")
    shutil.rmtree(temporary_directory, ignore_errors=True)  # which a killed run may have left
    save_model(network.cpu(), temporary_directory)
    initial_errors_mm = {} if start is None else data.measure_errors(start)
    summary = _format_errors(data.measure_errors(temporary_directory), initial_errors_mm)
    print(summary)
    card = _format_card(data, start, summary)
    (temporary_directory / CARD_FILE).write_text(card, encoding="utf-8")
    shutil.rmtree(directory, ignore_errors=True)
    temporary_directory.rename(directory)


@_quiet()
def train(
    directory: Path,
    data: SimulatedData | RecordedData,
    start: str | None = None,
    minutes: float | None = None,
) -> Path | None:
    """Train as `data.settings` say, from the checkpoint in `directory` or the model `start`.

    Returns the model directory, or None if `minutes` ran out first.
    """
    settings, checkpoint = data.settings, directory / CHECKPOINT
    resumed = checkpoint if checkpoint.exists() else None
    if not resumed and (directory / MODEL).exists():
        raise InputError(f"{directory / MODEL} would be replaced; choose another output directory")
    lightning.seed_everything(settings.schedule.seed, verbose=False)
    network = _build_network(settings, start)
    if settings.machine.precision != "32-true":
        torch.set_float32_matmul_precision("high")
    module = PoseModule(network, settings, data.description, data.stream_count)
    trainer = _trainer(directory, settings, minutes)
    if settings.machine.compile:
        compile_blocks(network)
    elif trainer.strategy.root_device.type == "cpu":
        use_cpu_kernels(network)

    trainer.fit(module, datamodule=data, ckpt_path=resumed)
    trainer.save_checkpoint(checkpoint)
    if trainer.global_step < settings.schedule.steps:
        return None

    if trainer.is_global_zero:
        _export_model(
            module.average.to(trainer.strategy.root_device), data, start, directory / MODEL
        )
    return directory / MODEL
