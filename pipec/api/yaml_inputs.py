"""YAML read by declared types. Left to itself, YAML takes `no` for false, `010` for 8 and `1.10` for 1.1."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import msgspec
import yaml

from pipec_model.values.types import BOOL, DIR, FILE, INT, JSON, TEXT, Field, ListOf, MapOf, Record, Type, required

MAX_ALIASED_VALUES = 1_000_000


def read_yaml(text: str, declared: Mapping[str, Type]) -> Any:
    """The document as JSON data. Raises ValueError."""
    inputs = Record("inputs", {name: Field(type) for name, type in declared.items()})
    try:
        reader = _Reader(text)
        root = reader.get_single_node()
        return {} if root is None else reader.value(root, inputs)
    except yaml.MarkedYAMLError as error:
        place = f" (line {error.problem_mark.line + 1})" if error.problem_mark else ""
        raise ValueError(f"{error.problem}{place}") from None
    except yaml.YAMLError as error:
        raise ValueError(str(error).splitlines()[0]) from None


class _Reader(yaml.SafeLoader):
    def __init__(self, text: str) -> None:
        super().__init__(text)
        self._values_left = len(text) + MAX_ALIASED_VALUES

    def value(self, node: yaml.Node, type: Type) -> Any:
        self._values_left -= 1
        if self._values_left < 0:
            raise ValueError(f"its aliases stand for more than {MAX_ALIASED_VALUES:,} values")
        if isinstance(node, yaml.MappingNode):
            self.flatten_mapping(node)
            items = ((self.construct_scalar(key), item) for key, item in node.value)
            return {key: self.value(item, _type_inside(type, key)) for key, item in items}
        if isinstance(node, yaml.SequenceNode):
            return [self.value(item, _type_inside(type)) for item in node.value]
        assert isinstance(node, yaml.ScalarNode)
        return node.value if node.style else _unquoted(node, type)


def _type_inside(type: Type, key: str = "") -> Type:
    match required(type):
        case ListOf(element) | MapOf(element):
            return element
        case Record() as record if key in record.fields:
            return record.fields[key].type
    return JSON


def _unquoted(node: yaml.ScalarNode, type: Type) -> Any:
    text: str = node.value
    if node.tag.endswith(":null") and type not in (TEXT, FILE, DIR):
        return None
    wanted = required(type)
    if wanted in (TEXT, FILE, DIR):
        return text
    if wanted == BOOL:
        return yaml.SafeLoader.bool_values.get(text.lower(), text)
    with suppress(ValueError):
        return msgspec.json.decode(text) if wanted == JSON else int(text) if wanted == INT else float(text)
    return text
