import json

import numpy as np
import pytest
from events.samples import WRITERS, assert_same, random_events, read, write_raw

from e3dpsm_ros.camera import EE3D, from_camera_info, load_calibration
from e3dpsm_ros.cli.main import main
from e3dpsm_ros.datasets import EE3DWriter, open_labelled
from e3dpsm_ros.events import open_recording
from e3dpsm_ros.events.bag_writer import BagWriter

EVENTS = random_events(1500, start_ns=10**9 + 1000)


def convert(*arguments):
    return main(["convert", *map(str, arguments)])


@pytest.mark.parametrize("kind", WRITERS)
def test_every_format_survives(tmp_path, kind, capsys):
    source = WRITERS[kind](tmp_path / "source", EVENTS)
    assert convert(source, "-o", tmp_path / "bag") == 0
    assert_same(read(tmp_path / "bag"), EVENTS)
    assert open_recording(tmp_path / "bag").size == open_recording(source).size
    out, err = capsys.readouterr()
    assert "1,500 events" in out
    assert "no camera_info" in err


def test_real_recordings_survive(tmp_path, shared):
    for name in json.loads((shared / "recordings/expected.json").read_text()):
        assert (
            convert(shared / "recordings" / name, "-o", tmp_path / "bag.mcap", "--overwrite") == 0
        )
        assert_same(read(tmp_path / "bag.mcap"), read(shared / "recordings" / name))


def test_a_calibration_goes_into_the_bag_and_on_into_the_next(tmp_path):
    calibration = tmp_path / "camera.yaml"
    calibration.write_text(
        "image_width: 346\nimage_height: 260\ndistortion_model: equidistant\n"
        "camera_matrix: {data: [90, 0, 170, 0, 91, 130, 0, 0, 1]}\n"
        "distortion_coefficients: {data: [0.01, 0, 0, 0]}\n"
    )
    source = write_raw(tmp_path / "e.raw", EVENTS, 3)
    assert convert(source, "-o", tmp_path / "one", "--calibration", calibration) == 0
    assert convert(tmp_path / "one", "-o", tmp_path / "two", "--encoding", "evt3") == 0
    recording = open_recording(tmp_path / "two")
    assert recording.camera_info == load_calibration(calibration).camera_info()
    assert "evt3" in recording.format


def test_an_ee3d_folder_keeps_its_lens_and_labels(tmp_path):
    joints = np.linspace(0.1, 1, 48).reshape(16, 3)
    with EE3DWriter(tmp_path / "walk") as writer:
        writer.write_events(EVENTS)
        for frame in range(4):
            writer.write_truth(10**9 + frame * 4 * 10**6, joints + frame)
    assert convert(tmp_path / "walk", "-o", tmp_path / "bag") == 0
    labelled = open_labelled(tmp_path / "bag")
    assert from_camera_info(labelled.recording.camera_info) is EE3D
    np.testing.assert_allclose(labelled.truth.joints[:4], [joints + frame for frame in range(4)])
    assert_same(read(tmp_path / "bag"), EVENTS)


@pytest.mark.parametrize("source", ["bag", "bag/bag.mcap", "bag/metadata.yaml"])
@pytest.mark.parametrize("output", ["bag", "bag/bag.mcap"])
def test_the_input_is_never_replaced(tmp_path, source, output, capsys):
    file = WRITERS["mcap"](tmp_path / "bag", EVENTS)
    before = file.read_bytes()
    assert convert(tmp_path / source, "-o", tmp_path / output) == 1
    assert "choose another output" in capsys.readouterr().err
    assert file.read_bytes() == before


def test_an_interruption_or_a_wrong_calibration_leaves_nothing(tmp_path, monkeypatch, capsys):
    source = write_raw(tmp_path / "e.raw", EVENTS, 3)
    assert convert(source, "-o", tmp_path / "bag", "--calibration", "ee3d") == 1
    assert "is for 640x480" in capsys.readouterr().err
    write = BagWriter.write

    def interrupted(self, batch):
        write(self, batch)
        raise KeyboardInterrupt

    monkeypatch.setattr(BagWriter, "write", interrupted)
    assert convert(source, "-o", tmp_path / "bag") == 130
    assert list(tmp_path.iterdir()) == [source]
