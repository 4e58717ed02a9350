"""Convert networks stored in format version 1, in a model directory or a training checkpoint."""

import logging
from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor

from e3dpsm_ros.model.network import PoseNetwork
from e3dpsm_ros.model.settings import NetworkSettings

STEM_WEIGHT = "encoder.stem.0.0.weight"
ADDED_PREFIXES = ("conditioning.", "joint_motion.", "gyro.", "view.gate_offset")
FLOW_HEAD_PREFIX = "motion."
OPEN_JOINT_GATE_LOGIT = 3.5  # the gate is exactly 1 above 3.18
OPEN_VIEW_GATE_OFFSET = -1e4

logger = logging.getLogger(__name__)


def migrate_fields(stored_fields: Mapping[str, Any]) -> dict[str, Any]:
    """Return the `NetworkSettings` fields among the `stored_fields` of any format version."""
    return {name: value for name, value in stored_fields.items() if name not in ("gate", "flow")}


def migrate_weights(
    weights: Mapping[str, Tensor], stored_fields: Mapping[str, Any], source: object
) -> dict[str, Tensor]:
    """Convert a version 1 state dict, setting the added parts so that they change no output.

    A flow head is dropped, with a warning that names `source`.
    """
    settings = NetworkSettings(**migrate_fields(stored_fields))
    if settings.sizes.released:
        return dict(weights)
    migrated = {k: value for k, value in weights.items() if not k.startswith(FLOW_HEAD_PREFIX)}
    if len(migrated) < len(weights):
        logger.warning(
            "%s has an optical-flow head, which this release lacks. It is dropped, so these "
            "weights give other poses and sigmas until they are fine-tuned",
            source,
        )
    with torch.random.fork_rng(devices=[]):  # every load gives the same hidden layers
        torch.default_generator.manual_seed(0)
        initial = PoseNetwork(settings).state_dict()
    added = {name: value for name, value in initial.items() if name.startswith(ADDED_PREFIXES)}
    for name in ("conditioning.output.weight", "gyro.gain", "gyro.log_process_scale"):
        added[name].zero_()
    added["joint_motion.output.weight"].zero_()
    added["joint_motion.output.bias"].fill_(OPEN_JOINT_GATE_LOGIT)
    if not stored_fields.get("gate", False):
        added["view.gate_offset"].fill_(OPEN_VIEW_GATE_OFFSET)
    stem = weights[STEM_WEIGHT]
    added[STEM_WEIGHT] = torch.cat([stem, torch.zeros_like(stem)], 1)
    return migrated | added
