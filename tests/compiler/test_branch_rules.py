"""Unreachable nodes, missing outputs, stalled units and the shapes of loops, in sources and in graphs."""

import json
from itertools import product

import pytest
from hypothesis import given
from hypothesis import strategies as st

from checking import check
from pipec_compiler.workspace import validate_graph
from pipec_grammar.source import Source

NODES = """
switch S(n: Int = 0) { case a when n > 0 case b when n < 0 } switch R(n: Int = 0) { case a when n > 0 }
task A -> Int { return 1 } task B -> Int { return 1 } task C -> Int { return 1 } task D -> Int { return 1 }
task Both(x: Int, y: Int) -> Int { return x } task Maybe(x: Int?) -> Int { return 1 } task Idle {}
task Sum(all: List<Int>) -> Int { return all.sum() } task Stop { fail "no" } task Tidy -> Int { return 1 always }
foreach L(items: List<Int> = []) {} foreach K(items: List<Int> = []) {} filter F(items: List<Int> = []) {}
map M(items: List<Int> = []) -> List<Int> {} while W(n: Int = 0) { condition false }
task Emit -> chan<Int> { send 1 } task Read(c: chan<Int>) -> Int { return 1 }
task Emit2 -> chan<Int> { send 1 } task Read2(c: chan<Int>) -> Int { return 1 }
"""


def problems(connections, header=None, nodes=NODES):
    header = header or ("-> Int" if "output" in connections else "")
    uses = "\n".join(f"use {each}" for each in connections.split(","))
    found = check(f"{nodes}\npipeline Main {header} {{\n{uses}\n}}")
    return [each for each in found if each.severity != "info"]


def codes(*arguments, **options):
    return " ".join(each.code.id for each in problems(*arguments, **options))


@pytest.mark.parametrize(
    ("connections", "expected"),
    [
        ("S.a -> Both.x, S.b -> Both.y, Both -> A, A -> output, S.a -> output", "T0012"),
        ("A -> Both.x, A.error -> B, B -> Both.y", "T0012"),
        ("S.a -> Tidy.after, S.b -> Both.x, Tidy -> Both.y", ""),
        ("S.a -> Tidy, Tidy -> output", ""),
        ("S.a -> Maybe, Maybe -> output", ""),
        ("S.a -> Sum, S.b -> Sum, Sum -> output", "T0013"),
        ("S.a -> Sum, A -> Sum, Sum -> output", ""),
        ("S.a -> output, S.b -> A, A -> Stop, S.otherwise -> Stop", ""),
        ("S.a -> output, S.b -> R.n, R.a -> Stop, S.otherwise -> Stop", "T0013"),
        ("S.a -> output, S.b -> Stop, S.otherwise -> Stop, Stop.error -> Idle", "T0013"),
        ("S.a -> output, S.b -> Stop, S.otherwise -> Stop, Stop.error -> Tidy", ""),
        ("S.a -> output, S.b -> Stpo, S.otherwise -> Stpo", "T0002"),
        ("A -> output, A.error -> Idle", "T0013"),
        ("A -> output, A.error -> Tidy", ""),
        ("A -> output, A.error -> B, B -> output", ""),
        ("A -> output, A.error -> B, R.a -> B, B -> output", ""),
        ("A -> output, A.error -> B, R.a -> B", "T0013"),
        ("A -> B, B -> A, B -> output, S.a -> Both.x, S.b -> Both.y", "T0001 T0012"),
        ("A -> B, B -> A, B -> Both.after, S.a -> Both.x, S.b -> Both.y", "T0001"),
        ("M.item -> M.end", ""),
        ("L.item -> L.end", ""),
        ("F.item -> F.end", "T0007"),
        ("M.item -> Idle, Idle -> M.end", "T0007"),
        ("W.start -> Idle, Idle -> W.end", "T0007"),
        ("M.item -> Idle, Idle -> M.end, A -> M.end", ""),
        ("M.item -> S, S.a -> M.end, S.b -> M.end", "T0013"),
        ("M.item -> S, S.a -> M.end, S.b -> Stop, S.otherwise -> M.end", ""),
        ("M.item -> A, A -> M.end, A.error -> Idle", "T0013"),
        ("M.item -> A, A -> M.end, A.error -> B, B -> M.end", ""),
        ("M.item -> Both.x, S.a -> Both.y, Both -> M.end", ""),
        ("W.start -> R, R.a -> W.end", "T0013"),
        ("L.item -> S, S.a -> L.end", ""),
        ("Idle -> M.end", "L0001"),
        ("L.itme -> A, A -> L.end", "T0005"),
        ("L.item -> A, A -> L.ned", "T0005"),
        ("L.item -> A, B -> L.end", "L0002"),
        ("M.item -> A, A -> M.end, A -> output, B -> output", "L0004"),
        ("L.item -> A, A -> L.end, L.done -> B, B -> C, A -> C, C -> D", "L0004"),
        ("L.item -> A, A -> L.end, K.item -> B, B -> K.end, A -> B", "L0004"),
        ("L.item -> A, A -> L.end, K.item -> B, B -> K.end, B -> A, L.done -> K.after", "L0004"),
        ("L.item -> A, A -> L.end, K.item -> B, B -> K.end, A -> K.end", "L0004"),
        ("L.item -> Read.after, Emit -> Read, Read -> L.end", "L0004"),
        ("L.item -> Emit, Emit -> Read, Read -> L.end", ""),
        ("L.item -> A, A -> L.end, A -> B, C -> B", ""),
        ("L.item -> W, W.start -> A, L.index -> A, A -> W.end, W.done -> L.end", "L0003"),
        ("L.item -> Both.x, S.a -> Both.y, Both -> L.end, L.done -> output", "T0013"),
        ("L.item -> Both.x, R.a -> Both.y, Both -> L.end, L.done -> output, R.otherwise -> output", ""),
        ("L.item -> Both.x, S.a -> Both.y, Both -> L.end, S.b -> L.after", "T0012"),
        ("L.item -> A, A -> L.end, A.error -> B, C.error -> B, C -> L.after", ""),
        ("Emit -> Read, Emit -> Read2.c, Read -> A, A -> Read2.after", "T0015"),
        ("Emit -> Read, Emit2 -> Read2, Read -> Emit2", ""),
        ("Emit -> Read, Emit2 -> Read2, Emit.ok -> Read2.after, Emit2.ok -> Read.after", "T0015"),
        ("Emit -> Read, Read -> Emit", "T0001"),
    ],
)
def test_one_mistake_gives_one_diagnostic(connections, expected):
    assert codes(connections) == expected


