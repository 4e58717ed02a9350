"""The data of a run, as Lightning asks for it."""

import math
import os
import sys
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path

import lightning
import torch

from e3dpsm_ros.datasets import is_data_set, read_split
from e3dpsm_ros.errors import InputError
from e3dpsm_ros.model import load_model, model_settings
from e3dpsm_ros.simulation.reel import ReelPlan
from e3dpsm_ros.tracking import TrackerSettings
from e3dpsm_ros.training.checkpoint import SIMULATED
from e3dpsm_ros.training.prepared import Cutting, Stretch, prepare
from e3dpsm_ros.training.recorded import HeldOutClips, RecordedClips
from e3dpsm_ros.training.settings import TrainSettings
from e3dpsm_ros.training.simulated_dataset import SimulatedClips, build_validation_batches
from e3dpsm_ros.training.transfer import Batch
from e3dpsm_ros.training.validation import EVENTS_ALONE, measure_clip_errors, measure_tracking_error

HELD_OUT_SHARE = 0.15  # of a recording that belongs to no data set
VALIDATION_RUN_FRAMES = 1000  # with the state carried, as the error is larger just after a reset
# Of the simulated scenes beside recordings, in the order of PLACEMENTS. Some are worn, or the
# model would learn that whatever looks simulated has no wearer.
FINE_TUNING_PLACEMENT_PROBABILITIES = (0.3, 0.42, 0.2, 0.05, 0.03)


def _build_plan(settings: TrainSettings, motion: Path | None, split: str) -> ReelPlan:
    simulation, decay_ms = settings.simulation, model_settings(settings.network).decay_ms
    frames = simulation.scene_clips * settings.schedule.clip_frames
    directories = () if motion is None else (str(motion / split),)
    return ReelPlan(directories, split, simulation.scenes_per_batch, frames, decay_ms)


def _build_simulated_clips(
    settings: TrainSettings, plan: ReelPlan, row_count: int
) -> SimulatedClips:
    simulation = settings.simulation
    plan = replace(
        plan,
        seed=settings.schedule.seed,
        coarse_share=simulation.coarse_share,
        medium_resolution_fraction=simulation.medium_resolution_fraction,
    )
    return SimulatedClips(
        plan,
        row_count,
        settings.schedule.clip_frames,
        simulation.buffer_batch_count,
        simulation.reuse,
        settings.machine.workers,
        simulation.shuffle,
    )


def _iterate_for_process(
    clips: SimulatedClips, trainer: lightning.Trainer, device: torch.device
) -> Iterator[Batch]:
    """Return the batches of this process, from the trainer's step on."""
    plan = replace(clips.plan, seed=clips.plan.seed * trainer.world_size + trainer.global_rank)
    return replace(clips, plan=plan).iterate_batches(device, trainer.global_step)


def _require_motion(motion: Path, *splits: str) -> None:
    for split in splits:
        if not (motion / split).is_dir():
            raise InputError(f"{motion / split} is missing; put motion files in train and val")


class SimulatedData(lightning.LightningDataModule):
    """Scenes made from the motion files in `motion`/train and `motion`/val."""

    trainer: lightning.Trainer
    description = SIMULATED

    def __init__(self, motion: Path, settings: TrainSettings) -> None:
        super().__init__()
        _require_motion(motion, "train", "val")
        self.motion, self.settings = motion, settings
        plan = _build_plan(settings, motion, "train")
        self._clips = _build_simulated_clips(settings, plan, settings.schedule.batch_size)
        self.stream_count = self._clips.stream_count

    @property
    def _device(self) -> torch.device:
        return self.trainer.strategy.root_device

    def train_dataloader(self) -> Iterator[Batch]:
        # A generator's body waits for the first request, by when a checkpoint has set the step.
        yield from _iterate_for_process(self._clips, self.trainer, self._device)

    @cached_property
    def _validation(self) -> list[Batch]:
        settings, plan = self.settings, _build_plan(self.settings, self.motion, "val")
        count = settings.simulation.validation_batch_count
        worker_count, frames = min(settings.machine.workers, count), settings.schedule.clip_frames
        return build_validation_batches(plan, count, frames, self._device, worker_count)

    def val_dataloader(self) -> torch.utils.data.DataLoader:
        return torch.utils.data.DataLoader(self._validation, batch_size=None)  # type: ignore[arg-type]

    def measure_errors(self, model: str | Path) -> dict[str, float]:
        """Return the validation MPJPE in mm of a model directory, for each input mode."""
        return measure_clip_errors(load_model(model).to(self._device), self._validation)


