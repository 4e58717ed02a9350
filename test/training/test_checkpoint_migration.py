"""Checkpoints that the release with format version 1 wrote are resumed."""

import json
import os
import subprocess
import sys

import pytest
import torch
from labelled_data import write_ee3d

from e3dpsm_ros.cli.main import main
from e3dpsm_ros.model import load_model
from e3dpsm_ros.model.migration import STEM_WEIGHT
from e3dpsm_ros.training.module import PoseModule

SMALL = [
    "schedule.steps=3",
    "schedule.batch_size=1",
    "schedule.clip_frames=2",
    "schedule.warmup_steps=0",
    "recorded.simulated_share=0",
    "machine.accelerator=cpu",
    "machine.workers=0",
]
# The settings of both releases, and those that only the old one has.
CASES = {
    "gate": ([], []),
    "no_gate": (["schedule.optimizer=adam"], ["network.gate=false"]),
    "flow": ([], ["network.flow=true"]),
    "paper": (["network.preset=paper", "schedule.optimizer=adam"], []),
}
# Runs one step of each command, and saves the optimiser's state by the parameters' names.
OLD_RELEASE_SCRIPT = """
import json, sys, torch
from e3dpsm_ros.cli.main import main
from e3dpsm_ros.training.module import PoseModule

def save_moments(module):
    state = module.trainer.optimizers[0].state
    moments = {name: state[value] for name, value in module.network.named_parameters()}
    torch.save(moments, arguments[2] + "/moments.pt")

PoseModule.on_train_end = save_moments
for arguments in json.loads(sys.argv[1]):
    assert main(arguments) == 0
"""


def build_arguments(root, case, extra_settings=()):
    overrides = [f"--set={setting}" for setting in (*SMALL, *CASES[case][0], *extra_settings)]
    return ["train", "-o", str(root / case), "--data", str(root / "walk"), *overrides]


@pytest.fixture(scope="module")
def old_runs(tmp_path_factory, release_1):
    root = tmp_path_factory.mktemp("old_runs")
    write_ee3d(root / "walk", 8, per_ms=1000)
    commands = [[*build_arguments(root, case, CASES[case][1]), "--minutes=1e-6"] for case in CASES]
    result = subprocess.run(
        [sys.executable, "-c", OLD_RELEASE_SCRIPT, json.dumps(commands)],
        cwd=release_1,
        env=os.environ | {"PYTHONPATH": str(release_1), "OMP_NUM_THREADS": "1"},
        capture_output=True,
        text=True,
    )
    assert result.returncode == 0, result.stderr
    return root


def assert_starts_with(actual, expected, name):
    """The stem has gained input channels."""
    if name == STEM_WEIGHT and actual.ndim:
        actual = actual[:, : expected.shape[1]]
    assert torch.equal(actual, expected), name


@pytest.mark.parametrize("case", CASES)
def test_old_checkpoint_resumes_with_its_weights_and_moments(old_runs, case, monkeypatch, caplog):
    path = old_runs / case / "last.ckpt"
    old, moments = (torch.load(p, weights_only=True) for p in (path, path.with_name("moments.pt")))
    assert (old["e3dpsm"]["format_version"], old["global_step"]) == (1, 1)
    compared_names, on_train_start = set(), PoseModule.on_train_start

    def compare_with_old_run(module):
        state, averages = module.trainer.optimizers[0].state, module.average.state_dict()
        for name, parameter in module.network.named_parameters():
            assert state[parameter].keys() == moments.get(name, {}).keys(), name
            for key, expected in moments.get(name, {}).items():
                assert_starts_with(state[parameter][key], expected, name)
                assert_starts_with(parameter, old["state_dict"][f"network.{name}"], name)
                assert torch.equal(averages[name], parameter)
                compared_names.add(name)
        on_train_start(module)

    monkeypatch.setattr(PoseModule, "on_train_start", compare_with_old_run)
    runs_to_the_end = case == "flow"  # exporting takes longer than the rest
    options = [] if runs_to_the_end else ["--minutes=1e-6"]
    assert main([*build_arguments(old_runs, case), *options]) == 0
    expected_names = {name for name in moments if moments[name] and not name.startswith("motion.")}
    assert compared_names == expected_names > {"direct.bias"}
    assert ("optical-flow head" in caplog.text) == (case == "flow")

    new = torch.load(path, weights_only=True)
    assert (new["e3dpsm"]["format_version"], new["global_step"]) == (2, 2 + runs_to_the_end)
    if case != "paper":
        assert new["state_dict"][f"network.{STEM_WEIGHT}"][:, 32:].any()
        assert (new["state_dict"]["network.view.gate_offset"] > 0) == (case != "no_gate")
    if runs_to_the_end:
        assert load_model(old_runs / case / "model").settings.preset == "lite"


def test_checkpoint_of_a_later_release_is_rejected(tmp_path, capsys):
    write_ee3d(tmp_path / "walk", 8)
    (tmp_path / "gate").mkdir()
    torch.save({"e3dpsm": {"format_version": 3}}, tmp_path / "gate/last.ckpt")
    assert main(build_arguments(tmp_path, "gate")) == 1
    assert "has format_version 3" in capsys.readouterr().err
