"""A retry goes back past a `fail` task, to the failure that it only passed on."""

import pytest

import pipec

TASKS = """
    task Work(n: Int = 0) -> Int { shell 'echo "work $n" >> log; test "$n" = 1 -o -e mended; echo 1' }
    task Alert(problem: Error) { shell "echo alert >> log" }
    task Rethrow(problem: Error) { fail "{{ problem.message }}" }
    task Stop { fail "stopped" }
    pipeline Inner { use Work }
    pipeline Guarded { use Work use Rethrow(Work.error) }
    pipeline Middle { use Guarded() }
"""


@pytest.mark.parametrize(
    ("body", "again"),
    [
        ("use Work.error -> Alert use Work.error -> Rethrow.problem use Alert -> Rethrow", ["work 0"]),
        ("use Work use Alert(Work.error) use Alert.ok -> Stop", ["work 0"]),
        ("use Work let problem = Work.error use Rethrow(problem)", ["work 0"]),
        ("use Work if Work.error.attempts > 0 { use Stop }", ["work 0"]),
        ("for n in [1, 2] { use Work(n) use Rethrow(Work.error) }", ["work 2"]),
        ("use Inner() use Rethrow(Inner.error)", ["work 0"]),
        ("use Guarded() use Rethrow(Guarded.error)", ["work 0"]),
        ("use Middle() use Alert(Middle.error) use Alert.ok -> Stop", ["work 0"]),
        (
            "for n in [1, 2, 3] { use Work(n) let failed = Work.error } if size(failed) > 0 { use Stop }",
            ["work 2", "work 3"],
        ),
    ],
)
def test_the_step_whose_error_was_passed_on_runs_again(project, body, again):
    assert project.run(f"{TASKS} pipeline Main {{ {body} }}").status == "failed"
    project.write("mended", "")
    (project / "log").write_text("")
    assert (pipec.retry("last").status, project.lines("log")) == ("completed", again)


def test_a_failure_that_was_made_up_for_is_not_repeated(project):
    body = "use Work use Alert(Work.error) let n = Work ?? 5 if n == 5 { use Stop }"
    project.run(f"{TASKS} pipeline Main {{ {body} }}")
    (project / "log").write_text("")
    assert (pipec.retry("last").error.step, project.lines("log")) == ("Stop", [])
