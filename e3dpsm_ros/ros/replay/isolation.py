"""A ROS graph of our own, which neither finds a robot nor is found by one."""

import ctypes
import fcntl
import os
import secrets
import socket
import struct
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

CLONE_NEWNET = 0x40000000
SIOCSIFFLAGS, IFF_UP = 0x8914, 1
# Each of these would lead out of this machine.
PEERS = ("ROS_STATIC_PEERS", "ROS_DISCOVERY_SERVER", "CYCLONEDDS_URI")


@contextmanager
def private_graph() -> Iterator[None]:
    """Keep the ROS contexts and processes of this thread on loopback, in a random domain."""
    before = dict(os.environ)
    for name in PEERS:
        os.environ.pop(name, None)
    os.environ["ROS_DOMAIN_ID"] = str(1 + secrets.randbelow(100))
    os.environ["ROS_AUTOMATIC_DISCOVERY_RANGE"] = "LOCALHOST"
    if os.environ.get("ROS_DISTRO") == "humble":  # which knows only this older switch
        os.environ["ROS_LOCALHOST_ONLY"] = "1"
    try:
        with _loopback_only():
            yield
    finally:
        os.environ.clear()
        os.environ.update(before)


@contextmanager
def _loopback_only() -> Iterator[None]:
    """Move this thread to a network namespace with no way out, if it is allowed to make one."""
    with ExitStack() as stack:
        if sys.platform == "linux":
            libc = ctypes.CDLL(None)
            home = stack.enter_context(Path("/proc/thread-self/ns/net").open("rb"))
            if libc.unshare(CLONE_NEWNET) == 0:
                stack.callback(libc.setns, home.fileno(), CLONE_NEWNET)
                with socket.socket() as control:
                    fcntl.ioctl(control, SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", IFF_UP))
        yield
