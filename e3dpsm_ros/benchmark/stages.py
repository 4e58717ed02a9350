"""Time the real Tracker from serialized messages to poses, as a whole and stage by stage."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from time import perf_counter
from typing import Any

import numpy as np

from e3dpsm_ros.benchmark.load import Load
from e3dpsm_ros.camera import EE3D
from e3dpsm_ros.errors import InputError
from e3dpsm_ros.events.messages import MessageDecoder
from e3dpsm_ros.tracking import Tracker, TrackerSettings

WARM_UP_STEPS = 3
STAGES = ("decode", "remap", "time surface", "model", "status")


@dataclass(frozen=True)
class Timing:
    """How long something takes in a step."""

    median_ms: float
    p99_ms: float
    mean_ms: float

    @classmethod
    def of(cls, seconds: Sequence[float]) -> "Timing":
        """Summarise one duration for each step, leaving out the first few."""
        if len(seconds) <= WARM_UP_STEPS:
            raise InputError(f"only {len(seconds)} steps were made; measure for more seconds")
        ms = np.array(seconds[WARM_UP_STEPS:]) * 1e3
        return cls(float(np.median(ms)), float(np.percentile(ms, 99)), float(ms.mean()))


class _Stopwatch:
    """Adds up the time spent in each stage of a step. Time between its calls is not counted."""

    def __init__(self) -> None:
        self.steps: list[dict[str, float]] = [defaultdict(float)]

    def wrap(self, function: Callable[..., Any], stage: str) -> Callable[..., Any]:
        def timed(*arguments: Any) -> Any:
            start = perf_counter()
            result = function(*arguments)
            self.steps[-1][stage] += perf_counter() - start
            return result

        return timed

    def probe(self, owner: object, method: str, stage: str) -> None:
        setattr(owner, method, self.wrap(getattr(owner, method), stage))


def time_stages(settings: TrackerSettings, load: Load, seconds: float) -> dict[str, Timing]:
    """The time per step of each of STAGES and of the "whole", over `seconds` of events.

    "remap" is everything between decoding and the surface: checks, the clock, hot pixels, flicker
    and the look-up table. The whole includes the probes themselves, a few microseconds a message.
    """
    tracker = Tracker(EE3D.size, EE3D, settings=settings)
    watch = _Stopwatch()
    watch.probe(tracker.stream.windows.times, "add", "time surface")
    watch.probe(tracker.stream.windows.times, "read", "time surface")
    watch.probe(tracker.backend, "step", "model")
    watch.probe(tracker, "_step", "step")
    decode = watch.wrap(MessageDecoder(load.type_name).decode, "decode")
    next_pose = watch.wrap(next, "track")
    for message in load.messages(seconds):
        poses = tracker.steps(decode(message).events)
        while next_pose(poses, None) is not None:
            watch.steps.append(defaultdict(float))

    steps = watch.steps[:-1]
    for step in steps:
        step["remap"] = step["track"] - step["step"] - step["time surface"]
        step["status"] = step["step"] - step["model"]
        step["whole"] = step["decode"] + step["track"]
    return {name: Timing.of([step[name] for step in steps]) for name in (*STAGES, "whole")}
