"""JSON graphs that other programs write."""

import json

import jsonschema
import pytest

from checking import build
from pipec_compiler.workspace import validate_graph
from pipec_grammar.source import Source
from pipec_model.graph.document import graph_bytes
from pipec_model.graph.schema import schema

EVERYTHING = """
type Row { id: Int, weight: Float = 1, next: Row? }
state total: Float = 0
task Find(dir: Dir = flow.dir) -> List<File> { stage GlobStage with dir, pattern = "*.csv" }
map Each(files: List<File>) -> List<Row> { concurrency 2 }
task Read(file: File, label: Text) -> Row { python "return {'id': int(total)}" with total = state.total }
filter Heavy(rows: List<Row>) {}
task Weigh(row: Row) -> Bool { return row.weight * 2 > 3 set state.total = state.total + 1 }
switch Any(rows: List<Row>) { case some when size(rows) > 0 }
task Plot(rows: List<Row>) -> (picture: File = "a" + string(size(rows)), n: Int) { shell "true" }
task Refuse { fail "nothing in {{ flow.name }}" }
task Alert { signal "alert" key 1 data [] }
task Twice(n: Int) -> Int { return 2 * n }
task Again(n: Int) -> Int { call Twice return output + 1 }
while Grow(n: Int) { condition n < 9 && loop.index < 4 limit 5 }
task Confirm(n: Int) -> Text { ask "Is {{ n }} fine?" choices ["yes"] }
task Emit -> chan<Int> { send each [1, 2] }
task Show(items: chan<Int>) -> Text { template "{{ items }}" }
pipeline Main(label: Text = "x") -> (words: List<Text>, picture: File?) {
    use Find -> Each
    use Each.item -> Read.file use input -> Read.label use Read -> Each.end
    use Each.done -> Heavy use Heavy.item -> Weigh use Weigh -> Heavy.end
    use Heavy.done -> Any use Any.some -> Plot use Any.otherwise -> Refuse
    use Plot.error -> Alert use Each.error -> Alert
    use Plot.picture -> output use Plot.n -> Grow
    use Grow.start -> Again use Again -> Grow.end use Grow.done -> Confirm
    parallel { use Emit -> Show }
    use Confirm -> output.words use Show -> output.words
}
"""


def validate(document):
    source = Source("graph.json", json.dumps(document, indent=1))
    return validate_graph(source)


def graph(*nodes, **fields):
    inputs = {"who": {"type": "Text"}, "times": {"type": "Int"}}
    return {"format": "pipec.graph/1", "name": "G", "inputs": inputs, "nodes": list(nodes)} | fields


def stage(name="EmptyStage", id="it", **fields):
    return {"id": id, "type": "stage", "stage": name} | fields


def fill(**fields):
    return stage("TemplateStage", **{"arguments": {"const": {"template": "hi"}}} | fields)


def call(pipeline, **fields):
    return {"id": "it", "type": "call", "pipeline": pipeline} | fields


@pytest.fixture(scope="module")
def built():
    return graph_bytes(build(EVERYTHING))


def test_a_built_graph_validates_unchanged_and_fits_the_schema(built):
    validated, found = validate(json.loads(built))
    assert [each.message for each in found] == [] and graph_bytes(validated) == built
    jsonschema.validate(json.loads(built), schema())


def test_what_is_left_out_is_worked_out(built):
    document = json.loads(built)
    del document["order"], document["units"], document["outputs"]["words"]["gather"]
    for node in document["nodes"]:
        node.pop("body", None), node.pop("alternatives")
    assert graph_bytes(validate(document)[0]) == built


def test_next_becomes_edges_and_whole_numbers_become_floats():
    first = stage(id="a", next=["b", "b"], result="Float", **{"return": "1.5 * 2"})
    validated, found = validate(graph(stage(id="b"), first))
    assert [each.code.id for each in found] == ["T0010"]
    assert (validated.order, len(validated.edges), validated.nodes[1].returns) == (["a", "b"], 1, "1.5 * 2.0")


def test_sorting_the_keys_keeps_the_first_input():
    source = "switch S(z: Int = 1, a: Text = '') { case yes when true } pipeline Main -> Int? { use S.yes -> output }"
    validated, found = validate(json.loads(json.dumps(json.loads(graph_bytes(build(source))), sort_keys=True)))
    assert (list(validated.nodes[0].inputs), found) == (["z", "a"], [])


def test_absent_arguments_are_the_inputs():
    inputs = {"template": {"type": "Text", "default": "hi"}}
    validated, found = validate(graph(stage("TemplateStage", inputs=inputs)))
    assert (validated.nodes[0].arguments.vars, found) == (["template"], [])
    assert validate(graph(stage("TemplateStage", inputs=inputs, arguments={})))[1][0].code.id == "S0007"


INTO_N = {"from": "a", "port": "value", "to": "it", "input": "n"}
TAKES_N = stage(inputs={"n": {"type": "Text"}})
LOOP = {"id": "it", "type": "foreach", "inputs": {"items": {"type": "List<Int>", "default": []}}}


def looping(**fields):
    edges = [{"from": "it", "port": "index", "to": "a"}, {"from": "a", "to": "it", "input": "end"}]
    return graph(LOOP | fields, stage(id="a"), edges=edges)


