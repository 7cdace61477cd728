"""YAML read by declared types. Left to itself, YAML takes `no` for false, `010` for 8 and `1.10` for 1.1."""

from collections.abc import Mapping
from contextlib import suppress
from functools import cache
from typing import Any

import msgspec
import yaml

from pipec.api.inner_types import type_inside
from pipec_model.values.types import BOOL, DIR, FILE, INT, JSON, TEXT, Field, Record, Type, required

# The parser is slow, and takes several hundred bytes for each value.
MAX_YAML_CHARACTERS = 4_000_000

_NULLS = ("", "~", "null", "Null", "NULL")
_BOOLS = ("true", "True", "TRUE", "false", "False", "FALSE")
_MERGE = "<<"


def read_yaml(text: str, declared: Mapping[str, Type]) -> Any:
    """The document as JSON data. Raises ValueError."""
    _require_within_limit(len(text), "it")
    try:
        root = yaml.compose(text, _Untagged)
        if root is None:
            return {}
        _require_within_limit(_written_out_size(root), "with its aliases written out, it")
        return _value(root, Record("inputs", {name: Field(type) for name, type in declared.items()}))
    except yaml.MarkedYAMLError as error:
        problem = ", ".join(filter(None, (error.context, error.problem)))
        raise ValueError(f"{problem} (line {error.problem_mark.line + 1})" if error.problem_mark else problem) from None
    except yaml.YAMLError as error:
        raise ValueError(str(error).splitlines()[0]) from None


class _Untagged(yaml.BaseLoader):
    def get_event(self) -> Any:
        event = super().get_event()  # type: ignore[no-untyped-call]
        if getattr(event, "tag", None):
            raise _mistake(event, f"the tag `{event.tag}` is not read, since each input has a declared type")
        return event


def _require_within_limit(size: int, subject: str) -> None:
    if size > MAX_YAML_CHARACTERS:
        raise ValueError(f"{subject} has more than {MAX_YAML_CHARACTERS:,} characters; give that much data as JSON")


def _written_out_size(root: yaml.Node) -> int:
    """Each node is visited once, however many aliases stand for it."""

    @cache
    def size(node: yaml.Node) -> int:
        if isinstance(node, yaml.MappingNode):
            return 1 + sum(size(key) + size(item) for key, item in node.value)
        return 1 + (sum(map(size, node.value)) if isinstance(node, yaml.SequenceNode) else len(node.value))

    return size(root)


def _value(node: yaml.Node, type: Type) -> Any:
    if isinstance(node, yaml.ScalarNode):
        return node.value if node.style else _unquoted(node.value, type)
    if isinstance(node, yaml.SequenceNode):
        return [_value(item, type_inside(type)) for item in node.value]
    return {key: _value(item, type_inside(type, key)) for key, item in _entries(node).items()}


def _entries(mapping: yaml.Node) -> dict[str, yaml.Node]:
    """Its own entries override those that it merges, and an earlier merge a later one."""
    if not isinstance(mapping, yaml.MappingNode):
        raise _mistake(mapping, f"`{_MERGE}` takes a map, or a list of maps")
    merged: dict[str, yaml.Node] = {}
    own = {}
    for key, item in mapping.value:
        if not isinstance(key, yaml.ScalarNode):
            raise _mistake(key, "a key must be text; put quotes around a value that starts with `{`")
        if key.value == _MERGE and not key.style:
            for other in reversed(item.value) if isinstance(item, yaml.SequenceNode) else [item]:
                merged |= _entries(other)
        elif key.value in own:
            raise _mistake(key, f"the key `{key.value}` is given more than once in one map")
        else:
            own[key.value] = item
    return merged | own


def _unquoted(text: str, type: Type) -> Any:
    if text in _NULLS and type not in (TEXT, FILE, DIR):
        return None
    wanted = required(type)
    if wanted in (TEXT, FILE, DIR):
        return text
    if wanted == BOOL or text in _BOOLS:
        return yaml.SafeLoader.bool_values.get(text.lower(), text)
    with suppress(ValueError):
        return msgspec.json.decode(text) if wanted == JSON else int(text) if wanted == INT else float(text)
    return text


def _mistake(place: Any, problem: str) -> yaml.MarkedYAMLError:
    return yaml.MarkedYAMLError(problem=problem, problem_mark=place.start_mark)
