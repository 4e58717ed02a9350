"""The random parameters of a scene's augmentation, which stay the same for all of its clips."""

import numpy as np
from scipy.spatial.transform import Rotation

from e3dpsm_ros.camera import EE3D
from e3dpsm_ros.events.surface import HEIGHT, WIDTH
from e3dpsm_ros.training.augmentation.clutter import CLUTTER, sample_clutter

PROBABILITIES = {
    "mirror": 0.5,
    "small_rotation": 0.3,
    "large_rotation": 0.05,
    "wrong_orientation": 0.03,
    "lens_error": 0.15,
    "narrow_lens": 0.06,
    "dropout": 0.4,
    "fast_decay": 0.15,
    "blur": 0.12,
    "denoise": 0.12,
    "pixelate": 0.03,
    "noise": 0.12,
    "occluder": 0.1,
    "swap_polarity": 0.5,
    "clutter": 0.12,
    "hide_scene": 0.25,  # given clutter
    "overlay": 0.05,  # given no clutter
    "static": 0.35,  # given either
}
SMALL_ROTATION_SIGMA_DEG, LARGE_ROTATION_LIMIT_DEG = (4, 3, 4), (20, 10, 45)
WRONG_ROLLS_DEG, WRONG_ROLL_SPREAD_DEG = (90, 90, 135, 180, 225, 270, 270), 18
MIN_HALF_SIZE_CELLS = 56  # 50 degrees off the axis, the least that the tracker accepts
# The lens centre lies between cells. This rotation makes mirrored cell centres coincide.
MIRROR_YAW_RAD = (2 * EE3D.cx + 1 - (WIDTH + 1) * EE3D.width / WIDTH) / EE3D.polynomial[0]
MIRROR = Rotation.from_rotvec((0, -MIRROR_YAW_RAD, 0)).as_matrix() @ np.diag((-1, 1, 1))

# A record of zeros changes nothing.
AUGMENTATION = np.dtype(
    [
        ("mirror", bool),
        ("rotation_deg", "f4", 3),  # a rotation vector
        ("wrong_orientation", bool),  # the rotation is so large that there is no wearer
        ("log_angle_scale", "f4"),  # an error of the lens calibration, which labels do not follow
        ("margin", "f4", 2),  # columns and rows that a narrower lens removes from each side
        ("dropout", "f4", 2),  # the probability of removing a cell, for each polarity
        ("noise", "f4"),  # the probability of adding one
        ("wave", "f4", 3),  # modulates both: radians per column, radians per row, and phase
        ("extra_decay", "f4"),  # the fraction by which events age faster
        ("blur", "f4"),  # the weight of the blurred surface
        ("denoise", bool),
        ("pixelate", bool),
        ("occluder", bool),
        ("occluder_centre", "f4", 2),
        ("occluder_axes", "f4", (2, 2)),  # maps an offset in cells into the unit disc
        ("swap_polarity", bool),
        ("clutter", bool),
        ("clutter_parameters", CLUTTER),
        ("hide_scene", bool),
        ("overlay", bool),
        ("overlay_scene", "i8"),
        ("static", bool),  # the clutter or overlay does not move, as flicker does not
    ]
)


def compute_transforms(augmentations: np.ndarray) -> np.ndarray:
    """Return matrices (N, 3, 3). A row vector times one is that vector after augmentation."""
    matrices = Rotation.from_rotvec(augmentations["rotation_deg"].astype(float), degrees=True)
    mirrors = np.where(augmentations["mirror"][:, None, None], MIRROR, np.eye(3))
    return (matrices.as_matrix() @ mirrors).astype(np.float32)


def sample_augmentations(
    rng: np.random.Generator, count: int, overlay_candidates: np.ndarray
) -> np.ndarray:
    """Return `count` AUGMENTATION records. `overlay_candidates` index scenes with no wearer."""
    enabled = {name: rng.random(count) < value for name, value in PROBABILITIES.items()}
    enabled["hide_scene"] &= enabled["clutter"]
    enabled["overlay"] &= ~enabled["clutter"] & (len(overlay_candidates) > 0)
    records = np.zeros(count, AUGMENTATION)

    records["rotation_deg"] = _sample_rotations(rng, enabled)
    records["log_angle_scale"] = enabled["lens_error"] * rng.normal(0, 0.03, count)
    max_margin = np.array([WIDTH, HEIGHT]) / 2 - MIN_HALF_SIZE_CELLS - 0.5
    records["margin"] = enabled["narrow_lens"][:, None] * rng.uniform(0.5, max_margin, (count, 2))

    dropout = 0.55 * rng.random((count, 1)) ** 2 + 0.35 * rng.random((count, 2)) ** 4
    records["dropout"] = enabled["dropout"][:, None] * dropout
    records["noise"] = enabled["noise"] * np.exp(rng.uniform(*np.log([0.002, 0.06]), size=count))
    records["wave"] = rng.normal(0, (0.04, 0.04, 9), (count, 3))
    records["extra_decay"] = enabled["fast_decay"] * rng.uniform(0, 0.6, count)
    records["blur"] = enabled["blur"] * rng.uniform(0.4, 1, count)

    records["occluder_centre"] = rng.uniform((40, 10), (WIDTH - 40, HEIGHT - 10), (count, 2))
    directions = Rotation.from_rotvec(np.outer(rng.uniform(0, np.pi, count), (0, 0, 1)))
    radii = np.exp(rng.uniform(*np.log([3, 30]), size=(count, 2, 1)))
    records["occluder_axes"] = directions.as_matrix()[:, :2, :2] / radii

    records["clutter_parameters"] = sample_clutter(rng, count)
    if len(overlay_candidates):
        records["overlay_scene"] = rng.choice(overlay_candidates, count)
    for name in AUGMENTATION.names or ():
        if AUGMENTATION[name].kind == "b":
            records[name] = enabled[name]
    return records


def _sample_rotations(rng: np.random.Generator, enabled: dict[str, np.ndarray]) -> np.ndarray:
    """Return rotation vectors (N, 3) in degrees."""
    wrong = enabled["wrong_orientation"]
    count = len(wrong)
    small = rng.normal(0, SMALL_ROTATION_SIGMA_DEG, (count, 3))
    large = rng.uniform(-1, 1, (count, 3)) * LARGE_ROTATION_LIMIT_DEG
    roll = rng.choice(WRONG_ROLLS_DEG, count) + rng.uniform(-1, 1, count) * WRONG_ROLL_SPREAD_DEG
    plausible = enabled["small_rotation"][:, None] * small
    plausible += enabled["large_rotation"][:, None] * large
    return np.where(wrong[:, None], np.outer(roll, (0, 0, 1)), plausible)
