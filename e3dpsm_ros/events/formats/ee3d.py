"""The events.h5 of the EE3D data sets: one table of x, y, microseconds, polarity and more."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import h5py

from e3dpsm_ros.camera import EE3D
from e3dpsm_ros.errors import InputError
from e3dpsm_ros.events.batch import EventBatch
from e3dpsm_ros.events.formats.columns import to_events
from e3dpsm_ros.events.reading import BATCH_EVENTS, Reading, Source

META_FILE = "event_meta.json"
_MAX_COLUMNS = 16
# No real table packs better than this. A header that claims more would have us read fill values.
_MAX_ROWS_PER_BYTE = 100


@contextmanager
def open_event_table(path: Path) -> Iterator[h5py.Dataset]:
    """The checked `event` table. Failures in reading it become InputError."""
    try:
        # SWMR mode also opens a file whose writer never closed it.
        with h5py.File(path, "r", swmr=True, rdcc_nbytes=16 << 20) as file:
            table = file.get("event")
            if not (
                isinstance(table, h5py.Dataset)
                and table.ndim == 2
                and 4 <= table.shape[1] <= _MAX_COLUMNS
                and table.dtype.kind in "iuf"
            ):
                raise InputError(f"{path} has no table `event` of x, y, time and polarity, as EE3D")
            if len(table) > _MAX_ROWS_PER_BYTE * path.stat().st_size:
                raise InputError(f"{path} is damaged: it is too small for its {len(table)} events")
            yield table
    except InputError:
        raise
    except (OSError, KeyError, RuntimeError, TypeError, ValueError) as error:
        raise InputError(f"cannot read {path} as HDF5: {' '.join(str(error).split())}") from error


class Ee3dSource(Source):
    format = "EE3D HDF5"

    def __init__(self, path: Path) -> None:
        self._path = path
        meta = path.with_name(META_FILE)
        if path.name == "events.h5" and meta.exists():
            try:
                fields = json.loads(meta.read_bytes())
                self.size = int(fields["width"]), int(fields["height"])
            except (KeyError, OverflowError, TypeError, ValueError) as error:
                raise InputError(f"{meta} is not JSON with a width and a height") from error
            self.implied_calibration = "ee3d" if self.size == EE3D.size else None

    def batches(self, reading: Reading) -> Iterator[EventBatch]:
        with open_event_table(self._path) as table:
            for start in range(0, len(table), BATCH_EVENTS):
                rows = table[start : start + BATCH_EVENTS]
                events, _ = to_events(rows[:, 2], rows[:, 0], rows[:, 1], rows[:, 3], "us")
                if len(events) < len(rows) / 2:
                    raise InputError(
                        f"{self._path}: from row {start}, the columns are not x, y, time, polarity"
                    )
                reading.losses["rows that are not events"] += len(rows) - len(events)
                reading.fraction = (start + len(rows)) / len(table)
                yield events
