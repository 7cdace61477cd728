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

# A name with its dashes, and its value if it has one.
_Option = tuple[str, str]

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
_REFUSED_OPTIONS = (
    *("--array", "-a", "--clusters", "-M", "--wait", "-W", "--wrap", "--test-only", "--requeue", "--quiet", "-Q"),
    *("--job-name", "-J", "--output", "-o", "--error", "-e", "--chdir", "-D"),
)
_GPU_OPTIONS = ("--gpus", "-G", "--gpus-per-node", "--gpus-per-task")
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
        for name, _ in _options_in(options):
            if name in _REFUSED_OPTIONS:
                advice = "; set SLURM_CLUSTERS instead" if name in ("--clusters", "-M") else ""
                raise ValueError(f"its `options` cannot hold `{name}`, as pipec could not follow the job{advice}")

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
    options = _options_in(job.options)
    if job.cpus != 1:
        options = [*_without(options, "--cpus-per-gpu"), ("--cpus-per-task", str(job.cpus))]
    if job.memory is not None:
        options = [*_without(options, "--mem-per-cpu", "--mem-per-gpu"), ("--mem", f"{ceil(job.memory / _MIB)}M")]
    if job.gpus:
        options = _with_gpus(options, job.gpus)
    if job.time is not None:
        options.append(("--time", str(ceil(job.time / 60))))
    # --output is a pattern, unless it holds a backslash.
    log = job.log.replace("\\", "\\\\") if "\\" in job.log else job.log.replace("%", "%%")
    return [
        *("--parsable", "--no-requeue", f"--job-name={job.name}", "--nodes=1", "--ntasks=1", "--export=ALL"),
        *(f"--chdir={os.path.dirname(job.log)}", f"--output={log}", "--open-mode=append"),
        *(name if not value else f"{name}={value}" if name[1] == "-" else name + value for name, value in options),
    ]


def _options_in(words: Sequence[str]) -> list[_Option]:
    """Raises `ValueError` for a word that sbatch would take for the script to submit."""
    options: list[_Option] = []
    for word in words:
        if re.match("--?[A-Za-z]", word):
            name, _, value = word.partition("=") if word[1] == "-" else (word[:2], "", word[2:])
            options.append((name, value))
        elif options and not options[-1][1]:
            options[-1] = options[-1][0], word
        else:
            raise ValueError(f'`{word}` is no option of sbatch; write them as in ["--partition=short"]')
    return options


def _without(options: list[_Option], *names: str) -> list[_Option]:
    """sbatch refuses these beside the option that a need gives."""
    return [option for option in options if option[0] not in names]


def _with_gpus(options: list[_Option], count: int) -> list[_Option]:
    """Keeps the placement's way to ask for GPUs, their type, and its other generic resources."""

    def counted(request: str) -> str:
        return f"{re.sub(r'(^|:)[0-9]+$', '', request)}:{count}".removeprefix(":")

    if any(name in _GPU_OPTIONS for name, _ in options):
        return [(name, counted(value) if name in _GPU_OPTIONS else value) for name, value in options]
    # Unlike --gpus, --gres works with every select plugin.
    resources = [each for each in dict(options).get("--gres", "").split(",") if each not in ("", "none")]
    gpu = next((each for each in resources if each.partition(":")[0] == "gpu"), "gpu")
    others = [each for each in resources if each != gpu]
    return [*_without(options, "--gres"), ("--gres", ",".join([*others, counted(gpu)]))]
