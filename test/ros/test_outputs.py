"""What comes out on each topic, and when nothing does."""

import math

import numpy as np
import pytest
from e3dpsm_ros.msg import Skeleton
from hri_msgs.msg import IdsList
from ros.rig import every, stamp_ns
from sensor_msgs.msg import Image
from toy_models import SIGMA, patch, write_toy_model
from visualization_msgs.msg import Marker

from e3dpsm_ros.events import EventBatch
from e3dpsm_ros.ros.frames import FRAMES
from e3dpsm_ros.skeleton import INDEX
from e3dpsm_ros.tracking import Status

TRUSTED = Status.TRACKING, Status.HOLDING


def test_the_message_constants_are_the_librarys():
    for name, value in {**INDEX, **Status.__members__}.items():
        assert getattr(Skeleton, name.upper()) == value


def test_tf_goes_out_once_for_each_trusted_pose_and_for_no_other(start):
    rig = start(camera_frame="lens")
    tf, camera = rig.listen_to_tf(), rig.camera()
    rig.feed_until(camera, tf)
    rig.hold(camera)
    last = rig.track(camera, Status.LOST, polarity=0)
    rig.wait(lambda: not rig.skeletons()[-1].event_time_ns, "silence")

    stamps = [stamp_ns(skeleton) for skeleton in rig.skeletons()]
    assert stamps == sorted(set(stamps))
    sent = [stamp_ns(message.transforms[0]) for message in tf()]
    trusted = [stamp_ns(pose) for pose in rig.skeletons() if pose.status in TRUSTED]
    assert sent == [stamp for stamp in trusted if stamp >= sent[0]]
    assert sent[-1] < stamp_ns(last)
    parents = {item.child_frame_id: item.header.frame_id for item in tf()[0].transforms}
    assert parents.keys() == {f"{name}_wearer" for name in FRAMES}
    assert parents.pop("body_wearer") == last.header.frame_id == "lens"
    assert set(parents.values()) <= {"body_wearer", *parents}


def test_markers_are_well_formed_and_are_deleted_when_the_camera_falls_silent(start):
    rig = start(marker_lifetime_s=1.25)
    markers, camera = rig.listen_to_markers(), rig.camera()
    shown = rig.feed_until(camera, markers)[0].markers
    pose = rig.wait(lambda: [p for p in rig.poses() if p.header == shown[0].header])[0]

    by_name = {(marker.ns.removeprefix("wearer/"), marker.id): marker for marker in shown}
    assert len(by_name) == len(shown) == 19
    for marker in shown:
        assert (marker.action, marker.pose.orientation.w) == (Marker.ADD, 1.0)
        assert (marker.lifetime.sec, marker.lifetime.nanosec) == (1, 250_000_000)
    assert by_name["joints", 0].points == list(pose.position)
    assert by_name["status", 0].text == "wearer: TRACKING"
    cloud = by_name["uncertainty", Skeleton.LEFT_WRIST]
    assert cloud.pose.position == pose.position[Skeleton.LEFT_WRIST]
    assert [cloud.scale.x, cloud.scale.y, cloud.scale.z] == pytest.approx(np.multiply(SIGMA, 2))
    bones = by_name["bones", 0]
    left, right = (
        bones.colors[bones.points.index(pose.position[joint])]
        for joint in (Skeleton.LEFT_WRIST, Skeleton.RIGHT_WRIST)
    )
    assert left != right

    rig.wait(lambda: markers()[-1].markers[0].action == Marker.DELETE, "the markers' deletion")
    assert {(item.ns, item.id) for item in markers()[-1].markers} == {(m.ns, m.id) for m in shown}
    reports = len(rig.skeletons())
    rig.wait(lambda: len(rig.skeletons()) > reports + 3, "the status to go on")
    assert (rig.skeletons()[-1].status, rig.skeletons()[-1].event_time_ns) == (Status.LOST, 0)


def test_a_model_without_sigma_has_no_ellipsoids(start, tmp_path):
    rig = start(model=write_toy_model(tmp_path / "model", with_view=False))
    shown = rig.feed_until(rig.camera(), rig.listen_to_markers(), per_ms=1000)[0].markers
    assert {marker.ns for marker in shown} == {"wearer/bones", "wearer/joints", "wearer/status"}
    assert math.isnan(rig.poses()[-1].sigma[0].x)


def test_the_debug_image_shows_the_events(start):
    rig = start()
    images, camera = rig.listen(Image, "/pose_node/debug_image"), rig.camera()
    image = rig.feed_until(camera, images, corner=(100, 100))[0]
    picture = np.reshape(image.data, (image.height, image.width, 3)).astype(float)

    def around(x, y):
        row, column = y * image.height // 480, x * image.width // 640
        return picture[row - 20 : row + 20, column - 20 : column + 20].mean()

    assert (image.encoding, image.step) == ("rgb8", 3 * image.width)
    assert around(150, 150) > around(490, 150) + 5


def test_empty_messages_continue_holding_but_end_tracking(start):
    rig = start()
    camera = rig.camera()

    def get_timeout_status(previous_status):
        """Reach `previous_status`, send empty messages, and return the first status report."""
        rig.track(camera)
        if previous_status == Status.HOLDING:
            rig.hold(camera)
        skeleton_count = len(rig.skeletons())

        def send_empty_message():
            camera.send([EventBatch.empty()])
            return [item for item in rig.skeletons()[skeleton_count:] if not item.event_time_ns]

        return rig.wait(send_empty_message)[0].status

    assert get_timeout_status(Status.TRACKING) == Status.LOST
    # A stall of this machine gives LOST, so retry.
    rig.wait(lambda: get_timeout_status(Status.HOLDING) == Status.HOLDING)
    rig.wait(lambda: rig.skeletons()[-1].status == Status.LOST, "LOST without any message")


def test_a_state_that_is_not_finite_resets_itself(start):
    rig = start()
    y, x = np.divmod(np.arange(2 * 640 * 480) // 2, 640)
    dazzle = EventBatch(np.full(len(x), 499_000_000), x, y, np.arange(len(x)) % 2)
    camera = rig.camera().connected()
    camera.send([*every(patch(400, 499)), *(dazzle[part::8] for part in range(8))], pause_s=0.01)
    rig.track(camera)

    assert int(rig.report()["non_finite_steps"]) > 0
    assert all(math.isfinite(point.x) for pose in rig.skeletons() for point in pose.position)


def test_two_wearers_have_their_own_frames_and_share_the_list_of_bodies(start):
    rigs = {name: start([f"__ns:=/{name}"], body_id=name, silence_s=2.0) for name in ("ann", "bob")}
    ann, bob = rigs.values()
    tf, lists = ann.listen_to_tf(), ann.listen(IdsList, "/humans/bodies/tracked")
    cameras = ann.camera(), bob.camera()

    def both_list_both():
        bob.feed_until(cameras[1], lambda: True)
        return len({item.header.frame_id for item in lists() if item.ids == ["ann", "bob"]}) == 2

    ann.feed_until(cameras[0], both_list_both)
    roots = {
        (root.header.frame_id, root.child_frame_id) for root, *_ in (m.transforms for m in tf())
    }
    assert roots == {(f"{name}_camera_optical_frame", f"body_{name}") for name in rigs}
    assert bob.poses()[-1].body_id == "bob"
    ann.feed_until(cameras[0], lambda: lists()[-1].ids == ["ann"])
