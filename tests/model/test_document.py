"""Reading a graph's JSON text."""

import json
from importlib.resources import files

import jsonschema
import pytest

from pipec_grammar.parser.parse import ParseError
from pipec_grammar.source import Source
from pipec_model.graph.document import graph_bytes, read_graph
from pipec_model.graph.schema import schema

NODE = {"id": "nap", "type": "sleep", "seconds": 1}
GRAPH = {"format": "pipec.graph/1", "name": "Zażółć", "nodes": [NODE]}


def refusal(text):
    with pytest.raises(ParseError) as caught:
        read_graph(Source("graph.json", text))
    return caught.value.diagnostic


def test_the_shipped_schema_is_current():
    """After changing nodes.py, run `pipec schema > model/pipec_model/graph/graph.schema.json`."""
    assert json.loads(files("pipec_model.graph").joinpath("graph.schema.json").read_bytes()) == schema()
    jsonschema.Draft202012Validator.check_schema(schema())


def test_every_property_is_described():
    """A field gets its description from a `#:` comment, after it or above it."""
    definitions = schema()["$defs"].items()
    bare = [
        f"{name}.{key}"
        for name, each in definitions
        for key, its in each["properties"].items()
        if not its.get("description")
    ]
    assert bare == []


def test_a_graph_survives_writing_and_reading():
    graph = read_graph(Source("graph.json", json.dumps(GRAPH)))
    written = graph_bytes(graph).decode()
    assert written.startswith('{\n  "format"') and written.endswith("}\n")
    assert json.loads(written)["folder"] == "."
    assert read_graph(Source("graph.json", written)) == graph
    jsonschema.validate(json.loads(written), schema())


@pytest.mark.parametrize(
    ("changes", "words", "marked"),
    [
        ({"format": "pipec.graph/2", "novelty": 1}, "`pipec.graph/2`", '"pipec.graph/2"'),
        ({"nodes": [NODE | {"nxet": "a"}]}, "node `nap` has the unknown field `nxet`", '"nxet"'),
        ({"nodes": [NODE | {"type": "slep"}]}, "`type` of node `nap`", '"slep"'),
        ({"nodes": [NODE | {"id": "a/b"}]}, "no valid id", '"a/b"'),
        ({"folder": "a\0"}, "holds a NUL", '"a\\u0000"'),
        ({"nodes": [NODE | {"retry": {}}]}, "`retry` of node `nap` has no `times`", '"retry"'),
        ({"inputs": {"a": {"type": "Int"}, "b": {"type": 7}, "c": {"type": 8}}}, "`inputs.b.type`", "7"),
        ({"inputs": {"a": {"type": "Int", "default.$": 7}}}, '`inputs.a["default.$"]`', "7"),
        (
            {"pipelines": {"P": {"nodes": []}, "Q": {"nodes": [NODE | {"result": {"n": {"type": "Int", "x": 1}}}]}}},
            "`result.n` of node `nap` in pipeline `Q` has the unknown field `x`",
            '"x"',
        ),
    ],
)
def test_what_breaks_the_schema_is_named_and_marked(changes, words, marked):
    found = refusal(json.dumps(GRAPH | changes, ensure_ascii=False))
    assert (found.code.id, found.span.text) == ("G0001", marked) and words in found.message
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate(GRAPH | changes, schema())


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"retry": 3}, "`times`, `backoff`, `backoff.$`, `jitter` and `on`"),
        ({"inputs": {"f": "File"}}, "its fields are `type`"),
        ({"type": "shell"}, '"stage": "ShellStage"'),
        ({"arguments": {"n": 1}}, "`const`"),
    ],
)
def test_the_help_shows_the_form_that_is_wanted(changes, words):
    assert words in refusal(json.dumps(GRAPH | {"nodes": [{"id": "a", "type": "stage", "stage": "S"} | changes]})).help


@pytest.mark.parametrize(
    ("text", "code", "words", "offset"),
    [
        (" \n", "G0001", "empty", 0),
        ('{"a": [1,\n', "G0001", "ends too early", 8),
        ('{"żółć": nope}', "G0001", "not valid JSON", 9),
        (" [1]", "G0001", "not an object", 1),
        ('{"a": -Infinity}', "G0001", "no number `-Infinity`", 6),
        ('{"a": NaN}', "G0001", "no number `NaN`", 6),
        ('{"a": {"a": "a", "b": 1}, "b" : 1, "\\u0061": 2}', "G0001", "written twice", 35),
        ("{}", "G0001", "no `format`", 0),
        ("[" * 50_000, "P0003", "nested", 250),
        ("[" * 300 + "]" * 300, "P0003", "nested", 250),
    ],
    ids=["empty", "cut", "word", "list", "infinite", "nan", "repeated", "foreign", "bottomless", "deep"],
)
def test_what_is_no_graph_gets_one_message(text, code, words, offset):
    found = refusal(text)
    assert (found.code.id, found.span.start) == (code, offset) and words in found.message


@pytest.mark.parametrize(
    ("limit", "words"),
    [("graph.document.MAX_NODES", "has 2 nodes"), ("values.data.MAX_CONTAINERS", "objects and lists")],
)
def test_too_large_a_graph_is_refused(monkeypatch, limit, words):
    monkeypatch.setattr(f"pipec_model.{limit}", 1)
    found = refusal(json.dumps(GRAPH | {"pipelines": {"P": {"nodes": [NODE]}}}))
    assert found.code.id == "P0003" and words in found.message
