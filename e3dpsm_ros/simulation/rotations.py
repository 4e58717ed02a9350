"""Batched rotations in float32; SciPy's are several times too slow for a scene's budget.

Quaternions are (x, y, z, w).
"""

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial.transform import Rotation

X, Y, Z = np.eye(3, dtype=np.float32)
IDENTITY = np.array([0, 0, 0, 1], np.float32)


def unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.sqrt(dot(vectors, vectors) + 1e-20)[..., None]


def dot(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return np.einsum("...i,...i->...", a, b)


def cross(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    ax, ay, az, bx, by, bz = a[..., 0], a[..., 1], a[..., 2], b[..., 0], b[..., 1], b[..., 2]
    return np.stack([ay * bz - az * by, az * bx - ax * bz, ax * by - ay * bx], -1)


def rotate(matrices: np.ndarray, vectors: np.ndarray) -> np.ndarray:
    return np.einsum("...ij,...j->...i", matrices, vectors)


def inverse(matrices: np.ndarray) -> np.ndarray:
    return np.ascontiguousarray(matrices.swapaxes(-1, -2))


def frame(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """The rotation that takes X to `first`, and Y as near to `second` as it then can."""
    x = unit(first)
    z = unit(cross(x, second))
    return np.stack([x, cross(z, x), z], -1)


def quaternion(rotation_vectors: ArrayLike) -> np.ndarray:
    vectors = np.asarray(rotation_vectors, np.float32)
    angle = np.sqrt(dot(vectors, vectors) + 1e-20)[..., None]
    return np.concatenate([vectors * (np.sin(angle / 2) / angle), np.cos(angle / 2)], -1)


def multiply(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """The quaternion that turns by `b` and then by `a`."""
    (ax, ay, az, aw), (bx, by, bz, bw) = np.moveaxis(a, -1, 0), np.moveaxis(b, -1, 0)
    return np.stack(
        [
            aw * bx + ax * bw + ay * bz - az * by,
            aw * by - ax * bz + ay * bw + az * bx,
            aw * bz + ax * by - ay * bx + az * bw,
            aw * bw - ax * bx - ay * by - az * bz,
        ],
        -1,
    )


def conjugate(quaternions: np.ndarray) -> np.ndarray:
    return quaternions * np.array([-1, -1, -1, 1], np.float32)


def unwrap(quaternions: np.ndarray) -> np.ndarray:
    """Put each quaternion on the side of the one before it, as interpolation needs. In place."""
    sides = np.copysign(1, dot(quaternions[1:], quaternions[:-1]))
    quaternions[1:] *= np.cumprod(sides, axis=0)[..., None]
    return quaternions


def matrix(quaternions: np.ndarray) -> np.ndarray:
    """Rotation matrices of quaternions, which need not have unit length."""
    x, y, z, w = np.moveaxis(unit(quaternions) * 2**0.5, -1, 0).copy()
    xx, yy, zz, xy, xz, yz, wx, wy, wz = (
        x * x, y * y, z * z, x * y, x * z, y * z, w * x, w * y, w * z,
    )  # fmt: skip
    entries = [1 - yy - zz, xy - wz, xz + wy, xy + wz, 1 - xx - zz, yz - wx, xz - wy, yz + wx]
    return np.stack([*entries, 1 - xx - yy], -1).reshape(*x.shape, 3, 3)


def from_matrix(matrices: np.ndarray) -> np.ndarray:
    return Rotation.from_matrix(matrices).as_quat().astype(np.float32)


def turn(rotation_vectors: ArrayLike) -> np.ndarray:
    """Rotation matrices of rotation vectors."""
    return matrix(quaternion(rotation_vectors))


def about(axis: np.ndarray, angles: ArrayLike) -> np.ndarray:
    """Rotation matrices by `angles` about one axis."""
    return turn(np.asarray(angles)[..., None] * axis)
