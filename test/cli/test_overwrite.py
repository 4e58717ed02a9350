"""No command replaces a user's file without --overwrite, and each may replace its own result."""

import hashlib
import shutil
from pathlib import Path

import numpy as np
import pytest
from labelled_data import write_bag, write_own_data
from made_up_motion import bvh_text
from PIL import Image
from toy_models import write_toy_model

from e3dpsm_ros.cli.import_checkpoint import CARD
from e3dpsm_ros.cli.main import main
from e3dpsm_ros.drawing import mount
from e3dpsm_ros.drawing.animation import SIZE
from e3dpsm_ros.events import open_recording

NEEDS_FFMPEG = pytest.mark.skipif(not shutil.which("ffmpeg"), reason="needs ffmpeg")
BENCH = "bench --parts stages --seconds 0.1 --model toy"


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_bag(Path("source"), frames=5)
    write_toy_model(Path("toy"))
    Path("walk.bvh").write_text(bvh_text())


def run_command(command):
    return main(command.split())


def read_tree():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


def assert_rejected(command, capsys, cause="--overwrite"):
    files = read_tree()
    capsys.readouterr()
    assert run_command(command) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert cause in line
    assert read_tree() == files


@pytest.mark.parametrize(
    ("command", "name"),
    [
        ("convert source -o day1.mcap", "day1.mcap"),
        ("convert source -o day1", "day1/day1.mcap"),
        ("track source --model toy -o walk.csv", "walk.csv"),
        ("track source --model toy -o walk.npz", "walk.npz"),
        ("track source --model toy --video walk.gif", "walk.gif"),
        pytest.param("track source --model toy --video walk.mp4", "walk.mp4", marks=NEEDS_FFMPEG),
        pytest.param("track source --model toy --video walk.mkv", "walk.mkv", marks=NEEDS_FFMPEG),
        ("inspect source", "source.inspect.png"),
        ("evaluate source --model toy -o report", "report/results.json"),
        (f"{BENCH} -o times.json", "times.json"),
        ("simulate walk.bvh --seconds 0.1 --jobs 1 -o scenes", "scenes/train.txt"),
    ],
)
def test_command_replaces_users_file_only_with_overwrite_and_own_result_always(
    command, name, capsys
):
    (path := Path(name)).parent.mkdir(exist_ok=True)
    path.write_bytes(b"the only copy")
    assert_rejected(command, capsys)
    assert run_command(f"{command} --overwrite") == 0
    assert path.read_bytes() != b"the only copy"
    inode = path.stat().st_ino
    assert run_command(command) == 0
    assert path.stat().st_ino != inode


def test_command_keeps_valid_files_of_its_output_format(capsys):
    write_own_data(Path(), frames=2)
    np.savez("other_method.npz", t_ns=[0], joints=np.zeros((1, 16, 3)))
    Image.new("RGB", mount.SIZE).save("photo.png")
    Image.new("RGB", SIZE).save("film.gif")
    Path("lens.json").write_text('{"model": "fisheye"}')
    assert_rejected("track source --model toy -o walk.csv", capsys)
    assert_rejected("track source --model toy -o other_method.npz", capsys)
    assert_rejected("inspect source -o photo.png", capsys)
    assert_rejected("track source --model toy --video film.gif", capsys)
    assert_rejected(f"{BENCH} -o lens.json", capsys)


@pytest.mark.parametrize("output", ["day1.mcap", "day1"])
def test_convert_keeps_bag_converted_from_another_recording(output, capsys):
    assert run_command(f"convert source -o {output}") == 0
    shutil.rmtree("source")
    write_bag(Path("source"), frames=2)
    assert_rejected(f"convert source -o {output}", capsys)
    assert run_command(f"convert source -o {output} --overwrite") == 0
    assert sum(map(len, open_recording(output))) == 4000


def test_overwrite_replaces_no_input_and_merges_no_bags(capsys):
    write_own_data(Path(), frames=2)
    assert_rejected("track walk.yaml --model toy -o walk.csv --overwrite", capsys, "an input")
    assert_rejected("convert source/source.mcap -o source --overwrite", capsys, "the input")
    write_bag(Path("day1"), frames=2)
    Path("day1/day1.mcap").rename("day1/day1_0.mcap")
    assert_rejected("convert source -o day1 --overwrite", capsys, "holds day1_0.mcap")


def test_evaluate_keeps_other_files_in_report_directory():
    Path("report").mkdir()
    Path("report/notes.txt").write_text("mine")
    assert run_command("evaluate source --model toy -o report --overwrite") == 0
    assert Path("report/notes.txt").read_text() == "mine"
    assert Path("report/report.html").is_file()


@pytest.mark.parametrize(
    "command",
    [
        "import-checkpoint walk.bvh -o toy",
        "score-replay source -o toy --topic /event_camera/events",
    ],
)
def test_command_rejects_foreign_directory_before_its_work(command, capsys):
    assert_rejected(command, capsys)


def test_import_checkpoint_accepts_directory_imported_from_same_file(capsys):
    digest = hashlib.sha256(Path("walk.bvh").read_bytes()).hexdigest()
    Path("toy/README.md").write_text(CARD.format(digest=digest))
    assert_rejected("import-checkpoint walk.bvh -o toy", capsys, "not a whole PyTorch checkpoint")


def test_demo_keeps_users_file(capsys):
    pytest.importorskip("rclpy")
    Path("film.gif").write_bytes(b"the only copy")
    assert_rejected("demo -o film.gif", capsys)
