"""The directory that `simulate` writes: whether a run may resume in it, and what it replaces."""

import json
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from e3dpsm_ros.datasets import SPLITS
from e3dpsm_ros.errors import InputError
from e3dpsm_ros.output import atomic_output, require_replaceable

# Increment it whenever the same settings and seed come to give another scene.
SIMULATOR_VERSION = 2


def format_recording_name(split: str, index: int) -> str:
    """The name of a recording's directory."""
    return f"{split}_{index:03d}"


def prepare_directory(
    directory: Path, split: str, settings: Mapping[str, Any], overwrite: bool
) -> None:
    """Store the `settings` of `split`, unless its recordings would be mixed with other ones."""
    stored = {name: _read_settings(directory, name) for name in SPLITS}[split]
    text = json.dumps({"simulator_version": SIMULATOR_VERSION, **settings}, indent=2, default=str)
    requested = dict(_flatten_settings(json.loads(text)))
    if stored and (names := [n for n in requested | stored if stored.get(n) != requested.get(n)]):
        name = names[0]
        raise InputError(
            f"{directory} was generated with {name}={stored.get(name)}, but this run has "
            f"{name}={requested.get(name)}; use another --output"
        )
    require_own_split_list(directory, split, overwrite)
    with atomic_output(_get_settings_path(directory, split)) as temporary_path:
        temporary_path.write_text(text + "\n")


def require_own_split_list(directory: Path, split: str, overwrite: bool) -> None:
    """Reject a split list that names recordings other than simulated ones, unless `overwrite`."""

    def is_own_list(path: Path) -> bool:
        names = path.read_text(errors="replace").split()
        return all(_is_recording_name(name, split) for name in names)

    require_replaceable(directory / f"{split}.txt", overwrite=overwrite, is_own_result=is_own_list)


def _is_recording_name(name: str, split: str) -> bool:
    return re.fullmatch(rf"{split}_\d{{3,}}", name) is not None


def _get_settings_path(directory: Path, split: str) -> Path:
    return directory / f"{split}.settings.json"


def _read_settings(directory: Path, split: str) -> dict[str, Any]:
    """The flattened settings of a split that this simulator began; empty if none was begun."""
    path, stored = _get_settings_path(directory, split), {}
    if path.exists():
        try:
            stored = dict(_flatten_settings(json.loads(path.read_bytes())))
        except (ValueError, AttributeError) as error:
            raise InputError(f"{path} is not a JSON object; use another --output") from error
    elif not any(_is_recording_name(entry.name, split) for entry in directory.glob("*")):
        return {}
    if stored.get("simulator_version") != SIMULATOR_VERSION:
        raise InputError(
            f"the {split} split of {directory} was begun by another version of the simulator, or "
            "by another program, whose scenes must not be mixed with this one's. Its recordings "
            "stay readable; use another --output"
        )
    return stored


def _flatten_settings(settings: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, value in settings.items():
        if isinstance(value, dict):
            yield from _flatten_settings(value, f"{prefix}{name}.")
        else:
            yield prefix + name, value
