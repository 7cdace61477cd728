"""The Slurm backend, on a real Slurm."""

import json
import os
import shutil
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

import pytest

import pipec
from driving import ROOT, here, is_running, until
from pipec.api.environments import clear_environments
from pipec.api.history import show_run
from pipec_runtime.backends.batch import backend
from slurm import local_slurm, missing_programs
from tools import require, require_programs

HOLD = """
    task Hold -> Int { shell 'echo $$ >> acts; until [ -e go ]; do sleep 0.05; done; echo 7' OPTIONS }
    pipeline Main -> Int { use Hold -> output }
"""


@pytest.fixture(scope="module")
def running_slurm():
    require(missing_programs())
    with local_slurm() as made:
        yield made


@pytest.fixture
def slurm(running_slurm, project, monkeypatch):
    monkeypatch.setenv("SLURM_CONF", str(running_slurm.conf))
    monkeypatch.setattr(backend, "FIRST_POLL_SECONDS", 0.2)
    place(project)
    yield running_slurm
    running_slurm.empty()


def place(project, *options, top="", more=""):
    project.write(
        "pipec.toml", f'{top}\n[placements.default]\nbackend = "slurm"\noptions = {json.dumps(options)}\n{more}'
    )


def hold(options=""):
    return HOLD.replace("OPTIONS", options)


def steps():
    try:
        return {step.id: step for step in show_run(here(), "last").steps}
    except pipec.PipecError:
        return {}


def wrap_sbatch(project, monkeypatch, first_call):
    """`first_call` is bash, in which `submit` is the real thing. Each real submission leaves a line in `submitted`."""
    script = f"""
        #!/bin/bash
        words=("$@")
        submit() {{ echo >> {project / "submitted"}; {shutil.which("sbatch")} "${{words[@]}}"; }}
        if mkdir {project / "called"} 2>/dev/null; then {first_call}; else submit; fi
    """
    project.write("bin/sbatch", script).chmod(0o755)
    monkeypatch.setenv("PATH", str(project / "bin"), prepend=os.pathsep)


@pytest.mark.parametrize("work_dir", ["work %j é", "work \\ %j"])
def test_needs_files_and_python_reach_jobs_and_usage_comes_back(project, slurm, work_dir):
    place(project, "--mem-per-cpu", "200", "-t5", top=f"work_dir = '{work_dir}'\nfile_latency = '1s'")
    source = r'''
        task Make(text: Text) -> (file: File, asked: Text) {
            shell """
                printf %s "$text" > "$file"
                head -c 50000000 /dev/zero | tail -c 50000000 >/dev/null
                limit=$(squeue -h -j $SLURM_JOB_ID -o %l)
                printf '{"asked": "%s"}' "$SLURM_CPUS_ON_NODE $PIPEC_CPUS $SLURM_MEM_PER_NODE $limit"
            """
            needs cpus = 3, memory = 100MiB * 3, time = 90s
        }
        task Read(file: File) -> Json {
            python """
                import os, pipec
                print("read")
                return [file.read_bytes().decode(), os.environ["SLURM_JOB_NAME"][:5], pipec.context().cpus]
            """
            needs cpus = 2
        }
        pipeline Main(text: Text) -> (read: Json, asked: Text) {
            use input -> Make use Make.file -> Read use Read -> output.read use Make.asked -> output.asked
        }
    '''
    text = "'$(touch hit)'\r\n#SBATCH --hold"
    run = project.run(source, {"text": text}, jobs=1)

    assert run.outputs == {"read": [text, "Read.", 2], "asked": "3 3 300 2:00"}, run.error
    make, read = steps()["Make"], steps()["Read"]
    assert 50e6 < make.peak_memory < 150e6 and make.cpu_seconds > 0 and make.job.id.isdecimal()
    assert (make.log, Path(read.log).read_text()) == (None, "read\n")


