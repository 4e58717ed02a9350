"""The Lightning module: clips in, losses out, and a moving average of the weights."""

import copy
from dataclasses import asdict
from typing import Any

import lightning
import torch
from torch import Tensor

from e3dpsm_ros.errors import InputError
from e3dpsm_ros.model.layout import State
from e3dpsm_ros.model.network import PoseNetwork
from e3dpsm_ros.training.acceleration import Step, graphed
from e3dpsm_ros.training.carried_state import StateTable
from e3dpsm_ros.training.checkpoint import FORMAT_VERSION
from e3dpsm_ros.training.lite_losses import lite_losses
from e3dpsm_ros.training.losses import paper_losses
from e3dpsm_ros.training.optimizer import build_optimizer, regroup_optimizer_state
from e3dpsm_ros.training.settings import TrainSettings
from e3dpsm_ros.training.transfer import Batch
from e3dpsm_ros.training.validation import CONDITIONED, EVENTS_ALONE, ClipPredictor

LOG_STEPS = 50
METRIC_NAMES = {EVENTS_ALONE: "val_mm", CONDITIONED: "val_conditioned_mm"}
# Early on, the average covers about the last tenth of the steps, so short runs forget their start.
AVERAGE_WARMUP_STEPS = 9


class PoseModule(lightning.LightningModule):
    """Trains `paper` with the authors' losses, looking both ways, and the other presets causally.

    `average` is what is validated and exported. `data_description` keeps a run from being resumed
    on other data, and `stream_count` bounds the batches' `stream_index`.
    """

    def __init__(
        self,
        network: PoseNetwork,
        settings: TrainSettings,
        data_description: str,
        stream_count: int,
    ) -> None:
        super().__init__()
        self.network, self.settings = network, settings
        self.data_description, self.stream_count = data_description, stream_count
        self.average = copy.deepcopy(network).requires_grad_(False).eval()
        for layer in network.modules():
            if settings.schedule.freeze_batch_norm and isinstance(layer, torch.nn.BatchNorm2d):
                layer.eval()
        self._lite_losses = torch.compile(
            lite_losses, dynamic=False, disable=not settings.machine.compile
        )
        self._predictor = ClipPredictor(self.average)
        self._step: Step | None = None

    def on_train_start(self) -> None:
        """By now the weights are on their device."""
        self._states = StateTable(self.network, self.stream_count)
        self._averaged_tensors, self._trained_tensors = (
            [value for value in network.state_dict().values() if value.is_floating_point()]
            for network in (self.average, self.network)
        )

    def compute_losses(self, batch: Batch, state: State) -> tuple[Batch, State]:
        """Return the weighted terms of the loss, and the state after the clips."""
        is_paper = self.network.settings.sizes.released
        output, state = self.network(
            batch["surfaces"], batch["dt"], state, is_paper, batch["conditioning"]
        )
        if is_paper:
            return paper_losses(output, batch, self.settings.paper_losses), state
        return self._lite_losses(output, batch, self.settings.lite_losses), state

    def training_step(self, batch: Batch) -> Tensor:
        state = self._states.read_state(batch)
        if self._step is None:
            self._step = self.compute_losses
            if self.settings.machine.cuda_graph and self.trainer.world_size == 1:
                self._step = graphed(self.compute_losses, self.network, batch, state)
        terms, state = self._step(batch, state)
        self._states.write_state(batch, state)
        loss = torch.stack(list(terms.values())).sum()
        if (self.global_step + 1) % LOG_STEPS == 0:  # logging waits for the GPU
            self.log_dict({f"loss/{name}": term for name, term in terms.items()})
            self.log("loss", loss, prog_bar=True)
        return loss

    def validation_step(self, batch: Batch) -> None:
        for mode, errors in self._predictor.compute_errors_mm(batch).items():
            if count := len(errors):
                name = METRIC_NAMES[mode]
                self.log(name, errors.mean(), prog_bar=True, batch_size=count, sync_dist=True)

    def configure_optimizers(self) -> torch.optim.Optimizer:
        return build_optimizer(self.network, self.settings.schedule)

    def optimizer_step(
        self, epoch: int, batch_idx: int, optimizer: Any, optimizer_closure: Any = None
    ) -> None:
        schedule, step = self.settings.schedule, self.global_step
        for group in optimizer.param_groups:
            group["lr"] = schedule.learning_rate * schedule.rate_share(step) * group["rate_scale"]
        optimizer.step(closure=optimizer_closure)
        weight = max(schedule.average_rate, AVERAGE_WARMUP_STEPS / (AVERAGE_WARMUP_STEPS + step))
        torch._foreach_lerp_(self._averaged_tensors, self._trained_tensors, weight)

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        if not all(weight.isfinite().all() for weight in checkpoint["state_dict"].values()):
            raise InputError(
                f"training diverged by step {self.global_step}, and the last good checkpoint is "
                "kept; lower schedule.learning_rate"
            )
        checkpoint["e3dpsm"] = {"format_version": FORMAT_VERSION, "data": self.data_description}
        checkpoint["e3dpsm"] |= asdict(self.settings)

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        saved, settings = checkpoint["e3dpsm"], self.settings
        for verb, stored, requested in (
            ("trains", saved["network"], asdict(settings.network)),
            ("trains on", saved["data"], self.data_description),
            ("uses the optimizer", saved["schedule"]["optimizer"], settings.schedule.optimizer),
        ):
            if stored != requested:
                raise InputError(
                    f"this run {verb} {stored}, not {requested}; choose another output directory"
                )
        checkpoint["optimizer_states"] = [
            regroup_optimizer_state(state, self.configure_optimizers())
            for state in checkpoint["optimizer_states"]
        ]
