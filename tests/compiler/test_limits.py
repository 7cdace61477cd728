"""What would make a check run away is refused with one P0003."""

import json

import pytest

from checking import MAIN, build, codes, workspace
from pipec_compiler import limits
from pipec_compiler.lower import lower
from pipec_compiler.workspace import validate_graph
from pipec_grammar.errors import MAX_MISTAKES
from pipec_grammar.source import Source
from pipec_model.errors import PipecError
from pipec_model.graph import document
from pipec_model.values import conform

TOO_MANY = range(MAX_MISTAKES + 5)


def graph_codes(nodes=(), **fields):
    text = json.dumps({"format": "pipec.graph/1", "name": "G", "nodes": nodes} | fields)
    return [found.code.id for found in validate_graph(Source("graph.json", text))[1]]


def test_a_check_stops_after_too_many_errors():
    broken = "".join(f"task T{n} -> Int {{}}\n" for n in TOO_MANY)
    found = codes('import T0 from "broken.pipe" pipeline Main { use T0 }', {"broken.pipe": broken})
    assert found == graph_codes([{"id": f"n{n}", "type": "sleep", "seconds": 1, "timeout": 0} for n in TOO_MANY])
    assert found == ["S0005"] * MAX_MISTAKES + ["P0003"]
    imports = "".join(f'import T{n} from "missing.pipe"\n' for n in TOO_MANY)
    assert codes(imports) == ["S0008"] * MAX_MISTAKES + ["P0003"]


def test_defaults_that_multiply_are_refused(monkeypatch):
    monkeypatch.setattr(conform, "MAX_LITERAL_ELEMENTS", 1000)
    source = "".join(f"type R{n} {{ a: R{n + 1} = {{}}, b: R{n + 1} = {{}} }}" for n in range(40)) + "type R40 {}"
    types = {f"R{n}": {name: {"type": f"R{n + 1}", "default": {}} for name in "ab"} for n in range(40)}
    assert codes(source) == graph_codes(types=types | {"R40": {}}) == ["P0003"]


def test_too_many_uses_of_variables_are_refused(monkeypatch):
    monkeypatch.setattr(limits, "MAX_VARIABLE_USES", 1)
    state = "state m: Int = 0 state n: Int = 0 "
    assert codes(state + "task A -> Json { return state }") == ["P0003"]
    assert codes(state + "task A { set state.m = state.n } task B { call A }") == ["P0003"]
    node = {"id": "a", "type": "stage", "stage": "EmptyStage", "return": "vars"}
    assert graph_codes([node], inputs={"m": {"type": "Int"}, "n": {"type": "Int"}}) == ["P0003"]
    variables = {name: {"type": "Int", "initial": 0} for name in "mn"}
    assert graph_codes([node | {"return": "state"}], state=variables) == ["P0003"]


def test_no_graph_is_built_that_could_not_be_read(monkeypatch):
    source = "task A {} task B {} pipeline Main { use A -> B }"
    monkeypatch.setattr(document, "MAX_SOURCE_BYTES", 100)
    with pytest.raises(PipecError, match="too large"):
        document.graph_bytes(build(source))
    monkeypatch.setattr(document, "MAX_NODES", 1)
    graph, found = lower(workspace(source), MAIN, "Main", ".")
    assert (graph, [each.code.id for each in found]) == (None, ["P0003"])
    assert codes(f"task {'A' * 201} {{}}") == ["S0001"]
