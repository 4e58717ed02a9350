"""`e3dpsm train` on labelled recordings: fine-tuning, several processes, and resuming."""

import json
import os
import re
import shutil
import signal
import subprocess
import sys
import time

import pytest
import safetensors.torch
import torch
from labelled_data import write_ee3d, write_own_data

from e3dpsm_ros.cli.main import main
from e3dpsm_ros.datasets import write_splits
from e3dpsm_ros.model import NetworkSettings, PoseNetwork, save_model

SMALL = {
    "schedule.steps": 2,
    "schedule.batch_size": 2,
    "schedule.clip_frames": 3,
    "schedule.warmup_steps": 0,
    "recorded.run_clips": 2,
    "recorded.simulated_share": 0,
    "recorded.validation_frames": 12,
    "machine.accelerator": "cpu",
    "machine.workers": 0,
}
ENVIRONMENT = os.environ | {"OMP_NUM_THREADS": "1", "GLOO_SOCKET_IFNAME": "lo"}


def command(output, data, *options, **changes):
    settings = SMALL | {name.replace("__", "."): value for name, value in changes.items()}
    overrides = [f"--set={name}={value}" for name, value in settings.items()]
    return ["train", "-o", str(output), "--data", str(data), *map(str, options), *overrides]


def separately(arguments):
    return [sys.executable, "-m", "e3dpsm_ros.cli.main", *arguments]


def weights(model):
    return safetensors.torch.load_file(model / "weights.safetensors")


def distance(first, second):
    return (
        sum((first[name] - second[name]).square().sum() for name in first if "batches" not in name)
        ** 0.5
    )


def checkpoint(run):
    return torch.load(run / "last.ckpt", weights_only=True)


