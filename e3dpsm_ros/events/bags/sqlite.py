"""rosbag2's SQLite files, in every version of their schema."""

import sqlite3
from collections import deque
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from e3dpsm_ros.events.reading import CUT_SHORT, Reading

MAGIC = b"SQLite format 3\0"
# SQLite quotes damaged text in its errors, which Python may then fail to decode.
_ERRORS = (sqlite3.Error, UnicodeDecodeError)


def topics(path: Path) -> dict[str, str]:
    with suppress(*_ERRORS), _connect(path) as database:
        rows = database.execute("SELECT name, type FROM topics")
        return {str(name): str(type_name) for name, type_name in rows}
    return {}


def messages(path: Path, topic: str, reading: Reading) -> Iterator[tuple[int, bytes]]:
    # Rows are held back by a page, because SQLite fills a page that was cut short with zeros.
    held: deque[tuple[int, bytes]] = deque()
    held_bytes, is_whole, is_ragged = 0, True, False
    try:
        with _connect(path) as database:
            (page_bytes,) = database.execute("PRAGMA page_size").fetchone()
            is_ragged = path.stat().st_size % page_bytes > 0
            for t_ns, data in _rows(database, topic, reading):
                held.append((t_ns, data))
                held_bytes += len(data)
                while held_bytes - len(held[0][1]) > page_bytes:
                    held_bytes -= len(held[0][1])
                    yield held.popleft()
    except _ERRORS:
        is_whole = False
    if not is_ragged:
        yield from held
    if is_ragged or not is_whole:
        reading.losses[CUT_SHORT] += 1


def _rows(
    database: sqlite3.Connection, topic: str, reading: Reading
) -> Iterator[tuple[int, bytes]]:
    last = 0
    with suppress(*_ERRORS):  # the last row is the first to go missing
        last = database.execute("SELECT max(rowid) FROM messages").fetchone()[0] or 0
    # By row, not by time: a crash can leave the index of times unreadable.
    query = (
        "SELECT rowid, timestamp, data FROM messages "
        "WHERE topic_id IN (SELECT id FROM topics WHERE name=?) ORDER BY rowid"
    )
    for row, t_ns, data in database.execute(query, [topic]):
        reading.fraction = row / last if 0 < row <= last else 0.0
        yield t_ns, data if isinstance(data, bytes) else b""


@contextmanager
def _connect(path: Path) -> Iterator[sqlite3.Connection]:
    # After a crash, the newest messages may be in a write-ahead log, which `immutable` ignores.
    mode = "mode=ro" if path.with_name(f"{path.name}-wal").exists() else "immutable=1"
    uri = f"{path.resolve().as_uri()}?{mode}"
    # A pass may begin in one thread and end in another.
    with closing(sqlite3.connect(uri, uri=True, check_same_thread=False)) as database:
        # Nothing is written. Without this, SQLite refuses a file that is shorter than it says.
        database.execute("PRAGMA writable_schema=ON")
        yield database
