"""The bundled recording, and that of the first release, whose base_link is Y up."""

import json
import subprocess
import sys

import numpy as np
from labelled_data import assert_wearer_stands_on_z

from e3dpsm_ros.camera.standing import STANDING
from e3dpsm_ros.datasets import open_labelled
from e3dpsm_ros.evaluation import score_poses
from e3dpsm_ros.events.bags import Bag
from e3dpsm_ros.recordings import DEMO_RECORDING

SCORE_POSES = """
import json, sys
from e3dpsm_ros.evaluation import score_poses
from e3dpsm_ros.events import open_recording
summary = score_poses(*sys.argv[1:]).summary
print(json.dumps([summary, sum(map(len, open_recording(sys.argv[1])))]))
"""


def test_demo_base_link_is_z_up():
    assert_wearer_stands_on_z(DEMO_RECORDING)


def test_bag_of_release_1_opens_whole_and_scores_as_it_did(release_1, tmp_path):
    bag, poses = release_1 / "e3dpsm_ros/recordings/demo", tmp_path / "poses.npz"
    t_ns = np.arange(1_000_000_000, 6_000_000_000, 10_000_000)
    np.savez(poses, t_ns=t_ns, joints=np.tile(STANDING, (len(t_ns), 1, 1)))
    command = [sys.executable, "-c", SCORE_POSES, bag, poses]
    expected, event_count = json.loads(subprocess.check_output(command, cwd=release_1))

    summary = json.loads(json.dumps(score_poses(bag, poses).summary))
    for name in ("steps", "overall", "occluded", "actions", "joints"):
        assert summary[name] == expected[name]
    recording = open_labelled(bag).recording
    assert sum(map(len, recording)) == event_count
    assert not any(recording.losses.values())


def test_demo_differs_from_release_1_only_on_tf(release_1):
    old, new = Bag(release_1 / "e3dpsm_ros/recordings/demo"), Bag(DEMO_RECORDING)
    assert old.topics == new.topics
    changed = [name for name in old.topics if list(old.messages(name)) != list(new.messages(name))]
    assert changed == ["/tf"]
