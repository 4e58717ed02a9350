"""Batches of simulated clips: an endless stream for training, and a fixed set for validation."""

import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import torch

from e3dpsm_ros.simulation.reel import ReelPlan
from e3dpsm_ros.simulation.scene import ABSENT
from e3dpsm_ros.tracking.status import flooded
from e3dpsm_ros.training.augmentation import (
    AUGMENTATION,
    add_conditioning_errors,
    augment_labels,
    augment_surfaces,
    sample_augmentations,
)
from e3dpsm_ros.training.prefetch import prefetch_scene_batches
from e3dpsm_ros.training.scene_buffer import LABELS, SceneBuffer, copy_labels_to_device
from e3dpsm_ros.training.scene_sampler import SceneSampler
from e3dpsm_ros.training.transfer import Batch, copy_to_device

IN_FLIGHT_FRACTION = 0.8  # of the buffered scenes; the rest await their first pass or eviction
# That a scene starts with the memory of another, so that the network learns to recover from one.
STALE_MEMORY_PROBABILITY = 0.06


def build_validation_batches(
    plan: ReelPlan, batch_count: int, clip_frames: int, device: torch.device, worker_count: int
) -> list[Batch]:
    """Return the consecutive clips of `batch_count` batches of scenes, with true conditioning."""
    buffer, scenes, batches = SceneBuffer(plan, 1, device), np.arange(plan.scenes), []
    for reel in prefetch_scene_batches(
        plan, range(batch_count), buffer.renders_on_cpu, worker_count
    ):
        buffer.store_batch(0, reel)
        for frames in np.arange(plan.frames).reshape(-1, clip_frames):
            batch = copy_labels_to_device(buffer.labels[:, frames], device)
            batch["surfaces"] = buffer.read_surfaces(scenes, frames[None])
            batch["reset_mask"] = copy_to_device(np.full(plan.scenes, frames[0] == 0), device)
            batches.append(batch)
    return batches