def test_jobs_take_none_of_the_local_slots_but_keep_to_max_jobs(project, slurm):
    place(project, "--partition=held", more="max_jobs = 3")
    source = "task Work { shell 'true' } pipeline Main { parallel for n in [1, 2, 3, 4, 5] { use Work } }"
    with ThreadPoolExecutor() as pool:
        running = pool.submit(project.run, source, jobs=1)
        until(lambda: sum(bool(step.job and step.job.reason == "PartitionDown") for step in steps().values()) == 3)
        assert len(slurm.jobs()) == 3
        assert f"queued  slurm job {min(slurm.jobs(), key=int)} (PartitionDown)" in " ".join(
            "  ".join(line.split(None, 2)) for line in project.command("runs", "show").stdout.splitlines()
        )
        pipec.stop("last")
        assert running.result(30).status == "cancelled"
    assert not slurm.jobs()
    # None of them began, so none needs a confirmation.
    place(project, top="[profiles.now.placements.default]\nmax_jobs = 9")
    assert pipec.resume("last", profile="now").status == "completed"


def test_failures_are_told_apart(project, slurm):
    source = """
        task Own { shell 'echo one; nonesuch' }
        task Slow { shell 'sleep 60' timeout 300ms }
        task Hungry { shell 'head -c 200000000 /dev/zero | tail -c 200000000 | sleep 60' needs memory = 20MB }
        task Raises { python "raise KeyError('k')" }
        task Cancelled { shell 'trap "exit 0" TERM; scancel $SLURM_JOB_ID; sleep 60 & wait; sleep 1' }
        task Vanishes { shell 'scancel --batch --signal=KILL $SLURM_JOB_ID; sleep 60' }
        task Suspended { shell 'scancel --full --signal=CONT $SLURM_JOB_ID; sleep 0.5' }
        pipeline Main { parallel { use Own use Slow use Hungry use Raises use Cancelled use Vanishes use Suspended } }
    """
    place(project, top='file_latency = "200ms"')
    project.run(source, keep_going=True)
    errors = {name: step.error for name, step in steps().items()}

    assert {name: error and error.code for name, error in errors.items()} == {
        "Own": "step_failed",
        "Slow": "step_timeout",
        "Hungry": "out_of_memory",
        "Raises": "step_failed",
        "Cancelled": "worker_lost",
        "Vanishes": "worker_lost",
        "Suspended": None,
    }
    assert errors["Own"].message.endswith("127; its log ends: main.pipe: line 1: nonesuch: command not found")
    assert errors["Raises"].message == "KeyError: 'k'"


def test_a_refusal_shows_slurms_words_and_a_retry_takes_the_mended_options(project, slurm):
    profile = '[profiles.far.placements.default]\nbackend = "slurm"\noptions = ["--partition=%s"]'
    project.write("pipec.toml", profile % "nonesuch")
    assert "Invalid partition name" in project.run(hold(), profile="far").error.message
    project.write("pipec.toml", profile % "main")
    project.write("go", "")
    assert pipec.retry("last").status == "completed" and steps()["Hold"].job.id


def test_time_in_the_queue_is_no_part_of_the_timeout_and_a_late_file_is_awaited(project, slurm):
    place(project, "--hold")
    source = """
        task Late -> File { shell 'echo "$out" > wanted' timeout 1s }
        pipeline Main -> File { use Late -> output }
    """
    with ThreadPoolExecutor() as pool, ExitStack() as cleanup:
        # Otherwise a failure here would wait for the held job for ever.
        cleanup.callback(slurm.empty)
        running = pool.submit(project.run, source)
        until(lambda: any(step.job and step.job.reason == "JobHeldUser" for step in steps().values()))
        with pytest.raises(TimeoutError):
            running.result(1)
        slurm("scontrol", "release", *slurm.jobs())
        until(lambda: not slurm.jobs())
        Path(project.lines("wanted")[0]).touch()
        assert running.result(30).status == "completed"


def test_a_secret_reaches_the_job_but_no_file(project, slurm, monkeypatch):
    secret = 'top*"secret"\nsecond line 42'
    monkeypatch.setenv("TOKEN", secret)
    source = """
        task Logs -> Int {
            shell 'echo "a $TOKEN b" >&2; setsid sleep 5 & printf %s "${TOKEN:0:6}" >&2; echo ${#TOKEN}'
            secret "TOKEN"
        }
        task Gives -> Text { shell 'echo "$TOKEN"' }
        task Raises { python "import os; print(repr(os.environ['TOKEN'])); raise ValueError(os.environ['TOKEN'])" }
        task Sees -> Text { shell 'env | grep -cE "^PIPEC_(MASK|REFUSE)" || :' }
        pipeline Main { parallel { use Logs use Gives use Raises use Sees } }
    """
    project.run(source, keep_going=True)
    found = steps()

    assert found["Logs"].result == {"value": len(secret)}
    assert Path(found["Logs"].log).read_text() == "a ***\n*** b\n***"
    assert "holds the secret `TOKEN`" in found["Gives"].error.message
    assert found["Raises"].error.message == "ValueError: ***"
    assert found["Sees"].result == {"value": "0"}
    stored = b"".join(path.read_bytes() for path in (project / ".pipec").rglob("*") if path.is_file())
    assert b"top*" not in stored and b"second line" not in stored


