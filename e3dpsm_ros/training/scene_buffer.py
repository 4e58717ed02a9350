"""Rendered scenes, kept for reuse."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from e3dpsm_ros.events.surface import SHAPE
from e3dpsm_ros.simulation.reel import Reel, ReelPlan
from e3dpsm_ros.simulation.stage import RENDER_S
from e3dpsm_ros.skeleton import JOINTS
from e3dpsm_ros.tracking.model_folder import CONDITIONING_SIZE
from e3dpsm_ros.training.transfer import Batch, copy_to_device

# Of one frame. A batch has a tensor for each field.
LABELS = np.dtype(
    [
        ("joints", "f4", (len(JOINTS), 3)),
        ("joint_motion", "f4", len(JOINTS)),
        ("conditioning", "f4", CONDITIONING_SIZE),
        ("dt", "f4"),
        ("view", "i8"),
        ("labelled", bool),
    ],
    align=True,
)


def copy_labels_to_device(labels: np.ndarray, device: torch.device) -> Batch:
    """Return a tensor for each field of the LABELS records."""
    return {name: copy_to_device(labels[name], device) for name in LABELS.names or ()}


class SceneBuffer:
    """`slot_count` batches of scenes, with the surfaces on `device` and the labels on the host."""

    def __init__(self, plan: ReelPlan, slot_count: int, device: torch.device) -> None:
        self.plan, self.device, self.renders_on_cpu = plan, device, device.type != "cuda"
        shape = (slot_count * plan.scenes, plan.frames)
        self.surfaces = torch.empty(*shape, *SHAPE, dtype=torch.uint8, device=device)
        self.labels = np.zeros(shape, LABELS)
        self.has_no_wearer = np.zeros(shape[0], bool)  # false in an empty slot
        self._renderers: dict[Any, Any] = {}

    def store_batch(self, slot: int, reel: Reel) -> None:
        """Store the scenes of `reel`. If it has no surfaces yet, render them on the GPU."""
        scenes = slice(slot * self.plan.scenes, (slot + 1) * self.plan.scenes)
        for name in ("joints", "joint_motion", "conditioning", "view", "labelled"):
            self.labels[name][scenes] = getattr(reel, name)
        self.labels["dt"][scenes] = np.diff(reel.ends, prepend=0) * RENDER_S
        self.has_no_wearer[scenes] = ~reel.labelled.any(axis=1)
        if reel.surfaces is None:
            self._render_on_gpu(reel, self.surfaces[scenes])
        else:
            self.surfaces[scenes] = torch.from_numpy(reel.surfaces)

    def _render_on_gpu(self, reel: Reel, out: Tensor) -> None:
        from e3dpsm_ros.simulation.film_cuda import CudaFilm  # needs numba-cuda

        plan = self.plan
        if reel.lens not in self._renderers:
            self._renderers[reel.lens] = CudaFilm(reel.lens, plan.split, plan.scenes)
        self._renderers[reel.lens].surfaces(reel.stage, reel.ends, plan.decay_ms, out.flatten(2))

    def read_surfaces(self, scenes: np.ndarray, frames: np.ndarray) -> Tensor:
        """Return a copy of the surfaces at the indices `frames` (N, T) of N `scenes`."""
        index = copy_to_device(scenes[:, None] * self.plan.frames + frames, self.device)
        # Gathering is several times faster in words than in bytes.
        return self.surfaces.flatten(0, 1).view(torch.int64)[index].view(torch.uint8)
