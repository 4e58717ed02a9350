"""Batches of clips from prepared recordings.

What a row of a batch holds follows from the seed, the step and the row's number alone. So a run
resumes with nothing but its step, and the rows may be dealt out to any number of processes.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import torch

from e3dpsm_ros.errors import InputError
from e3dpsm_ros.events.surface import SHAPE
from e3dpsm_ros.simulation.scene import ABSENT, UNKNOWN, WEARER
from e3dpsm_ros.training.prepared import Stretch
from e3dpsm_ros.training.scene_buffer import LABELS, copy_labels_to_device
from e3dpsm_ros.training.transfer import Batch


@dataclass(frozen=True)
class _Clip:
    stretch: Stretch
    first: int
    reset: bool
    stride: int = 1
    upside_down: bool = False


def shuffled(index: int, count: int, *seed: int) -> int:
    """Entry `index` of a random permutation of `count` numbers, which is never held in memory.

    A Feistel network permutes a range of 4^n; applied until it lands below `count`, it permutes
    those numbers too.
    """
    side = 1 << ((count - 1).bit_length() + 1) // 2
    while True:
        left, right = divmod(index, side)
        for turn in range(4):
            noise = int(np.random.SeedSequence([*seed, turn, right]).generate_state(1)[0])
            left, right = right, (left + noise) % side
        if (index := left * side + right) < count:
            return index


@dataclass(frozen=True)
class RecordedClips(torch.utils.data.Dataset):
    """Item `step` is that step's batch, or this process's part of it.

    Each row plays `run_clips` consecutive clips with its state carried, and then starts another
    run. In one epoch a run starts once at every frame that begins a whole clip.

    Attributes:
        max_stride: a run takes every nth frame, for a random n up to this.
        upside_down_share: the share of runs that are turned round, and shown as having no wearer.
    """

    stretches: Sequence[Stretch]
    batch_size: int
    clip_frames: int
    run_clips: int = 1
    max_stride: int = 1
    upside_down_share: float = 0.0
    seed: int = 0
    rank: int = 0
    world_size: int = 1

    def __post_init__(self) -> None:
        if not self.starts:
            longest = max((stretch.frames for stretch in self.stretches), default=0)
            raise InputError(
                f"a clip has {self.clip_frames} frames, but the longest labelled stretch for "
                f"training or validation has {longest}; record for longer, or lower "
                "schedule.clip_frames"
            )

    @cached_property
    def _bounds(self) -> np.ndarray:
        counts = (max(stretch.frames - self.clip_frames + 1, 0) for stretch in self.stretches)
        return np.cumsum([0, *counts])

    @property
    def starts(self) -> int:
        """The number of different clips."""
        return int(self._bounds[-1])

    def __getitem__(self, step: int) -> Batch:
        rows = range(self.rank * self.batch_size, (self.rank + 1) * self.batch_size)
        return _batch([self._clip(step, row) for row in rows], self.clip_frames)

    def _clip(self, step: int, row: int) -> _Clip:
        # Rows are staggered, so that every batch mixes fresh and carried state.
        turn, played = divmod(step + row % self.run_clips, self.run_clips)
        run = turn * self.batch_size * self.world_size + row
        epoch, index = divmod(run, self.starts)
        stretch, first = self._locate(shuffled(index, self.starts, self.seed, epoch))

        rng = np.random.default_rng([self.seed, run])
        widest = min(self.max_stride, (stretch.frames - 1) // (self.clip_frames - 1))
        stride, upside_down = int(rng.integers(widest)) + 1, rng.random() < self.upside_down_share
        # A run that reaches the end goes on at the start, afresh.
        advance, room = stride * self.clip_frames, stretch.frames - stride * (self.clip_frames - 1)
        first = (first + played * advance) % room
        return _Clip(stretch, first, not (step and played) or first < advance, stride, upside_down)

    def _locate(self, start: int) -> tuple[Stretch, int]:
        which = int(np.searchsorted(self._bounds, start, side="right")) - 1
        return self.stretches[which], start - int(self._bounds[which])


@dataclass(frozen=True)
class HeldOutClips:
    """The same batches at every pass: runs that do not overlap, spread evenly over the data."""

    clips: RecordedClips
    max_frames: int

    @cached_property
    def _groups(self) -> list[list[Stretch]]:
        """The runs that share batches."""
        clips = self.clips
        span, batch_size = clips.run_clips * clips.clip_frames, clips.batch_size
        runs = [
            replace(stretch, start=stretch.start + first, frames=min(span, stretch.frames - first))
            for stretch in clips.stretches
            for first in range(0, stretch.frames - clips.clip_frames + 1, span)
        ]
        count, lengths = len(runs), [run.frames for run in runs]
        if sum(lengths) > self.max_frames:
            count = max(self.max_frames // max(lengths), 1)
        runs = [runs[index * len(runs) // count] for index in range(count)]
        return [runs[first : first + batch_size] for first in range(0, count, batch_size)]

    def __iter__(self) -> Iterator[Batch]:
        frames = self.clips.clip_frames
        for runs in self._groups:
            for first in range(0, max(run.frames for run in runs) - frames + 1, frames):
                # A row whose run has ended stays, to keep the others' state in place, unscored.
                ended = [first + frames > run.frames for run in runs]
                clips = [
                    _Clip(run, 0 if over else first, first == 0)
                    for run, over in zip(runs, ended, strict=True)
                ]
                batch = _batch(clips, frames)
                batch["labelled"][ended] = False
                yield batch


def _batch(clips: Sequence[_Clip], frames: int) -> Batch:
    """Read `clips`. A recording has no conditioning, and its joint motion is unknown."""
    surfaces = np.empty((len(clips), frames, *SHAPE), np.uint8)
    labels = np.zeros((len(clips), frames), LABELS)
    labels["joint_motion"] = UNKNOWN
    for clip, clip_surfaces, clip_labels in zip(clips, surfaces, labels, strict=True):
        steps = clip.stretch.read(clip.first, clip.stride, clip_surfaces)
        for name in steps.dtype.names or ():
            clip_labels[name] = steps[name]
        clip_labels["dt"] *= clip.stride
        if clip.upside_down:  # which is a person, but no wearer
            clip_surfaces[:] = clip_surfaces[..., ::-1, ::-1]
            clip_labels["labelled"] = False
            clip_labels["view"][steps["view"] == WEARER] = ABSENT
    return copy_labels_to_device(labels, torch.device("cpu")) | {
        "surfaces": torch.from_numpy(surfaces),
        "stream_index": torch.arange(len(clips)),
        "reset_mask": torch.tensor([clip.reset for clip in clips]),
        "stale_memory_mask": torch.zeros(len(clips), dtype=torch.bool),
    }
