"""What a run on recordings is fed, and the settings of the paper's recipes."""

from itertools import islice
from types import SimpleNamespace

import pytest
import torch
from labelled_data import write_bag, write_ee3d

from e3dpsm_ros.datasets import write_splits
from e3dpsm_ros.errors import InputError
from e3dpsm_ros.simulation.scene import ABSENT
from e3dpsm_ros.training.data import RecordedData
from e3dpsm_ros.training.losses import LossWeights
from e3dpsm_ros.training.settings import load_settings


def first_batches(data, count):
    strategy = SimpleNamespace(root_device=torch.device("cpu"))
    data.trainer = SimpleNamespace(global_step=0, global_rank=0, world_size=1, strategy=strategy)
    return list(islice(data.train_dataloader(), count))


def poses(batches):
    return {tuple(pose) for b in batches for pose in b["joints"][b["labelled"]][:, 0].tolist()}


def test_the_end_of_a_single_recording_is_held_out(tmp_path):
    overrides = ["schedule.clip_frames=3", "recorded.simulated_share=0", "machine.workers=1"]
    path = write_bag(tmp_path / "walk", frames=21)
    data = RecordedData([path], load_settings(None, overrides), tmp_path / "cache")
    trained, held_out = poses(first_batches(data, 30)), poses(data.val_dataloader())
    assert (len(trained), len(held_out)) == (35, 6)
    assert not trained & held_out


def test_fine_tuning_mixes_in_scenes_with_no_wearer_and_needs_no_motion_files(tmp_path):
    overrides = ["schedule.clip_frames=2", "schedule.batch_size=4", "machine.workers=0"]
    overrides += ["simulation.scenes_per_batch=6", "simulation.buffer_batch_count=1"]
    overrides += ["recorded.simulated_share=0.5", "recorded.upside_down_share=0"]
    path = write_bag(tmp_path / "walk", frames=10)
    data = RecordedData([path], load_settings("fine_tune", overrides), tmp_path / "cache")
    batches = first_batches(data, 40)
    labelled, view = (torch.cat([b[name] for b in batches], 1) for name in ("labelled", "view"))
    assert labelled[:2].all()
    assert (view[2:] == ABSENT).any()
    assert not (labelled & (view == ABSENT)).any()
    conditioning, motion, streams = (
        torch.stack([batch[name] for batch in batches], 1)
        for name in ("conditioning", "joint_motion", "stream_index")
    )
    assert not conditioning[:2].any()
    assert conditioning[2:].any()
    assert (motion[:2] < 0).all()
    assert streams[:2].unique().tolist() == [0, 1]
    assert streams[2:].unique().tolist() == list(range(2, data.stream_count))


def test_the_papers_recipes_train_as_the_authors_do(tmp_path):
    for name, frames in (("a", 14), ("b", 6)):
        write_ee3d(tmp_path / name, frames, per_ms=1000)  # packets of three blocks: 24 ms
    write_splits(tmp_path, {"train": ["a"], "val": ["b"]})
    first, second = map(load_settings, ("paper_ee3d_r", "paper_ee3d_w"))
    for settings, epochs, rate in ((first, 15, 1e-3), (second, 10, 1e-4)):
        schedule = settings.schedule
        assert (settings.recorded.epochs, schedule.learning_rate) == (epochs, rate)
        assert (schedule.batch_size * settings.machine.devices, schedule.clip_frames) == (32, 40)
        assert {schedule.rate_share(step) for step in range(schedule.steps)} == {1}
        assert settings.paper_losses == LossWeights()

    short = load_settings("paper_ee3d_r", ["schedule.clip_frames=4", "machine.workers=0"])
    data = RecordedData([tmp_path], short, tmp_path / "cache")
    assert data.settings.schedule.steps == 4  # 15 epochs of 8 clips in 11 packets, 32 at a time
    for batch in first_batches(data, 2):
        assert batch["reset_mask"].all()
        assert batch["labelled"].all()
        assert batch["dt"].numpy() == pytest.approx(0.024, abs=0.001)


def test_validation_carries_the_state_beyond_a_training_run(tmp_path):
    write_splits(tmp_path, {"train": ["walk"], "val": [write_bag(tmp_path / "walk", 20).name]})
    overrides = ["schedule.clip_frames=3", "recorded.run_clips=2", "machine.workers=0"]
    data = RecordedData([tmp_path], load_settings(None, overrides), tmp_path / "cache")
    resets = [batch["reset_mask"].tolist() for batch in data.val_dataloader()]
    assert resets == [[True]] + [[False]] * 12


def test_a_data_set_needs_a_validation_split(tmp_path):
    write_splits(tmp_path, {"train": [write_bag(tmp_path / "walk", frames=3).name]})
    with pytest.raises(InputError, match=r"no .*val\.txt"):
        RecordedData([tmp_path], load_settings(), tmp_path / "cache")
