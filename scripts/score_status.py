"""Measure when the tracker trusts its pose: covered, taken off, misoriented, still, or reaching.

Every scene is simulated at 640x480, and goes through the Tracker.
"""

import argparse
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

import numpy as np
from status_scenes import REACH_S, STOP_S, RenderedScene, find_rest_time, load_scene

from e3dpsm_ros.camera import EE3D
from e3dpsm_ros.events import EventBatch
from e3dpsm_ros.simulation.stage import RENDER_NS
from e3dpsm_ros.skeleton import INDEX, JOINTS
from e3dpsm_ros.tracking import TRUSTED, PoseTable, Status, Tracker

S = 1_000_000_000
DEADLINE_S = 0.5  # from a cover, or from a headset's coming to rest, to the last trusted step
SETTLING_S = 0.5  # after a standstill begins
ONSET_M = 0.01  # an arm has started to move once its wrist has gone this far
NOISE_RATES_HZ = (0.01, 0.1, 1.0)  # of each pixel behind a cover


def track_events(tracker: Tracker, events: EventBatch) -> PoseTable:
    tracker.reset()
    return PoseTable.collect(tracker.push(events))


def select_statuses(poses: PoseTable, start_s: float, end_s: float = np.inf) -> np.ndarray:
    return poses.status[(poses.t_ns >= start_s * S) & (poses.t_ns < end_s * S)]


def cover_lens(
    rng: np.random.Generator, events: EventBatch, start_s: float, duration_s: float
) -> EventBatch:
    """A cover slides across the sensor in `duration_s`, leaving 1.5 s of noise.

    Its edge fires OFF events, unless `duration_s` is zero.
    """
    width, height = EE3D.size
    events = events[: events.t_ns.searchsorted(round((start_s + duration_s) * S))]
    noise_count = round(1.5 * rng.choice(NOISE_RATES_HZ) * width * height)
    count = noise_count + (width * height if duration_s else 0)
    x, y = (rng.integers(side, size=count, dtype=np.uint16) for side in (width, height))
    is_noise = np.arange(count) < noise_count
    t_s = start_s + duration_s * x / width + is_noise * rng.uniform(0, 1.5, count)
    added = EventBatch(
        (t_s * S).astype(np.int64), x, y, is_noise * rng.integers(2, size=count, dtype=np.uint8)
    )
    visible = events[events.t_ns < (start_s + duration_s * events.x / width) * S]
    both = EventBatch.concatenate([visible, added])
    return both[both.t_ns.argsort(kind="stable")]


def score_covers(tracker: Tracker, scenes: Iterable[RenderedScene]) -> None:
    outcomes: dict[float, list[bool]] = {0.0: [], 0.1: []}
    for index, scene in enumerate(scenes):
        rng = np.random.default_rng(index)
        for duration_s, trusted in outcomes.items():
            start_s = rng.uniform(1, STOP_S - 0.5)
            poses = track_events(tracker, cover_lens(rng, scene.events, start_s, duration_s))
            later = select_statuses(poses, start_s + duration_s + DEADLINE_S)
            trusted.append(bool(np.isin(later, TRUSTED).any()))
    for duration_s, trusted in outcomes.items():
        print(f"covered within {duration_s} s, and still trusted: {format_count(trusted)}")


def score_removals(tracker: Tracker, scenes: Iterable[RenderedScene]) -> None:
    trusted = []
    for scene in scenes:
        poses, rest_s = track_events(tracker, scene.events), find_rest_time(scene.camera)
        trusted.append(bool(np.isin(select_statuses(poses, rest_s + DEADLINE_S), TRUSTED).any()))
    print(f"taken off, and still trusted: {format_count(trusted)}")


def score_orientations(tracker: Tracker, scenes: Iterable[RenderedScene]) -> None:
    trackers = {
        orientation: Tracker(EE3D.size, settings=replace(tracker.settings, orientation=orientation))
        for orientation in ("left", "right", "down")
    }
    fractions = [
        [
            np.isin(
                track_events(wrong, scene.events[scene.events.t_ns < 3 * S]).status, TRUSTED
            ).mean()
            for wrong in trackers.values()
        ]
        for scene in scenes
    ]
    for orientation, column in zip(trackers, np.transpose(fractions), strict=True):
        mean, worst = column.mean(), column.max()
        print(f"orientation {orientation}: {mean:.1%} trusted; at most {worst:.1%} in a scene")


