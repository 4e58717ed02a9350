import json
import os
import subprocess
import sys
import tracemalloc

import h5py
import numpy as np
import pytest
from events.samples import (
    SIZE,
    UNIX_NS,
    WRITERS,
    assert_same,
    damaged,
    random_events,
    read,
    rows,
    write_aedat,
    write_ee3d,
    write_raw,
)

from e3dpsm_ros.errors import InputError
from e3dpsm_ros.events import EventBatch, open_recording

EVENTS = random_events(1000)


def test_real_recordings_decode_to_the_figures_of_their_owners(shared):
    answers = json.loads((shared / "recordings/expected.json").read_text())
    assert len(answers) == 9
    for name, expected in answers.items():
        recording = open_recording(shared / "recordings" / name)
        events = EventBatch.concatenate(list(recording))
        t = events.t_ns // {"us": 1000, "ns": 1}[expected["t_unit"]]
        found = {
            "width": recording.width,
            "height": recording.height,
            "n": len(events),
            "t_first": t[0],
            "t_last": t[-1],
            "on": events.polarity.sum(),
            "sum_x": events.x.sum(),
            "sum_y": events.y.sum(),
            "sum_t_mod_2_64": t.view(np.uint64).sum(),
        }
        assert {k: int(v) for k, v in found.items()} == {k: expected[k] for k in found}, name
        assert not recording.losses.total(), name


@pytest.mark.parametrize("kind", WRITERS)
@pytest.mark.parametrize("seed", range(3))
def test_every_format_gives_its_events_on_every_pass(tmp_path, kind, seed):
    events = random_events([2, 500, 1500][seed], seed, start_ns=10**9 + 1000, step_us=10)
    recording = open_recording(WRITERS[kind](tmp_path / "recording", events), size=SIZE)
    assert (recording.width, recording.height, recording.camera_info) == (*SIZE, None)
    for _ in range(2):
        found = EventBatch.concatenate(list(recording))
        assert_same(found, events)
        assert found.t_ns.dtype == np.int64
        assert (recording.progress, recording.losses.total()) == (1, 0)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("kind", WRITERS)
def test_damaged_files_give_one_clear_line_or_sound_events(tmp_path, kind):
    """FUZZ_ROUNDS lengthens the search."""
    path = WRITERS[kind](tmp_path / "recording", EVENTS)
    file = path / "events.h5" if path.is_dir() else path
    data, noticed, messages = file.read_bytes(), 0, []
    for seed in range(int(os.environ.get("FUZZ_ROUNDS", "100"))):
        file.write_bytes(damaged(data, np.random.default_rng(seed)))
        try:
            recording = open_recording(path)
            found = rows(EventBatch.concatenate(list(recording)))
        except InputError as error:
            messages.append(str(error))
            continue
        noticed += bool(recording.losses.total())
        assert len(found) < 2 * len(EVENTS), seed
        assert ((found[:, 1:] >= 0) & (found[:, 1:] < [*recording.size, 2])).all(), seed
    assert noticed + len(messages) > 10
    assert [m for m in messages if not m.isprintable() or tmp_path.name not in m] == []


@pytest.mark.parametrize("kind", ["mcap-chunks", "sqlite", "evt2", "evt3", "ee3d", "text"])
def test_memory_does_not_grow_with_length(tmp_path, kind):
    peaks = []
    for count in (150_000, 450_000):
        path = WRITERS[kind](tmp_path / f"recording{count}", random_events(count, step_us=5))
        recording = open_recording(path, size=SIZE)
        tracemalloc.start()
        progress = [recording.progress for _ in recording]
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
        assert progress == sorted(progress)
        assert 0 < progress[0] < 0.5 < progress[-1] <= 1
    assert peaks[1] < 1.2 * peaks[0]


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("missing.mcap", None, "No such file"),
        ("empty.mcap", b"", "is empty"),
        ("film.mp4", b"\0\0\0 ftypisom", "is not a ROS bag"),
        ("old.aedat", b"#!AER-DAT2.0\r\n", "older than 4"),
        ("new.raw", b"% format EVT21;height=320;width=320\n% end\n", "EVT 2.1"),
        ("bare.raw", b"% evt 3.0\n% end\n", "holds no events"),
        ("old.dat", b"% Data file containing CD events\n", "not Prophesee RAW"),
    ],
)
def test_unusable_files(tmp_path, name, content, cause):
    if content is not None:
        (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=cause):
        open_recording(tmp_path / name)


