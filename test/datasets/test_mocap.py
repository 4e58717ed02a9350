"""Users' own recordings with motion capture."""

import numpy as np
import pytest
from labelled_data import PERIOD_NS, events_between, pose_at, write_own_data

from e3dpsm_ros.datasets import EE3DWriter, LabelledBagWriter, open_labelled
from e3dpsm_ros.errors import InputError
from e3dpsm_ros.skeleton import JOINTS


def edit_rows(path, change):
    rows = [line.split(",") for line in path.read_text().splitlines()]
    change(rows)
    path.write_text("\n".join(map(",".join, rows)))


def test_joints_arrive_in_the_optical_frame_on_the_event_clock(tmp_path):
    labelled = open_labelled(write_own_data(tmp_path, frames=10))
    np.testing.assert_allclose(labelled.truth.t_ns, np.arange(21) * 10_000_000, atol=1)
    np.testing.assert_allclose(labelled.truth.joints, pose_at(labelled.truth.t_ns), atol=1e-6)
    assert labelled.calibration == "ee3d"


def test_a_spreadsheets_csv_gives_the_same_labels(tmp_path):
    clean = open_labelled(write_own_data(tmp_path, frames=5)).truth
    header, *rows = (tmp_path / "walk.csv").read_text().splitlines()
    header = header.upper().replace("LEFT_WRIST", "LHand").replace("TIME", '"Time (s)"')
    text = "\r\n".join([header.replace(",", ", ") + ",Note", *(f"{row},ok" for row in rows[::-1])])
    path = write_own_data(tmp_path, frames=5, columns={"left_wrist": "LHand", "time": "Time (s)"})
    (tmp_path / "walk.csv").write_bytes(f"{text}\r\n,,,\r\n\r\n".encode("utf-8-sig"))
    np.testing.assert_array_equal(open_labelled(path).truth.joints, clean.joints)


@pytest.mark.parametrize(("separator", "point"), [(",", "."), (";", ","), ("\t", "."), ("\t", ",")])
def test_titles_separators_and_decimal_commas_give_the_same_labels(tmp_path, separator, point):
    path, capture = write_own_data(tmp_path, frames=2), tmp_path / "walk.csv"
    clean = open_labelled(path).truth
    table = capture.read_text().replace(",", separator).replace(".", point)
    capture.write_bytes(f"sep={separator}\nTime,10:15\nS\xe9ance 3\n\n{table}".encode("cp1252"))
    np.testing.assert_array_equal(open_labelled(path).truth.joints, clean.joints)
    np.testing.assert_array_equal(open_labelled(path).truth.t_ns, clean.t_ns)


def test_drop_outs_are_missing_labels(tmp_path):
    def drop(rows):
        rows[2][20] = ""
        rows[4][4:8] = ["0"] * 4
        rows[6][8:11] = ["0"] * 3
        rows[8][30] = "NaN"

    path = write_own_data(tmp_path, frames=5)
    edit_rows(tmp_path / "walk.csv", drop)
    assert np.flatnonzero(~open_labelled(path).truth.labelled).tolist() == [1, 3, 5, 7]


def test_joints_that_are_already_in_the_optical_frame(tmp_path):
    path = write_own_data(tmp_path, frames=2, camera_in_headset="none", units="m")
    header = ",".join(["time", *(f"{joint}_{axis}" for joint in JOINTS for axis in "xyz")])
    np.savetxt(tmp_path / "walk.csv", [[100, *pose_at(0).ravel()]], "%f", ",", "\n", header, "", "")
    np.testing.assert_allclose(open_labelled(path).truth.joints, [pose_at(0)], atol=1e-6)


def test_joint_at_origin_of_optical_frame_is_missing_label(tmp_path):
    path = write_own_data(tmp_path, frames=2, camera_in_headset="none", units="m")
    header = ",".join(["time", *(f"{joint}_{axis}" for joint in JOINTS for axis in "xyz")])
    rows = np.array([[100 + row / 100, *pose_at(0).ravel()] for row in range(3)])
    rows[1, 13:16] = 0
    np.savetxt(tmp_path / "walk.csv", rows, "%f", ",", header=header, comments="")
    assert open_labelled(path).truth.labelled.tolist() == [True, False, True]


