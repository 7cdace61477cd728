"""Slurm, through `sbatch`, `squeue` and `scancel`. It needs no accounting database."""

import os
import re
import shutil
import subprocess
from collections.abc import Iterator, Mapping, Sequence
from math import ceil

from pipec_runtime.backends.batch.system import BatchJob, State

_COMMAND_SECONDS = 300
_MIB = 2**20

# Any other state, such as COMPLETING, SUSPENDED or one of a later release, counts as running.
_STATES: dict[str, State] = {
    **dict.fromkeys(("PENDING", "CONFIGURING", "REQUEUED", "REQUEUE_FED", "REQUEUE_HOLD", "RESV_DEL_HOLD"), "queued"),
    **dict.fromkeys(("CANCELLED", "NODE_FAIL", "BOOT_FAIL", "PREEMPTED", "LAUNCH_FAILED"), "worker_lost"),
    **dict.fromkeys(("TIMEOUT", "DEADLINE"), "out_of_time"),
    **dict.fromkeys(("FAILED", "SPECIAL_EXIT"), "failed"),
    "OUT_OF_MEMORY": "out_of_memory",
    "COMPLETED": "ended",
}
# What slurmstepd writes in a job's log. It outlasts the controller's memory of the job, and where memory is limited
# without cgroups it is the only sign of that kill.
_LOG_LINES: dict[State, re.Pattern[str]] = {
    "out_of_memory": re.compile(
        r"error: +(Detected \d+ oom.kill event.*|(?:Job |StepId=)\S+ exceeded (?:virtual )?memory limit.*"
        r"|Exceeded job memory limit)"
    ),
    "out_of_time": re.compile(r"error: \*\*\* (JOB \d+ ON \S+ CANCELLED AT \S+ DUE TO TIME LIMIT)"),
    "worker_lost": re.compile(r"error: \*\*\* (JOB \d+ ON \S+ CANCELLED AT [^*]*[^* ])"),
}
_NO_ANSWER = re.compile(
    "unable to contact slurm controller|timed out|zero bytes were transmitted|temporarily un|in standby mode"
    "|connection (failure|refused|reset)|(send|receive) failure|transport endpoint|unexpected m[ei]ss",
    re.IGNORECASE,
)
_QUEUE_IS_FULL = re.compile(r"MaxSubmit\w*Limit")

# Each would make a submission something else than one job that pipec can follow.
_REFUSED_OPTIONS = {
    "--array": "-a",
    "--clusters": "-M",
    "--wait": "-W",
    "--wrap": None,
    "--test-only": None,
    "--requeue": None,
    "--job-name": "-J",
    "--output": "-o",
    "--error": "-e",
    "--chdir": "-D",
    "--quiet": "-Q",
}
# Defaults for those options, filters that would hide a job, and what an allocation around pipec leaves for `srun`.
_DROPPED_VARIABLES = re.compile(
    r"SBATCH_(ARRAY_INX|CLUSTERS|WAIT|ERROR)|SQUEUE_\w+|SCANCEL_\w+"
    r"|SLURM_(MEM_PER_\w+|CPUS_PER_TASK|TRES_PER_TASK|CPU_BIND\w*)"
)


class Slurm:
    def __init__(self) -> None:
        self._environment = dict(os.environ)

    def check(self, options: Sequence[str]) -> None:
        for program in ("sbatch", "squeue", "scancel"):
            if shutil.which(program) is None:
                raise ValueError(f"`{program}` is not on the PATH. Run it on the cluster, or without this profile")
        if options and not options[0].startswith("-"):
            raise ValueError(f'`{options[0]}` is no option of sbatch; write them as in ["--partition=short"]')
        for word in options:
            for long, short in _REFUSED_OPTIONS.items():
                if word.partition("=")[0] == long or word[:2] == short:
                    advice = "; set SLURM_CLUSTERS instead" if long == "--clusters" else ""
                    raise ValueError(f"its `options` cannot hold `{word}`, as pipec could not follow the job{advice}")

    def submit(self, job: BatchJob) -> str:
        printed = self._run(["sbatch", *sbatch_options(job)], job.environment, job.lock)
        # A site's wrapper may print notices of its own.
        if ids := re.findall(r"^(\d+)(?:;\S+)?\s*$", printed, re.MULTILINE):
            return str(ids[-1])
        raise ValueError(f"sbatch gave no job id, but printed {printed.strip()!r}")

    def poll(self) -> Iterator[tuple[str, str, State, str]]:
        words = ["--noheader", "--all", "--states=all", f"--user={os.getuid()}", "--format=%i|%T|%j|%r"]
        for line in self._run(["squeue", *words], self._environment).splitlines():
            if len(fields := line.split("|", 3)) == 4:
                id, state, name, reason = fields
                found = _STATES.get(state, "running")
                yield id, name, found, state if found != "queued" else "" if reason == "None" else reason

    def cancel(self, ids: Sequence[str]) -> None:
        self._run(["scancel", "--quiet", *ids], self._environment)

    def explain(self, log_end: str) -> tuple[State, str] | None:
        for state, pattern in _LOG_LINES.items():
            if found := pattern.search(log_end):
                return state, found[1]
        return None

    def _run(self, words: list[str], environment: Mapping[str, str], stdin: int = subprocess.DEVNULL) -> str:
        """In a session of its own, so that Ctrl-C cannot cut a submission off between its request and its reply."""
        try:
            ended = subprocess.run(
                words,
                env={name: value for name, value in environment.items() if not _DROPPED_VARIABLES.fullmatch(name)},
                stdin=stdin,
                capture_output=True,
                encoding="utf-8",
                errors="replace",
                timeout=_COMMAND_SECONDS,
                start_new_session=True,
            )
        except subprocess.TimeoutExpired:
            raise ConnectionError(f"{words[0]} did not answer in {_COMMAND_SECONDS}s") from None
        if ended.returncode == 0:
            return ended.stdout
        said = "; ".join(ended.stderr.strip().splitlines()) or f"{words[0]} exited with {ended.returncode}"
        if ended.returncode < 0 or _NO_ANSWER.search(said):
            raise ConnectionError(said)
        raise BlockingIOError(said) if _QUEUE_IS_FULL.search(said) else ValueError(said)


def sbatch_options(job: BatchJob) -> list[str]:
    """The last of two options wins: the placement's replace the defaults, and the task's needs replace those."""
    words = ["--nodes=1", "--ntasks=1", "--export=ALL", *job.options]
    if job.cpus != 1:
        words.append(f"--cpus-per-task={job.cpus}")
    if job.memory is not None:
        words.append(f"--mem={ceil(job.memory / _MIB)}M")
    if job.gpus:
        # Unlike --gpus, this works with every select plugin.
        words.append(f"--gres=gpu:{job.gpus}")
    if job.time is not None:
        words.append(f"--time={ceil(job.time / 60)}")
    # --output is a pattern, unless it holds a backslash.
    log = job.log.replace("\\", "\\\\") if "\\" in job.log else job.log.replace("%", "%%")
    output = [f"--chdir={os.path.dirname(job.log)}", f"--output={log}", "--open-mode=append"]
    return [*words, "--parsable", "--no-requeue", f"--job-name={job.name}", *output]
