"""Time each stage, the command line and the live node, beside the authors' network."""

import argparse
import json
from contextlib import ExitStack
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from e3dpsm_ros.benchmark.load import ENCODINGS, Load
from e3dpsm_ros.benchmark.machine import describe_machine, describe_process
from e3dpsm_ros.benchmark.stages import Timing, time_stages
from e3dpsm_ros.cli.missing import explain_missing
from e3dpsm_ros.cli.output_options import add_overwrite_option
from e3dpsm_ros.cli.tracker_options import add_tracker_options, tracker_settings
from e3dpsm_ros.errors import InputError
from e3dpsm_ros.output import atomic_output
from e3dpsm_ros.recordings import DEMO_RECORDING
from e3dpsm_ros.ros.replay.middleware import select_middleware
from e3dpsm_ros.tracking import TrackerSettings
from e3dpsm_ros.tracking.backend import open_backend
from e3dpsm_ros.tracking.model_folder import BASE_MODEL, LITE_MODEL

SWEEP = ((1e5, 100), (1e6, 1000), (1e6, 10_000), (2e7, 10_000), (2e7, 200_000))
SWEEP_EVENTS = 5e6  # at most, in each case


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--parts", nargs="+", choices=PARTS, help="what to measure (default: all)")
    add("--seconds", type=float, help="of events in each measurement (default: by part)")
    add("--event-rate", type=float, metavar="N", help="events a second (default: 1e6)")
    add("--message-size", type=int, metavar="N", help="events a message (default: 10000)")
    add("--encoding", choices=ENCODINGS, help="of the messages (default: EventArray)")
    add("--flicker", action="store_true", help="let half of the events follow a lamp at 100 Hz")
    add("--speed", type=float, help="seconds of events sent to the node in a second (default: 1)")
    add("--reliable", action="store_true", help="send to the node reliably, unlike the drivers")
    add("--all-outputs", action="store_true", help="subscribe to everything that the node offers")
    add("-o", "--output", type=Path, metavar="FILE", help="also write the figures, as .json")
    add_overwrite_option(parser)
    parser.set_defaults(model=LITE_MODEL)
    add_tracker_options(parser, only=("model", "rate_hz", "device", "threads"))


def run(args: argparse.Namespace) -> None:
    if args.seconds is not None and not 0.1 <= args.seconds <= 3600:
        raise InputError(f"--seconds is {args.seconds:g}, but must be from 0.1 to 3600")
    if args.output and args.output.suffix.lower() != ".json":
        raise InputError(f"{args.output} must end in .json")
    if "node" in (args.parts or PARTS):
        select_middleware()
    settings = tracker_settings(args)
    backend = open_backend(settings)
    settings = replace(settings, model=backend.model_name)
    results: dict[str, Any] = describe_machine(with_gpu=backend.device == "cuda")
    preset = backend.model.network["preset"]
    results["model"] = f"{settings.model} (the {preset} preset) on {backend.description}"
    del backend
    with ExitStack() as stack:
        output = args.output and stack.enter_context(
            atomic_output(args.output, overwrite=args.overwrite, is_own_result=_is_result_file)
        )
        for name, value in results.items():
            print(f"{name + ':':<10}{value}")
        for name in (name for name in PARTS if name in (args.parts or PARTS)):
            try:
                results[name] = PARTS[name](args, settings, results)
            except ModuleNotFoundError as error:
                reason = f"the part {name} {explain_missing(error)}"
                if args.parts:
                    raise InputError(reason) from error
                print(f"\nSkipped: {reason}")
        if output:
            output.write_text(json.dumps(results, indent=2, default=asdict) + "\n")


def _is_result_file(path: Path) -> bool:
    try:
        results = json.loads(path.read_bytes())
    except (ValueError, RecursionError):
        return False
    return isinstance(results, dict) and results.keys() >= {"cpu", "software", "model"}


def _load(args: argparse.Namespace, default: Load = Load()) -> Load:  # noqa: B008 - frozen
    given = (args.event_rate, args.message_size, args.encoding, args.flicker)
    pairs = zip(given, asdict(default).values(), strict=True)
    return Load(*(usual if value is None else value for value, usual in pairs))


def _row(name: str, timing: Timing) -> None:
    print(f"  {name:<48}{timing.median_ms:9.3f}{timing.p99_ms:9.3f}", flush=True)


def _heading(text: str) -> None:
    print(f"\n{text}\n  {'ms a step':<48}{'median':>9}{'99%':>9}", flush=True)


