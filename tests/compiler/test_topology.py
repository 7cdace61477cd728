"""Lane order, bodies, units, cycles and exclusiveness."""

from itertools import combinations, pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from checking import MAIN, build, check, codes, workspace


def idle(names):
    return "".join(f"task {name} {{}}\n" for name in names)


def main(declarations, connections, header=""):
    uses = "\n".join(f"use {each}" for each in connections)
    return f"{declarations}\npipeline Main{header} {{\n{uses}\n}}"


def node(graph, name):
    return next(each for each in graph.nodes if each.id == name)


def mistakes(source):
    return [code for code in codes(source) if code not in ("T0003", "T0004")]


def test_the_lane_goes_depth_first_and_a_join_waits():
    source = main(idle("ABCDEF"), ["A -> B", "A -> C", "B -> E", "C -> E", "B -> D", "F"])
    assert build(source).order == list("ABDCEF")


def test_a_loop_waits_for_what_enters_its_body_and_its_body_comes_first():
    source = main(
        "foreach L(items: List<Int>) {}" + idle(["Body", "Setup", "Later"]),
        ["input -> L", "L.done -> Later", "L.item -> Body", "Body -> L.end", "Setup -> Body"],
        "(items: List<Int>)",
    )
    graph = build(source)
    assert (graph.order, node(graph, "L").body) == (["Setup", "L", "Body", "Later"], ["Body"])


def test_a_body_that_waits_for_what_follows_its_loop_is_a_cycle():
    connections = ["W.start -> A", "A -> W.end", "W.done -> B", "B -> A"]
    assert codes(main("while W { condition false }" + idle("AB"), connections)) == ["T0001"]


def test_channels_join_nodes_into_units():
    tasks = "task A -> chan<Int> { send 1 } task B(n: chan<Int>) {} task C(n: chan<Int>) {}" + idle("D")
    assert build(main(tasks, ["A -> B", "A -> C", "C -> D"])).units == [["A", "B", "C"]]


def test_a_knot_is_reported_once_with_all_its_nodes():
    (found,) = check(main(idle("ABCD"), ["A -> B", "B -> A", "B -> C", "C -> B", "C -> D"]))
    assert "`B` -> `C` -> `B`" in found.message and "`A`" in found.message and "`D`" not in found.message


def test_a_cycle_across_pipelines_warns_and_still_builds():
    source = main(idle("AB") + "pipeline Other { use B -> A }", ["A -> B"])
    assert codes(source) == ["T0001"] and build(source).order == ["A", "B"]


def test_fans_add_up_over_pipelines_but_input_is_each_pipelines_own():
    other = "pipeline Other { use {0} -> D use {0} -> E }"
    assert codes(main(idle("ABCDE") + other.replace("{0}", "A"), ["A -> B", "A -> C"])) == ["T0003"]
    assert codes(main(idle("ABCDE"), [f"A -> {name}" for name in "BCDEF"])) == ["T0003", "T0002"]
    assert codes(main(idle("ABCDE") + other.replace("{0}", "input"), ["input -> B", "input -> C"])) == []


@pytest.mark.parametrize(
    ("body", "fixed"),
    [
        ("use A -> B\n  use A -> B;\n", "use A -> B\n"),
        ("use A -> B use A.ok -> B.after // why;\n", "use A -> B  // why;\n"),
        ("use A -> B parallel { use A -> B }", None),
    ],
)
def test_a_repeat_is_removed_only_where_that_changes_nothing(body, fixed):
    source = idle("AB") + f"pipeline Main {{ {body} }}"
    (found,) = check(source)
    assert found.code.id == "T0010" and bool(found.fix) == bool(fixed)
    if fixed:
        (edit,) = found.fix.edits
        assert source[: edit.span.start] + source[edit.span.end :] == source.replace(body, fixed)


def test_a_long_chain_with_one_error_handler():
    names = [f"T{number}" for number in range(1500)]
    connections = [f"{first} -> {second}" for first, second in pairwise(names)]
    connections += [f"{name}.error -> {handler}" for name in names for handler in ("Alert", "Explain")]
    graph = build(main(idle([*names, "Alert"]) + "task Explain(problem: Error) {}", connections))
    assert node(graph, "Alert").alternatives == [[f"{name}.error" for name in names]]


def test_errors_of_independent_tasks_compete_for_one_value():
    assert codes(main(idle("AB") + "task H(problem: Error) {}", ["A.error -> H", "B.error -> H"])) == ["T0011"]


def test_a_loops_error_excludes_its_result():
    tasks = "while W { condition false } task Zero -> Int { return 0 }" + idle("A")
    connections = ["W.start -> A", "A -> W.end", "W.done -> output", "W.error -> Zero", "Zero -> output"]
    assert codes(main(tasks, connections, " -> Int")) == []


def test_an_optional_input_does_not_narrow_its_node():
    tasks = "switch S(n: Int) { case a when n > 0 } task A(n: Int{}) -> Int { return 1 }"
    connections = ["input -> S", "S.a -> A", "A -> output", "S.otherwise -> output"]
    assert codes(main(tasks.replace("{}", ""), connections, "(n: Int) -> Int")) == []
    assert codes(main(tasks.replace("{}", "?"), connections, "(n: Int) -> Int")) == ["T0011"]


PORTS = ["a", "b", "otherwise"]
CHOICES = st.dictionaries(st.integers(0, 3), st.sets(st.sampled_from(PORTS), min_size=1))


@given(st.lists(CHOICES, min_size=2, max_size=7))
def test_alternatives_and_merges_follow_from_disjoint_guards(guards):
    """Task N runs when each switch in `guards[N]` has left by one of the ports listed there."""
    names = [f"T{number}" for number in range(len(guards))]
    declarations = "".join(f"switch S{n}(n: Int = 0) {{ case a when n > 0 case b when n < 0 }}\n" for n in range(4))
    declarations += "".join(f"task {name} -> Int {{ return 1 }}\n" for name in names) + "task Join(n: Int = 0) {}"
    connections = [
        f"S{switch}.{port} -> {name}"
        for name, guard in zip(names, guards, strict=True)
        for switch, ports in guard.items()
        for port in sorted(ports)
    ]
    exclusive = {
        (f"{first}.ok", f"{second}.ok")
        for (first, one), (second, other) in combinations(zip(names, guards, strict=True), 2)
        if any(one[switch].isdisjoint(other[switch]) for switch in one.keys() & other.keys())
    }
    all_exclusive = len(exclusive) == len(names) * (len(names) - 1) // 2

    ordered = workspace(main(declarations, connections + [f"{name} -> Join.after" for name in names]))
    groups = ordered.module(MAIN).pipelines["Main"].layout.alternatives.get("Join", [])
    assert {pair for group in groups for pair in combinations(group, 2)} == exclusive
    assert len(groups) == 1 or not all_exclusive
    merged = main(declarations, connections + [f"{name} -> Join" for name in names])
    assert mistakes(merged) == ([] if all_exclusive else ["T0011"])
