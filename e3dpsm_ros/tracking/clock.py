"""Follow a camera's clock through its faults, with the same result however events are batched.

Wherever two consecutive events are over NEAR_NS apart, the later one starts a new run. A run
that takes up where the accepted events ended is accepted. Any other is held until it proves
itself by lasting, and is dropped as stray if another run comes first.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from e3dpsm_ros.events.batch import EventBatch
from e3dpsm_ros.tracking.counters import Counters

NEAR_NS = 25_000_000
MAX_STEP_BACK_NS = 100_000_000  # after a smaller step back, waiting is cheaper than a reset
LASTING_NS = 20_000_000
LASTING_EVENTS = 8
MAX_HELD_EVENTS = 1_000_000  # so that a clock that is stuck cannot fill the memory
MAX_TIME_NS = 2**62  # the year 2116; differences of larger times overflow


class _Gate:
    """Lets runs through, but holds those after a break until they have lasted `lasting_ns`."""

    def __init__(self, lasting_ns: int, max_gap_ns: int, counters: Counters) -> None:
        self._lasting_ns, self._max_gap_ns, self._counters = lasting_ns, max_gap_ns, counters
        self.reach_ns = NEAR_NS  # how far ahead the next run may start without being held
        self._last_ns: int | None = None  # of the last event let through
        self._held: list[EventBatch] = []
        self._held_events = self._held_span_ns = 0

    def take(self, run: EventBatch) -> list[EventBatch]:
        """The runs that may pass, now that this one has come."""
        first_ns, reach_ns, self.reach_ns = int(run.t_ns[0]), self.reach_ns, NEAR_NS
        after_held_ns = first_ns - int(self._held[-1].t_ns[-1]) if self._held else MAX_TIME_NS
        continues = self._last_ns is None or -NEAR_NS <= first_ns - self._last_ns <= reach_ns
        if continues and abs(after_held_ns) > NEAR_NS:
            self._drop_held()
            self._last_ns = int(run.t_ns[-1])
            return [run]

        if not -NEAR_NS <= after_held_ns <= self._max_gap_ns:
            self._drop_held()
        self._held.append(run.copy())  # the caller may fill its arrays again
        self._held_events += len(run)
        span_ns = int(run.t_ns.max()) - int(self._held[0].t_ns[0])
        self._held_span_ns = max(self._held_span_ns, span_ns)
        long_enough = self._held_span_ns >= self._lasting_ns
        if self._held_events < (LASTING_EVENTS if long_enough else MAX_HELD_EVENTS):
            return []
        self._last_ns = int(run.t_ns[-1])
        return self._release()

    def _release(self) -> list[EventBatch]:
        held, self._held, self._held_events, self._held_span_ns = self._held, [], 0, 0
        return held

    def _drop_held(self) -> None:
        if self._held:
            self._counters.stray_events += self._held_events
            self._release()


class EventClock:
    """Passes on events whose times never fall, and never leap by more than `max_gap_s`."""

    def __init__(self, max_gap_s: float, counters: Counters) -> None:
        self._max_gap_ns = round(max_gap_s * 1e9)
        self._counters = counters
        self.reset()

    def reset(self) -> None:
        """Take the clock from the next event."""
        self.now_ns: int | None = None  # the newest accepted time
        self._last_ns = 0  # of the last accepted event, as it came
        # The first gate takes out lone strays. Frequent ones would otherwise keep every run after
        # a gap from lasting, and nothing would pass again.
        self._gates = [_Gate(ns, self._max_gap_ns, self._counters) for ns in (0, LASTING_NS)]

    def skip(self) -> None:
        """Events were lost before the next batch, so a gap there needs no proof."""
        for gate in self._gates:
            gate.reach_ns = self._max_gap_ns

    def push(self, batch: EventBatch) -> Iterator[EventBatch | None]:
        """Yield the accepted events, and None between those of one clock and of the next."""
        steps = batch.t_ns[1:] - batch.t_ns[:-1]
        # Seen as unsigned, a step back is huge, so one pass clears a healthy batch.
        healthy = int(steps.view(np.uint64).max(initial=0)) <= NEAR_NS
        accepted: list[EventBatch] = []
        for run in self._lasting([batch] if healthy else _runs(batch, steps)):
            first_ns = int(run.t_ns[0])
            if abs(first_ns - self._last_ns) > NEAR_NS:
                yield from self._in_order(accepted, batch if healthy else None)
                accepted = []
                if self._is_jump(first_ns):
                    self._counters.clock_jumps += 1
                    self.now_ns = None
                    yield None
            accepted.append(run)
            self._last_ns = int(run.t_ns[-1])
        yield from self._in_order(accepted, batch if healthy else None)

    def _lasting(self, runs: list[EventBatch]) -> Iterator[EventBatch]:
        for run in runs:
            if abs(int(run.t_ns[0])) > MAX_TIME_NS:
                self._counters.stray_events += len(run)
                continue
            for passed in self._gates[0].take(run):
                yield from self._gates[1].take(passed)

    def _is_jump(self, t_ns: int) -> bool:
        if self.now_ns is None:
            return False
        return not -MAX_STEP_BACK_NS <= t_ns - self.now_ns <= self._max_gap_ns

    def _in_order(self, runs: list[EventBatch], rising: EventBatch | None) -> Iterator[EventBatch]:
        """Join runs, and move late events up to the clock. `rising` is known to be sorted."""
        if not runs:
            return
        batch = EventBatch.concatenate(runs)
        now_ns = int(batch.t_ns[0]) if self.now_ns is None else self.now_ns
        if batch is not rising or batch.t_ns[0] < now_ns:
            t_ns = np.maximum.accumulate(np.maximum(batch.t_ns, now_ns))
            self._counters.late_events += int(np.count_nonzero(t_ns != batch.t_ns))
            batch = replace(batch, t_ns=t_ns)
        self.now_ns = int(batch.t_ns[-1])
        yield batch


def _runs(batch: EventBatch, steps: np.ndarray) -> list[EventBatch]:
    return list(batch.split(np.flatnonzero((steps > NEAR_NS) | (steps < -NEAR_NS)) + 1))
