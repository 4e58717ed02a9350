"""Lens models: directions in the optical frame to pixels and back.

Integer pixel coordinates are pixel centres. Both directions answer NaN where a lens has no image.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.polynomial.polynomial import polyval
from numpy.typing import ArrayLike

from e3dpsm_ros.errors import InputError
from e3dpsm_ros.events.batch import MAX_SENSOR_SIDE

_TABLE = 8192  # samples of a curve with no closed inverse: linear interpolation errs under 0.001 px


@dataclass(frozen=True)
class Lens(ABC):
    """A calibrated camera: the sensor's size, the principal point, and a model in each subclass."""

    width: int
    height: int
    cx: float
    cy: float

    def __post_init__(self) -> None:
        if not (0 < min(self.size) <= max(self.size) <= MAX_SENSOR_SIDE):
            raise InputError(f"the size {self.width}x{self.height} is not that of a sensor")
        if not np.isfinite(np.hstack(list(vars(self).values()))).all():
            raise InputError("the calibration holds a number that is not finite")
        if np.diag(self._matrix).min() <= 0 or np.linalg.det(self._matrix) <= 0:
            raise InputError("the focal length is not positive, so the camera is not calibrated")

    @property
    def size(self) -> tuple[int, int]:
        """Width and height."""
        return self.width, self.height

    def project(self, points: ArrayLike) -> np.ndarray:
        """Points (..., 3) in the optical frame to pixels (..., 2), which may be off the sensor."""
        return self._to_plane(np.asarray(points, float)) @ self._matrix.T + (self.cx, self.cy)

    def unproject(self, pixels: ArrayLike) -> np.ndarray:
        """Pixels (..., 2) to unit rays (..., 3) in the optical frame."""
        centred = np.asarray(pixels, float) - (self.cx, self.cy)
        rays = self._to_rays(centred @ np.linalg.inv(self._matrix).T)
        return rays / np.linalg.norm(rays, axis=-1, keepdims=True)

    def contains(self, pixels: np.ndarray) -> np.ndarray:
        """Whether each of the pixels (..., 2) lies on the sensor."""
        inside = (pixels >= -0.5) & (pixels < (self.width - 0.5, self.height - 0.5))
        return inside[..., 0] & inside[..., 1]

    @abstractmethod
    def camera_info(self) -> dict[str, Any]:
        """The fields width, height, distortion_model, d and k of a sensor_msgs/CameraInfo."""

    @property
    @abstractmethod
    def _matrix(self) -> np.ndarray:
        """The 2x2 map from the distorted image plane to pixels about the principal point."""

    @abstractmethod
    def _to_plane(self, points: np.ndarray) -> np.ndarray: ...

    @abstractmethod
    def _to_rays(self, plane: np.ndarray) -> np.ndarray: ...


@dataclass(frozen=True)
class _OpenCvLens(Lens):
    """What OpenCV's two models share: focal lengths, and coefficients in OpenCV's order."""

    fx: float
    fy: float
    distortion: tuple[float, ...]

    @property
    def _matrix(self) -> np.ndarray:
        return np.diag([self.fx, self.fy])

    def _camera_info(self, model: str) -> dict[str, Any]:
        return {
            "width": self.width,
            "height": self.height,
            "distortion_model": model,
            "d": list(self.distortion),
            "k": [self.fx, 0.0, self.cx, 0.0, self.fy, self.cy, 0.0, 0.0, 1.0],
        }


@dataclass(frozen=True)
class Equidistant(_OpenCvLens):
    """OpenCV's fisheye model (Kannala and Brandt), continued past 90 degrees: k1, k2, k3, k4."""

    def camera_info(self) -> dict[str, Any]:
        return self._camera_info("equidistant")

    @cached_property
    def _curve(self) -> tuple[np.ndarray, np.ndarray]:
        angle = np.linspace(0, np.pi, _TABLE)
        return _rising_part(angle, angle * polyval(angle**2, (1, *self.distortion)))

    def _to_plane(self, points: np.ndarray) -> np.ndarray:
        return _radial_plane(points, *self._curve)

    def _to_rays(self, plane: np.ndarray) -> np.ndarray:
        return _radial_rays(plane, *self._curve)


