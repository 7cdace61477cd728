"""Why a text is no graph, in the graph's own terms and at its place.

msgspec says quickly that something is wrong, but only in prose. So the mistake is found again here, from its public
description of the structs.
"""

import json
import re
from collections.abc import Iterator
from typing import Any, NoReturn

import msgspec
from msgspec import inspect

from pipec_grammar.diagnostic import Code, Diagnostic, listed
from pipec_grammar.source import Source
from pipec_model.graph.json_spans import Path, Places, path_text
from pipec_model.graph.nodes import Graph
from pipec_model.graph.stages import KEYWORDS
from pipec_model.values.data import describe

MALFORMED = Code("G0001", "graph.malformed")

_SCHEMA_HELP = "`pipec schema` says what each field holds"
_UP_TO_NOT_A_NUMBER = re.compile(r'(?:[^"NI-]++|"(?:[^"\\]++|\\.)*+"|-(?!I))*+(NaN|-?Infinity)')
# For each of msgspec's types, the values that it takes and what a message calls them.
_KINDS: dict[type, tuple[tuple[type, ...], str]] = {
    inspect.StructType: ((dict,), "an object"),
    inspect.DictType: ((dict,), "an object"),
    inspect.ListType: ((list,), "a list"),
    inspect.StrType: ((str,), "text"),
    inspect.LiteralType: ((str,), "text"),
    inspect.IntType: ((int,), "a whole number"),
    inspect.FloatType: ((int, float), "a number"),
    inspect.BoolType: ((bool,), "true or false"),
    inspect.NoneType: ((type(None),), "null"),
}


def not_json(source: Source, error: Exception) -> Diagnostic:
    """`error` is msgspec's. It is shown for what Python's own parser lets pass, such as a lone surrogate."""
    text, help = source.text, "a graph is strict JSON, with no comments"

    def refuse_constant(_: str) -> NoReturn:
        word = _UP_TO_NOT_A_NUMBER.match(text)
        raise json.JSONDecodeError(f"it has no number `{word[1]}`", text, word.start(1)) if word else error

    try:
        json.loads(text, parse_constant=refuse_constant, parse_int=str)
    except json.JSONDecodeError as found:
        if found.pos >= (end := len(text.rstrip())) or found.msg.startswith("Unterminated"):
            help = "close its open strings and brackets; was the file written completely?"
            return MALFORMED.at(source.span(end - 1, end), "the JSON ends too early", help=help)
        reason = found.msg[0].lower() + found.msg[1:].removesuffix(" at")
        return MALFORMED.at(source.span(found.pos, found.pos + 1), f"this is not valid JSON: {reason}", help=help)
    return MALFORMED.at(source.span(0, 1), f"this is not valid JSON: {error}", help=help)


def against_schema(data: dict[str, Any], places: Places, error: Exception) -> Diagnostic:
    """The first part of `data` that does not fit `Graph`."""
    unexplained = MALFORMED.at(places.value(()), f"the graph: {error}", help=_SCHEMA_HELP)
    return next(_Search(data, places).mistakes(data, inspect.type_info(Graph), ()), unexplained)


