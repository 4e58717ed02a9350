"""Layouts and precision that the layers share.

Tokens travel as a matrix with one row each, ordered by clip, frame and token, because a linear
layer on a matrix exports as a single node.
"""

import torch
from torch import Tensor

State = dict[str, Tensor]


def to_rows(maps: Tensor) -> Tensor:
    """(N, C, H, W) to (N * H * W, C), without a copy if the channels are last in memory."""
    return maps.permute(0, 2, 3, 1).reshape(-1, maps.shape[1])


def to_maps(rows: Tensor, like: Tensor) -> Tensor:
    """Undo `to_rows`, at the resolution of `like`."""
    return rows.view(-1, like.shape[2], like.shape[3], rows.shape[1]).permute(0, 3, 1, 2)


def full_precision(like: Tensor) -> torch.autocast:
    """Suspend mixed precision, which is too coarse for recurrences and for positions."""
    return torch.autocast(like.device.type, enabled=False)


def last_frame(clip: Tensor) -> Tensor:
    """`clip[:, -1]`, which for one frame exports without a copy."""
    return clip.squeeze(1) if clip.shape[1] == 1 else clip[:, -1]


def each_frame(clip: Tensor) -> tuple[Tensor, ...]:
    """`clip.unbind(1)`, which for one frame exports without a copy."""
    return (clip.squeeze(1),) if clip.shape[1] == 1 else clip.unbind(1)
