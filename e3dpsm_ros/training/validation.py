"""Measure a model's error on held-out data."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from e3dpsm_ros.evaluation.protocols import open_runner
from e3dpsm_ros.evaluation.scores import score_recording
from e3dpsm_ros.model.layout import State
from e3dpsm_ros.model.network import Output, PoseNetwork
from e3dpsm_ros.tracking import PoseTable
from e3dpsm_ros.training.carried_state import reset_rows
from e3dpsm_ros.training.prepared import Cutting, Stretch
from e3dpsm_ros.training.transfer import Batch

EVENTS_ALONE, CONDITIONED = "with events alone", "with IMU and height"


class ClipPredictor:
    """Run `network` over consecutive validation batches, carrying a state for each input mode."""

    def __init__(self, network: PoseNetwork) -> None:
        self.network = network
        self._states: dict[str, State] = {}

    @torch.no_grad()
    def predict_batch(self, batch: Batch) -> dict[str, Output]:
        """Return the output with events alone, and with the batch's conditioning if it has any."""
        network, reset_mask = self.network, batch["reset_mask"]
        is_paper = network.settings.sizes.released
        modes: dict[str, Tensor | None] = {EVENTS_ALONE: None}
        if not is_paper and batch["conditioning"].any():
            modes[CONDITIONED] = batch["conditioning"]
        outputs = {}
        for mode, conditioning in modes.items():
            if reset_mask.all():
                self._states[mode] = network.initial_state(len(reset_mask))
            state = {name: reset_rows(v, reset_mask) for name, v in self._states[mode].items()}
            outputs[mode], self._states[mode] = network(
                batch["surfaces"], batch["dt"], state, is_paper, conditioning
            )
        return outputs

    def compute_errors_mm(self, batch: Batch) -> dict[str, Tensor]:
        """Return, for each mode, the MPJPE of each labelled frame."""
        return {
            mode: 1000 * (output.fused - batch["joints"])[batch["labelled"]].norm(dim=-1).mean(-1)
            for mode, output in self.predict_batch(batch).items()
        }


def measure_clip_errors(network: PoseNetwork, batches: Iterable[Batch]) -> dict[str, float]:
    """Return the MPJPE in mm for each input mode. `batches` are on the device of `network`."""
    predictor, errors = ClipPredictor(network), defaultdict(list)
    for batch in batches:
        for mode, values in predictor.compute_errors_mm(batch).items():
            errors[mode].append(values)
    return {mode: torch.cat(values).mean().item() for mode, values in errors.items()}


def measure_tracking_error(
    model: str | Path, stretches: Sequence[Stretch], cutting: Cutting
) -> float:
    """Return the MPJPE in mm over `stretches`, computed by the code of `e3dpsm evaluate`.

    The tracker runs over each whole recording. Its steps are the frames of the prepared file.
    """
    steps_by_source: dict[Path, set[int]] = defaultdict(set)
    for stretch in stretches:
        steps_by_source[stretch.source].update(range(stretch.start, stretch.start + stretch.frames))
    errors = []
    with open_runner(replace(cutting.camera, model=str(model)), "stream", None) as run:
        for source, steps in steps_by_source.items():
            labelled, camera = cutting.open_source(source)
            poses = enumerate(run(labelled.recording, labelled.recording, camera))
            table = PoseTable.collect(pose for step, pose in poses if step in steps)
            errors.append(score_recording(labelled, table, camera).steps["error"])
    return float(np.concatenate(errors).mean(dtype=float))
