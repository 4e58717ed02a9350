"""Weights and frames made by a rule, and what the authors' network answers for them.

`reference/` lists the authors' checkpoint keys and holds those answers. It has no trained weights.
"""

import csv
import zlib
from functools import cache
from pathlib import Path

import numpy as np
import torch

REFERENCE = Path(__file__).parent / "reference"
TO_OPTICAL = np.float32([1, -1, -1])


@cache
def answers():
    """The reference arrays. Poses are in the authors' frame: multiply them by `TO_OPTICAL`."""
    return dict(np.load(REFERENCE / "reference_golden.npz"))


def uniform(name, shape):
    """SplitMix64 values in -1..1, seeded by `name`."""
    z = np.arange(1, np.prod(shape, dtype=int) + 1, dtype=np.uint64) * np.uint64(0x9E3779B97F4A7C15)
    z += np.uint64((2604 << 32) + zlib.crc32(name.encode()))
    z = (z ^ (z >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    z ^= z >> np.uint64(31)
    return ((z >> np.uint64(11)) / 2.0**52 - 1).reshape(shape)


_RULES = {
    ("kalman_filter.F", "kalman_filter.B", "kalman_filter.H"): lambda u: np.eye(len(u)),
    "log_process_var": lambda u: np.log(1e-3) + u,
    "log_measurement_var": lambda u: np.log(1e-2) + u,
    "running_var": lambda u: 1 + 0.5 * u,
    "seq.Lambda": lambda u: u * [0.5, 10] + [-1, 0],
    "seq.log_step": lambda u: u - 2,
    "seq.D": lambda u: 0.5 + 0.5 * u,
    "joint_queries": lambda u: u,
    "sampling_offsets.bias": lambda u: u * np.resize([0.75, 8], len(u)),
}


def _weight(key, shape):
    u = uniform(key, shape)
    for ending, rule in _RULES.items():
        if key.endswith(ending):
            return rule(u)
    if u.ndim > 1:
        return u * np.sqrt(3 / u[0].size)
    return 1 + 0.2 * u if key.endswith(".weight") else 0.1 * u


def state_dict():
    """The rule's weights, under the authors' keys."""
    weights = {}
    with (REFERENCE / "reference_state_dict.tsv").open() as file:
        for row in csv.DictReader(file, delimiter="\t"):
            if row["shape"] == "scalar":
                weights[row["key"]] = torch.tensor(0)
            else:
                shape = tuple(map(int, row["shape"].split("x")))
                weights[row["key"]] = torch.from_numpy(_weight(row["key"], shape)).float()
    return weights


def write_checkpoint(path, weights=None, **extras):
    """Write a Lightning checkpoint of `weights`, by default the rule's, and return `path`."""
    weights = state_dict() if weights is None else weights
    prefixed = {f"model.{key}": value for key, value in weights.items()}
    torch.save({"epoch": 13, "global_step": 115_000, "state_dict": prefixed, **extras}, path)
    return path


def frames():
    """The eight input frames (8, 2, 192, 256): a disc that moves over sparse noise."""
    y, x = np.mgrid[:192, :256]
    result = np.empty((8, 2, 192, 256), np.float32)
    for t in range(8):
        u = uniform(f"input.{t}", (2, 192, 256))
        disc = (x - (64 + 16 * t)) ** 2 + (y - (132 - 10 * t)) ** 2 < 48**2
        result[t] = np.maximum(np.where(disc, u, 20 * u - 19), 0)
    result[:, :, 0, 0] = 1, 0
    return result