@pytest.mark.parametrize(
    ("connections", "words"),
    [
        ("S.a -> A, S.a -> B, A -> Maybe, B -> Maybe", ["`S` leaves by `a`"]),
        ("S.a -> A, A -> Both.x, S.b -> Both.y", ["`S` leaves by `a`", "`S` leaves by `b`"]),
        ("S.a -> R.n, R.a -> output, S.b -> output, S.otherwise -> Stop", ["`R` leaves by `otherwise`"]),
    ],
)
def test_a_message_names_the_decision_and_the_branch(connections, words):
    (found,) = problems(connections)
    assert all(each in found.message for each in words) and found.related


def test_outputs_that_one_branch_leaves_empty_are_reported_together():
    (found,) = problems("R.a -> output.x, R.a -> output.y, R.a -> output.z", "-> (x: Int, y: Int, z: Int?)")
    assert "`x` and `y` get no value" in found.message


def test_json_straight_into_a_list_loop_warns():
    assert codes("input -> L, L.item -> L.end", "(data: Json)") == "L0005"


@pytest.mark.parametrize("side_by_side", [False, True])
def test_the_one_open_branch_among_hundreds_is_found(side_by_side):
    nodes, connections = "task J0 -> Int { return 1 } task Last -> Int { return 1 }", ["Last -> output"]
    for n in range(1, 301):
        nodes += f"switch S{n}(n: Int) {{ case a when n > 0 }} task J{n}(n: Int) -> Int {{ return n }}\n"
        connections += [f"J{0 if side_by_side else n - 1} -> S{n}", f"S{n}.a -> J{n}", f"J{n} -> Last"]
        connections += [f"S{n}.otherwise -> J{n}"] * (n != 7)
    (found,) = problems(",".join(connections), nodes=nodes)
    assert found.message.endswith("no value when `S7` leaves by `otherwise`")


@st.composite
def tangles(draw):
    """Nodes in order, each with the edges into its two ports. Any edge into a port is enough for it."""
    ports, tangle = [], []
    for number in range(draw(st.integers(2, 6))):
        kind = draw(st.sampled_from(["switch", "switch", "task", "fail"])) if number else "switch"
        edges = st.lists(st.sampled_from(ports), min_size=1, max_size=3, unique=True)
        tangle.append((kind, draw(st.lists(edges, max_size=2)) if ports else []))
        ports += [(number, port) for port in {"switch": ["a", "otherwise"], "task": ["value"], "fail": []}[kind]]
        ports += [(number, "error")] * draw(st.booleans())
    return tangle, draw(st.lists(st.sampled_from(ports), min_size=1, max_size=4, unique=True))


