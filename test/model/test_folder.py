"""Model folders, and the ONNX step in them."""

import json
import shutil
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
import safetensors.torch
import torch
from model import golden
from model.inputs import sample_conditioning
from numpy.testing import assert_allclose

import e3dpsm_ros
from e3dpsm_ros.errors import InputError
from e3dpsm_ros.model import NetworkSettings, PoseNetwork, load_model, save_model
from e3dpsm_ros.tracking.model_folder import find_model

# Those that ONNX Runtime has CUDA kernels for. One node on the CPU would rule out a CUDA graph.
CUDA_OPERATORS = """
    Abs Add BatchNormalization Cast Clip Concat Conv Cos Div Erf Exp Flatten Floor
    Gather GatherElements Gemm Greater GridSample Identity InstanceNormalization LayerNormalization
    Log MatMul Mul Pad ReduceMean ReduceSum Relu Reshape Resize Sigmoid Sin Slice Softmax Softplus
    Split Sqrt Squeeze Sub Tanh Transpose Unsqueeze Where
"""


def assert_onnx_agrees(folder, frames=4, conditioned=True):
    """Stream the folder's graph from zeros, and compare it with one clip of its weights."""
    surfaces = np.resize(golden.frames(), (frames, 2, 192, 256))
    dt = np.linspace(0.005, 0.04, frames, dtype=np.float32)
    network, conditioning = load_model(folder), conditioned * sample_conditioning(frames)
    with torch.no_grad():
        clip, _ = network(
            torch.tensor(surfaces[None]),
            torch.tensor(dt[None]),
            network.initial_state(),
            conditioning=torch.tensor(conditioning[None]),
        )
    expected = {"joints": clip.fused[0]}
    if clip.sigma is not None:
        expected |= {"sigma": clip.sigma[0], "view": clip.view[0].softmax(-1)}
        expected["joint_motion"] = clip.joint_motion[0].sigmoid()

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    step = onnxruntime.InferenceSession(folder / "step.onnx", options, ["CPUExecutionProvider"])
    inputs = {value.name: np.zeros(value.shape, np.float32) for value in step.get_inputs()}
    names = [value.name for value in step.get_outputs()]
    for t in range(frames):
        inputs |= {"surface": surfaces[t : t + 1], "dt": dt[t : t + 1]}
        if network.conditioning:
            inputs |= {"conditioning": conditioning[t], "gate_override": np.zeros(16, np.float32)}
        outputs = dict(zip(names, step.run(None, inputs), strict=True))
        inputs = {name: outputs.pop(f"next_{name}") for name in inputs if name.startswith("state_")}
        assert outputs.keys() == expected.keys()
        for name, value in outputs.items():
            assert_allclose(value, expected[name][t], atol=1e-4)


@pytest.mark.parametrize("conditioned", [False, True])
def test_the_onnx_step_equals_the_network(folder, conditioned):
    assert_onnx_agrees(folder, conditioned=conditioned)


@pytest.mark.parametrize("name", ["lite", "base"])
@pytest.mark.parametrize("conditioned", [False, True])
def test_the_shipped_weights_and_graph_agree(name, conditioned):
    assert_onnx_agrees(find_model(name), frames=20, conditioned=conditioned)


@pytest.mark.parametrize("model", ["lite", "base"])
def test_shipped_parameters_are_stored_as_float16(model):
    stored = safetensors.torch.load_file(find_model(model) / "weights.safetensors")
    assert {stored[name].dtype for name, _ in load_model(model).named_parameters()} == {
        torch.float16
    }


def test_an_ablated_network_exports(tmp_path):
    settings = NetworkSettings(fusion="deltas", s5=False, deformable=False)
    save_model(PoseNetwork(settings), tmp_path / "model")
    assert load_model(tmp_path / "model").settings == settings
    assert_onnx_agrees(tmp_path / "model")


def test_the_graph_suits_cuda_and_old_runtimes(folder):
    model = onnx.load(folder / "step.onnx")
    onnx.checker.check_model(model)
    assert [(entry.domain, entry.version) for entry in model.opset_import] == [("", 17)]
    assert model.ir_version <= 8
    assert {node.op_type for node in model.graph.node} <= set(CUDA_OPERATORS.split())
    for value in (*model.graph.input, *model.graph.output):
        assert value.type.tensor_type.elem_type == onnx.TensorProto.FLOAT
        assert all(axis.dim_value > 0 for axis in value.type.tensor_type.shape.dim), value.name


def test_a_folder_tells_nothing_of_the_machine(folder):
    places = [folder.parent, Path(e3dpsm_ros.__file__).parent, Path(torch.__file__).parent]
    for path in folder.iterdir():
        content = path.read_bytes()
        assert not any(bytes(place) in content for place in places)


def test_loading_gives_back_what_was_saved(network, folder):
    loaded = load_model(folder)
    assert loaded.settings == network.settings
    torch.testing.assert_close(loaded.state_dict(), network.state_dict(), atol=0, rtol=0)
    assert (folder / "README.md").read_text() == "# A card\n"


@torch.no_grad()
def test_the_same_weights_can_be_fused_another_way():
    surfaces, network = golden.frames(), load_model()
    clip, _ = network(
        torch.tensor(surfaces[None]), torch.full((1, 8), 0.02), network.initial_state()
    )
    assert_allclose(load_model(fusion="direct").run(surfaces), clip.direct[0], atol=1e-6)


def test_weights_that_diverged_are_not_saved(tmp_path):
    network = PoseNetwork(NetworkSettings())
    network.state_dict()["direct.bias"][3] = torch.nan
    with pytest.raises(InputError, match=r"NaN or infinity in direct\.bias"):
        save_model(network, tmp_path / "model")
    assert not any(tmp_path.iterdir())


@pytest.mark.parametrize(("target", "message"), [(".", "not empty"), ("notes", "is a file")])
def test_saving_never_replaces_anything(lite, tmp_path, target, message):
    (tmp_path / "notes").write_text("mine")
    with pytest.raises(InputError, match=message):
        save_model(lite, tmp_path / target)
    assert (tmp_path / "notes").read_text() == "mine"


@pytest.mark.parametrize(
    ("network_fields", "keep_bytes", "message"),
    [
        ({}, 1000, "cannot be read"),
        ({"s5": False}, None, "does not fit"),
        ({"colour": "red"}, None, "unknown settings"),
        ({"preset": "huge"}, None, "preset is 'huge'"),
    ],
)
def test_a_damaged_folder_is_explained(tmp_path, network_fields, keep_bytes, message):
    folder = Path(shutil.copytree(find_model("lite"), tmp_path / "model"))
    settings = json.loads((folder / "settings.json").read_text())
    settings["network"] |= network_fields
    (folder / "settings.json").write_text(json.dumps(settings))
    weights = folder / "weights.safetensors"
    weights.write_bytes(weights.read_bytes()[:keep_bytes])
    with pytest.raises(InputError, match=message):
        load_model(folder)