class _Streams:
    """The scenes in flight. A stream is one augmented scene after another, clip by clip."""

    def __init__(self, count: int, buffer: SceneBuffer) -> None:
        self.buffer = buffer
        self.scenes = np.zeros(count, np.int64)
        self.needs_scene = np.ones(count, bool)
        self.augmentations = np.zeros(count, AUGMENTATION)
        self.labels = np.zeros((count, buffer.plan.frames), LABELS)

    def start_scenes(
        self, rng: np.random.Generator, sampler: SceneSampler, streams: np.ndarray
    ) -> None:
        """Give each of `streams` a scene and a new augmentation."""
        scenes, available = (
            sampler.sample_scenes(rng, len(streams)),
            sampler.find_available_scenes(),
        )
        overlay_candidates = available[self.buffer.has_no_wearer[available]]
        augmentations = sample_augmentations(rng, len(streams), overlay_candidates)
        overlay_views = self.buffer.labels["view"][augmentations["overlay_scene"]]
        labels = augment_labels(self.buffer.labels[scenes], augmentations, overlay_views)
        labels["conditioning"] = add_conditioning_errors(rng, labels["conditioning"])
        self.scenes[streams], self.augmentations[streams] = scenes, augmentations
        self.labels[streams], self.needs_scene[streams] = labels, False

    def release_slot(self, slot: int) -> None:
        """End the scenes that read from `slot`, which only a very small buffer evicts early."""
        size, records = self.buffer.plan.scenes, self.augmentations
        self.needs_scene |= self.scenes // size == slot
        self.needs_scene |= records["overlay"] & (records["overlay_scene"] // size == slot)

    def read_clips(
        self, streams: np.ndarray, frames: np.ndarray, generator: torch.Generator
    ) -> Batch:
        """Return the augmented `frames` (N, T) of N `streams`."""
        buffer, records = self.buffer, self.augmentations[streams]
        overlaid = records["overlay"]
        overlay_frames = np.where(records["static"][:, None], buffer.plan.frames // 2, frames)
        overlays = buffer.read_surfaces(
            records["overlay_scene"][overlaid], overlay_frames[overlaid]
        )
        surfaces = buffer.read_surfaces(self.scenes[streams], frames)
        augment_surfaces(surfaces, records, frames, overlays, generator)
        batch = copy_labels_to_device(self.labels[streams[:, None], frames], buffer.device)
        # Or the network would learn to take flicker for a wearer, as most scenes have one.
        batch["view"].masked_fill_(flooded(surfaces), ABSENT)
        return batch | {"surfaces": surfaces}


@dataclass(frozen=True)
class SimulatedClips:
    """Clips from many more streams than a batch has rows, so that consecutive batches differ.

    Rendering costs more than learning, so scenes stay in a buffer of `slot_count` batches and are
    used about `reuse_count` times, differently augmented. Groups of `batch_size` streams take
    turns. Beside the surfaces and labels, a batch holds for each row:

    - `stream_index`: whose carried state it continues, below `stream_count`;
    - `reset_mask`: whether it starts a new scene;
    - `stale_memory_mask`: whether that start resets only the filter.
    """

    plan: ReelPlan
    batch_size: int
    clip_frames: int
    slot_count: int
    reuse_count: float
    worker_count: int
    shuffle: bool = False  # unrelated clips teach an untrained encoder more than a scene's do

    @property
    def stream_count(self) -> int:
        """The number of scenes in flight once the buffer is full."""
        return self.batch_size * self._count_groups(self.slot_count * self.plan.scenes)

    def _count_groups(self, scene_count: int) -> int:
        in_flight_count = IN_FLIGHT_FRACTION * scene_count * min(self.reuse_count, 1)
        return 1 if self.shuffle else max(int(in_flight_count / self.batch_size), 1)

    def iterate_batches(self, device: torch.device, first_step: int = 0) -> Iterator[Batch]:
        """Yield batches without end. From a later `first_step`, the scenes are new ones."""
        plan, row_count = self.plan, self.batch_size
        rng = np.random.default_rng([plan.seed, first_step])
        generator = torch.Generator(device).manual_seed(int(rng.integers(2**63)))
        scenes_per_step = row_count * self.clip_frames / (plan.frames * self.reuse_count)
        reels_per_step, initial_count = scenes_per_step / plan.scenes, max(self.slot_count // 16, 1)
        first_reel = int(first_step * reels_per_step) + initial_count * (first_step > 0)
        buffer, indices = SceneBuffer(plan, self.slot_count, device), itertools.count(first_reel)
        reels = prefetch_scene_batches(plan, indices, buffer.renders_on_cpu, self.worker_count)

        reserved_count = math.ceil(self.stream_count / (self.reuse_count * plan.scenes))
        sampler = SceneSampler(self.slot_count, plan.scenes, self.reuse_count, reserved_count)
        streams, group = _Streams(self.stream_count, buffer), -1
        # Streams start at different clips, so that every batch mixes reset and carried state.
        starts = np.arange(self.stream_count) * self.clip_frames % plan.frames
        for step in itertools.count():
            while sampler.batch_count < initial_count + int(step * reels_per_step):
                slot = sampler.allocate_slot()
                buffer.store_batch(slot, next(reels))
                streams.release_slot(slot)
            group = (group + 1) % self._count_groups(sampler.scene_count)
            rows = group * row_count + np.arange(row_count)
            if (reset_mask := streams.needs_scene[rows]).any():
                streams.start_scenes(rng, sampler, rows[reset_mask])
            frames = starts[rows, None] + np.arange(self.clip_frames)
            stale_mask = reset_mask & (rng.random(row_count) < STALE_MEMORY_PROBABILITY)
            yield streams.read_clips(rows, frames, generator) | {
                "stream_index": copy_to_device(rows, device),
                "reset_mask": copy_to_device(reset_mask, device),
                "stale_memory_mask": copy_to_device(stale_mask, device),
            }
            starts[rows] = (starts[rows] + self.clip_frames) % plan.frames
            streams.needs_scene[rows] = (starts[rows] == 0) | self.shuffle
            if self.shuffle:
                starts = rng.permutation(starts)