def test_an_empty_folder_and_a_pipe(tmp_path):
    with pytest.raises(InputError, match="holds no bag"):
        open_recording(tmp_path)
    os.mkfifo(tmp_path / "pipe.txt")
    with pytest.raises(InputError, match="not a regular file"):
        open_recording(tmp_path / "pipe.txt")


@pytest.mark.parametrize(
    ("option", "cause"),
    [
        ({"size": (640, 480)}, "is 346x260"),
        ({"topic": "/e"}, "--topic"),
        ({"columns": "txyp"}, "text"),
    ],
)
def test_options_that_contradict_the_file_are_refused(tmp_path, option, cause):
    with pytest.raises(InputError, match=cause):
        open_recording(write_raw(tmp_path / "e.raw", EVENTS, 3), **option)


def test_a_size_that_is_not_stated(tmp_path, caplog):
    path = write_raw(tmp_path / "e.raw", EVENTS, 2, header="")
    assert open_recording(path).size == SIZE
    assert "taking 346x260" in caplog.text
    assert open_recording(path, size=(640, 480)).size == (640, 480)
    with pytest.raises(InputError, match="check --size"):
        read(path, size=(240, 180))
    with pytest.raises(InputError, match="give --size"):
        open_recording(write_raw(path, random_events(99, size=(2000, 2000)), 2, header=""))


@pytest.mark.parametrize(
    "header",
    ["% format EVT3;height=720;width=1280\r\n% end\r\n", "% plugin_name hal_plugin_imx636_evk4\n"],
)
def test_raw_headers_give_the_size(tmp_path, header):
    path = write_raw(tmp_path / "e.raw", EVENTS, 3, header)
    assert open_recording(path).size == (1280, 720)
    assert_same(read(path), EVENTS)


@pytest.mark.parametrize(("version", "bits"), [(2, 34), (3, 24)])
def test_raw_clocks_carry_on_past_their_wrap_and_across_blocks(tmp_path, version, bits):
    events = random_events(100_000, start_ns=(1000 << bits) - 500_000_000)
    assert_same(read(write_raw(tmp_path / "e.raw", events, version)), events)


def test_stereo_aedat_needs_a_choice(tmp_path):
    right = random_events(300, seed=1, start_ns=UNIX_NS)
    path = write_aedat(tmp_path / "e.aedat4", {"DVXplorer_A": EVENTS, "DVXplorer_B": right})
    with pytest.raises(InputError, match=r"1 \('DVXplorer_B'\); choose one with --topic"):
        open_recording(path)
    assert_same(read(path, topic="1"), right)
    assert_same(read(path, topic="DVXplorer_B"), right)


def test_a_real_aedat_file_cut_short_gives_its_start(tmp_path, shared):
    whole = shared / "recordings/aedat4/dvxplorer_person.aedat4"
    (tmp_path / "e.aedat4").write_bytes(whole.read_bytes()[:500_000])
    recording = open_recording(tmp_path / "e.aedat4")
    found = EventBatch.concatenate(list(recording))
    assert len(found) > 50_000
    assert_same(found, read(whole)[: len(found)])
    assert recording.losses.total() == 1


@pytest.mark.parametrize(("dtype", "columns"), [("f8", 4), ("u8", 5), (">i8", 6)])
def test_ee3d_tables_of_any_type_keep_unix_microseconds(tmp_path, dtype, columns):
    events = random_events(500, start_ns=UNIX_NS + 1000)
    folder = write_ee3d(tmp_path / "walk", events, dtype, columns)
    assert_same(read(folder), events)
    assert open_recording(folder).implied_calibration is None  # not the paper's sensor
    (folder / "event_meta.json").write_text('{"width": 640, "height": 480}')
    assert open_recording(folder).implied_calibration == "ee3d"
    alone = (folder / "events.h5").rename(tmp_path / "other.h5")
    assert open_recording(alone).implied_calibration is None


@pytest.mark.parametrize(
    ("name", "table", "cause"),
    [
        ("events/x", {"data": np.zeros(9)}, "no table"),
        ("event", {"data": rows(EVENTS)}, "columns are not"),
        ("event", {"shape": (10**13, 5), "dtype": "i8", "chunks": (9, 5)}, "too small"),
    ],
)
def test_other_hdf5_files_are_refused(tmp_path, name, table, cause):
    with h5py.File(tmp_path / "e.h5", "w") as file:
        file.create_dataset(name, **table)
    with pytest.raises(InputError, match=cause):
        open_recording(tmp_path / "e.h5")


def test_importing_loads_no_format_library():
    code = "import sys, e3dpsm_ros.events.messages; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"rosbags", "h5py", "evt3", "lz4", "sqlite3", "rclpy", "torch"} & set(loaded)