@pytest.mark.parametrize(
    "first_call",
    ["kill -9 $PPID", "kill -9 $PPID; sleep 1.5; submit >/dev/null", "submit >/dev/null; kill -9 $PPID"],
    ids=["before", "during", "after"],
)
def test_a_kill_around_sbatch_submits_once(project, slurm, monkeypatch, first_call):
    wrap_sbatch(project, monkeypatch, first_call)
    project.write("main.pipe", hold())
    assert project.start("run", "main.pipe").wait(60) == -signal.SIGKILL
    with ThreadPoolExecutor() as pool:
        resumed = pool.submit(pipec.resume, "last")
        until(lambda: steps()["Hold"].job.id)
        project.write("go", "")
        run = resumed.result(60)

    assert (run.outputs, run.steps[0].attempts) == ({"value": 7}, 1)
    assert (len(project.lines("submitted")), len(project.lines("acts"))) == (1, 1)


def test_a_submission_whose_reply_is_lost_is_not_repeated(project, slurm, monkeypatch):
    wrap_sbatch(project, monkeypatch, "submit >/dev/null; echo 'Socket timed out on send/recv operation' >&2; exit 1")
    project.write("go", "")
    assert project.run(hold()).outputs == {"value": 7}
    assert len(project.lines("submitted")) == 1


def test_a_full_queue_holds_the_next_job_back(project, slurm, monkeypatch):
    full = f"[ -e {project / 'go'} ] || ! {shutil.which('squeue')} -h | grep -q ."
    refusal = "echo 'sbatch: error: QOSMaxSubmitJobPerUserLimit' >&2; exit 1"
    project.write("bin/sbatch", f'#!/bin/bash\n{full} || {{ {refusal}; }}\nexec {shutil.which("sbatch")} "$@"').chmod(
        0o755
    )
    source = hold().replace("-> Int { use Hold -> output", "{ parallel for n in [1, 2] { use Hold }")
    monkeypatch.setenv("PATH", str(project / "bin"), prepend=os.pathsep)
    with ThreadPoolExecutor() as pool:
        running = pool.submit(project.run, source)
        until(lambda: any(step.job and "MaxSubmit" in (step.job.reason or "") for step in steps().values()))
        project.write("go", "")
        assert running.result(30).status == "completed"
    assert len(project.lines("acts")) == 2


def test_a_second_job_for_one_try_does_not_act(project, slurm, monkeypatch):
    wrap_sbatch(project, monkeypatch, "submit </dev/stdin >/dev/null; submit")
    project.write("go", "")
    assert project.run(hold()).outputs == {"value": 7}
    until(lambda: not slurm.jobs())
    assert (len(project.lines("submitted")), len(project.lines("acts"))) == (2, 1)


@pytest.mark.parametrize("edited", [False, True])
def test_jobs_need_no_database_and_are_collected_with_no_controller(project, slurm, monkeypatch, edited):
    place(project, "--hold", top='work_dir = "work"')
    project.write("data", "one")
    source = """
        task Count(f: File) -> Int { python "return len(f.read_text())" cache }
        task Copy(f: File) -> File { shell 'cp "$f" "$out"' isolated }
        pipeline Main(f: File = "data") -> Int { parallel { use Count(f) -> output use Copy(f) } }
    """
    project.write("main.pipe", source)
    process = project.start("run", "main.pipe")
    until(lambda: len(slurm.jobs()) == 2)
    process.send_signal(signal.SIGHUP)
    process.wait()
    (project / ".pipec").rename(project / "hidden")
    slurm("scontrol", "release", ",".join(slurm.jobs()))
    until(lambda: not slurm.jobs())
    (project / "hidden").rename(project / ".pipec")
    if edited:
        project.write("data", "another")
    for name in ("sbatch", "squeue"):
        project.write(f"bin/{name}", "#!/bin/sh\nexit 1").chmod(0o755)
    monkeypatch.setenv("PATH", str(project / "bin"), prepend=os.pathsep)

    assert pipec.resume("last").outputs == {"value": 4}
    project.write("pipec.toml", 'work_dir = "work"')
    again = project.run()
    assert (again.outputs, again.steps[0].reused) == ({"value": 8 if edited else 4}, not edited)


