"""Measure the loader of recorded clips: its speed, and its memory on ten times the data.

Usage: python scripts/measure_loader.py LABELLED_RECORDING...
"""

import multiprocessing
import resource
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from e3dpsm_ros.tracking import TrackerSettings
from e3dpsm_ros.training.prepared import Cutting, prepare
from e3dpsm_ros.training.recorded import RecordedClips

BATCH_SIZE, CLIP_FRAMES, STEPS = 8, 16, 50


def measure(recordings: list[Path], copies: int) -> str:
    """Prepare `copies` of each recording, and draw batches from them."""
    with tempfile.TemporaryDirectory() as scratch:
        paths = []
        for index, recording in enumerate(copies * recordings):
            paths.append(Path(scratch) / f"{index}-{recording.name}")
            paths[-1].symlink_to(recording.resolve())
        stretches = prepare(paths, Cutting("rate", 40.0, TrackerSettings()), Path(scratch))
        frames = sum(stretch.frames for stretch in stretches)
        size = sum(file.stat().st_size for file in Path(scratch).glob("*.h5"))
        clips = RecordedClips(stretches, BATCH_SIZE, CLIP_FRAMES, run_clips=6, max_stride=4)
        started = time.process_time()
        for step in range(STEPS * copies):
            clips[step]
        rate = STEPS * copies * BATCH_SIZE * CLIP_FRAMES / (time.process_time() - started)
    peak_mb = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    return (
        f"{frames:,} frames of {size / frames / 1000:.0f} kB: {rate:,.0f} frames a second of CPU "
        f"time, peak memory {peak_mb:.0f} MB"
    )


if __name__ == "__main__":
    for copies in (1, 10):
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as fresh_process:
            print(fresh_process.submit(measure, list(map(Path, sys.argv[1:])), copies).result())
