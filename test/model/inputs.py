"""Random network inputs."""

import numpy as np


def sample_conditioning(frame_count):
    """Plausible gravity, angular velocity and height: float32 (frame_count, 7)."""
    rng = np.random.default_rng(0)
    gravity = rng.normal((0, 0, 1), 0.3, (frame_count, 3))
    gravity /= np.linalg.norm(gravity, axis=1, keepdims=True)
    angular_velocity, height = rng.normal(size=(frame_count, 3)), np.full((frame_count, 1), 1.85)
    return np.hstack([gravity, angular_velocity, height]).astype(np.float32)
