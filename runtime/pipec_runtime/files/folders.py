"""Listing, measuring and removing what is on disk, at any depth. Nothing here follows a symbolic link."""

import os
import stat
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

# Well below the longest path that any system takes.
_DEEP = 700


def size_of(root: Path) -> int:
    """The bytes of a file, or of those below a folder, which a live run may be changing."""
    return sum(status.st_size for _, status in files_below(root))


def files_below(root: Path) -> Iterator[tuple[Path, os.stat_result]]:
    """`root` itself may be a link to a folder, as the folder of a step with a huge cached result is."""
    top = f"{root}/" if os.path.isdir(root) else str(root)
    return ((Path(path), status) for path, status in all_below(top) if not stat.S_ISDIR(status.st_mode))


def all_below(top: str) -> Iterator[tuple[str, os.stat_result]]:
    """`top` and all in it, in the order of their names. What cannot be read is left out."""
    pending = [top]
    while pending:
        path = pending.pop()
        with suppress(OSError):
            status = os.lstat(path)
            yield path, status
            if stat.S_ISDIR(status.st_mode):
                pending += (os.path.join(path, name) for name in sorted(os.listdir(path), reverse=True))


def make_folders(path: str) -> None:
    """Unlike `os.makedirs`, this does not recurse."""
    missing = [path]
    while missing:
        try:
            os.mkdir(missing[-1])
        except FileNotFoundError:
            missing.append(os.path.dirname(missing[-1]) or os.curdir)
            if os.path.lexists(missing[-1]) and not os.path.isdir(missing[-1]):
                raise
            continue
        except FileExistsError:
            if not os.path.isdir(missing[-1]):
                raise
        missing.pop()


def remove(top: str, spared: Iterable[str] = ()) -> int:
    """Remove as much of a file or folder as the system allows, but for the `spared` paths. Gives the bytes freed."""
    staying, freed = set(spared), 0
    ways = {str(parent) for path in staying for parent in Path(path).parents}
    pending, folders = [top], []
    while pending:
        path = pending.pop()
        if path in staying:
            continue
        with suppress(OSError):
            status = os.lstat(path)
            if stat.S_ISDIR(status.st_mode):
                if ~status.st_mode & stat.S_IRWXU:
                    os.chmod(path, status.st_mode | stat.S_IRWXU)
                if len(path) > len(top) + _DEEP and path not in ways:
                    # A tree may be deeper than a path can be long.
                    os.rename(path, path := os.path.join(top, os.urandom(8).hex()))
                pending += (os.path.join(path, name) for name in os.listdir(path))
                folders.append(path)
            elif path not in ways:
                os.unlink(path)
                freed += status.st_size if status.st_nlink == 1 else 0
    for folder in reversed(folders):
        with suppress(OSError):
            os.rmdir(folder)
    return freed
