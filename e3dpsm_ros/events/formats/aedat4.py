"""iniVation's AEDAT 4: an XML description of streams, then compressed FlatBuffers packets.

The `aedat` library is not used because a damaged file can make it abort the process.
"""

import struct
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO
from xml.etree import ElementTree

import numpy as np

from e3dpsm_ros.errors import InputError
from e3dpsm_ros.events.batch import EventBatch
from e3dpsm_ros.events.formats.columns import is_time
from e3dpsm_ros.events.reading import CUT_SHORT, Reading, Source
from e3dpsm_ros.events.records import DamageError, decompress, read_exactly

MAGIC = b"#!AER-DAT4.0\r\n"
_COMPRESSIONS = ("none", "lz4", "lz4", "zstd", "zstd")
_EVENT = np.dtype([("t", "<i8"), ("x", "<u2"), ("y", "<u2"), ("on", "u1"), ("padding", "V3")])
_DAMAGE = (DamageError, LookupError, ValueError, struct.error, ElementTree.ParseError)


class AedatSource(Source):
    format = "AEDAT 4"

    def __init__(self, path: Path, topic: str | None) -> None:
        self._path = path
        with path.open("rb") as file:
            if file.read(len(MAGIC)) != MAGIC:
                raise InputError(f"{path} is an AEDAT older than 4; convert it with iniVation's DV")
            try:
                streams = self._read_header(file)
            except _DAMAGE as error:
                raise InputError(f"{path} has a damaged AEDAT 4 header") from error
        listing = ", ".join(f"{number} ({name!r})" for number, (name, _) in streams.items())
        chosen = [n for n, (name, _) in streams.items() if topic in (None, str(n), name)]
        if not streams:
            raise InputError(f"{path} has no event stream")
        if len(chosen) != 1:
            raise InputError(f"{path} has the event streams {listing}; choose one with --topic")
        self._stream = chosen[0]
        self.topic, self.size = str(self._stream), streams[self._stream][1]

    def batches(self, reading: Reading) -> Iterator[EventBatch]:
        # The index at the end is missing, and its position -1, if the recorder was killed.
        end = self._index if self._index >= self._start else self._path.stat().st_size
        with self._path.open("rb") as file:
            file.seek(self._start)
            while file.tell() < end:
                try:
                    stream, length = struct.unpack("<iI", read_exactly(file, 8))
                    if not length:  # a power cut can leave zeros
                        raise DamageError
                    packet = read_exactly(file, length)
                except DamageError:
                    reading.losses[CUT_SHORT] += 1
                    return
                reading.fraction = min(1.0, file.tell() / end)
                if stream not in self._known_streams:
                    reading.losses["damaged packets"] += 1
                elif stream == self._stream:
                    try:
                        yield _events(decompress(packet, self._compression)[4:])
                    except _DAMAGE:
                        reading.losses["damaged packets"] += 1

    def _read_header(self, file: BinaryIO) -> dict[int, tuple[str, tuple[int, int]]]:
        """The camera's name and size for each event stream."""
        header = read_exactly(file, int.from_bytes(file.read(4), "little"))
        self._start = file.tell()
        compression, index, description = (_field(header, i) for i in range(3))
        self._compression = _COMPRESSIONS[_unpack("<I", header, compression) if compression else 0]
        self._index = _unpack("<q", header, index) if index else -1
        at, length = _vector(header, description)
        streams, self._known_streams = {}, set()
        for node in ElementTree.fromstring(header[at : at + length]).iterfind("node/node"):
            self._known_streams.add(number := int(node.attrib["name"]))
            facts = {attr.get("key"): attr.text or "" for attr in node.iter("attr")}
            if facts.get("typeIdentifier") == "EVTS":
                size = int(facts["sizeX"]), int(facts["sizeY"])
                streams[number] = facts.get("source", ""), size
        return streams


def _events(packet: bytes) -> EventBatch:
    if packet[4:8] != b"EVTS":
        raise DamageError
    if not (field := _field(packet, 0)):
        return EventBatch.empty()
    at, count = _vector(packet, field)
    events = np.frombuffer(packet, _EVENT, count, at)
    if not is_time(events["t"], "us").all():
        raise DamageError
    is_on = (events["on"] > 0).view(np.uint8)
    return EventBatch(events["t"] * 1000, events["x"].copy(), events["y"].copy(), is_on)


def _field(buffer: bytes, number: int) -> int:
    """Where a field of a FlatBuffer's root table is, or 0 if it has its default value."""
    table = _unpack("<I", buffer, 0)
    offsets = table - _unpack("<i", buffer, table)
    entry = 4 + 2 * number
    offset = _unpack("<H", buffer, offsets + entry) if entry < _unpack("<H", buffer, offsets) else 0
    return table + offset if offset else 0


def _vector(buffer: bytes, field: int) -> tuple[int, int]:
    """The start and the length of the vector or string that a field points to."""
    at = field + _unpack("<I", buffer, field)
    return at + 4, _unpack("<I", buffer, at)


def _unpack(layout: str, buffer: bytes, at: int) -> int:
    return struct.unpack_from(layout, buffer, at)[0]
