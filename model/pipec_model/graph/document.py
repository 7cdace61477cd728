"""Read and write a graph's JSON text, and describe it as a JSON Schema."""

import json
import re
from contextlib import suppress
from typing import Any

import msgspec

from pipec_grammar.diagnostic import Diagnostic, Label
from pipec_grammar.errors import MAX_SOURCE_BYTES
from pipec_grammar.parse import PAST_LIMIT, ParseError
from pipec_grammar.source import Source, Span
from pipec_model.errors import PipecError
from pipec_model.graph.complaints import MALFORMED, against_schema
from pipec_model.graph.nodes import FORMAT, MAX_NODES, Graph
from pipec_model.graph.places import Places

# The deepest value that a port can hold fits inside the graph's own levels.
MAX_DEPTH = 250
# Decoding takes some 30 times an empty list's text in memory, so the size of the file is no bound.
MAX_CONTAINERS = 2_000_000

_OUTLINE = f'a graph is one JSON object: {{"format": "{FORMAT}", "name": …, "nodes": […]}}'
_KEY_OR_BRACKET = re.compile(r'("(?:[^"\\]++|\\.)*+"?)(\s*+:)?|[\[\]{}]')
_NOT_A_NUMBER = re.compile("NaN|-?Infinity")


def read_graph(source: Source) -> Graph:
    """The graph that a text holds, checked against the schema only. Raises ParseError."""
    data = _decode(source)
    _check_format(data, source)
    _check_size(data, source)
    try:
        return msgspec.convert(data, Graph)
    except msgspec.ValidationError as error:
        raise ParseError(against_schema(str(error), data, Places(source))) from None


def graph_bytes(graph: Graph) -> bytes:
    """Raises PipecError for a text too large to be read back."""
    fields = {"format": graph.format, "name": graph.name} | msgspec.to_builtins(graph)
    text = msgspec.json.format(msgspec.json.encode(fields)) + b"\n"
    if len(text) > MAX_SOURCE_BYTES:
        problem = f"the graph of `{graph.name}` is too large for a file, at more than {MAX_SOURCE_BYTES >> 20} MiB"
        raise PipecError("input_invalid", f"{problem}; run its source, or repeat work with a `map` or a `call`")
    return text


def schema() -> dict[str, Any]:
    generated = msgspec.json.schema(Graph)
    generated["$defs"]["Graph"]["properties"]["format"] = {"const": FORMAT}
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **generated}


def _decode(source: Source) -> Any:
    if not source.text.strip():
        raise ParseError(MALFORMED.at(source.span(0, 0), "this file is empty, so it is no graph", help=_OUTLINE))
    repeated = _scan(source)
    try:
        data = msgspec.json.decode(source.text)
    except (msgspec.DecodeError, UnicodeError) as error:
        raise ParseError(not_json(str(error), source)) from None
    if repeated:
        first, second = repeated
        message, help = f"the key {second.text[:200]} is written twice in one object", "rename or remove one of them"
        raise ParseError(MALFORMED.at(second, message, help=help, related=[Label(first, "the first is here")]))
    return data


def _scan(source: Source) -> tuple[Span, Span] | None:
    """Refuse what is too much to decode, and find the first repeated key, of which decoding would drop one."""
    keys: list[dict[str, tuple[int, int]]] = [{}]
    repeated, containers = None, 0
    for token in _KEY_OR_BRACKET.finditer(source.text):
        if token[2]:
            key = token[1]
            if "\\" in key:
                with suppress(ValueError):
                    key = f'"{json.loads(key)}"'
            if key in keys[-1] and not repeated:
                repeated = source.span(*keys[-1][key]), source.span(*token.span(1))
            keys[-1][key] = token.span(1)
        elif token[0] in "[{":
            keys.append({})
            containers += 1
            if len(keys) - 1 > MAX_DEPTH or containers > MAX_CONTAINERS:
                message = f"this JSON is nested more than {MAX_DEPTH} deep"
                if containers > MAX_CONTAINERS:
                    message = f"this JSON has more than {MAX_CONTAINERS:,} objects and lists"
                raise ParseError(PAST_LIMIT.at(source.span(*token.span()), message, help="pass large data in a file"))
        elif not token[1] and len(keys) > 1:
            keys.pop()
    return repeated


def too_many_nodes(count: int, span: Span) -> Diagnostic | None:
    """The refusal of a graph with this many nodes in all of its pipelines, if it is one."""
    if count <= MAX_NODES:
        return None
    message = f"this graph has {count:,} nodes, and the limit is {MAX_NODES:,}"
    return PAST_LIMIT.at(span, message, help="repeat work with a `map` or a `call`, in place of copies")


def _check_size(data: dict[str, Any], source: Source) -> None:
    called = data.get("pipelines")
    flows = [data, *(called.values() if isinstance(called, dict) else ())]
    count = sum(len(flow["nodes"]) for flow in flows if isinstance(flow, dict) and isinstance(flow.get("nodes"), list))
    if refusal := too_many_nodes(count, source.span(0, 1)):
        raise ParseError(refusal)


def not_json(error: str, source: Source) -> Diagnostic:
    if "truncated" in error:
        end = len(source.text.rstrip())
        help = "close its open strings and brackets; was the file written completely?"
        return MALFORMED.at(source.span(end - 1, end), "the JSON ends too early", help=help)
    reason, _, byte = error.removeprefix("JSON is malformed: ").partition(" (byte ")
    offset = len(source.text.encode()[: int(byte.rstrip(")"))].decode(errors="ignore")) if byte else 0
    span = source.span(offset, min(offset + 1, len(source.text)))
    if word := _NOT_A_NUMBER.search(source.text, max(offset - 1, 0), offset + len("Infinity")):
        span, reason = source.span(*word.span()), f"it has no number `{word[0]}`"
    return MALFORMED.at(span, f"this is not valid JSON: {reason}", help="a graph is strict JSON, with no comments")


def _check_format(data: Any, source: Source) -> None:
    """This comes before the schema, since another format's fields are no mistakes."""
    help = _OUTLINE
    if not isinstance(data, dict):
        message = "this JSON is not an object, so it is no graph"
    elif "format" not in data:
        message = "this JSON has no `format`, so it is no graph"
    elif data["format"] != FORMAT:
        message = f"the format `{str(data['format'])[:80]}` is unknown; this pipec reads `{FORMAT}`"
        if str(data["format"]).startswith("pipec.graph/"):
            help = "upgrade pipec, or build the graph again with this version"
    else:
        return
    raise ParseError(MALFORMED.at(Places(source).value(("format",)), message, help=help))
