"""Text and CSV files, with one event to a line."""

import csv
import io
import json
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from statistics import mode

import numpy as np

from e3dpsm_ros.errors import InputError
from e3dpsm_ros.events.batch import MAX_SENSOR_SIDE, EventBatch
from e3dpsm_ros.events.formats.columns import to_events
from e3dpsm_ros.events.formats.text_layout import choose_columns, choose_unit, named_roles
from e3dpsm_ros.events.reading import CUT_SHORT, Reading, Source

MAX_LINE_CHARACTERS = 10_000
_BLOCK_CHARACTERS = 1 << 19
_SAMPLE_LINES = 2000
_SEPARATORS = (";", "\t", "|", ",", None)  # None is any run of white space
# Not the #N/A, #DIV/0! or ##### that a spreadsheet leaves in a row's first cell.
_COMMENT = re.compile(r"\s*(%|//|#(?!(N/A|[A-Z/0]+[!?]|#+)[,;|\s]+\d))")
_SPELLINGS = {"true": "1", "false": "0", "on": "1", "off": "0", "\N{MINUS SIGN}": "-"}
_NUMBER = re.compile(r"[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)(e[+-]?[0-9]{1,2})?")
# Metavision's "%geometry:640,480", or the "240 180" that opens the files of E2VID.
_SIZE = re.compile(r"(?:\W*geometry\W*)?(\d{2,4})[x,;\s]+(\d{2,4})\W*")


