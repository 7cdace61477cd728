"""Needs and placements, as far as no cluster is needed."""

import os
import sys

import pytest

import pipec
from driving import here
from pipec.api.history import show_run
from pipec_runtime.backends.batch import backend
from pipec_runtime.backends.batch.slurm import Slurm, sbatch_options
from pipec_runtime.backends.batch.system import BatchJob

SCRIPT = "task A @big { shell 'touch ran' NEEDS } pipeline Main { use A }"
# A batch system that runs each job at once, on this machine.
INSTANT = """
    import subprocess

    class Instant:
        def __init__(self):
            self.jobs = {}

        def submit(self, job):
            with open(job.log, "ab") as log:
                given = {**job.environment, "GIVEN": f"{job.options[0]} {job.cpus}"}
                self.jobs[job.name] = subprocess.Popen(["bash", job.script], env=given, stdout=log, stderr=log)
            return self.jobs[job.name].pid

        def poll(self):
            return [(str(each.pid), name, "running", "") for name, each in self.jobs.items() if each.poll() is None]

        def cancel(self, ids):
            subprocess.run(["kill", *ids])
"""


def test_needs_follow_the_parameters_and_the_try(project, monkeypatch):
    monkeypatch.setenv("PIPEC_MEMORY_MB", "of an outer run")
    project.write("data", "x" * 999)
    source = """
        let BASE = 100MiB
        task Script(f: File) -> Text {
            shell '[ $PIPEC_ATTEMPT = 2 ]; echo $PIPEC_CPUS $PIPEC_MEMORY_MB'
            needs cpus = attempt + 1, memory = (BASE + f.bytes()) * attempt
            retry 1 backoff 1ms
        }
        task Code -> Text { python "import pipec; c = pipec.context(); return f'{c.cpus} {c.memory}'" slots 9 }
        task Plain -> Text { shell 'echo $PIPEC_CPUS ${PIPEC_MEMORY_MB-none}' }
        pipeline Main(f: File = "data") -> List<Text> { use Script(f) use Code use Plain return [Script, Code, Plain] }
    """
    assert project.run(source, jobs=4).outputs == {"value": ["3 201", "4 None", "1 none"]}


def test_needs_are_in_no_key_and_may_be_edited_for_a_retry(project):
    source = """
        task Kept { shell 'true' cache needs cpus = 1 }
        task Short { shell '[ $PIPEC_MEMORY_MB = 2 ]' needs memory = 1MiB timeout 1m }
        pipeline Main { use Kept -> Short }
    """
    assert project.run(source).status == "failed"
    project.write("main.pipe", source.replace("1MiB timeout 1m", "2MiB retry 1").replace("needs cpus = 1", "slots 2"))
    assert pipec.retry("last").status == "completed"
    assert project.run().steps[0].reused


def test_a_need_that_turns_out_absurd_fails_its_step_before_it_acts(project):
    source = "task A(n: Int = -2) { shell 'touch ran' needs cpus = n } pipeline Main { use A }"
    assert "`cpus` must be a whole number from 1" in project.run(source).error.message
    assert not (project / "ran").exists()


def test_usage_is_the_steps_own(project):
    ballast = b"x" * 300_000_000
    source = f"""
        task Tiny {{ shell 'true' }}
        task Two {{ shell '''
            hold() {{ "{sys.executable}" -Sc 'import time; x = b"x" * 60_000_000; time.sleep(0.7)'; }}
            hold | hold
        ''' needs memory = 1GB }}
        task Large {{ python "x = b'x' * 150_000_000" timeout 1m }}
        task Small {{ python "pass" timeout 1m }}
        pipeline Main {{ use Tiny use Two use Large use Small }}
    """
    project.run(source)
    del ballast
    tiny, two, large, small = show_run(here(), "last").steps

    assert tiny.peak_memory < 20e6 and 120e6 < two.peak_memory < 200e6 and two.cpu_seconds > 0
    assert small.peak_memory < 150e6 < large.peak_memory
    assert " MB of 1.0 GB" in project.command("runs", "show").stdout


@pytest.mark.parametrize(
    ("table", "needs", "cause"),
    [
        ('backend = "slrum"', "", "no backend `slrum`; did you mean `slurm`"),
        ('backend = "slurm"\noptions = ["--array=1-3"]', "", "cannot hold `--array`"),
        ('backend = "slurm"\noptions = ["-p", "long", "short"]', "", "`short` is no option"),
        ('backend = "slurm"\nmax_jobs = 0', "", "`max_jobs`: it must be a whole number from 1"),
        ("", "needs cpu = 2", "did you mean `cpus`"),
        ("", "needs memory = 8", "such as 8GB"),
        ("", 'env conda "gone.yml"', "cannot read `gone.yml`"),
    ],
)
def test_bad_input_is_refused_before_any_step(project, monkeypatch, table, needs, cause):
    monkeypatch.setattr("shutil.which", lambda name: name)
    project.write("pipec.toml", f"[placements.big]\n{table}")
    with pytest.raises(pipec.PipecError) as refusal:
        project.run(SCRIPT.replace("NEEDS", needs))
    assert cause in f"{refusal.value} {refusal.value.diagnostics}"
    assert not list(project.path.glob(".pipec/runs/*"))


