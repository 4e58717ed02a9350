"""Write a labelled recording in the layout of EE3D-R."""

import json
import pickle
from array import array
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from e3dpsm_ros.camera import EE3D
from e3dpsm_ros.datasets.ee3d import EVENTS_FILE, LABELS_FILE, VISIBLE_FOLDER
from e3dpsm_ros.errors import InputError
from e3dpsm_ros.events.batch import EventBatch
from e3dpsm_ros.events.formats.ee3d import META_FILE
from e3dpsm_ros.output import atomic_output
from e3dpsm_ros.skeleton import JOINTS


class EE3DWriter(ExitStack):
    """A context manager; the folder appears when it ends without an error.

    Events and labels may be written in any interleaving, each in order of time. An event is tied to
    the nearest label, and waits in memory until a later label shows which that is.

    Args:
        action: what the wearer does. Without it, the authors' table of actions applies.
    """

    def __init__(
        self, folder: Path, size: tuple[int, int] = EE3D.size, action: str | None = None
    ) -> None:
        super().__init__()
        if tuple(size) != EE3D.size:
            raise InputError(f"an EE3D folder implies the paper's 640x480 camera, not {size}")
        self._labels: list[dict[str, Any]] = []
        self._waiting: list[EventBatch] = []
        self._starts_ns = array("q")  # from when each label is the nearest
        self._last_ns = 0
        self.enter_context(self._files(Path(folder), action))

    @contextmanager
    def _files(self, folder: Path, action: str | None) -> Iterator[None]:
        with atomic_output(folder, is_directory=True) as self._folder:
            self._folder.mkdir()
            with h5py.File(self._folder / EVENTS_FILE, "w") as file:
                self._table = file.create_dataset(
                    "event",
                    (0, 5),
                    np.int64,
                    maxshape=(None, 5),
                    chunks=(1 << 14, 5),
                    shuffle=True,
                    compression="lzf",
                )
                yield
                if self._labels:  # later events get an index past the end, which means no label
                    self._starts_ns.append(2 * self._last_ns - self._starts_ns[-1] + 1)
                self._store_events()
            meta: dict[str, Any] = {"width": EE3D.width, "height": EE3D.height}
            if action is not None:
                meta["action"] = action
            (self._folder / META_FILE).write_text(json.dumps(meta))
            (self._folder / LABELS_FILE).write_bytes(pickle.dumps(self._labels, protocol=4))
            (self._folder / "marker_to_fisheye_matrix.pickle").write_bytes(
                pickle.dumps({"marker_to_fisheye_matrix": np.eye(4)}, protocol=4)
            )

    def write_events(self, batch: EventBatch) -> None:
        """Add the next events. The layout keeps their times to the microsecond."""
        if len(batch):
            self._waiting.append(batch[np.arange(len(batch))])  # the caller may reuse its arrays

    def write_truth(
        self,
        t_ns: int,
        joints: np.ndarray | None,
        visible: np.ndarray | None = None,
        camera_to_world: np.ndarray | None = None,
    ) -> None:
        """Add the next label: (16, 3) metres in the optical frame, or None if it is missing."""
        label: dict[str, Any] = {"ego_j3d": None, "ego_j2d": None}
        if joints is not None and np.isfinite(joints).all():
            label = {"ego_j3d": np.array(joints, float), "ego_j2d": EE3D.project(joints)}
        if camera_to_world is not None:
            label["global_to_board_space"] = np.linalg.inv(camera_to_world)
        if visible is not None:
            (self._folder / VISIBLE_FOLDER).mkdir(exist_ok=True)
            flags = dict(zip(JOINTS, map(int, visible), strict=True))
            path = self._folder / VISIBLE_FOLDER / f"{len(self._labels)}.json"
            path.write_text(json.dumps(flags))

        t_ns = int(t_ns)
        if len(self._labels) == 1:
            self._starts_ns[0] -= (t_ns - self._last_ns) // 2
        self._starts_ns.append((self._last_ns + t_ns) // 2 if self._labels else t_ns)
        self._labels.append(label)
        self._last_ns = t_ns
        if len(self._labels) > 1:
            self._store_events(until_ns=t_ns)

    def _store_events(self, until_ns: float = np.inf) -> None:
        while self._waiting:
            batch = self._waiting.pop(0)
            count = len(batch) if batch.t_ns[-1] <= until_ns else np.argmax(batch.t_ns > until_ns)
            ready = batch[:count]
            starts = np.frombuffer(self._starts_ns, np.int64)
            frames = np.searchsorted(starts, ready.t_ns, side="right") - 1
            columns = (ready.x, ready.y, ready.t_ns // 1000, ready.polarity, frames)
            end = len(self._table)
            self._table.resize(end + count, axis=0)
            self._table[end:] = np.stack(columns, axis=1)
            if count < len(batch):
                self._waiting.insert(0, batch[count:])
                return
