"""A source that imports a graph's pipeline."""

import json

import pytest

import pipec
from checking import MAIN
from pipec.api.test_blocks import find_tests, run_test

MADE = """
    type Row { n: Int }
    let STEP = 2
    persistent state runs: Int = 0
    task Scale(row: Row, by: Int) -> Int { python from "scaling:scale" with n = row.n, by = by * STEP }
    task Note -> Int { set state.runs = state.runs + 1 return state.runs + 1 }
    pipeline Inner(row: Row, by: Int) -> Int { use Scale(row, by) as Once return Once }
    pipeline Made(row: Row, by: Int = 1) -> (scaled: Int, runs: Int) {
        use Inner(row, by)
        use Note
        return {"scaled": Inner, "runs": Note}
    }
"""
IMPORT = 'import Made from "graphs/made.json"\n'


@pytest.fixture(autouse=True)
def made(project):
    project.write("lib/scaling.py", "def scale(n, by): return n * by")
    graph = pipec.build(project.write("lib/made.pipe", MADE), pipeline="Made") | {"folder": "../lib"}
    project.write("graphs/made.json", json.dumps(graph, sort_keys=True))
    return graph


def codes(project, source):
    return [each.code for each in pipec.check(project.write("main.pipe", source))]


def test_it_keeps_its_own_types_code_constants_and_state(project):
    source = """
        type Row { other: Text }
        let STEP = 100
        pipeline Inner(row: Row) -> Text { return row.other }
        pipeline Main -> Json { use Made(by = 3, row = {"n": STEP}) use Inner({"other": "a"}) return [Made, Inner] }
    """
    assert pipec.run("graphs/made.json", {"row": {"n": 1}}).outputs == {"scaled": 2, "runs": 1}
    assert project.run(IMPORT + source).outputs["value"] == [{"scaled": 600, "runs": 2}, "a"]


def test_a_task_calls_it_with_an_imported_type(project):
    source = """
        import Row from "graphs/made.json"
        task Run(row: Row) -> (scaled: Int) { call Made }
        pipeline Main -> Int { use Run({"n": 4}) return Run }
    """
    assert project.run(IMPORT + source).outputs == {"value": 8}


def test_a_graph_of_an_older_text_of_the_same_file_keeps_its_constants(project):
    project.write(
        "old.json",
        json.dumps(pipec.build(project.write("main.pipe", "let K = 1 pipeline Old -> Int { return K + 0 }"))),
    )
    source = 'import Old from "old.json" let K = 2 pipeline Main -> Json { use Old() return [Old, K] }'
    assert project.run(source).outputs["value"] == [1, 2]


def test_tests_run_it_and_mock_its_nodes(project):
    source = """
        pipeline Main -> Int { use Made(row = {"n": 1}) return Made.scaled }
        test "itself" {
            run Made with row = {"n": 5}
            given state.runs = 7
            expect output.scaled == 10 && state.runs == 8 && steps["Inner/Once"].status == "completed"
        }
        test "by its task" { run Made with row = {"n": 5} mock Scale returns by expect output.scaled == 1 }
        test "by its id" { run Main mock Once returns 9 expect output == 9 }
        test "whole" { run Main mock Made returns {"scaled": 3, "runs": 0} expect output == 3 }
    """
    project.write("main.pipe", IMPORT + source)
    outcomes = [run_test(*each) for each in find_tests([MAIN])]
    assert [(each.unmet, each.failure, each.passed) for each in outcomes] == [([], None, True)] * 4


def test_mistakes(project, made):
    assert codes(project, IMPORT + 'pipeline Main { use Made({"n": 1}) }') == ["T0005"]
    assert codes(project, 'import Inner from "graphs/made.json"') == ["S0008"]
    assert codes(project, 'import Made from "absent.json" pipeline Main { use Made() }') == ["S0008"]
    project.write("graphs/made.json", json.dumps(made | {"order": []}))
    assert codes(project, IMPORT) == ["G0001"]
    project.write("graphs/made.json", "{")
    assert codes(project, IMPORT + "pipeline Main { use Made(a = 1) }") == ["G0001"]
