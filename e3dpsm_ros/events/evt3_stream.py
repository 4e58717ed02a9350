"""Prophesee's EVT3, whose words mean nothing without the ones before them."""

import numpy as np

from e3dpsm_ros.events.batch import EventBatch
from e3dpsm_ros.events.encodings import EVT3, EVT3_PERIOD_NS, as_words

# Across a gap, event time and header stamps advance alike to within the driver's buffering.
SAME_CLOCK_NS = 500_000_000


class Evt3Words:
    """Decodes an unbroken run of words, joined at any point. Times count from the last wrap."""

    def __init__(self) -> None:
        import evt3

        self._decoder = evt3.Decoder()
        self._has_high = False
        self._awaited = [EVT3.low, EVT3.line]

    def decode(self, payload: memoryview | bytes) -> EventBatch:
        words = as_words(payload, "<u2")
        if self._awaited:
            words = self._join(words)
        events = self._decoder.feed(words.tobytes())
        return EventBatch(events.t.view(np.int64) * 1000, events.x, events.y, events.p)

    def _join(self, words: np.ndarray) -> np.ndarray:
        """Swallow words until time and row are known: the library would assume zero for them."""
        if not self._has_high:
            highs = np.flatnonzero(words >> 12 == EVT3.high)
            if not len(highs):
                return words[:0]
            words, self._has_high = words[highs[0] :], True
        found = {code: np.flatnonzero(words >> 12 == code) for code in self._awaited}
        self._awaited = [code for code, places in found.items() if not len(places)]
        start = len(words) if self._awaited else max(places[0] for places in found.values())
        self._decoder.feed(words[:start].tobytes())
        return words[start:]


class Evt3Packets:
    """Keeps one clock across lost packets, although EVT3's own wraps every 16.8 s."""

    def __init__(self) -> None:
        self._words = Evt3Words()
        self._offset_ns: int | None = 0  # None after a break, until events come
        self._stamp_lead_ns: int | None = None  # header stamp minus event time, when last seen

    def resynchronise(self) -> None:
        """Forget the decoding state, because the next packet does not follow the last."""
        self._words = Evt3Words()
        self._offset_ns = None

    def decode(self, payload: memoryview, time_base: int, stamp_ns: int) -> tuple[EventBatch, bool]:
        """The packet's events, and whether they turned out to be on a new clock."""
        events = self._words.decode(payload)
        if not len(events):
            return events, False
        first_ns, new_clock = int(events.t_ns[0]), False
        # Our own packets are absolute. Before the first wrap, their stamp tells them from others.
        absolute_ns = time_base - first_ns // EVT3_PERIOD_NS * EVT3_PERIOD_NS
        is_stamped = stamp_ns == int(events.t_ns[-1]) + absolute_ns
        if time_base % EVT3_PERIOD_NS == 0 and (time_base or is_stamped):
            self._offset_ns = absolute_ns
        elif self._offset_ns is None:
            self._offset_ns = 0
            if self._stamp_lead_ns is not None:
                # The header stamps tell how many wraps went by, forwards or back.
                expected_ns = stamp_ns - self._stamp_lead_ns
                wraps = max(0, round((expected_ns - first_ns) / EVT3_PERIOD_NS))
                self._offset_ns = wraps * EVT3_PERIOD_NS
                new_clock = abs(first_ns + self._offset_ns - expected_ns) > SAME_CLOCK_NS
        if self._offset_ns:
            np.add(events.t_ns, self._offset_ns, out=events.t_ns)
        self._stamp_lead_ns = stamp_ns - first_ns - self._offset_ns
        return events, new_clock
