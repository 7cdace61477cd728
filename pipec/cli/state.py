"""`pipec state`."""

from typing import Annotated

import typer

from pipec.api.state import list_state, reset_state, set_from_texts
from pipec.cli import options
from pipec.cli.console import command_console
from pipec.project import Project
from pipec.render.state import variable_lines
from pipec.render.text import harmless, value_text
from pipec_grammar.diagnostic import listed

state = typer.Typer(no_args_is_help=True, help="Read and change persistent variables.")
app = typer.Typer()
app.add_typer(state, name="state")

OneOrAll = Annotated[str | None, typer.Argument(metavar="NAME", help="Only this variable.")]


@state.command("list")
def list_variables(file: options.File, name: OneOrAll = None, as_json: options.Json = False) -> None:
    """List a file's persistent variables. Stored values that it no longer declares are listed too."""
    with command_console(as_json) as console:
        found = list_state(Project.at(), file, name)
        lines = variable_lines(found, console.out.paint) if found else ()
        console.show({"variables": found}, lines, otherwise="No persistent variables.")


# Without this setting, a negative number would be taken for an option.
@state.command("set", context_settings={"ignore_unknown_options": True})
def set_variable(
    file: options.File,
    name: Annotated[str, typer.Argument(metavar="NAME", help="The variable.")],
    values: Annotated[list[str], typer.Argument(metavar="VALUE...", help="Read by its type. Give several for a list.")],
    as_json: options.Json = False,
) -> None:
    """Store a value for the runs to come."""
    with command_console(as_json) as console:
        variable = set_from_texts(Project.at(), file, name, values, console.err.warning)
        if as_json:
            console.out.json(variable)
        else:
            console.err.line(f"Set {harmless(name)} = {value_text(variable.value)}")


@state.command()
def reset(file: options.File, name: OneOrAll = None, as_json: options.Json = False) -> None:
    """Forget stored values. The next run starts from the initial ones."""
    with command_console(as_json) as console:
        forgotten = reset_state(Project.at(), file, name)
        if as_json:
            console.out.json({"reset": forgotten})
        else:
            console.err.line(harmless(f"Reset {listed(forgotten)}.") if forgotten else "Nothing was stored.")
