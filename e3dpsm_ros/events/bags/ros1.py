"""ROS 1 bags. A recorder that was killed leaves no index, and an open last chunk."""

import io
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

from e3dpsm_ros.events.reading import CUT_SHORT, Reading
from e3dpsm_ros.events.records import DamageError, decompress, read_exactly

MAGIC = b"#ROSBAG V2.0\n"
_MESSAGE, _CHUNK, _CONNECTION = b"\x02", b"\x05", b"\x07"

Fields = dict[bytes, bytes]


def topics(path: Path) -> dict[str, str]:
    with path.open("rb") as file:
        index = _index_position(file)
        return (index and _topics_from(file, index)) or _topics_from(file, len(MAGIC))


def messages(path: Path, topic: str, reading: Reading) -> Iterator[tuple[int, bytes]]:
    size = path.stat().st_size
    connections = set()
    with path.open("rb") as file:
        closed = bool(_index_position(file))
        try:
            for fields, data in _contents(file, len(MAGIC), reading):
                kind, connection = fields.get(b"op"), fields.get(b"conn")
                if kind == _CONNECTION and _text(fields, b"topic") == topic:
                    connections.add(connection)
                elif kind == _MESSAGE and connection in connections:
                    reading.fraction = file.tell() / size
                    nanoseconds, seconds = divmod(_number(fields, b"time"), 1 << 32)
                    yield seconds * 10**9 + nanoseconds, data
        except DamageError:
            closed = False
    if not closed:
        reading.losses[CUT_SHORT] += 1


def _index_position(file: BinaryIO) -> int:
    """Where the closing list of connections begins, or 0 if there is none."""
    file.seek(len(MAGIC))
    with suppress(DamageError):
        position = _number(_fields(_sized(file)), b"index_pos")
        return position if position < file.seek(0, io.SEEK_END) else 0
    return 0


def _topics_from(file: BinaryIO, start: int) -> dict[str, str]:
    found = {}
    with suppress(DamageError):
        for fields, data in _contents(file, start, Reading()):
            if fields.get(b"op") == _CONNECTION:
                found[_text(fields, b"topic")] = _text(_fields(data), b"type").replace("/", "/msg/")
    return found


def _contents(file: BinaryIO, start: int, reading: Reading) -> Iterator[tuple[Fields, bytes]]:
    """Every record, with chunks unpacked. An open chunk looks empty, and its records follow it."""
    for fields, data in _records(file, start):
        if fields.get(b"op") != _CHUNK:
            yield fields, data
        elif data:
            try:
                yield from _records(io.BytesIO(decompress(data, _text(fields, b"compression"))), 0)
            except DamageError:
                reading.losses["damaged chunks"] += 1


def _records(file: BinaryIO, start: int) -> Iterator[tuple[Fields, bytes]]:
    end = file.seek(0, io.SEEK_END)
    file.seek(start)
    while file.tell() < end:
        fields = _fields(_sized(file))
        if b"op" not in fields:
            raise DamageError
        yield fields, _sized(file)


def _sized(file: BinaryIO) -> bytes:
    return read_exactly(file, int.from_bytes(read_exactly(file, 4), "little"))


def _fields(header: bytes) -> Fields:
    fields, stream = {}, io.BytesIO(header)
    while stream.tell() < len(header):
        name, equals, value = _sized(stream).partition(b"=")
        if not equals:
            raise DamageError
        fields[name] = value
    return fields


def _text(fields: Fields, name: bytes) -> str:
    return fields.get(name, b"").decode(errors="replace")


def _number(fields: Fields, name: bytes) -> int:
    return int.from_bytes(fields.get(name, b"")[:8], "little")
