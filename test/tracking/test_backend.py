"""Model folders, and the ONNX Runtime back end on the CPU."""

import json
import shutil
import sys

import numpy as np
import onnx
import onnxruntime
import pytest

from e3dpsm_ros.errors import InputError
from e3dpsm_ros.tracking import TrackerSettings
from e3dpsm_ros.tracking.backend import CUDA, open_backend
from e3dpsm_ros.tracking.model_folder import find_model, read_settings


@pytest.mark.parametrize(
    ("model", "expected"), [(None, "base"), ("auto", "base"), ("base", "base"), ("lite", "lite")]
)
def test_a_name_selects_a_shipped_model_and_a_path_does_not(tmp_path, monkeypatch, model, expected):
    monkeypatch.chdir(tmp_path)
    assert read_settings(find_model(model)).network["preset"] == expected
    with pytest.raises(InputError, match="give auto, base, lite, or a directory"):
        find_model(f"./{expected}")


def test_bound_buffers_carry_the_state_as_plain_runs_do():
    backend = open_backend(TrackerSettings(model="lite", device="cpu"))
    session = onnxruntime.InferenceSession(
        find_model("lite") / "step.onnx", providers=["CPUExecutionProvider"]
    )
    names, rng = [item.name for item in session.get_outputs()], np.random.default_rng(0)
    for steps in (3, 4):  # so that each of the two bindings is the one that is reset
        feed = {item.name: np.zeros(item.shape, np.float32) for item in session.get_inputs()}
        for dt_s in rng.choice([0.005, 0.02], steps):
            backend.surface[:] = feed["surface"][0] = (rng.random((2, 192, 256)) * 5 - 4).clip(0)
            feed["dt"][0] = dt_s
            feed["conditioning"][:] = rng.random(7) * rng.integers(2)
            feed["gate_override"][:] = rng.integers(-1, 2, 16)
            for name in ("conditioning", "gate_override"):
                backend.set_input(name, feed[name])
            expected = dict(zip(names, session.run(None, feed), strict=True))
            feed |= {name[5:]: value for name, value in expected.items() if name[:5] == "next_"}
            for name, value in backend.step(dt_s).items():
                np.testing.assert_allclose(value, expected[name], atol=1e-5)
        backend.reset()


@pytest.mark.skipif(CUDA in onnxruntime.get_available_providers(), reason="onnxruntime-gpu is here")
def test_without_onnxruntime_gpu_cuda_fails_and_auto_says_why(toy):
    with pytest.raises(InputError, match="onnxruntime-gpu is not installed"):
        open_backend(TrackerSettings(model=toy, device="cuda"))
    backend = open_backend(TrackerSettings(model=toy))
    assert backend.description == "cpu, 1 thread (not cuda: onnxruntime-gpu is not installed)"
    assert not backend.cuda_failed


@pytest.mark.skipif(CUDA in onnxruntime.get_available_providers(), reason="onnxruntime-gpu is here")
@pytest.mark.filterwarnings("ignore:Specified provider")
def test_cuda_that_is_listed_but_does_not_load_is_noticed(toy, monkeypatch):
    monkeypatch.setattr(onnxruntime, "get_available_providers", lambda: [CUDA])
    with pytest.raises(InputError, match="CUDA did not load"):
        open_backend(TrackerSettings(model=toy, device="cuda"))
    backend = open_backend(TrackerSettings(model=toy))
    assert (backend.device, backend.cuda_failed) == ("cpu", True)


def test_a_missing_runtime_names_the_interpreter(toy, monkeypatch):
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    with pytest.raises(InputError, match=f"{sys.executable} -m pip install"):
        open_backend(TrackerSettings(model=toy))


def edit_settings(**changes):
    def edit(folder):
        path = folder / "settings.json"
        path.write_text(json.dumps(json.loads(path.read_text()) | changes))

    return edit


def drop_state_output(folder):
    model = onnx.load(folder / "step.onnx")
    del model.graph.output[1]
    onnx.save(model, folder / "step.onnx")


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (shutil.rmtree, "no model at"),
        (lambda folder: (folder / "step.onnx").unlink(), "lacks step.onnx"),
        (lambda folder: (folder / "step.onnx").write_text("version 1"), "does not run"),
        (lambda folder: (folder / "settings.json").write_text("[1"), "damaged"),
        (drop_state_output, "no next_state_sum"),
        (edit_settings(format_version=3), "upgrade"),
        (edit_settings(decay_ms=0), "decay_ms"),
        (edit_settings(camera="other"), "camera"),
    ],
)
def test_a_damaged_model_folder_is_refused(toy, tmp_path, damage, message):
    damage(folder := shutil.copytree(toy, tmp_path / "model"))
    with pytest.raises(InputError, match=message):
        open_backend(TrackerSettings(model=folder))
