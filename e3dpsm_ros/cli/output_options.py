"""The option that every command with an output shares."""

import argparse


def add_overwrite_option(
    parser: argparse.ArgumentParser, subject: str = "an existing output"
) -> None:
    """Add --overwrite. `subject` names what it replaces, for the help text."""
    parser.add_argument(
        "--overwrite",
        action="store_true",
        help=f"replace {subject} even if this command did not write it",
    )
