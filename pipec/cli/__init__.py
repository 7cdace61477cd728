"""The `pipec` command. Each name in `COMMANDS` is a module here whose `app` holds that command."""

import gc
import io
import os
import sys
from collections.abc import Sequence
from importlib import import_module
from typing import Annotated

import typer

COMMANDS = (
    "init",
    "check",
    "fmt",
    "explain",
    "list",
    "stages",
    "build",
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
    "runs",
    "state",
    "export",
    "inspect",
    "import",
    "serve",
    "lsp",
    "completion",
)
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
    app = typer.Typer(
        add_completion=False,
        no_args_is_help=True,
        rich_markup_mode=None,
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    app.callback()(_options)
    for name in _commands_needed(arguments[0] if arguments else ""):
        app.add_typer(import_module(f"{__name__}.{name}").app)
    command = typer.main.get_command(app)
    if COMPLETION_VARIABLE in os.environ:
        enable_completion()
    gc.freeze()
    try:
        command.main(arguments, prog_name="pipec", complete_var=COMPLETION_VARIABLE)
    except OSError as error:
        _end_unable_to_print(error)


def enable_completion() -> None:
    """Typer learns the shells as it makes its own completion options, which `pipec completion` replaces."""
    typer.main.get_install_completion_arguments()


def _leave_ascii() -> None:
    """Python can name no file with an accent if it was held to ASCII as it started, so start it again."""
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


def _end_unable_to_print(fault: OSError) -> None:
    """For what typer prints itself, such as the help. A command reports its own faults."""
    from pipec.cli.console import EXIT_REFUSED, Console

    console = Console(as_json=False)
    console.out.abandon()
    console.err.error(f"cannot write to standard output: {fault.strerror}")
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
