"""The files that a pattern matches. It has `*`, `?`, `[…]`, `**` for any depth, and braces as in bash."""

import os
import re
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from fnmatch import fnmatchcase

MOST_ALTERNATIVES = 10_000
# The innermost braces that hold a comma. Others, and a brace in brackets, stand for themselves.
_BRACES = re.compile(r"(?<!\[)\{([^{}]*,[^{}]*)\}")
_RANGE = re.compile(r"(?<!\[)\{(\d+)\.\.(\d+)\}")
_WILDCARD = re.compile(r"[*?[]")


def matching_files(folder: str, pattern: str) -> list[str]:
    """Sorted, each once. Raises `ValueError` for a pattern that cannot be used."""
    if os.path.isabs(pattern):
        raise ValueError(f"the pattern {pattern!r} must be relative")
    # Braces may also be part of a name.
    found = {path for each in {pattern, *_alternatives(pattern)} for path in _matches(folder, each)}
    return sorted(filter(os.path.isfile, map(os.path.normpath, found)))


def _alternatives(pattern: str) -> Iterator[str]:
    pending, count = [pattern], 1
    while pending:
        text = pending.pop()
        if found := _RANGE.search(text):
            low, high = sorted(map(int, found.groups()))
            width = max(map(len, found.groups())) if any(re.match(r"0\d", end) for end in found.groups()) else 0
            words = [f"{number:0{width}}" for number in range(low, min(high, low + MOST_ALTERNATIVES) + 1)]
        elif found := _BRACES.search(text):
            words = found[1].split(",")
        else:
            yield text
            continue
        if (count := count + len(words) - 1) > MOST_ALTERNATIVES:
            raise ValueError(f"the braces in {pattern!r} give more than {MOST_ALTERNATIVES:,} patterns")
        pending += (text[: found.start()] + word + text[found.end() :] for word in words)


def _matches(folder: str, pattern: str) -> list[str]:
    parts = pattern.split(os.sep)
    if parts[-1] == "**":
        parts.append("*")
    paths = [folder]
    for part in parts:
        if part == "**":
            paths = list(_folders_below(paths))
        elif _WILDCARD.search(part):
            paths = [item.path for path in paths for item in _listed(path, part) if fnmatchcase(item.name, part)]
        else:
            paths = [os.path.join(path, part) for path in paths]
    return paths


def _folders_below(tops: list[str]) -> Iterator[str]:
    """Each folder once. Links are followed last, so a folder has its own name if the search can reach that."""
    pending, seen = tops[::-1], set()
    links: deque[str] = deque()
    while pending or links:
        path = pending.pop() if pending else links.popleft()
        with suppress(OSError):
            status = os.stat(path)
            if (status.st_dev, status.st_ino) in seen:
                continue
            seen.add((status.st_dev, status.st_ino))
            yield path
            for item in _listed(path, ""):
                if not item.is_symlink():
                    pending += [item.path] if item.is_dir() else []
                elif os.path.isdir(item.path) and not _leads_up(item.path):
                    links.append(item.path)


def _leads_up(link: str) -> bool:
    target = os.path.realpath(link)
    return os.path.commonpath([target, os.path.realpath(os.path.dirname(link))]) == target


def _listed(folder: str, part: str) -> list[os.DirEntry[str]]:
    """A wildcard skips names that begin with a dot, unless it begins with one too."""
    with suppress(OSError), os.scandir(folder) as listing:
        return sorted((item for item in listing if part.startswith(".") or item.name[0] != "."), key=lambda e: e.name)
    return []
