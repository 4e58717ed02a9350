"""Write e3dpsm_ros/simulation/bodies.npz from the Anny body model (Apache-2.0, CC0 assets).

Needs `pip install anny==0.6.2`, best in an environment of its own. Run from the repository root:

    PYTHONPATH=. python scripts/export_bodies.py
"""

import heapq
from pathlib import Path

import anny
import numpy as np
import torch
from scipy.sparse import csr_array
from scipy.sparse.csgraph import laplacian
from scipy.sparse.linalg import splu
from scipy.spatial import KDTree

from e3dpsm_ros.output import atomic_output
from e3dpsm_ros.simulation import rig

TARGET = Path(__file__).resolve().parents[1] / "e3dpsm_ros/simulation/bodies.npz"
SHAPES = {"train": 36, "val": 6, "test": 6}
OPTIONS = {
    "rig": "cmu_mb",
    "phenotypes": "all",
    "extrapolate_phenotypes": True,
    "skinning_method": "lbs",
    "phenotype_blendshapes": "original",
}
BODY_VERTICES = 13380  # in MakeHuman's mesh, helper geometry follows these
TRIANGLES = 5000
# Quadric error alone would leave a few huge triangles on the trunk, where clothes need vertices.
EVENNESS = 0.015


def draw_phenotypes(rng: np.random.Generator, count: int) -> tuple[dict, np.ndarray]:
    """Anny's parameters and a height in metres for `count` people, spread over each range."""

    def spread(low: float, high: float) -> np.ndarray:
        half = count // 2
        strata = np.concatenate([rng.permutation(half), rng.permutation(half)])
        return low + (high - low) * (strata + rng.random(count)) / half

    female = np.arange(count) >= count // 2
    phenotypes = {
        "gender": np.abs(female - spread(0, 0.15)),
        "age": spread(0.58, 1.0),  # 2/3 is a young adult, 1 is old
        "muscle": spread(0.1, 0.9),
        "weight": 0.15 + 1.4 * spread(0, 1) ** 1.4,  # Anny's own range ends short of obesity
        "proportions": spread(0, 1),
        "cupsize": spread(0.25, 0.8),
        "firmness": spread(0.4, 0.9),
        **{name: rng.gamma(0.6, size=count) for name in ("african", "asian", "caucasian")},
    }
    middling = 0.5 * spread(-1, 1)
    height = np.where(female, 1.65, 1.79) + 0.2 * middling + 0.48 * middling**3
    return phenotypes, height


