import os

import pytest

from pipec_runtime.jobs.machine import usable_cores, usable_gpus, usable_memory

V2 = {
    "proc/self/cgroup": "0::/jobs/7/step",
    "sys/fs/cgroup/jobs/7/step/cpu.max": "max 100000",
    "sys/fs/cgroup/jobs/7/step/memory.max": "max",
    "sys/fs/cgroup/jobs/7/cpu.max": "50000 100000",
    "sys/fs/cgroup/jobs/memory.max": "5000000",
}
V1_IN_A_CONTAINER = {
    "proc/self/cgroup": "4:memory:/docker/abc\n2:cpu,cpuacct:/docker/abc",
    "sys/fs/cgroup/cpu,cpuacct/cpu.cfs_quota_us": "100000",
    "sys/fs/cgroup/cpu,cpuacct/cpu.cfs_period_us": "100000",
    "sys/fs/cgroup/memory/memory.limit_in_bytes": "5000000",
}


@pytest.mark.parametrize("files", [V2, V1_IN_A_CONTAINER])
def test_the_tightest_cgroup_sets_the_limits(project, files):
    for name, text in files.items():
        project.write(name, text)
    assert (usable_cores(project.path), usable_memory(project.path)) == (1, 5_000_000)


@pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="this system has no affinity")
def test_a_run_keeps_to_its_affinity(project):
    before = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {min(before)})
    try:
        run = project.run(
            "task A -> Int { shell 'echo $PIPEC_CPUS' needs cpus = 2 } pipeline Main -> Int { use A -> output }"
        )
    finally:
        os.sched_setaffinity(0, before)
    assert run.outputs == {"value": 1}


@pytest.mark.parametrize(("text", "gpus"), [("", ()), ("2, 0,2", ("2", "0")), ("GPU-8e,-1,1", ("GPU-8e",)), ("-1", ())])
def test_gpus_are_read_as_cuda_reads_them(monkeypatch, text, gpus):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", text)
    assert usable_gpus() == gpus


def test_scripts_and_python_see_only_their_own_gpus(project, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "4,6")
    source = """
        task A -> Text { shell 'echo "$CUDA_VISIBLE_DEVICES"' needs gpus = 1 }
        task B -> Text { python "import os; return os.environ['CUDA_VISIBLE_DEVICES']" needs gpus = 1 }
        task C -> Text { shell 'echo "$CUDA_VISIBLE_DEVICES"' needs gpus = 0 }
        pipeline Main -> List<Text> { parallel { use A use B use C } return [A, B, C] }
    """
    assert project.run(source, jobs=3).outputs == {"value": ["4", "6", ""]}


def test_retry_takes_edited_needs_and_timeouts_with_their_constants(project):
    source = """
        let ROOM = 100MiB
        let LEAST = 200
        task A(least: Int) { shell '[ "$PIPEC_MEMORY_MB" -ge "$least" ]' needs memory = ROOM timeout 1m * attempt }
        pipeline Main { use A(LEAST) }
    """
    run = project.run(source)
    project.write("main.pipe", source.replace("LEAST = 200", "LEAST = 50"))
    assert project.json("retry", run.run_id)["error"]["code"] == "process_changed"
    project.write("main.pipe", source.replace("100MiB", "200MiB").replace("1m *", "2m *"))
    assert project.json("retry", run.run_id)["status"] == "completed"
