"""Copying the files among a run's outputs."""

import os
import shutil
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from urllib.parse import quote

from pipec.project import refusing, replacing
from pipec_model.graph.nodes import Graph
from pipec_model.graph.typing import GraphTypes
from pipec_model.values.conform import paths_in
from pipec_runtime.record import Run


def copy_outputs(graph: Graph, run: Run, folder: Path) -> list[Path]:
    """Copy each `File` and `Dir` among the outputs into `folder`, and give the copies."""
    types = GraphTypes(graph.types)
    by_port = {
        port: [Path(path) for path in paths_in(value, types.resolve(graph.outputs[port].type))]
        for port, value in (run.outputs or {}).items()
    }
    copies = {folder / place: source for place, source in places(by_port).items()}
    for target, source in copies.items():
        with refusing(f"copy {source}, an output of run {run.run_id}, to {target}"):
            _copy(source, target)
    return list(copies)


def places(by_port: Mapping[str, Sequence[Path]]) -> dict[Path, Path]:
    """Each copy's place, with its source: `name`, or where names collide `port/name` or `port/index/name`."""
    # Names that differ only in case collide on some file systems.
    uses = Counter(path.name.casefold() for path in {path for paths in by_port.values() for path in paths})
    colliding = {name for name, count in uses.items() if count > 1}
    # A port's folder takes a name too, which may push another port's file into a folder of its own.
    while taken := {
        _port_folder(port).casefold()
        for port, paths in by_port.items()
        if any(path.name.casefold() in colliding for path in paths)
    }.difference(colliding):
        colliding |= taken
    found = {}
    for port, paths in by_port.items():
        for index, path in enumerate(paths):
            own_folder = Path(_port_folder(port), str(index) if len(paths) > 1 else "")
            found[own_folder / path.name if path.name.casefold() in colliding else Path(path.name)] = path
    return found


def _port_folder(port: str) -> str:
    # A hand-written graph may call an output anything, such as `../x`.
    return port if port.isidentifier() else quote(port, safe="").replace(".", "%2E")


def _copy(source: Path, target: Path) -> None:
    if target.resolve() == source.resolve():
        return
    if not source.is_dir():
        _copy_file(source, target)
    elif target.resolve().is_relative_to(source.resolve()):
        raise OSError("a folder cannot be copied into itself")
    else:
        shutil.copytree(source, target, copy_function=_copy_file, dirs_exist_ok=True)


def _copy_file(source: str | os.PathLike[str], target: str | os.PathLike[str]) -> None:
    with replacing(Path(target)) as draft:
        shutil.copyfile(source, draft)
        if draft.is_file():
            shutil.copymode(source, draft)
