"""The options of every command that carries a run."""

from collections.abc import Callable
from functools import wraps
from inspect import Parameter, Signature, signature
from typing import Annotated, Any

import typer

from pipec_runtime.options import DEFAULT_ITERATIONS, Options

RunFlags = dict[str, Any]

_DEFAULTS = Options()


def _flags(
    jobs: Annotated[
        int | None, typer.Option("--jobs", "-j", metavar="N", help="The most steps that work at once.")
    ] = None,
    keep_going: Annotated[
        bool, typer.Option("--keep-going", help="After a failure, let independent branches go on.")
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


def with_run_flags(command: Callable[..., None]) -> Callable[..., None]:
    """Put the options in the place of the command's parameter `flags`, which gets them as keywords for `run_options`.

    Typer reads a command's options from its signature, and has no way to share a group of them.
    """
    shared = signature(_flags).parameters
    parameters = [
        each.replace(kind=Parameter.KEYWORD_ONLY)
        for own in signature(command).parameters.values()
        for each in (shared.values() if own.name == "flags" else [own])
    ]

    @wraps(command)
    def gathering(**given: Any) -> None:
        flags = {name: given.pop(name) for name in shared}
        command(flags=flags, **given)

    vars(gathering)["__signature__"] = Signature(parameters)
    gathering.__annotations__ = {each.name: each.annotation for each in parameters}
    return gathering


def given_flags(flags: RunFlags) -> RunFlags:
    """Those that were typed."""
    shared = signature(_flags).parameters
    return {name: value for name, value in flags.items() if value != shared[name].default}
