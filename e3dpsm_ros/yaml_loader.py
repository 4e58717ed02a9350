"""Load the YAML that users write. PyYAML alone keeps only the last value of a repeated key."""

from typing import Any

import yaml
from yaml.constructor import SafeConstructor

from e3dpsm_ros.errors import InputError

_MERGE_TAG = "tag:yaml.org,2002:merge"
_PARSE_ERRORS = (yaml.YAMLError, ValueError, RecursionError)


def load_yaml(text: str | bytes, source: object) -> Any:
    """`yaml.safe_load`, but a repeated key or invalid YAML raises InputError about `source`."""
    return construct_yaml(compose_yaml(text, source), source)


def compose_yaml(text: str | bytes, source: object) -> yaml.Node | None:
    """The node tree of `text`, for a format that allows some keys to repeat; None if empty."""
    try:
        return yaml.compose(text, yaml.SafeLoader)
    except _PARSE_ERRORS as error:
        raise _describe_error(error, source) from error


def construct_yaml(node: yaml.Node | None, source: object) -> Any:
    """The value of a node from `compose_yaml`. No mapping in it may repeat a key."""
    try:
        _require_unique_keys(node, source, set())
        return node and SafeConstructor().construct_document(node)
    except InputError:
        raise
    except _PARSE_ERRORS as error:
        raise _describe_error(error, source) from error


def _describe_error(error: Exception, source: object) -> InputError:
    return InputError(f"{source} is not YAML: {' '.join(str(error).split())}")


def _require_unique_keys(node: yaml.Node | None, source: object, visited: set[yaml.Node]) -> None:
    if not isinstance(node, yaml.CollectionNode) or node in visited:  # aliases share their nodes
        return
    visited.add(node)
    if isinstance(node, yaml.SequenceNode):
        for child in node.value:
            _require_unique_keys(child, source, visited)
        return
    line_numbers: dict[Any, int] = {}
    for key, value in node.value:
        _require_unique_keys(value, source, visited)
        if not isinstance(key, yaml.ScalarNode) or key.tag == _MERGE_TAG:
            continue
        # 1 and "1" have the same text, and 1.1 and 1.10 the same value.
        for identity in {key.value, SafeConstructor().construct_object(key)}:
            if identity in line_numbers:
                raise InputError(
                    f"{source}, line {key.start_mark.line + 1}: the key {key.value!r} repeats "
                    f"that of line {line_numbers[identity]}; keep one, or merge their values"
                )
            line_numbers[identity] = key.start_mark.line + 1