def test_a_missing_sbatch_is_named(project, monkeypatch):
    monkeypatch.setenv("PATH", str(project.path))
    project.write("pipec.toml", '[placements.big]\nbackend = "slurm"')
    with pytest.raises(pipec.PipecError, match="`sbatch` is not on the PATH"):
        project.run(SCRIPT.replace("NEEDS", ""))


def test_a_test_block_runs_here_under_its_prefix(project, command):
    project.write("pipec.toml", '[placements.big]\nbackend = "elsewhere"\nprefix = ["env", "A=1"]')
    tested = 'test "here" { run Main expect status == "completed" }'
    project.write("main.pipe", f"task A @big {{ shell '[ $A = 1 ]' }} pipeline Main {{ use A }} {tested}")
    assert command("test", "main.pipe").status == 0


def test_placements_with_no_effect_get_warnings(project, caplog):
    project.write("pipec.toml", '[placements.big]\nprefix = ["env"]\noptions = ["-x"]\n[placements.login]')
    source = "task A @big { python 'pass' } task B @logni { shell 'true' } pipeline Main { use A use B }"
    assert project.run(source).status == "completed"
    assert caplog.messages == [
        "the settings have no placement `logni`, so it has no effect on `B`; did you mean `@login`?",
        "the placement `big` has `options`, which only a batch `backend` such as slurm reads",
        "no task of `Main` has `@login`, so that placement's settings are not used",
        "the `prefix` of the placement `big` wraps only scripts, and not the Python of `A`",
    ]


def test_a_package_offers_a_backend_and_a_run_mixes_it_with_others(project, monkeypatch, caplog):
    project.write("site/instant.py", INSTANT)
    project.write("site/instant-1.dist-info/METADATA", "Name: instant\nVersion: 1")
    project.write("site/instant-1.dist-info/entry_points.txt", "[pipec.backends]\ninstant = instant:Instant")
    monkeypatch.syspath_prepend(project / "site")
    monkeypatch.setattr(backend, "FIRST_POLL_SECONDS", 0.05)
    project.write("pipec.toml", '[placements.default]\nbackend = "instant"\noptions = ["fast"]\n[placements.here]')
    source = """
        task Far -> Text { shell 'echo $GIVEN' needs cpus = 64 }
        task Near @here -> Text { python "import os; return str(os.getpid())" }
        task Emit -> chan<Text> { shell 'echo ${GIVEN-local}' }
        task Take(all: chan<Text>) -> Text { return all[0] }
        task Fails { shell 'exit 3' retry 1 backoff 1ms on 3 }
        pipeline Main -> List<Text> {
            use Far use Near use Emit -> Take use Fails let failed = Fails.error
            return [Far, Near, Take, string(failed.attempts)]
        }
    """
    assert project.run(source).outputs == {"value": ["fast 64", str(os.getpid()), "local", "2"]}
    assert caplog.messages == ["`Emit` has a channel, so it runs on this machine and not on instant"]


@pytest.mark.parametrize(
    ("line", "state"),
    [
        ("slurmstepd: error: Detected 1 oom-kill event(s) in StepId=9.batch.", "out_of_memory"),
        ("[2025-06-01T10:00:00.000] error: Detected 2 oom_kill events in StepId=9.batch.", "out_of_memory"),
        ("slurmstepd-n1: error: *** JOB 9 ON n1 CANCELLED AT 2025-06-01T10:00:00 DUE TO TIME LIMIT ***", "out_of_time"),
        ("slurmstepd: error: *** JOB 9 ON n1 CANCELLED AT 2025-06-01T10:00:00 DUE TO PREEMPTION ***", "worker_lost"),
        ("error: my own tool ran out of time", None),
    ],
)
def test_a_job_that_slurm_has_forgotten_is_explained_by_its_log(line, state):
    assert (Slurm().explain(f"output\n{line}\n") or [None])[0] == state


@pytest.mark.parametrize(
    ("options", "wanted"),
    [
        ("", "--gres=gpu:2"),
        ("--gres=gpu:a100:1,scratch:10", "--gres=scratch:10,gpu:a100:2"),
        ("--gres gpu:v100 --exclusive", "--exclusive --gres=gpu:v100:2"),
        ("--gpus-per-node=1", "--gpus-per-node=2"),
        ("-G h100:4", "-Gh100:2"),
    ],
)
def test_a_task_sets_the_number_of_gpus_and_the_placement_their_kind(options, wanted):
    needs = {"cpus": 1, "memory": None, "gpus": 2, "time": None}
    words = sbatch_options(
        BatchJob(name="", script="", lock=0, log="", environment={}, options=options.split(), **needs)
    )
    assert words[words.index("--open-mode=append") + 1 :] == wanted.split()
