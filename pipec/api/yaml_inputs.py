"""YAML read by declared types. Left to itself, YAML takes `no` for false, `010` for 8 and `1.10` for 1.1."""

import re
from collections.abc import Mapping
from contextlib import suppress
from functools import cache
from typing import Any

import msgspec
import yaml

from pipec_model.values.data import MAX_DEPTH
from pipec_model.values.types import BOOL, FLOAT, INT, Field, Record, Type, is_written_bare, required
from pipec_runtime.inputs.text import read_number
from pipec_runtime.inputs.values import type_inside

# The parser takes several hundred bytes for each value.
MAX_YAML_CHARACTERS = 4_000_000

_NULLS = ("", "~", "null", "Null", "NULL")
_BOOLS = ("true", "True", "TRUE", "false", "False", "FALSE")
_MERGE = "<<"
_RADIX = re.compile("0x[0-9a-fA-F]+|0o[0-7]+")
# JSON, which is also YAML, writes an emoji as two escapes that libyaml refuses. They pass it behind a noncharacter.
_SURROGATE_ESCAPE = re.compile(r"\\u([dD][89a-fA-F][0-9a-fA-F]{2})")
_MASK = r"\uFDD0"
_MASKED = re.compile("\ufdd0([0-9a-fA-F]{4})")


def read_yaml(text: str, declared: Mapping[str, Type]) -> Any:
    """The document as JSON data. Raises ValueError."""
    _require_within_limit(len(text), "it")
    try:
        text = _SURROGATE_ESCAPE.sub(lambda found: _MASK + found[1], text)
        _check_tags_and_depth(text)
        root = yaml.compose(text, yaml.CBaseLoader)
        if root is None:
            return {}
        _require_within_limit(_written_out_size(root), "with its aliases written out, it")
        return _value(root, Record("inputs", {name: Field(type) for name, type in declared.items()}))
    except yaml.MarkedYAMLError as error:
        problem = ", ".join(filter(None, (error.context, error.problem)))
        if mark := error.problem_mark:
            problem += f" (line {mark.line + 1})"
            if re.match(r" *\t", text.split("\n")[min(mark.line, text.count("\n"))]):
                problem += "; YAML is indented with spaces, and this line has a tab"
        raise ValueError(problem) from None
    except yaml.YAMLError as error:
        raise ValueError(str(error).splitlines()[0]) from None


def _check_tags_and_depth(text: str) -> None:
    """This comes first, since libyaml's nodes are built by a recursion that Python cannot stop."""
    depth = 0
    for event in yaml.parse(text, yaml.CBaseLoader):
        if tag := getattr(event, "tag", None):
            raise _mistake(event, f"the tag `{tag}` is not read, since each input has a declared type")
        depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
        if depth > MAX_DEPTH + 1:
            raise _mistake(event, f"it is nested more than {MAX_DEPTH} deep")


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
        return _text(node) if node.style else _unquoted(node, type)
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
        elif _text(key) in own:
            raise _mistake(key, f"the key `{key.value}` is given more than once in one map")
        else:
            own[_text(key)] = item
    return merged | own


def _text(node: yaml.ScalarNode) -> str:
    text: str = node.value.replace(_MASK, r"\u")
    if "\ufdd0" not in text:
        return text
    halves = _MASKED.sub(lambda found: chr(int(found[1], 16)), text)
    return halves.encode("utf-16", "surrogatepass").decode("utf-16", "surrogatepass")


def _unquoted(node: yaml.ScalarNode, type: Type) -> Any:
    text, wanted = _text(node), required(type)
    if text in _NULLS:
        if wanted == type and is_written_bare(type):
            word = f"`{text}`" if text else "an empty value"
            advice = f'write "{text}" for that text, or leave the key out'
            raise _mistake(node, f"{word} is null in YAML, but a {type} is wanted; {advice}")
        return None
    if is_written_bare(type):
        return text
    if wanted == BOOL or text in _BOOLS:
        return yaml.SafeLoader.bool_values.get(text.lower(), text)
    if wanted in (INT, FLOAT):
        number = int(text, 0) if _RADIX.fullmatch(text) else read_number(text.replace("_", ""), type)
        return text if number is None else number
    with suppress(ValueError):
        return msgspec.json.decode(text)
    return text


def _mistake(place: Any, problem: str) -> yaml.MarkedYAMLError:
    return yaml.MarkedYAMLError(problem=problem, problem_mark=place.start_mark)