class TextSource(Source):
    format = "text"

    def __init__(self, path: Path, time_unit: str | None, columns: str | None) -> None:
        self._path = path
        _, lines = next(self._blocks(Reading()), (0, []))
        self._start = self._find_first_row(lines)
        preamble, sample = lines[: self._start], lines[self._start :][:_SAMPLE_LINES]
        fields = [self._fields(line) for line in sample if not _is_comment(line)]
        self._width = mode(len(row) for row in fields if _count_numbers(row) >= 4)
        self._header, names = self._find_header(preamble)
        for line in preamble:
            if match := _SIZE.fullmatch(line.strip().lower()):
                self.size = int(match[1]), int(match[2])

        fields = [row for row in fields if len(row) == self._width and _count_numbers(row) >= 4]
        rows = np.array([[float(f) if _NUMBER.fullmatch(f) else np.nan for f in r] for r in fields])
        try:
            self._columns = choose_columns(rows, names, columns)
            t = self._columns[0]
            written = [row[t] for row in fields if _NUMBER.fullmatch(row[t])]
            self._unit = choose_unit(written, names[t] if names else "", time_unit)
        except InputError as error:
            raise InputError(f"{path}: {error}") from None
        # float64 is faster, but runs out of digits for Unix times.
        self._dtype = np.longdouble if np.nanmax(rows[:, t]) > 1e6 else np.float64

    def batches(self, reading: Reading) -> Iterator[EventBatch]:
        for number, lines in self._blocks(reading):
            skip = max(0, self._start - number)
            events = self._parse_quickly(lines[skip:])
            if events is None:
                events = self._parse_carefully(lines[skip:], number + skip, reading)
            # Without a line end, a time in the last column may have lost digits.
            is_open = self._columns[0] == self._width - 1 and not lines[-1].endswith("\n")
            if is_open and len(events) > 1 and events.t_ns[-1] < events.t_ns[-2]:
                events = events[:-1]
                reading.losses[CUT_SHORT] += 1
            yield events

    def _blocks(self, reading: Reading) -> Iterator[tuple[int, list[str]]]:
        """Blocks of lines, each with the index of its first. Lines keep their ends."""
        number, size = 0, self._path.stat().st_size
        with (
            self._path.open("rb") as binary,
            io.TextIOWrapper(binary, json.detect_encoding(binary.peek(4)), "replace") as file,
        ):
            while text := file.read(_BLOCK_CHARACTERS):
                lines = (text + file.readline(MAX_LINE_CHARACTERS + 1)).splitlines(keepends=True)
                if max(map(len, lines)) > MAX_LINE_CHARACTERS:
                    raise InputError(
                        f"{self._path} has a line of over {MAX_LINE_CHARACTERS} characters; "
                        "it should have one event to a line"
                    )
                reading.fraction = binary.tell() / size
                yield number, lines
                number += len(lines)

    def _find_first_row(self, lines: list[str]) -> int:
        for index, line in enumerate(lines[:_SAMPLE_LINES]):
            for separator in () if _is_comment(line) else _SEPARATORS:
                self._separator = separator
                fields = self._fields(line)
                # A title may well have four numbers among its words.
                if _count_numbers(fields) >= (4 if separator else max(4, len(fields))):
                    return index
        last = next((line.strip() for line in lines[:_SAMPLE_LINES][::-1] if line.strip()), "")
        raise InputError(
            f"{self._path} holds no events: {last[:60]!r} is not four plain numbers "
            "(time, x, y and polarity, with no thousands separators)"
        )

    def _find_header(self, preamble: list[str]) -> tuple[list[str], list[str]]:
        """The header's fields and the columns' names, after checking that no event is above."""
        header: list[str] = []
        names: list[str] = []
        for index, line in enumerate(preamble):
            fields = self._fields(line)
            is_almost_event = _count_numbers(fields) >= max(3, len(fields) - 1)
            if "\0" in line or (is_almost_event and not _is_comment(line)):
                raise self._bad_line(index, line)
            bare = re.sub(r"\s+(?=[\[(])", "", line.lstrip("#%/"))  # keeps "t [us]" together
            for separator in (self._separator, *_SEPARATORS):
                found = _split(bare, separator)
                if len(found) == self._width and len(named_roles(found)) > len(named_roles(names)):
                    header, names = fields, found
        return header, names

    def _normalised(self, text: str) -> str:
        text = text.lower()
        for spelling, digits in _SPELLINGS.items():
            text = text.replace(spelling, digits)
        return text if self._separator == "," else text.replace(",", ".")

    def _fields(self, line: str) -> list[str]:
        # Inside quotes, a comma can be a decimal mark even where it also separates.
        return [f.replace(",", ".") for f in _split(self._normalised(line), self._separator)]

    def _parse_quickly(self, lines: list[str]) -> EventBatch | None:
        """The events of a block of nothing but bare numbers, else None."""
        if text := self._normalised("".join(lines)).strip():
            with suppress(ValueError):
                rows = np.loadtxt(text.split("\n"), self._dtype, None, self._separator, ndmin=2)
                if rows.shape[1] == self._width:
                    events, valid = self._events(rows[:, self._columns])
                    return events if valid.all() else None
        return None

    def _parse_carefully(self, lines: list[str], number: int, reading: Reading) -> EventBatch:
        rows, places = [], []
        for index, line in enumerate(lines):
            fields = self._fields(line)
            if not fields or fields == self._header or _is_comment(line):
                continue
            row = [fields[i] if i < len(fields) else "" for i in self._columns]
            if len(fields) <= self._width and all(map(_NUMBER.fullmatch, row)):
                rows.append(row)
                places.append(index)
            elif index == len(lines) - 1 and not line.endswith("\n") and len(fields) <= self._width:
                reading.losses[CUT_SHORT] += 1
            else:
                raise self._bad_line(number + index, line)
        events, valid = self._events(np.array(rows, self._dtype).reshape(-1, 4))
        if not valid.all():
            index = places[valid.argmin()]
            raise self._bad_line(number + index, lines[index])
        return events

    def _events(self, rows: np.ndarray) -> tuple[EventBatch, np.ndarray]:
        x, y, polarity = rows[:, 1:].astype(float).T
        return to_events(rows[:, 0], x, y, polarity, self._unit)

    def _bad_line(self, index: int, line: str) -> InputError:
        return InputError(
            f"{self._path}, line {index + 1}: {line.strip()[:60]!r} is not a time, two whole pixel "
            f"coordinates below {MAX_SENSOR_SIDE} and a polarity of 0, 1 or -1; mend or remove it"
        )


def _is_comment(line: str) -> bool:
    return bool(_COMMENT.match(line))


def _count_numbers(fields: list[str]) -> int:
    return sum(bool(_NUMBER.fullmatch(field)) for field in fields)


def _split(line: str, separator: str | None) -> list[str]:
    """A line's fields, without quotes, padding, or the empty ones that spreadsheets add."""
    line = line.replace("\0", "\ufffd").rstrip()
    if separator and '"' in line:
        fields = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
    else:
        fields = line.split(separator)
    fields = [field.strip().strip("\"'\ufeff") for field in fields]
    while fields and not fields[-1]:
        fields.pop()
    return fields
