"""A bag as topics of messages, however it is stored, split or compressed."""

import re
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, Protocol

from e3dpsm_ros.errors import InputError
from e3dpsm_ros.events.bags import mcap, ros1, sqlite
from e3dpsm_ros.events.reading import Reading
from e3dpsm_ros.events.records import ZSTD_MAGIC, DamageError, decompress, zstd


class Storage(Protocol):
    """A module that reads one kind of bag file."""

    def topics(self, path: Path) -> dict[str, str]:
        """The type of each topic."""

    def messages(self, path: Path, topic: str, reading: Reading) -> Iterator[tuple[int, bytes]]:
        """The bag time and serialized bytes of each message, in the order of recording."""


_STORAGES: dict[bytes, Storage] = {mcap.MAGIC: mcap, sqlite.MAGIC: sqlite, ros1.MAGIC: ros1}
_FILE_NAME = re.compile(r"(?P<name>[^.].*?)(_(?P<part>\d+))?\.(mcap|db3|bag)(\.zstd|\.active)?")


def is_bag(path: Path) -> bool:
    """Whether `path` is meant as a bag. Any folder is."""
    if path.is_dir() or path.name == "metadata.yaml":
        return True
    return path.is_file() and _head(path).startswith((*_STORAGES, ZSTD_MAGIC))


class Bag:
    """A bag folder or a single bag file. `topics` maps names to types, as `package/msg/Name`."""

    def __init__(self, path: str | Path) -> None:
        self.path = Path(path)
        folder = self.path.parent if self.path.name == "metadata.yaml" else self.path
        self._files, self._missing = _parts(folder) if folder.is_dir() else ([self.path], 0)
        self.topics: dict[str, str] = {}
        self.ros1 = False
        failures = []
        for file in self._files:
            try:
                with _opened(file) as (storage, plain):
                    self.topics.update(storage.topics(plain))
                    self.ros1 = storage is ros1
            except InputError as error:  # a crash can leave the last part empty
                failures.append(error)
        if failures and not self.topics:
            raise failures[0]
        if not self.topics:
            raise InputError(f"{self.path} has no topics: it is empty, damaged or not a bag")

    def _type_of(self, topic: str) -> str:
        if topic not in self.topics:
            raise InputError(f"{self.path} has no topic {topic}; it has {', '.join(self.topics)}")
        return self.topics[topic]

    def messages(self, topic: str, reading: Reading | None = None) -> Iterator[tuple[int, bytes]]:
        """The bag time and serialized bytes of each message. Damage is counted in `reading`."""
        self._type_of(topic)
        reading = reading or Reading()
        if self._missing:
            reading.losses["missing files"] += self._missing
        for index, file in enumerate(self._files):
            part = Reading(losses=reading.losses)
            try:
                with _opened(file) as (storage, plain):
                    for t_ns, data in storage.messages(plain, topic, part):
                        reading.fraction = (index + part.fraction) / len(self._files)
                        if not self.ros1 and data.startswith(ZSTD_MAGIC):
                            with suppress(DamageError):  # it stays malformed, and is counted so
                                data = decompress(data, "zstd")
                        yield t_ns, data
            except InputError:
                reading.losses["unreadable files"] += 1

    def read(self, topic: str, definition: str | None = None) -> Iterator[tuple[int, Any]]:
        """The bag time and deserialized form of each message, for topics other than events.

        A type that ROS does not ship needs its `definition`: the text of its .msg file.
        """
        from e3dpsm_ros.events.bags.types import SerdeError, store_for

        type_name = self._type_of(topic)
        store = store_for(self.ros1, type_name, definition)
        deserialize = store.deserialize_ros1 if self.ros1 else store.deserialize_cdr
        for t_ns, data in self.messages(topic):
            try:
                message = deserialize(data, type_name)
            except SerdeError as error:
                raise InputError(f"{self.path} has a malformed message on {topic}") from error
            yield t_ns, message


def list_bag_files(directory: Path) -> list[Path]:
    """The files in `directory` that a reader would take for parts of a bag."""
    return sorted(path for path in directory.glob("*") if _FILE_NAME.fullmatch(path.name))


def _head(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(16)


def _parts(folder: Path) -> tuple[list[Path], int]:
    """A folder's bag files in order, and how many are missing between them.

    metadata.yaml, which a crash never writes, is needed only to tell parts from other bags.
    """
    names = {path.name for path in folder.iterdir() if path.is_file()}
    matches = [
        match
        for name in names
        # A crash during compression leaves the whole file beside a partial copy.
        if (match := _FILE_NAME.fullmatch(name))
        and not (name.endswith(".zstd") and name.removesuffix(".zstd") in names)
    ]
    if not matches:
        raise InputError(f"the folder {folder} holds no bag (.mcap, .db3, .bag) and no events.h5")
    matches.sort(key=lambda match: re.sub(r"\d+", lambda digits: digits[0].zfill(20), match[0]))
    one_name = len({match["name"] for match in matches}) == 1
    if not one_name:
        metadata = (folder / "metadata.yaml").read_bytes() if "metadata.yaml" in names else b""
        listed = {word.decode(errors="replace") for word in re.findall(rb"[^\s/'\"]+", metadata)}
        listing = ", ".join(match[0] for match in matches[:5])
        matches = [match for match in matches if match[0] in listed]
        if not matches:
            raise InputError(f"{folder} holds several bags ({listing}); name one of them")
    numbers = {int(match["part"]) for match in matches if one_name and match["part"]}
    missing = max(numbers) - min(numbers) + 1 - len(numbers) if numbers else 0
    return [folder / match[0] for match in matches], missing


@contextmanager
def _opened(file: Path) -> Iterator[tuple[Storage, Path]]:
    """The reader for a file, and a path for it to read: a scratch copy if it was compressed."""
    if not _head(file).startswith(ZSTD_MAGIC):
        yield _storage(_head(file), file), file
        return
    with tempfile.NamedTemporaryFile(prefix="e3dpsm-") as plain, zstd.open(file) as packed:
        storage = None
        with suppress(EOFError, zstd.ZstdError):  # the reader will find the copy cut short
            storage = _storage(packed.peek(16), file)
            shutil.copyfileobj(packed, plain)
        plain.flush()
        yield storage or _storage(b"", file), Path(plain.name)


def _storage(head: bytes, file: Path) -> Storage:
    for magic, storage in _STORAGES.items():
        if head.startswith(magic):
            return storage
    raise InputError(f"{file} is not an MCAP, SQLite or ROS 1 bag file")
