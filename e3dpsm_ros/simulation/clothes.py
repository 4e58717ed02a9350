"""Clothes, shoes and hair, made by pushing a body's vertices outwards."""

import numpy as np

from e3dpsm_ros.simulation import rig
from e3dpsm_ros.simulation.figure import Figure
from e3dpsm_ros.simulation.rotations import Y, Z, dot

SKIN, TOP, TROUSERS, SHOES, HAIR = range(5)
BROW_M = 0.108  # nothing on the upper head is further ahead of its joint: a camera may be there


def _ramp(values: np.ndarray, zero: float, one: float) -> np.ndarray:
    return np.clip((values - zero) / (one - zero), 0, 1)


def _looseness_m(rng: np.random.Generator) -> float:
    return 0.002 + 0.045 * rng.beta(1.2, 2.6)


def _bulges(rng: np.random.Generator, points: np.ndarray) -> np.ndarray:
    """A factor about 1 that changes over 10 to 40 cm, faster around a limb than down it."""
    waves = rng.normal(0, [[22], [12], [22]], (3, 6)).astype(np.float32)
    phases = rng.uniform(0, 2 * np.pi, 6).astype(np.float32)
    amplitudes = np.full(6, rng.uniform(0.05, 0.22), np.float32)
    return np.maximum(1 + np.sin(points @ waves + phases) @ amplitudes, 0.1)


def _top(rng: np.random.Generator, figure: Figure, hem: float) -> tuple[np.ndarray, np.ndarray]:
    """Which vertices a shirt or coat covers, and how far it stands off."""
    sleeves = [0.02, rng.uniform(0.3, 0.9), rng.uniform(1, 1.8), 1.93]
    sleeve = sleeves[rng.choice(len(sleeves), p=[0.1, 0.4, 0.15, 0.35])]
    neck = figure.points - figure.joints[rig.NECK] - 0.02 * Y - rng.uniform(0, 0.06) * Z
    collar = np.sqrt(dot(neck, neck)) - rng.uniform(0.08, 0.14)
    on_arm = figure.arm > 0.5
    covered = np.where(on_arm, figure.along_arm < sleeve, figure.level < hem)
    covered &= (collar > 0) & (figure.below[:, rig.NECK] < 0.5)
    if rng.random() < 0.02:
        covered[:] = False
    # Cloth lies on the shoulders and hangs free below them; cuffs are gathered or flared.
    trunk = 0.35 + _ramp(figure.level, -1.2, -0.2) * rng.uniform(0.3, 1.1)
    cuff = rng.uniform(-0.6, 0.7) * _ramp(figure.along_arm, sleeve - 0.6, sleeve)
    arm = 0.35 + 0.4 * _ramp(figure.along_arm, 0, 0.5) * (1 + cuff)
    return covered, _looseness_m(rng) * (trunk + figure.arm * (arm - trunk))


def _trousers(rng: np.random.Generator, figure: Figure) -> tuple[np.ndarray, np.ndarray]:
    length = rng.uniform(0.25, 1.6) if rng.random() < 0.3 else rng.uniform(1.85, 2)
    covered = (figure.level > -0.35) & (figure.level < length) & (figure.arm < 0.5)
    flare = rng.uniform(-0.5, 0.8) * _ramp(figure.level, length - 0.9, length)
    return covered, _looseness_m(rng) * (0.3 + 0.7 * _ramp(figure.level, -0.3, 0.5) + flare)


def _skirt(rng: np.random.Generator, figure: Figure, vertices: np.ndarray, hem: float) -> None:
    """Spread both legs, from the hips to `hem`, into the two halves of one cone."""
    chosen = np.flatnonzero((figure.level > -0.1) & (figure.level < hem) & (figure.arm < 0.5))
    level, (x, _, z) = figure.level[chosen], vertices[chosen].T
    seat, side = level < 0.25, np.sign(figure.points[chosen, 0])
    middle = (z[seat].max() + z[seat].min()) / 2
    flare = rng.uniform(0.01, 0.08) * np.maximum(level, 0)
    # The legs stand apart at rest, so each half is laid around its own leg.
    parting = 0.035 * np.maximum(level, 0)
    bearing = np.arctan2(figure.outward[chosen, 2], side * figure.outward[chosen, 0])
    angle = np.clip(0.75 * bearing, -np.pi / 2, np.pi / 2)
    inner = _ramp(np.pi - np.abs(bearing), 0, np.pi / 3)
    cone_x = side * (parting + (np.abs(x[seat]).max() + flare) * np.cos(angle))
    cone_z = middle + (np.ptp(z[seat]) / 2 + flare) * np.sin(angle) * inner
    share = _ramp(level, -0.1, 0.45)
    vertices[chosen, 0] += share * (cone_x - x)
    vertices[chosen, 2] += share * (cone_z - z)


def _headwear(rng: np.random.Generator, figure: Figure) -> tuple[np.ndarray, np.ndarray]:
    """Hair, or a helmet with a brim."""
    x, y, z = (figure.points - figure.joints[rig.HEAD]).T
    hairline = rng.uniform(0.055, 0.1) - rng.uniform(0.06, 0.22) * _ramp(z, 0.075, -0.02)
    covered = (figure.below[:, rig.NECK] > 0.5) & (y > hairline)
    thickness = np.full_like(x, rng.uniform(0, 0.03))
    if rng.random() < 0.5:
        covered &= y > 0.02
        thickness = rng.uniform(0.015, 0.03) + rng.uniform(0, 0.025) * _ramp(y, 0.11, 0.06)
    return covered, thickness


def dress(
    rng: np.random.Generator, figure: Figure, naked: np.ndarray, joints: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The dressed vertices (V,3) and the material of each (V,)."""
    style = rng.choice(["plain", "coat", "skirt"], p=[0.82, 0.09, 0.09])
    long_hem = rng.uniform(0.45, 1.0 if style == "coat" else 1.6)
    layers = {
        TROUSERS: _trousers(rng, figure),
        TOP: _top(rng, figure, long_hem if style == "coat" else rng.uniform(-0.35, 0.25)),
        HAIR: _headwear(rng, figure),
    }
    if style == "skirt":
        covered = (figure.level > -0.35) & (figure.level < long_hem) & (figure.arm < 0.5)
        layers[TROUSERS] = covered, np.full_like(figure.level, 0.004)
    if rng.random() < 0.85:
        toecap = 1 + figure.weights[:, rig.TOE].sum(1) * rng.uniform(0, 0.8)
        shaft = rng.uniform(1.3, 1.8) if rng.random() < 0.12 else 1.95
        layers[SHOES] = figure.level > shaft, rng.uniform(0.004, 0.014) * toecap

    material, push = np.full(len(naked), SKIN, np.int32), np.zeros(len(naked), np.float32)
    for name, (covered, thickness) in layers.items():
        material[covered] = name
        push = np.maximum(push, covered * thickness.astype(np.float32))
    cloth = (material == TOP) | (material == TROUSERS)
    # Cloth spans the hollows of the body.
    hollow = np.maximum(dot(figure.blur @ naked - naked, figure.outward), 0)
    push = np.where(cloth, push * _bulges(rng, figure.points) + hollow, push)
    vertices = naked + push[:, None] * figure.outward
    if style != "plain":
        _skirt(rng, figure, vertices, long_hem)

    vertices[:, 1] = np.maximum(vertices[:, 1], 0)
    brow = vertices[:, 1] > joints[rig.HEAD, 1] + 0.02
    vertices[brow, 2] = np.minimum(vertices[brow, 2], joints[rig.HEAD, 2] + BROW_M)
    return vertices, material
