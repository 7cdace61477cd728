"""Keeps a result from being cut short by the end of its script, as that of `tool > >(gzip > "$out")` would be.

`writers.bash` does the waiting. It is bash, since it must also run on a cluster's nodes and in containers.
"""

from functools import cache
from pathlib import Path

from pipec_runtime.jobs.command import Command, quote

WRITER_SECONDS = 5.0


def may_leave_writers(command: Command) -> bool:
    return bool(command.outputs or command.patterns) or ">(" in command.script


def await_writers(command: Command, folder: str, group: int | None = None) -> str:
    """One line of bash, to run once the script has succeeded. With no `group` it looks at its own."""
    values = {
        "group": str(group or ""),
        "substitutes": "yes" if ">(" in command.script else "",
        "outputs": f"({' '.join(map(quote, command.outputs))})",
        "folder": quote(folder),
        "patterns": f"({' '.join(map(quote, command.patterns))})",
        "ticks": str(round(WRITER_SECONDS * 10)),
    }
    return "".join(f"{name}={value}; " for name, value in values.items()) + f"eval {_source()}"


def in_a_waiting_shell(command: Command, folder: str) -> str:
    """What a script's file begins with where pipec cannot look on: it runs itself again, and then waits."""
    if not may_leave_writers(command):
        return ""
    inner = f'PIPEC_INNER=yes "$BASH" -euo pipefail "$0" {"supervised" if command.detaches else ""}'
    # The trap keeps this shell until the script has tidied up after a stop.
    outer = f"trap : TERM; {{ {inner} 2>&3 3>&-; }} 3>&2 2>/dev/null || exit; trap - TERM"
    return f"if [[ -z ${{PIPEC_INNER-}} ]]; then {outer}; {await_writers(command, folder)}; fi; unset PIPEC_INNER; "


@cache
def _source() -> str:
    return quote(Path(__file__).with_suffix(".bash").read_text(encoding="utf-8"))
