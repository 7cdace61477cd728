"""What a retry or resume repeats, and what it keeps."""

import pytest

import pipec
from driving import fates, until
from pipec_runtime.driver.attempt import Host
from pipec_runtime.history import queries
from pipec_runtime.runs import resume
from pipec_runtime.store import Store


def noting(name, header="", more=""):
    """A task that logs its step's id, and fails while a file of its name exists."""
    body = "import os, pipec\\nprint(pipec.context().step, file=open('log', 'a'))\\n"
    return f"""task {name}{header} {{ python "{body}assert not os.path.exists('{name}')" {more} }}\n"""


def retry(project, first=None):
    """The run, and the steps that really worked."""
    (project / "log").write_text("")
    with Store(".pipec") as store:
        return resume.retry(store, "last", resume.Request(), first), project.lines("log")


def test_clean_up_runs_again_only_when_something_upstream_does(project):
    (project / "Work").touch()
    tasks = noting("Fine") + noting("Work") + noting("TidyFine", more="always") + noting("TidyWork", more="always")
    assert project.run(tasks + "pipeline Main { use Fine -> TidyFine use Work -> TidyWork }").status == "failed"
    (project / "Work").unlink()
    run, worked = retry(project)
    assert (run.status, worked) == ("completed", ["Work", "TidyWork"])
    assert {step.id: step.attempts for step in run.steps} == {"Fine": 1, "TidyFine": 1, "Work": 2, "TidyWork": 2}


def test_a_handled_failure_is_not_repeated(project):
    (project / "Inner").touch()
    (project / "Last").touch()
    tasks = noting("Inner") + noting("Handler") + noting("Last") + "task Outer { call Inner }"
    project.run(tasks + "pipeline Main { use Outer.error -> Handler use Handler -> Last }")
    (project / "Last").unlink()
    run, worked = retry(project)
    assert (run.status, worked, fates(run)["Outer/Inner"]) == ("completed", ["Last"], "failed")


@pytest.mark.parametrize(("sets", "later"), [("", []), ("set state.n = state.n + n", ["Each[2]/Body"])])
def test_redoing_a_pass_redoes_later_ones_only_if_state_links_them(project, sets, later):
    source = f"""
        state n: Int = 0
        foreach Each(items: List<Int> = [1, 2, 3]) {{}}
        {noting("Body", "(n: Int)", sets)} {noting("After")}
        task Read -> Int {{ return state.n }}
        pipeline Main -> Int {{
            use Each.item -> Body use Body -> Each.end use Each.done -> After use After -> Read use Read -> output
        }}
    """
    first = project.run(source)
    run, worked = retry(project, "Each[1]/Body")
    assert (run.outputs, worked) == (first.outputs, ["Each[1]/Body", *later, "After"])


def test_redoing_a_step_drops_the_passes_and_branches_that_it_no_longer_leads_to(project):
    project.write("count", "3")
    project.run("""
        task Count -> Int { shell "cat count" }
        while Down(n: Int) { condition n > 0 }
        task Less(n: Int) -> Int { return n - 1 }
        switch Many(n: Int) { case yes when n > 1 }
        task Inner {} task Outer { call Inner }
        pipeline Main {
            use Count -> Down use Down.start -> Less use Less -> Down.end use Count -> Many use Many.yes -> Outer
        }
    """)
    project.write("count", "1")
    assert fates(retry(project, "Count")[0]) == {
        **dict.fromkeys(["Count", "Down", "Down[0]/Less", "Many"], "completed"),
        "Outer": "branch_not_taken",
    }


def test_a_step_gets_its_retries_anew(project):
    (project / "Flaky").touch()
    project.run(noting("Flaky", more="retry 1 backoff 1ms") + "pipeline Main { use Flaky }")
    run, worked = retry(project)
    assert (run.error.attempts, worked) == (4, ["Flaky", "Flaky"])


def test_a_higher_limit_lets_a_loop_go_on_from_where_it_failed(project):
    loop = "while W { condition loop.index < 3 } pipeline Main { use W.start -> Body use Body -> W.end }"
    assert project.run(noting("Body") + loop, max_iterations=2).error.code == "limit_exceeded"
    assert pipec.retry("last", max_iterations=3).status == "completed"
    assert project.lines("log") == ["W[0]/Body", "W[1]/Body", "W[2]/Body"]


def test_a_reusing_run_has_the_inputs_that_were_given_but_not_the_old_defaults(project):
    source = """
        task Join(a: Text, b: Text) -> Text { return a + b }
        pipeline Main(a: Text = "-", b: Text = "old") -> Text {
            use input.a -> Join use input.b -> Join use Join -> output
        }
    """
    project.run(source, {"a": "given "})
    assert project.run(source.replace("old", "new"), reuse="last").outputs == {"value": "given new"}


def test_a_run_that_is_handed_over_is_never_seen_without_an_owner(project):
    (project / "Work").touch()
    project.run(noting("Work") + "pipeline Main { use Work }")
    (project / "Work").unlink()
    with Store(".pipec") as store:
        seen = [resume.retry(store, "last", resume.Request(host=Host(elsewhere=True))).status]
        until(lambda: seen.append(queries.outcome_of(store, "last").status) or seen[-1] != "running")
    assert (seen[0], seen[-1]) == ("running", "completed")


SIGN_OFF = (
    noting("Work")
    + """
    task Go -> Bool { ask "Go?" }
    task SignOff -> Bool { ask "All tidy?" always }
    pipeline Inner { use Go -> Work use Work -> SignOff }
    task Outer { call Inner }
    foreach Each(items: List<Int> = [1]) {}
    pipeline Main { use Each.item -> Outer.after use Outer -> Each.end }
    """
)


@pytest.mark.parametrize("step", [None, "Each", "Each[0]/Outer"])
def test_a_stop_holds_while_its_clean_up_waits_for_an_answer(project, step):
    project.run(SIGN_OFF)
    assert fates(pipec.stop("last", step=step))["Each[0]/Outer/SignOff"] == "waiting"
    run = pipec.answer("last", value=True)
    inner = [fates(run)[f"Each[0]/Outer/{name}"] for name in ("Go", "Work", "SignOff")]
    assert (run.status, inner) == ("cancelled", ["cancelled", "run_stopped", "completed"])
    assert fates(pipec.resume("last"))["Each[0]/Outer/Go"] == "waiting"


def test_a_second_stop_ends_a_clean_up_that_waits(project):
    project.run(SIGN_OFF)
    assert [pipec.stop("last").status for _ in range(2)] == ["waiting", "cancelled"]


@pytest.mark.parametrize("main", ["Inner", "Outer"])
def test_carrying_on_needs_only_the_secrets_of_steps_that_may_still_run(project, monkeypatch, main):
    source = """
        task Fetch { shell "true" secret "EARLY" }
        task Go -> Bool { ask "Go?" }
        task Load { shell "true" secret "LATE" }
        pipeline Inner { use Fetch -> Go use Go -> Load }
        task Call { call Inner }
        pipeline Outer { use Call }
    """
    with monkeypatch.context() as first:
        first.setenv("EARLY", "an early secret")
        first.setenv("LATE", "a late secret")
        project.run(source, pipeline=main)
    with pytest.raises(pipec.PipecError, match=r"cannot go on: `Load` needs [^;]*`pipec resume \S+`$"):
        pipec.answer("last", value=True)
    monkeypatch.setenv("LATE", "a late secret")
    assert pipec.resume("last").status == "completed"
    with pytest.raises(pipec.PipecError, match="`Fetch` needs"):
        retry(project, "Fetch" if main == "Inner" else "Call/Fetch")
