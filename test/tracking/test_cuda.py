"""The CUDA back end against the CPU's. These need an NVIDIA GPU and onnxruntime-gpu."""

import shutil
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnxruntime
import pytest
from toy_models import joined, patch

from e3dpsm_ros.tracking import PoseTable, Tracker
from e3dpsm_ros.tracking.backend import CUDA

pytestmark = pytest.mark.skipif(
    CUDA not in onnxruntime.get_available_providers() or not shutil.which("nvidia-smi"),
    reason="needs an NVIDIA GPU and onnxruntime-gpu",
)


@pytest.fixture(scope="module", params=["lite", "paper"])
def model(request, tmp_path_factory):
    if request.param == "lite":
        return "lite"
    torch = pytest.importorskip("torch")
    from e3dpsm_ros.model import NetworkSettings, PoseNetwork, save_model

    torch.manual_seed(0)
    save_model(
        PoseNetwork(NetworkSettings("paper")).eval(), folder := tmp_path_factory.mktemp("paper")
    )
    return folder


def track(tracker):
    """A square that moves, twice over: the jump back in time resets the state."""
    squares = [patch(i * 50, i * 50 + 50, 500, i % 2, i, (200 + 9 * i, 300)) for i in range(15)]
    return PoseTable.collect(tracker.push(joined(*squares, *squares)))


def test_cuda_graphs_give_the_cpus_poses_to_a_millimetre(model):
    # With CUDA graphs on, a model that has a node on the CPU does not load.
    tracker = Tracker((640, 480), "ee3d", model=model, device="cuda")
    expected = track(Tracker((640, 480), "ee3d", model=model, device="cpu"))
    assert np.ptp(expected.joints, axis=0).max() > 0.003, "a frozen pose would pass"
    np.testing.assert_allclose(track(tracker).joints, expected.joints, atol=0.001)

    tracker.reset()
    with ThreadPoolExecutor(1) as worker:  # which has to capture graphs of its own
        poses = worker.submit(track, tracker).result()
    np.testing.assert_allclose(poses.joints, expected.joints, atol=0.001)
    np.testing.assert_allclose(poses.sigma, expected.sigma, atol=0.001)


def test_auto_takes_the_gpu():
    backend = Tracker((640, 480), "ee3d").backend
    assert backend.device == "cuda", backend.description
