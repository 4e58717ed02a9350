"""Outputs that appear whole or not at all, and replace only what they may."""

import fcntl
import glob
import shutil
import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from e3dpsm_ros.errors import InputError

_TEMPORARY_SUFFIX = ".e3dpsm-partial"
_LOCK_FILE = ".e3dpsm-lock"


@contextmanager
def atomic_output(
    target: Path,
    inputs: Iterable[Path] = (),
    *,
    is_directory: bool = False,
    overwrite: bool = False,
    is_own_result: Callable[[Path], bool] = Path.is_file,
) -> Iterator[Path]:
    """Yield a path at which to make a file or a directory; on success it becomes `target`.

    An existing directory is written into: its files of the same names are replaced, and no other
    is removed. The arguments are those of `require_replaceable`.
    """
    inputs = list(inputs)

    def validate_target() -> None:
        require_replaceable(
            target,
            inputs,
            is_directory=is_directory,
            overwrite=overwrite,
            is_own_result=is_own_result,
        )

    validate_target()
    with _create_temporary_directory(target) as temporary_directory:
        yield (temporary_path := temporary_directory / target.absolute().name)
        validate_target()  # another program may have written it in the meantime
        if target.is_dir():  # not replaced: it may be the working one, a link or a mount point
            for part in sorted(temporary_path.iterdir()):
                part.replace(target / part.name)
        else:
            temporary_path.replace(target)


def require_replaceable(
    target: Path,
    inputs: Iterable[Path] = (),
    *,
    is_directory: bool = False,
    overwrite: bool = False,
    is_own_result: Callable[[Path], bool] = Path.is_file,
) -> None:
    """Raise InputError unless `target` is absent, is empty or may be replaced.

    Args:
        inputs: files that are never replaced, even with `overwrite`.
        is_directory: whether the output is a directory. Hidden entries do not count as its content.
        overwrite: whether any other content may be replaced.
        is_own_result: whether the existing `target` is an earlier result of the caller's. The
            default accepts any file, so pass one wherever the user chooses the file's name.
    """
    if not target.exists():
        return
    for path in filter(Path.exists, inputs):
        if target.samefile(path):
            raise InputError(f"{target} is also an input; choose another output")
        if is_directory and target.samefile(path.parent):
            raise InputError(f"{target} holds the input {path.name}; choose another output")
    if is_directory and not target.is_dir():
        raise InputError(f"{target} is a file; name a new or empty directory")
    if not is_directory and not target.is_file():
        found = "a directory" if target.is_dir() else "a device or a pipe"
        raise InputError(f"{target} is {found}; name a file")
    has_content = any(target.glob("[!.]*")) if is_directory else target.stat().st_size > 0
    if has_content and not overwrite and not is_own_result(target):
        state = "is not empty" if is_directory else "exists"
        raise InputError(
            f"{target} {state}, and is no earlier result of this command; "
            "choose another output, or give --overwrite"
        )


def has_prefix(path: Path, prefix: bytes) -> bool:
    """Whether `path` is a file that starts with `prefix`."""
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return file.read(len(prefix)) == prefix


@contextmanager
def _create_temporary_directory(target: Path) -> Iterator[Path]:
    """A hidden directory on the file system of `target`, locked for as long as it is in use."""
    parent = target if target.is_dir() else target.parent
    prefix = f".{target.absolute().name}."
    for directory in {parent, target.parent}:
        for path in directory.glob(f"{glob.escape(prefix)}*{_TEMPORARY_SUFFIX}"):
            _remove_if_unlocked(path)
    try:
        parent.mkdir(parents=True, exist_ok=True)
        path = Path(tempfile.mkdtemp(_TEMPORARY_SUFFIX, prefix, parent))
    except OSError as error:
        cause = f"{error.filename} is a file" if isinstance(error, FileExistsError) else None
        raise InputError(f"cannot write {target}: {cause or error.strerror}") from error
    try:
        with (path / _LOCK_FILE).open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            yield path
    finally:
        shutil.rmtree(path, ignore_errors=True)


def _remove_if_unlocked(temporary_directory: Path) -> None:
    """Remove what a killed process left. The kernel releases its lock however it ends."""
    with suppress(OSError):
        with (temporary_directory / _LOCK_FILE).open("r+") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        shutil.rmtree(temporary_directory)
