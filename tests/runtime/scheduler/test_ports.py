"""What the ports of loops, switches and retried tasks take and give."""

import pytest

from checking import build, validated

COUNT = """
    map Each(items: Json) -> List<Json> {}
    pipeline Main(items: Json) -> List<Json> { use input -> Each use Each.item -> Each.end use Each.done -> output }
"""


@pytest.mark.parametrize("items", [[5, "six"], '[5, "six"]'])
def test_a_json_parameter_takes_an_array_or_text_that_holds_one(project, items):
    assert project.run(COUNT, {"items": items}).outputs == {"value": [5, "six"]}


@pytest.mark.parametrize("items", ["word", {"a": 1}, 3, None])
def test_a_json_parameter_takes_nothing_else(project, items):
    error = project.run(COUNT, {"items": items}).error
    assert error.code == "type_mismatch"
    assert "expected a list" in error.message


def test_a_called_task_may_have_an_output_called_after(project):
    source = """
        task Both -> (before: Int, after: Int) { return {"before": 1, "after": 2} }
        task Again -> (after: Int) { call Both }
        pipeline Main -> Int { use Again -> output }
    """
    assert project.run(source).outputs == {"value": 2}
    assert validated(build(source))[1] == []


def test_end_gathers_single_elements(project):
    run = project.run("""
        map Each(items: List<Int> = [1, 5]) -> List<List<Int>> {}
        task Next(n: Int) -> Int { return n + 1 }
        pipeline Main -> List<List<Int>> {
            use Each.item -> Next use Next -> Each.end use Each.item -> Each.end use Each.done -> output
        }
    """)
    assert run.outputs == {"value": [[2, 1], [6, 5]]}


@pytest.mark.parametrize(("n", "value"), [(1, "ran"), (9, "ran"), (0, None)])
def test_the_ok_of_a_switch_fires_for_any_case_but_not_for_a_failure(project, n, value):
    source = """
        switch Size(n: Int) { case small when 9 / n > 1 }
        task Later -> Text { return "ran" } task Note {}
        pipeline Main(n: Int) -> Text? {
            use input -> Size use Size.ok -> Later use Size.error -> Note use Later -> output
        }
    """
    assert project.run(source, {"n": n}).outputs == {"value": value}


@pytest.mark.parametrize(
    ("name", "attempts"), [("json.JSONDecodeError", 2), ("json.decoder.JSONDecodeError", 2), ("csv.JSONDecodeError", 1)]
)
def test_retry_knows_a_class_by_its_package(project, name, attempts):
    run = project.run(f"""
        task Read {{ python "import json; json.loads('')" retry 1 backoff 1ms on "{name}" }}
        pipeline Main {{ use Read }}
    """)
    assert run.error.attempts == attempts
