"""Measure what `e3dpsm evaluate` does not: long runs, stillness, and scenes without a wearer.

Everything goes through the Tracker at 50 Hz. The model card gives the commands for the inputs.
"""

import argparse
import itertools
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from e3dpsm_ros.camera import EE3D, Equidistant
from e3dpsm_ros.datasets import LabelledRecording, open_labelled, read_split
from e3dpsm_ros.evaluation.metrics import joint_errors, smoothness_errors
from e3dpsm_ros.events import EventBatch, open_recording
from e3dpsm_ros.simulation.imu import compute_conditioning
from e3dpsm_ros.simulation.recordings import Order, sample_recording_scene
from e3dpsm_ros.simulation.reel import ReelPlan, make_reel
from e3dpsm_ros.simulation.scene import Recipe
from e3dpsm_ros.tracking import TRUSTED, Pose, Status, Tracker

S = 1_000_000_000
STEP_RENDERS = 5  # at 50 Hz
CONDITIONING_MASKS = {"events alone": 0, "true gravity, angular velocity and height": 1}


def track(tracker: Tracker, batches: Iterable[EventBatch]) -> list[Pose]:
    return [pose for batch in batches for pose in tracker.push(batch)]


def errors(scene: LabelledRecording, poses: list[Pose], shift_ns: int = 0) -> np.ndarray:
    truth = scene.truth.at(np.array([pose.t_ns - shift_ns for pose in poses]))
    return joint_errors(np.array([pose.joints for pose in poses]), truth.joints).mean(axis=1)


def trusted(poses: list[Pose]) -> float:
    return 100 * float(np.mean([pose.status in TRUSTED for pose in poses]))


def shifted(batches: Iterable[EventBatch], shift_ns: int) -> Iterator[EventBatch]:
    return (replace(batch, t_ns=batch.t_ns + shift_ns) for batch in batches)


