"""The graph's JSON Schema. Its shape comes from the structs, and a property's description from its `#:` comment."""

import inspect
import re
from functools import cache
from typing import Any

from msgspec import json, structs
from msgspec.inspect import DictType, ListType, StructType, Type, UnionType, type_info

from pipec_model.graph.nodes import FORMAT, Graph
from pipec_model.traversal import reach

# As Sphinx has it: after the field on its line, or on the lines above.
_FIELD = re.compile(r"^((?: {4}#: .*\n)*) {4}(\w+): .*?(?:  #: (.*))?$", re.MULTILINE)


def schema() -> dict[str, Any]:
    generated = json.schema(Graph)
    for struct in reach([Graph], _structs_inside):
        definition = generated["$defs"][struct.__name__]
        comments = {name: text for base in reversed(struct.__mro__[:-1]) for name, text in _comments(base).items()}
        for field in structs.fields(struct):
            if field.name in comments:
                definition["properties"][field.encode_name]["description"] = comments[field.name]
        if tag_field := struct.__struct_config__.tag_field:
            definition["properties"][tag_field]["description"] = definition["description"].partition("\n\n")[0]
    properties = generated["$defs"]["Graph"]["properties"]
    properties["format"] = {"const": FORMAT, "description": properties["format"]["description"]}
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **generated}


def schema_text() -> str:
    return json.format(json.encode(schema())).decode() + "\n"


@cache
def _comments(holder: type) -> dict[str, str]:
    if not holder.__module__.startswith(__package__):
        return {}
    fields = _FIELD.findall(inspect.getsource(holder))
    return {
        name: " ".join((above.replace("#:", "") + after).split()) for above, name, after in fields if above or after
    }


def _structs_inside(struct: Any) -> list[Any]:
    def inside(part: Type) -> list[Any]:
        match part:
            case StructType():
                return [part.cls]
            case UnionType():
                return [found for each in part.types for found in inside(each)]
            case ListType(item_type=inner) | DictType(value_type=inner):
                return inside(inner)
        return []

    return [found for field in structs.fields(struct) for found in inside(type_info(field.type))]
