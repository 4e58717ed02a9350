"""Bounded reads of the sized, compressed records that bags and AEDAT files consist of."""

import bz2
import io
import sys
from typing import BinaryIO

import lz4.frame

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

__all__ = ["DamageError", "decompress", "read_exactly", "zstd"]

MAX_RECORD_BYTES = 256 << 20
ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"


class DamageError(Exception):
    """A stretch of a file cannot be read. Readers count it, and carry on where they can."""


def read_exactly(file: BinaryIO, count: int) -> bytes:
    if count > MAX_RECORD_BYTES or len(data := file.read(count)) < count:
        raise DamageError
    return data


def decompress(data: bytes, method: str) -> bytes:
    """Expand a chunk or a message, but never past MAX_RECORD_BYTES."""
    if method in ("", "none"):
        return data
    try:
        opener = {"zstd": zstd.open, "lz4": lz4.frame.open, "bz2": bz2.open}[method]
        with opener(io.BytesIO(data)) as stream:
            expanded = io.BytesIO()
            while piece := stream.read(1 << 20):
                if expanded.write(piece) and expanded.tell() > MAX_RECORD_BYTES:
                    raise DamageError
            return expanded.getvalue()
    except (KeyError, EOFError, OSError, RuntimeError, zstd.ZstdError) as error:
        raise DamageError from error
