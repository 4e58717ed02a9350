"""Message definitions for rosbags, which turns them into code: so never those found in a bag."""

from functools import lru_cache

from rosbags.serde import SerdeError
from rosbags.typesys import Stores, get_types_from_msg, get_typestore
from rosbags.typesys.store import Typestore

from e3dpsm_ros.errors import InputError

__all__ = ["EVENT_PACKET_FIELDS", "SerdeError", "define", "store_for", "typestore"]

EVENT_PACKET_FIELDS = """\
std_msgs/Header header
uint32 height
uint32 width
uint64 seq
uint64 time_base
string encoding
bool is_bigendian
uint8[] events
"""


def typestore(ros1: bool = False) -> Typestore:
    """The types that ship with ROS."""
    return get_typestore(Stores.ROS1_NOETIC if ros1 else Stores.ROS2_JAZZY)


def define(store: Typestore, type_name: str, definition: str | None) -> None:
    """Make sure that `store` knows a type, from the text of its .msg file if need be."""
    if type_name in store.types:
        return
    if definition is None or not all(part.isidentifier() for part in type_name.split("/")):
        raise InputError(f"the message type {type_name!r} is unknown")
    store.register(get_types_from_msg(definition, type_name))


@lru_cache(maxsize=16)
def store_for(ros1: bool, type_name: str, definition: str | None) -> Typestore:
    """A store that knows one more type. Bags share it, as each store generates 300 kB of code."""
    store = typestore(ros1)
    define(store, type_name, definition)
    return store
