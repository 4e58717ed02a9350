"""A recording as a model sees it, cut by the Tracker's own code but with no model."""

from collections.abc import Iterable, Iterator

from e3dpsm_ros.camera import Remap, choose_lens
from e3dpsm_ros.events import EventBatch, Recording
from e3dpsm_ros.events.windows import Window
from e3dpsm_ros.tracking import SurfaceStream, TrackerSettings


def remap_for(recording: Recording, settings: TrackerSettings) -> Remap:
    """The recording's camera. `settings` come from `LabelledRecording.with_camera`."""
    lens = choose_lens(recording.size, settings.calibration, recording.camera_info)
    return Remap(lens, settings.orientation, settings.mirrored)


def cut_windows(
    batches: Iterable[EventBatch],
    remap: Remap,
    settings: TrackerSettings,
    windows: str = "rate",
    decay_ms: float = 40.0,
    with_last: bool = False,
) -> Iterator[Window]:
    """The model's inputs. Each overwrites the surface of the one before.

    `with_last` adds the window that the recording's end cuts short, which no model is given.
    """
    stream = SurfaceStream(remap.cells, settings, windows, decay_ms)
    for batch in batches:
        yield from stream.push(batch)
    if with_last:
        yield from stream.windows.finish()
