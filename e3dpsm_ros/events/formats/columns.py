"""Events from columns of numbers of any type, as tables hold them."""

import numpy as np

from e3dpsm_ros.events.batch import MAX_SENSOR_SIDE, EventBatch

NANOSECONDS = {"s": 10**9, "ms": 10**6, "us": 10**3, "ns": 1}


def is_time(values: np.ndarray, unit: str) -> np.ndarray:
    limit = (1 << 62) // NANOSECONDS[unit]
    return (values > -limit) & (values < limit)


def is_pixel(values: np.ndarray) -> np.ndarray:
    inside = (values >= 0) & (values < MAX_SENSOR_SIDE)
    return inside & (values == np.floor(values)) if values.dtype.kind == "f" else inside


def is_polarity(values: np.ndarray) -> np.ndarray:
    """OFF may be written as 0 or as -1."""
    return (values == 0) | (np.abs(values) == 1)


def to_nanoseconds(t: np.ndarray, unit: str) -> np.ndarray:
    # The whole part is scaled as an integer: Unix nanoseconds do not fit a float64.
    whole = t.astype(np.int64)
    t_ns = whole * NANOSECONDS[unit]
    if t.dtype.kind == "f":
        t_ns += np.rint((t - whole) * NANOSECONDS[unit]).astype(np.int64)
    return t_ns


def to_events(
    t: np.ndarray, x: np.ndarray, y: np.ndarray, polarity: np.ndarray, unit: str
) -> tuple[EventBatch, np.ndarray]:
    """The rows that are events, and a mask of which they are."""
    valid = is_time(t, unit) & is_pixel(x) & is_pixel(y) & is_polarity(polarity)
    if not valid.all():
        t, x, y, polarity = t[valid], x[valid], y[valid], polarity[valid]
    is_on = (polarity > 0).view(np.uint8)
    return EventBatch(
        to_nanoseconds(t, unit), x.astype(np.uint16), y.astype(np.uint16), is_on
    ), valid
