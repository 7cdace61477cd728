"""`shared state` belongs to all runs at once, and a persistent write that loses a change says so."""

from concurrent.futures import ThreadPoolExecutor

import pytest

import pipec
from driving import fates

COUNTER = """
    shared state last: Int = 0
    task Number -> Int { set state.last = state.last + 1 return state.last + 1 }
    task Echo(n: Int) -> Int { return n }
    task Pause -> Bool { ask "Go on?" }
"""


def last():
    return pipec.get_state("main.pipe", "last")


@pytest.mark.parametrize("action", ["", 'shell "true"', 'python "pass"'])
def test_overlapping_runs_never_get_the_same_number(project, action):
    source = COUNTER.replace("{ set", f"{{ {action} set")
    project.write(
        "main.pipe", source + "pipeline Main -> List<Int> { for i in lists.range(10) { use Number } return Number }"
    )
    with ThreadPoolExecutor(4) as threads:
        runs = list(threads.map(lambda _: project.run(), range(4)))
    assert sorted(number for run in runs for number in run.outputs["value"]) == list(range(1, 41))


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("use Echo(state.last) as Before use Pause use Echo(Pause ? state.last : 0) return [Before, Echo]", [1, 9]),
        ("let before = state.last use Pause let after = Pause ? state.last : 0 return [before, after]", [1, 9]),
        ("for i in [state.last, state.last] { use Pause let n = Pause ? i : 0 } return n", [1, 1]),
        ("for i in [1, 2] { let n = state.last use Pause } return n", [1, 9]),
        ("if state.last == 1 { use Pause let n = 1 } else { let m = 2 } return [n ?? m]", [1]),
        ("use Pause return Pause ? [state.last] : []", [9]),
        ("use Number use Number.ok -> Pause return [Number]", [2]),
    ],
)
def test_a_step_reads_the_stored_value_and_a_resume_replays_it(project, body, expected):
    project.write("main.pipe", f"{COUNTER} pipeline Main -> List<Int> {{ {body} }}")
    pipec.set_state("main.pipe", "last", 1)
    run = project.run()
    pipec.set_state("main.pipe", "last", 9)
    while run.status == "waiting":
        run = pipec.answer("last", value=True)
    assert (run.outputs, last()) == ({"value": expected}, 9)


def test_a_while_is_resumed_with_the_conditions_that_it_read(project):
    loop = "while Again(n: Int = 0) -> Int { condition n < state.last } task Step(n: Int) -> Int { ask 'Next?' }"
    main = "pipeline Main -> Int { use Again.start -> Step use Step -> Again.end use Again.done -> output }"
    project.write("main.pipe", COUNTER + loop + main)
    pipec.set_state("main.pipe", "last", 5)
    project.run()
    pipec.answer("last", value=1)
    pipec.set_state("main.pipe", "last", 0)
    assert pipec.answer("last", value=2).outputs == {"value": 2}


def test_a_maximum_never_falls_though_an_older_run_ends_last(project):
    source = """
        task Keep(n: Int) { ask "Keep it?" set state.last = n > state.last ? n : state.last }
        pipeline Main(n: Int) { use Keep(n) }
    """
    older, newer = (project.run(COUNTER + source, {"n": n}) for n in (3, 7))
    for run in (newer, older):
        assert pipec.answer(run.run_id, value=True).status == "completed"
    assert last() == 7


def test_a_retry_and_a_reuse_store_no_set_twice_and_skip_none(project):
    main = """
        task Check(n: Int) { shell "test -e mended" }
        pipeline Main -> Int { use Number use Check(Number) return Number }
    """
    assert project.run(COUNTER + main).status == "failed"
    project.write("mended", "")
    assert (pipec.retry("last").outputs, last()) == ({"value": 1}, 1)
    assert project.run(reuse="last").outputs == {"value": 2}


def test_a_cached_reader_follows_the_value(project):
    main = "task Read -> Int { shell 'echo $n' with n = state.last cache } pipeline Main -> Int { use Read -> output }"
    assert project.run(COUNTER + main).outputs == {"value": 0}
    pipec.set_state("main.pipe", "last", 4)
    assert project.run().outputs == {"value": 4}


def test_a_failed_set_stores_nothing(project):
    run = project.run(
        COUNTER + "task Bad -> Int { set state.last = 5 return 1 / state.last } pipeline Main { use Bad }"
    )
    assert (fates(run), last()) == ({"Bad": "failed"}, 0)


def test_a_task_may_not_give_its_action_what_it_sets(project):
    task = "task Bad { shell 'echo $n' with n = state.last set state.last = 1 } pipeline Main { use Bad }"
    found = pipec.check(project.write("main.pipe", "shared state last: Int = 0\n" + task))
    assert [each.code for each in found] == ["S0005"]


@pytest.mark.parametrize(("meanwhile", "warns"), [(9, True), (0, False)])
def test_overwriting_a_newer_persistent_value_warns(project, command, meanwhile, warns):
    project.run(COUNTER.replace("shared", "persistent") + "pipeline Main { use Pause.ok -> Number }")
    pipec.set_state("main.pipe", "last", meanwhile)
    assert ("`shared state`" in command("answer", "last", "--value", "true").err) == warns
    assert last() == 1
