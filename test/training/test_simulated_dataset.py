"""The stream of simulated clips, and how it uses the buffered scenes."""

import itertools
from collections import Counter, defaultdict
from dataclasses import replace

import numpy as np
import pytest
import torch

from e3dpsm_ros.model import NetworkSettings, PoseNetwork
from e3dpsm_ros.simulation.reel import ReelPlan, make_reel
from e3dpsm_ros.training.carried_state import StateTable
from e3dpsm_ros.training.prefetch import prefetch_scene_batches
from e3dpsm_ros.training.scene_sampler import SceneSampler
from e3dpsm_ros.training.simulated_dataset import SimulatedClips

PLAN = ReelPlan((), "train", 2, 6, 40.0, coarse_share=1.0)
CLIPS = SimulatedClips(PLAN, 2, clip_frames=2, slot_count=5, reuse_count=4, worker_count=0)


def take_batches(count, first_step=0):
    return list(itertools.islice(CLIPS.iterate_batches(torch.device("cpu"), first_step), count))


@pytest.fixture(scope="module")
def batches():
    return take_batches(84)  # long enough for new scenes to evict old ones


def test_each_stream_continues_its_scene_to_the_end(batches):
    previous, clip_counts = {}, defaultdict(list)
    for batch, row in itertools.product(batches, range(2)):
        stream = int(batch["stream_index"][row])
        joints, height = batch["joints"][row], batch["conditioning"][row, 0, 6]
        if batch["reset_mask"][row]:
            clip_counts[stream].append(0)
        else:
            speed = (joints[0] - previous[stream][0]).norm(dim=-1).mean() / batch["dt"][row, 0]
            assert speed < 4
            assert height == previous[stream][1]
        clip_counts[stream][-1] += 1
        previous[stream] = joints[-1], height
    assert sorted(previous) == list(range(CLIPS.stream_count)) == list(range(8))
    assert {count for counts in clip_counts.values() for count in counts[1:-1]} == {3}


def test_consecutive_batches_come_from_different_streams_once_the_buffer_is_full(batches):
    assert len(torch.cat([batch["stream_index"] for batch in batches[-4:]]).unique()) == 8


def test_stream_is_seeded_and_has_new_scenes_after_a_resume(batches):
    (again,), (later,) = take_batches(1), take_batches(1, first_step=100)
    assert all(torch.equal(batches[0][name], again[name]) for name in again)
    assert again["surfaces"].shape == (2, 2, 2, 192, 256)
    distances = [batch["joints"][..., 0, :].norm(dim=-1).flatten() for batch in (again, later)]
    assert (distances[0][:, None] - distances[1]).abs().min() > 1e-5  # augmentation keeps these


def test_workers_generate_the_same_scenes_in_order_and_leave_no_file(tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    local, remote = (list(prefetch_scene_batches(PLAN, range(3), False, n)) for n in (0, 2))
    for expected, actual in zip(local, remote, strict=True):
        np.testing.assert_allclose(actual.joints, expected.joints, atol=1e-5)
    assert not list(tmp_path.glob("e3dpsm-*"))


def test_medium_resolution_replaces_the_full_one():
    plan = replace(PLAN, scenes=1, frames=1, coarse_share=0.5, medium_resolution_fraction=1)
    assert {make_reel(plan, index, False).lens.width for index in range(8)} == {256, 384}


@pytest.mark.parametrize(
    ("slot_count", "size", "reuse", "reserved_count"),
    [(64, 2, 2, 0), (32, 16, 4, 6), (48, 2, 16, 3)],
)
def test_every_scene_is_used_about_equally_and_never_just_before_eviction(
    slot_count, size, reuse, reserved_count
):
    sampler, rng = SceneSampler(slot_count, size, reuse, reserved_count), np.random.default_rng(0)
    batch_indices, use_counts = np.zeros(slot_count, int), Counter()
    for step in range(slot_count * size * reuse):
        while sampler.batch_count < slot_count // 16 + 4 * step // (size * reuse):
            slot = sampler.allocate_slot()
            batch_indices[slot] = sampler.batch_count - 1
        scenes = sampler.sample_scenes(rng, 4)
        assert len(set(scenes)) == 4
        ages = sampler.batch_count - batch_indices[scenes // size]
        assert ages.max() <= slot_count - reserved_count
        use_counts.update(batch_indices[scenes // size] * size + scenes % size)
    evicted = [use_counts[scene] for scene in range((sampler.batch_count - slot_count) * size)]
    assert reuse - 1 <= min(evicted) <= max(evicted) <= 1.5 * reuse


def test_state_table_continues_resets_or_keeps_only_the_memory():
    network = PoseNetwork(NetworkSettings())
    table = StateTable(network, 5)
    values = {
        name: (zeros.transpose(0, -1) + torch.arange(1, 4)).transpose(0, -1)
        for name, zeros in network.initial_state(3).items()
    }
    table.write_state({"stream_index": torch.tensor([4, 0, 2])}, values)
    batch = {
        "stream_index": torch.tensor([2, 4, 0]),
        "reset_mask": torch.tensor([False, True, True]),
        "stale_memory_mask": torch.tensor([False, False, True]),
    }
    for name, value in table.read_state(batch).items():
        expected = [3, 0, 0 if name in ("pose", "variance") else 2]
        assert value.flatten(1).mean(1).tolist() == expected
