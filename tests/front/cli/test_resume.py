"""`resume`, `retry`, `stop`, `answer` and `signal`."""

import json
import re
import shlex

import pytest

import pipec
from driving import fates, here, until
from pipec.api.history import questions_of, show_run
from pipec.api.replies import leave_answer

PRICES = """
    map Each(items: List<Text>) -> List<Text> { concurrency 2 }
    task Pick(item: Text) -> Text { ask "Which {{ item }}?" choices ["it's big", "small"] }
    pipeline Main(items: List<Text> = ["cup", "pot"]) -> List<Text> {
        use input -> Each use Each.item -> Pick use Pick -> Each.end use Each.done -> output
    }
"""
PAID = """
    task Paid -> Int { wait "paid up" key "a $b" }
    pipeline Main -> Int { use Paid -> output }
"""
PAY = """
    task Pay -> Bool { signal "paid up" key "a $b" data 7 }
    pipeline Main -> Bool { use Pay -> output }
"""
GATE = 'task Gate { shell "touch busy; until [ -e open ]; do sleep 0.02; done" }'
FRAGILE = """
    task First -> Int { shell "echo First >> log; echo 1" }
    task Second(n: Int) -> (made: File = "made") { shell "echo Second >> log; test -e mended; echo $n > $made" }
    pipeline Main -> File { use First -> Second use Second -> output }
"""


def last_command(text):
    """The words after `pipec`, as a shell reads them."""
    return shlex.split(re.findall(r"pipec ([^`\n]*)", text)[-1])


def refusal(function, *arguments, **keywords):
    with pytest.raises(pipec.PipecError) as refused:
        function(*arguments, **keywords)
    return refused.value


def start_gated(project, source):
    project.write("main.pipe", GATE + source)
    process = project.start("run", "main.pipe", "-j", "2", "--json")
    until((project / "busy").exists)
    return process


def test_the_printed_commands_answer_each_question(project, command):
    project.write("main.pipe", PRICES)
    waiting = command("run", "main.pipe")
    assert waiting.status == 3 and "Each[0]/Pick asks: Which cup?" in waiting.err and "it's big, small" in waiting.err
    assert "'Each[0]/Pick'" in command("answer", "last", "--value", "small").err

    waiting = command(*last_command(waiting.err))
    assert waiting.status == 3
    assert command(*last_command(waiting.err)).json == ["it's big", "it's big"]


@pytest.mark.parametrize("flags", [(), ("--value", "small", "--decline"), ("--value", "huge")])
def test_a_bad_answer_leaves_the_question_open(project, command, flags):
    project.run(PRICES)
    assert command("answer", "last", "Each[0]/Pick", *flags, "--json").json["error"]["code"] == "input_invalid"
    assert len(questions_of(here(), "last")) == 2


def test_the_printed_command_sends_the_signal(project, command):
    project.write("main.pipe", PAID)
    *words, placeholder = last_command(command("run", "main.pipe").err)
    assert placeholder == "JSON"
    assert command(*words, '"seven"').status == 2
    assert command(*words, "{").status == 2

    sent = command(*words, "7", "--json")
    assert (sent.status, sent.json["status"], sent.json["run"]["outputs"]) == (0, "delivered", {"value": 7})

    dropped = command(*words, "8")
    assert dropped.status == 0 and dropped.out.startswith("nobody_waits")
    assert command(*last_command(dropped.out)).out.startswith("kept")
    assert project.run().outputs == {"value": 8}


def test_a_signal_is_delivered_even_if_its_run_cannot_go_on(project):
    process = start_gated(project, PAID.replace("use Paid -> output", "parallel { use Gate use Paid -> output }"))
    until(lambda: questions_of(here(), "last"))
    process.kill()
    process.wait()
    until(lambda: show_run(here(), "last").status == "interrupted")

    delivery = pipec.signal("paid up", key="a $b", data=7)
    assert delivery.status == "delivered" and "--confirm-non-idempotent" in delivery.problem
    (project / "open").touch()
    assert pipec.resume("last", confirm_non_idempotent=True).outputs == {"value": 7}


def test_a_failed_run_prints_its_retry(project, command):
    project.write("main.pipe", FRAGILE)
    failed = command("run", "main.pipe")
    assert last_command(command("resume", "last").err) == last_command(failed.err)
    (project / "mended").touch()

    assert command(*last_command(failed.err), "--output-dir", "out").status == 0
    assert (project.lines("log"), project.lines("out/made")) == (["First", "Second", "Second"], ["1"])
    assert pipec.retry("last", from_step="First").status == "completed"
    assert project.lines("log")[3:] == ["First", "Second"]


def test_a_changed_source_is_quoted_in_the_advice(project):
    path = project.write("my flows/main.pipe", FRAGILE)
    pipec.run(path)
    project.write(path, FRAGILE.replace("echo 1", "echo 2"))

    refused = refusal(pipec.retry, "last")
    assert (refused.code, last_command(refused.message)[:2]) == ("process_changed", ["run", str(path)])
    path.unlink()
    (project / "mended").touch()
    assert pipec.retry("last").status == "completed"


