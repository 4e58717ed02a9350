import re

import numpy as np
import pytest
from made_up_motion import SKELETON, SPEED, bvh_text, walk
from scipy.ndimage import gaussian_filter1d
from scipy.spatial.transform import Rotation

from e3dpsm_ros.errors import InputError
from e3dpsm_ros.simulation import bvh, rig
from e3dpsm_ros.simulation.library import MotionLibrary

pytestmark = pytest.mark.filterwarnings("ignore:Gimbal lock")


@pytest.fixture
def load(tmp_path):
    def clips(text, encoding="utf-8"):
        (tmp_path / "take.bvh").write_bytes(text.encode(encoding))
        return MotionLibrary(tmp_path).clips

    return clips


def degrees_apart(first, second, bones=slice(None)):
    frames = slice(4, min(len(first.root), len(second.root)) - 4)
    a, b = (Rotation.from_quat(c.rotations[frames, bones].reshape(-1, 4)) for c in (first, second))
    return np.degrees((a.inv() * b).magnitude().max())


def scheme(pattern, sides, words):
    limbs = ["Shoulder", "Arm", "ForeArm", "Hand", "UpLeg", "Leg", "Foot"]
    names = {
        side + limb: pattern.format(side=mark, word=word)
        for side, mark in zip(("Left", "Right"), sides, strict=True)
        for limb, word in zip(limbs, words.split(), strict=True)
    }
    return lambda name: names.get(name, name)


def test_the_rig_takes_the_files_angles_and_pace(load):
    (clip,) = load(bvh_text())
    rotations, _ = walk()
    for name in ("LeftForeArm", "RightForeArm", "LeftUpLeg", "RightLeg"):
        ours = Rotation.from_quat(clip.rotations[:240, rig.NAMES.index(name)])
        assert np.degrees((ours.inv() * rotations[name][:-1]).magnitude().max()) < 0.5
    np.testing.assert_allclose((clip.root[120] - clip.root[60]) * 0.84, [0, 0, SPEED], atol=0.005)
    assert clip.head_pitch == pytest.approx(0.5, abs=0.01)


@pytest.mark.parametrize(
    "dialect",
    [
        {"scale": 1},
        {"scale": 39.37},
        {"order": "XYZ"},
        {"order": "YZX"},
        {"up": "z"},
        {"up": "root z"},
        {"positions": True},
        {"rate": 30},
        {"rate": 250},
        {"rename": lambda name: "mixamorig:" + name},
        {
            "rename": scheme(
                "{side}{word}", ("Left", "Right"), "Collar Shoulder Elbow Wrist Hip Knee Ankle"
            )
        },
        {"rename": scheme("{side}{word}", "lr", "Collar Shldr ForeArm Hand Thigh Shin Foot")},
        {
            "rename": scheme(
                "{word}_{side}", "lr", "clavicle upperarm lowerarm hand thigh calf foot"
            )
        },
        {
            "rename": scheme(
                "Bip01 {side} {word}", "LR", "Clavicle UpperArm Forearm Hand Thigh Calf Foot"
            )
        },
    ],
)
def test_every_dialect_gives_the_same_motion(load, dialect):
    (plain,), (other,) = load(bvh_text()), load(bvh_text(**dialect))
    assert degrees_apart(plain, other) < 0.5
    np.testing.assert_allclose(other.root[4:200], plain.root[4:200], atol=0.005)


def test_a_file_saved_on_windows_reads_the_same(load):
    (plain,) = load(bvh_text())
    (other,) = load(bvh_text().replace("\n", " \r\n").replace(" ", "\t") + "\r\n", "utf-8-sig")
    np.testing.assert_array_equal(other.rotations, plain.rotations)


def test_a_game_rig_is_read_from_its_straightest_frame(load):
    rotations, root = walk()
    with_t_pose = {n: Rotation.concatenate([Rotation.identity(), r]) for n, r in rotations.items()}
    turns = Rotation.random(len(SKELETON), 0)
    axes = {name: turns[index] for index, (name, _, _) in enumerate(SKELETON)}
    (other,) = load(bvh_text((with_t_pose, np.vstack([root[:1], root])), axes=axes))
    assert degrees_apart(load(bvh_text())[0], other) < 0.5


def make_glance(joint, turned_frames, angle_deg, t_pose_frame_count):
    """A stance with bent knees, which straighten while `joint` is turned to the left."""
    rotations, root = walk()
    turned = gaussian_filter1d(np.isin(np.arange(len(root)), turned_frames).astype(float), 4)
    angles = {name: np.zeros((len(root), 3)) for name in rotations}
    angles[joint][:, 1] = np.radians(angle_deg) * turned
    lowered = gaussian_filter1d((np.arange(len(root)) >= t_pose_frame_count).astype(float), 4)
    for side, sign in (("Left", -1), ("Right", 1)):
        angles[f"{side}Leg"][:, 0] = 0.2 * (1 - turned)
        angles[f"{side}Arm"][:, 2] = 1.3 * sign * lowered
    return {name: Rotation.from_rotvec(value) for name, value in angles.items()}, root