@pytest.mark.parametrize("writer_class", [LabelledBagWriter, EE3DWriter])
def test_joint_at_origin_is_missing_label_in_converted_capture(tmp_path, writer_class):
    joints = pose_at(np.arange(3) * PERIOD_NS)
    joints[1, 4] = 0
    with writer_class(tmp_path / "walk", (640, 480)) as writer:
        writer.write_events(events_between(0, 2 * PERIOD_NS))
        for row in range(3):
            writer.write_truth(row * PERIOD_NS, joints[row])
    assert open_labelled(tmp_path / "walk").truth.labelled.tolist() == [True, False, True]


@pytest.mark.parametrize(("row_count", "missing_count"), [(1, 1), (5, 0)])
def test_headset_at_origin_is_lost_unless_always_there(tmp_path, row_count, missing_count):
    def move_to_origin(rows):
        for row in rows[1 : 1 + row_count]:
            values = np.array(row, float)
            values[8:] -= np.tile(values[1:4], 16)
            values[1:4] = 0
            row[:] = map(str, values)

    path = write_own_data(tmp_path, frames=2)
    edit_rows(tmp_path / "walk.csv", move_to_origin)
    assert (~open_labelled(path).truth.labelled).sum() == missing_count


def test_repeated_action_is_rejected_and_list_of_spans_is_kept(tmp_path):
    path = write_own_data(tmp_path, frames=2)
    text = path.read_text()
    path.write_text(f"{text}actions:\n  walk: [100, 100.005]\n  walk: [100.025, 101]\n")
    with pytest.raises(InputError, match="the key 'walk' repeats"):
        open_labelled(path)
    path.write_text(f"{text}actions:\n  walk: [[100, 100.005], [100.025, 101]]\n")
    assert open_labelled(path).truth.action.tolist() == ["walk", "", "", "walk", "walk"]


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"units": "m"}, "check units"),
        ({"units": "inch"}, "units must be m, cm or mm"),
        ({"time_offset_s": None}, "lacks time_offset_s"),
        ({"time_offset_s": "soon"}, "time_offset_s must be"),
        ({"time_offset_s": 1.7e15}, "times must be seconds"),
        ({"actions": {"walk": [1, 2, 3, 4]}}, "actions must be"),
        ({"offset": 1}, "unknown key 'offset'"),
        ({"camera_in_headset": [1, 2, 3]}, "camera_in_headset must be"),
        ({"camera_in_headset": {"position": [0, 0, 0], "quaternion": [0] * 4}}, "must be"),
        ({"camera_in_headset": {"position": [150, 0, 40], "quaternion": [0, 0, 0, 1]}}, "behind"),
        ({"columns": {"neck": "C7"}}, "no column 'C7_x'"),
        ({"columns": {"pelvis": "Hips"}}, "columns must be"),
        ({"recording": "gone.mcap"}, r"gone\.mcap"),
        ({"mocap": "gone.csv"}, r"gone\.csv"),
    ],
)
def test_a_wrong_description_is_refused_with_the_cause(tmp_path, changes, cause):
    with pytest.raises((InputError, FileNotFoundError), match=cause):
        open_labelled(write_own_data(tmp_path, frames=2, **changes))


@pytest.mark.parametrize(
    ("cells", "cause"),
    [(["1", "2", "n/a"] * 20, "n/a"), (['"1,651"'] * 60, "1,651"), (["1"] * 9, "after 9 cells")],
)
def test_a_bad_row_is_named_by_its_line(tmp_path, cells, cause):
    def spoil(rows):
        rows[3] = cells
        rows.insert(0, ["A title"])

    path = write_own_data(tmp_path, frames=2)
    edit_rows(tmp_path / "walk.csv", spoil)
    with pytest.raises(InputError, match=rf"walk\.csv, line 5: .*{cause}"):
        open_labelled(path)


def test_a_calibration_in_place_of_a_description_is_told_where_to_go(tmp_path):
    (tmp_path / "lens.yaml").write_text("image_width: 640\n")
    with pytest.raises(InputError, match="after --calibration"):
        open_labelled(tmp_path / "lens.yaml")
