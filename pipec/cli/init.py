"""`pipec init`."""

import os
import shlex
from pathlib import Path
from typing import Annotated

import typer

from pipec.cli.console import command_console
from pipec.filesystem import invalid, refusing, write_file
from pipec.render.text import harmless

app = typer.Typer()

STARTER = """\
/// Counts the letters of a name, in bash. `isolated` gives a tool an empty folder of its own to work in.
task Count(name: Text) -> Int {
    shell 'echo "${#name}"'
    isolated
}

/// Puts the answer into words.
task Greet(name: Text, letters: Int) -> Text { template "Hello, {{ name }}! Your name has {{ letters }} letters." }

/// Greets someone. Try it with `-i name=Ada`.
pipeline Main(name: Text = "world") -> Text {
    use input -> Count
    use input -> Greet.name
    use Count -> Greet.letters
    use Greet -> output
}

test "greets by name" {
    run Main with name = "Ada"
    expect output == "Hello, Ada! Your name has 3 letters."
}
"""


@app.command()
def init(
    folder: Annotated[
        Path, typer.Argument(metavar="DIR", readable=False, help="Where to write it. It is made if need be.")
    ] = Path(),
) -> None:
    """Write a first main.pipe, with a test."""
    with command_console() as console:
        path = folder / "main.pipe"
        if os.path.lexists(path):
            raise invalid(f"{path} exists already, and is left as it is; name another folder")
        with refusing(f"make the folder {folder}"):
            folder.mkdir(parents=True, exist_ok=True)
        write_file(path, STARTER.encode())
        quoted = shlex.quote(f"./{path}" if str(path).startswith("-") else str(path))
        console.out.lines(map(harmless, [f"Wrote {path}. Next:", f"  pipec run {quoted}", f"  pipec test {quoted}"]))
