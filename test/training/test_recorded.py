"""Prepared recordings, and the clips that are drawn from them."""

import os
import tracemalloc
from dataclasses import replace

import numpy as np
import pytest
import torch
from labelled_data import PERIOD_NS, STANDING, events_between, pose_at, write_bag, write_own_data
from toy_models import write_toy_model

from e3dpsm_ros.camera import EE3D
from e3dpsm_ros.datasets import LabelledBagWriter, open_labelled
from e3dpsm_ros.errors import InputError
from e3dpsm_ros.tracking import Tracker, TrackerSettings
from e3dpsm_ros.training.prepared import Cutting, prepare
from e3dpsm_ros.training.recorded import HeldOutClips, RecordedClips, shuffled

CUTTING = Cutting("rate", 40.0, TrackerSettings(rate_hz=50))


def write_numbered(path, frames):
    """A bag in which the head's x is the label's number, so that a clip says where it is from."""
    with LabelledBagWriter(path, EE3D.size, EE3D.camera_info()) as writer:
        for frame in frames:
            t_ns = frame * PERIOD_NS
            writer.write_events(events_between(t_ns - PERIOD_NS, t_ns, per_ms=5))
            writer.write_truth(t_ns, STANDING + np.array([frame, 0, 0]))
    return path


def numbers(batch):
    return batch["joints"][:, :, 0, 0].round().int().numpy()


def everything(stretch):
    surfaces = np.empty((stretch.frames, 2, 192, 256), np.uint8)
    return surfaces, stretch.read(0, 1, surfaces)


@pytest.fixture(scope="module")
def stretches(tmp_path_factory):
    """Frames 1-29 and 101-112, and a clock that leaps between 201-209 and 501-509."""
    folder = tmp_path_factory.mktemp("data")
    frames = [range(1, 31), range(101, 114), [*range(201, 211), *range(501, 511)]]
    paths = [write_numbered(folder / f"bag{index}", some) for index, some in enumerate(frames)]
    return prepare(paths, CUTTING, folder / "cache")


@pytest.mark.parametrize("windows", ["rate", "packets"])
def test_frames_are_those_that_the_tracker_sees(tmp_path, windows):
    path = write_bag(tmp_path / "walk", frames=12, missing=[5], per_ms=500)
    (stretch,) = prepare([path], replace(CUTTING, windows=windows), tmp_path / "cache")
    surfaces, steps = everything(stretch)
    labelled, model = open_labelled(path), write_toy_model(tmp_path / "toy", windows=windows)
    tracker = Tracker.for_recording(labelled.recording, model=model, rate_hz=50)
    seen = [
        (pose.t_ns, np.rint(255 * tracker.surface))
        for batch in labelled.recording
        for pose in tracker.steps(batch)
    ]
    t_ns = np.array([t for t, _ in seen])
    np.testing.assert_array_equal(surfaces, [surface for _, surface in seen])
    np.testing.assert_allclose(steps["dt"][1:], np.diff(t_ns) / 1e9, rtol=1e-6)
    known = steps["labelled"]
    np.testing.assert_array_equal(known, np.abs(t_ns - 5 * PERIOD_NS) >= PERIOD_NS)
    np.testing.assert_allclose(steps["joints"][known], pose_at(t_ns[known]), atol=2e-4)


def test_labels_turn_with_the_image_of_a_sideways_camera(tmp_path):
    path = write_own_data(tmp_path, frames=10, orientation="right")
    (stretch,) = prepare([path], CUTTING, tmp_path / "cache")
    surfaces, steps = everything(stretch)
    x, y = (0.4 * EE3D.project(steps["joints"][-1])).astype(int).T
    lit = [
        surfaces[-1, :, v - 2 : v + 3, u - 2 : u + 3].any(0).mean()
        for u, v in zip(x, y, strict=True)
    ]
    assert min(lit) > 0.5


def test_the_view_is_known_only_where_labels_and_events_agree(tmp_path):
    with LabelledBagWriter(tmp_path / "bag", EE3D.size, EE3D.camera_info()) as writer:
        for frame in range(80):
            t_ns, busy, moving = frame * PERIOD_NS, frame // 20 in (0, 1), frame // 20 in (1, 2)
            writer.write_events(events_between(t_ns, t_ns + PERIOD_NS, 300 if busy else 1))
            writer.write_truth(t_ns, pose_at(t_ns) if moving else STANDING)
    (stretch,) = prepare([tmp_path / "bag"], CUTTING, tmp_path / "cache")
    assert everything(stretch)[1]["view"][[15, 35, 55, 75]].tolist() == [-1, 0, -1, 1]


def test_a_recording_is_prepared_again_only_when_something_has_changed(tmp_path):
    path, cache = write_own_data(tmp_path, frames=5), tmp_path / "cache"
    (first,) = prepare([path], CUTTING, cache)
    written = first.file.stat().st_mtime_ns
    assert prepare([path], CUTTING, cache) == [first]
    assert first.file.stat().st_mtime_ns == written
    files = {first.file, prepare([path], replace(CUTTING, decay_ms=33.0), cache)[0].file}
    for name in ("walk.csv", "walk.txt", "walk.yaml"):
        os.utime(tmp_path / name, ns=(0, 0))
        files.add(prepare([path], CUTTING, cache)[0].file)
    assert len(files) == 5