class _Search:
    def __init__(self, data: dict[str, Any], places: Places) -> None:
        self._data, self._places = data, places

    def mistakes(self, value: Any, expected: inspect.Type, path: Path) -> Iterator[Diagnostic]:
        options = expected.types if isinstance(expected, inspect.UnionType) else (expected,)
        if any(type(each) not in _KINDS for each in options):
            return
        match [each for each in options if type(value) in _KINDS[type(each)][0]]:
            case []:
                wanted = " or ".join(dict.fromkeys(_KINDS[type(each)][1] for each in options))
                help = _SCHEMA_HELP
                if isinstance(options[0], inspect.StructType) and options[0].tag is None:
                    help = f"write an object; its fields are {_field_names(options[0])}"
                yield self._at(path, f"expected {wanted}, but got {describe(value)}", help)
            case [inspect.StructType(tag=None) as struct]:
                yield from self._in_struct(value, struct, path)
            case [inspect.StructType(), *_] as structs:
                yield from self._in_node(value, structs, path)
            case [inspect.DictType(value_type=inner)]:
                for key, item in value.items():
                    yield from self.mistakes(item, inner, (*path, key))
            case [inspect.ListType(item_type=inner)]:
                for index, item in enumerate(value):
                    yield from self.mistakes(item, inner, (*path, index))
            case [scalar, *_] if fault := _scalar_fault(value, scalar):
                yield self._at(path, *fault)

    def _in_node(self, node: dict[str, Any], structs: list[Any], path: Path) -> Iterator[Diagnostic]:
        if "type" not in node:
            yield self._lacking(path, "type")
        elif struct := next((each for each in structs if each.tag == node["type"]), None):
            try:
                # Most nodes are sound, and this is far quicker than searching them.
                msgspec.convert(node, struct.cls)
            except msgspec.ValidationError:
                yield from self._in_struct(node, struct, path)
        else:
            help = f"a node's type is {listed((each.tag for each in structs), 'or', most=len(structs))}"
            if stage := next((name for name, word in KEYWORDS.items() if word and word == node["type"]), None):
                help = f'write `"type": "stage", "stage": "{stage}"`'
            yield self._at(
                (*path, "type"), f"there is no type of node {describe(node['type']).removeprefix('Text ')}", help
            )

    def _in_struct(self, value: dict[str, Any], struct: inspect.StructType, path: Path) -> Iterator[Diagnostic]:
        fields = {field.encode_name: field for field in struct.fields}
        for key, item in value.items():
            if key in fields:
                yield from self.mistakes(item, fields[key].type, (*path, key))
            elif struct.forbid_unknown_fields and key != struct.tag_field:
                help = f"the fields here are {_field_names(struct)}"
                if path[-1:] == ("arguments",):
                    help = "put a literal in `const`, or name an input or a variable in `vars`"
                message = f"{self._describe(path)} has the unknown field `{key}`"
                yield MALFORMED.unknown(self._places.key((*path, key)), message, key, list(fields), help=help)
        yield from (self._lacking(path, name) for name, field in fields.items() if field.required and name not in value)

    def _at(self, path: Path, problem: str, help: str) -> Diagnostic:
        return MALFORMED.at(self._places.value(path), f"{self._describe(path)}: {problem}", help=help)

    def _lacking(self, path: Path, name: str) -> Diagnostic:
        message = f"{self._describe(path)} has no `{name}`"
        return MALFORMED.at(self._places.key(path), message, help=f"add the field `{name}`")

    def _describe(self, path: Path) -> str:
        """A place as a message names it: "`retry.times` of node `Load`"."""
        holder, flow = "the graph", self._data
        if len(path) > 2 and path[0] == "pipelines":
            holder, flow, path = f"pipeline `{path[1]}`", flow["pipelines"][path[1]], path[2:]
        if len(path) > 1 and path[0] == "nodes":
            node = flow["nodes"][path[1]]
            if isinstance(node, dict) and isinstance(node.get("id"), str):
                holder, path = f"node `{node['id'][:200]}`" + ("" if flow is self._data else f" in {holder}"), path[2:]
        return f"`{path_text(path)}` of {holder}" if path else holder


def _scalar_fault(value: Any, expected: inspect.Type) -> tuple[str, str] | None:
    """The problem and the help."""
    match expected:
        case inspect.LiteralType(values=words) if value not in words:
            return f"it must be {listed(map(str, words), 'or')}, not {describe(value)}", _SCHEMA_HELP
        case inspect.StrType(max_length=int(most)) if len(value) > most:
            return f"it has more than {most} characters", "shorten it"
        case inspect.StrType(pattern=str(pattern)) if not re.search(pattern, value):
            if re.search(pattern, ""):
                return "this is no path, as it holds a NUL character", "remove that character"
            return "this is no valid id or name", "it cannot be empty, and holds no `/`, `[`, `]` or control character"
        case inspect.IntType() | inspect.FloatType():
            if expected.ge is not None and value < expected.ge:
                return f"it must be at least {expected.ge:,.0f}", _SCHEMA_HELP
            if expected.le is not None and value > expected.le:
                return f"it must be at most {int(expected.le):,}", _SCHEMA_HELP
    return None


def _field_names(struct: inspect.StructType) -> str:
    return listed([field.encode_name for field in struct.fields], most=len(struct.fields))
