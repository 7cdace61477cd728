"""How a script's failure is told, in terms of the file that its author wrote."""

import os
import re
import signal

from pipec_grammar.diagnostic import listed
from pipec_model.graph.nodes import StageNode
from pipec_model.graph.stages import PYTHON
from pipec_runtime.jobs.job import StepError
from pipec_runtime.jobs.process_groups import how_it_ended

# For a command in a sourced file, it is the line that sources the file. No index is negative, as old bash refuses that.
_DEPTH = "${#BASH_LINENO[@]}"
_LINE = f"$(({_DEPTH} > 1 ? BASH_LINENO[{_DEPTH} > 1 ? {_DEPTH} - 2 : 0] : LINENO))"
# Many commands fail without a word. Line 1 is left out, since the `eval` around the script is there too.
_REPORT = f'[[ $- != *e* || {_LINE} == 1 ]] || ((BASH_SUBSHELL)) || echo "$0: line {_LINE}: the script stops here" >&3'
# The trap's own standard error is dropped, which keeps it out of a `set -x` trace.
REPORT_FAILURE = f"trap '{{ {_REPORT}; }} 3>&2 2>/dev/null' ERR"
# Under the bash 3.2 of macOS, a failed script exits with 1 whatever its command gave, so there the trap exits itself.
KEEP_STATUS = "trap 'pipec_status=$?; [[ $- != *e* ]] || exit $pipec_status' ERR"

_CLOSED_PIPE = (
    ". That is SIGPIPE: a command wrote to a pipe whose reader had left, as `head` does, and scripts run with"
    " `pipefail`. To allow it, put `set +o pipefail` before that line"
)

_EXCERPT_CHARACTERS = 300


class ScriptSource:
    """Where a script is written. Bash knows it only as `running_as`."""

    def __init__(self, node: StageNode, running_as: str) -> None:
        self._running_as = os.fsencode(running_as) + b": "
        self._is_python = node.stage == PYTHON
        self._file, self.first_line = node.id, 1
        if self._is_python:
            return
        if node.source and node.source.action_file:
            self._file = node.source.action_file
        elif node.source and node.source.action_line:
            self._file, self.first_line = node.source.file, node.source.action_line

    def named_in(self, printed: bytes) -> bytes:
        """What was printed, with bash's messages naming this place."""
        if self._running_as not in printed:
            return printed
        name = os.fsencode(self._file) + b": "
        return re.sub(re.escape(self._running_as) + rb"(?:eval: )?(?=\S+ \d+: )", lambda _: name, printed)

    def failure(self, status: int, log_tail: bytes, variables: list[str] | None) -> StepError:
        """An `error` route sees only the message, so that holds the log's last line."""
        what = "its Python process" if self._is_python else "the script"
        message, printed = f"{what} {how_it_ended(status)}", log_tail.decode(errors="replace")
        if stop := re.search(rf"{re.escape(self._file)}: line (\d+): the script stops here\n", printed):
            message, printed = f"{message} at {self._file}:{stop[1]}", printed[: stop.start()]
        for line in printed.strip().splitlines()[-1:]:
            message += f"; its log ends: {line[-_EXCERPT_CHARACTERS:]}"
        if self._is_python:
            return StepError("worker_lost", message)
        if variables is not None and message.endswith(": unbound variable"):
            given = listed(f"${name}" for name in variables)
            message += f". The script is given only {given}" if given else ". The script is given no variables"
        if status in (128 + signal.SIGPIPE, -signal.SIGPIPE):
            message += _CLOSED_PIPE
        # Shells report a signal as 128 plus its number, so that is what `retry … on` matches.
        return StepError("step_failed", message, status if status >= 0 else 128 - status)
