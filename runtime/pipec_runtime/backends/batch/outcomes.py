"""What a batch job's end means for its step."""

import os
from pathlib import Path

from pipec_runtime.backends.batch.job_folder import JobFolder, Record, tidy_log
from pipec_runtime.backends.batch.system import BatchSystem, JobStatus, State
from pipec_runtime.jobs.job import Failed, Job, Outcome, Succeeded
from pipec_runtime.jobs.secrets import holds_a_secret
from pipec_runtime.stages.bash import MAX_OUTPUT_BYTES, output_too_large
from pipec_runtime.stages.perform import conclude
from pipec_runtime.stages.shell_errors import ScriptSource

# The states in which the system ended the job, which are also the codes of the failure.
KILLED: tuple[State, ...] = ("out_of_memory", "out_of_time", "worker_lost")


def result_of(job: Job, folder: JobFolder, record: Record) -> Outcome:
    """For a record that tells all. `output_missing` may only mean that the file system is late."""
    if record.missing:
        problem = f"the environment variable `{record.missing}` did not reach its job"
        return Failed("step_failed", f"{problem}; a run with secrets needs its whole environment passed on")
    if record.timed_out:
        return Failed.by_timeout(job.timeout or 0)
    if record.unwritten:
        return Failed("step_failed", f"its job could not write {folder.output}")
    if late := [path for path in record.made if not os.path.exists(path)]:
        return Failed("output_missing", f"its job wrote {late[0]}, which has not shown up here; raise `file_latency`")
    outcome = conclude(job, lambda: _output(folder))
    if record.secret and (isinstance(outcome, Succeeded) or getattr(outcome, "code", "") == "type_mismatch"):
        return Failed("step_failed", holds_a_secret("its result", record.secret))
    return outcome


def killed_as(job: Job, folder: JobFolder, system: BatchSystem, status: JobStatus | None) -> tuple[State, str] | None:
    """Why the batch system ended the job, if it did."""
    log_end = tidy_log(job, ScriptSource(job.task.node, folder.step_script)).decode(errors="replace")
    logged: tuple[State, str] | None = getattr(system, "explain", lambda _: None)(log_end)
    # A kill for memory can be listed as a plain cancellation.
    if status and status.state in KILLED and not (logged and logged[0] == "out_of_memory"):
        return status.state, status.reason
    return logged


def failure_of(
    job: Job, folder: JobFolder, label: str, record: Record | None, killed: tuple[State, str] | None, has_begun: bool
) -> Failed:
    """`label` names the job, as in "the slurm job 12"."""
    source = ScriptSource(job.task.node, folder.step_script)
    if killed:
        code, reason = killed
        return Failed(code, f"{label} {_what_happened(job, code)} ({reason}){_advice(code)}")
    log_end = tidy_log(job, source)
    if record and record.status is not None and not record.signalled:
        return source.failure(record.status, log_end, None).failure
    if has_begun:
        return Failed("worker_lost", f"{label} was ended before its step was, and left no word of why")
    last_line = "".join(f"; its log ends: {line}" for line in log_end.decode(errors="replace").splitlines()[-1:])
    advice = f"Its node must see {job.task.place.files}, so set `work_dir` to a shared folder"
    return Failed("worker_lost", f"{label} ended before its step began{last_line}. {advice}")


def _output(folder: JobFolder) -> bytes:
    path = Path(folder.output)
    try:
        if path.stat().st_size > MAX_OUTPUT_BYTES:
            raise output_too_large()
        return path.read_bytes()
    except FileNotFoundError:
        return b""


def _what_happened(job: Job, code: State) -> str:
    if code == "out_of_memory":
        return "ran out of memory" + (f", of which it had {job.needs.memory_mib:,} MiB" if job.needs.memory else "")
    if code == "out_of_time":
        return "reached its time limit" + (f" of {job.needs.time:g}s" if job.needs.time else "")
    return "was cancelled from outside, pre-empted, or lost its node"


def _advice(code: State) -> str:
    need = {"out_of_memory": "memory", "out_of_time": "time"}.get(code)
    return f". Ask for more with `needs {need} = …`, and then `pipec retry`" if need else ""
