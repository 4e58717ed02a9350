"""Notice lamps that flicker with the mains, and keep them out of the time surface."""

import numpy as np

from e3dpsm_ros.events.flicker_filter import TICK_NS, FlickerFilter

FREQUENCIES_HZ = (100, 120)
REVIEW_TICKS = 50  # a whole number of periods at both
MIN_SHARE = 0.1  # of the events, that go with the lamp; scenes without one stay under 0.07
MIN_DEVIATIONS = 10  # above what as many random events would give
LINGER_REVIEWS = 5

_WAVES = np.exp(2j * np.pi * np.outer(FREQUENCIES_HZ, np.arange(REVIEW_TICKS)) * TICK_NS / 1e9)


class Flicker:
    """Reviews the balance of ON and OFF events every 0.1 s, and filters while it finds a lamp.

    Ticks are cut by event time, so neither the batches nor the windows change the result.
    """

    def __init__(self, decay_ms: float) -> None:
        self._decay_ms = decay_ms
        self.reset()

    def reset(self) -> None:
        """Forget the lamp and the clock."""
        self._filter: FlickerFilter | None = None
        self._lamp = 0  # an index of FREQUENCIES_HZ
        self._reviews_left = 0
        self._end_ns: int | None = None  # of the open tick
        self._tick = self._events = 0  # since the last review
        self._balance = np.zeros(REVIEW_TICKS)

    @property
    def frequency_hz(self) -> int:
        """That of the lamp which is being filtered out, or 0."""
        return FREQUENCIES_HZ[self._lamp] if self._filter else 0

    def add(self, t_ns: np.ndarray, slots: np.ndarray, polarity: np.ndarray) -> None:
        """Take one or more events in time order, with the `slots` from `TimeSurface.add`."""
        start = 0
        while start < len(t_ns):
            stop = int(t_ns.searchsorted(self._advance(int(t_ns[start]))))
            self._events += stop - start
            ons = np.count_nonzero(polarity[start:stop] > 0)
            self._balance[self._tick] += 2 * ons - (stop - start)
            if self._filter:
                self._filter.add(slots[start:stop])
            start = stop

    def postpone(self, by_ns: int) -> None:
        """Treat every event so far as if it had come later."""
        if self._end_ns is not None:
            self._end_ns += by_ns
        if self._filter:
            self._filter.times.postpone(by_ns)

    def remove(self, t_ns: int, surface: np.ndarray) -> None:
        """Take the flicker out of a time surface that was read at `t_ns`."""
        self._advance(t_ns)
        if self._filter:
            self._filter.replace(t_ns, surface)

    def _advance(self, t_ns: int) -> int:
        """End the ticks before `t_ns`, and return the end of the one that holds it."""
        if self._end_ns is None:
            self._end_ns = (t_ns // TICK_NS + 1) * TICK_NS
        while self._end_ns <= t_ns:
            if self._filter:
                phase = _WAVES[self._lamp, self._end_ns // TICK_NS % REVIEW_TICKS]
                self._filter.end_tick(self._end_ns, phase)
            self._end_ns += TICK_NS
            self._tick += 1
            if self._tick == REVIEW_TICKS:
                self._review()
        return self._end_ns

    def _review(self) -> None:
        amplitudes = np.abs((_WAVES * self._balance).sum(axis=1))
        if amplitudes.max() > max(MIN_SHARE * self._events, MIN_DEVIATIONS * self._events**0.5):
            self._lamp, self._reviews_left = int(amplitudes.argmax()), LINGER_REVIEWS
            self._filter = self._filter or FlickerFilter(self._decay_ms)
        elif self._reviews_left:
            self._reviews_left -= 1
        else:
            self._filter = None
        self._tick = self._events = 0
        self._balance.fill(0)
