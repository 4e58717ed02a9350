"""Average scored steps in every way that is reported. The result is what results.json holds."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from e3dpsm_ros.evaluation.metrics import errors_by_sigma
from e3dpsm_ros.evaluation.scores import RecordingScores
from e3dpsm_ros.skeleton import JOINTS
from e3dpsm_ros.tracking import Status

METRICS = {"mpjpe_mm": "error", "pa_mpjpe_mm": "aligned", "e_smooth_mm": "smooth"}
DRIFT_POINTS = 200


def summarise(recordings: Sequence[RecordingScores], with_status: bool = True) -> dict[str, Any]:
    """Plain numbers, lists and dicts. What cannot be known is None."""
    steps = np.concatenate([recording.steps for recording in recordings])
    counts = np.sum([recording.status_counts for recording in recordings], axis=0)
    names = dict.fromkeys(steps["action"])
    actions = {name: _means(steps[steps["action"] == name]) for name in names}
    status = {item.name: float(counts[item] / counts.sum()) for item in Status}
    trusted = _means(steps[steps["trusted"]]) if steps["trusted"].any() else None
    return {
        "steps": int(counts.sum()),
        "step_ms": _number(1000 * np.median([recording.step_s for recording in recordings])),
        "overall": _means(steps),
        "mean_of_actions": {
            metric: _mean([means[metric] for means in actions.values()]) for metric in METRICS
        },
        "trusted": trusted if with_status else None,
        **_occlusion(steps),
        "status": status if with_status else None,
        "sigma": _sigma(steps),
        "actions": actions,
        "joints": {
            joint: {metric: _mean(steps[field][:, index]) for metric, field in METRICS.items()}
            for index, joint in enumerate(JOINTS)
        },
        "recordings": {recording.name: _means(recording.steps) for recording in recordings},
        "drift": _drift(steps),
    }


def _number(value: Any) -> float | None:
    return float(value) if np.isfinite(value) else None


def _mean(values: Any) -> float:
    return float(np.mean(values, dtype=float))


def _means(steps: np.ndarray) -> dict[str, float]:
    return {metric: _mean(steps[field]) for metric, field in METRICS.items()} | {
        "steps": len(steps)
    }


def _occlusion(steps: np.ndarray) -> dict[str, Any]:
    """The authors' code has two versions. The second is diluted by its zeros."""
    occluded = steps["occluded"]
    if not occluded.any():
        return {"occluded": None, "occluded_zeroed": None}
    zeroed = steps["zeroed"][np.isfinite(steps["zeroed"][:, 0])]
    return {
        "occluded": {
            "mpjpe_mm": _mean(steps["error"][occluded]),
            "pa_mpjpe_mm": _mean(steps["aligned"][occluded]),
            "steps": int(occluded.any(axis=1).sum()),
        },
        "occluded_zeroed": {
            "mpjpe_mm": _mean(zeroed[:, 0]),
            "pa_mpjpe_mm": _mean(zeroed[:, 1]),
            "steps": len(zeroed),
        },
    }


def _sigma(steps: np.ndarray) -> dict[str, Any] | None:
    known = np.isfinite(steps["sigma"]).all(axis=1)
    if not known.any():
        return None
    low, high = errors_by_sigma(steps["error"][known], steps["sigma"][known])
    with np.errstate(divide="ignore", invalid="ignore"):
        return {
            "within_two_sigma": _mean(steps["within_two_sigma"][known]),
            "error_ratio": _number(high.mean() / low.mean()),
            "error_ratio_by_joint": dict(zip(JOINTS, map(_number, high / low), strict=True)),
        }


def _drift(steps: np.ndarray) -> dict[str, list[float]]:
    """MPJPE against the time since each recording's start, pooled over the recordings."""
    seconds = steps["seconds"].astype(float)
    bins = np.digitize(seconds, np.linspace(0, seconds.max(), DRIFT_POINTS + 1)[1:-1])
    counts = np.bincount(bins)
    return {
        name: (np.bincount(bins, values)[counts > 0] / counts[counts > 0]).tolist()
        for name, values in (("seconds", seconds), ("mpjpe_mm", steps["error"].mean(axis=1)))
    }
