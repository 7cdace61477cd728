"""From checked source to the graph and the IR's JSON."""

import json

import pytest

from checking import MAIN, build, validated, workspace
from pipec_compiler.lower import lower
from pipec_compiler.lower.ir_json import ir_json
from pipec_model.graph.document import graph_bytes
from pipec_model.graph.nodes import Arguments, Port, Position, Program, Retry

WHOLE = """\
type Parcel { kilos: Float = 1, inside: List<Parcel> = [] }
persistent state sent: Int = 0
/// Weighs each parcel.
map Each(parcels: List<Parcel>) -> List<Float> { concurrency 2 }
switch Heavy(parcel: Parcel) { case yes when parcel.kilos > 20 }
task Weigh(parcel: Parcel, unit: Text = flow.name) @scales -> Float {
    python \"""
        return parcel["kilos"] * by
    \""" with parcel, by = 2.5
    retry 2 backoff 3s on "OSError", 7
}
task Flat(parcel: Parcel) -> Float { call Half with x = 3 }
task Half(x: Float) -> Float { return x / 2 }
task Count { set state.sent = state.sent + 1 }
task Confirm -> Bool { ask "Send?" choices [true] }
task Rest { sleep 2m }
task Emit -> chan<Int> { send 1 }
task Drain(items: chan<Int>) {}
pipeline Main(parcels: List<Parcel>) -> List<Float> {
    use input -> Each
    use Each.item -> Heavy
    use Heavy.yes -> Weigh.parcel
    use Heavy.otherwise -> Flat
    use Weigh -> Each.end
    use Flat -> Each.end
    use Each.done -> output
    use Each.done -> Count
    parallel { use Count -> Confirm }
    use Confirm -> Rest
    use Emit -> Drain
}
"""


def by_id(flow):
    return {node.id: node for node in flow.nodes}


def test_a_built_graph_is_valid_complete_and_the_same_each_time():
    graph = build(WHOLE)
    again, diagnostics = validated(graph)
    # Nothing reads the answer to `Confirm`.
    assert [found.code.id for found in diagnostics] == ["T0017"]
    assert graph_bytes(again) == graph_bytes(graph) == graph_bytes(build(WHOLE))


def test_a_task_keeps_its_action_options_and_place():
    weigh = by_id(build(WHOLE))["Weigh"]
    assert weigh.program == Program(text='return parcel["kilos"] * by')
    assert weigh.arguments == Arguments(const={"by.$": "2.5"}, vars=["parcel"], types={"by": "Float"})
    assert weigh.inputs["unit"] == Port(type="Text", default_expression="flow.name")
    assert weigh.retry == Retry(times=2, backoff=3, on=["OSError", 7])
    assert (weigh.placement, weigh.result, weigh.idempotent) == ("scales", "Float", False)
    assert weigh.source == Position(file="main.pipe", line=6, column=6, action_line=8)


def test_the_layout_is_spelled_out():
    graph = build(WHOLE)
    nodes = by_id(graph)
    assert sorted(nodes["Each"].body) == ["Flat", "Heavy", "Weigh"]
    assert (nodes["Each"].end, nodes["Each"].doc) == (Port(type="Float"), "Weighs each parcel.")
    assert [name for name, node in nodes.items() if node.parallel] == ["Count", "Confirm"]
    assert graph.units == [["Emit", "Drain"]]
    assert graph.types["Parcel"]["kilos"] == Port(type="Float", default=1.0)


def test_only_values_that_are_read_get_variables_and_results_are_not_consumed():
    nodes = by_id(build(WHOLE))
    assert nodes["Each"].outputs == {"item": "Each.item", "done": "Each.done"}
    assert nodes["Each"].consume == ["parcels", "Weigh.value", "Flat.value"]
    assert (nodes["Confirm"].outputs, nodes["Count"].consume) == ({}, [])


def test_a_called_task_is_a_pipeline_of_one_node():
    graph = build(WHOLE)
    half = graph.pipelines[by_id(graph)["Flat"].pipeline]
    assert [(edge.source, edge.port, edge.target, edge.input) for edge in half.edges] == [
        ("input", "x", "Half", "x"),
        ("Half", "value", "output", "value"),
    ]


def test_what_different_files_call_alike_stays_apart():
    library = """
        type Row { text: Text }
        state n: Int = 1
        task Show(row: Row = {"text": "<"}) -> Text { template from "row.html" set state.n = 2 }
        pipeline Main { use Show }
    """
    source = """
        import Main as Other from "my lib/rows.pipe"
        type Row { n: Int }
        state n: Int = 0
        task Go { call Other }
        pipeline Main(row: Row) { use input -> Go }
    """
    graph = build(source, {"my lib/rows.pipe": library, "my lib/row.html": "\ufeff{{ row.text }}\r\n"})
    (show,) = graph.pipelines["Main_2"].nodes
    assert {name: list(fields) for name, fields in graph.types.items()} == {"Row": ["n"], "Row_2": ["text"]}
    assert {key: each.initial for key, each in graph.state.items()} == {"n": 0, "my lib/rows.pipe:n": 1}
    assert (show.module, show.inputs["row"].type) == ("my lib/rows.pipe", "Row_2")
    assert show.program == Program(text="{{ row.text }}\n", html=True)


@pytest.mark.parametrize(("pipeline", "severity"), [("Main", "error"), ("Knot", "error"), ("Apart", "warning")])
def test_a_cycle_stops_only_the_builds_that_reach_it(pipeline, severity):
    source = """
        task A {} task Go { call Knot }
        pipeline Knot { use A -> A } pipeline Main { use Go } pipeline Apart { use A }
    """
    graph, diagnostics = lower(workspace(source), MAIN, pipeline, ".")
    assert [(found.code.id, found.severity) for found in diagnostics] == [("T0001", severity)]
    assert (graph is None) == (severity == "error")


def test_the_ir_keeps_groups_repeats_and_settled_ports():
    source = "task A -> Int { return 1 } task B(n: Int) {}\npipeline P {\nuse A\nparallel { use A -> B use A -> B }\n}"
    (pipeline,) = json.loads(json.dumps(ir_json(workspace(source).module(MAIN))))["pipelines"]
    edge = {"from": "A", "port": "value", "to": "B", "input": "n", "line": 4}
    assert pipeline["connections"] == [
        {"node": "A", "line": 3, "column": 1},
        {"parallel": [edge | {"column": 12}, edge | {"column": 23}], "line": 4, "column": 1},
    ]
