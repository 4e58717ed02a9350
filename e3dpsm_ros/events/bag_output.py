"""Where a bag is written, and which existing bag it may replace.

A bag can be the only copy of a recording, whoever wrote it. So it counts as an earlier result only
if it stores the fingerprint of the very files that are being converted again.
"""

import hashlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from e3dpsm_ros.errors import InputError
from e3dpsm_ros.events.bags import mcap
from e3dpsm_ros.events.bags.bag import list_bag_files
from e3dpsm_ros.output import atomic_output

FINGERPRINT_KEY = "e3dpsm_inputs"


def compute_fingerprint(inputs: Sequence[Path]) -> str | None:
    """A digest of the names, sizes and modification times of `inputs`; None if none is a file."""
    files = filter(Path.is_file, inputs)
    states = {(file.name, file.stat().st_size, file.stat().st_mtime_ns) for file in files}
    return hashlib.sha256(repr(sorted(states)).encode()).hexdigest() if states else None


@contextmanager
def open_bag_output(target: Path, inputs: Sequence[Path], overwrite: bool) -> Iterator[Path]:
    """A path for rosbags to make its directory. `target` gets all of it, or just the MCAP file."""
    is_directory = target.suffix != ".mcap"
    mcap_path = target / f"{target.absolute().name}.mcap" if is_directory else target
    fingerprint = compute_fingerprint(inputs)

    def has_same_inputs(_: Path) -> bool:
        if fingerprint is None or not mcap_path.is_file():
            return False
        return fingerprint.encode() in mcap.read_metadata(mcap_path)

    with atomic_output(
        target,
        inputs,
        is_directory=is_directory,
        overwrite=overwrite,
        is_own_result=has_same_inputs,
    ) as temporary_path:
        if is_directory:
            if others := [path for path in list_bag_files(target) if path != mcap_path]:
                raise InputError(
                    f"{target} holds {others[0].name}, which would be read as part of the new "
                    "bag; remove it, or choose another output"
                )
            yield temporary_path
        else:
            yield (directory := temporary_path.with_suffix(""))
            (directory / temporary_path.name).replace(temporary_path)
