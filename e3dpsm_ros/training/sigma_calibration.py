"""Scale sigma so that it fits the errors on held-out data."""

from collections.abc import Iterable

import torch

from e3dpsm_ros.model.network import PoseNetwork
from e3dpsm_ros.training.transfer import Batch
from e3dpsm_ros.training.validation import ClipPredictor

WITHIN_TWO_SIGMA = 0.95


@torch.no_grad()
def calibrate_sigma(network: PoseNetwork, batches: Iterable[Batch]) -> None:
    """Set the scale of each joint and axis so that 95% of its errors lie within two sigma.

    The errors with and without conditioning are pooled.
    """
    if network.sigma is None:
        return
    predictor, scale, ratios = ClipPredictor(network), network.sigma.scale, []
    for batch in batches:
        batch = {name: value.to(scale.device) for name, value in batch.items()}
        for output in predictor.predict_batch(batch).values():
            assert output.sigma is not None
            ratio = (output.fused - batch["joints"]).abs() / output.sigma
            ratios.append(ratio[batch["labelled"]])
    ranked = torch.cat(ratios).sort(dim=0).values
    scale *= ranked[int(WITHIN_TWO_SIGMA * len(ranked))] / 2