def can_end_empty(tangle, results):
    outcomes = {"switch": ["a", "otherwise", "error"], "task": ["value", "error"], "fail": ["error"]}
    for choice in product(*(outcomes[kind] for kind, _ in tangle)):
        taken, used = set(), set()
        for number, (_, needs) in enumerate(tangle):
            if all(taken.intersection(need) for need in needs):
                taken.add((number, choice[number]))
                used.update(*needs)
        if taken.isdisjoint(results) and all(edge in used for edge in taken if edge[1] == "error"):
            return True
    return False


@given(tangles())
def test_a_missing_output_is_reported_exactly_when_some_run_has_one(case):
    """The ports are `Json` so that any edge fits. Sources that compete are reported too, which changes nothing here."""
    tangle, results = case
    shapes = {"switch": "switch {} {{ case a when true }}", "task": "task {} -> Int {{ return 1 }}"}
    nodes, connections = "", [f"N{source}.{port} -> output" for source, port in results]
    for number, (kind, needs) in enumerate(tangle):
        header = f"N{number}(n: Int = 0, p0: Json = 0, p1: Json = 0)"
        nodes += shapes.get(kind, 'task {} {{ fail "no" }}').format(header) + "\n"
        connections.append(f"N{number}")
        for place, need in enumerate(needs):
            connections += [f"N{source}.{port} -> N{number}.p{place}" for source, port in need]
    found = codes(",".join(connections), "-> Json", nodes=nodes).split()
    if "T0012" not in found:
        assert ("T0013" in found) == can_end_empty(tangle, results)


GRAPH_NODES = {
    "S": {"type": "switch", "inputs": {"n": {"type": "Int", "default": 0}}, "outputs": {"a": "a", "otherwise": "b"}}
    | {"cases": [{"name": "a", "when": "n > 0"}]},
    "Both": {"type": "stage", "stage": "EmptyStage", "inputs": {"x": {"type": "Int"}, "y": {"type": "Int"}}},
    "A": {"type": "stage", "stage": "EmptyStage"},
    "W": {"type": "while", "condition": "false"},
    "V": {"type": "while", "condition": "false"},
    "L": {"type": "foreach", "inputs": {"items": {"type": "List<Int>"}}},
    "Emit": {"type": "stage", "stage": "EmptyStage", "result": "chan<Int>", "outputs": {"value": "sent"}}
    | {"send": [{"value": "1"}]},
    "Read": {"type": "stage", "stage": "EmptyStage", "inputs": {"c": {"type": "chan<Int>"}}},
}


@pytest.mark.parametrize(
    ("edges", "expected"),
    [
        ("S.a Both.x, S.otherwise Both.y, S.otherwise Both.y", "T0010 T0012"),
        ("S.a output.n", "T0013"),
        ("Emit.value Read.c, Emit.ok Read.after", "T0015"),
        ("W.ok A.after", "L0001"),
        ("W.start A.after", "L0002"),
        ("W.start V.after, V.start V.end, V.ok W.end", "L0003"),
        ("W.start A.after, A.ok W.end, A.ok output.after", "L0004"),
        ("input.data L.items, L.item L.end", "L0005"),
    ],
)
def test_a_graph_is_held_to_the_same_rules(edges, expected):
    ends = [edge.replace(".", " ").split() for edge in edges.split(",")]
    document = {
        "format": "pipec.graph/1",
        "name": "G",
        "inputs": {"data": {"type": "Json"}},
        "outputs": {"n": {"type": "Int"}} if "output.n" in edges else {},
        "nodes": [{"id": id} | node for id, node in GRAPH_NODES.items() if any(id in each for each in ends)],
        "edges": [dict(zip(("from", "port", "to", "input"), each, strict=True)) for each in ends],
    }
    source = Source("graph.json", json.dumps(document))
    _, found = validate_graph(source)
    assert " ".join(each.code.id for each in found) == expected


@pytest.mark.parametrize(
    ("connections", "advice"), [("M.item -> Maybe, Maybe -> M", "`M.end`"), ("M.item -> output", "`M.item -> M.end`")]
)
def test_a_body_that_misses_its_end_is_shown_the_way(connections, advice):
    (found,) = problems(connections)
    assert advice in found.help
