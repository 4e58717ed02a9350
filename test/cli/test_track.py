"""`e3dpsm track`, `inspect` and `convert`, as a user runs them."""

import csv
import json
import shutil
import tracemalloc

import numpy as np
import pytest
from labelled_data import write_own_data
from PIL import Image
from toy_models import MS, joined, lamp, patch, write_toy_model

from e3dpsm_ros.camera import EE3D, Equidistant
from e3dpsm_ros.camera.standing import STANDING
from e3dpsm_ros.cli.main import main
from e3dpsm_ros.datasets import LabelledBagWriter, open_labelled
from e3dpsm_ros.drawing import colours
from e3dpsm_ros.events.bag_writer import BagWriter
from e3dpsm_ros.tracking import PoseTable, Tracker, read_poses

EVENTS = joined(patch(0, 600), patch(900, 1200))


def write_bag(path, events=EVENTS, lens=EE3D):
    with BagWriter(path, (640, 480), lens and lens.camera_info()) as writer:
        writer.write(events)
    return path


def has_colour(image, colour):
    return (np.abs(np.asarray(image.convert("RGB"), int) - colour).max(axis=-1) < 8).any()


@pytest.fixture(scope="module")
def toy(tmp_path_factory):
    return write_toy_model(tmp_path_factory.mktemp("toy"))


@pytest.fixture(scope="module")
def bag(tmp_path_factory):
    return write_bag(tmp_path_factory.mktemp("bags") / "walk")


@pytest.fixture(scope="module")
def labelled(tmp_path_factory):
    path = tmp_path_factory.mktemp("bags") / "labelled"
    with LabelledBagWriter(path, (640, 480), EE3D.camera_info()) as writer:
        writer.write_events(patch(0, 300))
        for t_ms in range(0, 300, 20):
            writer.write_truth(t_ms * MS, STANDING)
    return path


@pytest.fixture
def run(tmp_path, monkeypatch, capsys, toy):
    """Run a command in an empty folder; give its status, output and errors."""
    (tmp_path / "work").mkdir()
    monkeypatch.chdir(tmp_path / "work")

    def run(command, *arguments):
        model = ["--model", str(toy), "--device", "cpu"] if command == "track" else []
        return main([command, *model, *map(str, arguments)]), *capsys.readouterr()

    return run


def test_track_writes_the_python_apis_poses(run, bag, toy):
    status, out, _ = run("track", bag, "-o", "poses.npz", "--rate", 50)
    tracker = Tracker((640, 480), "ee3d", model=toy, rate_hz=50, device="cpu")
    expected = PoseTable.collect(tracker.push(EVENTS))
    assert (status, len(expected)) == (0, 59)
    assert "59 poses at 50 Hz" in out
    for name, column in vars(read_poses("poses.npz")).items():
        np.testing.assert_array_equal(column, vars(expected)[name])
    with np.load("poses.npz") as saved:
        assert json.loads(str(saved["settings"]))["rate_hz"] == 50


def test_track_writes_csv_and_a_gif_in_real_time(run, bag, tmp_path):
    assert run("track", bag, "-o", "poses.csv", "--video", "poses.gif")[0] == 0
    assert len(list(csv.DictReader((tmp_path / "work/poses.csv").read_text().splitlines()))) == 119
    with Image.open("poses.gif") as gif:
        assert gif.n_frames * gif.info["duration"] == 1200
        assert not has_colour(gif.crop((0, 30, gif.width, 300)), colours.LEFT)  # INITIALIZING
        gif.seek(10)
        assert has_colour(gif.crop((0, 30, gif.width, 300)), colours.LEFT)


def test_the_video_of_a_labelled_recording_shows_the_truth(run, labelled):
    assert run("track", labelled, "--video", "poses.gif")[0] == 0
    with Image.open("poses.gif") as gif:
        assert has_colour(gif.crop((0, 30, gif.width, 300)), colours.TRUTH)


@pytest.mark.skipif(not shutil.which("ffmpeg"), reason="needs ffmpeg")
def test_track_writes_a_video(run, bag, tmp_path):
    cv2 = pytest.importorskip("cv2")
    assert run("track", bag, "--video", "poses.mp4")[0] == 0
    assert cv2.VideoCapture("poses.mp4").get(cv2.CAP_PROP_FRAME_COUNT) == 24


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "nothing to write"),
        (["-o", "poses.txt"], ".npz or .csv"),
        (["-o", "poses.npz", "--video", "poses.avi"], ".gif"),
        (["-o", "poses.npz", "--video", "poses.mp4"], "needs ffmpeg"),
        (["-o", "poses.npz", "--rate", 0], "rate_hz"),
        (["-o", "poses.npz", "--model", "nowhere"], "no model"),
        (["-o", "poses.npz", "--calibration", "nowhere.yaml"], "there is no file /"),
    ],
)
def test_track_refuses_in_one_line_and_leaves_nothing(
    run, bag, tmp_path, monkeypatch, arguments, message
):
    monkeypatch.setenv("PATH", "")
    status, _, err = run("track", bag, *arguments)
    assert (status, err.count("\n")) == (1, 1)
    assert message in err
    assert not list((tmp_path / "work").iterdir())


def test_track_never_overwrites_its_input(run, tmp_path):
    text = "t_us,x,y,p\n" + "".join(f"{t},639,479,1\n" for t in range(0, 50_000, 100))
    (events := tmp_path / "events.csv").write_text(text)
    status, _, err = run(
        "track", events, "-o", events, "--calibration", "ee3d", "--time-unit", "us"
    )
    assert (status, events.read_text()) == (1, text)
    assert "also an input" in err


