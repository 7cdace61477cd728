"""Puts a command inside its job's environment."""

import json
import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from msgspec.structs import replace

from pipec_runtime.environments.containers import DETACHING_ENGINES, Container, engine_words
from pipec_runtime.files.staging import STAGED
from pipec_runtime.jobs.command import Command
from pipec_runtime.jobs.job import Job, Software, StepError

# The host's own Python packages would hide the environment's.
_NO_HOST_PYTHON = {"PYTHONPATH": None, "PYTHONHOME": None, "PYTHONNOUSERSITE": "1"}
# Packages' activation scripts are not written for `set -eu`, and what they print is no part of a result.
_ACTIVATE_CONDA = (
    'export PATH="$CONDA_PREFIX/bin:$PATH"; set +eu; for pipec_file in "$CONDA_PREFIX"/etc/conda/activate.d/*.sh; '
    'do [[ -e $pipec_file ]] && . "$pipec_file" >&2 </dev/null; done; set -eu'
)


def inside(software: Software, job: Job, command: Command) -> Command:
    if os.path.isabs(software.path) and not os.path.exists(software.path):
        raise StepError("env_failed", f"its environment {software.path} is gone, or this machine does not see it")
    if software.kind == "pip":
        exports = _NO_HOST_PYTHON | {"VIRTUAL_ENV": software.path}
        return replace(command, exports=command.exports | exports, setup='export PATH="$VIRTUAL_ENV/bin:$PATH"')
    if software.kind == "conda":
        exports = _NO_HOST_PYTHON | {"CONDA_PREFIX": software.path} | _conda_variables(software.path)
        return replace(command, exports=command.exports | exports, setup=_ACTIVATE_CONDA)
    staged = job.folder + STAGED
    writable = [folder for folder in (job.folder, staged) if os.path.isdir(folder)]
    shown = [path for each in (*command.inputs, *_links_in(staged)) for path in _route_to(each)]
    container = Container(
        image=software.path,
        cwd=command.cwd,
        writable=writable,
        read_only=[job.backend_folder, *(path for path in shown if not path.startswith(f"{staged}/"))],
        variables=[*job.task.node.secrets, *(["CUDA_VISIBLE_DEVICES"] if job.needs.gpus else [])],
        has_gpus=job.needs.gpus > 0,
    )
    words = engine_words(software.kind, container)
    return replace(command, wrapper=tuple(words), detaches=software.kind in DETACHING_ENGINES)


def _conda_variables(prefix: str) -> dict[str, str]:
    """Those that packages set, and then those of the file's `variables`."""
    variables: dict[str, str] = {}
    for path in sorted(Path(prefix, "etc/conda/env_vars.d").glob("*")):
        variables |= json.loads(path.read_bytes())
    with suppress(FileNotFoundError):
        variables |= json.loads(Path(prefix, "conda-meta/state").read_bytes()).get("env_vars", {})
    return {name: str(value) for name, value in variables.items() if name.isidentifier()}


def _links_in(folder: str) -> Iterator[str]:
    for parent, folders, names in os.walk(folder):
        yield from filter(os.path.islink, (f"{parent}/{name}" for name in (*folders, *names)))


def _route_to(path: str) -> list[str]:
    """The path and, for a link, where it points and where that ends, since any of these may be opened."""
    if not os.path.exists(path):
        return []
    if not os.path.islink(path):
        return [path]
    return [path, os.path.normpath(os.path.join(os.path.dirname(path), os.readlink(path))), os.path.realpath(path)]
