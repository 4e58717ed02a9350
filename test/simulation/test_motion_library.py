import numpy as np
import pytest
from made_up_motion import bvh_text, walk
from scipy.spatial.transform import Rotation

from e3dpsm_ros.errors import InputError
from e3dpsm_ros.simulation import rig
from e3dpsm_ros.simulation.body import sample_body
from e3dpsm_ros.simulation.library import MotionLibrary
from e3dpsm_ros.simulation.rotations import matrix, unit


def captured_joints(path):
    """The first clip's joints by name, worked out independently of the reader."""
    file = np.load(path)
    frames = file["clip_start"][1]
    turns = np.cumsum(file["rotvec_delta"], -1)[..., :frames] / 2048
    world, joints = [Rotation.from_rotvec(turns[0].T)], [np.zeros((frames, 3))]
    for joint, parent in enumerate(file["parents"][1:], 1):
        joints.append(joints[parent] + world[parent].apply(file["offsets"][0, joint]))
        world.append(world[parent] * Rotation.from_rotvec(turns[joint].T))
    return dict(zip(file["joint_names"], joints, strict=True))


@pytest.mark.parametrize("subject", ["cmu_002", "cmu_008", "cmu_060", "accad_female1", "mhad_09"])
def test_limbs_point_where_the_performers_did(shared, subject):
    path = shared / "motion/train" / f"{subject}.npz"
    theirs, clip = captured_joints(path), MotionLibrary(path).clips[0]
    body = sample_body(np.random.default_rng(0), "train")
    _, ours = rig.forward_kinematics(matrix(clip.rotations), clip.root, body.offsets)
    for bone in rig.FOREARM + rig.HAND + rig.SHIN + rig.FOOT:
        parent = rig.PARENTS[bone]
        wanted = unit(theirs[rig.NAMES[bone]] - theirs[rig.NAMES[parent]])
        assert np.abs(unit(ours[:, bone] - ours[:, parent]) - wanted).max() < 0.02


def test_head_pitch_is_one_bias_for_a_subject(shared):
    clips = MotionLibrary(shared / "motion/train/mhad_09.npz").clips
    assert len(clips) > 10
    assert len({clip.head_pitch for clip in clips}) == 1


def test_rare_postures_are_favoured_only_on_request(tmp_path):
    rotations, root = walk(1)
    rotations["Hips"] = Rotation.from_rotvec(np.tile([1.4, 0, 0], (len(root), 1)))
    (tmp_path / "a.bvh").write_text(bvh_text((rotations, root)))
    (tmp_path / "b.bvh").write_text(bvh_text(walk(19)))
    library, rng = MotionLibrary(tmp_path), np.random.default_rng(0)
    plain, favoured = (
        np.mean([library.draw(rng, favour)[0] is library.clips[0] for _ in range(5000)])
        for favour in (False, True)
    )
    assert plain == pytest.approx(7 / 121, abs=0.01)  # of the moments, ten frames apart
    assert favoured > 1.2 * plain


def test_folders_are_searched_for_motion_alone(tmp_path):
    (tmp_path / "day 1").mkdir()
    (tmp_path / "day 1/WALK.BVH").write_text(bvh_text())
    (tmp_path / "._walk.bvh").write_bytes(b"\0\5\x16\7")
    (tmp_path / "notes.txt").write_text("not motion")
    assert MotionLibrary([str(tmp_path)]).seconds == {"unlabelled": pytest.approx(4, abs=0.02)}


def test_missing_motion_is_explained(tmp_path):
    with pytest.raises(InputError, match="does not exist"):
        MotionLibrary(tmp_path / "absent")
    with pytest.raises(InputError, match="holds no motion"):
        MotionLibrary(tmp_path)
    with pytest.raises(InputError, match="no motion was given"):
        MotionLibrary([])


def test_other_archives_are_refused(tmp_path):
    path = tmp_path / "other.npz"
    np.savez(path, poses=np.zeros(3))
    with pytest.raises(InputError, match=r"other\.npz .*missing or damaged .*joint_names"):
        MotionLibrary(path)
    path.write_bytes(path.read_bytes()[:100])
    with pytest.raises(InputError, match="not a complete"):
        MotionLibrary(path)
    np.savez(path, joint_names=np.array([{}]))
    with pytest.raises(InputError, match="allow_pickle"):
        MotionLibrary(path)
