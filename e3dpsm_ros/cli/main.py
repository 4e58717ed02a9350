"""Dispatch to a subcommand, and turn its failures into one line."""

import argparse
import importlib
import signal
import sys
from collections.abc import Sequence

from e3dpsm_ros.cli.missing import explain_missing
from e3dpsm_ros.errors import InputError

# Each has a module here with add_arguments(parser) and run(args), imported only on request.
COMMANDS = {
    "track": "turn a recording into poses",
    "inspect": "say what a recording holds, and draw it as the model sees it",
    "convert": "write any recording as a ROS 2 bag",
    "simulate": "make labelled recordings from motion files",
    "train": "train or fine-tune a model",
    "evaluate": "score a model or a pose file against ground truth",
    "import-checkpoint": "turn the authors' checkpoint into a model folder",
    "bench": "time each stage beside the authors' network",
    "demo": "replay the bundled recording into the ROS 2 node",
    "score-replay": "score the running node on a bag; evaluate.launch.py starts this",
}


def _parser() -> argparse.ArgumentParser:
    listing = "\n".join(f"  {name:<19}{summary}" for name, summary in COMMANDS.items())
    parser = argparse.ArgumentParser(
        prog="e3dpsm",
        description="3D human pose from a head-worn event camera.",
        epilog=f"commands:\n{listing}",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    add("--version", action="store_true", help="show the version and exit")
    add("command", nargs="?", choices=COMMANDS, metavar="COMMAND", help="one of those below")
    add("arguments", nargs=argparse.REMAINDER, help="see e3dpsm COMMAND --help")
    return parser


def _run(name: str, arguments: Sequence[str]) -> None:
    command = importlib.import_module(f"e3dpsm_ros.cli.{name.replace('-', '_')}")
    parser = argparse.ArgumentParser(prog=f"e3dpsm {name}", description=command.__doc__)
    command.add_arguments(parser)
    command.run(parser.parse_args(arguments))


def main(argv: Sequence[str] | None = None) -> int:
    """Run one command and return its exit status."""
    parser = _parser()
    args = parser.parse_args(argv)
    if args.version:
        from importlib.metadata import version  # takes as long as all of --help

        print("e3dpsm", version("e3dpsm_ros"))
        return 0
    if not args.command:
        parser.print_help(sys.stderr)
        return 2
    # These unwind like Ctrl-C, so that partial outputs are removed.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # nohup ignores it
        signal.signal(signal.SIGHUP, signal.default_int_handler)
    try:
        _run(args.command, args.arguments)
    except InputError as error:
        message = str(error)
    except OSError as error:
        message = f"{error.filename}: {error.strerror}" if error.filename else str(error)
    except ModuleNotFoundError as error:
        message = explain_missing(error)
    except KeyboardInterrupt:
        return 130
    else:
        return 0
    print(f"e3dpsm {args.command}: {message}", file=sys.stderr)
    return 1


if __name__ == "__main__":
    sys.exit(main())
