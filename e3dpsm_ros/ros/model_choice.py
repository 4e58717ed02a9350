"""Resolve the node's `model: auto` by timing the base model."""

from dataclasses import replace
from statistics import median
from time import perf_counter
from typing import NamedTuple

from e3dpsm_ros.tracking import TrackerSettings
from e3dpsm_ros.tracking.backend import Backend, open_backend
from e3dpsm_ros.tracking.model_folder import AUTO_MODEL, BASE_MODEL, LITE_MODEL

MAX_PERIOD_FRACTION = 0.5  # the rest is for decoding events, publishing and load peaks
TIMED_STEP_COUNT = 15


class ModelChoice(NamedTuple):
    """A shipped model's name, and the reason for it in one line."""

    model: str
    reason: str


def choose_model(base_step_s: float, rate_hz: float) -> ModelChoice:
    """Choose base if `base_step_s` is at most MAX_PERIOD_FRACTION of the period, else lite."""
    limit_s = MAX_PERIOD_FRACTION / rate_hz
    model, relation = (BASE_MODEL, "within") if base_step_s <= limit_s else (LITE_MODEL, "over")
    return ModelChoice(
        model,
        f"a step of {BASE_MODEL} takes {1e3 * base_step_s:.2f} ms, {relation} the limit of "
        f"{1e3 * limit_s:.2f} ms ({MAX_PERIOD_FRACTION:.0%} of the period at rate_hz {rate_hz:g})",
    )


def measure_step_s(backend: Backend, dt_s: float) -> float:
    """Return the median duration of TIMED_STEP_COUNT steps, and reset `backend`."""
    durations_s = []
    for _ in range(TIMED_STEP_COUNT):
        start_s = perf_counter()
        backend.step(dt_s)
        durations_s.append(perf_counter() - start_s)
    backend.reset()
    return median(durations_s)


def open_live_backend(settings: TrackerSettings) -> tuple[Backend, str]:
    """Open the node's back end, and return it with the reason for its model."""
    if settings.model not in (AUTO_MODEL, ""):
        return open_backend(settings), "set by the model parameter"
    backend = open_backend(replace(settings, model=BASE_MODEL))
    choice = choose_model(measure_step_s(backend, 1 / settings.rate_hz), settings.rate_hz)
    if choice.model != BASE_MODEL:
        del backend  # frees its memory before the next model loads
        backend = open_backend(replace(settings, model=choice.model))
    return backend, choice.reason
