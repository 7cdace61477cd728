"""Runs a script under a wrapper, such as a placement's prefix, which may pass on neither descriptors nor signals.

So the script goes by a file in the run's folder, and that file is also its lease. Bash runs it twice: first as a
supervisor, which gives the script a process group of its own with a watchdog in it. When the file goes, the watchdog
ends the group, well within `GRACE_SECONDS`.
"""

import os
import shutil

from pipec_runtime.jobs.command import Command
from pipec_runtime.jobs.job import Job, StepError
from pipec_runtime.jobs.process_groups import ProcessGroup
from pipec_runtime.stages.bash_source import BASH_FLAGS
from pipec_runtime.stages.writers import in_a_waiting_shell

# Sent ahead of a channel's items. A script that got no input could not tell that from a channel with none.
GREETING = b"pipec\n"

_EXPECT_GREETING = (
    'read -r greeting || :; [[ $greeting == pipec ]] || { echo "pipec: the prefix does not pass standard input on,'
    ' and the script reads a channel there" >&2; exit 125; }; '
)
# The prefix's death closes the input too, and that must not pass for the channel's end.
_GUARD_INPUT = "exec < <(trap '' TERM; exec 2>/dev/null; cat || :; [[ -e $0 ]] || sleep 5); "
# A wrapper may give a terminal, as `srun --unbuffered` does, and there `ls` prints columns and `grep` colours.
_RUN = (
    'run=("$BASH" -euo pipefail "$0" supervised); [[ -t 1 || -t 2 ]] || exec "${run[@]}"; '
    '{ { "${run[@]}" 3>&-; } 2>&1 >&3 | cat >&2; } 3>&1 | cat'
)
_WATCHDOG = "trap '' TERM; while [[ -e $0 ]]; do sleep 0.2; done; kill -TERM 0; sleep 0.6; kill -KILL 0"


def wrapped_words(job: Job, command: Command, source: bytes, group: ProcessGroup, *, is_fed: bool) -> list[str]:
    """Write the script's file, which lasts as long as `group`, and give the words that run it."""
    program, path = command.wrapper[0], script_file(job)
    if job.task.prefix and shutil.which(program, path=os.fsdecode(group.environment.get(b"PATH", b""))) is None:
        whose = f"the prefix of `@{job.task.node.placement}`"
        raise StepError("step_failed", f"{whose} needs `{program}`, which is not a program on the PATH")
    group.lease(path)
    return write_script(job, command, source, is_fed=is_fed)


def write_script(job: Job, command: Command, source: bytes, *, is_fed: bool = False) -> list[str]:
    """Gives the words that run the file under the command's wrapper, if it has one."""
    path, source = script_file(job), os.fsencode(in_a_waiting_shell(command, job.folder)) + source
    os.makedirs(os.path.dirname(path), exist_ok=True)
    with open(path, "wb") as file:
        file.write(_supervisor(is_fed).encode() + source if command.detaches else source)
    return [*command.wrapper, "bash", *BASH_FLAGS, path]


def script_file(job: Job) -> str:
    """It has a folder of its own, since a container that mounted only the file would not see it go."""
    return f"{job.backend_folder}/step.sh"


def _supervisor(is_fed: bool) -> str:
    """It has no newline, so the script's lines keep their numbers."""
    expect, take_input = (_EXPECT_GREETING, _GUARD_INPUT) if is_fed else ("", "exec </dev/null; ")
    script = f"set +m; ({_WATCHDOG}) </dev/null &>/dev/null & {take_input}{_RUN}"
    return (
        f"if (($#)); then shift; else {expect}set -m; ({script}) & set +m; "
        "status=0; wait $! 2>/dev/null || status=$?; kill -KILL -- -$! 2>/dev/null || :; exit $status; fi; "
    )
