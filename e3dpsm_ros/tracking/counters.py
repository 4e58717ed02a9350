"""What the tracker has seen and dropped, for diagnostics."""

from dataclasses import asdict, dataclass


@dataclass
class Counters:
    """Totals since the tracker was made. A reset does not clear them."""

    events: int = 0  # pushed, whatever became of them
    off_sensor_events: int = 0  # dropped: x or y is outside the sensor
    stray_events: int = 0  # dropped: far from their neighbours in time
    late_events: int = 0  # kept, at the clock's time: a little behind it
    clock_jumps: int = 0  # lasting jumps in event time, each of which reset the tracker
    steps: int = 0
    non_finite_steps: int = 0  # each of which reset the model's state

    def faults(self) -> str:
        """Those counts of faults that are not zero, in one line."""
        counts = {
            name: n for name, n in asdict(self).items() if n and name not in ("events", "steps")
        }
        return ", ".join(f"{name.replace('_', ' ')}: {count:,}" for name, count in counts.items())
