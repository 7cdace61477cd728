import pytest

import pipec
from driving import fates, until

ALONE = "mkdir busy; sleep 0.05; rmdir busy"
GATE = "touch began; until [ -e go ]; do sleep 0.02; done"
ASKS_WHILE_HOLDING = """
    task Sure -> Bool { ask "Sure?" }
    task Load { shell "echo load >> log" needs db = 1 }
    pipeline Inner { use Sure use Sure.ok -> Load }
    task Whole { call Inner needs db = 1 }
    task Other { shell "echo other >> log" needs db = 1 }
    pipeline Main { use Whole }
    pipeline Both { use Whole use Other }
    pipeline Second { use Other }
"""


@pytest.fixture(autouse=True)
def resources(project):
    project.write("pipec.toml", "[resources]\ndb = 1\napi = 2")


def waiting_note(project):
    steps = project.json("runs", "show", "last").get("steps", [])
    return next((step["note"] for step in steps if step["status"] == "waiting" and step["note"]), None)


def test_runs_that_ask_in_either_order_take_turns(project):
    source = f"""
        task A {{ shell "{ALONE}" needs db = 1, api = 2 }} task B {{ shell "{ALONE}" needs api = 1, db = 1 }}
        pipeline Main {{ parallel for x in lists.range(4) {{ use A use B }} }}
    """
    project.write("main.pipe", source)
    assert [process.wait(60) for process in [project.start("run", "main.pipe", "-j", "4") for _ in range(3)]] == [0] * 3


def test_a_killed_run_frees_its_counts_for_one_that_waits(project):
    project.write(
        "main.pipe", f'task A {{ shell "[ ! -e began ] || exit 0; {GATE}" needs db = 1 }} pipeline Main {{ use A }}'
    )
    first = project.start("run", "main.pipe")
    until((project / "began").exists)
    second = project.start("run", "main.pipe")
    assert "waits for `db`, which the run" in until(lambda: waiting_note(project))
    first.kill()
    assert second.wait(30) == 0


def test_a_waiting_run_keeps_what_its_call_holds(project):
    first = project.run(ASKS_WHILE_HOLDING, pipeline="Main")
    second = project.start("run", "main.pipe", "-p", "Second")
    assert f"the waiting run {first.run_id} holds" in until(lambda: waiting_note(project))
    assert pipec.answer(first.run_id, value=True).status == "completed"
    assert second.wait(30) == 0 and project.lines("log") == ["load", "other"]


def test_a_run_whose_steps_wait_only_for_its_own_call_needs_no_process(project):
    run = project.run(ASKS_WHILE_HOLDING, pipeline="Both")
    assert run.status == "waiting" and fates(run)["Other"] == "waiting"
    assert pipec.answer(run.run_id, value=True).status == "completed" and project.lines("log") == ["load", "other"]


def test_stopping_a_waiting_run_frees_its_counts(project):
    pipec.stop(project.run(ASKS_WHILE_HOLDING, pipeline="Main").run_id)
    assert project.run(pipeline="Second").status == "completed"


def test_the_steps_inside_a_call_share_its_count(project):
    source = f"""
        task A {{ shell "{ALONE}" needs api = 1 }} pipeline Inner {{ parallel for x in lists.range(3) {{ use A }} }}
        task Whole {{ call Inner needs api = 1 }} pipeline Main {{ use Whole }}
    """
    assert project.run(source, pipeline="Main", jobs=3).status == "completed"


def test_a_call_reads_shared_state_only_once_it_has_its_count(project):
    source = """
        shared state mark: Int = 0
        task Next(from: Int) -> Int { shell 'echo $from >> log; echo $((from + 1))' }
        task Save(n: Int) { set state.mark = n }
        pipeline Inner(from: Int) { use Next(from) use Save(Next) }
        task Whole(from: Int) { call Inner needs db = from >= 0 ? 1 : 0 }
        task Gate { shell "GATE" needs db = 1 }
        pipeline First { use Gate use Whole(state.mark) use Gate.ok -> Whole.after }
        pipeline Main { use Whole(state.mark) }
    """
    project.write("main.pipe", source.replace("GATE", GATE))
    processes = [project.start("run", "main.pipe", "-p", "First")]
    until((project / "began").exists)
    processes += [project.start("run", "main.pipe", "-p", "Main")]
    until(lambda: waiting_note(project))
    assert project.command("state", "set", "main.pipe", "mark", "10").returncode == 0
    project.write("go", "")
    assert [process.wait(30) for process in processes] == [0, 0]
    assert sorted(project.lines("log")) == ["10", "11"]


def test_a_loop_over_a_channel_is_not_kept_waiting_by_its_own_sender(project):
    source = """
        task Send -> chan<Int> { shell "seq 3" needs api = 1, memory = 1GB }
        map Each(ns: chan<Int>) -> List<Int> { concurrency 2 }
        task Work(n: Int) -> Int { return n needs api = 1, db = 1, memory = 1GB }
        pipeline Main -> List<Int> {
            use Send -> Each use Each.item -> Work use Work -> Each.end use Each.done -> output
        }
    """
    assert project.run(source, max_memory="1GB").outputs == {"value": [1, 2, 3]}


@pytest.mark.parametrize(
    ("tasks", "wiring", "message"),
    [
        ("task A { needs threads = 1 }", "A", "did you mean `cpus`?"),
        ("task A { needs dbb = 1 }", "A", "`A` needs `dbb`, which is no resource; did you mean `db`?"),
        ("task A { needs licence = 1 }", "A", "add `licence = N` to [resources] in pipec.toml"),
        ("let N = 3 task A { needs api = N }", "A", "`A` needs 3 of `api`, but the `resources` setting has only 2"),
        (
            'task A -> chan<Int> { shell "seq 2" needs db = 1 } task B(n: chan<Int>) { shell "cat" needs db = 1 }',
            "A -> B",
            "together they need 2 of `db`",
        ),
    ],
)
def test_counts_that_can_never_be_had_refuse_the_run(project, tasks, wiring, message):
    with pytest.raises(pipec.PipecError) as refusal:
        project.run(f'task First {{ shell "touch ran" }} {tasks} pipeline Main {{ use First use {wiring} }}')
    assert refusal.value.code == "input_invalid" and message in str(refusal.value)
    assert not (project / "ran").exists()


@pytest.mark.parametrize("action", ["", "call Inner with n", 'shell "true"'])
@pytest.mark.parametrize(
    ("amount", "message"), [(3, "it needs 3 of `api`"), (-1, "`api` must be a whole number from 0")]
)
def test_a_computed_amount_that_cannot_be_had_fails_its_step(project, action, amount, message):
    source = f"""
        task E {{}} pipeline Inner(n: Int) {{ use E }}
        task A(n: Int) {{ {action} needs api = n }} pipeline Main {{ use A({amount}) }}
    """
    assert message in project.run(source, pipeline="Main").error.message


def test_a_step_inside_a_call_may_ask_for_no_other_count(project):
    source = """
        task A { needs api = 1 } pipeline Deep { use A } pipeline Inner { use Deep() }
        task Whole { call Inner needs db = 1 } pipeline Main { use Whole }
    """
    (found,) = pipec.check(project.write("main.pipe", source))
    assert found.code == "S0005" and "`A` needs `api`" in found.message
