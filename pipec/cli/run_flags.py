"""The options of every command that works on a run."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from inspect import Parameter, signature
from pathlib import Path
from typing import Annotated, Any

import typer

from pipec.cli.options import output_option
from pipec.settings import FLAGS, flag_of
from pipec.signatures import with_parameters
from pipec_runtime.options import Options, Setting

RunFlags = dict[str, Any]

_DEFAULTS = Options()


@dataclass(frozen=True)
class OutputFlags:
    """Where a run's result, files and progress go."""

    output: Annotated[
        Path | None, output_option("Write the result here, only if the run completes.", dir_okay=False)
    ] = None
    output_dir: Annotated[
        Path | None,
        typer.Option(metavar="DIR", readable=False, file_okay=False, help="Copy the files among the outputs here."),
    ] = None
    prune: Annotated[
        bool, typer.Option("--prune", help="With --output-dir: remove the copies that are no longer outputs.")
    ] = False
    quiet: Annotated[
        bool, typer.Option("--quiet", "-q", help="Show no progress, and no summary of a run that completes.")
    ] = False


def _parameter(name: str, setting: Setting) -> Parameter:
    help = setting.help.format(default=getattr(_DEFAULTS, name))
    option = typer.Option(flag_of(name), *filter(None, [setting.short]), metavar=setting.kind.metavar, help=help)
    written, default = (bool, False) if setting.kind.written is bool else (setting.kind.written | None, None)
    return Parameter(name, Parameter.KEYWORD_ONLY, annotation=Annotated[written, option], default=default)


_GROUPS: dict[str, Mapping[str, Parameter]] = {
    "flags": {name: _parameter(name, setting) for name, setting in FLAGS.items()},
    "output_flags": signature(OutputFlags).parameters,
}


def with_run_flags(command: Callable[..., None]) -> Callable[..., None]:
    """Put options in the place of the parameters `flags`, which gets those that were typed, and `output_flags`."""
    own = signature(command).parameters
    groups = {name: group for name, group in _GROUPS.items() if name in own}

    def gathering(**given: Any) -> None:
        for group, shared in groups.items():
            given[group] = {name: value for name in shared if (value := given.pop(name)) != shared[name].default}
        command(**given | ({"output_flags": OutputFlags(**given["output_flags"])} if "output_flags" in groups else {}))

    parameters = [each for name in own for each in groups.get(name, {name: own[name]}).values()]
    return with_parameters(gathering, command, parameters)
