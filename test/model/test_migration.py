"""Model directories that the release with format version 1 really wrote."""

import shutil
import subprocess
import sys

import numpy as np
import pytest
from model import golden
from model.inputs import sample_conditioning
from numpy.testing import assert_allclose

from e3dpsm_ros.model import NetworkSettings, load_model, save_model
from e3dpsm_ros.tracking import TrackerSettings
from e3dpsm_ros.tracking.backend import open_backend

# Writes each model, with the poses that its weights give. Models from before the gate name none.
WRITE_MODELS = """
import json, pathlib, sys
import numpy as np, torch
from e3dpsm_ros.model import NetworkSettings, PoseNetwork, load_model, save_model

root = pathlib.Path(sys.argv[1])
for name, fields in {"ungated": {"gate": False}, "flow": {"flow": True}}.items():
    network = PoseNetwork(NetworkSettings(**fields))
    network.load_state_dict(load_model().state_dict(), strict=False)
    if network.motion:
        torch.nn.init.normal_(network.motion.rest.weight)
    save_model(network, root / name)
settings = json.loads((path := root / "ungated/settings.json").read_text())
del settings["network"]["gate"], settings["network"]["flow"]
path.write_text(json.dumps(settings))
for name in ("shipped", "ungated", "flow"):
    np.save(root / f"{name}.npy", load_model(root / name).run(np.load(root / "surfaces.npy")))
"""


@pytest.fixture(scope="module")
def surfaces():
    """The blank frames close the gate."""
    return np.concatenate([golden.frames(), np.zeros_like(golden.frames())])


@pytest.fixture(scope="module")
def stored(release_1, surfaces, tmp_path_factory):
    root = tmp_path_factory.mktemp("version_1")
    shutil.copytree(release_1 / "e3dpsm_ros/models/lite", root / "shipped")
    np.save(root / "surfaces.npy", surfaces)
    subprocess.run([sys.executable, "-c", WRITE_MODELS, root], cwd=release_1, check=True)
    assert np.abs(np.load(root / "shipped.npy") - np.load(root / "ungated.npy")).max() > 1e-2
    return root


def run_graph(model_directory, surfaces):
    backend, poses = open_backend(TrackerSettings(model=model_directory, device="cpu")), []
    for surface, conditioning in zip(surfaces, sample_conditioning(len(surfaces)), strict=True):
        backend.surface[:] = surface
        backend.set_input("conditioning", conditioning)
        poses.append(backend.step(0.02)["joints"].copy())
    return np.array(poses)


@pytest.mark.parametrize("name", ["shipped", "ungated", "flow"])
def test_stored_graph_gives_the_same_poses(stored, surfaces, name):
    assert_allclose(run_graph(stored / name, surfaces), np.load(stored / f"{name}.npy"), atol=1e-4)


@pytest.mark.parametrize("name", ["shipped", "ungated"])
def test_migrated_weights_give_the_same_poses(stored, surfaces, name, tmp_path, caplog):
    network, expected = load_model(stored / name), np.load(stored / f"{name}.npy")
    assert network.settings == NetworkSettings()
    assert not caplog.text
    assert_allclose(network.run(surfaces), expected, atol=1e-5)
    save_model(network, tmp_path / "saved")
    assert_allclose(load_model(tmp_path / "saved").run(surfaces), expected, atol=1e-5)
    assert_allclose(run_graph(tmp_path / "saved", surfaces), expected, atol=1e-4)


def test_flow_head_is_dropped_with_a_message(stored, surfaces, caplog):
    poses = load_model(stored / "flow").run(surfaces)
    assert f"{stored / 'flow'} has an optical-flow head" in caplog.text
    assert_allclose(poses, np.load(stored / "shipped.npy"), atol=1e-5)
