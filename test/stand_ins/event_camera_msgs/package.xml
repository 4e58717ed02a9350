<?xml version="1.0"?>
<package format="3">
  <name>event_camera_msgs</name>
  <version>0.0.0</version>
  <description>The field lists of event_camera_msgs, for a machine without it.</description>
  <maintainer email="maintainers@example.com">The e3dpsm_ros maintainers</maintainer>
  <license>Apache-2.0</license>
  <buildtool_depend>ament_cmake</buildtool_depend>
  <member_of_group>rosidl_interface_packages</member_of_group>
  <export><build_type>ament_cmake</build_type></export>
</package>
