"""Room for the events that come while the thread that receives them waits for a core.

Between processes, Fast DDS sends through 0.5 MB of the publisher's shared memory, and overwrites
what has not been read. That is three messages of 10,000 events, and a scheduler's time slice is
longer. A subscriber cannot enlarge it, but it can ask for UDP, whose buffer is its own.
"""

import os
import socket
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from rclpy.utilities import get_rmw_implementation_identifier

BUFFER_BYTES = 8 << 20  # Linux grants net.core.rmem_max at most, and then doubles it
ENOUGH_BYTES = 2 << 20  # with less, UDP is little better than shared memory
BRANDS = "FASTRTPS", "FASTDDS"  # before version 3, and since
SERVERS = "ROS_DISCOVERY_SERVER", "FASTDDS_ENVIRONMENT_FILE", "ROS2_EASY_MODE"
# This adds no transport and no peer, so whatever keeps ROS on this machine still does.
UDP_PROFILE = """<dds xmlns="http://www.eprosima.com/XMLSchemas/fastRTPS_Profiles"><profiles>
  <participant profile_name="receive_by_udp" is_default_profile="true"><rtps>
    <defaultUnicastLocatorList><locator><udpv4/></locator></defaultUnicastLocatorList>
  </rtps></participant>
</profiles></dds>"""


def profile_variables(path: Path) -> dict[str, str]:
    """The environment that gives Fast DDS this profile. Empty if the user has configured it."""
    for brand in BRANDS:
        names = f"{brand}_DEFAULT_PROFILES_FILE", f"{brand}_BUILTIN_TRANSPORTS"
        if any(map(os.environ.get, names)) or Path(f"DEFAULT_{brand}_PROFILES.xml").exists():
            return {}
    return {f"{brand}_DEFAULT_PROFILES_FILE": str(path) for brand in BRANDS}


@contextmanager
def roomy_reception() -> Iterator[None]:
    """Make the process's first node in here. It receives by UDP, if that has more room."""
    variables = {}
    with ExitStack() as stack:
        with suppress(OSError):  # as with no folder to write to; the node runs all the same
            if _udp_is_better():
                profile = stack.enter_context(tempfile.NamedTemporaryFile("w", suffix=".xml"))
                print(UDP_PROFILE, file=profile, flush=True)
                variables = profile_variables(Path(profile.name))
        for name, value in variables.items():
            os.environ[name] = value
            stack.callback(os.environ.pop, name)
        yield
    # A profile cannot size the sockets that ROS opens when it is kept to localhost.
    for link in Path("/proc/self/fd").glob("*") if variables else ():
        if link.is_socket():
            with socket.fromfd(int(link.name), socket.AF_INET, socket.SOCK_DGRAM) as receiver:
                _enlarge(receiver)


def _udp_is_better() -> bool:
    # A discovery server may lead to publishers that only TCP reaches.
    if "fastrtps" not in get_rmw_implementation_identifier() or any(map(os.environ.get, SERVERS)):
        return False
    with socket.socket(type=socket.SOCK_DGRAM) as probe:
        return _enlarge(probe) >= ENOUGH_BYTES


def _enlarge(receiver: socket.socket) -> int:
    receiver.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, BUFFER_BYTES)
    return receiver.getsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF)
