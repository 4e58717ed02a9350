"""What a format's reader offers, and what it reports while it reads."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from e3dpsm_ros.events.batch import EventBatch

# Large enough to hide the cost of a call, small enough to stay in the cache.
BATCH_EVENTS = 1 << 15
CUT_SHORT = "files that are cut short or damaged"


@dataclass
class Reading:
    """The state of one pass over a recording."""

    fraction: float = 0.0
    losses: Counter[str] = field(default_factory=Counter)  # such as {"lost messages": 3}


class Source(ABC):
    """The events of one file or folder, before their size is settled and checked."""

    format: str
    size: tuple[int, int] | None = None  # as the file states it
    topic: str | None = None
    implied_calibration: str | None = None

    @abstractmethod
    def batches(self, reading: Reading) -> Iterator[EventBatch]:
        """Stream the events from the start."""

    def camera_info(self) -> dict[str, Any] | None:
        return None
