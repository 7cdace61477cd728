"""Read and write a graph's JSON text."""

import json
import re
from typing import Any

import msgspec

from pipec_grammar.diagnostic import Diagnostic, Label
from pipec_grammar.errors import MAX_SOURCE_BYTES, PAST_LIMIT
from pipec_grammar.parser.parse import ParseError
from pipec_grammar.source import Source, Span
from pipec_model.errors import PipecError
from pipec_model.graph.decode_errors import MALFORMED, against_schema, not_json
from pipec_model.graph.json_spans import Places
from pipec_model.graph.nodes import FORMAT, MAX_NODES, Graph
from pipec_model.values.data import check_containers

# The deepest value that a port can hold fits inside the graph's own levels.
MAX_DEPTH = 250

_OUTLINE = f'a graph is one JSON object: {{"format": "{FORMAT}", "name": …, "nodes": […]}}'
_STRING = r'"(?:[^"\\]++|\\.)*+"'
_NEXT_KEY_OR_BRACKET = re.compile(rf'(?:[^"\[\]{{}}]++|{_STRING}(?!\s*+:))*+({_STRING}|.|\Z)')


def read_graph(source: Source) -> Graph:
    """The graph that a text holds, checked against the schema only. Raises ParseError."""
    data = _decode(source)
    _check_format(data, source)
    _check_size(data, source)
    try:
        return msgspec.convert(data, Graph)
    except msgspec.ValidationError as error:
        raise ParseError(against_schema(data, Places(source), error)) from None


def graph_bytes(graph: Graph) -> bytes:
    """Raises PipecError for a text too large to be read back."""
    fields = {"format": graph.format, "name": graph.name} | msgspec.to_builtins(graph)
    text = msgspec.json.format(msgspec.json.encode(fields)) + b"\n"
    if len(text) > MAX_SOURCE_BYTES:
        problem = f"the graph of `{graph.name}` is too large for a file, at more than {MAX_SOURCE_BYTES >> 20} MiB"
        raise PipecError("input_invalid", f"{problem}; run its source, or repeat work with a `for` or a `call`")
    return text


def _decode(source: Source) -> Any:
    if not source.text.strip():
        raise ParseError(MALFORMED.at(source.span(0, 0), "this file is empty, so it is no graph", help=_OUTLINE))
    try:
        check_containers(source.text)
        data = msgspec.json.decode(source.text)
    except (msgspec.DecodeError, UnicodeError) as error:
        raise ParseError(not_json(source, error)) from None
    except ValueError as error:
        raise _too_much(source.span(0, 1), f"this JSON is too large: {error}") from None
    except RecursionError:
        _check_nesting_and_keys(source)
        raise
    _check_nesting_and_keys(source)
    return data


def _check_nesting_and_keys(source: Source) -> None:
    """Of a repeated key, decoding drops one in silence."""
    objects: list[dict[str, re.Match[str]]] = []
    for found in _NEXT_KEY_OR_BRACKET.finditer(source.text):
        token = found[1]
        if token in ("[", "{"):
            objects.append({})
            if len(objects) > MAX_DEPTH:
                raise _too_much(source.span(*found.span(1)), f"this JSON is nested more than {MAX_DEPTH} deep")
        elif token in ("]", "}"):
            objects.pop()
        elif token:
            first = objects[-1].setdefault(json.loads(token) if "\\" in token else token[1:-1], found)
            if first is not found:
                message, help = f"the key {token[:200]} is written twice in one object", "rename or remove one of them"
                related = [Label(source.span(*first.span(1)), "the first is here")]
                raise ParseError(MALFORMED.at(source.span(*found.span(1)), message, help=help, related=related))


def _too_much(span: Span, message: str) -> ParseError:
    return ParseError(PAST_LIMIT.at(span, message, help="pass large data in a file"))


def too_many_nodes(count: int, span: Span) -> Diagnostic | None:
    """The refusal of a graph with this many nodes in all of its pipelines, if it is one."""
    if count <= MAX_NODES:
        return None
    message = f"this graph has {count:,} nodes, and the limit is {MAX_NODES:,}"
    return PAST_LIMIT.at(span, message, help="repeat work with a `for` or a `call`, in place of copies")


def _check_size(data: dict[str, Any], source: Source) -> None:
    called = data.get("pipelines")
    flows = [data, *(called.values() if isinstance(called, dict) else ())]
    count = sum(len(flow["nodes"]) for flow in flows if isinstance(flow, dict) and isinstance(flow.get("nodes"), list))
    if refusal := too_many_nodes(count, source.span(0, 1)):
        raise ParseError(refusal)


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
