"""Turn the authors' Lightning checkpoint into a model folder. No code in the file is run."""

import argparse
import hashlib
from pathlib import Path

from e3dpsm_ros.cli.output_options import add_overwrite_option
from e3dpsm_ros.output import atomic_output, has_prefix
from e3dpsm_ros.tracking.model_folder import CARD_FILE

CARD = """\
# E-3DPSM, paper preset

Imported by `e3dpsm import-checkpoint` from a checkpoint with the SHA-256
`{digest}`.

The weights keep that checkpoint's licence. The authors release their code under CC BY-NC 4.0,
which rules out commercial use.

The model runs causally on the authors' event packets, and answers in the optical frame. It has no
learned uncertainty, so sigma is NaN, and event activity and bone lengths set its status.
"""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("checkpoint", type=Path, metavar="FILE", help="the authors' .ckpt file")
    parser.add_argument(
        "-o", "--output", type=Path, required=True, metavar="DIRECTORY", help="the model directory"
    )
    add_overwrite_option(parser)


def run(args: argparse.Namespace) -> None:
    from e3dpsm_ros.model import load_checkpoint, save_model

    card = CARD.format(digest=hashlib.sha256(args.checkpoint.read_bytes()).hexdigest())
    # A model from another checkpoint may be the only copy of those weights.
    with atomic_output(
        args.output,
        [args.checkpoint],
        is_directory=True,
        overwrite=args.overwrite,
        is_own_result=lambda directory: has_prefix(directory / CARD_FILE, card.encode()),
    ) as temporary_path:
        save_model(load_checkpoint(args.checkpoint), temporary_path, card)
    print(f"Wrote {args.output}. Use it with --model, or with the node's model parameter.")