@pytest.mark.parametrize(
    ("document", "code"),
    [
        (graph(stage(), stage()), "S0001"),
        (graph(stage(inputs={"after": {"type": "Int?"}})), "S0001"),
        (graph(stage(arguments={"const": {"who": 1}, "vars": ["who"]})), "S0001"),
        (graph(stage("ShellStage", program={"text": ""}, arguments={"const": {"PATH": ""}})), "S0001"),
        (graph(stage(inputs={"a-b": {"type": "Int?"}})), "S0001"),
        (graph(stage("PythonStage", program={"text": ""}, result={"../n": {"type": "Int"}})), "S0001"),
        (graph(stage(placement="a\nb")), "S0001"),
        (graph(stage(inputs={"n": {"type": "List<"}})), "S0002"),
        (graph(stage(retry={"times": 1, "on": ["step_timeuot"]})), "S0003"),
        (graph(stage(inputs={"n": {"type": "Rwo"}})), "S0002"),
        (graph(stage(arguments={"vars": ["nobody"]})), "S0003"),
        (graph(stage(consume=["nobody"])), "S0003"),
        (graph(stage(set={"count": "1"})), "S0003"),
        (graph(stage("JinjaStage", program={"text": "{{ who }}"})), "S0003"),
        (graph(call("Nowhere", outputs={"value": "x"})), "S0003"),
        (graph(stage(inputs={"n": {"type": "Int", "default": "one"}})), "S0004"),
        (graph(stage(arguments={"const": {"a.$": "vars.who + 1"}})), "S0004"),
        (graph(stage(arguments={"const": {"a.$": 1}})), "S0004"),
        (
            graph(fill(id="a", next="it", outputs={"n.$": "size(output.value)"}), stage(**{"return": "vars.n + 'x'"})),
            "S0004",
        ),
        (graph({"id": "it", "type": "switch", "cases": [{"name": "a", "when": "vars.times"}]}), "S0004"),
        (graph(stage(secrets=["$TOKEN"])), "S0005"),
        (graph(stage(timeout=0)), "S0005"),
        (graph(stage("FailStage", program={"text": "no"}, **{"return": "1"})), "S0005"),
        (graph(stage("PythonStage", program={"text": ""}, result={"f": {"type": "File", "default": "a"}})), "S0005"),
        (looping(concurrency="0"), "S0005"),
        (looping(inputs=LOOP["inputs"] | {"n": {"type": "Int?"}}), "S0005"),
        (looping(first="itmes"), "S0003"),
        (looping(inputs={}), "S0005"),
        (looping(type="map"), "S0005"),
        (graph(stage("Missing", outputs={"value": "x"})), "S0006"),
        (graph(stage("ShellStage")), "S0007"),
        (graph(stage("TemplateStage")), "S0007"),
        (graph(fill(program={"text": ""})), "S0007"),
        (graph(fill(arguments={"vars": {"template": "times"}})), "S0007"),
        (graph(fill(result="Int")), "S0007"),
        (graph(fill(outputs={"text": "x"})), "S0007"),
        (graph(call("P", arguments={"vars": ["who"]}), pipelines={"P": {"nodes": []}}), "S0007"),
        (graph(stage("PythonStage", program={"text": "return ("})), "S0010"),
        (graph(pipelines={"P": {"nodes": [call("P")]}}), "S0011"),
        (graph(stage(**{"return": "1 +"})), "P0001"),
        (graph(stage(next="it")), "T0001"),
        (graph(stage(next="gone")), "T0002"),
        (looping(body=["gone"]), "T0002"),
        (graph(fill(id="a"), stage(), edges=[INTO_N]), "T0005"),
        (graph(TAKES_N, edges=[INTO_N | {"from": "input", "port": "times"}]), "T0007"),
        (graph(TAKES_N), "T0009"),
        (graph(stage(id="a", next="it"), stage(), order=["it", "a"]), "G0001"),
        (graph(stage(), order=[]), "G0001"),
        (looping(body=[]), "G0001"),
        (graph(stage(inputs={"n": {"type": "List<Int>?", "gather": True}})), "G0001"),
        (graph(stage(id="a", next="it"), stage(id="b", next="it"), stage(alternatives=[["a.ok", "b.ok"]])), "G0001"),
    ],
)
def test_a_mistake_gives_one_diagnostic_that_names_the_node(document, code):
    (found,) = validate(document)[1]
    assert (found.code.id, found.severity) == (code, "error") and found.span.line > 1
    assert "`it`" in found.message or "`it." in found.message


@pytest.mark.parametrize(
    ("fields", "code"),
    [
        ({"inputs": {"first name": {"type": "Text"}}}, "S0001"),
        ({"outputs": {"../x": {"type": "Int?"}}}, "S0001"),
        ({"nodes": [stage(id="a\n")]}, "S0001"),
        ({"outputs": {"x": {"type": "Int"}}}, "T0009"),
        ({"outputs": {"who": {"type": "Int"}}}, "T0007"),
        ({"state": {"x": {"type": "Int", "initial": 0.5}}}, "S0004"),
        ({"types": {"Row": {"x": {"type": "chan<Int>"}}}}, "S0002"),
    ],
)
def test_declarations_are_checked(fields, code):
    assert [found.code.id for found in validate(graph(**fields))[1]] == [code]


def test_mistakes_come_in_the_stated_order():
    document = graph(
        stage(id="a", next=["a", "gone"]),
        stage(id="b", **{"return": "nothing"}),
        stage("TemplateStage", id="c"),
        stage("Missing", id="d"),
        stage(id="d"),
        edges=[{"from": "b", "to": "c"}, {"from": "b", "to": "c"}, {"from": "b", "to": "c", "input": "x"}],
    )
    found = [each.code.id for each in validate(document)[1]]
    assert found == ["S0001", "S0006", "S0007", "S0003", "T0002", "T0001", "T0005", "T0010"]
