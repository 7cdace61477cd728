import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from driving import ROOT, is_running, until
from pipec_runtime.stages import bash_source
from pipec_runtime.stages.perform import release
from stepping import failure, fields, log, value
from stepping import job as job

SHELL = "ShellStage"
texts = st.text(st.characters(codec="utf-8", exclude_characters="\0") | st.sampled_from("\\'\"$`\n\r\x01\x7f!*"))


@settings(max_examples=60, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(one=texts, many=st.lists(texts, max_size=3))
def test_any_text_arrives_unchanged(job, one, many):
    made = job(
        SHELL, 'printf "%s\\0" "$one" "${many[@]}"', "Text", {"one": ("Text", one), "many": ("List<Text>", many)}
    )
    assert value(made).split("\0")[:-1] == [one, *many]


@pytest.mark.parametrize(
    ("type", "sent", "seen"),
    [
        ("Bool", True, "true"),
        ("Text?", None, ""),
        ("Map<Int>", {"é": 1}, '{"é":1}'),
        ("List<Float>", [1.5, 2.0], "1.5 2.0"),
        ("List<List<Int>>", [], "[]"),
        ("Json", "a", '"a"'),
    ],
)
def test_a_variable_takes_its_form_from_its_type(job, type, sent, seen):
    assert value(job(SHELL, 'echo "${x[@]}"', "Text", {"x": (type, sent)})) == seen


def test_a_large_value_stays_out_of_the_environment(job, monkeypatch):
    monkeypatch.setenv("x", "inherited")
    assert value(job(SHELL, "env true; echo ${#x}", "Int", {"x": ("Text", "é" * 10 + "a" * 500_000)})) > 500_000


def test_nul_and_bad_names_are_refused(job):
    assert "`x` holds a NUL" in failure(job(SHELL, ":", {}, {"x": ("Text", "a\0")})).message
    assert "shell variable" in failure(job(SHELL, ":", {}, arguments={"const": {"a b": 1}})).message


@pytest.mark.parametrize(
    ("script", "type", "result"),
    [
        (r"printf ' a\n\n'", "Text", " a\n"),
        (r"printf 'a\r\n\nb'", "List<Text>", ["a", "", "b"]),
        (":", "List<Text>", []),
        ("echo ' 2'", "Float", 2.0),
        (":", "Int?", None),
        ("cat; echo end", "Text", "end"),
        ("echo a >/dev/stdout; echo b >/dev/stdout", "Text", "a\nb"),
        ("yes | head -1 || echo $?", "Text", "y\n141"),
    ],
)
def test_output_is_read_by_type(job, script, type, result):
    assert value(job(SHELL, script, type)) == result


@pytest.mark.parametrize(
    ("script", "type", "code", "words"),
    [
        ("echo twelve", "Int", "type_mismatch", "twelve"),
        (":", "Int", "type_mismatch", "printed nothing"),
        (r"printf 'a\xff'", "Text", "type_mismatch", "UTF-8"),
        ("cat /dev/zero", "Text", "limit_exceeded", "64 MiB"),
        (":", "File", "output_missing", '"$out"'),
    ],
)
def test_bad_output_is_explained(job, script, type, code, words):
    assert words in failure(job(SHELL, script, type), code).message


def test_return_sees_the_text(job):
    assert value(job(SHELL, "echo 4 5", "Int", return_="int(output.split(' ')[1])")) == 5


def test_exit_codes_and_signals_are_causes(job):
    assert failure(job(SHELL, "false | cat; exit 0", {})).causes == [1]
    failed = failure(job(SHELL, "kill -KILL $$", {}))
    assert "signal 9" in failed.message and failed.causes == [137]


@pytest.mark.parametrize("line", ["no-such-command", "echo $unset_name", "fi"])
def test_errors_give_the_scripts_own_line(job, line):
    made = job(SHELL, f":\n:\n{line}", {}, {"x": ("Text", "private\n\n")})
    failure(made)
    assert "line 3:" in log(made) and "private" not in log(made)


def test_what_no_port_takes_is_logged_in_order(job):
    made = job(SHELL, "echo a; echo b >/dev/stderr; echo c", {})
    assert fields(made) == {} and log(made) == "a\nb\nc\n"


def test_a_quiet_step_leaves_nothing(job, project):
    made = job(SHELL, '[ -d "$PIPEC_STEP_DIR" ]; pwd', "Text")
    assert value(made) == str(project.path)
    release(made.task.place)
    assert os.listdir(project / "files") == []


def test_files_and_fields_come_together(job):
    ports = {"plot": {"type": "File", "default.$": "'in/' + x"}, "all": "Dir", "spare": "File?", "n": "Int"}
    made = job(SHELL, """echo hi >"$plot"; mkdir "$all"; echo '{"n": 2}'""", ports, {"x": ("Text", "a b")})
    assert fields(made) == {"plot": f"{made.folder}/in/a b", "all": f"{made.folder}/all", "spare": None, "n": 2}
    assert Path(made.folder, "in/a b").read_text() == "hi\n"


@pytest.mark.parametrize("name", ["../beside", "", ".", "a/../.."])
def test_a_files_name_stays_inside_the_folder(job, name):
    assert "inside" in failure(job(SHELL, ":", {"f": {"type": "File", "default": name}})).message


def test_the_step_ends_with_bash_and_takes_its_children(job):
    child = value(job(SHELL, "sleep 600 & echo $!", "Int"))
    until(lambda: not is_running(child))


def test_a_script_dies_with_the_process_that_runs_it(project):
    code = (
        "import pathlib, stepping; stepping.perform(stepping.job_in("
        "pathlib.Path.cwd(), 'ShellStage', 'sleep 600 & echo $! >pid; wait', {}))"
    )
    environment = os.environ | {"PYTHONPATH": str(ROOT / "tests")}
    with subprocess.Popen([sys.executable, "-c", code], env=environment, process_group=0) as owner:
        try:
            (child,) = until(lambda: project.lines("pid"))
        finally:
            os.killpg(owner.pid, signal.SIGKILL)
    until(lambda: not is_running(child))


@pytest.mark.parametrize(
    ("script", "message"),
    [
        (":\nfalse\n:", "code 1 at main.pipe:8"),
        (":\nprintf why >&2; false | cat", "code 1 at main.pipe:8; its log ends: why"),
        (":\nnothing", "code 127 at main.pipe:8; its log ends: main.pipe: line 8: nothing: command not found"),
        ("set -x\nfalse", "code 1 at main.pipe:8; its log ends: ++ false"),
        ("set +e; false\nexit 3", "code 3"),
        (":\nfalse && :", "code 1"),
        (":\nsource <(printf ':\\n:\\nfalse')", "code 1 at main.pipe:8"),
        ("set -E\n{ false; :; } &\nwait; exit 4", "code 4"),
        ("echo $y", "main.pipe: line 7: y: unbound variable. The script is given only `$x`"),
    ],
)
def test_a_failure_is_told_by_the_line_of_the_source(job, script, message):
    source = {"file": "main.pipe", "line": 6, "action_line": 7}
    assert failure(job(SHELL, script, {}, {"x": ("Int", 1)}, source=source)).message.endswith(message)


def test_a_script_with_a_file_of_its_own_is_named(job):
    source = {"file": "main.pipe", "line": 6, "action_line": 7, "action_file": "bin/é.sh"}
    made = job(SHELL, ":\nfi", {}, source=source)
    failure(made)
    assert log(made).startswith("bin/é.sh: line 2: syntax error")


def test_a_python_that_cannot_spawn_a_session_still_ends_the_group(job, monkeypatch):
    def spawn(*arguments, real=os.posix_spawn, setsid=False, **options):
        if setsid:
            raise NotImplementedError
        return real(*arguments, **options)

    monkeypatch.setattr(os, "posix_spawn", spawn)
    monkeypatch.delattr(os, "memfd_create", raising=False)
    child = value(job(SHELL, "sleep 600 & echo $!", "Int"))
    until(lambda: not is_running(child))


def test_a_closed_pipe_is_explained(job):
    failed = failure(job(SHELL, "seq 1000000 | head -n 1"))
    assert "SIGPIPE" in failed.message and failed.causes == [141]


def test_what_is_written_for_bash_3_keeps_the_status_and_takes_an_empty_list(job, monkeypatch):
    monkeypatch.setattr(bash_source, "_VERSION", "302")
    script = 'for x in "${xs[@]}"; do exit 1; done; [[ $- != *u* ]]; (exit 7); exit 0'
    assert failure(job(SHELL, script, None, {"xs": ("List<Text>", [])})).causes == [7]
