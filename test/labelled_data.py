"""Small labelled recordings for tests: a swaying figure whose joints fire the events."""

import numpy as np
import yaml
from scipy.spatial.transform import Rotation

from e3dpsm_ros.camera import EE3D
from e3dpsm_ros.datasets import EE3DWriter, LabelledBagWriter, open_labelled
from e3dpsm_ros.events import EventBatch
from e3dpsm_ros.events.bags import Bag
from e3dpsm_ros.skeleton import INDEX, JOINTS

STANDING = np.array(
    [
        [0.00, 0.17, 0.12],
        [-0.01, 0.21, 0.21],
        [0.18, 0.25, 0.27],
        [0.25, 0.22, 0.52],
        [0.29, 0.01, 0.49],
        [-0.17, 0.24, 0.28],
        [-0.24, 0.23, 0.53],
        [-0.27, 0.05, 0.50],
        [0.10, 0.27, 0.84],
        [0.14, 0.25, 1.26],
        [0.20, 0.40, 1.65],
        [0.22, 0.26, 1.70],
        [-0.09, 0.23, 0.84],
        [-0.08, 0.12, 1.25],
        [-0.05, 0.13, 1.66],
        [-0.06, -0.02, 1.70],
    ]
)
PERIOD_NS = 20_000_000


def pose_at(t_ns):
    """(..., 16, 3): the figure sways about the optical axis and swings its limbs."""
    seconds = np.asarray(t_ns, float)[..., None, None] / 1e9
    reach = np.linalg.norm(STANDING, axis=1, keepdims=True)
    return STANDING + 0.08 * reach * np.sin(4 * seconds + np.array([0.0, 1.5, 3.0]))


def events_between(start_ns, end_ns, per_ms=100, seed=0):
    """Events around the images of the joints, at whole microseconds."""
    random = np.random.default_rng([seed, start_ns])
    count = (end_ns - start_ns) * per_ms // 1_000_000
    t_ns = np.sort(random.integers(start_ns // 1000, end_ns // 1000, count)) * 1000
    points = pose_at(t_ns)[np.arange(count), random.integers(16, size=count)]
    pixels = EE3D.project(points) + random.normal(0, 6, (count, 2))
    x, y = np.clip(np.rint(pixels), 0, (639, 479)).astype(np.uint16).T
    return EventBatch(t_ns, x, y, random.integers(2, size=count, dtype=np.uint8))


def visible_at(frame):
    return np.arange(16) != frame % 16


def fill(writer, frames, missing=(), per_ms=100):
    """Write labels 0 to `frames`, 20 ms apart, and the events between them."""
    for frame in range(frames + 1):
        t_ns = frame * PERIOD_NS
        if frame:
            writer.write_events(events_between(t_ns - PERIOD_NS, t_ns, per_ms))
        writer.write_truth(t_ns, None if frame in missing else pose_at(t_ns), visible_at(frame))


def write_ee3d(folder, frames=50, **options):
    with EE3DWriter(folder) as writer:
        fill(writer, frames, **options)
    return folder


def write_bag(path, frames=50, action=None, **options):
    with LabelledBagWriter(path, EE3D.size, EE3D.camera_info(), action=action) as writer:
        fill(writer, frames, **options)
    return path


def write_own_data(folder, name="walk", frames=50, **changes):
    """A text recording, a capture in the room's frame in mm on a later clock, and a description."""
    folder.mkdir(exist_ok=True)
    events = events_between(0, frames * PERIOD_NS)
    rows = np.column_stack([events.t_ns / 1e9, events.x, events.y, events.polarity])
    np.savetxt(folder / f"{name}.txt", rows, "%.6f %d %d %d")

    t_ns = np.arange(2 * frames + 1) * PERIOD_NS // 2
    headset = Rotation.from_euler("zy", np.column_stack([t_ns / 1e9, np.sin(t_ns / 4e8) / 3]))
    position = np.column_stack([t_ns / 1e6, 0 * t_ns, 1700 + 0 * t_ns])
    mount = Rotation.from_euler("xz", [170, -90], degrees=True)
    lines = []
    for row, t in enumerate(t_ns):
        in_headset = mount.apply(1000 * pose_at(t)) + np.array([150, 0, 40])
        in_room = headset[row].apply(in_headset) + position[row]
        lines.append([t / 1e9 + 100, *position[row], *headset[row].as_quat(), *in_room.ravel()])
    names = ["time", *(f"headset_{part}" for part in ("x", "y", "z", "qx", "qy", "qz", "qw"))]
    names += [f"{joint}_{axis}" for joint in JOINTS for axis in "xyz"]
    np.savetxt(folder / f"{name}.csv", lines, "%.7f", ",", header=",".join(names), comments="")

    description = {
        "recording": f"{name}.txt",
        "size": [640, 480],
        "calibration": "ee3d",
        "mocap": f"{name}.csv",
        "units": "mm",
        "time_offset_s": -100,
        "camera_in_headset": {"position": [150, 0, 40], "quaternion": mount.as_quat().tolist()},
    }
    (folder / f"{name}.yaml").write_text(yaml.safe_dump(description | changes))
    return folder / f"{name}.yaml"


def assert_wearer_stands_on_z(bag):
    """In base_link the feet are at z = 0 and the head above them, as REP-103 has it."""
    transforms = [message.transforms[0].transform for _, message in Bag(bag).read("/tf")]
    in_base_link = []
    for transform, joints in zip(transforms, open_labelled(bag).truth.joints, strict=True):
        position, quaternion = transform.translation, transform.rotation
        rotation = Rotation.from_quat([quaternion.x, quaternion.y, quaternion.z, quaternion.w])
        in_base_link.append(rotation.apply(joints) + np.array([position.x, position.y, position.z]))
    heights = np.array(in_base_link)[..., 2]
    assert abs(np.median(heights.min(axis=1))) < 0.1
    assert 1.2 < np.median(heights[:, INDEX["head"]]) < 1.9
