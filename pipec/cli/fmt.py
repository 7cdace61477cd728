"""`pipec fmt`."""

import io
import sys
from collections.abc import Iterator
from difflib import unified_diff
from pathlib import Path
from typing import Annotated

import typer

from pipec.api.format import Formatted, find_sources, format_file
from pipec.cli import options
from pipec.cli.console import EXIT_FAILED, command_console
from pipec.filesystem import Loader, invalid, read_bounded, write_file
from pipec.render.text import counted, harmless

app = typer.Typer()


@app.command()
def fmt(
    paths: Annotated[
        list[str] | None,
        typer.Argument(metavar="PATH...", help="Sources, folders, or - for standard input. By default `.`"),
    ] = None,
    check: Annotated[bool, typer.Option("--check", help="Write nothing, and fail if a file would change.")] = False,
    diff: Annotated[bool, typer.Option("--diff", help="As --check, and print the changes.")] = False,
    stdin_filename: options.StdinFilename = "<stdin>",
) -> None:
    """Rewrite sources in the one style. Comments and meaning are kept."""
    with command_console() as console:
        paths, writes = paths or ["."], not (check or diff)
        from_stdin = "-" in paths
        if from_stdin and len(paths) > 1:
            raise invalid("`-` cannot go with other paths")
        load = Loader({Path(stdin_filename): read_bounded(sys.stdin.buffer)} if from_stdin else {})
        files = [Path(stdin_filename)] if from_stdin else find_sources(map(Path, paths))
        results = [format_file(path, load) for path in files]
        for result in results:
            console.err.diagnostics(result.mistakes)
            if from_stdin and writes:
                console.out.document(b"" if result.mistakes else result.after)
            elif result.changed and diff:
                console.out.document("".join(_diff(result)))
            elif result.changed:
                if writes:
                    write_file(result.path, result.after)
                console.out.line(f"{'Formatted' if writes else 'Would format'} {harmless(str(result.path))}")
        changed, broken = sum(each.changed for each in results), sum(bool(each.mistakes) for each in results)
        if not from_stdin:
            summary = f"{counted(len(results), 'file')}: {changed} {'changed' if writes else 'would change'}"
            console.err.line(f"{summary}, {broken} left alone with errors." if broken else f"{summary}.")
        if broken or (changed and not writes):
            raise typer.Exit(EXIT_FAILED)


def _diff(result: Formatted) -> Iterator[str]:
    """The lines of a unified diff that `patch -p0` applies."""
    # `splitlines` would also split at form feeds and the like.
    before, after = (list(io.StringIO(data.decode(), newline="\n")) for data in (result.before, result.after))
    for line in unified_diff(before, after, str(result.path), str(result.path), "before", "after"):
        yield line if line.endswith("\n") else f"{line}\n\\ No newline at end of file\n"
