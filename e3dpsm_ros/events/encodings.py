"""The payloads of event_camera_msgs/EventPacket.

Every encoder gives (time_base, payload), and refuses events that it would change. The EVT3
decoder carries state, and is in evt3_stream.py.
"""

from typing import NamedTuple

import numpy as np

from e3dpsm_ros.errors import InputError
from e3dpsm_ros.events.batch import EventBatch

EVT3_PERIOD_NS = 1000 << 24


class WordCodes(NamedTuple):
    """The top four bits of 16-bit words, in the two encodings that scan a line at a time."""

    high: int
    low: int
    line: int
    single: int
    base: int
    vector: int
    vector_bits: int


EVT3 = WordCodes(high=8, low=6, line=0, single=2, base=3, vector=4, vector_bits=12)
LIBCAER_CMP = WordCodes(high=0, low=1, line=2, single=3, base=4, vector=5, vector_bits=8)


def as_words(payload: memoryview | bytes, dtype: str, per_record: int = 1) -> np.ndarray:
    """View a payload as whole records of little-endian words."""
    record_bytes = np.dtype(dtype).itemsize * per_record
    if len(payload) % record_bytes:
        raise InputError(f"{len(payload)} bytes of events are not a multiple of {record_bytes}")
    return np.frombuffer(payload, dtype)


def latest(is_setter: np.ndarray, words: np.ndarray, at: np.ndarray, before: int = 0) -> np.ndarray:
    """For each index in `at`, the last word up to there that `is_setter` marks, else `before`."""
    (setters,) = is_setter.nonzero()
    values = np.empty(len(setters) + 1, words.dtype)
    values[0] = before
    values[1:] = words.take(setters)
    if len(setters) * 8 < len(at):  # few changes: spread each over its run
        edges = np.concatenate(([0], at.searchsorted(setters), [len(at)]))
        return values.repeat(edges[1:] - edges[:-1])
    return values.take(is_setter.cumsum(dtype=np.int32).take(at))


def decode_mono(payload: memoryview, time_base: int) -> EventBatch:
    halves = as_words(payload, "<u2", 4)
    t_ns = halves.view("<u4")[::2].astype(np.int64)
    t_ns += time_base
    y_and_polarity = halves[3::4].copy()
    polarity = (y_and_polarity >> 15).astype(np.uint8)
    return EventBatch(t_ns, halves[2::4].copy(), y_and_polarity & 0x7FFF, polarity)


def decode_libcaer(payload: memoryview, time_base: int) -> EventBatch:
    words = as_words(payload, "<u4", 2)
    address = words[::2].copy()
    t = words.view("<i4")[1::2].astype(np.int64)
    # The 31-bit clock may wrap inside a message. A small fall is only a late event.
    if len(t) and t[0] - t[-1] > 1 << 30:
        t[t[0] - t > 1 << 30] += 1 << 31
    t *= 1000
    t += time_base
    x = (address >> 17).astype(np.uint16)
    y = (address >> 2).astype(np.uint16) & 0x7FFF
    return EventBatch(t, x, y, address.astype(np.uint8) >> 1 & 1)


def decode_libcaer_cmp(payload: memoryview, time_base: int) -> EventBatch:
    words = as_words(payload, "<u2").copy()  # aligned, which the many passes below repay
    code = words >> 12
    is_vector = code == LIBCAER_CMP.vector
    (at,) = (is_vector | (code == LIBCAER_CMP.single)).nonzero()
    address = words.take(at)
    y, polarity = address & 0x7FF, (address >> 11 & 1).astype(np.uint8)
    (vectors,) = is_vector.take(at).nonzero()
    if len(vectors):
        bases = np.flatnonzero(code == LIBCAER_CMP.base)
        owner = np.searchsorted(bases, at[vectors]) - 1
        if owner[0] < 0:
            raise InputError("a libcaer_cmp vector comes before any base row")
        # Each vector starts 8 rows below the previous one of the same base.
        rank = np.arange(len(owner)) - np.searchsorted(owner, owner)
        base = words[bases[owner]]
        y[vectors] = np.minimum((base & 0x7FF) + 8 * rank, 0x7FFF)
        polarity[vectors] = base >> 11 & 1
        masks = np.ones(len(at), np.uint8)
        masks[vectors] = address[vectors] & 0xFF
        bits = np.flatnonzero(np.unpackbits(masks, bitorder="little").view(bool))
        word = bits >> 3
        at, polarity = at.take(word), polarity.take(word)
        y = y.take(word) + (bits & 7).astype(np.uint16)
    t = (latest(code == LIBCAER_CMP.high, words, at) & 0xFFF).astype(np.int64)
    t <<= 12
    t += latest(code == LIBCAER_CMP.low, words, at) & 0xFFF
    t *= 1000
    t += time_base
    return EventBatch(t, latest(code == LIBCAER_CMP.line, words, at) & 0x7FF, y, polarity)


