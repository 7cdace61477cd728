"""`pipec edit`."""

from contextlib import closing
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated

import typer

from pipec.cli.console import command_console
from pipec.filesystem import invalid, is_graph_file

app = typer.Typer()

_LOOPBACK = "127.0.0.1"


@app.command()
def edit(
    file: Annotated[Path, typer.Argument(metavar="FILE", readable=False, help="A source.")],
    port: Annotated[int, typer.Option(metavar="N", min=0, max=65535, help="By default, a free one.")] = 0,
) -> None:
    """Edit a source's pipelines on a canvas, in a browser."""
    with command_console() as console:
        if not all(map(find_spec, ("fastapi", "uvicorn"))):
            raise invalid("the editor needs FastAPI and uvicorn; run `pip install '.[serve]'` in pipec's clone")
        if is_graph_file(file):
            raise invalid(f"{file} is a graph, and the editor changes only sources; open the `.pipe` file instead")
        if not file.is_file():
            advice = "give one `.pipe` file" if file.exists() else "to start a new one, create it empty first"
            raise invalid(f"{file} is no file; {advice}")
        from pipec.editor.app import application
        from pipec.editor.routes import Editor
        from pipec.server.connections import Listener
        from pipec.server.hosting import access_to, host, page_address

        access = access_to(_LOOPBACK, [])
        with Listener(_LOOPBACK, port, console.err.warning) as listener, closing(Editor(file)) as editor:

            def ready() -> None:
                console.out.line(page_address(listener, access))
                console.err.line(
                    "Open that address in a browser. Each change is saved at once. Ctrl-C stops the editor."
                )

            host(application(editor), access, listener, ready)