@dataclass(frozen=True)
class RadialTangential(_OpenCvLens):
    """OpenCV's pinhole model: k1, k2, p1, p2, then optionally k3, and k4, k5, k6."""

    def camera_info(self) -> dict[str, Any]:
        return self._camera_info("rational_polynomial" if len(self.distortion) > 5 else "plumb_bob")

    def _gain(self, squared_radius: np.ndarray) -> np.ndarray:
        k1, k2, _, _, k3, k4, k5, k6 = (*self.distortion, 0, 0, 0, 0)[:8]
        return polyval(squared_radius, (1, k1, k2, k3)) / polyval(squared_radius, (1, k4, k5, k6))

    def _tangential(self, points: np.ndarray) -> np.ndarray:
        p = np.array([self.distortion[3], self.distortion[2]])
        ideal = points[..., :2] / np.maximum(points[..., 2:], 1e-9)
        return 2 * ideal * (ideal @ p)[..., None] + (ideal**2).sum(axis=-1, keepdims=True) * p

    @cached_property
    def _curve(self) -> tuple[np.ndarray, np.ndarray]:
        angle = np.linspace(0, np.radians(85), _TABLE)
        return _rising_part(angle, np.tan(angle) * self._gain(np.tan(angle) ** 2))

    def _to_plane(self, points: np.ndarray) -> np.ndarray:
        return _radial_plane(points, *self._curve) + self._tangential(points)

    def _to_rays(self, plane: np.ndarray) -> np.ndarray:
        rays = _radial_rays(plane, *self._curve)
        for _ in range(8):  # the tangential part is small, so this converges fast
            rays = _radial_rays(plane - self._tangential(rays), *self._curve)
        return rays


@dataclass(frozen=True)
class Scaramuzza(Lens):
    """The OCamCalib model: the ray of the pixel at offset (x, y) is (x, y, polynomial(radius)).

    Projection inverts that polynomial. The inverse polynomials in calibration files are only fits
    of it: the paper's is a pixel off on the axis, which is where the feet are.
    """

    polynomial: tuple[float, ...]  # ascending powers, the first positive
    affine: tuple[float, ...] = (1.0, 0.0, 0.0, 1.0)  # row-major, acting on (x, y)

    def __post_init__(self) -> None:
        super().__post_init__()
        if not self.polynomial or self.polynomial[0] <= 0:
            raise InputError("the polynomial starts with zero, so the camera is not calibrated")

    def camera_info(self) -> dict[str, Any]:
        """The nearest equidistant lens, since CameraInfo cannot hold this model."""
        angle, radius = self._curve
        seen = (angle <= np.radians(100)) & (radius <= np.hypot(*self.size) / 2)
        powers = angle[seen, None] ** np.arange(1, 10, 2)
        focal, *rest = np.linalg.lstsq(powers, radius[seen], rcond=None)[0].tolist()
        fx, fy = focal * self.affine[0], focal * self.affine[3]
        distortion = tuple(term / focal for term in rest)
        return Equidistant(*self.size, self.cx, self.cy, fx, fy, distortion).camera_info()

    @property
    def _matrix(self) -> np.ndarray:
        return np.reshape(self.affine, (2, 2))

    @cached_property
    def _curve(self) -> tuple[np.ndarray, np.ndarray]:
        radius = np.linspace(0, np.hypot(*self.size), _TABLE)
        return _rising_part(np.arctan2(radius, polyval(radius, self.polynomial)), radius)

    def _to_plane(self, points: np.ndarray) -> np.ndarray:
        return _radial_plane(points, *self._curve)

    def _to_rays(self, plane: np.ndarray) -> np.ndarray:
        return _radial_rays(plane, *self._curve)


def _rising_part(angle: np.ndarray, radius: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Cut a curve where it turns: past its fitted range, a polynomial folds back into the image."""
    rising = np.append((np.diff(angle) > 0) & (np.diff(radius) > 0), False)
    end = int(rising.argmin()) + 1
    return angle[:end], radius[:end]


def _radial_plane(points: np.ndarray, angles: np.ndarray, radii: np.ndarray) -> np.ndarray:
    off_axis = np.hypot(points[..., :1], points[..., 1:2])
    radius = np.interp(np.arctan2(off_axis, points[..., 2:]), angles, radii, right=np.nan)
    return points[..., :2] * (radius / np.maximum(off_axis, 1e-12))


def _radial_rays(plane: np.ndarray, angles: np.ndarray, radii: np.ndarray) -> np.ndarray:
    radius = np.hypot(plane[..., :1], plane[..., 1:])
    angle = np.interp(radius, radii, angles, right=np.nan)
    return np.concatenate([plane * (np.sin(angle) / np.maximum(radius, 1e-12)), np.cos(angle)], -1)


# The paper's headset, and the camera that every model sees. The numbers are ocam_python's (MIT),
# whose centre row, 236.255, counts from the bottom.
EE3D = Scaramuzza(
    width=640,
    height=480,
    cx=321.3651091048847,
    cy=480 - 236.25516320600983,
    polynomial=(
        161.14670546203945,
        0.0,
        -0.00258314253679925,
        6.035124622290237e-06,
        -2.5573236046748687e-08,
    ),
)
