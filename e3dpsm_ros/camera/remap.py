"""Show any camera's events to the model as the paper's camera would have seen them."""

import numpy as np

from e3dpsm_ros.camera.lens import EE3D, Lens
from e3dpsm_ros.errors import InputError
from e3dpsm_ros.events.surface import NO_CELL, scaled_cells

# The side of the camera's image that the wearer faces, as a direction (x, y).
ORIENTATIONS = {"up": (0, -1), "right": (1, 0), "down": (0, 1), "left": (-1, 0)}
SHOULDER_DEGREES = 50
MAX_FAN_OUT = 9  # a pixel that spans more cells shows nothing that the model could use


class Remap:
    """A camera as it is mounted: its cell table, and the turn between its frame and the model's.

    A `mirrored` image has no right-handed frame of its own, so its optical frame is that of the
    image flipped back from left to right. Poses are then true to the wearer, not mirrored.
    """

    def __init__(self, lens: Lens, orientation: str = "up", mirrored: bool = False) -> None:
        self.lens = lens
        x, y = ORIENTATIONS[orientation]
        flip = np.diag([-1.0 if mirrored else 1.0, 1.0, 1.0])
        self._to_image = np.array([[-y, -x, 0], [x, -y, 0], [0, 0, 1]]) @ flip
        self._rotation = (flip @ self._to_image).astype(np.float32)
        is_the_models = (lens, orientation, mirrored) == (EE3D, "up", False)
        self.cells = scaled_cells(EE3D.size) if is_the_models else self._cell_table()

    def to_camera(self, joints: np.ndarray) -> np.ndarray:
        """Points (..., 3) from the optical frame of the model's camera to that of this one."""
        return joints @ self._rotation.T

    def to_model(self, joints: np.ndarray) -> np.ndarray:
        """Points (..., 3) from this camera's optical frame to that of the model's."""
        return joints @ self._rotation

    def sigma_to_camera(self, sigma: np.ndarray) -> np.ndarray:
        """Deviations (..., 3) along the model's axes to this camera's: x and y may swap."""
        return sigma.copy() if self._rotation[0, 0] else sigma[..., [1, 0, 2]]

    def reach_degrees(self) -> float:
        """How far off its axis the camera sees in the direction of the wearer's body."""
        degrees = np.arange(0, 120, 0.5)
        angle = np.radians(degrees)
        rays = np.stack([0 * angle, np.sin(angle), np.cos(angle)], axis=-1)
        seen = self.lens.contains(self.lens.project(rays @ self._to_image.T))
        return float(degrees[np.logical_and.accumulate(seen)].max(initial=0))

    def require_shoulders(self) -> None:
        """Refuse a view that ends before the shoulders, in which every pose would be a guess."""
        if (reach := self.reach_degrees()) < SHOULDER_DEGREES:
            raise InputError(
                f"the lens sees {reach:g} degrees off its axis towards the wearer, but the "
                f"shoulders are at {SHOULDER_DEGREES}; fit a wider lens, or mount the sensor "
                "sideways and set orientation"
            )

    def _cell_table(self) -> np.ndarray:
        """Each pixel of the model's camera takes the events of the sensor's pixel on its ray.

        So a coarse sensor leaves no holes, and of a fine one a cell pools no more pixels than the
        6.25 that it pools in the model's camera.
        """
        lens, model_cells = self.lens, scaled_cells(EE3D.size)[..., 0]
        found = []
        for rows in np.array_split(np.arange(EE3D.height), 16):  # in strips, to spare memory
            rays = EE3D.unproject(np.stack(np.meshgrid(np.arange(EE3D.width), rows), axis=-1))
            pixels = lens.project(rays @ self._to_image.T)
            seen = lens.contains(pixels)
            x, y = (pixels[seen] + 0.5).astype(np.int64).T
            found.append((y * lens.width + x) * NO_CELL + model_cells[rows][seen])
        pairs = np.sort(np.concatenate(found))
        pixel, cell = np.divmod(pairs[np.diff(pairs, prepend=-1) > 0], NO_CELL)
        rank = np.arange(len(pixel)) - pixel.searchsorted(pixel)
        fan_out = min(int(rank.max(initial=0)) + 1, MAX_FAN_OUT)
        table = np.full((lens.height * lens.width, fan_out), NO_CELL, np.uint16)
        kept = rank < fan_out
        table[pixel[kept], rank[kept]] = cell[kept]
        return table.reshape(lens.height, lens.width, fan_out)
