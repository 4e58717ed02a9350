import re
import subprocess
import sys

import numpy as np
from PIL import Image

from e3dpsm_ros.camera.standing import STANDING
from e3dpsm_ros.datasets import open_labelled
from e3dpsm_ros.recordings import DEMO_RECORDING


def demo(*arguments):
    command = [sys.executable, "-m", "e3dpsm_ros.cli.main", "demo", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=600)


def test_the_demo_tracks_scores_and_draws(tmp_path):
    result = demo("-o", tmp_path / "demo.gif", "--model", "lite")
    assert result.returncode == 0, result.stderr

    figures = dict(re.findall(r"^(error|rate|latency) +([\d.]+)", result.stdout, re.MULTILINE))
    labelled = open_labelled(DEMO_RECORDING)
    truth = labelled.truth.at(np.array([batch.t_ns[0] for batch in labelled.recording])).joints
    standing_mm = 1000 * np.nanmean(np.linalg.norm(truth - STANDING, axis=-1))
    assert 0 < float(figures["error"]) < standing_mm
    assert figures.keys() == {"error", "rate", "latency"}
    assert re.search(r"^model +lite: ", result.stdout, re.MULTILINE)
    with Image.open(tmp_path / "demo.gif") as animation:
        assert animation.n_frames > 20


def test_a_missing_model_is_one_line_and_leaves_no_animation(tmp_path):
    result = demo("-o", tmp_path / "demo.gif", "--model", tmp_path / "absent")
    (line,) = result.stderr.splitlines()
    assert result.returncode == 1
    assert "absent" in line
    assert not list(tmp_path.iterdir())
