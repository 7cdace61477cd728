"""The explanation of each diagnostic. It is a Markdown file, named for the code, beside the check that owns it."""

import re
from importlib.resources import files
from pathlib import Path

from msgspec import Struct

from pipec.filesystem import invalid
from pipec_grammar.diagnostic import listed, nearest_name

_PACKAGES = ("pipec_grammar", "pipec_model", "pipec_compiler")
_PAGE = re.compile(r"# (?P<code>\w+) (?P<name>\S+) \((?P<severity>\w+)\)\n\n(?P<summary>.+)\n\n(?P<details>(?s:.+))")
# The letters of the codes, in the order in which a file meets the checks.
_FAMILIES = "PSTLG"


class Explanation(Struct, frozen=True):
    """`summary` is one line. `details` is Markdown, and ends with a wrong and a right example."""

    code: str
    name: str
    severity: str
    summary: str
    details: str
    path: Path


def explanations() -> list[Explanation]:
    paths = [path for package in _PACKAGES for path in Path(str(files(package))).rglob("[A-Z][0-9][0-9][0-9][0-9].md")]
    return [_read(path) for path in sorted(paths, key=lambda path: (_FAMILIES.index(path.name[0]), path.name))]


def explanation_of(wanted: str) -> Explanation:
    """By code or name, in any case."""
    known = {key: each for each in explanations() for key in (each.code, each.name)}
    if found := known.get(wanted.upper()) or known.get(wanted.lower()):
        return found
    containing = [key for key in known if wanted.lower() in key.lower()]
    nearest = nearest_name(wanted, known)
    guesses = containing or ([nearest] if nearest else [])
    advice = f"did you mean {listed(guesses, 'or', most=6)}?" if guesses else "`pipec explain` lists them all"
    raise invalid(f"there is no diagnostic `{wanted}`; {advice}")


def _read(path: Path) -> Explanation:
    page = _PAGE.fullmatch(path.read_text(encoding="utf-8"))
    assert page, f"{path} lacks its heading or its summary"
    return Explanation(**page.groupdict(), path=path)
