"""Turn true conditioning into what a real IMU and a stated height give, or fail to give."""

import numpy as np
from scipy.signal import lfilter
from scipy.spatial.transform import Rotation

NO_IMU_PROBABILITY = NO_HEIGHT_PROBABILITY = 0.5
IMU_TOGGLE_PROBABILITY = 0.04  # that the IMU starts or stops within a scene
WRONG_AXES_PROBABILITY = 0.015
# Each scene draws a standard deviation from these ranges, log-uniformly.
MISALIGNMENT_DEG, GRAVITY_DRIFT_DEG, GYRO_NOISE_RAD_S = (0.2, 2), (0.3, 3), (0.002, 0.02)
GYRO_GAIN_SIGMA, GYRO_BIAS_SIGMA_RAD_S, HEIGHT_SIGMA_M = 0.015, 0.01, 0.008
# Two poles at 0.98: white noise becomes a drift of unit variance, smooth over 50 frames.
DRIFT_FILTER, DRIFT_WARMUP_FRAMES = ([0.0056], [1, -1.96, 0.9604]), 150
AXIS_PERMUTATIONS = Rotation.create_group("O").as_matrix()


def add_conditioning_errors(rng: np.random.Generator, conditioning: np.ndarray) -> np.ndarray:
    """Return `conditioning` (N, T, 7) with errors, and with zeros where an input is missing."""
    count, frame_count, _ = conditioning.shape
    gravity, angular_velocity, height = np.split(conditioning, [3, 6], axis=-1)

    def sample_mask(probability: float) -> np.ndarray:
        return rng.random((count, 1, 1)) < probability

    def sample_sigma(limits: tuple[float, float]) -> np.ndarray:
        return np.exp(rng.uniform(*np.log(limits), size=(count, 1, 1)))

    misalignment_deg = rng.normal(size=(count, 3)) * sample_sigma(MISALIGNMENT_DEG)[:, 0]
    axes = np.where(
        sample_mask(WRONG_AXES_PROBABILITY),
        rng.choice(AXIS_PERMUTATIONS, count),
        Rotation.from_rotvec(misalignment_deg, degrees=True).as_matrix(),
    )
    white_noise = rng.normal(size=(count, DRIFT_WARMUP_FRAMES + frame_count, 3))
    drift = lfilter(*DRIFT_FILTER, white_noise, axis=1)[:, DRIFT_WARMUP_FRAMES:]
    gravity = (gravity + np.radians(sample_sigma(GRAVITY_DRIFT_DEG)) * drift) @ axes
    gravity /= np.linalg.norm(gravity, axis=-1, keepdims=True)

    angular_velocity = angular_velocity @ axes * rng.normal(1, GYRO_GAIN_SIGMA, (count, 1, 3))
    angular_velocity += rng.normal(0, GYRO_BIAS_SIGMA_RAD_S, (count, 1, 3))
    angular_velocity += sample_sigma(GYRO_NOISE_RAD_S) * rng.normal(size=angular_velocity.shape)

    after_toggle = np.arange(frame_count)[:, None] > rng.integers(frame_count, size=(count, 1, 1))
    toggled = sample_mask(IMU_TOGGLE_PROBABILITY) & after_toggle
    has_imu = ~sample_mask(NO_IMU_PROBABILITY) ^ toggled
    height = height + rng.normal(0, HEIGHT_SIGMA_M, (count, 1, 1))
    height *= ~sample_mask(NO_HEIGHT_PROBABILITY)
    columns = gravity * has_imu, angular_velocity * has_imu, height
    return np.concatenate(columns, axis=-1, dtype=np.float32)
