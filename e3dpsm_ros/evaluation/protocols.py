"""The ways of running a model over a recording."""

import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

import numpy as np

from e3dpsm_ros.datasets.surfaces import cut_windows, remap_for
from e3dpsm_ros.errors import InputError
from e3dpsm_ros.evaluation.metrics import CLIP_FRAMES
from e3dpsm_ros.events import EventBatch, Recording
from e3dpsm_ros.tracking import Pose, Status, Tracker, TrackerSettings
from e3dpsm_ros.tracking.model_folder import find_model, read_settings

if TYPE_CHECKING:
    from e3dpsm_ros.model import PoseNetwork

MODEL_PROTOCOLS = ("stream", "clips", "causal-clips")
PROTOCOLS = {
    "stream": "causal: one stream through the Tracker, as the node runs it",
    "clips": f"non-causal: the authors' {CLIP_FRAMES}-frame clips, each seen whole",
    "causal-clips": f"causal: the authors' {CLIP_FRAMES}-frame clips, each from a fresh state",
    "file": "poses made earlier, at the steps that their file holds",
    "node": "causal: one stream through the live node",
}
# What each is called in a model's settings.
FUSIONS = {"fused": "kalman", "fixed": "fixed", "direct": "direct", "deltas": "deltas"}


class Runner(Protocol):
    """Turns a recording's batches into poses."""

    def __call__(
        self, recording: Recording, batches: Iterable[EventBatch], settings: TrackerSettings
    ) -> Iterator[Pose]: ...


@contextmanager
def open_runner(settings: TrackerSettings, protocol: str, fusion: str | None) -> Iterator[Runner]:
    """Run the model of `settings` by a protocol. Only its own fusion as a stream needs no torch."""
    if protocol not in MODEL_PROTOCOLS:
        raise InputError(f"protocol is {protocol!r}; choose one of {', '.join(MODEL_PROTOCOLS)}")
    if fusion is not None and fusion not in FUSIONS:
        raise InputError(f"fusion is {fusion!r}; choose from {', '.join(FUSIONS)}")
    if protocol == "stream" and fusion is None:
        yield partial(_stream, settings.model)
        return
    from e3dpsm_ros.model import load_model, save_model

    network = load_model(settings.model, fusion and FUSIONS[fusion])
    if protocol == "stream":
        with tempfile.TemporaryDirectory(prefix="e3dpsm-") as scratch:
            save_model(network, Path(scratch) / "model")
            yield partial(_stream, str(Path(scratch) / "model"))
    elif protocol == "clips" and not network.settings.sizes.released:
        raise InputError(
            f"the {network.settings.preset} preset cannot look ahead; use causal-clips"
        )
    else:
        yield partial(_clips, network.to(_torch_device(settings.device)), protocol == "clips")


def _stream(
    model: str, recording: Recording, batches: Iterable[EventBatch], settings: TrackerSettings
) -> Iterator[Pose]:
    tracker = Tracker.for_recording(recording, replace(settings, model=model))
    for batch in batches:
        yield from tracker.push(batch)


def _clips(
    network: "PoseNetwork",
    bidirectional: bool,
    recording: Recording,
    batches: Iterable[EventBatch],
    settings: TrackerSettings,
) -> Iterator[Pose]:
    """Clips have no status and no sigma, so what the poses hold there is not reported."""
    import torch

    device, state = next(network.parameters()).device, network.initial_state()
    model, remap = read_settings(find_model(settings.model)), remap_for(recording, settings)
    remap.require_shoulders()
    windows = cut_windows(batches, remap, settings, model.windows, model.decay_ms)
    while clip := [(w.t_ns, w.dt_s, w.surface.copy()) for w in islice(windows, CLIP_FRAMES)]:
        times, steps, surfaces = zip(*clip, strict=True)
        inputs = (torch.from_numpy(np.array([x], np.float32)).to(device) for x in (surfaces, steps))
        # The authors never reset, but only the fusion filter crosses from clip to clip.
        with torch.no_grad():
            output, after = network(*inputs, state, bidirectional)
        state = after if bidirectional else state
        poses = remap.to_camera(output.fused[0].cpu().numpy())
        for t_ns, joints in zip(times, poses, strict=True):
            yield Pose(t_ns, joints, np.full_like(joints, np.nan), Status.TRACKING)


def _torch_device(wanted: str) -> str:
    import torch

    if wanted == "cuda" and not torch.cuda.is_available():
        raise InputError("device is cuda, but torch finds no GPU; use cpu")
    return "cuda" if wanted != "cpu" and torch.cuda.is_available() else "cpu"
