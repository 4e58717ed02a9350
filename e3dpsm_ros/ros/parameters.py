"""ROS parameters, derived from a dataclass of settings."""

from collections.abc import Iterable
from dataclasses import Field, fields, replace
from typing import Any

from rcl_interfaces.msg import FloatingPointRange, IntegerRange, ParameterDescriptor
from rclpy.exceptions import ParameterException
from rclpy.node import Node
from rclpy.parameter import Parameter

from e3dpsm_ros.errors import InputError


def declare(node: Node, kind: type) -> Any:
    """Declare each field of `kind`, and return the settings that the node was started with."""
    values = {}
    for item in fields(kind):
        try:
            parameter = node.declare_parameter(item.name, item.default, _descriptor(item))
        except ParameterException as error:
            raise InputError(f"{item.name} must be {_allowed(item)}") from error
        values[item.name] = parameter.value
    return kind(**values)


def changed(settings: Any, parameters: Iterable[Parameter], loaded: bool) -> Any:
    """The settings with those of `parameters` that are theirs. A bad change raises InputError."""
    items = {item.name: item for item in fields(settings)}
    wanted = replace(settings, **{new.name: new.value for new in parameters if new.name in items})
    for name, item in items.items():
        if (
            loaded
            and not item.metadata["live"]
            and getattr(wanted, name) != getattr(settings, name)
        ):
            raise InputError(f"{name} cannot change now; deactivate and clean up the node first")
    return wanted


def _descriptor(item: Field) -> ParameterDescriptor:
    # The settings check the type themselves, so that rate_hz:=200 is as good as rate_hz:=200.0.
    descriptor = ParameterDescriptor(description=item.metadata["description"], dynamic_typing=True)
    limits = item.metadata["limits"]
    if limits and isinstance(item.default, float):
        low, high = map(float, limits)
        descriptor.floating_point_range = [FloatingPointRange(from_value=low, to_value=high)]
    elif limits:
        descriptor.integer_range = [IntegerRange(from_value=limits[0], to_value=limits[1])]
    rules = [_allowed(item)] if item.metadata["choices"] else []
    rules += [] if item.metadata["live"] else ["fixed while the node is configured"]
    descriptor.additional_constraints = "; ".join(rules)
    return descriptor


def _allowed(item: Field) -> str:
    if limits := item.metadata["limits"]:
        return f"from {limits[0]:g} to {limits[1]:g}"
    if choices := item.metadata["choices"]:
        return f"one of {', '.join(choices)}"
    return f"of type {type(item.default).__name__}"
