"""What a build read, as rules for make."""

import re
from collections.abc import Iterable
from pathlib import Path

from pipec.filesystem import invalid, shown_path

_SPECIAL = re.compile(r"[ #:*?\[\]]")
_UNWRITABLE = re.compile(r"[\x00-\x1f;|\\]")


def depfile_text(output: Path, inputs: Iterable[Path]) -> str:
    """Each input also gets an empty rule, so that make rebuilds when one has been deleted, rather than stopping."""
    names = dict.fromkeys(_escaped(shown_path(path)) for path in inputs)
    rule = " \\\n  ".join([_target(_escaped(str(output))), *names])
    return "\n\n".join([rule, *map(_target, names)]) + "\n"


def _escaped(path: str) -> str:
    if found := _UNWRITABLE.search(path):
        raise invalid(f"a depfile cannot name {path}, as make has no way to quote its {found[0]!r}")
    # A bare `=` would make the line an assignment, and no backslash stops that.
    return _SPECIAL.sub(r"\\\g<0>", path).replace("$", "$$").replace("=", "$(strip =)")


def _target(name: str) -> str:
    """Only in a target does `%` make a pattern."""
    return name.replace("%", r"\%") + ":"
