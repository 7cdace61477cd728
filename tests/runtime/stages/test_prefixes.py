import json
import sys

import pytest

import pipec
from driving import fates, is_running, until

# As a container's client does, it passes on neither descriptors nor signals, and leaves its child behind when killed.
ALOOF = "import subprocess, sys; sys.exit(subprocess.call(sys.argv[1:], start_new_session=True))"
DEAF = ALOOF.replace("start_new", "stdin=subprocess.DEVNULL, start_new")
WRAPPERS = pytest.mark.parametrize("prefix", [["env"], [sys.executable, "-c", ALOOF]], ids=["env", "aloof"])
LINGER = """
    task Stay() @box { shell "trap '' TERM; sleep 60 & echo $! > pid; wait" LIMIT }
    pipeline Main { use Stay }
"""
READ = """
    task Emit -> chan<Int> { send each [1, 2, 3] }
    task Read(items: chan<Int>) @box -> List<Text> { shell "cat; wait" }
    pipeline Main -> List<Text> { use Emit -> Read use Read -> output }
"""


def wrap(project, *prefix):
    project.write("pyproject.toml", f"[tool.pipec.placements.box]\nprefix = {json.dumps(prefix)}")


@WRAPPERS
def test_values_stay_values_and_the_exit_code_comes_back(project, prefix):
    wrap(project, *prefix)
    source = """
        task Echo(text: Text) @box -> Text { shell 'printf "%s" "$#$text"; wait; [ "$text" ] || exit 7' }
        pipeline Main(text: Text) -> Text { use input -> Echo use Echo -> output }
    """
    text = "$(touch hit) '\"\\\né"
    assert project.run(source, {"text": text}).outputs == {"value": f"0{text}"}
    assert "exited with code 7" in project.run(source, {"text": ""}).error.message
    assert not list(project.path.rglob("*.sh"))


@WRAPPERS
def test_a_timeout_ends_all_that_the_script_started(project, prefix):
    wrap(project, *prefix)
    assert project.run(LINGER.replace("LIMIT", "timeout 1s")).error.code == "step_timeout"
    until(lambda: not is_running(project.lines("pid")[0]), 5)


def test_the_script_dies_with_the_run(project, monkeypatch):
    monkeypatch.setenv("PIPEC_HOME", str(project / "a \\n é store"))
    wrap(project, sys.executable, "-c", ALOOF)
    project.write("main.pipe", LINGER.replace("LIMIT", ""))
    process = project.start("run", "main.pipe")
    (pid,) = until(lambda: project.lines("pid"))
    process.kill()
    until(lambda: not is_running(pid), 5)
    assert not list(project.path.rglob("*.sh"))


@WRAPPERS
def test_a_channel_reaches_the_script(project, prefix):
    wrap(project, *prefix)
    assert project.run(READ).outputs == {"value": ["1", "2", "3"]}


def test_swallowed_input_is_not_an_empty_channel(project):
    wrap(project, sys.executable, "-c", DEAF)
    assert fates(project.run(READ))["Read"] == "failed"
    assert "does not pass standard input" in project.command("runs", "logs", "last", "Read").stdout


def test_a_missing_program_is_named(project):
    wrap(project, "no-such-wrapper")
    assert "`@box` needs `no-such-wrapper`" in project.run(READ).error.message


@pytest.mark.parametrize(("statement", "reuse"), [("cache", None), ("", "last")])
def test_the_prefix_is_part_of_the_key(project, statement, reuse):
    wrap(project, "env", "N=1")
    project.run(
        f"task Say() @box -> Int {{ shell 'echo $N' {statement} }} pipeline Main -> Int {{ use Say -> output }}"
    )
    assert project.run(reuse=reuse).steps[0].reused
    wrap(project, "env", "N=2")
    assert project.run(reuse=reuse).outputs == {"value": 2}
    wrap(project, "env", "N=3")
    assert pipec.retry("last", from_step="Say").outputs == {"value": 2}


@pytest.mark.parametrize("line", ['prefix = "env A=1"', "prefix = [1]", 'prefx = ["env"]'])
def test_a_faulty_placement_is_refused(project, line):
    project.write("pyproject.toml", f"[tool.pipec.placements.box]\n{line}")
    with pytest.raises(pipec.PipecError, match=r"pyproject\.toml.*`box`"):
        project.run(READ)
