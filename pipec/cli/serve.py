"""`pipec serve`."""

import time
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated

import typer
from msgspec.structs import replace

from pipec.cli import options
from pipec.cli.console import command_console
from pipec.filesystem import invalid
from pipec.project import Project
from pipec.render.text import harmless_lines

app = typer.Typer()


@app.command()
def serve(
    paths: Annotated[
        list[Path], typer.Argument(metavar="PATH...", readable=False, help="Sources, graphs, or folders.")
    ],
    host: Annotated[str, typer.Option(metavar="ADDRESS", help="The address to listen on.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(metavar="N", min=0, max=65535, help="0 picks a free one.")] = 8470,
    public_host: Annotated[
        list[str] | None, typer.Option(metavar="NAME[:PORT]", help="A name that a proxy gives this server.")
    ] = None,
    profile: options.Profile = None,
) -> None:
    """Fire triggers, and serve the HTTP API and the web page."""
    with command_console() as console:
        if not all(map(find_spec, ("fastapi", "uvicorn", "watchfiles", "prometheus_client"))):
            raise invalid("serving needs FastAPI, uvicorn and more; run `pip install '.[serve]'` in pipec's clone")
        from pipec.api.service import Catalogue, Service
        from pipec.server import app as server
        from pipec.server.access import ServedProject
        from pipec.server.connections import Listener
        from pipec.server.hosting import access_to, page_address

        if not host:
            raise invalid("--host is empty; to listen on every address, give 0.0.0.0")
        names = [name.lower() for name in public_host or ()]
        if any("/" in name or not name for name in names):
            raise invalid("--public-host takes a name such as pipes.example.org or pipes.example.org:8443")
        access, catalogue = access_to(host, names), Catalogue(paths)

        # The profile is for new runs: one that a request resumes keeps its own settings.
        project = replace(Project.at(profile=profile), is_profile_named=False)
        if project.profile:
            # An unknown one would refuse every run.
            project.options()

        def log(line: str) -> None:
            console.err.lines(harmless_lines(f"{time.strftime('%Y-%m-%d %H:%M:%S')} {line}"))

        with Listener(host, port, log) as listener, Service(project, catalogue, log) as service:
            page = page_address(listener, access)
            server.serve(
                ServedProject(project, catalogue), service, access, listener, log, ready=lambda: console.out.line(page)
            )
