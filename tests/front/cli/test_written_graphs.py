"""Graphs that a program writes: on standard input, as a dict, and with triggers."""

import json
from pathlib import Path

import pytest

import pipec
from pipec.api.catalogue import Catalogue

DOUBLE = (
    "task Twice(n: Int) -> Int { return n * 2 } pipeline Main(n: Int) -> Int { use input -> Twice use Twice -> output }"
)
NIGHTLY = """
    persistent state level: Int = 3
    pipeline Main {}
    pipeline Other {}
    on schedule "0 2 * * *" run Main
    on change state.level run Main
    on message "go" run Other
"""


def test_a_source_is_built_from_standard_input_and_its_graph_checked_and_run_from_there(command):
    assert command("run", "-", "-i", "n=2", "-q", stdin=DOUBLE).out == "4\n"
    graph = "\ufeff " + command("build", "-", stdin=DOUBLE).out
    assert command("check", "-", stdin=graph).status == 0
    assert command("run", "-", "-i", "n=3", "-q", stdin=graph).out == "6\n"
    assert "cannot hold an input too" in command("run", "-", "--inputs", "/dev/stdin", stdin=graph).err


def test_a_piped_source_imports_from_where_it_is_said_to_be_and_can_be_retried(project, command):
    project.write("flows/lib.pipe", """task Once { shell "test -e seen || { touch seen; false; }" }""")
    project.write("flows/main.pipe", "what is on disk has no part in it")
    source = 'import Once from "lib.pipe" pipeline Main { use Once }'
    assert command("run", "-", "--stdin-filename", "flows/main.pipe", stdin=source).status == 1
    assert command("retry", "last").status == 0


@pytest.mark.parametrize(
    ("node", "path"),
    [
        ({"stage": "GlobStag"}, "nodes[1].stage"),
        ({"inputs": {"n": {"type": "List<Int"}}}, "nodes[1].inputs.n.type"),
        ({"inputs": {"a b": {"type": 3}}}, 'nodes[1].inputs["a b"].type'),
        ({"retyr": {}}, "nodes[1].retyr"),
    ],
)
def test_a_mistake_in_a_dict_is_named_by_its_path(project, node, path):
    empty = {"type": "stage", "stage": "EmptyStage"}
    graph = {"format": "pipec.graph/1", "name": "G", "nodes": [empty | {"id": "a"}, empty | {"id": "b"} | node]}
    (found,) = [each for each in pipec.check(graph) if each.severity == "error"]
    assert found.path == path and str(found).startswith(f"<graph>: error[{found.code}]: at `{path}`: ")
    with pytest.raises(pipec.PipecError) as refused:
        pipec.run(graph)
    assert refused.value.message == str(found)


def computed(type, expression):
    return {"type": type, "value.$": expression}


@pytest.mark.parametrize(
    ("node", "port", "read", "value"),
    [
        ({"type": "stage", "stage": "JinjaStage", "program": {"text": "hi"}}, "value", "a", "hi"),
        ({"type": "stage", "stage": "TemplateStage", "arguments": {"const": {"template": "hi"}}}, "value", "a", "hi"),
        ({"type": "signal", "signal": "unheard"}, "value", "a.value", False),
        ({"type": "call", "pipeline": "Pair"}, "y", "dyn(a).y", 2),
    ],
)
def test_a_node_that_declares_no_result_gives_its_own_outputs(project, node, port, read, value):
    pair = {"outputs": {"x": computed("Int", "1"), "y": computed("Int", "2")}, "nodes": []}
    graph = {"format": "pipec.graph/1", "name": "G", "pipelines": {"Pair": pair}, "nodes": [node | {"id": "a"}]}
    by_edge = {"outputs": {"v": {"type": "Json"}}, "edges": [{"from": "a", "port": port, "to": "output", "input": "v"}]}
    assert pipec.run(graph | by_edge).outputs == {"v": value}
    assert pipec.run(graph | {"outputs": {"v": computed("Json", read)}}).outputs == {"v": value}


def test_the_condition_of_a_written_if_needs_no_edges(project):
    nodes = [
        {"id": "if", "type": "switch", "cases": [{"name": "big", "when": "n > 3", "body": ["a"]}]},
        {"id": "a", "type": "let", "inputs": {"value": computed("Int", "n")}},
    ]
    ports = {"inputs": {"n": {"type": "Int"}}, "outputs": {"v": computed("Int", "a ?? 0")}}
    graph = {"format": "pipec.graph/1", "name": "G", "nodes": nodes, **ports}
    assert [pipec.run(graph, {"n": n}).outputs["v"] for n in (3, 4)] == [0, 4]


def test_a_graph_keeps_its_pipelines_triggers_and_yields_them_to_its_source(project, command):
    source = project.write("main.pipe", NIGHTLY)
    assert command("build", "main.pipe", "-o", "built/main.json").status == 0
    assert [each["kind"] for each in json.loads((project / "built/main.json").read_text())["triggers"]] == [
        "schedule",
        "change",
    ]
    catalogue = Catalogue([Path()])

    def served_trigger():
        return {each.name: len(each.served_trigger) for each in catalogue.files}

    assert served_trigger() == {"built/main.json": 0, "main.pipe": 3} and not catalogue.refresh()
    source.unlink()
    assert catalogue.refresh() and served_trigger() == {"built/main.json": 2}
    assert catalogue.files[0].served_trigger[1].initial == 3


def test_the_schema_is_printed(command):
    assert command("schema").json["$defs"]["Edge"]["properties"]["from"]["description"] == "A node's id, or `input`."


def test_the_cache_hits_when_a_tool_has_sorted_the_graphs_keys(project):
    source = """
        type Size { width: Int, height: Int }
        task Area(width: Int = 2, height: Int = 3) -> (size: Size, area: Int) {
            python "return {'size': {'width': width, 'height': height}, 'area': width * height}"
            cache
        }
        pipeline Main { use Area }
    """
    graph = pipec.build(project.write("main.pipe", source))
    noted = json.loads(json.dumps(graph | {"meta": {"by": "a tool"}}, sort_keys=True))
    assert [pipec.run(each).steps[0].reused for each in (graph, noted)] == [False, True]
