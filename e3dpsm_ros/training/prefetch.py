"""Generate batches of scenes ahead of training, in other processes."""

import itertools
import multiprocessing
import pickle
import tempfile
from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from pathlib import Path

from e3dpsm_ros.simulation.reel import Reel, ReelPlan, make_reel


def _write_reel(plan: ReelPlan, index: int, render: bool) -> Path:
    """A reel can take 100 MB. A pipe would pass it in small pieces, each waiting for the GIL."""
    reel = make_reel(plan, index, render)
    with tempfile.NamedTemporaryFile(prefix="e3dpsm-reel-", delete=False) as file:
        pickle.dump(reel, file, protocol=5)
    return Path(file.name)


def prefetch_scene_batches(
    plan: ReelPlan, indices: Iterable[int], render: bool, worker_count: int
) -> Iterator[Reel]:
    """Yield the reels at `indices`, from `worker_count` processes, or with 0 from this one."""
    if not worker_count:
        yield from (make_reel(plan, index, render) for index in indices)
        return
    workers = ProcessPoolExecutor(worker_count, multiprocessing.get_context("spawn"))
    readers = ThreadPoolExecutor(worker_count)

    def fetch_reel(index: int) -> Reel:
        path = workers.submit(_write_reel, plan, index, render).result()
        with path.open("rb") as file:
            path.unlink()
            return pickle.load(file)  # which our own worker has just written

    try:
        futures = (readers.submit(fetch_reel, index) for index in indices)
        pending = deque(itertools.islice(futures, worker_count))
        while pending:
            pending.extend(itertools.islice(futures, 1))
            yield pending.popleft().result()
    finally:
        for pool in (readers, workers):
            pool.shutdown(wait=False, cancel_futures=True)
