"""`pipec env`."""

import typer

from pipec.api.environments import build_environments, clear_environments, list_environments
from pipec.cli import options
from pipec.cli.console import command_console
from pipec.project import Project
from pipec.render.environments import environment_lines
from pipec.render.text import counted, harmless
from pipec_runtime.environments.recipes import Recipe

env = typer.Typer(no_args_is_help=True, help="Build, list and clear the environments that tasks name with `env`.")
app = typer.Typer()
app.add_typer(env, name="env")


@env.command()
def build(file: options.File, profile: options.Profile = None, as_json: options.Json = False) -> None:
    """Build the environments of a file's tasks now, so that a run need not."""
    with command_console(as_json) as console:

        def building(recipe: Recipe) -> None:
            console.err.line(harmless(f"Building the {recipe.kind} environment `{recipe.source}`."))

        built = build_environments(Project.at(profile=profile), file, building)
        console.show(
            {"environments": built}, environment_lines(built, console.out.paint), otherwise="Nothing to build."
        )


@env.command("list")
def list_built(profile: options.Profile = None, as_json: options.Json = False) -> None:
    """List the environments that are built. With --json, each has the versions of its packages."""
    with command_console(as_json) as console:
        built = list_environments(Project.at(profile=profile))
        console.show({"environments": built}, environment_lines(built, console.out.paint), otherwise="None is built.")


@env.command()
def clear(profile: options.Profile = None, as_json: options.Json = False) -> None:
    """Remove the environments that no run is using. They are built again when they are needed."""
    with command_console(as_json) as console:
        cleared = clear_environments(Project.at(profile=profile))
        if as_json:
            console.out.json(cleared)
        else:
            left = f" Left {counted(len(cleared.in_use), 'environment')} in use." if cleared.in_use else ""
            console.err.line(f"Cleared {counted(len(cleared.removed), 'environment')}.{left}")
