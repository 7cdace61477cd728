import os
import signal
import subprocess
import sys
from pathlib import Path
from queue import SimpleQueue

import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

import pipec
from driving import is_running, until
from pipec_runtime.backends.local import LocalBackend
from pipec_runtime.jobs.job import Cancelled, Failed
from pipec_runtime.jobs.secrets import Secrets
from pipec_runtime.stages.perform import perform
from stepping import job as job
from stepping import log

SPIN = """
    import os, subprocess
    child = subprocess.Popen(["sleep", "600"])
    print("spinning")
    with open("pids", "w") as file:
        print(os.getpid(), child.pid, sep="\\n", file=file)
    while True: pass
"""
PID = "import os\nreturn os.getpid()"
TOKEN = "tok-9f3a'77\\c1-zebra"


class Running:
    def __init__(self):
        self.executor = LocalBackend()
        self.outcomes = SimpleQueue()

    def submit(self, job):
        self.executor.submit(job, lambda _, outcome: self.outcomes.put(outcome))
        return job

    def __call__(self, job):
        self.submit(job)
        return self.outcomes.get(timeout=30)


@pytest.fixture
def run(job, secrets):
    made = Running()
    yield made
    made.executor.close()
    assert made.outcomes.empty()


@pytest.fixture
def secrets(monkeypatch):
    monkeypatch.setenv("TOKEN", TOKEN)
    monkeypatch.setenv("KEY", "first line\nsecond line\n")


@pytest.fixture
def guarded(job):
    def make(*arguments):
        made = job(*arguments)
        return replace(made, task=replace(made.task, secrets=("KEY", "TOKEN")))

    return make


def all_end(pids):
    assert pids
    until(lambda: not any(map(is_running, pids)))


@pytest.mark.parametrize(
    ("stage", "text"), [("PythonStage", SPIN), ("ShellStage", "echo spinning; sleep 600 & echo $! >pids; wait")]
)
def test_a_timeout_kills_the_work_and_keeps_its_log(run, job, project, stage, text):
    made = job(stage, text, {}, timeout=1)
    assert run(made) == Failed.by_timeout(1)
    assert log(made) == "spinning\n"
    all_end(project.lines("pids"))


def test_cancel_kills_a_worker_inside_a_timed_call(run, job, project):
    made = run.submit(replace(job("PythonStage", SPIN, {}), timed=True))
    pids = until(lambda: project.lines("pids"))
    run.executor.cancel(made)
    assert run.outcomes.get(timeout=30) == Cancelled()
    all_end(pids)


def test_a_worker_is_reused_replaced_and_closed(run, job):
    made = job("PythonStage", PID, "Int", timeout=30)
    first = run(made).fields["value"]
    assert run(made).fields["value"] == first != os.getpid()
    os.kill(first, signal.SIGKILL)
    all_end([first])
    second = run(made).fields["value"]
    run.executor.close()
    assert not is_running(second)


def test_a_dead_worker_is_lost_though_its_child_lives(run, job):
    body = "import os, time\nif os.fork() == 0: time.sleep(600)\nos._exit(7)"
    assert run(job("PythonStage", body, {}, timeout=600)) == Failed(
        "worker_lost", "its worker process exited with code 7"
    )


def test_a_worker_fails_and_logs_as_a_thread_does(run, job):
    body = """
        import os, pipec
        print(pipec.context().step, word)
        os.write(2, b"direct\\n")
        print("unfinished", end="")
        raise KeyError(word)
    """
    made = job("PythonStage", body, {}, {"word": ("Text", "é")}, timeout=30)
    outcome = run(made)
    assert log(made) == "Step é\ndirect\nunfinished"
    assert outcome == perform(made) and "KeyError" in outcome.traceback


def test_a_worker_dies_with_an_unguarded_script(project):
    script = f"""
import pathlib, sys, time
sys.path.insert(0, {str(Path(__file__).parents[2])!r})
from pipec_runtime.backends.local import LocalBackend
from stepping import job_in
LocalBackend().submit(job_in(pathlib.Path.cwd(), "PythonStage", {SPIN!r}, timeout=600), print)
time.sleep(600)
"""
    project.write("script.py", script)
    with subprocess.Popen([sys.executable, "script.py"]) as process:
        try:
            pids = until(lambda: project.lines("pids"))
        finally:
            process.kill()
    all_end(pids)


