"""Importing the authors' checkpoint."""

import argparse
import enum
import json
import random
import zipfile
from collections import OrderedDict, defaultdict, deque
from pathlib import Path

import numpy as np
import pytest
import torch
from model import golden
from torch.testing import assert_close

from e3dpsm_ros.cli.main import main
from e3dpsm_ros.errors import InputError
from e3dpsm_ros.model import load_checkpoint, load_model, torch_archive

HEAD = "event_3d_posenet.delta_head.weight"
VARIANCE = "event_3d_posenet.encoder_backbone.0.1.bn1.running_var"


class Config(dict):
    """Like the EasyDict of the authors' settings, it has both items and attributes."""

    def __init__(self, **fields):
        super().__init__(fields)
        self.__dict__.update(fields)


class Phase(enum.Enum):
    FIT = "fit"


class Touch:
    """Makes a file if it is ever really unpickled."""

    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return Path.touch, (self.path,)


@pytest.fixture(scope="module")
def weights():
    return golden.state_dict()


def lightning_extras():
    layer = torch.nn.Linear(2, 2)
    optimiser = torch.optim.Adam(layer.parameters())
    layer(torch.ones(2)).sum().backward()
    optimiser.step()
    settings = Config(
        MODEL=Config(SIZE=np.array([256, 192])), root=Path("data"), rate=np.float64(1)
    )
    return {
        "optimizer_states": [optimiser.state_dict()],
        "hyper_parameters": {"cfg": settings, "args": argparse.Namespace(layer=layer)},
        "callbacks": {Config: {Phase.FIT: torch.tensor(0.5)}, "seen": {1, 2}, "last": deque([1])},
        "loops": defaultdict(list, fit=[torch.device("cuda"), torch.float16, b"bytes", 1j]),
    }


def test_the_command_writes_a_model_that_gives_the_reference_poses(tmp_path, weights, capsys):
    extras = lightning_extras() | {"trap": Touch(tmp_path / "ran")}
    path = golden.write_checkpoint(tmp_path / "epoch=13.ckpt", weights, **extras)
    assert main(["import-checkpoint", str(path), "-o", str(tmp_path / "model")]) == 0
    assert str(tmp_path / "model") in capsys.readouterr().out
    assert not (tmp_path / "ran").exists()
    settings = json.loads((tmp_path / "model/settings.json").read_text())
    assert (settings["windows"], settings["decay_ms"]) == ("packets", 33)
    expected = golden.answers()["causal_last_fused"][:3] * golden.TO_OPTICAL
    poses = load_model(tmp_path / "model").run(golden.frames()[:3])
    np.testing.assert_allclose(poses, expected, atol=1e-4)


@pytest.mark.parametrize(("prefix", "protocol"), [("", 2), ("module.model._orig_mod.", 5)])
def test_other_ways_of_saving_give_the_same_network(tmp_path, paper, weights, prefix, protocol):
    saved = OrderedDict((prefix + key, value) for key, value in weights.items())
    saved._metadata = {"": {"version": 1}}
    # A parameter in double precision, which is a transposed view into a larger storage.
    padded = torch.cat([torch.ones(1, 3), weights[HEAD].T]).double()
    saved[prefix + HEAD] = torch.nn.Parameter(padded[1:].T)
    saved["criterion.joint_weights"] = torch.ones(16)
    content = {"state_dict": saved, **lightning_extras()} if prefix else saved
    torch.save(content, tmp_path / "a.pt", pickle_protocol=protocol)
    assert_close(
        load_checkpoint(tmp_path / "a.pt").state_dict(), paper.state_dict(), atol=0, rtol=0
    )


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({HEAD: None}, f"1 missing: {HEAD}"),
        ({HEAD: torch.ones(3, 192)}, f"1 misshapen: {HEAD} is (3, 192), not (3, 256)"),
        ({HEAD: None, VARIANCE: torch.ones(2)}, f"missing: {HEAD}; 1 misshapen: {VARIANCE}"),
        ({"event_3d_posenet.extra\n": torch.ones(1)}, r"1 unknown: 'event_3d_posenet.extra\n'"),
        ({HEAD: torch.full((3, 256), torch.nan)}, f"1 NaN or infinite: {HEAD}"),
        ({HEAD: torch.ones(3, 256, dtype=torch.int8)}, f"{HEAD} in"),
        ({VARIANCE: -torch.ones(32)}, f"1 negative: {VARIANCE}"),
        ({"kalman_filter.F": torch.ones(48, 48)}, "1 not the identity: kalman_filter.F"),
    ],
)
def test_keys_that_do_not_fit_are_named(tmp_path, weights, changes, message):
    changed = {key: value for key, value in (weights | changes).items() if value is not None}
    with pytest.raises(InputError) as error:
        load_checkpoint(golden.write_checkpoint(tmp_path / "a.ckpt", changed))
    assert message in str(error.value)


@pytest.mark.parametrize(
    ("write", "message"),
    [
        (lambda path: None, "No such file"),
        (lambda path: path.mkdir(), "directory"),
        (lambda path: path.touch(), "not a whole PyTorch checkpoint"),
        (lambda path: path.write_text("<html>404</html>"), "not a whole PyTorch checkpoint"),
        (lambda path: zipfile.ZipFile(path, "w").close(), "not a whole PyTorch checkpoint"),
        (lambda path: torch.save([1], path), "not a whole PyTorch checkpoint"),
        (lambda path: torch.save({"other.weight": torch.ones(1)}, path), "356 missing"),
    ],
)
def test_a_wrong_file_gives_one_line_and_no_folder(tmp_path, capsys, write, message):
    write(tmp_path / "a.ckpt")
    assert main(["import-checkpoint", str(tmp_path / "a.ckpt"), "-o", str(tmp_path / "out")]) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line
    assert not (tmp_path / "out").exists()


def test_an_entry_over_the_limit_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(torch_archive, "MAX_ENTRY_BYTES", 2**20)
    torch.save({"weight": torch.zeros(2**19)}, tmp_path / "a.pt")
    with pytest.raises(InputError, match="over the limit of 1 MB"):
        torch_archive.read_weights(tmp_path / "a.pt", dict)


def test_a_damaged_file_is_refused_or_read_right(tmp_path):
    path, weights = tmp_path / "a.pt", {"weight": torch.randn(64)}
    torch.save(weights, path)
    content, generator, refused = path.read_bytes(), random.Random(0), 0
    for _ in range(300):
        damaged = bytearray(content)
        damaged[generator.randrange(len(content))] ^= 1 << generator.randrange(8)
        path.write_bytes(damaged)
        try:
            assert_close(torch_archive.read_weights(path, dict), weights, atol=0, rtol=0)
        except InputError:
            refused += 1
    assert refused > 50
