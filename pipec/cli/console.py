"""A command's two streams, and how it ends when it is refused."""

import json
import os
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, TextIO

import msgspec

from pipec.api.diagnostics import GraphInvalid
from pipec.filesystem import invalid, refusing_faults, write_file
from pipec.render.diagnostics import closing_count, diagnostic_lines, explain_hint
from pipec.render.text import Paint, harmless, harmless_lines, inert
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

    def document(self, content: str | bytes) -> None:
        """Users' text as it is, but for a terminal, which must show its escape codes and not obey them."""
        if self.file.isatty():
            self.write(inert(content if isinstance(content, str) else content.decode(errors="backslashreplace")))
        elif isinstance(content, str):
            self.write(content)
        else:
            with self._writing():
                self.file.buffer.write(content)

    @contextmanager
    def _writing(self) -> Iterator[None]:
        try:
            yield
            self.file.flush()
        except OSError as error:
            self.abandon()
            if self.has_result and not isinstance(error, BrokenPipeError):
                raise invalid(f"cannot write to standard output: {error.strerror}") from None

    def abandon(self) -> None:
        """Drop all that is still to be written, or Python would try again, and complain, as it exits."""
        self.is_gone = True
        with open(os.devnull, "wb") as nowhere:
            os.dup2(nowhere.fileno(), self.file.fileno())

    def line(self, text: str) -> None:
        self.write(f"{text}\n")

    def lines(self, lines: Iterable[str]) -> None:
        self.write("".join(f"{line}\n" for line in lines))

    def json(self, value: Any) -> None:
        """JSON on one line, or indented for a terminal."""
        self.document(json_text(value, self.is_terminal) + "\n")

    def error(self, message: str) -> None:
        self.line(f"{self.paint('error', 'red')}: " + "\n".join(harmless_lines(message)))

    def warning(self, message: str) -> None:
        self.line(f"{self.paint('warning', 'yellow')}: {harmless(message)}")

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
            self.out.document(text)
        else:
            write_file(output, text.encode())

    def show(self, data: Any, lines: Iterable[str], *, otherwise: str = "") -> None:
        """The result: `data` as JSON, or else the lines. If there are none, `otherwise` says why."""
        if self.as_json:
            self.out.json(data)
        elif shown := list(lines):
            self.out.lines(shown)
        elif otherwise:
            self.err.line(harmless(otherwise))

    def warnings(self, diagnostics: Sequence[Diagnostic]) -> None:
        """Show what a build or run should mention: infos are left to `check`."""
        self.err.diagnostics(found for found in diagnostics if found.severity != "info")

    def refusal(self, error: PipecError) -> None:
        if self.as_json and not self.out.is_gone:
            body: dict[str, Any] = {"error": {"code": error.code, "message": error.message}}
            with suppress(PipecError):
                self.out.json(body | {"diagnostics": error.diagnostics} if error.diagnostics else body)
                return
        if isinstance(error, GraphInvalid):
            self.warnings(error.found)
            errors = [each for each in error.found if each.severity == "error"]
            self.err.lines([f"Stopped by {closing_count(errors)}.", *explain_hint(errors)])
        else:
            self.err.error(error.message)


@contextmanager
def command_console(as_json: bool = False) -> Iterator[Console]:
    """Run a command's body. A refusal in it is reported, and ends the command."""
    console = Console(as_json)
    try:
        with refusing_faults():
            yield console
    except PipecError as error:
        console.refusal(error)
        raise SystemExit(EXIT_FAILED if error.code == "graph_invalid" else EXIT_REFUSED) from None


def json_text(value: Any, indented: bool = False) -> str:
    return json.dumps(msgspec.to_builtins(value), ensure_ascii=False, indent=2 if indented else None)
