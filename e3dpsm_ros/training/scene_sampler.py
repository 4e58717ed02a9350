"""Decide which buffered scene each row of a batch uses next."""

import numpy as np


class SceneSampler:
    """Sample scenes so that each is used about `reuse_count` times, evenly until it is evicted.

    Drawn uniformly, some scenes would never be used, and the first ones far too often. A pass
    over a scene lasts while `reserved_slot_count` batches arrive, so no pass starts in that many
    of the next slots to be evicted.
    """

    def __init__(
        self, slot_count: int, scenes_per_batch: int, reuse_count: float, reserved_slot_count: int
    ) -> None:
        self.reuse_count, self.batch_count = reuse_count, 0
        self._lifetime = max(slot_count - reserved_slot_count, 1)
        self._use_counts, self._batch_indices = np.zeros((2, slot_count, scenes_per_batch))

    @property
    def scene_count(self) -> int:
        """The number of scenes in the buffer."""
        return self._use_counts[: self.batch_count].size

    def allocate_slot(self) -> int:
        """Count a new batch of scenes, and return the slot in which to store it."""
        slot = self.batch_count % len(self._use_counts)
        self._use_counts[slot], self._batch_indices[slot] = 0, self.batch_count
        self.batch_count += 1
        return slot

    def find_available_scenes(self) -> np.ndarray:
        """Return the indices of the scenes that stay in the buffer for a whole pass."""
        return np.flatnonzero(self._compute_relative_ages() <= 1)

    def sample_scenes(self, rng: np.random.Generator, count: int) -> np.ndarray:
        """Return the `count` most underused scenes, all different if enough are available."""
        available, use_counts = self.find_available_scenes(), self._use_counts.reshape(-1)
        expected_counts = (self.reuse_count - 1) * self._compute_relative_ages()[available]
        surplus = use_counts[available] - expected_counts + 0.5 * rng.random(len(available))
        chosen = rng.permutation(np.resize(available[surplus.argsort()], count))
        np.add.at(use_counts, chosen, 1)
        return chosen

    def _compute_relative_ages(self) -> np.ndarray:
        ages = self.batch_count - self._batch_indices[: self.batch_count].reshape(-1)
        return ages / self._lifetime
