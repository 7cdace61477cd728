"""An earlier result, and how it is brought to a new step."""

import os
from collections.abc import Callable
from typing import Any

from msgspec import Struct, json

from pipec_model.values.conform import with_paths
from pipec_runtime.cache.key import Digests, NodeKeys
from pipec_runtime.files.clearing import clear
from pipec_runtime.files.companions import beside, with_declared
from pipec_runtime.files.identity import Identities, TooMuch, released_digest
from pipec_runtime.files.sharing import bring
from pipec_runtime.files.work import RUNS, SHARED, WorkFolders, is_within
from pipec_runtime.jobs.job import Succeeded


class Unusable(Exception):
    """No earlier result may stand in. Its text says why."""


class Result(Struct):
    """`folder` is the step's own, as the result's paths name it. Its files now lie in `kept_in`.

    The result of a `temp` step can stand in without them, and then `lacks_files`.
    """

    outcome: Succeeded
    digests: Digests
    folder: str
    kept_in: str
    lacks_files: bool = False

    @property
    def own_files(self) -> list[str]:
        return [path for path in self.digests.made if is_within(path, self.folder)]


def files_in(keys: NodeKeys, outcome: Succeeded, folder: str) -> list[str]:
    """Those that a result names, with their declared companions, and all companions of the step's own.

    Raises `OSError`.
    """
    named = [
        path
        for values, types in ((outcome.fields, keys.field_paths), (outcome.sets, keys.set_paths))
        for name, type in types.items()
        for path in with_declared(values.get(name), type)
    ]
    return [*named, *beside(path for path in named if is_within(path, folder))]


def restore(result: Result, keys: NodeKeys, digests: Digests, identities: Identities, folder: str | None) -> Result:
    """The result as a step with the same key would give it now, with each file verified. Raises `Unusable`.

    Its own files are shared into `folder`, or with None stay where they are. A path that it only passed on from an
    input follows that input.
    """
    own = folder or result.kept_in
    places = _new_places(result, keys, digests, identities.work, own)
    made, sizes = result.digests.made, result.digests.sizes
    mine = result.own_files
    for path in sorted(made.keys() - set(mine)):
        if identities.lacks(places[path]):
            # The step's key shows that the deleted folder held the same as before.
            identities.note_absent(places[path], made[path], sizes.get(path, 0))
        else:
            _verify(places[path], made[path], identities)
    lacks_files = False
    try:
        _bring_own(result, result.kept_in, places, identities, folder)
    except Unusable:
        if not keys.node.temp or not sizes.keys() >= set(mine):
            raise
        lacks_files = not _bring_from_first_run(result, places, identities, folder)
    for path in mine if lacks_files else ():
        identities.note_absent(places[path], made[path], sizes[path])
    now = Digests(
        digests.code,
        digests.files,
        {places[path]: digest for path, digest in made.items()},
        {places[path]: size for path, size in sizes.items()},
    )
    return Result(_moved(keys, result.outcome, places.__getitem__), now, own, own, lacks_files)


def _new_places(result: Result, keys: NodeKeys, digests: Digests, work: WorkFolders, own: str) -> dict[str, str]:
    moves = {
        old[0]: new[0]
        for label, files in result.digests.files.items()
        for old, new in zip(files, digests.files[label], strict=True)
    }
    # Files in the store move with every run. Other moved inputs may have led the step to what lay around them.
    left = [old for old, new in moves.items() if old != new and not (work.holding(old) and work.holding(new))]
    _refuse_stale_texts(json.encode(_moved(keys, result.outcome, lambda _: "")), left, work)
    if others := [path for path in result.digests.made if not is_within(path, result.folder)]:
        # What lies beside a step's file goes where that file goes.
        homes = {_stem(old): os.path.dirname(new) for old, new in moves.items() if work.holding(old)}
        for path in others:
            if home := homes.get(_stem(path)):
                moves.setdefault(path, os.path.join(home, os.path.basename(path)))
    moves[result.folder] = own
    places = {}
    for path in result.digests.made:
        followed = _follow(path, moves, work)
        if followed is None and left:
            name = os.path.basename(path)
            raise Unusable(f"its result {name} may belong with {left[0]}, which is no longer the input")
        places[path] = followed or path
    return places


def _refuse_stale_texts(texts: bytes, left: list[str], work: WorkFolders) -> None:
    """`texts` is a result's JSON without its files, and `left` are the inputs that have moved."""
    if b"/" not in texts:
        return
    if any(json.encode(f"{folder}/{part}/")[1:-1] in texts for folder in work.all for part in (RUNS, SHARED)):
        raise Unusable("its result names a path in an earlier run's folder, as text")
    if any(json.encode(place)[1:-1] in texts for place in set(map(os.path.dirname, left))):
        raise Unusable("its result names the place that an input has left, as text")


def _bring_own(result: Result, source: str, places: dict[str, str], identities: Identities, folder: str | None) -> None:
    mine = result.own_files
    try:
        if folder and mine:
            try:
                bring([source + path.removeprefix(result.folder) for path in mine], source, folder, identities)
            except OSError as error:
                raise _unusable(error.filename or source, error) from None
        for path in mine:
            place = places[path] if folder else source + path.removeprefix(result.folder)
            _verify(place, result.digests.made[path], identities)
    except (Unusable, TooMuch):
        if folder:
            clear(folder, identities.work)
        raise


def _bring_from_first_run(result: Result, places: dict[str, str], identities: Identities, folder: str | None) -> bool:
    """The cache keeps no `temp` file, but the run that made one does if it failed, or if that was an output."""
    if not folder or result.folder == result.kept_in or not os.path.isdir(result.folder):
        return False
    try:
        _bring_own(result, result.folder, places, identities, folder)
    except Unusable:
        return False
    return True


def _verify(path: str, digest: str, identities: Identities) -> None:
    try:
        found = identities.of(path)
        is_same = found.digest == digest or (found.has_links and released_digest(path, identities) == digest)
    except OSError as error:
        raise _unusable(path, error) from None
    if not is_same:
        raise Unusable(f"its result {os.path.basename(path)} has changed since it was made")


def _unusable(path: str, error: OSError) -> Unusable:
    return Unusable(f"its result {os.path.basename(path)} cannot be used: {error.strerror or error}")


def _stem(path: str) -> tuple[str, str]:
    folder, name = os.path.split(path)
    return folder, name.partition(".")[0]


def _follow(path: str, moves: dict[str, str], work: WorkFolders) -> str | None:
    """Where a path is now, or None if it lies neither in an input nor in the step's folder."""
    above = path
    while above not in moves:
        if above in work.all:
            raise Unusable(f"its result {os.path.basename(path)} belongs to another step of an earlier run")
        if above == (above := os.path.dirname(above)):
            return None
    return os.path.normpath(f"{moves[above]}/{path.removeprefix(above)}")


def _moved(keys: NodeKeys, outcome: Succeeded, move: Callable[[str], Any]) -> Succeeded:
    fields, sets = (
        values | {name: with_paths(values[name], type, move) for name, type in types.items()}
        for values, types in ((outcome.fields, keys.field_paths), (outcome.sets, keys.set_paths))
    )
    return Succeeded(fields, sets)
