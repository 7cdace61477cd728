"""The `pipec` command. Each name in `COMMANDS` is a module here whose `app` holds that command.

A command reads its flags, calls the API inside `command_console`, and writes what `render` gives to that `Console`. A
refusal there is shown, and sets the exit status. `options` and `run_flags` hold the flags that commands share. Only the
module of the command that was typed is imported, so `pipec check` loads none of the runtime.
"""

import gc
import io
import os
import shlex
import sys
from collections.abc import Sequence
from importlib import import_module
from typing import Annotated, NoReturn

import typer

COMMANDS = (
    "init",
    "check",
    "fmt",
    "explain",
    "list",
    "stages",
    "build",
    "schema",
    "graph",
    "test",
    "run",
    "resume",
    "retry",
    "stop",
    "answer",
    "signal",
    "message",
    "fire",
    "triggers",
    "backfill",
    "runs",
    "state",
    "env",
    "export",
    "inspect",
    "import",
    "serve",
    "edit",
    "lsp",
    "completion",
)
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
    app = typer.Typer(
        add_completion=False,
        no_args_is_help=True,
        rich_markup_mode=None,
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    app.callback()(_options)
    for name in _commands_needed(first):
        app.add_typer(import_module(f"{__name__}.{name}").app)
    command = typer.main.get_command(app)
    if COMPLETION_VARIABLE in os.environ:
        from pipec.cli.completion import enable_completion

        enable_completion()
    gc.freeze()
    try:
        command.main(arguments, prog_name="pipec", complete_var=COMPLETION_VARIABLE)
    except OSError as error:
        # This is from what typer prints itself, such as the help. A command reports its own faults.
        _refuse(f"cannot write to standard output: {error.strerror}")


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


def _show_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        typer.echo(f"pipec {version('pipec')}")
        raise typer.Exit


def _options(
    version: Annotated[bool, typer.Option("--version", callback=_show_version, help="Show the version.")] = False,
) -> None:
    """Check, build and run .pipe pipelines."""
