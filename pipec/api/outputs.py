"""Copying the files among a run's outputs."""

import os
import shutil
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import quote

from pipec.api.inner_types import type_inside
from pipec.filesystem import refusing, replacing
from pipec.project import Project
from pipec_model.graph.nodes import Graph
from pipec_model.graph.type_names import GraphTypes
from pipec_model.values.types import DIR, FILE, JSON, Type, required
from pipec_runtime.records.run import Run

Parts = tuple[str, ...]


class Held(NamedTuple):
    """A file among the outputs. `trail` has the indices and keys that lead to it within its output's value."""

    trail: Parts
    name: Parts
    source: Path


def copy_outputs(project: Project, graph: Graph, run: Run, folder: Path) -> list[Path]:
    """Copy each `File` and `Dir` among the outputs into `folder`, and give the copies."""
    types, runs_folder = GraphTypes(graph.types), project.store().runs_folder
    by_port = {
        port: [
            Held(trail, _name(source, runs_folder), source)
            for trail, source in _files_in(value, types.resolve(graph.outputs[port].type))
        ]
        for port, value in (run.outputs or {}).items()
    }
    copies = {folder / place: source for place, source in places(by_port).items()}
    for target, source in copies.items():
        with refusing(f"copy {source}, an output of run {run.run_id}, to {target}"):
            _copy(source, target)
    return list(copies)


def places(by_port: Mapping[str, Sequence[Held]]) -> dict[Path, Path]:
    """Each copy's place, with its source: `name`, or where names collide `port/name` or `port/index/name`."""
    everything = [each for held in by_port.values() for each in held]
    colliding = _colliding(everything, depth=0)
    while True:
        # A port's folder takes a name too, which may push another port's file into a folder of its own.
        ports = (port for port, held in by_port.items() if any(each.source in colliding for each in held))
        taken = {_folder_name(port).casefold() for port in ports}
        if not (pushed := {each.source for each in everything if each.name[0].casefold() in taken} - colliding):
            break
        colliding |= pushed
    found = {}
    for port, held in by_port.items():
        # The fewest folders that keep the port's files apart, so that those of one record stay together.
        deepest = max((len(each.trail) for each in held), default=0)
        depth = next((depth for depth in range(deepest) if not _colliding(held, depth)), deepest)
        for trail, name, source in held:
            folders = (port, *trail[:depth]) if source in colliding else ()
            found[Path(*map(_folder_name, folders), *name)] = source
    return found


def _files_in(value: Any, type: Type, trail: Parts = ()) -> Iterator[tuple[Parts, Path]]:
    if isinstance(value, str) and required(type) in (FILE, DIR):
        yield trail, Path(value)
    elif isinstance(value, list | dict) and required(type) != JSON:
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _files_in(item, type_inside(type, str(key)), (*trail, str(key)))


def _name(source: Path, runs_folder: Path) -> Parts:
    """A step's file keeps its path below the step's folder, `runs/RUN/JOB`. Any other keeps its name."""
    match os.path.relpath(source, runs_folder).split(os.sep):
        case [run, job, *below] if below and job.isdigit() and run != os.pardir:
            return tuple(below)
    return (source.name,)


def _colliding(held: Sequence[Held], depth: int) -> set[Path]:
    """The sources whose copies would land on or inside another's, below that many folders of their trails."""
    # Names that differ only in case collide on some file systems.
    wanted = [((*trail[:depth], *map(str.casefold, name)), source) for trail, name, source in held]
    claims = defaultdict(set)
    for place, source in wanted:
        claims[place].add(source)
    return {
        source
        for place, source in wanted
        for length, holder in zip(range(len(place), 0, -1), (source, *source.parents), strict=False)
        if not claims[place[:length]] <= {holder}
    }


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
