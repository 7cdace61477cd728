"""An earlier result, and how it is brought to a new step."""

import os
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from msgspec import Struct, json

from pipec_model.values.conform import paths_in, with_paths
from pipec_runtime.cache.key import Seen, Subject
from pipec_runtime.files.digests import Contents
from pipec_runtime.jobs.job import Succeeded


class Unusable(Exception):
    """No earlier result may stand in. Its text says why."""


class Result(Struct):
    """`folder` is the step's own, as the result's paths name it. Its files now lie in `kept_in`."""

    outcome: Succeeded
    seen: Seen
    folder: str
    kept_in: str


def files_in(subject: Subject, outcome: Succeeded, folder: str) -> list[str]:
    """Those that a result names, and their companions in the folders of runs. Raises `OSError`."""
    named = [
        path
        for values, types in ((outcome.fields, subject.field_paths), (outcome.sets, subject.set_paths))
        for name, type in types.items()
        for path in paths_in(values.get(name), type)
    ]
    runs = os.path.dirname(os.path.dirname(folder))
    return [*named, *companions(path for path in named if is_within(path, runs))]


def companions(paths: Iterable[str]) -> Iterator[str]:
    """The files beside these files whose names are the same up to the first dot, as tools name a file's index."""
    named = set(paths)
    stems = set(map(_stem, filter(os.path.isfile, named)))
    for folder in {folder for folder, _ in stems}:
        beside = (os.path.join(folder, name) for name in os.listdir(folder))
        yield from (path for path in beside if path not in named and _stem(path) in stems and os.path.isfile(path))


def restore(result: Result, subject: Subject, seen: Seen, contents: Contents, folder: str | None) -> Result:
    """The result as a step with the same key would give it now, with each file verified. Raises `Unusable`.

    Its own files are copied into `folder`, or with None stay where they are. A path that it only passed on from an
    input follows that input, and so do its companions.
    """
    own, store = folder or result.kept_in, str(contents.home)
    moves = {
        old[0]: new[0]
        for label, files in result.seen.files.items()
        for old, new in zip(files, seen.files[label], strict=True)
    }
    # Files in the store move with every run. Other moved inputs may have led the step to what lay around them.
    left = [old for old, new in moves.items() if old != new and not (is_within(old, store) and is_within(new, store))]
    texts = json.encode(_moved(subject, result.outcome, lambda _: ""))
    if json.encode(f"{store}/runs/")[1:-1] in texts:
        raise Unusable("its result names a path in an earlier run's folder, as text")
    if any(json.encode(place)[1:-1] in texts for place in set(map(os.path.dirname, left))):
        raise Unusable("its result names the place that an input has left, as text")
    homes = {_stem(old): os.path.dirname(new) for old, new in moves.items() if is_within(old, store)}
    for path in result.seen.made:
        if home := homes.get(_stem(path)):
            moves.setdefault(path, os.path.join(home, os.path.basename(path)))
    moves[result.folder] = own
    places, made = {}, {}
    # A folder sorts before the files in it, which are then copied with it.
    for path, digest in sorted(result.seen.made.items()):
        name, followed = os.path.basename(path), _follow(path, moves, store)
        if followed is None and left:
            raise Unusable(f"its result {name} may belong with {left[0]}, which is no longer the input")
        place = places[path] = followed or path
        try:
            if folder and is_within(path, result.folder) and not os.path.exists(place):
                contents.copy(result.kept_in + path.removeprefix(result.folder), place)
            made[place] = contents.digest(place)
        except OSError as error:
            raise Unusable(f"its result {name} cannot be used: {error.strerror or error}") from None
        if made[place] != digest:
            raise Unusable(f"its result {name} has changed since it was made")
    return Result(_moved(subject, result.outcome, places.__getitem__), Seen(seen.code, seen.files, made), own, own)


def is_within(path: str, folder: str) -> bool:
    return path == folder or path.startswith(folder + os.sep)


def _stem(path: str) -> tuple[str, str]:
    folder, name = os.path.split(path)
    return folder, name.partition(".")[0]


def _follow(path: str, moves: dict[str, str], store: str) -> str | None:
    """Where a path is now, or None if it lies neither in an input nor in the step's folder."""
    above = path
    while above not in moves:
        if above == store:
            raise Unusable(f"its result {os.path.basename(path)} belongs to another step of an earlier run")
        if above == os.path.dirname(above):
            return None
        above = os.path.dirname(above)
    return os.path.normpath(f"{moves[above]}/{path.removeprefix(above)}")


def _moved(subject: Subject, outcome: Succeeded, move: Callable[[str], Any]) -> Succeeded:
    fields, sets = (
        values | {name: with_paths(values[name], type, move) for name, type in types.items()}
        for values, types in ((outcome.fields, subject.field_paths), (outcome.sets, subject.set_paths))
    )
    return Succeeded(fields, sets)
