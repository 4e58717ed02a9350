"""MCAP files. The libraries need the closing index, or trust the sizes that a file states."""

import io
import struct
import zlib
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

from e3dpsm_ros.events.reading import CUT_SHORT, Reading
from e3dpsm_ros.events.records import DamageError, decompress, read_exactly

MAGIC = b"\x89MCAP0\r\n"
_FOOTER, _SCHEMA, _CHANNEL, _MESSAGE, _CHUNK, _DATA_END = 2, 3, 4, 5, 6, 15
_METADATA, _METADATA_INDEX = 12, 13
_WANTED = (_SCHEMA, _CHANNEL, _MESSAGE, _CHUNK, _METADATA, _METADATA_INDEX)


def topics(path: Path) -> dict[str, str]:
    with path.open("rb") as file:
        summary = _find_summary(file)
        return (summary and _topics_from(file, summary)) or _topics_from(file, len(MAGIC))


def read_metadata(path: Path) -> bytes:
    """The body of the first metadata record in the file's index; empty if there is none."""
    with path.open("rb") as file, suppress(DamageError):
        if summary := _find_summary(file):
            file.seek(summary)
            for opcode, body in _contents(file, Reading()):
                if opcode == _METADATA_INDEX:
                    file.seek(min(int.from_bytes(body[:8], "little"), summary))
                    return _record(file)[1]
    return b""


def messages(path: Path, topic: str, reading: Reading) -> Iterator[tuple[int, bytes]]:
    size = path.stat().st_size
    channels = set()
    with path.open("rb") as file:
        file.seek(len(MAGIC))
        try:
            for opcode, body in _contents(file, reading):
                if opcode == _CHANNEL and _string(body, 4) == topic:
                    channels.add(body[:2])
                elif opcode == _MESSAGE and body[:2] in channels:
                    reading.fraction = file.tell() / size
                    yield int.from_bytes(body[6:14], "little"), body[22:]
        except DamageError:
            reading.losses[CUT_SHORT] += 1


def _find_summary(file: BinaryIO) -> int:
    """The offset of the summary section, or 0 if the file lacks it or its footer."""
    size = file.seek(0, io.SEEK_END)
    file.seek(max(0, size - 28))
    footer = file.read()
    offset = int.from_bytes(footer[:8], "little")
    return offset if footer.endswith(MAGIC) and offset < size else 0


def _topics_from(file: BinaryIO, start: int) -> dict[str, str]:
    file.seek(start)
    types, found = {}, {}
    with suppress(DamageError):
        for opcode, body in _contents(file, Reading()):
            if opcode == _SCHEMA:
                types[body[:2]] = _string(body, 2)
            elif opcode == _CHANNEL and body[2:4] in types:
                found[_string(body, 4)] = types[body[2:4]]
    return found


def _contents(file: BinaryIO, reading: Reading) -> Iterator[tuple[int, bytes]]:
    """The records up to the end of a section, with chunks unpacked and damaged ones passed over."""
    while (record := _record(file))[0] not in (_DATA_END, _FOOTER):
        if record[0] != _CHUNK:
            yield record
            continue
        try:
            data = _unpack_chunk(record[1])
            chunk = io.BytesIO(data)
            while chunk.tell() < len(data):
                yield _record(chunk)
        except DamageError:
            reading.losses["damaged chunks"] += 1


def _record(file: BinaryIO) -> tuple[int, bytes]:
    opcode, length = struct.unpack("<BQ", read_exactly(file, 9))
    if not opcode or length >= 1 << 40:  # a power cut can leave zeros
        raise DamageError
    if opcode in _WANTED:
        return opcode, read_exactly(file, length)
    file.seek(length, io.SEEK_CUR)
    return opcode, b""


def _unpack_chunk(body: bytes) -> bytes:
    size, checksum = int.from_bytes(body[16:24], "little"), int.from_bytes(body[24:28], "little")
    method = _string(body, 28)
    data = decompress(body[40 + len(method) :], method)
    if len(data) != size or (checksum and zlib.crc32(data) != checksum):
        raise DamageError
    return data


def _string(body: bytes, at: int) -> str:
    length = int.from_bytes(body[at : at + 4], "little")
    return body[at + 4 : at + 4 + length].decode(errors="replace")
