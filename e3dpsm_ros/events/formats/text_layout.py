"""What the columns of a text file mean, from its header and its first rows."""

import re
from decimal import Decimal
from itertools import permutations

import numpy as np

from e3dpsm_ros.errors import InputError
from e3dpsm_ros.events.formats.columns import NANOSECONDS, is_pixel, is_polarity

ROLES = ("t", "x", "y", "p")
_NAMES = {
    "t": {"t", "ts", "time", "times", "timestamp", "timestamps", "stamp"},
    "x": {"x", "xs", "col", "column"},
    "y": {"y", "ys", "row"},
    "p": {"p", "ps", "pol", "polarity", "polarities", "on"},
}
_UNITS = {
    "s": {"s", "sec", "secs", "seconds"},
    "ms": {"ms", "msec", "milliseconds"},
    "us": {"us", "\N{GREEK SMALL LETTER MU}s", "usec", "microseconds"},
    "ns": {"ns", "nsec", "nanoseconds"},
}
# Even a covered sensor gives more events a second than this.
_LOWEST_RATE = 1000


def named_roles(names: list[str]) -> dict[str, int]:
    """The column of each role that exactly one of these names stands for."""
    roles = {}
    for role, spellings in _NAMES.items():
        exact = [i for i, name in enumerate(names) if name.casefold() in spellings]
        found = exact or [i for i, name in enumerate(names) if _words(name) & spellings]
        if len(found) == 1:
            roles[role] = found[0]
    return roles if len(set(roles.values())) == len(roles) else {}


def choose_columns(rows: np.ndarray, names: list[str], option: str | None) -> list[int]:
    """The columns of t, x, y and polarity. `rows` is NaN where a field is no number."""
    width = rows.shape[1]
    if option:
        names = re.split(r"[,\s]+", option.strip()) if re.search(r"[,\s]", option) else [*option]
    known = named_roles(names)
    if option and (len(known) < 4 or len(names) != width):
        raise InputError(
            f"--columns {option} must name t, x, y and p among the {width} columns, others as _"
        )
    if len(known) == 4:
        if not _mostly(_rises(rows[:, known["t"]])):
            raise InputError(f"the times in column {known['t'] + 1} do not rise; sort it by them")
        return [known[role] for role in ROLES]
    tests = (_rises, is_pixel, is_pixel, is_polarity)
    fitting = [
        order
        for order in (permutations(range(4)) if width == 4 else ())
        if all(order[ROLES.index(role)] == column for role, column in known.items())
        and (order[1] < order[2] or known.keys() & {"x", "y"})
        and all(_mostly(test(rows[:, i])) for test, i in zip(tests, order, strict=True))
    ]
    if len(fitting) != 1:
        raise InputError(
            f"the order of its {width} columns is not clear; give --columns, such as t,x,y,p"
        )
    return list(fitting[0])


def choose_unit(written: list[str], name: str, option: str | None) -> str:
    """The unit of a time column, given its first numbers as text, and its name."""
    if option and option not in NANOSECONDS:
        raise InputError(f"the time unit {option!r} is not one of {', '.join(NANOSECONDS)}")
    named = [unit for unit, spellings in _UNITS.items() if _words(name) & spellings]
    unit = option or (named[0] if len(named) == 1 else _evident_unit(np.array(written, float)))
    if unit is None:
        raise InputError(
            f"times such as {written[-1]} could be in several units; "
            "give --time-unit s, ms, us or ns"
        )
    if all("e" in text for text in written):
        step = min(Decimal(text).as_tuple().exponent for text in written)
        if int(step) + np.log10(NANOSECONDS[unit]) > 6:
            raise InputError(f"times such as {written[-1]} have lost digits; export them in full")
    return unit


def _rises(times: np.ndarray) -> np.ndarray:
    return np.diff(times, prepend=-np.inf) >= 0


def _mostly(fits: np.ndarray) -> bool:
    """Cameras give stray times, and a faulty row is better reported later, by its line."""
    return bool(fits.mean() >= 0.9)


def _evident_unit(times: np.ndarray) -> str | None:
    early, middle, late = np.percentile(times, (25, 50, 75))
    if middle >= 1e18:  # Unix times give themselves away
        return "ns"
    if 1e15 <= middle < 4e15:
        return "us"
    if 1e9 <= middle < 4e9 and (times % 1).any():
        return "s"
    # Cameras count microseconds, so only seconds need more than three decimals.
    is_fine = (np.abs(times - np.round(times, 3)) > 5e-7).any()
    return "s" if is_fine and (late - early) * _LOWEST_RATE < len(times) / 2 else None


def _words(name: str) -> set[str]:
    return set(re.findall(r"[^\W\d_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).casefold()))
