"""EE3D folders: as the authors' loaders expect them, and as we write them."""

import json
import pickle

import h5py
import numpy as np
import pytest
from labelled_data import PERIOD_NS, STANDING, events_between, pose_at, visible_at, write_ee3d

from e3dpsm_ros.datasets import EE3DWriter, has_labels, open_labelled, read_split, write_splits
from e3dpsm_ros.errors import InputError
from e3dpsm_ros.events import EventBatch


def downloaded(folder, frames, labels, dtype=np.float64, columns=5):
    """A folder made without our writer: two events for each of `frames`, 10 ms apart."""
    folder.mkdir(exist_ok=True)
    table = np.ones((2 * len(frames), 6))
    table[:, 2], table[:, 4] = 5000 + 10_000 * np.arange(len(table)), np.repeat(frames, 2)
    with h5py.File(folder / "events.h5", "w") as file:
        file["event"] = table[:, :columns].astype(dtype)
    (folder / "event_meta.json").write_text('{"width": 640, "height": 480}')
    items = [{"ego_j3d": label, "ego_j2d": None} for label in labels]
    (folder / "synced_local_pose_gt.pickle").write_bytes(pickle.dumps(items))
    return folder


@pytest.mark.parametrize(("dtype", "columns"), [(np.float64, 5), (np.int64, 6), (np.uint32, 5)])
def test_each_event_has_the_label_of_its_frame(tmp_path, dtype, columns):
    labels = [STANDING, None, 2 * STANDING, (3 * STANDING).tolist()]
    labelled = open_labelled(downloaded(tmp_path, [0, 1, 3, 4], labels, dtype, columns))
    truth = labelled.truth.at(EventBatch.concatenate(list(labelled.recording)).t_ns)
    factors = truth.joints[:, 0, 2] / STANDING[0, 2]
    np.testing.assert_allclose(factors, np.repeat([1, np.nan, 3, np.nan], 2))
    assert truth.visible is None


def test_actions_follow_the_authors_table(tmp_path):
    frames = [0, 3499, 3500, 17_799, 17_800, 33_000]
    actions = open_labelled(downloaded(tmp_path, frames, [STANDING])).truth.action
    expected = ["walk", "walk", "crouch", "dance", "interaction with environment", "jump"]
    assert actions.tolist() == expected


def test_occlusion_flags_are_in_file_order_and_a_missing_file_means_occluded(tmp_path):
    downloaded(tmp_path, [0, 1], [STANDING] * 2)
    (tmp_path / "valid_joints").mkdir()
    flags = {f"key{16 - joint}": int(joint < 3) for joint in range(16)}
    (tmp_path / "valid_joints/0.json").write_text(json.dumps(flags))
    visible = open_labelled(tmp_path).truth.visible
    assert visible.tolist() == [[True] * 3 + [False] * 13, [False] * 16]


@pytest.mark.parametrize(
    ("labels", "columns", "cause"),
    [
        ([STANDING], 4, "no fifth column"),
        ([STANDING[:15]], 5, "frame 0 has no 16x3 ego_j3d"),
        ([STANDING.T], 5, "frame 0 has no 16x3 ego_j3d"),
        ([None], 5, "no label with all 16 joints"),
    ],
)
def test_unusable_labels_are_named(tmp_path, labels, columns, cause):
    with pytest.raises(InputError, match=cause):
        open_labelled(downloaded(tmp_path, [0], labels, columns=columns))


def test_what_we_write_reads_back(tmp_path):
    labelled = open_labelled(write_ee3d(tmp_path / "walk", frames=10, missing=[4]))
    times = np.arange(11) * PERIOD_NS
    truth = labelled.truth.at(times)
    assert np.flatnonzero(~truth.labelled).tolist() == [0, 4]  # no event has come by time 0
    np.testing.assert_array_equal(truth.joints[truth.labelled], pose_at(times)[truth.labelled])
    np.testing.assert_array_equal(truth.visible, [visible_at(frame) for frame in range(11)])
    read = EventBatch.concatenate(list(labelled.recording))
    written = EventBatch.concatenate([events_between(t, t + PERIOD_NS) for t in times[:-1]])
    for column in ("t_ns", "x", "y", "polarity"):
        np.testing.assert_array_equal(getattr(read, column), getattr(written, column))
    assert labelled.recording.implied_calibration == "ee3d"


@pytest.mark.parametrize("seed", range(4))
def test_events_are_tied_to_the_nearest_label_in_any_interleaving(tmp_path, seed):
    random = np.random.default_rng(seed)
    events, times = events_between(0, 8 * PERIOD_NS), np.arange(1, 7) * PERIOD_NS
    cuts = [0, *np.sort(random.integers(len(events), size=5)), len(events)]
    batches, labels = [events[cuts[i] : cuts[i + 1]] for i in range(6)], list(times)
    with EE3DWriter(tmp_path / "walk", action="sway") as writer:
        for events_next in random.permutation([True, False] * 6):
            if events_next:
                writer.write_events(batches.pop(0))
            else:
                writer.write_truth(labels.pop(0), STANDING)
    with h5py.File(tmp_path / "walk/events.h5") as file:
        nearest = (events.t_ns + PERIOD_NS // 2) // PERIOD_NS - 1
        np.testing.assert_array_equal(file["event"][:, 4], np.minimum(nearest, 6))
    assert set(open_labelled(tmp_path / "walk").truth.action) == {"sway"}


def test_a_failed_write_leaves_nothing(tmp_path):
    with pytest.raises(KeyError), EE3DWriter(tmp_path / "walk"):
        raise KeyError
    assert not list(tmp_path.iterdir())


def test_a_folder_without_its_pickle_has_no_labels(tmp_path):
    downloaded(tmp_path, [0], [STANDING])
    assert has_labels(tmp_path / "events.h5")
    (tmp_path / "synced_local_pose_gt.pickle").unlink()
    with pytest.raises(InputError, match="has no ground truth"):
        open_labelled(tmp_path)


def test_split_files_as_people_save_them(tmp_path):
    for name in ("a b", "c"):
        (tmp_path / name).mkdir()
    (tmp_path / "val.txt").write_bytes(b"\xef\xbb\xbfa b \r\n\r\nc/\r\nc")
    assert read_split(tmp_path, "val") == [tmp_path / "a b", tmp_path / "c"]
    write_splits(tmp_path, {"test": ["c", "neel_001"]})
    with pytest.raises(InputError, match="neel_001; unpack"):
        read_split(tmp_path, "test")
    with pytest.raises(InputError, match=r"no .*train\.txt"):
        read_split(tmp_path, "train")