@pytest.fixture(scope="module", autouse=True)
def one_thread():
    """As in ENVIRONMENT. Other thread counts round differently, and training amplifies that."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    yield
    torch.set_num_threads(threads)


@pytest.fixture(scope="module")
def data_set(tmp_path_factory):
    root = tmp_path_factory.mktemp("ee3d")
    for name, frames in (("a", 12), ("b", 9), ("c", 8), ("d", 8)):
        write_ee3d(root / name, frames, missing=[4], per_ms=500)
    write_splits(root, {"train": ["a", "b"], "val": ["c"], "test": ["d"]})
    return root


@pytest.fixture(scope="module")
def start(tmp_path_factory):
    torch.manual_seed(1)
    folder = tmp_path_factory.mktemp("start")
    save_model(PoseNetwork(NetworkSettings(fusion="fixed")), folder)
    return folder


@pytest.fixture(scope="module")
def finished(tmp_path_factory, data_set):
    run = tmp_path_factory.mktemp("run")
    assert main(command(run, data_set)) == 0
    return run


def test_a_model_trained_on_an_ee3d_layout_scores_and_tracks(tmp_path, data_set, finished):
    model = ["--model", str(finished / "model")]
    assert main(["evaluate", str(data_set), *model, "-o", str(tmp_path / "report")]) == 0
    results = json.loads((tmp_path / "report/results.json").read_text())
    assert list(results["recordings"]) == [str(data_set / "d")]
    assert main(["track", str(data_set / "d"), *model, "-o", str(tmp_path / "poses.npz")]) == 0
    assert {file.name[0] for file in (finished / "cache").glob("*.h5")} == {"a", "b", "c"}
    assert list((finished / "tensorboard").glob("events.out.tfevents.*"))


def test_fine_tuning_on_one_recording_learns_and_calibrates_sigma(tmp_path, start):
    data = write_own_data(tmp_path, frames=30)
    changes = {"schedule__steps": 12, "schedule__learning_rate": 3e-3}
    assert main(command(tmp_path / "run", data, "--start", start, **changes)) == 0
    scores = []
    for model in (start, tmp_path / "run/model"):
        report = tmp_path / f"report{len(scores)}"
        assert main(["evaluate", str(data), "--model", str(model), "-o", str(report)]) == 0
        scores.append(json.loads((report / "results.json").read_text()))
    assert scores[1]["overall"]["mpjpe_mm"] < scores[0]["overall"]["mpjpe_mm"]
    assert "mm, down from the" in (tmp_path / "run/model/README.md").read_text()
    assert (weights(tmp_path / "run/model")["sigma.scale"] != 1).all()
    saved = checkpoint(tmp_path / "run")["e3dpsm"]
    assert saved["network"]["fusion"] == "fixed"  # from the model that it started from
    assert saved["schedule"]["weight_decay"] == 0  # from the fine_tune recipe


def test_a_run_that_harms_its_start_says_so(tmp_path, start, capsys):
    data = write_own_data(tmp_path, frames=30)
    assert main(command(tmp_path / "run", data, "--start", start, schedule__learning_rate=1)) == 0
    assert "mm, UP from the" in capsys.readouterr().out


def test_printed_validation_errors_are_those_of_evaluate(tmp_path, data_set, capsys):
    assert main(command(tmp_path, data_set, "--start", "lite")) == 0
    printed = re.search(r"([\d.]+) mm, \w+ from the ([\d.]+) mm", capsys.readouterr().out)
    for index, model in enumerate((tmp_path / "model", "lite"), 1):
        report = tmp_path / f"report{index}"
        options = ["--split", "val", "--model", str(model), "-o", str(report)]
        assert main(["evaluate", str(data_set), *options]) == 0
        expected = json.loads((report / "results.json").read_text())["overall"]["mpjpe_mm"]
        assert printed[index] == f"{expected:.1f}"


def test_a_new_run_closes_an_open_gate_and_drops_the_sigma_scale(tmp_path, data_set, start):
    shutil.copytree(start, earlier := tmp_path / "earlier")
    changes = {"view.gate_offset": torch.tensor(-1e4), "sigma.scale": torch.full((16, 3), 3.0)}
    safetensors.torch.save_file(weights(start) | changes, earlier / "weights.safetensors")
    assert main(command(tmp_path / "run", data_set, "--start", earlier, "--minutes", 1e-6)) == 0
    saved = checkpoint(tmp_path / "run")["state_dict"]
    for name in changes:
        assert saved[f"average.{name}"].equal(weights(start)[name].float())


def test_the_model_gets_the_moving_average_of_the_weights(finished):
    saved, exported = checkpoint(finished)["state_dict"], weights(finished / "model")
    for name in ("direct.bias", "encoder.stem.0.0.weight", "encoder.stem.0.1.running_mean"):
        assert torch.equal(exported[name], saved[f"average.{name}"])
        assert not torch.equal(exported[name], saved[f"network.{name}"])


def test_the_average_continues_at_its_rate_after_a_resume(tmp_path, data_set, finished):
    before = checkpoint(finished)
    torch.save(before, tmp_path / "last.ckpt")
    options = "--cache", finished / "cache", "--minutes", 1e-6
    changes = {"schedule__steps": 100, "schedule__average_rate": 0.9}
    assert main(command(tmp_path, data_set, *options, **changes)) == 0
    after = checkpoint(tmp_path)["state_dict"]
    expected = before["state_dict"]["average.direct.weight"].lerp(
        after["network.direct.weight"], 0.9
    )
    torch.testing.assert_close(after["average.direct.weight"], expected, rtol=0, atol=1e-8)


def test_two_processes_train_as_one_with_the_doubled_batch(tmp_path, data_set, start):
    same = {"schedule__steps": 3, "schedule__freeze_batch_norm": True}
    one = command(tmp_path / "one", data_set, "--start", start, **same, schedule__batch_size=4)
    two = command(tmp_path / "two", data_set, "--start", start, **same, machine__devices=2)
    assert main(one) == 0
    done = subprocess.run(separately(two), env=ENVIRONMENT, capture_output=True, timeout=600)
    assert done.returncode == 0, done.stderr.decode()
    assert done.stdout.count(b"wrote ") == 1
    ends = [checkpoint(tmp_path / name)["state_dict"] for name in ("one", "two")]
    moved = distance({f"network.{name}": w for name, w in weights(start).items()}, ends[0])
    assert distance(*ends) < 0.002 * moved


def test_a_run_killed_within_an_epoch_ends_with_the_same_weights(tmp_path, data_set):
    # The carried state is not saved, so equal weights need clips that each start afresh.
    same = {"schedule__decay_share": 0, "machine__checkpoint_steps": 2, "recorded__run_clips": 1}
    endless = command(tmp_path / "killed", data_set, **same, recorded__epochs=1000)
    with subprocess.Popen(separately(endless), env=ENVIRONMENT, stdout=subprocess.DEVNULL) as run:
        while not (tmp_path / "killed/last.ckpt").exists() and run.poll() is None:
            time.sleep(0.005)
        run.kill()
    assert run.returncode == -signal.SIGKILL
    saved = checkpoint(tmp_path / "killed")
    same["schedule__steps"] = saved["global_step"] + 3
    for name in ("killed", "whole"):
        assert main(command(tmp_path / name, data_set, **same)) == 0
    ends = [checkpoint(tmp_path / name)["state_dict"] for name in ("killed", "whole")]
    assert distance(*ends) < 0.002 * distance(saved["state_dict"], ends[1])


def test_a_resumed_run_takes_a_new_learning_rate(tmp_path, data_set, capsys):
    constant = {"schedule__steps": 100, "schedule__decay_share": 0}
    for rate in (1e-3, 1e-5):
        arguments = command(tmp_path, data_set, "--minutes", 1e-6, **constant)
        assert main([*arguments, f"--set=schedule.learning_rate={rate}"]) == 0
        (optimizer,) = checkpoint(tmp_path)["optimizer_states"]
        for group in optimizer["param_groups"]:
            assert group["lr"] == pytest.approx(rate * group["rate_scale"])
    assert "run the same command" in capsys.readouterr().out
    assert checkpoint(tmp_path)["global_step"] == 2


def refusal(capsys, arguments):
    assert main(arguments) == 1
    return capsys.readouterr().err.splitlines()[-1]


def test_a_run_is_not_resumed_on_other_data(data_set, finished, capsys):
    before = weights(finished / "model")
    assert "choose another output" in refusal(capsys, command(finished, data_set / "a"))
    assert distance(before, weights(finished / "model")) == 0


def test_a_run_is_not_resumed_with_another_optimizer(data_set, finished, capsys):
    arguments = command(finished, data_set, schedule__optimizer="adam")
    assert "uses the optimizer muon, not adam" in refusal(capsys, arguments)


def test_a_lens_that_the_tracker_rejects_is_rejected(tmp_path, data_set, capsys):
    lens = {"image_width": 640, "image_height": 480, "distortion_model": "equidistant"}
    lens["camera_matrix"] = {"data": [400, 0, 320, 0, 400, 240, 0, 0, 1]}
    lens["distortion_coefficients"] = {"data": [0, 0, 0, 0]}
    (tmp_path / "narrow.yaml").write_text(json.dumps(lens))
    arguments = command(tmp_path / "run", data_set, "--calibration", tmp_path / "narrow.yaml")
    assert "fit a wider lens" in refusal(capsys, arguments)
    assert not (tmp_path / "run/last.ckpt").exists()


@pytest.mark.parametrize(
    "option", ["--calibration=ee3d", "--orientation=up", "--no-mirrored", "--cache=frames"]
)
def test_options_for_recordings_are_rejected_without_data(tmp_path, capsys, option):
    arguments = ["train", "--motion", str(tmp_path), "-o", str(tmp_path / "run"), option]
    assert "applies only to the recordings of --data" in refusal(capsys, arguments)


def test_motion_is_rejected_when_no_row_is_simulated(tmp_path, data_set, capsys):
    (tmp_path / "train").mkdir()
    arguments = command(tmp_path / "run", data_set, "--motion", tmp_path)
    assert "--motion has no effect" in refusal(capsys, arguments)


def test_nothing_that_is_not_this_runs_is_replaced(tmp_path, data_set, capsys):
    (tmp_path / "model").mkdir()
    assert "model would be replaced" in refusal(capsys, command(tmp_path, data_set))
    (tmp_path / "last.ckpt").write_bytes(b"PK\x03\x04 cut short")
    assert "last.ckpt is damaged" in refusal(capsys, command(tmp_path, data_set))


def test_a_start_of_another_preset_is_refused(tmp_path, data_set, start, capsys):
    arguments = command(tmp_path, data_set, "--start", start, "--settings", "paper_ee3d_w")
    assert "start from such a model" in refusal(capsys, arguments)
