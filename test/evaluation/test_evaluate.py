"""Reports on poses whose errors are known, and `e3dpsm evaluate` on real models."""

import json
import re
import subprocess
import sys

import numpy as np
import pytest
from labelled_data import PERIOD_NS, pose_at, write_bag, write_ee3d, write_own_data
from model import golden
from toy_models import write_toy_model

from e3dpsm_ros.camera.lens import RadialTangential
from e3dpsm_ros.cli.main import main
from e3dpsm_ros.datasets import open_labelled, write_splits
from e3dpsm_ros.errors import InputError
from e3dpsm_ros.evaluation import format_table, score_model, score_poses, write_report
from e3dpsm_ros.evaluation.protocols import open_runner
from e3dpsm_ros.events import EventBatch
from e3dpsm_ros.model import NetworkSettings, PoseNetwork, load_checkpoint, save_model
from e3dpsm_ros.tracking import Pose, PoseTable, Status, TrackerSettings


def poses_off_by(millimetres, status=Status.TRACKING, period_ns=PERIOD_NS):
    """Poses from the first step on, each shifted along x, with a sigma of 10 mm."""
    poses = []
    for step, shift in enumerate(millimetres, 1):
        joints = pose_at(step * period_ns)
        joints[:, 0] += np.divide(shift, 1000)
        here = status[step - 1] if isinstance(status, list) else status
        poses.append(Pose(step * period_ns, joints, np.full((16, 3), 0.01), here))
    return poses


def evaluate(output, *arguments):
    assert main(["evaluate", *map(str, arguments), "-o", str(output)]) == 0
    return json.loads((output / "results.json").read_text())


@pytest.fixture(scope="module")
def bag(tmp_path_factory):
    return write_bag(tmp_path_factory.mktemp("data") / "walk", frames=20)


@pytest.fixture(scope="module")
def toy(tmp_path_factory):
    return write_toy_model(tmp_path_factory.mktemp("toy"))


@pytest.fixture(scope="module")
def lite(tmp_path_factory):
    folder = tmp_path_factory.mktemp("lite")
    save_model(PoseNetwork(NetworkSettings("lite")), folder)
    return folder


def test_both_averagings(tmp_path):
    actions = {"long": [100, 100.17], "short": [100.17, 101]}
    path = write_own_data(tmp_path, frames=10, actions=actions)
    summary = score_poses(path, poses_off_by([10] * 8 + [60] * 2)).summary
    assert summary["overall"]["mpjpe_mm"] == pytest.approx(20, abs=0.01)
    assert summary["mean_of_actions"]["mpjpe_mm"] == pytest.approx(35, abs=0.01)
    assert summary["overall"]["pa_mpjpe_mm"] == pytest.approx(0, abs=0.01)
    assert {name: row["steps"] for name, row in summary["actions"].items()} == {
        "long": 8,
        "short": 2,
    }
    assert summary["occluded"] is None


def test_lost_steps_count_and_unlabelled_ones_do_not(tmp_path):
    path = write_bag(tmp_path / "walk", frames=5, missing=[2])
    status = [Status.LOST, Status.LOST, Status.TRACKING, Status.TRACKING, Status.HOLDING]
    summary = score_poses(path, poses_off_by([100, 9000, 30, 10, 2], status)).summary
    assert summary["overall"]["mpjpe_mm"] == pytest.approx(35.5, abs=0.01)
    assert summary["trusted"]["mpjpe_mm"] == pytest.approx(14, abs=0.01)
    assert summary["status"] == {"INITIALIZING": 0, "TRACKING": 0.4, "HOLDING": 0.2, "LOST": 0.4}
    assert summary["sigma"]["within_two_sigma"] == pytest.approx(10 / 12)
    assert summary["drift"]["mpjpe_mm"] == pytest.approx([100, 30, 10, 2], abs=0.01)
    assert summary["drift"]["seconds"] == pytest.approx([0, 0.04, 0.06, 0.08])
    assert summary["worst"][0]["t_ns"] == PERIOD_NS


def test_per_joint_and_both_versions_of_occluded(bag):
    # Step n has joint n occluded, and joint j is off by j mm.
    summary = score_poses(bag, poses_off_by([np.arange(16)] * 4)).summary
    errors = [row["mpjpe_mm"] for row in summary["joints"].values()]
    assert errors == pytest.approx(range(16), abs=0.001)
    assert summary["occluded"]["mpjpe_mm"] == pytest.approx(2.5, abs=0.001)
    assert summary["occluded_zeroed"]["mpjpe_mm"] == pytest.approx(2.5 / 16, abs=0.001)


