"""The skeleton as stock RViz markers."""

import math

from builtin_interfaces.msg import Duration
from geometry_msgs.msg import Point, Vector3
from std_msgs.msg import ColorRGBA
from visualization_msgs.msg import Marker, MarkerArray

from e3dpsm_ros.drawing import colours
from e3dpsm_ros.msg import Skeleton
from e3dpsm_ros.skeleton import DRAWN_BONES, JOINTS
from e3dpsm_ros.tracking import Status

LABEL_Z = -0.15  # behind the lens, which is above the wearer's head


class SkeletonMarkers:
    """Markers that share the header and the points of `skeleton`, and so follow it."""

    def __init__(self, skeleton: Skeleton) -> None:
        self._skeleton = skeleton
        points = skeleton.position
        sides = [colours.bone_colour(joint, joint) for joint in range(len(JOINTS))]

        bones = self._marker("bones", 0, Marker.LINE_LIST, Vector3(x=0.02))
        bones.points = [points[joint] for bone in DRAWN_BONES for joint in bone]
        bones.colors = [_rgba(colours.bone_colour(*bone)) for bone in DRAWN_BONES for _ in bone]
        self._joints = self._marker(
            "joints", 0, Marker.SPHERE_LIST, Vector3(x=0.04, y=0.04, z=0.04)
        )
        self._joints.points = list(points)
        self._label = self._marker("status", 0, Marker.TEXT_VIEW_FACING, Vector3(z=0.08))
        self._label.pose.position = Point(z=LABEL_Z)
        self._clouds = [
            self._marker("uncertainty", joint, Marker.SPHERE, Vector3())
            for joint in range(len(JOINTS))
        ]
        for cloud, point, side in zip(self._clouds, points, sides, strict=True):
            cloud.pose.position, cloud.color = point, _rgba(side, alpha=0.3)
        self._always = [bones, self._joints, self._label]

    def shown(self, lifetime_s: float) -> MarkerArray:
        """The skeleton as it is now. An ellipsoid reaches one sigma, where the model gives one."""
        status = Status(self._skeleton.status)
        self._label.text = f"{self._skeleton.body_id}: {status.name}"
        self._label.color = self._joints.color = _rgba(colours.STATUS[status])
        markers = list(self._always)
        for cloud, sigma in zip(self._clouds, self._skeleton.sigma, strict=True):
            if 0 < sigma.x * sigma.y * sigma.z < math.inf:
                cloud.scale.x, cloud.scale.y, cloud.scale.z = 2 * sigma.x, 2 * sigma.y, 2 * sigma.z
                markers.append(cloud)
        lifetime = Duration()
        lifetime.sec, lifetime.nanosec = divmod(round(lifetime_s * 1e9), 10**9)
        for marker in markers:
            marker.action, marker.lifetime = Marker.ADD, lifetime
        return MarkerArray(markers=markers)

    def deleted(self) -> MarkerArray:
        """Each marker by name: DELETEALL would take another wearer's from a shared topic."""
        markers = [*self._always, *self._clouds]
        for marker in markers:
            marker.action = Marker.DELETE
        return MarkerArray(markers=markers)

    def _marker(self, part: str, index: int, kind: int, scale: Vector3) -> Marker:
        return Marker(
            header=self._skeleton.header,
            ns=f"{self._skeleton.body_id}/{part}",
            id=index,
            type=kind,
            scale=scale,
            color=_rgba(colours.CENTRE),
        )


def _rgba(colour: colours.Colour, alpha: float = 1.0) -> ColorRGBA:
    red, green, blue = colour
    return ColorRGBA(r=red / 255, g=green / 255, b=blue / 255, a=alpha)