def encode_mono(batch: EventBatch) -> tuple[int, bytes]:
    time_base = _check_span(batch, (1 << 32) - 1, "mono")
    records = np.empty(len(batch), [("t", "<u4"), ("x", "<u2"), ("y", "<u2")])
    records["t"], records["x"] = batch.t_ns - time_base, batch.x
    records["y"] = batch.y.astype(np.uint16) | (batch.polarity > 0).astype(np.uint16) << 15
    return time_base, records.tobytes()


def encode_libcaer(batch: EventBatch) -> tuple[int, bytes]:
    time_base = _check_span(batch, 1000 << 30, "libcaer")
    records = np.empty((len(batch), 2), "<u4")
    x, y = batch.x.astype(np.int64), batch.y.astype(np.int64)
    records[:, 0] = x << 17 | y << 2 | (batch.polarity > 0) << 1 | 1
    records[:, 1] = _microseconds(batch.t_ns - time_base, "libcaer")
    return time_base, records.tobytes()


def encode_libcaer_cmp(batch: EventBatch) -> tuple[int, bytes]:
    time_base = _check_span(batch, EVT3_PERIOD_NS - 1, "libcaer_cmp")
    t_us = _microseconds(batch.t_ns - time_base, "libcaer_cmp")
    return time_base, _pack_lines(LIBCAER_CMP, t_us, batch.x, batch.y, batch.polarity)


def encode_evt3(batch: EventBatch) -> tuple[int, bytes]:
    """Drivers leave time_base at zero. Ours is the last wrap, which makes the times absolute."""
    _check_span(batch, 16 * 10**9, "evt3")
    time_base = int(batch.t_ns[0]) // EVT3_PERIOD_NS * EVT3_PERIOD_NS
    t_us = _microseconds(batch.t_ns - time_base, "evt3")
    if (np.diff(t_us >> 24) < 0).any():
        raise InputError("evt3 cannot hold times that go back across its wrap; use mono")
    return time_base, _pack_lines(EVT3, t_us, batch.y, batch.x, batch.polarity)


def _check_span(batch: EventBatch, limit_ns: int, encoding: str) -> int:
    earliest = int(batch.t_ns.min())
    if int(batch.t_ns.max()) - earliest > limit_ns:
        raise InputError(f"one {encoding} message holds {limit_ns / 1e9:.1f} s at most; split it")
    return earliest


def _microseconds(t_ns: np.ndarray, encoding: str) -> np.ndarray:
    t_us = t_ns // 1000
    if (t_us * 1000 != t_ns).any():
        raise InputError(
            f"{encoding} holds whole microseconds, but these times are finer; use mono"
        )
    return t_us


def _changes(values: np.ndarray) -> np.ndarray:
    return np.concatenate(([True], values[1:] != values[:-1]))


def _pack_lines(
    codes: WordCodes, t_us: np.ndarray, line: np.ndarray, place: np.ndarray, polarity: np.ndarray
) -> bytes:
    """Words that need no earlier state. Neighbours with one time and polarity share a vector."""
    if max(line.max(), place.max()) > 0x7FF:
        raise InputError("evt3 and libcaer_cmp hold pixel coordinates up to 2047; use mono")
    line, place = line.astype(np.int32), place.astype(np.int32)
    bit = place % codes.vector_bits
    address = place | (polarity > 0) << 11
    new_time, new_line = _changes(t_us), _changes(line)
    new_run = new_time | new_line | _changes(address - bit)
    new_run[1:] |= bit[1:] <= bit[:-1]
    runs = np.flatnonzero(new_run)
    is_vector = np.diff(runs, append=len(t_us)) > 1
    t_us = t_us[runs]
    wraps = np.diff(t_us >> 24, prepend=0) > 0
    single, base = codes.single << 12 | address[runs], codes.base << 12 | (address - bit)[runs]
    slots = [
        # Decoders see a wrap only in a fall from the top of the clock to its bottom.
        (codes.high << 12 | 0xFFF, wraps),
        (codes.high << 12, wraps),
        (codes.high << 12 | t_us >> 12 & 0xFFF, _changes(t_us >> 12)),
        (codes.low << 12 | t_us & 0xFFF, new_time[runs]),
        (codes.line << 12 | line[runs], new_line[runs]),
        (np.where(is_vector, base, single), True),
        (codes.vector << 12 | np.bitwise_or.reduceat(1 << bit, runs), is_vector),
    ]
    words = np.empty((len(runs), len(slots)), "<u2")
    wanted = np.empty(words.shape, bool)
    for column, (word, is_wanted) in enumerate(slots):
        words[:, column], wanted[:, column] = word, is_wanted
    return words[wanted].tobytes()


STATELESS_DECODERS = {
    "mono": decode_mono,
    "libcaer": decode_libcaer,
    "libcaer_cmp": decode_libcaer_cmp,
}
ENCODERS = {
    "mono": encode_mono,
    "evt3": encode_evt3,
    "libcaer": encode_libcaer,
    "libcaer_cmp": encode_libcaer_cmp,
}