def _stages(args: argparse.Namespace, settings: TrackerSettings, _: dict) -> dict[str, Any]:
    load, seconds = _load(args), args.seconds or 10
    _heading(f"Python API, {load}")
    timings = time_stages(settings, load, seconds)
    for name, timing in timings.items():
        _row(name, timing)
    process = describe_process()
    print(f"  {1000 / timings['whole'].mean_ms:,.0f} steps a second; {process}")
    if settings.model == LITE_MODEL:  # after describe_process, whose memory must exclude base
        base_settings = replace(settings, model=BASE_MODEL)
        timings[BASE_MODEL] = time_stages(base_settings, load, seconds)["whole"]
        _row(f"{BASE_MODEL}, whole", timings[BASE_MODEL])
    return {"load": load, "rate_hz": settings.rate_hz, "process": process, **timings}


def _error(_: argparse.Namespace, settings: TrackerSettings, __: dict) -> dict[str, Any]:
    from e3dpsm_ros.evaluation import score_model

    overall = score_model([DEMO_RECORDING], settings).summary["overall"]
    print(
        f"\nThis model's error on the simulated demo recording: {overall['mpjpe_mm']:.0f} mm MPJPE"
    )
    return overall


def _sweep(args: argparse.Namespace, settings: TrackerSettings, _: dict) -> list[dict[str, Any]]:
    _heading("Whole steps, from serialized messages to poses")
    usual = (Load(*case, encoding) for encoding in ENCODINGS for case in SWEEP)
    rows = []
    for load in dict.fromkeys(_load(args, case) for case in usual):
        seconds = args.seconds or max(
            min(1, SWEEP_EVENTS / load.events_per_s), 20 / settings.rate_hz
        )
        timings = time_stages(settings, load, seconds)
        _row(str(load), timings["whole"])
        rows.append({"load": load, **timings})
    return rows


def _paper(args: argparse.Namespace, settings: TrackerSettings, results: dict) -> dict[str, Any]:
    from e3dpsm_ros.benchmark.baseline import time_paper

    _heading("The paper preset: the authors' network, with random weights")
    paper = time_paper(settings.device, args.seconds or 2)
    _row("baseline: eager PyTorch on cpu, 2 threads", paper.eager)
    _row("streamed on " + ("cuda" if paper.device == "cuda" else "cpu, 2 threads"), paper.streamed)
    speedups = {"streamed paper": paper.eager.median_ms / paper.streamed.median_ms}
    if "stages" in results:
        speedups[settings.model] = paper.eager.median_ms / results["stages"]["whole"].median_ms
    print(f"  The poses of the two differ by at most {paper.difference_mm:.3f} mm")
    for name, speedup in speedups.items():
        print(f"  A whole step of {name} is {speedup:.1f} times as fast as the baseline")
    if settings.model == LITE_MODEL and "stages" in results:
        print("  lite is a much smaller network than paper")
    return {**asdict(paper), "speedups": speedups}


def _command(args: argparse.Namespace, settings: TrackerSettings, _: dict) -> Any:
    from e3dpsm_ros.benchmark.command import TRACK_RATE_HZ, time_commands

    print("\nCommand line, start-up included", flush=True)
    times = time_commands(settings, args.seconds or 60)
    print(f"  e3dpsm --help: {times.help_s:.2f} s")
    print(
        f"  e3dpsm track at {TRACK_RATE_HZ} Hz on {times.recording_s:g} s of 1 M events/s: "
        f"{times.track_s:.1f} s, {times.recording_s / times.track_s:.1f} times real time"
    )
    return times


def _node(args: argparse.Namespace, settings: TrackerSettings, _: dict) -> list[dict[str, Any]]:
    from rclpy.utilities import get_rmw_implementation_identifier

    from e3dpsm_ros.ros.benchmark import LiveLoad, benchmark_node

    middleware = get_rmw_implementation_identifier()
    print(f"\nMiddleware: {middleware}")
    given = {
        "events_per_s": args.event_rate,
        "events_per_message": args.message_size,
        "encoding": args.encoding,
        "flicker": args.flicker or None,
        "rate_hz": args.rate_hz,
        "speed": args.speed,
        "reliable": args.reliable or None,
        "all_outputs": args.all_outputs or None,
    }
    cases: list[dict[str, Any]] = [{name: v for name, v in given.items() if v is not None}]
    if not cases[0]:
        cases += [{"events_per_s": 1e7}, {"events_per_s": 1e7, "encoding": "evt3"}]
        cases += [{"rate_hz": 200.0, "all_outputs": True}, {"events_per_s": 0.0}]
    rows = []
    for case in cases:
        load = replace(LiveLoad(seconds=args.seconds or 5), **case)
        print("\nLive node:", *(f"{name}={v}" for name, v in asdict(load).items()), flush=True)
        figures = benchmark_node(load, model=settings.model, device=settings.device)
        for name, value in figures.items():
            print(f"  {name:<48}{round(value, 3):>18,}")
        rows.append({"load": load, "middleware": middleware, **figures})
    return rows


# In running order: `stages` reports the process's memory, so it comes before torch is loaded.
PARTS = {
    "stages": _stages,
    "error": _error,
    "paper": _paper,
    "sweep": _sweep,
    "command": _command,
    "node": _node,
}
