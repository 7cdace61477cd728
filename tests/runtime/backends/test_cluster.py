"""`--executor dask`, on a real scheduler and real workers."""

import os
import pickle
import signal
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest
from distributed import Security

import pipec
from driving import fates, here, is_running, until
from pipec.api.history import show_run
from pipec_runtime.backends.dask import backend
from pipec_runtime.backends.dask.connection import connect
from pipec_runtime.backends.dask.internals import as_a_client
from pipec_runtime.backends.dask.worker_agent import run_job
from pipec_runtime.jobs.job import Job, Place, Reads, Task
from scheduling import graph_of

HOLD = '''
    task Hold %s -> Int { python """
        import os, time
        print(os.getpid(), file=open("pids", "a"), flush=True)
        while not os.path.exists("go"):
            time.sleep(0.02)
        return 7
    """ %s }
    pipeline Main -> Int { use Hold -> output }
'''


def holder(project):
    return int(until(lambda: project.lines("pids"), 60)[0])


def test_a_channel_crosses_between_two_workers_and_leaves_nothing(project, cluster):
    source = '''
        task Emit @server -> chan<Text> { python """
            import os
            yield from (f"{os.environ['WORKER']} {n}" for n in range(5000))
        """ }
        task Read(items: chan<Text>) @report -> List<Text> { python "import os; return [*items, os.environ['WORKER']]" }
        pipeline Main -> List<Text> { use Emit -> Read use Read -> output }
    '''
    run = project.run(source, **cluster.options)

    assert run.outputs == {"value": [*(f"server {n}" for n in range(5000)), "report"]}, run.error
    until(lambda: not cluster.leftovers())


def test_a_unit_runs_on_one_thread_and_its_sender_is_held_back(project, cluster):
    source = '''
        task Emit @server -> chan<Int> { python """
            for n in range(50000):
                if n % 100 == 0:
                    print(n, file=open("sent", "a"), flush=True)
                yield n
        """ }
        task Read(items: chan<Int>) @server -> Int { python """
            import time
            next(items)
            time.sleep(0.7)
            return int(open("sent").read().split()[-1])
        """ }
        pipeline Main -> Int { use Emit -> Read use Read -> output }
    '''
    assert project.run(source, jobs=1, **cluster.options).outputs["value"] < 10_000


def test_a_failed_sender_is_no_short_list(project, cluster):
    source = """
        task Emit @server -> chan<Int> { python "yield 1; raise ValueError('torn')" }
        task Read(items: chan<Int>) @report -> List<Int> { python "return list(items)" }
        pipeline Main -> List<Int> { use Emit -> Read use Read -> output }
    """
    assert fates(project.run(source, **cluster.options)) == {"Emit": "failed", "Read": "cancelled"}
    until(lambda: not cluster.leftovers())


def test_passes_spread_over_the_workers(project, cluster):
    source = """
        map Each(items: List<Int>) -> List<Text> { concurrency 2 }
        task Where(n: Int) -> Text { shell "echo $WORKER" }
        pipeline Main(items: List<Int>) -> List<Text> {
            use input.items -> Each use Each.item -> Where use Where -> Each.end use Each.done -> output
        }
    """
    assert sorted(project.run(source, {"items": [1, 2]}, **cluster.options).outputs["value"]) == ["report", "server"]


def test_a_killed_worker_loses_its_step_once_and_retry_waits_for_another(project, cluster, caplog):
    worker = cluster.add_worker("frail")
    with ThreadPoolExecutor() as pool:
        running = pool.submit(project.run, HOLD % ("@frail", "retry 1 backoff 1ms"), **cluster.options)
        first = holder(project)
        caplog.clear()
        worker.kill()
        until(lambda: "no Dask worker offers the resource `frail`" in caplog.text and not is_running(first))
        project.write("go", "")
        worker = cluster.add_worker("frail")
        run = running.result(90)
    worker.kill()
    until(lambda: "frail" not in cluster.workers())

    assert (run.outputs, run.steps[0].attempts, len(project.lines("pids"))) == ({"value": 7}, 2, 2)