def test_only_the_given_options_replace_those_of_the_run(project, command):
    assert project.run(PRICES, max_items=1).error.code == "limit_exceeded"
    project.write("pyproject.toml", "[tool.pipec]\nmax_items = 9")

    assert command("retry", "last", "-j", "1").status == 1
    assert command("retry", "last", "--max-items", "2").status == 3
    assert refusal(pipec.resume, "last", jobs=0).code == "input_invalid"


def test_resume_goes_one_step_at_a_time(project, command):
    project.run("""
        task Hold -> Bool { ask "Go?" }
        task A { shell "echo A >> log" }
        task B { shell "echo B >> log" }
        task C { shell "echo C >> log" }
        pipeline Main { use Hold -> A use A -> B use B -> C }
    """)
    leave_answer(here(), "last", None, True, decline=False)

    stepped = command("resume", "last", "--step")
    assert (stepped.status, project.lines("log")) == (3, ["A"])
    assert (pipec.resume("last", step=True).status, project.lines("log")) == ("waiting", ["A", "B"])
    assert (command(*last_command(stepped.err)).status, project.lines("log")) == (0, ["A", "B", "C"])


def test_stopping_a_waiting_run_cleans_up(project, command):
    project.run("""
        task Hold -> Bool { ask "Go?" }
        task Tidy { always shell "echo Tidy >> log" }
        pipeline Main { use Hold -> Tidy }
    """)
    stopped = command("stop", "last", "--json")

    assert (stopped.status, stopped.json["status"], project.lines("log")) == (0, "cancelled", ["Tidy"])
    assert refusal(pipec.answer, "last", value=True).code == "ask_closed"
    assert refusal(pipec.stop, "last").code == "resume_not_allowed"
    assert command(*last_command(stopped.err)).status == 3


TWO_BRANCHES = """
    task Hold -> Bool { ask "Go?" }
    task After { shell "touch after" }
    pipeline Main { parallel { use Gate use Hold -> After } }
"""


def test_stopping_a_step_of_a_live_run_lets_the_other_branch_go_on(project, command):
    start_gated(project, TWO_BRANCHES)
    until(lambda: questions_of(here(), "last"))

    assert command("stop", "last", "--step", "After").status == 2
    assert command("stop", "last", "--step", "Gate").status == 0
    until(lambda: show_run(here(), "last").status == "waiting")
    run = pipec.answer("last", value=True)
    assert (run.status, fates(run)) == ("cancelled", {"Gate": "cancelled", "Hold": "completed", "After": "completed"})

    assert refusal(pipec.resume, "last").code == "outcome_unknown"
    (project / "open").touch()
    assert pipec.resume("last", confirm_non_idempotent=True).status == "completed"


def test_stopping_a_step_of_a_waiting_run_keeps_the_other_question(project):
    project.run("""
        task A -> Bool { ask "A?" }
        task B -> Bool { ask "B?" }
        pipeline Main { parallel { use A use B } }
    """)
    assert fates(pipec.stop("last", step="A")) == {"A": "cancelled", "B": "waiting"}
    assert fates(pipec.answer("last", value=True)) == {"A": "cancelled", "B": "completed"}


def test_an_answer_is_left_to_a_live_owner(project, command):
    process = start_gated(project, TWO_BRANCHES)
    until(lambda: questions_of(here(), "last"))

    answered = command("answer", "last", "--value", "true", "--json")
    assert (answered.status, answered.json["status"]) == (0, "running")
    until((project / "after").exists)
    (project / "open").touch()
    assert process.wait() == 0


def test_a_step_signals_a_waiter_in_its_own_run(project):
    run = project.run("""
        task Paid -> Int { wait "paid" }
        task Nap { sleep 10ms }
        task Pay -> Bool { signal "paid" data 7 }
        pipeline Main -> (paid: Int, woke: Bool) {
            parallel { use Paid -> output.paid use Nap -> Pay use Pay -> output.woke }
        }
    """)
    assert run.outputs == {"paid": 7, "woke": True}


def test_a_step_signals_a_live_run(project):
    opening = 'task Open { shell "touch open" }'
    source = PAID.replace("use Paid -> output", "parallel { use Gate use Paid -> output use Paid -> Open }")
    process = start_gated(project, opening + source)
    until(lambda: questions_of(here(), "last"))

    assert pipec.run(project.write("pay.pipe", PAY)).outputs == {"value": True}
    assert json.load(process.stdout)["outputs"] == {"value": 7}


def test_a_step_signals_a_run_with_no_process(project):
    waiting, pay = project.run(PAID), project.write("pay.pipe", PAY)

    assert pipec.run(pay).outputs == {"value": True}
    assert until(lambda: show_run(here(), waiting.run_id).outputs) == {"value": 7}
    assert pipec.run(pay).outputs == {"value": False}
