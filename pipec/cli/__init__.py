"""The `pipec` command. Each name in `COMMANDS` is a module here whose `app` holds that command.

A command reads its flags, calls the API inside `command_console`, and writes what `render` gives to that `Console`. A
refusal there is shown, and sets the exit status. `options` and `run_flags` hold the flags that commands share. Only the
module of the command that was typed is imported, so `pipec check` loads none of the runtime.
"""

import gc
import io
import os
import sys
from collections.abc import Sequence
from typing import NoReturn

# By their headings in the help.
GROUPS = {
    "Write and check": ("init", "check", "fmt", "test", "explain", "edit", "graph", "list", "stages"),
    "Run": ("run", "resume", "retry", "stop", "answer", "signal"),
    "Look after runs": ("runs", "state", "env"),
    "Run unattended": ("serve", "triggers", "backfill", "fire", "message"),
    "Build and share": ("build", "schema", "export", "inspect", "import"),
    "Set up editors and shells": ("lsp", "completion"),
}
COMMANDS = tuple(name for names in GROUPS.values() for name in names)
# What other tools have taught people to type, and the command that does it here.
_GUESSES = {
    "log": "runs logs",
    "logs": "runs logs",
    "status": "runs show",
    "show": "runs show",
    "report": "runs report",
}
# A shell sets this when it asks what may be typed next.
COMPLETION_VARIABLE = "_PIPEC_COMPLETE"


def main(arguments: Sequence[str] | None = None) -> None:
    """Run a command, and exit with its status."""
    if arguments is None:
        _leave_ascii()
        arguments = sys.argv[1:]
    # Imports and syntax trees make many objects that all stay alive, so searching them often for garbage is wasted.
    gc.set_threshold(100_000)
    _prepare_streams()
    first = arguments[0] if arguments else ""
    if meant := _meant_by(first):
        _refuse(f"`{first}` is no command; did you mean `pipec {meant}`?")
    if first == "check" and not any(each.startswith("-") for each in arguments):
        _check_without_flags(arguments[1:])
    from pipec.cli.application import command_of

    command = command_of(_commands_needed(first))
    if COMPLETION_VARIABLE in os.environ:
        from pipec.cli.completion import enable_completion

        enable_completion()
    gc.freeze()
    try:
        command.main(arguments, prog_name="pipec", complete_var=COMPLETION_VARIABLE)
    except OSError as error:
        # This is from what typer prints itself, such as the help. A command reports its own faults.
        _refuse(f"cannot write to standard output: {error.strerror}")


def _check_without_flags(paths: Sequence[str]) -> NoReturn:
    """People wait for this command most often, and loading typer would take a third of its time."""
    gc.disable()
    from pipec.cli.checking import run_check
    from pipec.cli.console import EXIT_CANCELLED

    try:
        run_check(paths)
    except KeyboardInterrupt:
        sys.exit(EXIT_CANCELLED)
    finally:
        gc.freeze()
        gc.enable()
    sys.exit(0)


def _leave_ascii() -> None:
    """Python can name no file with an accent if it was held to ASCII as it started, so start it again.

    The flag holds even where Python ignores its environment, and the variable reaches the worker processes.
    """
    if sys.getfilesystemencoding() == "ascii":
        os.execve(sys.executable, [sys.executable, "-Xutf8", *sys.orig_argv[1:]], os.environ | {"PYTHONUTF8": "1"})


def _prepare_streams() -> None:
    """Make all three standard streams exist, even if the caller closed one, and write UTF-8 in any locale."""
    sys.stdin = sys.stdin or open(os.devnull)  # noqa: SIM115
    sys.stdout = sys.stdout or open(os.devnull, "w")  # noqa: SIM115
    sys.stderr = sys.stderr or open(os.devnull, "w")  # noqa: SIM115
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")


def _meant_by(word: str) -> str | None:
    if word.endswith((".pipe", ".json")) and not word.startswith("-"):
        import shlex

        return f"run {shlex.quote(word)}"
    return _GUESSES.get(word)


def _refuse(message: str) -> NoReturn:
    from pipec.cli.console import EXIT_REFUSED, Console

    console = Console(as_json=False)
    console.out.abandon()
    console.err.error(message)
    sys.exit(EXIT_REFUSED)


def _commands_needed(first_argument: str) -> Sequence[str]:
    """Imports are most of a short command's time, so only help and a misspelt command load them all."""
    if first_argument == "--version":
        return ()
    return [first_argument] if first_argument in COMMANDS else COMMANDS
