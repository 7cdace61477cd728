"""Put what msgspec finds wrong with a graph in the graph's own terms, at its place in the text."""

import re
from bisect import bisect_left
from importlib.resources import files
from itertools import islice
from typing import Any, get_args

import msgspec

from pipec_grammar.diagnostic import Code, Diagnostic, listed
from pipec_model.graph.json_spans import Path, Places
from pipec_model.graph.nodes import Graph, Node
from pipec_model.graph.stages import KEYWORDS

MALFORMED = Code("G0001", "graph.malformed")

_PATH_STEP = re.compile(r"\.(\w+(?:\.\$)?)|\[(\d+)\]|\[\.\.\.\]")


def against_schema(error: str, data: dict[str, Any], places: Places) -> Diagnostic:
    problem, _, written_path = error.rpartition(" - at `$") if " - at `$" in error else (error, "", "")
    path = _resolve(written_path, error, data)
    holder = _describe(path, data)
    if unknown := re.fullmatch(r"Object contains unknown field `(.*)`", problem, re.DOTALL):
        field, known = unknown[1], _fields_at(path, data)
        span = places.key((*path, field))
        help = f"the fields here are {listed(known, most=len(known))}"
        if path[-1:] == ("arguments",):
            help = "put a literal in `const`, or name an input or a variable in `vars`"
        return MALFORMED.unknown(span, f"{holder} has the unknown field `{field}`", field, known, help=help)
    if missing := re.fullmatch(r"Object missing required field `(.*)`", problem):
        return MALFORMED.at(places.key(path), f"{holder} has no `{missing[1]}`", help=f"add the field `{missing[1]}`")
    help = f"the JSON Schema {files(__package__) / 'graph.schema.json'} says what each field holds"
    if problem.startswith("Invalid value") and path[-1] == "type":
        help = f"a node's type is {listed((kind.__struct_config__.tag for kind in get_args(Node)), 'or')}"
        if stage := next((name for name, word in KEYWORDS.items() if word and problem.endswith(repr(word))), None):
            help = f'write `"type": "stage", "stage": "{stage}"`'
    elif problem.startswith("Expected") and (fields := _fields_at(path, data)):
        help = f"write an object; its fields are {listed(fields, most=len(fields))}"
    elif r"^[^\\x00]*$" in problem:
        problem, help = "this is no path, as it holds a NUL character", "remove that character"
    elif "matching regex" in problem:
        problem, help = (
            "this is no valid id or name",
            "it cannot be empty, and holds no `/`, `[`, `]` or control character",
        )
    return MALFORMED.at(places.value(path), f"{holder}: {problem[0].lower()}{problem[1:]}", help=help)


def _resolve(written_path: str, error: str, data: dict[str, Any]) -> Path:
    path: Path = ()
    value: Any = data
    for found in _PATH_STEP.finditer(written_path):
        step = found[1] or (int(found[2]) if found[2] else _faulty_key(value, error, data))
        path, value = (*path, step), value[step]
    return path


def _faulty_key(entries: dict[str, Any], error: str, data: dict[str, Any]) -> str:
    """msgspec hides a map's keys, so cut the map to the fewest entries that give the error. This changes `data`."""
    original = dict(entries)

    def fails_through(last: int) -> bool:
        entries.clear()
        entries.update(islice(original.items(), last + 1))
        try:
            msgspec.convert(data, Graph)
        except msgspec.ValidationError as found:
            return str(found) == error
        return False

    fails_through(bisect_left(range(len(original)), True, key=fails_through))
    return next(reversed(entries))


def _describe(path: Path, data: dict[str, Any]) -> str:
    """A place as a message names it: "`retry.times` of node `Load`"."""
    holder, flow = "the graph", data
    if len(path) > 2 and path[0] == "pipelines":
        holder, flow, path = f"pipeline `{path[1]}`", data["pipelines"][path[1]], path[2:]
    if len(path) > 1 and path[0] == "nodes":
        node = flow["nodes"][path[1]]
        if isinstance(node, dict) and isinstance(node.get("id"), str):
            holder, path = f"node `{node['id'][:200]}`" + ("" if flow is data else f" in {holder}"), path[2:]
    inside = "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in path).removeprefix(".")
    return f"`{inside}` of {holder}" if inside else holder


def _fields_at(path: Path, data: Any) -> list[str]:
    """The fields that the schema allows at `path`, if it wants an object with fields there."""
    from msgspec.inspect import DictType, ListType, StructType, UnionType, type_info

    def narrow(expected: Any, value: Any) -> Any:
        for option in expected.types if isinstance(expected, UnionType) else ():
            if isinstance(option, StructType):
                if option.tag is None or (isinstance(value, dict) and option.tag == value.get("type")):
                    return option
            elif isinstance(option, DictType if isinstance(value, dict) else ListType):
                return option
        return expected

    expected: Any = type_info(Graph)
    for step in path:
        if isinstance(expected, StructType):
            inner = next((field.type for field in expected.fields if field.encode_name == step), None)
        elif not isinstance(expected, DictType | ListType):
            return []
        else:
            inner = expected.value_type if isinstance(expected, DictType) else expected.item_type
        data = data[step]
        expected = narrow(inner, data)
    return [field.encode_name for field in expected.fields] if isinstance(expected, StructType) else []