def looped(events: EventBatch, start_ns: int, end_ns: int) -> EventBatch:
    """What an endless loop of `events`, begun at time zero, holds in [start, end)."""
    times = events.t_ns - events.t_ns[0]
    period = int(times[-1]) + 1000
    parts = []
    for origin in range(start_ns // period * period, end_ns, period):
        part = slice(*times.searchsorted([start_ns - origin, end_ns - origin]))
        parts.append(replace(events[part], t_ns=times[part] + origin))
    return EventBatch.concatenate(parts)


def overlaid(batches: Iterable[EventBatch], extra: EventBatch) -> Iterator[EventBatch]:
    start_ns = None
    for batch in batches:
        end_ns = int(batch.t_ns[-1]) + 1
        both = EventBatch.concatenate([batch, looped(extra, start_ns or batch.t_ns[0], end_ns)])
        yield both[both.t_ns.argsort(kind="stable")]
        start_ns = end_ns


def mean_pose(motion: str, scenes: list[LabelledRecording]) -> None:
    """The error of always answering the mean pose of training scenes."""
    reel = make_reel(ReelPlan((motion,), "train", 1000, 2, 40.0), 0, filmed=False)
    truth = np.concatenate([scene.truth.joints for scene in scenes])
    error = joint_errors(reel.joints[reel.worn].mean(axis=(0, 1)), truth).mean()
    print(f"MPJPE of the mean training pose: {error:.1f} mm")


def long_run(tracker: Tracker, scenes: list[LabelledRecording], minutes: float) -> None:
    """Play the scenes in a loop without a reset, and compare the last round with fresh starts."""
    fresh, carried, now_ns = [], [], 0
    for scene in scenes:
        tracker.reset()
        fresh.append(errors(scene, track(tracker, scene.recording)))
    tracker.reset()
    for scene in itertools.cycle(scenes):
        first_ns, last_ns = scene.truth.t_ns[[0, -1]]
        poses = track(tracker, shifted(scene.recording, now_ns - first_ns))
        if now_ns >= minutes * 60 * S:
            carried.append(errors(scene, poses[1:], now_ns - first_ns))
            if len(carried) == len(scenes):
                break
        now_ns += last_ns - first_ns
    assert tracker.counters.clock_jumps == 0
    for name, runs in (("from a fresh start", fresh), (f"after {minutes:g} minutes", carried)):
        print(f"MPJPE {name}, first second apart: {np.mean([r[50:].mean() for r in runs]):.1f} mm")
    for step in (5, 10, 15, 25, 50, 100):
        print(f"  {step / 50:g} s after a cold start: {np.mean([r[step - 1] for r in fresh]):.1f}")


def stillness(tracker: Tracker, scenes: list[LabelledRecording], noise: EventBatch) -> None:
    """The scenes stand still from 2 s to 12 s. Their lenses are also covered, at 1.5 s."""
    for scene in scenes:
        tracker.reset()
        poses = track(tracker, scene.recording)
        still, error = poses[100:600], errors(scene, poses)
        moved = 1000 * np.linalg.norm([p.joints - still[0].joints for p in still], axis=-1).max()
        holding = 100 * np.mean([pose.status == Status.HOLDING for pose in still])
        resumed = next(
            (i for i, p in enumerate(poses[600:]) if p.status == Status.TRACKING), np.nan
        )

        tracker.reset()
        cover_ns = int(scene.truth.t_ns[0] + 1.5 * S)
        track(tracker, itertools.takewhile(lambda b, t=cover_ns: b.t_ns[-1] < t, scene.recording))
        covered = track(tracker, [looped(noise, cover_ns, cover_ns + 16 * S)])
        print(
            f"{scene.path.name}: HOLDING {holding:.0f}%, largest move {moved:.1f} mm, TRACKING "
            f"{resumed / 50:.2f} s after it; MPJPE before {error[75:100].mean():.0f}, after "
            f"{error[625:650].mean():.0f} mm; covered, it ends {covered[-1].status.name}"
        )


def phantoms(model: str, name: str, events: EventBatch, size: tuple[int, int]) -> None:
    """Five seconds through ideal 190-degree lenses that span the sensor's height, and its width."""
    shares = []
    for side in sorted(size):
        focal, centre = side / 2 / np.radians(95), (np.array(size) - 1) / 2
        lens = Equidistant(*size, *centre, focal, focal, (0, 0, 0, 0))
        pieces = (looped(events, t, t + S // 50) for t in range(0, 5 * S, S // 50))
        shares.append(trusted(track(Tracker(size, lens, model=model, rate_hz=50), pieces)))
    print(f"{name}: TRACKING or HOLDING in {shares[0]:.1f}% and {shares[1]:.1f}% of steps")


def overlays(tracker: Tracker, scenes: list[LabelledRecording], extras: dict) -> None:
    for name, extra in {"nothing": None, **extras}.items():
        poses, error = [], []
        for scene in scenes:
            tracker.reset()
            run = track(tracker, overlaid(scene.recording, extra) if extra else scene.recording)
            poses += run
            error.append(errors(scene, run))
        mean = np.concatenate(error).mean()
        print(f"under {name}: TRACKING or HOLDING {trusted(poses):.1f}%, MPJPE {mean:.1f} mm")


def score_conditioning(
    tracker: Tracker, scenes: list[LabelledRecording], motion: str, split: str
) -> None:
    """Feed the model the true conditioning, from each scene drawn again as `simulate` drew it."""
    runs: dict[str, list[tuple[np.ndarray, np.ndarray]]] = {name: [] for name in CONDITIONING_MASKS}
    for index, labelled in enumerate(scenes):
        start_ns, render_count = labelled.truth.t_ns[0], len(labelled.truth.t_ns)
        order = Order((Path(motion),), Recipe(render_count, split))
        scene = sample_recording_scene(order, index)
        if not np.allclose(scene.joints, labelled.truth.joints, atol=1e-3):
            raise SystemExit(f"{labelled.path} was not simulated from {motion} with defaults")
        ends = np.arange(STEP_RENDERS, render_count, STEP_RENDERS)
        conditioning, batches = compute_conditioning(scene, ends), list(labelled.recording)
        for name, mask in CONDITIONING_MASKS.items():
            tracker.reset()
            poses = []
            for pose in (pose for batch in batches for pose in tracker.steps(batch)):
                poses.append(pose)
                next_row = min((pose.t_ns - start_ns) // (S // 50), len(ends) - 1)
                tracker.backend.set_input("conditioning", conditioning[next_row] * mask)
            joints = np.array([pose.joints for pose in poses])
            truth = labelled.truth.at(np.array([pose.t_ns for pose in poses]))
            smoothness = smoothness_errors(joints, truth.joints, truth.labelled)
            runs[name].append((joint_errors(joints, truth.joints), smoothness))
    for name, results in runs.items():
        mpjpe, smoothness = (
            np.nanmean(np.concatenate(column)) for column in zip(*results, strict=True)
        )
        print(f"{name}: MPJPE {mpjpe:.1f} mm, e_smooth {smoothness:.2f} mm")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "parts",
        nargs="+",
        choices=("mean", "long", "still", "phantoms", "overlays", "conditioning"),
    )
    parser.add_argument("--scenes", type=Path, help="simulated; for `still`, with --pause 2 10")
    parser.add_argument("--split", default="test")
    parser.add_argument(
        "--real",
        nargs="+",
        default=[],
        metavar="PATH[@WxH]",
        help="real recordings without a wearer; for `still`, the first is sensor noise alone",
    )
    parser.add_argument(
        "--motion", help="the training motion for `mean`; the scenes' for `conditioning`"
    )
    parser.add_argument("--model", default="lite")
    parser.add_argument("--minutes", type=float, default=30)
    args = parser.parse_args()
    if not args.real and {"still", "phantoms", "overlays"} & set(args.parts):
        parser.error("still, phantoms and overlays need --real")

    scenes = [open_labelled(p) for p in read_split(args.scenes, args.split)] if args.scenes else []
    tracker, real = Tracker(EE3D.size, "ee3d", model=args.model, rate_hz=50), {}
    for path, _, sides in (item.partition("@") for item in args.real):
        recording = open_recording(path, size=tuple(map(int, sides.split("x"))) if sides else None)
        name, size = Path(path).name, (recording.width, recording.height)
        events = EventBatch.concatenate(list(recording))
        if "phantoms" in args.parts:
            phantoms(args.model, name, events, size)
        x, y = events.x.astype(int) * 640 // size[0], events.y.astype(int) * 480 // size[1]
        # Bursts of under a tenth of a second, looped, are no scene that a wearer could meet.
        if events.t_ns[-1] - events.t_ns[0] > S // 10:
            real[name] = replace(events, x=x, y=y)
    if "mean" in args.parts:
        mean_pose(args.motion, scenes)
    if "conditioning" in args.parts:
        score_conditioning(tracker, scenes, args.motion, args.split)
    if "long" in args.parts:
        long_run(tracker, scenes, args.minutes)
    if "still" in args.parts:
        stillness(tracker, scenes, next(iter(real.values())))
    if "overlays" in args.parts:
        overlays(tracker, scenes, real)


if __name__ == "__main__":
    main()
