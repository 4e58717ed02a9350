"""Prophesee RAW files: a header of `%` lines, then EVT 2 or EVT 3 words."""

import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from e3dpsm_ros.errors import InputError
from e3dpsm_ros.events.batch import EventBatch
from e3dpsm_ros.events.encodings import as_words, latest
from e3dpsm_ros.events.evt3_stream import Evt3Words
from e3dpsm_ros.events.reading import CUT_SHORT, Reading, Source

_BLOCK_BYTES = 1 << 17
_HEADER = re.compile(rb"(% [ -~\t\x80-\xff]*\r?\n)*?(% end\r?\n|(?!% [ -~\t\x80-\xff]*\r?\n))")
# Older files state no size, but their plugin's name gives the sensor.
_SENSORS = {"gen3": (640, 480), "gen4": (1280, 720), "imx636": (1280, 720), "genx320": (320, 320)}


class Evt2Words:
    """Decodes consecutive blocks of 32-bit words: an event each, or the top 28 bits of the time."""

    def __init__(self) -> None:
        self._high: int | None = None  # with its wraps, which come every 4.8 hours

    def decode(self, payload: bytes) -> EventBatch:
        words = as_words(payload, "<u4")
        is_high = words >> 28 == 8
        if self._high is None:  # events before the first such word have no time
            if not is_high.any():
                return EventBatch.empty()
            start = is_high.argmax()
            words, is_high = words[start:], is_high[start:]
            self._high = int(words[0]) & 0xFFFFFFF
        # Each step is taken the short way round the clock.
        steps = np.diff(words[is_high].astype(np.int64), prepend=self._high)
        highs = np.zeros(len(words), np.int64)
        highs[is_high] = self._high + np.cumsum((steps + (1 << 27)) % (1 << 28) - (1 << 27))
        at = np.flatnonzero(words >> 29 == 0)
        events = words[at]
        t_us = latest(is_high, highs, at, self._high) << 6 | events >> 22 & 0x3F
        if is_high.any():
            self._high = int(highs[is_high][-1])
        x, y = (events >> 11 & 0x7FF).astype(np.uint16), (events & 0x7FF).astype(np.uint16)
        return EventBatch(t_us * 1000, x, y, (events >> 28).astype(np.uint8))


class RawSource(Source):
    def __init__(self, path: Path) -> None:
        self._path = path
        with path.open("rb") as file:
            match = _HEADER.match(file.read(1 << 16))
        self._start = match.end() if match else 0
        header = match[0].decode(errors="replace").lower() if match else ""
        version = re.search(r"^% (?:evt |format evt)(\d)\.?(\d?)", header, re.MULTILINE)
        if not version:
            raise InputError(f"{path} has no '% evt' or '% format' line, so is not Prophesee RAW")
        if version[1] not in "23" or version[2] not in ("", "0"):
            raise InputError(
                f"{path} is EVT {version[1]}.{version[2] or 0}; record or export it as EVT 3 or 2"
            )
        self._is_evt3 = version[1] == "3"
        self.format = f"Prophesee RAW (EVT {version[1]})"
        self.size = _stated_size(header)

    def batches(self, reading: Reading) -> Iterator[EventBatch]:
        decoder, word_bytes = (Evt3Words(), 2) if self._is_evt3 else (Evt2Words(), 4)
        size = self._path.stat().st_size
        with self._path.open("rb") as file:
            file.seek(self._start)
            while block := file.read(_BLOCK_BYTES):
                if spare := len(block) % word_bytes:
                    reading.losses[CUT_SHORT] += 1
                reading.fraction = file.tell() / size
                yield decoder.decode(block[: len(block) - spare])


def _stated_size(header: str) -> tuple[int, int] | None:
    if match := re.search(r"% geometry (\d{1,9})x(\d{1,9})", header):
        return int(match[1]), int(match[2])
    sides = dict(re.findall(r"\b(width|height)[= ](\d{1,9})", header))
    if len(sides) == 2:
        return int(sides["width"]), int(sides["height"])
    plugin = re.search(rf"% plugin_name hal_plugin_({'|'.join(_SENSORS)})", header)
    return _SENSORS[plugin[1]] if plugin else None
