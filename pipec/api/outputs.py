"""Copying the files among a run's outputs."""

import os
import shutil
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any
from urllib.parse import quote

from pipec.api.inner_types import type_inside
from pipec.project import refusing, replacing
from pipec_model.graph.nodes import Graph
from pipec_model.graph.typing import GraphTypes
from pipec_model.values.types import DIR, FILE, JSON, Type, required
from pipec_runtime.record import Run

# The indices and keys that lead to a file within an output's value, and the file.
Held = tuple[tuple[str, ...], Path]


def copy_outputs(graph: Graph, run: Run, folder: Path) -> list[Path]:
    """Copy each `File` and `Dir` among the outputs into `folder`, and give the copies."""
    types = GraphTypes(graph.types)
    by_port = {
        port: list(_held(value, types.resolve(graph.outputs[port].type))) for port, value in (run.outputs or {}).items()
    }
    copies = {folder / place: source for place, source in places(by_port).items()}
    for target, source in copies.items():
        with refusing(f"copy {source}, an output of run {run.run_id}, to {target}"):
            _copy(source, target)
    return list(copies)


def places(by_port: Mapping[str, Sequence[Held]]) -> dict[Path, Path]:
    """Each copy's place, with its source: `name`, or where names collide `port/name` or `port/index/name`."""
    # Names that differ only in case collide on some file systems.
    uses = Counter(path.name.casefold() for path in {path for held in by_port.values() for _, path in held})
    colliding = {name for name, count in uses.items() if count > 1}
    # A port's folder takes a name too, which may push another port's file into a folder of its own.
    while taken := {
        _folder_name(port).casefold()
        for port, held in by_port.items()
        if any(path.name.casefold() in colliding for _, path in held)
    }.difference(colliding):
        colliding |= taken
    found = {}
    for port, held in by_port.items():
        depth = _depth_that_parts(held)
        for trail, path in held:
            folders = (port, *trail[:depth]) if path.name.casefold() in colliding else ()
            found[Path(*map(_folder_name, folders), path.name)] = path
    return found


def _held(value: Any, type: Type, trail: tuple[str, ...] = ()) -> Iterator[Held]:
    if isinstance(value, str) and required(type) in (FILE, DIR):
        yield trail, Path(value)
    elif isinstance(value, list | dict) and required(type) != JSON:
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _held(item, type_inside(type, str(key)), (*trail, str(key)))


def _depth_that_parts(held: Sequence[Held]) -> int:
    """The fewest folders that keep a port's files apart, so that those of one record stay together."""
    deepest = max((len(trail) for trail, _ in held), default=0)
    for depth in range(deepest):
        if len({(trail[:depth], path.name.casefold()) for trail, path in held}) == len(held):
            return depth
    return deepest


def _folder_name(key: str) -> str:
    # A map's key, or an output of a hand-written graph, may be anything, such as `../x`.
    return key if key.isidentifier() else quote(key, safe="").replace(".", "%2E") or "%"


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
