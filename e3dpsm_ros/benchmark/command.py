"""Time the command line as a user meets it: in a new process, start-up included."""

import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path
from time import perf_counter

from e3dpsm_ros.benchmark.load import Load
from e3dpsm_ros.camera import EE3D
from e3dpsm_ros.errors import InputError
from e3dpsm_ros.events.bag_writer import BagWriter
from e3dpsm_ros.tracking import TrackerSettings

TRACK_RATE_HZ = 50


@dataclass(frozen=True)
class CommandTimings:
    """Wall-clock seconds."""

    help_s: float
    track_s: float
    recording_s: float


def time_commands(settings: TrackerSettings, seconds: float) -> CommandTimings:
    """`e3dpsm --help`, and `e3dpsm track` at 50 Hz on a bag of a million events a second."""
    with tempfile.TemporaryDirectory() as scratch:
        bag = Path(scratch) / "events"
        with BagWriter(bag, EE3D.size, EE3D.camera_info(), message_ms=10, level=1) as writer:
            for batch in Load(1e6, 100_000).batches(seconds):
                writer.write(batch)
        track_s = _time(
            *("track", bag, "-o", Path(scratch) / "poses.npz", f"--rate={TRACK_RATE_HZ}"),
            *(f"--{name}={getattr(settings, name)}" for name in ("model", "device", "threads")),
        )
    return CommandTimings(sorted(_time("--help") for _ in range(5))[2], track_s, seconds)


def _time(*arguments: str | Path) -> float:
    start = perf_counter()
    command = [sys.executable, "-m", "e3dpsm_ros.cli.main", *map(str, arguments)]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    if result.returncode:
        raise InputError(f"e3dpsm {arguments[0]} failed: {' '.join(result.stderr.split())[-300:]}")
    return perf_counter() - start
