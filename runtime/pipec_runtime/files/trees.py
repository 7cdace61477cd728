"""What a folder holds, with one rule for its symbolic links.

A link to a place inside the folder is a link, with a relative text, so it means the same wherever the folder goes. So
is one that leads nowhere, or up to a folder that holds this one. A link to anywhere else may be followed, and then
stands for what it leads to. A folder is entered once: a second route to it counts as a link to the first.
"""

import os
import stat
from collections.abc import Callable, Collection, Iterator
from typing import Literal

from msgspec import Struct

from pipec_runtime.files.work import is_within


class Entry(Struct, frozen=True, gc=False):
    """`name` starts at the top of the tree. `path` is where the entry really is, and `link` is a link's text."""

    name: str
    kind: Literal["file", "folder", "link", "other"]
    path: str
    status: os.stat_result
    link: str = ""


def walk(top: str, follows: Callable[[str], bool], left_out: Collection[str] = ()) -> Iterator[Entry]:
    """All below a folder, in a fixed order, with each folder before what it holds. Raises `OSError`.

    `follows` gets the real path outside that a link leads to. The folders `left_out` are real paths too.
    """
    top = os.path.realpath(top)
    entered = {top: ""}
    pending = [("", top, top)]
    while pending:
        prefix, folder, root = pending.pop()
        inside = os.path.join(folder, "")
        for own_name, status in _listed(folder):
            name, path = prefix + own_name, inside + own_name
            if is_link := stat.S_ISLNK(status.st_mode):
                text = _as_link(path, prefix, root, entered, lambda real: follows(real) and real not in left_out)
                if text is not None:
                    yield Entry(name, "link", path, status, text)
                    continue
                path = os.path.realpath(path)
                status = os.stat(path)
            if not stat.S_ISDIR(status.st_mode):
                yield Entry(name, "file" if stat.S_ISREG(status.st_mode) else "other", path, status)
            elif path in entered:
                yield Entry(name, "link", path, status, _route(prefix, entered[path]))
            elif path not in left_out:
                yield Entry(name, "folder", path, status)
                if is_link:
                    entered[path] = name
                pending.append((f"{name}/", path, path if is_link else root))


def next_hop(link: str) -> str:
    """Where a link points, with no link in its folder's path. That place may be a link again."""
    folder, name = os.path.split(target := os.path.join(os.path.dirname(link), os.readlink(link)))
    if name in ("", os.curdir, os.pardir):
        return os.path.realpath(target)
    return os.path.join(os.path.realpath(folder), name)


def _listed(folder: str) -> Iterator[tuple[str, os.stat_result]]:
    """Through a descriptor, which spares the system a walk down the whole path for each name."""
    descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
    try:
        for name in sorted(os.listdir(descriptor)):
            yield name, os.lstat(name, dir_fd=descriptor)
    except OSError as error:
        error.filename = os.path.join(folder, error.filename) if isinstance(error.filename, str) else folder
        raise
    finally:
        os.close(descriptor)


def _as_link(link: str, prefix: str, root: str, entered: dict[str, str], follows: Callable[[str], bool]) -> str | None:
    """The text that a copy of the link should have, or None if it is to be followed."""
    text = os.readlink(link)
    lexical = os.path.normpath(os.path.join(os.path.relpath(os.path.dirname(link), root), text))
    if not os.path.isabs(text) and lexical.partition(os.sep)[0] != os.pardir:
        return text
    hop, end = next_hop(link), os.path.realpath(link)
    for place in (hop, end):
        if (name := _name_of(place, entered)) is not None:
            return _route(prefix, name)
    if not os.path.exists(link) or is_within(root, end.rstrip(os.sep)):
        return text
    if follows(end):
        return None
    return end if follows(hop) else text if os.path.isabs(text) else hop


def _name_of(path: str, entered: dict[str, str]) -> str | None:
    above = path
    while above not in entered:
        if above == (above := os.path.dirname(above)):
            return None
    return entered[above] + path.removeprefix(above)


def _route(prefix: str, name: str) -> str:
    return os.path.relpath(f"/{name}", f"/{prefix}")