def test_an_interrupted_run_keeps_the_earlier_outputs(run, bag, tmp_path, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    (tmp_path / "work/poses.npz").write_text("earlier")
    monkeypatch.setattr("e3dpsm_ros.cli.track.write_poses", interrupt)
    assert run("track", bag, "-o", "poses.npz", "--video", "poses.gif", "--overwrite")[0] == 130
    assert [path.read_text() for path in (tmp_path / "work").iterdir()] == ["earlier"]


def test_memory_grows_only_by_the_poses(run, tmp_path):
    peaks = []
    for seconds in (1, 1, 10):  # the first run pays for the imports
        bag = write_bag(tmp_path / f"bag{len(peaks)}", patch(0, seconds * 1000, 200))
        tracemalloc.start()
        assert run("track", bag, "-o", "poses.npz", "--rate", 20)[0] == 0
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] - peaks[1] < 3e6  # the added events take 23 MB


def test_real_recordings_are_tracked_to_their_ends(run, shared):
    for name, count in {"evt3_person_ros1.bag": 208, "libcaer_rollover_640x480": 200}.items():
        path = shared / "recordings/bags" / name
        assert run("track", path, "-o", "p.npz", "--calibration", "ee3d", "--model", "lite")[0] == 0
        assert np.isfinite(read_poses("p.npz").joints).all(axis=(1, 2)).sum() == count


def facts(out):
    return {
        name: value.strip() for name, _, value in (line.partition(":") for line in out.splitlines())
    }


def test_inspect_reports_what_a_recording_holds(run, tmp_path):
    events = joined(EVENTS, patch(0, 600, per_ms=2, polarity=0, corner=(7, 9), side=1))
    status, out, _ = run("inspect", write_bag(tmp_path / "walk", events[np.argsort(events.t_ns)]))
    found = facts(out)
    assert (status, found["Size"], found["Duration"]) == (0, "640x480", "1.200 s")
    assert found["Events"] == "91,200, 99% ON"
    assert found["Rate"] == "76,001 events/s, at the peak 102,000"
    assert found["Gaps"] == "1 over 50 ms, the longest about 0.30 s"
    assert found["Hot pixels"].startswith("1: (7, 9);")
    assert found["Flicker"].startswith("none")
    assert found["Trackable"].startswith("yes")
    with Image.open("walk.inspect.png") as picture:
        assert has_colour(picture, colours.ON)
        assert not has_colour(picture, colours.LEFT)


@pytest.mark.parametrize(
    ("events", "lens", "reason"),
    [
        (EVENTS, None, "the lens is unknown"),
        (EVENTS, Equidistant(640, 480, 320, 240, 400, 400, (0, 0, 0, 0)), "shoulders"),
        (patch(0, 300, corner=(80, 0), side=480), EE3D, "only noise"),
    ],
)
def test_inspect_says_why_a_recording_cannot_be_tracked(run, tmp_path, events, lens, reason):
    status, out, _ = run("inspect", write_bag(tmp_path / "bag", events, lens), "-o", "view.png")
    assert status == 0
    assert facts(out)["Trackable"].startswith("no")
    assert reason in facts(out)["Trackable"]
    assert (tmp_path / "work/view.png").is_file()


def test_inspect_draws_labels(run, labelled):
    assert facts(run("inspect", labelled, "-o", "view.png")[1])["Labels"].startswith("15,")
    with Image.open("view.png") as picture:
        assert has_colour(picture, colours.LEFT)


def write_no_wearer(path):
    with LabelledBagWriter(path, (640, 480), EE3D.camera_info()) as writer:
        writer.write_events(patch(0, 100))
        writer.write_truth(0, None)


def write_no_label(path):
    with LabelledBagWriter(path, (640, 480), EE3D.camera_info()) as writer:
        writer.write_events(patch(0, 100))


def write_other_truth(path):
    with BagWriter(path, (640, 480), EE3D.camera_info()) as writer:
        writer.add_topic("/ground_truth", "nav_msgs/msg/Odometry")
        writer.write(patch(0, 100))


@pytest.mark.parametrize("write", [write_no_wearer, write_no_label, write_other_truth])
def test_only_evaluation_needs_usable_labels(run, tmp_path, write):
    write(bag := tmp_path / "bag")
    assert run("inspect", bag)[0] == 0
    assert run("track", bag, "--video", "poses.gif")[0] == 0
    assert "10,000 events" in run("convert", bag, "-o", "copy")[1]
    status, _, err = run("evaluate", bag)
    assert status == 1
    assert "no label with all 16 joints" in err or "Skeleton on /ground_truth" in err


def test_inspect_says_when_the_labels_miss_the_events(run, tmp_path):
    out = run("inspect", write_own_data(tmp_path, frames=10, time_offset_s=0))[1]
    assert "must share a clock" in facts(out)["Labels"]


def test_convert_says_what_a_bag_cannot_keep_of_a_description(run, tmp_path):
    description = write_own_data(tmp_path, frames=2, orientation="left", mirrored=True)
    assert "--orientation left --mirrored" in run("convert", description, "-o", "bag")[2]
    assert len(open_labelled("bag").truth) == 5


def test_a_bag_can_be_written_into_the_empty_working_folder(run, bag, tmp_path):
    assert run("convert", bag, "-o", ".")[0] == 0
    assert sorted(path.name for path in (tmp_path / "work").iterdir()) == [
        "metadata.yaml",
        "work.mcap",
    ]


def test_inspect_names_a_flickering_lamp_and_does_not_take_it_for_motion(run, tmp_path):
    bag = write_bag(tmp_path / "lamp", lamp(0, 1000, 120))
    found = facts(run("inspect", bag)[1])
    assert found["Flicker"] == "120 Hz in 92% of the time"
    assert int(found["Motion"].partition("%")[0]) < 20
    assert facts(run("inspect", bag, "--no-filter-flicker")[1])["Flicker"] == "not judged"