def test_perfect_steps_faster_than_ee3d_labels_are_smooth(tmp_path):
    poses = poses_off_by([0] * 76, period_ns=PERIOD_NS // 2)[4:]
    overall = score_poses(write_ee3d(tmp_path / "walk", frames=40), poses).summary["overall"]
    assert overall["e_smooth_mm"] < 0.05
    assert overall["mpjpe_mm"] < 0.2


def test_poses_that_cannot_be_scored_are_refused(bag):
    with pytest.raises(InputError, match=r"steps run from 9\.000 .* labels from 0\.000 to 0\.400"):
        score_poses(bag, poses_off_by([0], period_ns=9 * 10**9))
    with pytest.raises(InputError, match=r"1 poses .* not finite"):
        score_poses(bag, poses_off_by([0, np.nan]))
    with pytest.raises(InputError, match="no pose"):
        score_poses(bag, [])


def test_the_page_stands_alone_and_keeps_names_as_text(tmp_path):
    path = write_bag(tmp_path / "<b>walk", frames=70, action="<script>\x1b[2J", per_ms=10)
    report = score_poses(path, poses_off_by(range(70)), replay={"latency, ms": 3.125})
    write_report(report, tmp_path / "report")
    page, text = (tmp_path / "report/report.html").read_text(), format_table(report)
    assert "&lt;script&gt;" in page
    assert not re.search("<script|<b>|\x1b", page)
    assert "\x1b" not in text
    assert re.findall(r'src="(.{14})', page) == ["data:image/png"] * 4  # two plots, two frames
    assert re.search(r"latency, ms +3\.12", text)
    assert "Protocol node" in text


def test_a_model_scores_the_same_as_the_pose_file_that_it_made(tmp_path, bag, toy):
    assert main(["track", str(bag), "--model", str(toy), "-o", str(tmp_path / "poses.npz")]) == 0
    stream = evaluate(tmp_path / "stream", bag, "--model", toy)
    file = evaluate(tmp_path / "file", bag, "--poses", tmp_path / "poses.npz")
    assert (stream["protocol"], file["protocol"]) == ("stream", "file")
    assert stream["overall"] == file["overall"]
    assert stream["status"] == file["status"]


def test_every_kind_of_recording_in_a_split_scores_alike(tmp_path, toy):
    write_ee3d(tmp_path / "folder", frames=20)
    write_bag(tmp_path / "bag.mcap", frames=20)
    write_own_data(tmp_path, frames=20)
    write_splits(tmp_path, {"val": ["folder", "bag.mcap", "walk.yaml"]})
    results = evaluate(tmp_path / "out", tmp_path, "--split", "val", "--model", toy, "--rate", 50)
    folder, bag, own = (row["mpjpe_mm"] for row in results["recordings"].values())
    assert folder == bag
    assert own == pytest.approx(bag, rel=0.02)  # its events are another draw
    assert results["overall"]["steps"] == 3 * 19


def test_fusions_are_compared_on_the_same_weights(tmp_path, bag, lite):
    own = score_model(str(bag), TrackerSettings(model=lite, rate_hz=50)).summary["overall"]
    arguments = "--model", lite, "--rate", 50, "--fusion", "fused,direct"
    results = evaluate(tmp_path / "out", bag, *arguments)
    (direct,) = results["compared"]
    assert results["overall"] == pytest.approx(own)
    assert direct["fusion"] == "direct"
    assert direct["overall"]["e_smooth_mm"] != pytest.approx(own["e_smooth_mm"], rel=1e-3)


def test_only_the_authors_protocol_looks_ahead(tmp_path):
    golden.write_checkpoint(tmp_path / "paper.ckpt")
    save_model(load_checkpoint(tmp_path / "paper.ckpt"), tmp_path / "paper")
    settings = TrackerSettings(model=tmp_path / "paper", calibration="ee3d")
    recording = open_labelled(write_ee3d(tmp_path / "walk", frames=4, per_ms=750)).recording
    events = EventBatch.concatenate(list(recording))

    def second_pose(protocol, count):  # in the released network, the first sees no later frame
        with open_runner(settings, protocol, None) as run:
            return PoseTable.collect(run(recording, [events[:count]], settings)).joints[1]

    causal = [second_pose("causal-clips", count) for count in (32_000, 48_000)]
    np.testing.assert_allclose(*causal, atol=1e-5)
    np.testing.assert_allclose(second_pose("stream", 48_000), causal[0], atol=1e-4)
    assert np.abs(second_pose("clips", 48_000) - causal[0]).max() > 1e-3


def test_clips_report_no_status(tmp_path, bag, lite):
    results = evaluate(tmp_path / "out", bag, "--model", lite, "--protocol", "causal-clips")
    assert (results["status"], results["trusted"], results["sigma"]) == (None, None, None)
    assert results["overall"]["steps"] == 39


def test_clips_reject_a_lens_that_the_tracker_rejects(tmp_path, lite):
    lens = RadialTangential(640, 480, 320, 240, 250, 250, (0.0,) * 5)
    calibration = tmp_path / "narrow.yaml"
    calibration.write_text(json.dumps(lens.camera_info()))
    settings = TrackerSettings(model=lite, calibration=calibration)
    path = write_bag(tmp_path / "walk", frames=2)
    for protocol in ("stream", "causal-clips"):
        with pytest.raises(InputError, match="fit a wider lens"):
            score_model(path, settings, protocol)


def test_the_default_model_is_stored_as_base(tmp_path):
    path = write_bag(tmp_path / "walk", frames=3)
    summary = score_model(path).summary
    assert summary["source"] == summary["settings"]["model"] == "base"
    assert main(["track", str(path), "-o", str(tmp_path / "poses.npz")]) == 0
    assert json.loads(str(np.load(tmp_path / "poses.npz")["settings"]))["model"] == "base"


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--protocol", "clips"], "cannot look ahead"),
        (["--fusion", "best"], "fusion is 'best'"),
        (["--split", "test"], "--split is for a data set"),
        (["--poses", "poses.npz"], "--poses runs no model"),
        (["nowhere"], "nowhere does not exist"),
    ],
)
def test_a_refusal_is_one_line_and_leaves_nothing(tmp_path, bag, lite, capsys, arguments, cause):
    output = str(tmp_path / "out")
    assert main(["evaluate", str(bag), *arguments, "--model", str(lite), "-o", output]) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert cause in line
    assert not list(tmp_path.iterdir())


def test_scoring_a_stream_needs_none_of_the_training_packages(tmp_path, bag, toy):
    code = (
        "import sys; sys.modules.update(torch=None, numba=None, scipy=None, rclpy=None);"
        "from e3dpsm_ros.cli.main import main; sys.exit(main())"
    )
    command = [sys.executable, "-c", code, "evaluate", bag, "--model", toy, "-o", tmp_path / "out"]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert "all labelled steps" in done.stdout, done.stderr
    assert (tmp_path / "out/drift.png").exists()
