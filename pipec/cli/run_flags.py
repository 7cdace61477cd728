"""The options of every command that carries a run."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import wraps
from inspect import Parameter, Signature, signature
from pathlib import Path
from typing import Annotated, Any

import typer

from pipec.cli.options import output_option
from pipec_runtime.options import DEFAULT_ITERATIONS, Options

RunFlags = dict[str, Any]

_DEFAULTS = Options()


@dataclass(frozen=True)
class Outlet:
    """Where a run's result, files and progress go."""

    output: Annotated[
        Path | None, output_option("Write the result here, only if the run completes.", dir_okay=False)
    ] = None
    output_dir: Annotated[
        Path | None,
        typer.Option(metavar="DIR", readable=False, file_okay=False, help="Copy the files among the outputs here."),
    ] = None
    quiet: Annotated[
        bool, typer.Option("--quiet", "-q", help="Show no progress, and no summary of a run that completes.")
    ] = False


def _flags(
    jobs: Annotated[
        int | None,
        typer.Option(
            "--jobs",
            "-j",
            metavar="N",
            help="The most steps that work at once (the CPUs, or the largest `concurrency`).",
        ),
    ] = None,
    keep_going: Annotated[
        bool, typer.Option("--keep-going", "-k", help="After a failure, let independent branches go on.")
    ] = False,
    no_cache: Annotated[
        bool, typer.Option("--no-cache", help="Take nothing from the cache. New results still go into it.")
    ] = False,
    max_items: Annotated[
        int | None, typer.Option(metavar="N", help=f"The longest list for a loop ({_DEFAULTS.max_items:,}).")
    ] = None,
    max_iterations: Annotated[
        int | None,
        typer.Option(metavar="N", help=f"The most passes of a `while` (its `limit`, or {DEFAULT_ITERATIONS})."),
    ] = None,
    max_nodes: Annotated[
        int | None, typer.Option(metavar="N", help=f"The most steps in the run ({_DEFAULTS.max_nodes:,}).")
    ] = None,
    budget: Annotated[
        str | None, typer.Option(metavar="DURATION", help="The most time that the run may work, such as 30m.")
    ] = None,
    sync: Annotated[
        str | None, typer.Option(metavar="normal|full", help="With full, finished steps survive a loss of power.")
    ] = None,
    executor: Annotated[
        str | None, typer.Option(metavar="threads|processes|dask", help="Where steps run (threads).")
    ] = None,
    scheduler: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="The Dask cluster to run on. It implies --executor dask.")
    ] = None,
) -> None:
    """Only its parameters are used."""


_GROUPS = {"flags": signature(_flags), "outlet": signature(Outlet)}


def with_run_flags(command: Callable[..., None]) -> Callable[..., None]:
    """Put options in the place of the command's parameters `flags`, which gets those that were typed, and `outlet`.

    Typer reads a command's options from its signature, and has no way to share a group of them.
    """
    own = signature(command).parameters
    groups = {name: group.parameters for name, group in _GROUPS.items() if name in own}
    parameters = [
        each.replace(kind=Parameter.KEYWORD_ONLY)
        for name in own
        for each in groups.get(name, {name: own[name]}).values()
    ]

    @wraps(command)
    def gathering(**given: Any) -> None:
        for group, shared in groups.items():
            given[group] = {name: value for name in shared if (value := given.pop(name)) != shared[name].default}
        command(**given | {"outlet": Outlet(**given["outlet"])})

    vars(gathering)["__signature__"] = Signature(parameters)
    gathering.__annotations__ = {each.name: each.annotation for each in parameters}
    return gathering
