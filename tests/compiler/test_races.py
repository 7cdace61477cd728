"""Unordered access to state and to the frame, in sources and in graphs."""

import json

import networkx as nx
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from checking import build, check, codes, validated
from pipec_compiler.topology import races
from pipec_compiler.workspace import validate_graph
from pipec_grammar.source import Source

TASKS = "state n: Int = 0 task W { set state.n = 1 } task R -> Int { return state.n }"
DECLARATIONS = """
state n: Int = 0
state m: Int = 0

task Write { set state.n = 1 }
task Rewrite { set state.n = 2 }
task Both { set state.n = 3 set state.m = 3 }
task Read -> Int { return state.n }
task Look -> Text { template "{{ state.n }}" }
task Sum -> Int { return state.n + state.m }
task Whole -> Json { return state }
task Tidy { always set state.n = 0 }
task Caller { call Inner }
task Idle {}
task Maybe(flag: Bool?) { set state.n = 4 }
task Emit -> chan<Int> { send 1 set state.n = 5 }
task Drain(items: chan<Int>) -> Int { return state.n }
task Feed -> chan<Int> { send 1 }
task Eat(items: chan<Int>) {}
switch Pick(flag: Bool = true) { case yes when flag }
switch Peek() { case some when state.n > 0 }
foreach Each(items: List<Int> = [1]) {}
foreach Wide(items: List<Int> = [1]) { concurrency 2 }
while Until { condition state.n < 1 }

pipeline Inner { use Write }
"""


def graph_codes(*nodes, **fields):
    document = {"format": "pipec.graph/1", "name": "G", "nodes": nodes} | fields
    source = Source("graph.json", json.dumps(document))
    return [found.code.id for found in validate_graph(source)[1]]


def node(id, **fields):
    return {"id": id, "type": "stage", "stage": "EmptyStage"} | fields


def writer(id="w", **fields):
    return node(id, result="Int", outputs={"value": "x"}, **{"return": "1"}, **fields)


def reader(id="r", text="vars.x", **fields):
    return node(id, result="Json", **{"return": text}, **fields)


def loop(**fields):
    return {"id": "each", "type": "foreach", "inputs": {"all": {"type": "List<Int>", "default": [1]}}} | fields


def body(*ids):
    return [{"from": "each", "port": "item", "to": ids[0]}, {"from": ids[-1], "to": "each", "input": "end"}]


@pytest.mark.parametrize(
    ("connections", "expected"),
    [
        pytest.param("use Write use Read use Look", ["T0014"], id="one writer is one mistake"),
        pytest.param("use Both use Sum", ["T0014"], id="two variables are one mistake"),
        pytest.param("use Whole use Write", ["T0014"], id="all of the state"),
        pytest.param("use Caller use Peek", ["T0014"], id="through a call"),
        pytest.param("use Emit -> Drain", ["T0014"], id="a channel is no path"),
        pytest.param("use Write -> Feed use Feed -> Drain", [], id="a unit starts as one"),
        pytest.param("use Emit -> Eat use Write -> Eat.after", [], id="a reader's source is before its sender"),
        pytest.param("use Emit -> Eat use Eat.ok -> Read.after", [], id="a unit ends as one"),
        pytest.param(
            "use Emit -> Eat use Pick.yes -> Eat.after use Eat.ok -> Tidy.after", ["T0014"], id="a skipped member"
        ),
        pytest.param(
            "use Pick.yes -> Write use Pick.otherwise -> Rewrite use Write -> Read use Rewrite -> Read",
            [],
            id="branches",
        ),
        pytest.param(
            "use Pick.yes -> Maybe use Pick.otherwise -> Write", ["T0014"], id="optional inputs exclude nothing"
        ),
        pytest.param(
            "use Pick.yes -> Tidy use Pick.otherwise -> Write", ["T0014"], id="clean up runs on either branch"
        ),
        pytest.param("use Write.error -> Idle use Idle -> Tidy", [], id="a dead connection still orders"),
        pytest.param("use Each.item -> Write use Write -> Each.end use Read", ["T0014"], id="a loop is its body"),
        pytest.param(
            "use Each.item -> Write use Write -> Idle use Idle -> Each.end use Read -> Idle",
            [],
            id="a connection into the body orders the loop",
        ),
        pytest.param(
            "use Each.item -> Write use Each.item -> Read use Write -> Each.end", ["T0014"], id="within a pass"
        ),
        pytest.param(
            "use Until.start -> Write use Write -> Until.end use Until.done -> Read",
            [],
            id="a condition is between passes",
        ),
        pytest.param("use Wide.item -> Caller use Caller -> Wide.end", ["T0014"], id="concurrent writers"),
        pytest.param(
            "use Write -> Wide.after use Wide.item -> Read use Read.ok -> Wide.end", [], id="concurrent readers"
        ),
        pytest.param("use Write -> Raed use Read", ["T0002"], id="a slip is no race"),
    ],
)
def test_state_in_a_source_and_in_its_built_graph(connections, expected):
    source = f"{DECLARATIONS} pipeline Main {{ {connections} }}"
    assert codes(source) == expected
    if not expected:
        assert validated(build(source))[1] == []