@pytest.mark.parametrize(
    ("joint", "turned_frames", "angle_deg", "t_pose_frame_count", "group"),
    [
        ("Head", range(170, 200), 35, 241, "axis-aligned"),
        ("Head", range(170, 200), 70, 0, "axis-aligned"),
        ("Head", range(40, 241), 35, 0, "axis-aligned"),
        ("Neck", range(170, 200), 35, 0, "axis-aligned"),
        ("Spine2", range(170, 200), 35, 0, "axis-aligned"),
        ("Head", range(170, 200), 35, 0, "arbitrary"),
        ("Head", range(60, 241), 60, 30, "arbitrary"),
    ],
)
def test_game_rig_has_no_offset_from_turn_in_straightest_frame(
    load, joint, turned_frames, angle_deg, t_pose_frame_count, group
):
    motion = make_glance(joint, turned_frames, angle_deg, t_pose_frame_count)
    turns = Rotation.random(24, 0) if group == "arbitrary" else Rotation.create_group("O")
    axes = {name: turns[index] for index, (name, _, _) in enumerate(SKELETON)}
    (plain,), (game_rig,) = load(bvh_text(motion)), load(bvh_text(motion, axes=axes))
    assert degrees_apart(plain, game_rig, slice(rig.HIPS, rig.HEAD + 1)) < 0.5


def test_game_rig_sample_looks_ahead_except_for_its_glance(shared):
    (clip,) = MotionLibrary(shared / "cases/formats/game_rig_glance.bvh").clips
    neck, head = (Rotation.from_quat(clip.rotations[:, bone]) for bone in (rig.NECK, rig.HEAD))
    yaw_deg = np.degrees((neck * head).as_rotvec()[:, 1])
    assert (np.median(yaw_deg), yaw_deg.max()) == pytest.approx((0, 35), abs=1)


def test_a_person_lying_along_z_is_not_stood_up(load):
    rotations, root = walk()
    rotations["Hips"] = Rotation.from_rotvec(np.tile([np.pi / 2, 0, 0], (len(root), 1)))
    (clip,) = load(bvh_text((rotations, 0 * root + [0, 0.1, 0])))
    spine = Rotation.from_quat(clip.rotations[50, rig.HIPS]).apply([0, 1, 0])
    np.testing.assert_allclose(spine, [0, 0, 1], atol=0.01)


def test_a_jump_cut_splits_the_clip(load):
    rotations, root = walk()
    root[120:, 0] += 2
    assert [round(len(clip.root), -1) for clip in load(bvh_text((rotations, root)))] == [120, 120]


def test_a_flipped_hand_is_bridged(load):
    rotations, root = walk()
    flipped = np.zeros((len(root), 3))
    flipped[100:130, 2] = np.pi
    rotations["LeftHand"] = Rotation.from_rotvec(flipped)
    assert degrees_apart(load(bvh_text((rotations, root)))[0], load(bvh_text())[0], rig.HAND) < 2


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda text: "", "no MOTION section"),
        (lambda text: text[:-500], "values, not 241 frames of 63 channels"),
        (lambda text: text[:-9] + " nan", "not finite"),
        (lambda text: text[:-9] + " 0,5", "0,5"),
        (lambda text: text.replace("0.0166667", "0"), "Frame Time of 0 s"),
        (lambda text: text.replace("RightForeArm", "Wing"), "recognisable as RightForeArm"),
        (lambda text: text.replace("}", "", 1), "braces do not match"),
        (lambda text: text.replace("}", "}}}", 1), "not one tree"),
        (lambda text: text.replace("OFFSET 28.0", "OFFSET 0.0"), "bone has no length"),
        (lambda text: re.sub(r"OFFSET .*", "OFFSET 1 0 0", text), "stands upright"),
        (lambda text: bvh_text(walk(0.2)), "no unbroken half second"),
    ],
)
def test_a_bad_file_is_refused_with_its_name_and_the_cause(load, damage, message):
    with pytest.raises(InputError, match=rf"take\.bvh .*{message}"):
        load(damage(bvh_text()))


def test_an_oversized_file_is_refused_unread(tmp_path):
    with (tmp_path / "huge.bvh").open("wb") as file:
        file.truncate(bvh.LARGEST_BYTES + 1)
    with pytest.raises(InputError, match="over 256 MiB"):
        MotionLibrary(tmp_path)


def test_random_damage_is_refused_or_gives_finite_motion(load):
    rng, words = np.random.default_rng(0), bvh_text(walk(0.7)).split(" ")
    outcomes = set()
    for _ in range(100):
        damaged = list(words)
        damaged[rng.integers(250)] = rng.choice(["", "}", "{", "0", "-1e30", "JOINT Head\n{"])
        try:
            clips = load(" ".join(damaged))
        except InputError:
            outcomes.add("refused")
        else:
            outcomes.add(
                all(np.isfinite(c.rotations).all() and np.isfinite(c.root).all() for c in clips)
            )
    assert outcomes == {"refused", True}
