"""Score a model, or poses that were made earlier."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from e3dpsm_ros.datasets import open_labelled
from e3dpsm_ros.errors import InputError
from e3dpsm_ros.evaluation.protocols import PROTOCOLS, open_runner
from e3dpsm_ros.evaluation.scores import WORST_FRAMES, Frame, RecordingScores, score_recording
from e3dpsm_ros.evaluation.summary import summarise
from e3dpsm_ros.events import EventBatch, Recording
from e3dpsm_ros.tracking import Pose, PoseTable, TrackerSettings, read_poses
from e3dpsm_ros.tracking.model_folder import resolve_model

FORMAT_VERSION = 1


@dataclass(frozen=True)
class Report:
    """`summary` is the content of results.json, and `worst` the frames with the largest error."""

    summary: dict[str, Any]
    worst: list[Frame]


def score_model(
    paths: str | Path | Sequence[str | Path],
    settings: TrackerSettings | None = None,
    protocol: str = "stream",
    fusions: Sequence[str] = (),
    read: Callable[[Recording], Iterable[EventBatch]] = iter,
    *,
    orientation: str | None = None,
    mirrored: bool | None = None,
    **options: Any,
) -> Report:
    """Run the model of `settings` over labelled recordings, one at a time.

    Args:
        fusions: ways of fusing to use in place of the model's own. The report is of the first, and
            lists the others under "compared".
        read: iterates over a recording, for example with a progress bar.
        orientation, mirrored: if not None, they override `settings` and each recording's YAML.
        options: those of `open_recording`.
    """
    paths = [paths] if isinstance(paths, str | Path) else paths
    if not paths:
        raise InputError("there is no recording to score")
    settings = settings or TrackerSettings()
    settings = replace(settings, model=str(resolve_model(settings.model)))
    scores: dict[str | None, list[RecordingScores]] = {name: [] for name in fusions} or {None: []}
    with ExitStack() as stack:
        runners = {
            fusion: stack.enter_context(open_runner(settings, protocol, fusion))
            for fusion in scores
        }
        for path in dict.fromkeys(map(Path, paths)):
            labelled = open_labelled(path, **options)
            recording = labelled.recording
            camera = labelled.with_camera(settings, orientation, mirrored)
            for fusion, run in runners.items():
                poses = PoseTable.collect(run(recording, read(recording), camera))
                scores[fusion].append(score_recording(labelled, poses, camera))
    first, *others = (
        _report(found, protocol, source=settings.model, fusion=fusion, settings=asdict(settings))
        for fusion, found in scores.items()
    )
    first.summary["compared"] = [other.summary for other in others]
    return first


def score_poses(
    path: str | Path,
    poses: Iterable[Pose] | str | Path,
    replay: Mapping[str, float | str] | None = None,
    settings: TrackerSettings | None = None,
    *,
    orientation: str | None = None,
    mirrored: bool | None = None,
    **options: Any,
) -> Report:
    """Score a pose file, or poses in memory, against the labelled recording at `path`.

    Args:
        replay: figures such as latency and losses, by name, if the poses come from the live node.
        settings: the camera, for drawing the worst frames.
        orientation, mirrored: if not None, they override `settings` and the recording's YAML.
        options: those of `open_recording`.
    """
    if isinstance(poses, str | Path):
        source, table = str(poses), read_poses(poses)
    else:
        source, table = "poses" if replay is None else "pose_node", PoseTable.collect(poses)
    if not len(table):
        raise InputError(f"there is no pose to score in {source}")
    labelled = open_labelled(path, **options)
    camera = labelled.with_camera(settings or TrackerSettings(), orientation, mirrored)
    scores = score_recording(labelled, table, camera)
    protocol = "file" if replay is None else "node"
    return _report([scores], protocol, source=source, replay=replay and dict(replay))


def _report(scores: Sequence[RecordingScores], protocol: str, **about: Any) -> Report:
    frames = (frame for recording in scores for frame in recording.worst)
    worst = sorted(frames, key=lambda frame: -frame.error_mm)[:WORST_FRAMES]
    summary = {
        "format_version": FORMAT_VERSION,
        "protocol": protocol,
        "protocol_description": PROTOCOLS[protocol],
        **about,
        **summarise(scores, with_status="clips" not in protocol),
        "worst": [
            {"recording": frame.name, "t_ns": frame.pose.t_ns, "mpjpe_mm": frame.error_mm}
            for frame in worst
        ],
    }
    return Report(summary, worst)
