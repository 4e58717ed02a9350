"""A report's pictures, as the bytes of image files. No text of the user's is drawn into them."""

import io
from collections.abc import Mapping, Sequence
from itertools import groupby
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from PIL import Image

from e3dpsm_ros.datasets.surfaces import cut_windows, remap_for
from e3dpsm_ros.drawing import colours, view
from e3dpsm_ros.errors import InputError
from e3dpsm_ros.evaluation.scores import Frame
from e3dpsm_ros.skeleton import JOINTS

_NEAR_NS = 5_000_000  # a pose is drawn over a window that ends at most this long before it


def drift_plot(summary: Mapping[str, Any]) -> bytes:
    """PNG: MPJPE over time, with a line for each way of fusing that was scored."""
    figure, axes = _figure()
    runs = [summary, *summary.get("compared", ())]
    for order, run in enumerate(runs):
        drift = run["drift"]
        axes.plot(drift["seconds"], drift["mpjpe_mm"], label=run.get("fusion"), zorder=9 - order)
    axes.set(xlabel="Seconds since the start of the recording", ylabel="MPJPE, mm")
    means = [run["overall"]["mpjpe_mm"] for run in runs]
    if max(means) > 5 * min(means) > 0:  # summed deltas run away, and would flatten the others
        axes.set_yscale("log")
    else:
        axes.set_ylim(bottom=0)
    if len(runs) > 1:
        axes.legend(frameon=False)
    return _png(figure)


def joints_plot(summary: Mapping[str, Any]) -> bytes:
    """PNG: each joint's error, as it is and after alignment."""
    figure, axes = _figure()
    places = np.arange(len(JOINTS))
    for shift, metric, label in ((-0.2, "mpjpe_mm", "MPJPE"), (0.2, "pa_mpjpe_mm", "PA-MPJPE")):
        heights = [summary["joints"][joint][metric] for joint in JOINTS]
        axes.bar(places + shift, heights, 0.4, label=label)
    axes.set_xticks(places, [joint.replace("_", "\n") for joint in JOINTS], fontsize=8)
    axes.set_ylabel("Error, mm")
    axes.legend(frameon=False)
    return _png(figure)


def frame_pictures(frames: Sequence[Frame]) -> list[tuple[Frame, bytes]]:
    """PNGs of pose and truth over the events, worst first. Each recording is read once more."""
    pictures = []
    in_order = sorted(frames, key=lambda frame: (frame.name, frame.pose.t_ns))
    for _, group in groupby(in_order, key=lambda frame: frame.name):
        waiting = list(group)
        recording, settings = waiting[0].recording, waiting[0].settings
        try:
            remap = remap_for(recording, settings)
        except InputError:  # a pose file is scored without a lens, but not drawn without one
            continue
        for window in cut_windows(recording, remap, settings, with_last=True):
            while waiting and window.t_ns + _NEAR_NS >= waiting[0].pose.t_ns:
                frame, image = waiting.pop(0), view.draw_surface(window.surface)
                view.draw_skeleton(truth := np.zeros_like(image), remap.to_model(frame.truth))
                image[truth.any(axis=-1)] = colours.TRUTH
                view.draw_skeleton(image, remap.to_model(frame.pose.joints))
                Image.fromarray(image).save(file := io.BytesIO(), "png")
                pictures.append((frame, file.getvalue()))
            if not waiting:
                break
    return sorted(pictures, key=lambda picture: -picture[0].error_mm)


def _figure() -> tuple[Figure, Any]:
    figure = Figure(figsize=(9, 3.2), dpi=130, constrained_layout=True)
    axes = figure.subplots()
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(axis="y", alpha=0.3)
    axes.set_axisbelow(True)
    return figure, axes


def _png(figure: Figure) -> bytes:
    figure.savefig(file := io.BytesIO(), format="png")
    return file.getvalue()
