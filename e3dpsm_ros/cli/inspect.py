"""Say what a recording holds and whether it can be tracked, and draw it as the model sees it."""

import argparse
from collections.abc import Iterator
from pathlib import Path

from e3dpsm_ros.cli.output_options import add_overwrite_option
from e3dpsm_ros.cli.recording_options import add_recording_arguments, with_progress
from e3dpsm_ros.cli.tracker_options import TrackingInput, add_tracker_options, open_input
from e3dpsm_ros.drawing.mount import draw_mount_check, is_mount_check
from e3dpsm_ros.errors import InputError
from e3dpsm_ros.output import atomic_output
from e3dpsm_ros.tracking.survey import GAP_NS, Survey

SETTINGS = (
    "calibration",
    "orientation",
    "mirrored",
    "mask_hot_pixels",
    "filter_flicker",
    "max_gap_s",
)
LISTED_PIXELS = 5


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "-o",
        "--output",
        type=Path,
        metavar="FILE",
        help="the picture, as .png (default: RECORDING's name + .inspect.png, in this folder)",
    )
    add_overwrite_option(parser)
    add_recording_arguments(parser)
    add_tracker_options(parser, only=SETTINGS)


def run(args: argparse.Namespace) -> None:
    if args.output and args.output.suffix.lower() != ".png":
        raise InputError(f"{args.output} must end in .png")
    output = args.output or Path(f"{args.recording.resolve().stem}.inspect.png")
    given = open_input(args, with_labels=True)
    survey = Survey(given.recording, given.settings, given.truth)
    with atomic_output(
        output, given.files, overwrite=args.overwrite, is_own_result=is_mount_check
    ) as temporary_path:
        survey.read(with_progress(given.recording, "Reading"))
        lens_known = survey.remap is not None
        draw_mount_check(
            survey.activity, survey.moment, survey.cells, lens_known, survey.moment_truth
        ).save(temporary_path)
    for name, value in (*_facts(given, survey), ("Picture", output)):
        print(f"{name + ':':<12}{value}")


def _facts(given: TrackingInput, survey: Survey) -> Iterator[tuple[str, str]]:
    recording, events = given.recording, survey.counters.events
    yield "Format", recording.format + (f", topic {recording.topic}" if recording.topic else "")
    yield "Size", f"{recording.width}x{recording.height}"
    yield "Duration", f"{survey.duration_s:.3f} s"
    yield "Events", f"{events:,}, {survey.on_events / max(events, 1):.0%} ON"
    yield "Rate", f"{survey.mean_rate_hz:,.0f} events/s, at the peak {survey.peak_rate_hz:,.0f}"
    longest = f", the longest about {survey.longest_gap_s:.2f} s" if survey.gaps else ""
    yield "Gaps", f"{survey.gaps or 'none'} over {GAP_NS / 1e6:.0f} ms{longest}"
    losses = [f"{kind}: {count:,}" for kind, count in recording.losses.items() if count]
    yield "Faults", ", ".join(filter(None, [survey.counters.faults(), *losses])) or "none"
    yield "Hot pixels", _hot_pixels(survey)
    yield "Flicker", _flicker(survey) if given.settings.filter_flicker else "not judged"
    yield "Motion", f"{survey.moving_share:.0%} of the time; the rest is stillness or noise"
    if given.truth is not None:
        yield "Labels", _labels(int(given.truth.labelled.sum()), survey)
    if survey.remap:
        reach = f"sees {survey.remap.reach_degrees():g} degrees towards the wearer"
        yield "Lens", f"{type(survey.remap.lens).__name__}, {reach}"
    yes = "yes, if the wearer in the picture lies on the outline"
    yield "Trackable", f"no: {survey.refusal}" if survey.refusal else yes


def _labels(count: int, survey: Survey) -> str:
    if not count:
        return "none with all 16 joints"
    if survey.moment_truth is not None:
        return f"{count:,}, of which one is drawn"
    if survey.remap is None:
        return f"{count:,}, not drawn without the lens"
    return f"{count:,}, but none at the time of the events; they must share a clock"


def _flicker(survey: Survey) -> str:
    found = (f"{hz} Hz in {share:.0%} of the time" for hz, share in survey.flicker_shares.items())
    return ", ".join(found) or "none found at 100 or 120 Hz"


def _hot_pixels(survey: Survey) -> str:
    if not survey.busiest_rate_hz:
        return "not judged, as the recording is too short"
    places = [f"({x}, {y})" for x, y in sorted(survey.hot_pixels)]
    listed = " ".join(places[:LISTED_PIXELS] + ["..."] * (len(places) > LISTED_PIXELS))
    found = f"{len(places)}: {listed}" if places else "none"
    return f"{found}; the busiest pixel is {survey.busiest}, at {survey.busiest_rate_hz:,.0f} Hz"