def test_a_task_that_dask_repeats_does_not_act_again(project, cluster):
    node = graph_of(project, 'task Note { shell "echo once >> notes" } pipeline Main { use Note }').nodes[0]
    task = Task("Note", node, {}, {}, Place(*[str(project.path)] * 3))
    pickled = pickle.dumps(Job("Note", 1, 1, task, Reads({}, {}, {}, {})))
    connection = connect(cluster.address, {})
    for worker in ("server", "report", "server"):
        connection.client.submit(
            run_job, connection.plugin, pickled, False, False, workers=[worker], pure=False
        ).result()
    connection.close()

    assert project.lines("notes") == ["once"]


def test_a_placement_that_nobody_offers_fails_after_a_while(project, cluster, monkeypatch):
    monkeypatch.setattr(backend, "PATIENCE_SECONDS", 0.1)
    run = project.run(HOLD % ("@gpu", ""), **cluster.options)

    assert "--resources gpu=1" in run.error.message
    assert not project.lines("pids")


def test_a_timeout_kills_the_step(project, cluster):
    run = project.run(HOLD % ("", "timeout 300ms"), **cluster.options)

    assert run.error.code == "step_timeout"
    assert not is_running(holder(project))


@pytest.mark.parametrize("ending", ["terminate", "kill"])
def test_work_ends_with_the_runs_process_and_resumes(project, cluster, ending):
    project.write("main.pipe", HOLD % ("@report", ""))
    process = project.start("run", "main.pipe", *cluster.flags)
    step = holder(project)
    getattr(process, ending)()
    process.wait()
    until(lambda: not is_running(step) and not cluster.leftovers())
    project.write("go", "")

    assert pipec.resume("last", confirm_non_idempotent=True).outputs == {"value": 7}


@pytest.fixture
def far_worker(cluster):
    worker = cluster.add_worker("far", blind=True, TOKEN="the worker's token")
    cluster.await_workers("far")
    yield
    worker.kill()
    until(lambda: "far" not in cluster.workers())


def test_a_worker_that_sees_no_folder_gets_the_code_and_returns_the_log(project, cluster, far_worker, monkeypatch):
    monkeypatch.setenv("TOKEN", "the run's token")
    project.write("tools/sums.py", "def double(n): return 2 * n")
    project.write(
        "work.py",
        """
        import os
        from tools.sums import double
        def answer():
            print("using", os.environ["TOKEN"])
            return [str(double(21)), __file__]
        """,
    )
    source = """
        task Answer @far -> List<Text> { python from "work:answer" secret "TOKEN" }
        pipeline Main -> List<Text> { use Answer -> output }
    """
    answer, module = project.run(source, **cluster.options).outputs["value"]

    assert answer == "42"
    assert module != str(project / "work.py")
    assert not os.path.exists(module)
    assert [log.read_text() for log in project.path.glob(".pipec/**/*.log")] == ["using ***\n"]

    source = 'task Make @far -> File { shell "touch $out" } pipeline Main { use Make }'
    assert "needs a shared file system" in project.run(source, **cluster.options).error.message
    elsewhere = 'task Use @server { shell "true" secret "TOKEN" } pipeline Main { use Use }'
    assert "`TOKEN`, which the Dask worker" in project.run(elsewhere, **cluster.options).error.message


def test_an_unreachable_scheduler_is_refused_before_the_run(project, monkeypatch):
    monkeypatch.setattr("pipec_runtime.backends.dask.connection.CONNECT_SECONDS", 0.2)
    with socket.socket() as unserved, pytest.raises(pipec.PipecError, match="cannot reach a Dask scheduler"):
        unserved.bind(("127.0.0.1", 0))
        project.run(HOLD % ("", ""), executor="dask", scheduler=f"tcp://127.0.0.1:{unserved.getsockname()[1]}")

    assert not list(project.path.glob(".pipec/runs/*"))


