"""The tracker's settings as command-line options, for every command that tracks."""

import argparse
from collections.abc import Collection
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

from e3dpsm_ros import datasets
from e3dpsm_ros.cli.recording_options import reading_options
from e3dpsm_ros.datasets.labelled import is_description
from e3dpsm_ros.events import Recording, open_recording
from e3dpsm_ros.tracking import TrackerSettings

_FLAGS = {"rate_hz": "--rate"}
_METAVARS = {"model": "MODEL", "calibration": "FILE", "rate_hz": "HZ", "threads": "N"}


@dataclass(frozen=True)
class TrackingInput:
    """What a command line asks to have read, and the files that no output may replace."""

    recording: Recording
    settings: TrackerSettings
    truth: datasets.GroundTruth | None
    files: list[Path]


def add_tracker_options(parser: argparse.ArgumentParser, only: Collection[str] = ()) -> None:
    """Add an option for each field of TrackerSettings, or for those named in `only`."""
    group = parser.add_argument_group("tracker")
    for item in fields(TrackerSettings):
        if only and item.name not in only:
            continue
        flag = _FLAGS.get(item.name, "--" + item.name.replace("_", "-"))
        text, choices = item.metadata["description"], item.metadata["choices"]
        if item.default != "":
            text += f" (default: {parser.get_default(item.name) or item.default})"
        if isinstance(item.default, bool):
            group.add_argument(flag, action=argparse.BooleanOptionalAction, help=text)
        else:
            metavar = None if choices else _METAVARS.get(item.name, "SECONDS")
            kind = type(item.default)
            group.add_argument(
                flag, dest=item.name, type=kind, choices=choices, metavar=metavar, help=text
            )


def tracker_settings(args: argparse.Namespace) -> TrackerSettings:
    """The settings that those options ask for."""
    given = {item.name: getattr(args, item.name, None) for item in fields(TrackerSettings)}
    return TrackerSettings(**{name: value for name, value in given.items() if value is not None})


def get_mount_overrides(args: argparse.Namespace) -> dict[str, Any]:
    """The options that override a recording's YAML file; None where they were left out."""
    return {name: getattr(args, name, None) for name in ("orientation", "mirrored")}


def open_input(args: argparse.Namespace, with_labels: bool) -> TrackingInput:
    """Open RECORDING, which may be the YAML file that ties a recording to its motion capture."""
    path, settings, truth = args.recording, tracker_settings(args), None
    if is_description(path) or (with_labels and datasets.has_labels(path)):
        labelled = datasets.open_labelled(path, need_labels=False, **reading_options(args))
        recording, truth = labelled.recording, labelled.truth
        settings = labelled.with_camera(settings, **get_mount_overrides(args))
    else:
        recording = open_recording(path, **reading_options(args))
    files = [*datasets.source_files(path), *recording.files]
    files += [Path(settings.calibration)] if settings.calibration else []
    return TrackingInput(recording, settings, truth, files)