class RecordedData(lightning.LightningDataModule):
    """Data sets with their own splits, and single recordings, whose ends are held out.

    Recordings show a wearer throughout, and would teach `lite` that there always is one. So some
    rows of each batch are simulated, from the motion files in `motion`/train if there are any.
    `settings` are those given, with the steps that their epochs come to.
    """

    trainer: lightning.Trainer

    def __init__(
        self,
        paths: Sequence[Path],
        settings: TrainSettings,
        cache: Path,
        camera: TrackerSettings | None = None,
        motion: Path | None = None,
        orientation: str | None = None,
        mirrored: bool | None = None,
    ) -> None:
        super().__init__()
        schedule, machine, recorded = settings.schedule, settings.machine, settings.recorded
        is_paper = settings.network.sizes.released
        if is_paper:  # the authors' clips: whole packets, each from the initial state
            recorded = replace(
                recorded, max_stride=1, run_clips=1, upside_down_share=0.0, simulated_share=0.0
            )
        if motion is not None:
            _require_motion(motion, "train")
        model, rows = model_settings(settings.network), schedule.batch_size
        simulated_rows = min(math.ceil(recorded.simulated_share * rows), rows - 1)
        if recorded.simulated_share and not simulated_rows:
            raise InputError("a batch of 1 has no room for a simulated row; raise its size to 2")
        if motion is not None and not simulated_rows:
            raise InputError(
                "--motion has no effect beside --data with the paper preset or with "
                "recorded.simulated_share=0; leave it out"
            )
        self._simulated, self.stream_count = None, rows - simulated_rows
        if simulated_rows:
            plan = _build_plan(settings, motion, "train")
            plan = replace(plan, placement_shares=FINE_TUNING_PLACEMENT_PROBABILITIES)
            self._simulated = _build_simulated_clips(settings, plan, simulated_rows)
            self.stream_count += self._simulated.stream_count

        camera = replace(
            camera or TrackerSettings(),
            rate_hz=recorded.rate_hz,
            mask_hot_pixels=recorded.mask_hot_pixels,
            filter_flicker=recorded.filter_flicker,
        )
        self._cutting = cutting = Cutting(
            model.windows, model.decay_ms, camera, orientation, mirrored
        )
        train, held_out, single = _listed(paths)
        self.description = _described([*train, *single])
        training, validation, whole = (
            prepare(some, cutting, cache, machine.workers) for some in (train, held_out, single)
        )
        for stretch in whole:
            start, end = _without_end(stretch, schedule.clip_frames)
            training.append(start)
            validation.append(end)

        self._clips = RecordedClips(
            training,
            rows - simulated_rows,
            schedule.clip_frames,
            recorded.run_clips,
            recorded.max_stride,
            recorded.upside_down_share,
            schedule.seed,
            world_size=machine.devices * machine.nodes,
        )
        run_frames = min(VALIDATION_RUN_FRAMES, recorded.validation_frames)
        run_clips = 1 if is_paper else max(run_frames // schedule.clip_frames, 1)
        self._held_out = HeldOutClips(
            RecordedClips(validation, rows, schedule.clip_frames, run_clips),
            recorded.validation_frames,
        )
        if recorded.epochs:
            per_step = self._clips.batch_size * self._clips.world_size
            steps = math.ceil(recorded.epochs * self._clips.starts / per_step)
            schedule = replace(schedule, steps=steps)
        self.settings = replace(settings, schedule=schedule, recorded=recorded)

    def train_dataloader(self) -> Iterator[Batch]:
        settings, step = self.settings, self.trainer.global_step
        recorded = torch.utils.data.DataLoader(
            replace(self._clips, rank=self.trainer.global_rank),
            batch_size=None,
            sampler=range(step, sys.maxsize),
            num_workers=settings.machine.workers,
            pin_memory=self.trainer.strategy.root_device.type == "cuda",
        )
        if self._simulated is None:
            yield from recorded
            return
        # So few rows are rendered on the CPU, which spares a GPU machine numba-cuda.
        simulated = _iterate_for_process(self._simulated, self.trainer, torch.device("cpu"))
        for first, second in zip(recorded, simulated, strict=True):
            second["stream_index"] += self._clips.batch_size
            yield {name: torch.cat([value, second[name]]) for name, value in first.items()}

    def val_dataloader(self) -> HeldOutClips:
        return self._held_out

    def measure_errors(self, model: str | Path) -> dict[str, float]:
        """Return the validation MPJPE in mm of a model directory, as `e3dpsm evaluate` does."""
        stretches = self._held_out.clips.stretches
        return {EVENTS_ALONE: measure_tracking_error(model, stretches, self._cutting)}


def _listed(paths: Sequence[Path]) -> tuple[list[Path], list[Path], list[Path]]:
    """The recordings for training, those for validation, and those that belong to no data set."""
    train, held_out, single = [], [], []
    for path in dict.fromkeys(paths):
        if is_data_set(path):
            train += read_split(path, "train")
            held_out += read_split(path, "val")
        elif path.exists():
            single.append(path)
        else:
            raise InputError(f"{path} does not exist")
    return train, held_out, single


def _described(paths: Sequence[Path]) -> str:
    """By their names alone, so that a run resumes after its data has moved."""
    digest = zlib.crc32(b"/".join(os.fsencode(path.name) for path in paths))
    return f"{len(paths)} labelled recording{'s' * (len(paths) > 1)} ({digest:08x})"


def _without_end(stretch: Stretch, clip_frames: int) -> tuple[Stretch, Stretch]:
    """A stretch's start and its end, which is at least a clip if there is room for two."""
    least = clip_frames * (stretch.frames >= 2 * clip_frames)
    kept = stretch.frames - max(int(HELD_OUT_SHARE * stretch.frames), least)
    end = replace(stretch, start=stretch.start + kept, frames=stretch.frames - kept)
    return replace(stretch, frames=kept), end
