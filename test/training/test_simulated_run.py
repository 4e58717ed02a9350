"""`e3dpsm train` on motion files, with each recipe for simulated scenes."""

import copy
import re

import pytest
import torch
from made_up_motion import bvh_text

from e3dpsm_ros.cli.main import main
from e3dpsm_ros.model import load_model
from e3dpsm_ros.training.module import PoseModule

SMALL = {
    "schedule.steps": 8,
    "schedule.warmup_steps": 2,
    "schedule.batch_size": 2,
    "schedule.clip_frames": 2,
    "simulation.scene_clips": 2,
    "simulation.scenes_per_batch": 2,
    "simulation.buffer_batch_count": 3,
    "simulation.validation_batch_count": 1,
    "machine.accelerator": "cpu",
    "machine.cuda_graph": False,
    "machine.compile": False,
    "machine.workers": 0,
    "machine.validate_steps": 8,
}


@pytest.fixture(scope="module")
def motion(tmp_path_factory):
    directory = tmp_path_factory.mktemp("motion")
    for split in ("train", "val"):
        (directory / split).mkdir()
        (directory / split / "walk.bvh").write_text(bvh_text())
    return directory


@pytest.mark.parametrize(
    ("recipe", "options", "preset"),
    [
        ("lite_cpu", ["--start=lite"], "lite"),
        ("lite_cpu_frames", ["--set=schedule.clip_frames=1"], "lite"),
        ("lite_gpu", [], "lite"),
        ("base_gpu", ["--set=machine.precision=32-true"], "base"),  # a CPU may emulate bfloat16
    ],
)
def test_short_run_lowers_the_loss(tmp_path, motion, monkeypatch, capsys, recipe, options, preset):
    steps, modules, compute_losses = [], [], PoseModule.compute_losses

    def record_step(module, batch, state):
        if not modules:
            modules.extend([module, copy.deepcopy(module.network.state_dict())])
        terms, next_state = compute_losses(module, batch, state)
        steps.append((batch, state["pose"], next_state["pose"].detach()))
        return terms, next_state

    monkeypatch.setattr(PoseModule, "compute_losses", record_step)
    overrides = [f"--set={name}={value}" for name, value in SMALL.items()]
    arguments = ["train", f"--motion={motion}", f"--settings={recipe}", f"--output={tmp_path}"]
    assert main([*arguments, *overrides, *options]) == 0
    (module, initial_weights), exported = modules, load_model(tmp_path / "model")
    assert exported.settings.preset == preset

    @torch.no_grad()
    def measure_loss(weights):
        module.network.load_state_dict(weights | {"sigma.scale": initial_weights["sigma.scale"]})
        state = module.network.initial_state(2)
        return sum(sum(compute_losses(module, batch, state)[0].values()) for batch, *_ in steps)

    assert measure_loss(exported.state_dict()) < 0.98 * measure_loss(initial_weights)

    last_poses = {}
    for batch, poses, next_poses in steps:
        for row, stream in enumerate(batch["stream_index"].tolist()):
            expected = torch.zeros(16, 3) if batch["reset_mask"][row] else last_poses[stream]
            assert torch.equal(poses[row], expected)
            last_poses[stream] = next_poses[row]

    report = capsys.readouterr().out
    assert re.search(r"with events alone: [\d.]+ mm.*\n.*with IMU and height: [\d.]+ mm", report)
    assert "val_conditioned_mm" in report  # in the progress bar
