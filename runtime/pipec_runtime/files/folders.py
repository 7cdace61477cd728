"""Measuring and removing what steps left on disk. Nothing here follows a symbolic link."""

import os
import stat
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path


def size_of(root: Path) -> int:
    """The bytes of a file, or of those below a folder, which a live run may be changing."""
    return sum(facts.st_size for _, facts in files_below(root))


def files_below(root: Path) -> Iterator[tuple[Path, os.stat_result]]:
    pending = [root]
    while pending:
        path = pending.pop()
        with suppress(OSError):
            facts = path.lstat()
            if stat.S_ISDIR(facts.st_mode):
                pending += sorted(path.iterdir(), reverse=True)
            else:
                yield path, facts


def remove_all_but(root: Path, spared: Iterable[Path]) -> int:
    """Remove as much of a folder as the system allows, apart from the `spared` paths. Gives the bytes removed."""
    staying, removed = set(spared), 0
    ways = {parent for path in staying for parent in path.parents}
    pending, folders = [root], []
    while pending:
        path = pending.pop()
        if path in staying:
            continue
        with suppress(OSError):
            facts = path.lstat()
            if stat.S_ISDIR(facts.st_mode):
                if ~facts.st_mode & stat.S_IRWXU:
                    path.chmod(facts.st_mode | stat.S_IRWXU)
                pending += path.iterdir()
                folders.append(path)
            elif path not in ways:
                path.unlink()
                removed += facts.st_size
    for folder in reversed(folders):
        with suppress(OSError):
            folder.rmdir()
    return removed
