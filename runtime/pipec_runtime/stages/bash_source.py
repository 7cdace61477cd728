"""Writes a command as bash, in which values stay values."""

import re

from msgspec.structs import replace

from pipec_runtime.jobs.command import Command, quote
from pipec_runtime.jobs.job import Job, StepError
from pipec_runtime.jobs.machine import GPU_VARIABLE
from pipec_runtime.stages.shell_errors import KEEP_STATUS, REPORT_FAILURE

BASH_FLAGS = ("-euo", "pipefail")

_VERSION = "BASH_VERSINFO[0] * 100 + BASH_VERSINFO[1]"
_VARIABLE_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")


def in_its_environment(job: Job, command: Command) -> Command:
    """The command inside its `env`, and that inside the prefix of its placement."""
    if job.software is not None:
        from pipec_runtime.environments.activation import inside

        command = inside(job.software, job, command)
    if prefix := job.task.prefix:
        return replace(command, wrapper=(*prefix, *command.wrapper), detaches=True)
    return command


def bash_source(job: Job, command: Command, first_line: int) -> bytes:
    """All on one line, so that `eval` numbers the script's lines from 1 and its syntax errors quote no value."""
    needs = job.needs
    lines = [
        f"cd {quote(command.cwd, 'the folder')}",
        f"export PIPEC_STEP_DIR={quote(job.folder, 'the folder')} PIPEC_CPUS={needs.cpus} PIPEC_ATTEMPT={job.attempt}",
        "unset PIPEC_MEMORY_MB" if needs.memory is None else f"export PIPEC_MEMORY_MB={needs.memory_mib}",
    ]
    if job.gpus is not None:
        lines.append(f"export {GPU_VARIABLE}={quote(','.join(job.gpus))}")
    for name, text in command.exports.items():
        lines.append(f"unset {name}" if text is None else f"export {name}={quote(text, f'`{name}`')}")
    if command.setup:
        lines.append(command.setup)
    for name, value in command.variables.items():
        if not _VARIABLE_NAME.fullmatch(name):
            raise StepError("step_failed", f"`{name}` cannot be the name of a shell variable")
        what = f"`{name}`"
        word = quote(value, what) if isinstance(value, str) else f"({' '.join(quote(v, what) for v in value)})"
        # An inherited variable of that name would carry the value into the environment, where its size is limited.
        lines += [f"unset -v {name}", f"{name}={word}"]
    if [] in command.variables.values():
        # Before 4.4, bash takes an empty array for an unset variable.
        lines.append(f"(({_VERSION} >= 404)) || set +u")
    lines.append(f"if (({_VERSION} >= 400)); then {REPORT_FAILURE}; else {KEEP_STATUS}; fi")
    script = quote("\n" * (first_line - 1) + command.script, "the script")
    return "; ".join([*lines, f"eval {script}\n"]).encode("utf-8", "surrogateescape")
