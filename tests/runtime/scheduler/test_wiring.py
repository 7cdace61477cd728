"""Arguments, `let`, `for` and `if`, where dead values or the order of events matter."""

import pytest

from driving import fates
from pipec_runtime.jobs.job import Cancelled, Failed
from pipec_runtime.scheduler.messages import Stop
from scheduling import Rehearsal, graph_of

TASKS = """
    task Same(n: Int) -> Int { return n }
    task Sixth(n: Int) -> Int { return 6 / n }
    task Maybe(n: Int?) -> Int? { return n }
    task Tidy { always }
"""


def main(body, gives="Json?"):
    return f"{TASKS} pipeline Main(n: Int = 2, xs: List<Int> = [1, 2, 3], none: Int? = null) -> {gives} {{\n{body}\n}}"


def rehearse(project, body, xs, **options):
    return Rehearsal(graph_of(project, main(f"{body} return 1")), {"n": 2, "xs": xs, "none": None}, **options)


@pytest.mark.parametrize(
    ("expression", "value"),
    [
        ("Same ?? 7", 7),
        ("(Same + 1) ?? 7", 7),
        ("(n > 0 ? 1 : Same) ?? 7", 7),
        ("(false && Same > 0) ?? true", True),
        ("Maybe ?? Same", 2),
        ("((none ?? Same) + 1) ?? 7", 7),
        ("xs.map(Same, Same + 1)", [2, 3, 4]),
        ("none ?? Same", "dead"),
        ("[Same]", "dead"),
    ],
)
def test_only_a_fallback_outlives_a_dead_value(project, expression, value):
    run = project.run(main(f"if n > 9 {{ use Same(n) }} use Maybe(n) let y = {expression} return y"))
    assert (run.outputs["value"] if fates(run)["y"] == "completed" else "dead") == value


def test_a_fallback_hides_no_unhandled_failure(project):
    run = project.run(main("use Sixth(0) let y = Sixth ?? 1 return y"), keep_going=True)
    assert (run.error.step, fates(run)["y"]) == ("Sixth", "upstream_failed")


def test_a_failure_skips_only_its_readers_in_a_loop_but_all_after_the_loop(project):
    body = "use Sixth(0) for x in xs { use Same(x) use Maybe(Sixth) } let y = Maybe return y"
    found = fates(project.run(main(body), keep_going=True))
    assert [found[step] for step in ("x[2]/Same", "x[2]/Maybe", "y")] == ["completed", *["upstream_failed"] * 2]


def test_a_branch_that_is_not_taken_skips_its_loops_and_its_clean_up(project):
    run = project.run(main("if n > 9 { use Tidy for x in xs { for y in xs { use Same(y) } } } return Same ?? [[0]]"))
    assert run.outputs == {"value": [[0]]}
    assert fates(run) == {
        "if": "completed",
        "Tidy": "branch_not_taken",
        "x": "branch_not_taken",
        "x/y": "loop_body_not_entered",
        "x/y/Same": "loop_body_not_entered",
    }


def test_a_later_condition_is_evaluated_only_when_it_is_reached(project):
    body = "if n == 2 { let a = 1 } else if 1 / (n - 2) > 0 { let b = 2 } return a ?? b"
    assert project.run(main(body)).outputs == {"value": 1}


def test_an_error_in_an_argument_fails_its_node_and_says_where(project):
    error = project.run(main("use Same(1 / (n - 2))\nreturn Same")).error
    assert (error.code, error.step) == ("step_failed", "Same")
    assert "the argument `n` (main.pipe:6:10)" in error.message and "zero" in error.message


def test_keys_are_escaped_in_ids(project):
    run = project.run(main('for x in ["a/b", "[50%]", "", "é\\n"] key x { let y = x } return y'))
    assert list(fates(run))[1:] == ["x[a%2Fb]/y", "x[%5B50%25%5D]/y", "x[]/y", "x[é%0A]/y"]


def test_a_repeated_key_names_both_items(project):
    run = project.run(main("for x in xs key x % 2 { use Same(x) } return Same"))
    assert "`1` is repeated: items 0 and 2" in run.error.message and list(fates(run)) == ["x"]


@pytest.mark.parametrize(
    ("header", "running"), [("for x in xs", 1), ("parallel for x in xs", 4), ("parallel for x in xs concurrency 3", 3)]
)
def test_how_many_passes_run_at_once(project, header, running):
    run = rehearse(project, f"{header} {{ use Same(x) }}", [1] * 1000, jobs=4)
    assert len(run.running) == running
    assert len(run.scheduler._engine.live["x"].scopes) <= running + 1


def test_inner_passes_go_before_new_outer_ones(project):
    run = rehearse(project, "parallel for x in xs { for y in xs { use Same(y) } }", [1] * 12, jobs=2)
    while run.scheduler.ending is None:
        assert len(run.scheduler._engine.live["x"].scopes) <= 3
        run.end(next(iter(run.running)))


def test_lists_keep_the_order_of_the_items(project):
    graph = graph_of(project, main("parallel for x in xs { use Same(x) } return Same"))
    run = Rehearsal(graph, {"n": 0, "xs": [1, 2, 3], "none": None}, jobs=3)
    assert run.play(lambda steps: steps[-1]).outputs == {"value": [1, 2, 3]}


def test_a_pass_that_a_failure_cuts_short_is_not_counted(project):
    run = rehearse(project, "parallel for x in xs { use Same(x) use Sixth(Same) }", [1, 2], jobs=2)
    run.end("x[0]/Same", Failed("step_failed", "no"))
    assert run.play().status == "failed"
    assert (run.rows["x"].passes, run.rows["x[1]/Sixth"].reason) == (0, "run_stopped")


def test_a_step_that_waits_for_its_turn_after_a_resume_is_pending(project):
    run = rehearse(project, "use Same(1) use Sixth(1)", [])
    run.send(Stop("a test"))
    run.end("Same", Cancelled())
    run.restart()
    assert (run.rows["Same"].status, run.rows["Sixth"].status) == ("running", "pending")
