"""Egocentric 3D human pose from a head-worn event camera.

A colcon build replaces this file with rosidl's, so it can hold no API.
"""

from pkgutil import extend_path

# From the repository's root, this folder would otherwise hide the generated e3dpsm_ros.msg.
__path__ = extend_path(__path__, __name__)