def rest_shapes(
    model: anny.Anny, phenotypes: dict, height_m: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Vertices and joints in the rig's frame, with the soles at y = 0."""

    def evaluate(height: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        values = {**phenotypes, "height": height}
        output = model(phenotype_kwargs={k: torch.as_tensor(v) for k, v in values.items()})
        vertices, joints = (
            output[key].numpy()[..., [0, 2, 1]] * [1, 1, -1]
            for key in ("rest_vertices", "rest_bone_heads")
        )
        floor = vertices[..., 1].min(1)[:, None, None] * [0, 1, 0]
        return vertices - floor, joints - floor

    low, high = (evaluate(np.full_like(height_m, end))[0][..., 1].max(1) for end in (0, 1))
    vertices, joints = evaluate((height_m - low) / (high - low))
    return vertices, joints[:, [model.bone_labels.index(name) for name in rig.NAMES]]


def rig_weights(model: anny.Anny) -> np.ndarray:
    """Skinning weights (V,J). A bone that the rig lacks gives its weight to its parent."""
    owner: list[int] = []
    for name, parent in zip(model.bone_labels, model.bone_parents, strict=True):
        owner.append(rig.NAMES.index(name) if name in rig.NAMES else owner[parent])
    index = np.array(owner)[model.vertex_bone_indices.numpy()]
    weights = np.zeros((len(index), len(rig.NAMES)))
    np.add.at(weights, (np.arange(len(index))[:, None], index), model.vertex_bone_weights.numpy())
    return weights


def seal_cavities(model: anny.Anny, vertices: np.ndarray) -> None:
    """Pull the lining of the mouth, nose, eyes and ears into a membrane over each opening."""
    listing = Path(anny.__file__).parent / "data/template_mesh_internal_cavities.pth"
    listed = torch.load(listing, weights_only=True)["vertex_indices"]
    original = anny.Anny(topology="makehuman-full", **OPTIONS).template_vertices[:BODY_VERTICES]
    inner = np.isin(KDTree(original).query(model.template_vertices)[1], listed)
    faces = model.faces.numpy()
    edges = csr_array((np.ones(faces.size), (faces.ravel(), np.roll(faces, 1, 1).ravel())))
    springs = laplacian(edges).tocsr()[inner]
    solver = splu(springs[:, inner].tocsc())
    for shape in vertices:
        shape[inner] = solver.solve(-springs[:, ~inner] @ shape[~inner])


def normals(points: np.ndarray, faces: np.ndarray) -> np.ndarray:
    a, b, c = points[faces.T]
    return np.cross(b - a, c - a)


def decimate(points: np.ndarray, faces: np.ndarray) -> np.ndarray:
    """Collapse edges onto one of their ends, so that the vertices left fit every shape."""
    faces = faces.copy()
    around: list[set[int]] = [set() for _ in points]
    for index, face in enumerate(faces):
        for vertex in face:
            around[vertex].add(index)

    def ring(vertex: int) -> set[int]:
        return set(faces[list(around[vertex])].ravel().tolist()) - {vertex}

    def cost(gone: int, kept: int) -> float:
        point = np.append(points[kept], 1)
        length_squared = ((points[gone] - points[kept]) ** 2).sum()
        return point @ (quadrics[gone] + quadrics[kept]) @ point + EVENNESS * length_squared**2

    def is_safe(gone: int, kept: int) -> bool:
        """The surface stays a manifold, and no triangle folds over."""
        if len(ring(gone) & ring(kept)) != 2:
            return False
        moved = faces[list(around[gone] - around[kept])]
        before, after = (
            normals(points, moved),
            normals(points, np.where(moved == gone, kept, moved)),
        )
        lengths = np.linalg.norm(before, axis=1) * np.linalg.norm(after, axis=1)
        return bool(((before * after).sum(1) > 0.3 * lengths).all())

    normal = normals(points, faces)
    planes = np.column_stack([normal, -(normal * points[faces[:, 0]]).sum(1)])
    errors = planes[:, :, None] * planes[:, None] / np.linalg.norm(normal, axis=1)[:, None, None]
    quadrics = np.array([errors[list(indices)].sum(0) for indices in around])
    queue = [(cost(a, b), a, b) for a in range(len(points)) for b in sorted(ring(a))]
    heapq.heapify(queue)
    for _ in range((len(faces) - TRIANGLES) // 2):
        while True:
            price, gone, kept = heapq.heappop(queue)
            shared = around[gone] & around[kept]
            if shared and price == cost(gone, kept) and is_safe(gone, kept):
                break
        for vertex in faces[list(shared)].ravel():
            around[vertex] -= shared
        moved = list(around[gone])
        faces[moved] = np.where(faces[moved] == gone, kept, faces[moved])
        around[kept] |= around[gone]
        around[gone] = set()
        quadrics[kept] += quadrics[gone]
        for other in sorted(ring(kept)):
            heapq.heappush(queue, (cost(kept, other), kept, other))
            heapq.heappush(queue, (cost(other, kept), other, kept))
    return faces[sorted(set().union(*around))]


def main() -> None:
    # This topology is one closed surface, without eyeballs, tongue or separate toes.
    model = anny.Anny(topology="notoes", **OPTIONS)
    rng = np.random.default_rng(0)
    shapes = [rest_shapes(model, *draw_phenotypes(rng, count)) for count in SHAPES.values()]
    vertices, joints = (np.concatenate(arrays) for arrays in zip(*shapes, strict=True))
    seal_cavities(model, vertices)
    kept, faces = np.unique(decimate(vertices.mean(0), model.faces.numpy()), return_inverse=True)
    weights = rig_weights(model)[kept]
    bone_index = np.argsort(-weights, axis=1, kind="stable")[:, :4]
    bone_weight = np.take_along_axis(weights, bone_index, 1)
    with atomic_output(TARGET) as path:
        np.savez_compressed(
            path,
            vertices_tenth_mm=np.round(vertices[:, kept] * 1e4).astype(np.int16),
            joints=joints.astype(np.float32),
            split=np.repeat(list(SHAPES), list(SHAPES.values())),
            faces=faces.reshape(-1, 3).astype(np.int32),
            bone_index=bone_index.astype(np.int32),
            bone_weight=(bone_weight / bone_weight.sum(1, keepdims=True)).astype(np.float32),
        )


if __name__ == "__main__":
    main()
