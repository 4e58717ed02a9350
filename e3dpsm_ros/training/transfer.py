"""Copy arrays to the training device without synchronising it."""

import numpy as np
import torch
from torch import Tensor

Batch = dict[str, Tensor]


def copy_to_device(array: np.ndarray, device: torch.device) -> Tensor:
    """Return `array` on `device`. On a GPU, the copy does not wait for queued kernels."""
    host = torch.from_numpy(
        array.copy()
    )  # a field of a record array has strides that torch rejects
    return (host.pin_memory() if device.type == "cuda" else host).to(device, non_blocking=True)
