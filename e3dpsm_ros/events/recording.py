"""One way into every recording format."""

import logging
from collections import Counter
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import Any

from e3dpsm_ros.errors import InputError
from e3dpsm_ros.events.batch import MAX_SENSOR_SIDE, EventBatch
from e3dpsm_ros.events.reading import Reading, Source

logger = logging.getLogger(__name__)

# For files that state no size, smallest first.
COMMON_SENSORS = (
    (128, 128),
    (240, 180),
    (304, 240),
    (320, 240),
    (346, 260),
    (320, 320),
    (480, 360),
    (640, 480),
    (1280, 720),
)
TEXT_SUFFIXES = (".txt", ".csv", ".tsv")


class Recording:
    """The events of one camera. Each iteration streams them from the start, as EventBatch.

    Every event lies within `width` and `height`. What could not be read is counted in `losses`,
    and logged as a warning at the end of the pass.
    """

    def __init__(self, path: Path, source: Source, size: tuple[int, int] | None = None) -> None:
        self.path = path
        self.format = source.format
        self.topic = source.topic
        self.implied_calibration = source.implied_calibration
        self._source = source
        self._reading = Reading()
        if not any(len(batch) for batch in source.batches(Reading())):
            raise InputError(f"{path} holds no events")
        if size and source.size and tuple(size) != source.size:
            raise InputError(
                f"{path} says that its sensor is {source.size[0]}x{source.size[1]}, "
                f"not {size[0]}x{size[1]}; leave out --size"
            )
        self.size = self.width, self.height = source.size or size or self._smallest_sensor()
        if not 0 < min(self.size) <= max(self.size) <= MAX_SENSOR_SIDE:
            raise InputError(
                f"{path}: a sensor has 1 to {MAX_SENSOR_SIDE} pixels a side, "
                f"not {self.width}x{self.height}"
            )

    @cached_property
    def camera_info(self) -> dict[str, Any] | None:
        """The CameraInfo beside the events of a bag: width, height, distortion_model, d and k."""
        return self._source.camera_info()

    @property
    def files(self) -> list[Path]:
        """Everything that belongs to the recording, and that no output may replace."""
        is_member = self.path.name in ("metadata.yaml", "events.h5")
        root = self.path.parent if is_member else self.path
        return [root, *root.iterdir()] if root.is_dir() else [root]

    @property
    def progress(self) -> float:
        """How far the latest pass has come, from 0 to 1."""
        return self._reading.fraction

    @property
    def losses(self) -> Counter[str]:
        """What the latest pass has had to leave out so far, by kind."""
        return self._reading.losses

    def __iter__(self) -> Iterator[EventBatch]:
        reading = self._reading = Reading()
        for batch in self._source.batches(reading):
            inside = batch.within(*self.size)
            if outside := len(batch) - len(inside):
                # A few are damage. More mean that the size which we were given is wrong.
                if self._source.size is None and outside > len(batch) / 100:
                    raise InputError(
                        f"{self.path} has events up to x={batch.x.max()}, y={batch.y.max()}, "
                        f"outside {self.width}x{self.height}; check --size"
                    )
                reading.losses["events outside the sensor"] += outside
            if len(inside):
                yield inside
        reading.fraction = 1.0
        if losses := +reading.losses:
            listing = ", ".join(f"{kind}: {count}" for kind, count in losses.items())
            logger.warning("%s is incomplete (%s)", self.path, listing)

    def _smallest_sensor(self) -> tuple[int, int]:
        x = y = 0
        for batch in self._source.batches(Reading()):
            x, y = int(batch.x.max(initial=x)), int(batch.y.max(initial=y))
        for width, height in COMMON_SENSORS:
            if x < width and y < height:
                logger.warning(
                    "%s states no sensor size; taking %dx%d, the smallest common one that holds "
                    "its events (--size overrides)",
                    *(self.path, width, height),
                )
                return width, height
        raise InputError(
            f"{self.path} states no sensor size, and has events up to x={x}, y={y}; "
            "give --size WIDTHxHEIGHT"
        )


def open_recording(
    path: str | Path,
    topic: str | None = None,
    size: tuple[int, int] | None = None,
    time_unit: str | None = None,
    columns: str | None = None,
) -> Recording:
    """Open a ROS 1 or 2 bag, an AEDAT 4, Prophesee RAW, EE3D HDF5 or text file, or an EE3D folder.

    `topic` picks among a bag's event topics or an AEDAT file's event streams. `size` (width,
    height) is for files that state none. `time_unit` (s, ms, us, ns) and `columns` (such as
    "x,y,p,t") are for text that leaves them open.
    """
    path = Path(path)
    try:
        source = _open_source(path, topic, time_unit, columns)
        if topic is not None and source.topic is None:
            raise InputError(f"{path} is {source.format}, which has no topics; leave out --topic")
        if (time_unit or columns) and source.format != "text":
            raise InputError(f"{path} is {source.format}; --time-unit and --columns are for text")
        return Recording(path, source, size)
    except OSError as error:
        raise InputError(f"cannot read {error.filename or path}: {error.strerror}") from error


def _open_source(
    path: Path, topic: str | None, time_unit: str | None, columns: str | None
) -> Source:
    """Tell the format by content. Each reader is imported here, so that only one has to load."""
    from e3dpsm_ros.events.bags import is_bag

    if path.is_dir() and (path / "events.h5").exists():
        path = path / "events.h5"
    if is_bag(path):
        from e3dpsm_ros.events.formats.bag import BagSource

        return BagSource(path, topic)
    if path.exists() and not path.is_file():
        raise InputError(f"{path} is not a regular file; recordings are read more than once")
    with path.open("rb") as file:
        head = file.read(16)
    if not head:
        raise InputError(f"{path} is empty")
    if head.startswith(b"#!AER-DAT"):
        from e3dpsm_ros.events.formats.aedat4 import AedatSource

        return AedatSource(path, topic)
    if head.startswith(b"\x89HDF"):
        from e3dpsm_ros.events.formats.ee3d import Ee3dSource

        return Ee3dSource(path)
    if path.suffix.lower() in TEXT_SUFFIXES:
        from e3dpsm_ros.events.formats.text import TextSource

        return TextSource(path, time_unit, columns)
    if head.startswith(b"% "):
        from e3dpsm_ros.events.formats.raw import RawSource

        return RawSource(path)
    raise InputError(
        f"{path} is not a ROS bag, AEDAT 4, Prophesee RAW or EE3D HDF5 recording, "
        f"nor named as text ({', '.join(TEXT_SUFFIXES)})"
    )
