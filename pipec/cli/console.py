"""A command's two streams, and how it ends when it is refused."""

import json
import os
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, TextIO

import msgspec
import typer

from pipec.api.diagnostics import GraphInvalid
from pipec.project import invalid, refusing, replacing
from pipec.render.diagnostics import closing_count, diagnostic_lines
from pipec.render.text import Paint, harmless_lines
from pipec_grammar.diagnostic import Diagnostic
from pipec_model.errors import PipecError

EXIT_FAILED = 1
EXIT_REFUSED = 2
EXIT_WAITING = 3
EXIT_CANCELLED = 130


class Stream:
    """Standard output or error.

    When its reader has gone, what is written is dropped and the command carries on. Any other fault, such as a full
    disk, ends the command only if the stream `has_result`: losing its progress is no reason to stop a run.
    """

    def __init__(self, file: TextIO, *, has_result: bool) -> None:
        self.file = file
        self.has_result = has_result
        self.is_gone = False
        self.is_terminal = file.isatty() and os.environ.get("TERM") != "dumb"
        self.paint = Paint(self.is_terminal and not os.environ.get("NO_COLOR"))

    def write(self, text: str) -> None:
        with self._writing():
            self.file.write(text)

    def write_bytes(self, data: bytes) -> None:
        with self._writing():
            self.file.buffer.write(data)

    @contextmanager
    def _writing(self) -> Iterator[None]:
        try:
            yield
            self.file.flush()
        except OSError as error:
            self.is_gone = True
            # Otherwise Python would try again, and complain, as it exits.
            with open(os.devnull, "wb") as nowhere:
                os.dup2(nowhere.fileno(), self.file.fileno())
            if self.has_result and not isinstance(error, BrokenPipeError):
                raise invalid(f"cannot write to standard output: {error.strerror}") from None

    def line(self, text: str) -> None:
        self.write(f"{text}\n")

    def lines(self, lines: Iterable[str]) -> None:
        self.write("".join(f"{line}\n" for line in lines))

    def json(self, value: Any) -> None:
        """JSON on one line, or indented for a terminal."""
        self.line(json.dumps(msgspec.to_builtins(value), ensure_ascii=False, indent=2 if self.is_terminal else None))

    def diagnostics(self, diagnostics: Iterable[Diagnostic]) -> None:
        self.lines(line for found in diagnostics for line in diagnostic_lines(found, self.paint))


class Console:
    """`out` takes the result, and `err` all else."""

    def __init__(self, as_json: bool) -> None:
        self.as_json = as_json
        self.out = Stream(sys.stdout, has_result=True)
        self.err = Stream(sys.stderr, has_result=False)

    def reserve_output(self) -> None:
        """Keep standard output for `out`, and send all else that is written there to standard error.

        It is never undone: users' code can still print from an abandoned thread or an exit handler.
        """
        self.out = Stream(os.fdopen(os.dup(1), "w", encoding="utf-8", errors="backslashreplace"), has_result=True)
        os.dup2(2, 1)

    def result(self, text: str, output: Path | None) -> None:
        """Write to the file, all at once, or with none to standard output."""
        if output is None:
            self.out.write(text)
        else:
            with refusing(f"write {output}"), replacing(output) as draft:
                draft.write_text(text, encoding="utf-8")

    def warnings(self, diagnostics: Sequence[Diagnostic]) -> None:
        """Show what a build or run should mention: infos are left to `check`."""
        self.err.diagnostics(found for found in diagnostics if found.severity != "info")

    def refusal(self, error: PipecError) -> None:
        if self.as_json:
            body: dict[str, Any] = {"error": {"code": error.code, "message": error.message}}
            self.out.json(body | {"diagnostics": error.diagnostics} if error.diagnostics else body)
        elif isinstance(error, GraphInvalid):
            self.warnings(error.found)
            self.err.line(f"Stopped by {closing_count(each for each in error.found if each.severity == 'error')}.")
        else:
            self.err.line(f"{self.err.paint('error', 'red')}: " + "\n".join(harmless_lines(error.message)))


@contextmanager
def command_console(as_json: bool = False) -> Iterator[Console]:
    """Run a command's body. A refusal in it is reported, and ends the command."""
    console = Console(as_json)
    try:
        yield console
    except PipecError as error:
        with suppress(PipecError):
            console.refusal(error)
        raise typer.Exit(EXIT_FAILED if error.code == "graph_invalid" else EXIT_REFUSED) from None
