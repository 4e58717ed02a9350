"""The authors' metrics. Poses are (N, 16, 3) metres; errors are (N, 16) millimetres."""

import numpy as np

CLIP_FRAMES = 40


def joint_errors(poses: np.ndarray, truth: np.ndarray) -> np.ndarray:
    """Distances in the camera's frame, with no alignment. Their mean is MPJPE."""
    return np.asarray(1000 * np.linalg.norm(poses - truth, axis=-1))


def aligned_errors(poses: np.ndarray, truth: np.ndarray) -> np.ndarray:
    """Distances after each pose's best rotation, scale and shift. Their mean is PA-MPJPE."""
    poses = poses - poses.mean(axis=1, keepdims=True)
    truth = truth - truth.mean(axis=1, keepdims=True)
    left, strength, right = np.linalg.svd(poses.transpose(0, 2, 1) @ truth)
    # A reflection would forgive a pose with left and right swapped.
    sign = np.sign(np.linalg.det(left @ right))
    left[:, :, -1] *= sign[:, None]
    strength[:, -1] *= sign
    scale = strength.sum(axis=1) / np.maximum(np.square(poses).sum(axis=(1, 2)), 1e-18)
    return joint_errors(scale[:, None, None] * (poses @ left @ right), truth)


def smoothness_errors(
    poses: np.ndarray, truth: np.ndarray, labelled: np.ndarray, clip_frames: int = CLIP_FRAMES
) -> np.ndarray:
    """For each frame, the mean error in step length over its clip.

    Their mean over the labelled frames is e_smooth, which weights each clip by its labels. As in
    the authors' code, unlabelled frames are zeros in both poses, no step joins two clips, and the
    divisor is a clip's frames although it has one step fewer.
    """
    both = np.where(labelled[:, None, None], [poses, truth], 0.0)
    lengths = np.linalg.norm(np.diff(both, axis=1, prepend=both[:, :1]), axis=-1)
    steps = 1000 * np.abs(lengths[0] - lengths[1])
    starts = np.arange(0, len(steps), clip_frames)
    steps[starts] = 0
    sizes = np.diff(starts, append=len(steps))
    return np.repeat(np.add.reduceat(steps, starts) / sizes[:, None], sizes, axis=0)


def errors_by_sigma(errors: np.ndarray, sigma: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each joint's mean error over the tenth of steps with its smallest sigma, and its largest.

    `sigma` is (N, 16). If the two are alike, sigma says nothing about the error.
    """
    tenth = max(len(errors) // 10, 1)
    # Shuffled, so that equal sigmas are not ranked by time and credited with any drift.
    shuffle = np.random.default_rng(0).permutation(len(errors))
    ranked = np.take_along_axis(errors[shuffle], sigma[shuffle].argsort(axis=0), axis=0)
    return ranked[:tenth].mean(axis=0), ranked[-tenth:].mean(axis=0)
