"""Make the ROS wheels in this virtual environment work with no environment variable.

Usage: python repair_ros_wheels.py WORKSPACE_LIB, the folder of the libraries that colcon builds.
"""

import re
import subprocess
import sys
import sysconfig
from importlib import metadata
from pathlib import Path

PREFIX = Path(sys.prefix)
SITE_PACKAGES = Path(sysconfig.get_path("purelib"))


def link_libraries(workspace_lib: Path) -> None:
    """Write the search path into each library, in place of the wheels' start-up hook.

    That hook sets LD_LIBRARY_PATH by executing every Python of the environment a second time.
    """
    folders = [workspace_lib, PREFIX / "lib", *sorted(SITE_PACKAGES.glob("ros_*.libs"))]
    libraries = {
        Path(str(file.locate())).resolve()
        for wheel in metadata.distributions()
        if wheel.name.replace("_", "-").startswith("ros-")
        for file in wheel.files or ()
        if ".so" in file.suffixes
    }
    search_path = ":".join(map(str, folders))
    subprocess.run([PREFIX / "bin/patchelf", "--set-rpath", search_path, *libraries], check=True)
    (SITE_PACKAGES / "ros_wheels_bootstrapper.pth").unlink(missing_ok=True)


def forget_missing_includes() -> None:
    """Drop include folders of the machine that built the wheels: CMake stops at them."""
    for export in PREFIX.glob("share/*/cmake/export_*__rosidl_generator_pyExport.cmake"):
        pattern = r'(INTERFACE_INCLUDE_DIRECTORIES )"[^"]*/opt/[^"]*"'
        export.write_text(re.sub(pattern, r'\1""', export.read_text()))


if __name__ == "__main__":
    link_libraries(Path(sys.argv[1]).resolve())
    forget_missing_includes()
