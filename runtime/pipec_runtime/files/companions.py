"""The files that go wherever a file goes: those that its type declares, and those that its name suggests."""

import os
import time
from bisect import bisect
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cache, cached_property
from itertools import takewhile
from typing import Any

from pipec_model.values.conform import typed_paths_in
from pipec_model.values.types import FileType, Type

_SETTLED_NANOSECONDS = 20_000_000


class Listing:
    """The names in a folder at one moment."""

    def __init__(self, folder: str) -> None:
        self.folder = folder
        self.names = frozenset(os.listdir(folder))

    def like(self, name: str) -> list[str]:
        """The paths of those that are the same as this name up to the first dot, itself included."""
        return self._by_stem.get(stem_of(name), [])

    def extending(self, name: str) -> list[str]:
        """The paths of those that go on from this name, less its last extension, with a sign such as `_`."""
        base, names = os.path.splitext(name)[0], self._sorted
        following = (names[index] for index in range(bisect(names, base), len(names)))
        longer = takewhile(lambda each: each.startswith(base), following)
        return [os.path.join(self.folder, each) for each in longer if not each[len(base)].isalnum()]

    @cached_property
    def _sorted(self) -> list[str]:
        return sorted(self.names)

    @cached_property
    def _by_stem(self) -> dict[str, list[str]]:
        found = defaultdict(list)
        for name in self._sorted:
            found[stem_of(name)].append(os.path.join(self.folder, name))
        return found


class Listings:
    """Lists a folder again only once it has changed, since each of a loop's passes may ask about the same one."""

    def __init__(self) -> None:
        self._known: dict[str, tuple[int, Listing]] = {}

    def of(self, folder: str) -> Listing:
        """Raises `OSError`."""
        now, changed = time.time_ns(), os.stat(folder).st_ctime_ns
        if (known := self._known.get(folder)) and known[0] == changed:
            return known[1]
        listing = Listing(folder)
        if abs(now - changed) > (_SETTLED_NANOSECONDS if changed % 10**9 else 2 * 10**9):
            self._known[folder] = changed, listing
        return listing


def with_declared(value: Any, type: Type) -> list[str]:
    """Each `File` and `Dir` in a conformed value, in order, and after it the companions that its type declares."""
    return [each for path, its_type in typed_paths_in(value, type) for each in (path, *declared(path, its_type))]


def declared(path: str, type: Type) -> list[str]:
    """The companions of one file. Each `^` before a suffix takes an extension off the file's name."""
    found = []
    for written in type.companions if isinstance(type, FileType) else ():
        base, suffix = path, written.lstrip("^")
        for _ in range(len(written) - len(suffix)):
            base = os.path.splitext(base)[0]
        found.append(base + suffix)
    return found


def beside(paths: Iterable[str]) -> Iterator[str]:
    """The other files whose names are those of these files up to the first dot, as tools name an index.

    Raises `OSError`.
    """
    named, listings = set(paths), {}
    for folder, stem in sorted({(folder, stem_of(name)) for folder, name in map(os.path.split, _files(named))}):
        if folder not in listings:
            listings[folder] = Listing(folder)
        yield from _files(path for path in listings[folder].like(stem) if path not in named)


def possible_companions(paths: Iterable[str]) -> list[str]:
    """For files whose types are not at hand: those `beside` them, and those that an ending like `_stats` would name.

    Raises `OSError`.
    """
    named, listing_of = set(paths), cache(Listing)
    longer = (path for folder, name in map(os.path.split, _files(named)) for path in listing_of(folder).extending(name))
    return sorted({*beside(named), *_files(set(longer) - named)})


def stem_of(name: str) -> str:
    return name.partition(".")[0]


def _files(paths: Iterable[str]) -> Iterator[str]:
    return filter(os.path.isfile, paths)