def measure_reach(poses: PoseTable, scene: RenderedScene) -> tuple[float, float, float]:
    """Return the delay of TRACKING in s, and the wrist's error and the largest drift in mm."""
    first = round(REACH_S * S / RENDER_NS)
    travel = np.linalg.norm(scene.joints[first:] - scene.joints[first], axis=-1)
    wrist = max(INDEX["left_wrist"], INDEX["right_wrist"], key=lambda j: travel[:, j].max())
    onset_ns = (first + np.argmax(travel[:, wrist] > ONSET_M)) * RENDER_NS
    reaching = poses.t_ns >= REACH_S * S
    tracked_ns = poses.t_ns[(poses.t_ns >= onset_ns) & (poses.status == Status.TRACKING)]
    joints, truth = poses.joints[reaching], scene.joints[poses.t_ns[reaching] // RENDER_NS]
    still = [joint for joint in range(len(JOINTS)) if joint not in (wrist, wrist - 1)]
    return (
        (tracked_ns[0] - onset_ns) / S if len(tracked_ns) else np.inf,
        1000 * np.linalg.norm(joints - truth, axis=-1)[:, wrist].mean(),
        1000 * np.linalg.norm(joints - joints[0], axis=-1)[:, still].max(),
    )


def is_held(poses: PoseTable, end_s: float = np.inf) -> bool:
    return bool((select_statuses(poses, STOP_S + SETTLING_S, end_s) == Status.HOLDING).all())


def score_handovers(tracker: Tracker, scenes: Iterable[RenderedScene]) -> None:
    held, reaches, trusted = [], [], []
    for scene in scenes:
        poses = track_events(tracker, scene.events)
        held.append(is_held(poses, REACH_S))
        reaches.append(measure_reach(poses, scene))
        trusted.append(np.isin(select_statuses(poses, REACH_S), TRUSTED).mean())
    delay_s, error_mm, drift_mm = np.transpose(reaches)
    print(f"standstills held throughout: {format_count(held)}")
    print(f"one arm, TRACKING later than 0.3 s: {format_count(delay_s > 0.3)}")
    print(f"one arm, median delay {np.median(delay_s):.2f} s; {np.mean(trusted):.1%} trusted")
    print(f"one arm, wrist error: mean {error_mm.mean():.0f} mm, at most {error_mm.max():.0f} mm")
    print(f"one arm, a still joint drifts by 60 mm: {format_count(drift_mm >= 60)}")
    print(f"one arm, largest drift: {drift_mm.max():.0f} mm")


def score_flicker(tracker: Tracker, scenes: Iterable[RenderedScene]) -> None:
    runs = [track_events(tracker, scene.events) for scene in scenes]
    tracking = [Status.TRACKING in select_statuses(poses, STOP_S + SETTLING_S) for poses in runs]
    print(f"standstills under flicker, held throughout: {format_count(map(is_held, runs))}")
    print(f"standstills under flicker, with a TRACKING step: {format_count(tracking)}")


def format_count(flags: Iterable[bool]) -> str:
    values = np.fromiter(flags, bool)
    return f"{values.sum()} of {len(values)} scenes"


# Each part's function, and the case in status_scenes.RECIPES that it runs on.
PARTS = {
    "cover": (score_covers, "handover"),
    "removal": (score_removals, "removed"),
    "orientation": (score_orientations, "handover"),
    "handover": (score_handovers, "handover"),
    "flicker": (score_flicker, "flicker"),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("motion", type=Path, help="a directory of motion files")
    parser.add_argument("--cache", type=Path, required=True, help="a directory for the scenes")
    parser.add_argument("--split", default="test")
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=list(PARTS))
    parser.add_argument("--count", type=int, default=20, help="scenes for each part")
    parser.add_argument("--model", default="lite")
    parser.add_argument("--rate", type=float, default=50, help="in Hz")
    args = parser.parse_args()

    tracker = Tracker(EE3D.size, "ee3d", model=args.model, rate_hz=args.rate)
    for score, case in (PARTS[part] for part in args.parts):
        indices = range(args.count)
        score(tracker, (load_scene(args.motion, args.split, case, i, args.cache) for i in indices))


if __name__ == "__main__":
    main()