def test_the_local_cluster_is_quiet_in_an_unguarded_script(project):
    project.write("main.pipe", HOLD % ("@anywhere", ""))
    project.write("go", "")
    script = project.write("script.py", "import pipec\nprint(pipec.run('main.pipe', executor='dask').outputs)")
    done = subprocess.run([sys.executable, script], capture_output=True, text=True, timeout=120)

    assert (done.stdout, done.stderr) == ("{'value': 7}\n", "")


def test_the_local_cluster_listens_on_loopback_and_dies_with_the_run(project):
    project.write("main.pipe", HOLD % ("", ""))
    process = project.start("run", "main.pipe", "--executor", "dask")
    holder(project)
    family = psutil.Process(process.pid).children(recursive=True)
    hosts = {each.laddr.ip for member in family for each in member.net_connections() if each.status == "LISTEN"}
    process.kill()

    assert hosts == {"127.0.0.1"}
    until(lambda: not any(is_running(member.pid) for member in family))


def test_losing_the_scheduler_fails_the_run_which_can_be_retried(project):
    project.write("main.pipe", HOLD % ("", "retry 3"))
    process = project.start("run", "main.pipe", "--executor", "dask", "--json")
    step = holder(project)
    psutil.Process(step).parent().kill()

    assert "lost its Dask scheduler" in process.stdout.read()
    assert not is_running(step)
    project.write("go", "")
    assert pipec.retry("last", confirm_non_idempotent=True, executor="threads").outputs == {"value": 7}


def test_a_run_leaves_a_worker_as_it_found_it(project, cluster):
    def state():
        import os

        import psutil

        return os.getcwd(), dict(os.environ), len(psutil.Process().children())

    before = cluster.client.run(state)
    source = """
        task A -> File { shell 'touch made; touch "$out"' } task B { python "pass" } task C { fail "no" }
        pipeline Main { use A use B use C }
    """
    assert project.run(source, **cluster.options).error.step == "C"
    assert all(step.peak_memory for step in show_run(here(), "last").steps if step.id != "C")
    until(lambda: cluster.client.run(state) == before, 10)


def test_a_step_that_never_began_moves_to_another_worker(project, cluster):
    frozen = cluster.add_worker("spare")
    cluster.await_workers("spare")
    frozen.send_signal(signal.SIGSTOP)
    with ThreadPoolExecutor() as pool:
        running = pool.submit(project.run, HOLD % ("@spare", ""), **cluster.options)
        until(lambda: any(key.startswith("Hold") for key in cluster.leftovers()))
        frozen.kill()
        project.write("go", "")
        until(lambda: "spare" not in cluster.workers())
        worker = cluster.add_worker("spare")
        run = running.result(90)
    worker.kill()
    until(lambda: "spare" not in cluster.workers())

    assert (run.outputs, run.steps[0].attempts) == ({"value": 7}, 1)


def test_a_worker_lends_its_certificate_to_the_runs_client():
    security = as_a_client(Security(tls_ca_file="ca", tls_worker_cert="cert", tls_worker_key="key"))
    assert security.get_tls_config_for_role("client") == security.get_tls_config_for_role("worker")


def test_a_paused_worker_is_passed_over(project, cluster):
    def set_status(name, dask_worker):
        from distributed import Status

        # The worker's memory monitor would undo a pause.
        dask_worker.memory_manager.memory_pause_fraction = False
        dask_worker.status = Status[name]

    first = next(iter(cluster.client.scheduler_info(-1)["workers"].items()))
    cluster.client.run(set_status, "paused", workers=[first[0]])
    try:
        until(lambda: cluster.client.scheduler_info(-1)["workers"][first[0]]["status"] == "paused")
        source = 'task Where -> Text { shell "echo $WORKER" } pipeline Main -> Text { use Where -> output }'
        assert project.run(source, **cluster.options).outputs["value"] != first[1]["name"]
    finally:
        cluster.client.run(set_status, "running", workers=[first[0]])