def test_a_restart_of_the_controller_fails_no_step(project, slurm, caplog):
    source = hold().replace("use Hold -> output", "use Hold -> Next use Next -> output")
    with ThreadPoolExecutor() as pool:
        running = pool.submit(project.run, source + "task Next(n: Int) -> Int { shell 'echo >> acts; echo $n' }")
        until(lambda: project.lines("acts"))
        slurm.stop("slurmctld")
        try:
            project.write("go", "")
            until(lambda: "does not answer" in caplog.text and "Next" in steps())
        finally:
            slurm.start_controller()
        assert running.result(90).outputs == {"value": 7}
    assert len(project.lines("acts")) == 2


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL], ids=["ctrl-c", "stop after a kill"])
def test_stopping_ends_the_job(project, slurm, ending):
    project.write("main.pipe", hold())
    process = project.start("run", "main.pipe")
    (pid,) = until(lambda: project.lines("acts"))
    process.send_signal(ending)
    process.wait(60)
    if ending == signal.SIGKILL:
        assert is_running(pid)
        assert pipec.stop("last").status == "cancelled"

    assert not is_running(pid)
    with pytest.raises(pipec.PipecError, match="cut off midway"):
        pipec.resume("last")


@pytest.mark.parametrize("ending", ["kill", "timeout"])
def test_under_an_srun_prefix_the_allocation_ends_with_the_step(project, slurm, ending):
    project.write("pipec.toml", '[placements.default]\nprefix = ["srun", "--ntasks=1", "--unbuffered"]')
    project.write(
        "main.pipe",
        hold("timeout 2s" if ending == "timeout" else "").replace("echo $$", "[ ! -t 1 ]; [ ! -t 2 ]; echo $$"),
    )
    process = project.start("run", "main.pipe")
    until(lambda: project.lines("acts"))
    if ending == "kill":
        process.kill()
    until(lambda: not slurm.jobs(), 15)


def test_what_a_live_job_needs_is_not_cleared(project, slurm, command):
    project.write("none.txt", "")
    project.write("main.pipe", hold('env pip from "none.txt"').replace("echo 7", '[ -d "$VIRTUAL_ENV" ]; echo 7'))
    process = project.start("run", "main.pipe")
    until(lambda: project.lines("acts"))
    process.kill()
    process.wait()

    assert "its batch jobs go on" in command("runs", "show").out
    assert "has batch jobs that may still be working" in command("runs", "clear", "last").err
    assert command("runs", "clear", "--all", "--json").json["spared"][0]["why"] == "interrupted"
    assert clear_environments(here()).in_use
    project.write("go", "")
    assert pipec.resume("last").outputs == {"value": 7}
    assert clear_environments(here()).removed


def test_the_variants_sample_gives_the_same_calls_here_and_on_the_cluster_though_killed(project, slurm, monkeypatch):
    require_programs("bwa", "samtools", "bcftools")
    shutil.copytree(ROOT / "samples/variants", project.path, dirs_exist_ok=True)
    subprocess.run([sys.executable, "simulate.py"], check=True)
    inputs = {"lanes": "lanes.csv", "reference": "reads/genome.fa"}
    run = ["run", "variants.pipe", *(f"--input={name}={path}" for name, path in inputs.items())]

    def calls(outputs):
        return [line for line in project.lines(outputs["vcf"]) if not line.startswith("##")]

    local = calls(project.json(*run)["outputs"])
    assert len(local) > len(project.lines("reads/planted.tsv")) / 2
    wrap_sbatch(project, monkeypatch, "submit")
    moved = project.json(*run, "--profile=cluster")
    assert (calls(moved["outputs"]), project.lines("submitted")) == (local, [])

    process = project.start(*run, "--profile=cluster", "--no-cache")
    until(lambda: len(project.lines("submitted")) >= 5)
    process.kill()
    process.wait()
    assert show_run(here(), "last").status == "interrupted"
    assert calls(pipec.resume("last").outputs) == local
    assert len(project.lines("submitted")) == sum(bool(step.job) for step in steps().values()) == 10