def test_a_damaged_cache_is_named(tmp_path):
    path = write_bag(tmp_path / "walk", frames=5)
    (stretch,) = prepare([path], CUTTING, tmp_path / "cache")
    data = bytearray(stretch.file.read_bytes())
    data[data.index(b"\x28\xb5\x2f\xfd") + 200] ^= 1  # inside the first frame
    stretch.file.write_bytes(data)
    with pytest.raises(InputError, match="damaged; delete it"):
        everything(stretch)
    stretch.file.write_bytes(data[:100])
    with pytest.raises(InputError, match="damaged; delete it"):
        prepare([path], CUTTING, tmp_path / "cache")


@pytest.mark.parametrize("count", [1, 2, 3, 16, 17, 100])
def test_shuffling_is_a_permutation(count):
    assert sorted(shuffled(index, count, 7) for index in range(count)) == list(range(count))


def test_an_epoch_holds_every_clip_once_and_none_spans_a_break(stretches):
    clips = RecordedClips(stretches, batch_size=1, clip_frames=8)
    epochs = np.concatenate([numbers(clips[step]) for step in range(2 * clips.starts)])
    assert (np.diff(epochs) == 1).all()
    first, second = epochs[:, 0].reshape(2, -1).tolist()
    expected = [*range(1, 23), *range(101, 106), 201, 202, 501, 502]
    assert sorted(first) == sorted(second) == expected
    assert first not in (second, expected)


def test_a_row_is_fresh_unless_it_goes_on_where_it_stopped(stretches):
    clips = RecordedClips(stretches, batch_size=4, clip_frames=4, run_clips=3, max_stride=3)
    batches = [clips[step] for step in range(20)]
    assert batches[0]["reset_mask"].all()
    frames, fresh = (
        np.stack(list(map(numbers, batches))),
        np.stack([b["reset_mask"] for b in batches]),
    )
    strides = frames[..., 1] - frames[..., 0]
    carried = ~fresh[1:]
    assert carried.mean() > 0.25
    assert ((frames[1:, :, 0] - frames[:-1, :, -1]) == strides[1:])[carried].all()
    assert set(strides.ravel()) == {1, 2, 3}
    np.testing.assert_allclose([b["dt"][:, 1] for b in batches], 0.02 * strides, rtol=1e-6)


def test_two_processes_share_the_batch_of_one(stretches):
    whole = RecordedClips(stretches, 6, 4, run_clips=2, max_stride=2, upside_down_share=0.3)
    halves = [replace(whole, batch_size=3, rank=rank, world_size=2) for rank in range(2)]
    for step in (0, 5, 1000):
        batch, parts = whole[step], [half[step] for half in halves]
        for name in batch.keys() - {"stream_index"}:  # which each process counts for itself
            assert torch.equal(batch[name], torch.cat([part[name] for part in parts]))
    assert not torch.equal(whole[0]["joints"], replace(whole, seed=1)[0]["joints"])


def test_an_upside_down_wearer_is_no_wearer(tmp_path):
    path = write_bag(tmp_path / "walk", frames=12, per_ms=300)
    clips = RecordedClips(prepare([path], CUTTING, tmp_path / "cache"), 1, 11)
    upright, turned = clips[0], replace(clips, upside_down_share=1.0)[0]
    assert torch.equal(turned["surfaces"], upright["surfaces"].flip(-1, -2))
    assert (upright["view"][0, -1], turned["view"][0, -1]) == (0, 2)
    assert not turned["labelled"].any()


def test_held_out_clips_score_each_frame_once_with_the_state_carried(stretches):
    clips = RecordedClips(stretches, batch_size=3, clip_frames=4, run_clips=4)
    batches = list(HeldOutClips(clips, max_frames=10**6))
    scored = sorted(np.concatenate([numbers(batch)[batch["labelled"]] for batch in batches]))
    assert scored == [*range(1, 29), *range(101, 113), *range(201, 209), *range(501, 509)]
    assert [batch["reset_mask"].all().item() for batch in batches] == [1, 0, 0, 0, 1, 0]
    few = list(HeldOutClips(clips, max_frames=32))
    assert numbers(few[0])[:, 0].tolist() == [1, 101]


def test_recordings_shorter_than_a_clip_are_refused(stretches):
    with pytest.raises(InputError, match="or validation has 29"):
        RecordedClips(stretches, 1, 40)


def test_ten_times_the_recordings_take_no_more_memory(tmp_path):
    paths = [write_bag(tmp_path / f"walk{index}", frames=10) for index in range(10)]

    def peak(some, cache):
        tracemalloc.start()
        clips = RecordedClips(prepare(some, CUTTING, tmp_path / cache), 2, 4)
        for step in range(clips.starts // 2):
            clips[step]
        _, most = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        return most

    peak(paths[:1], "warm-up")
    assert peak(paths, "large") < 1.1 * peak(paths[:1], "small")