def test_a_built_graph_may_leave_out_what_its_source_may():
    source = """
        task Pair -> (a: Int, b: Int = 2) { return {"a": 1} }
        task Plot -> (picture: File, n: Int) { shell "true" return {"n": 1} }
        task One -> (a: Int) { return {"a": 1} }
        task Called -> (a: Int, b: Int = 2) { call One }
        pipeline Main { use Pair use Plot use Called }
    """
    assert validated(build(source))[1] == []


def test_a_race_names_both_places_and_a_connection_that_ends_it():
    (found,) = check(f"{TASKS} pipeline P {{ use R use W }}")
    assert (found.span.text, found.related[0].span.text) == ("W", "R")
    assert codes(f"{TASKS} pipeline P {{ use R use W use {found.help.split('`')[1]} }}") == []


def test_the_suggested_connection_does_not_come_from_a_branch():
    switch = "switch S() { case yes when true }"
    (found,) = check(f"{TASKS} {switch} pipeline P {{ use S.yes -> W use R }}")
    assert "`R.ok -> W.after`" in found.help


def test_variables_of_one_name_in_two_files_are_two():
    source = f'import W as Other from "lib.pipe" {TASKS} pipeline P {{ use W use Other }}'
    assert codes(source, {"lib.pipe": TASKS}) == []


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.lists(st.sampled_from("rw-"), min_size=2, max_size=4), st.data())
def test_a_race_is_found_exactly_when_a_pair_is_unordered(kinds, data):
    pairs = [(a, b) for b in range(len(kinds)) for a in range(b)]
    edges = data.draw(st.sets(st.sampled_from(pairs)))
    bodies = {"r": "-> Int { return state.n }", "w": "{ set state.n = 1 }", "-": "{}"}
    tasks = " ".join(f"task T{n} {bodies[kind]}" for n, kind in enumerate(kinds))
    uses = [f"use T{n}" for n in range(len(kinds))] + [f"use T{a} -> T{b}" for a, b in sorted(edges)]
    paths = nx.transitive_closure(nx.DiGraph(sorted(edges)))
    racing = any(kinds[a] + kinds[b] in ("rw", "wr", "ww") and not paths.has_edge(a, b) for a, b in pairs)
    assert ("T0014" in codes(f"state n: Int = 0 {tasks} pipeline P {{ {' '.join(uses)} }}")) == racing


@pytest.mark.parametrize(
    ("nodes", "edges", "races"),
    [
        ([writer(next="r"), reader()], [], 0),
        ([writer(), reader()], [], 1),
        ([reader(), writer()], [], 1),
        ([reader(next="w"), writer()], [], 1),
        ([writer(), writer("again"), writer("more")], [], 1),
        ([writer(), reader(text="vars")], [], 1),
        ([reader(text="vars", next="w"), writer()], [], 0),
        ([writer(), node("r", arguments={"vars": ["x"]})], [], 1),
        ([writer(), node("r", stage="JinjaStage", program={"text": "{{ vars.x }}"})], [], 1),
        ([writer(), node("r", expose={"x": "y"})], [], 1),
        ([writer(expose={"x": "y"})], [], 0),
        ([writer(), reader(text="vars", inputs={"vars": {"type": "Int", "default": 1}})], [], 0),
        (
            [writer(next="again"), writer("again"), node("r", inputs={"n": {"type": "Int"}})],
            [{"from": "w", "port": "value", "to": "r", "input": "n"}],
            1,
        ),
        ([loop(outputs={"item": "x"}), reader()], body("r"), 0),
        ([loop(concurrency="2"), writer(next="r"), reader()], body("w", "r"), 0),
        ([writer(next="each"), loop(), reader()], body("r"), 0),
        ([writer(), loop(), reader()], body("r"), 1),
        ([loop(next="r"), writer(), reader()], body("w"), 1),
    ],
)
def test_frame_variables(nodes, edges, races):
    assert graph_codes(*nodes, edges=edges) == ["T0014"] * races


@pytest.mark.parametrize(("then", "expected"), [([], ["T0014"]), (["r"], [])])
def test_a_graphs_call_touches_the_state_of_all_that_it_calls(then, expected):
    pipelines = {
        "Outer": {"nodes": [{"id": "c", "type": "call", "pipeline": "Inner"}]},
        "Inner": {"nodes": [node("w", set={"n": "1"})]},
    }
    nodes = {"id": "c", "type": "call", "pipeline": "Outer", "next": then}, reader(text="state.n")
    assert graph_codes(*nodes, pipelines=pipelines, state={"n": {"type": "Int", "initial": 0}}) == expected


def test_too_many_nodes_that_touch_state_are_refused(monkeypatch):
    monkeypatch.setattr(races, "MAX_TOUCHING_NODES", 1)
    assert codes(f"{TASKS} pipeline P {{ use W -> R }}") == ["P0003"]


def test_a_records_field_has_no_computed_default():
    assert graph_codes(types={"Row": {"n": {"type": "Int", "default.$": "1"}}}) == ["S0005"]
