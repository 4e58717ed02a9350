"""The authors' network in eager PyTorch, beside the same weights streamed by our Tracker."""

import tempfile
from dataclasses import dataclass
from pathlib import Path
from time import perf_counter

import numpy as np
import torch

from e3dpsm_ros.benchmark.load import Load
from e3dpsm_ros.benchmark.stages import Timing
from e3dpsm_ros.camera import EE3D
from e3dpsm_ros.model import NetworkSettings, PoseNetwork, save_model
from e3dpsm_ros.tracking import Tracker

THREADS = 2
MAX_SECONDS = 20  # the surfaces are kept for the second run
PACKET_EVENTS = 24_000  # one of the authors' packets, at a million events a second


@dataclass(frozen=True)
class PaperTimings:
    """The `paper` preset, a frame at a time. Its weights are random, which costs the same."""

    eager: Timing  # the network alone, on two CPU threads: the baseline
    streamed: Timing  # from events to the pose
    device: str  # the streamed one's
    difference_mm: float  # the largest between the two, in any coordinate


def time_paper(device: str, seconds: float) -> PaperTimings:
    """Run both over the same events."""
    torch.set_num_threads(THREADS)
    torch.manual_seed(0)
    network = PoseNetwork(NetworkSettings("paper")).eval()
    with tempfile.TemporaryDirectory() as scratch:
        save_model(network, folder := Path(scratch) / "paper")
        tracker = Tracker(EE3D.size, EE3D, model=folder, device=device, threads=THREADS)

    surfaces, poses, streamed = [], [], []
    for batch in Load(1e6, PACKET_EVENTS).batches(min(seconds, MAX_SECONDS)):
        start = perf_counter()
        poses += tracker.push(batch)
        streamed.append(perf_counter() - start)
        surfaces.append(torch.from_numpy(tracker.surface.copy())[None, None])

    eager, difference = [], 0.0
    state, dt = network.initial_state(), torch.ones(1, 1)  # the preset ignores dt
    with torch.inference_mode():
        for surface, pose in zip(surfaces, poses, strict=True):
            start = perf_counter()
            output, state = network(surface, dt, state)
            eager.append(perf_counter() - start)
            difference = max(difference, np.abs(output.fused[0, 0].numpy() - pose.joints).max())
    return PaperTimings(
        Timing.of(eager), Timing.of(streamed), tracker.backend.device, 1e3 * float(difference)
    )