def test_a_scripts_log_is_masked(run, guarded):
    made = guarded("ShellStage", 'printf %s "${TOKEN:0:6}"; sleep 0.1; echo "${TOKEN:6}" "$KEY" $KEY', {})
    run(made)
    assert log(made) == "*** ***\n ***\n"


def test_python_and_its_children_are_masked(run, guarded):
    body = """
        import os, subprocess, sys
        subprocess.run(["printenv", "TOKEN"], stdout=sys.stdout)
        print([os.environ["KEY"].strip()])
        raise KeyError(os.environ["TOKEN"])
    """
    made = guarded("PythonStage", body, {})
    outcome = run(made)
    assert log(made) == "***\n['***']\n"
    assert outcome.message == 'KeyError: "***"' and "zebra" not in outcome.traceback


@pytest.mark.parametrize(
    ("stage", "text"),
    [
        ("ShellStage", 'printf "%070d%s" 0 "x$TOKEN"'),
        ("PythonStage", "import os\nreturn 50 * 'x' + os.getenv('TOKEN')"),
    ],
)
def test_an_excerpt_shows_no_start_of_a_secret(run, guarded, stage, text):
    message = run(guarded(stage, text, "Int")).message
    assert "x***" in message and "tok-" not in message


def test_a_result_that_holds_a_secret_fails_the_step(run, guarded):
    assert "holds the secret `TOKEN`" in run(guarded("ShellStage", 'echo "Bearer $TOKEN"', "Text")).message
    assert run(guarded("ShellStage", 'echo "${#TOKEN}"', "Int")).fields == {"value": len(TOKEN)}


@given(st.lists(st.text("ab", min_size=1, max_size=4), min_size=1, max_size=2), st.lists(st.text("abc", max_size=5)))
def test_how_a_stream_is_split_changes_nothing(values, writes):
    with pytest.MonkeyPatch.context() as patch:
        names = [f"SECRET_{number}" for number in range(len(values))]
        for name, value in zip(names, values, strict=True):
            patch.setenv(name, value)
        secrets = Secrets(names)
    written = held = b""
    for text in writes:
        safe, held = secrets.mask_so_far(held + text.encode())
        written += safe
    masked = (written + secrets.mask_last(held)).decode()
    assert masked == secrets.mask("".join(writes)) and not any(value in masked for value in values)


def test_a_secret_is_no_input_and_no_answer(project, secrets):
    source = """
        task Ask(word: Text) -> Text { ask "Well?" }
        task Use { shell "true" secret "TOKEN" }
        pipeline Main(word: Text) { use input -> Ask use Use }
    """
    with pytest.raises(pipec.PipecError, match="the input `word` holds the secret `TOKEN`"):
        project.run(source, {"word": f"Bearer {TOKEN}"})
    run = project.run(source, {"word": "harmless"})
    with pytest.raises(pipec.PipecError, match="the answer holds the secret `TOKEN`"):
        pipec.answer(run.run_id, value=TOKEN)


def test_a_step_cannot_unmask_a_secret_by_removing_it(run, guarded):
    outcome = run(guarded("PythonStage", "import os\nraise ValueError(os.environ.pop('TOKEN'))", {}))
    assert outcome.message == "ValueError: ***"


def test_a_worker_gets_back_the_descriptors_that_a_step_closed(run, job):
    run(job("PythonStage", "import os\nos.close(1)", {}, timeout=30))
    made = job("PythonStage", "import os\nos.write(1, b'heard')", {}, timeout=30)
    run(made)
    assert log(made) == "heard"


@pytest.mark.parametrize("secret", ["1", "true", "postgres"])
def test_a_commonplace_secret_is_masked_but_stops_no_run(project, monkeypatch, secret):
    monkeypatch.setenv("TOKEN", secret)
    source = """
        task Echo(word: Text) -> Text { shell 'echo "$word"; echo "$word" >&2' secret "TOKEN" }
        pipeline Main(word: Text) -> Text { use input -> Echo use Echo -> output }
    """
    assert project.run(source, {"word": secret}).outputs == {"value": secret}
    assert [log.read_text() for log in project.path.rglob("*.log")] == ["***\n"]
