from queue import SimpleQueue

import pytest

from driving import is_running, until
from pipec_runtime.backends.local import LocalBackend
from pipec_runtime.jobs.job import Cancelled
from stepping import job as job
from stepping import log


class Running:
    def __init__(self):
        self.executor = LocalBackend()
        self.outcomes = SimpleQueue()

    def submit(self, job):
        self.executor.submit(job, lambda _, outcome: self.outcomes.put(outcome))
        return job

    def outcome(self):
        return self.outcomes.get(timeout=30)


@pytest.fixture
def running(job):
    made = Running()
    yield made
    made.executor.close()


def test_a_thread_is_reused(running, job):
    threads = set()
    for _ in range(5):
        running.submit(job("PythonStage", "import threading\nreturn threading.current_thread().native_id", "Int"))
        threads.add(running.outcome().fields["value"])
    assert len(threads) == 1


def test_jobs_overlap_and_keep_their_own_logs(running, job, project):
    project.write("meet.py", "import threading\nbarrier = threading.Barrier(3)")
    body = "import meet\nprint(n)\nmeet.barrier.wait(30)\nprint(n)"
    jobs = [running.submit(job("PythonStage", body, {}, {"n": ("Int", n)})) for n in range(3)]
    assert [running.outcome().fields for _ in jobs] == [{}] * 3
    assert [log(each) for each in jobs] == ["0\n0\n", "1\n1\n", "2\n2\n"]


@pytest.mark.parametrize("trap", [":", "trap '' TERM", "trap 'exit 0' TERM"])
def test_cancel_ends_a_scripts_whole_group(running, job, project, trap):
    made = running.submit(job("ShellStage", f"{trap}; sleep 600 & echo $! >pid; wait", {}))
    (child,) = until(lambda: project.lines("pid"))
    running.executor.cancel(made)
    assert running.outcome() == Cancelled()
    until(lambda: not is_running(child))


def test_close_ends_scripts(running, job, project):
    running.submit(job("ShellStage", "echo $$ >pid; sleep 600", {}))
    (script,) = until(lambda: project.lines("pid"))
    running.executor.close()
    assert running.outcome() == Cancelled() and not is_running(script)


def test_cancel_abandons_a_python_step(running, job, project):
    project.write("gate.py", "import threading\nopened = threading.Event()\nthreads = []")
    body = """
        import gate, threading
        gate.threads.append(threading.current_thread())
        open("began", "w").close()
        gate.opened.wait(30)
    """
    made = running.submit(job("PythonStage", body, {}))
    until((project / "began").exists)
    running.executor.cancel(made)
    assert running.outcome() == Cancelled()
    running.submit(job("PythonStage", "import gate\ngate.opened.set()\ngate.threads[0].join(0.1)\nreturn 1", "Int"))
    assert running.outcome().fields == {"value": 1} and running.outcomes.empty()
