"""A ROS parameter file, as the launch files need it. This imports neither NumPy nor ROS."""

import re
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any

import yaml

from e3dpsm_ros.yaml_loader import compose_yaml, construct_yaml


def _sections(mapping: Any, prefix: str = "") -> Iterator[tuple[str, yaml.MappingNode]]:
    """Each pattern of node names, such as /**, with its parameters. Namespaces may be nested."""
    for key, part in mapping.value if isinstance(mapping, yaml.MappingNode) else ():
        if key.value != "ros__parameters":
            yield from _sections(part, f"{prefix}/{key.value.strip('/')}")
        elif isinstance(part, yaml.MappingNode):
            yield prefix, part


def values_for(path: Path, node: str) -> dict[str, Any]:
    """What the file sets for the node of this full name."""
    found: dict[str, Any] = {}
    for pattern, section in _sections(compose_yaml(path.read_bytes(), path)):
        parts = ({"**": "(/.+)?", "*": "/[^/]+"}.get(p, "/" + p) for p in pattern.split("/")[1:])
        if re.fullmatch("".join(parts), node):
            found |= construct_yaml(section, path)
    return found


def without(path: Path, names: Collection[str]) -> str:
    """The file's text without these parameters, so that they can be overridden.

    ROS itself ignores an override whose type differs from the file's value, such as 25.0 for 100.
    """
    document = compose_yaml(path.read_bytes(), path)
    for _, section in _sections(document):
        section.value = [(key, value) for key, value in section.value if key.value not in names]
    return yaml.serialize(document) if document else ""
