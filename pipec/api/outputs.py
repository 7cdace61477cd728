"""Which files among a run's outputs are published, and under which names."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import quote

from pipec.filesystem import invalid, refusing
from pipec.project import Project
from pipec_model.graph.nodes import Graph
from pipec_model.graph.type_names import GraphTypes
from pipec_model.values.types import JSON, Type, is_path, required
from pipec_runtime.files.companions import declared
from pipec_runtime.files.publishing import CannotPublish, Published, publish
from pipec_runtime.files.work import WorkFolders
from pipec_runtime.inputs.values import type_inside
from pipec_runtime.records.run import Run
from pipec_runtime.store import runs

Parts = tuple[str, ...]


class OutputFile(NamedTuple):
    """A file among the outputs. `trail` has the indices and keys that lead to it within its output's value."""

    trail: Parts
    name: Parts
    source: Path
    companions: tuple[Path, ...] = ()


class Copied(NamedTuple):
    outputs: int
    published: Published


def copy_outputs(project: Project, graph: Graph, run: Run, folder: Path, prune: bool = False) -> Copied:
    """Copy each `File` and `Dir` among the outputs of a completed run into `folder`."""
    if run.outputs is None:
        return Copied(0, Published())
    with project.store() as store:
        work, stored = store.work_folders(), runs.find_run(store, run.run_id)
        is_partial = runs.values_of(store, stored).origin.selected is not None
        publisher = f"{store.file_key(Path(stored.file)) if stored.file else ''}:{graph.name}"
    check_pruning(prune, folder, is_partial)
    types = GraphTypes(graph.types)
    by_port = {
        port: [
            OutputFile(trail, _name(source, work), source, tuple(map(Path, declared(str(source), type))))
            for trail, source, type in _files_in(value, types.resolve(graph.outputs[port].type))
        ]
        for port, value in run.outputs.items()
    }
    sources = {str(place): str(source) for place, source in places(by_port).items()}
    try:
        with refusing(f"copy the outputs of run {run.run_id} to {folder}"):
            published = publish(sources, str(folder), publisher, work, prune)
    except CannotPublish as failure:
        raise invalid(f"cannot copy {failure.source}, an output of run {run.run_id}, to {failure}") from None
    if is_partial:
        published.stale = []
    return Copied(len(sources), published)


def check_pruning(prune: bool, folder: object, is_partial: bool = False) -> None:
    if prune and folder is None:
        raise invalid("`--prune` goes with `--output-dir`")
    if prune and is_partial:
        raise invalid("`--prune` cannot go with `--until` or `--only`, since a partial run lacks some of the outputs")


def places(by_port: Mapping[str, Sequence[OutputFile]]) -> dict[Path, Path]:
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
    found: dict[Path, Path] = {}
    for port, held in by_port.items():
        # The fewest folders that keep the port's files apart, so that those of one record stay together.
        deepest = max((len(each.trail) for each in held), default=0)
        depth = next((depth for depth in range(deepest) if not _colliding(held, depth)), deepest)
        for trail, name, source, companions in held:
            folders = (port, *trail[:depth]) if source in colliding else ()
            place = Path(*map(_folder_name, folders), *name)
            found |= {place.with_name(each.name): each for each in companions} | {place: source}
    return found


def _files_in(value: Any, type: Type, trail: Parts = ()) -> Iterator[tuple[Parts, Path, Type]]:
    if isinstance(value, str) and is_path(type):
        yield trail, Path(value), required(type)
    elif isinstance(value, list | dict) and required(type) != JSON:
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _files_in(item, type_inside(type, str(key)), (*trail, str(key)))


def _name(source: Path, work: WorkFolders) -> Parts:
    """A step's file keeps its path below the step's folder. Any other keeps its name."""
    folder = work.step_folder_of(str(source))
    return (source.relative_to(folder).parts if folder else ()) or (source.name,)


def _colliding(held: Sequence[OutputFile], depth: int) -> set[Path]:
    """The sources whose copies would land on or inside another's, below that many folders of their trails."""
    # Names that differ only in case collide on some file systems.
    wanted = [
        ((*trail[:depth], *map(str.casefold, (*name[:-1], path.name))), path, source)
        for trail, name, source, companions in held
        for path in (source, *companions)
    ]
    claims = defaultdict(set)
    for place, path, _ in wanted:
        claims[place].add(path)
    return {
        source
        for place, path, source in wanted
        for length, holder in zip(range(len(place), 0, -1), chain([path], path.parents), strict=False)
        if not claims[place[:length]] <= {holder}
    }


def _folder_name(key: str) -> str:
    # A map's key, or an output of a hand-written graph, may be anything, such as `../x`.
    return key if key.isidentifier() else quote(key, safe="").replace(".", "%2E") or "%"
