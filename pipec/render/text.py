"""Small pieces of text for a terminal or a log."""

import json
import re
import unicodedata
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, Literal

from pipec.filesystem import shown_path

Style = Literal["bold", "dim", "red", "green", "yellow", "blue", "cyan"]


class Paint:
    """Makes text harmless, and gives it a style if colour is on."""

    def __init__(self, colour: bool) -> None:
        self.colour = colour

    def __call__(self, text: str, style: Style) -> str:
        shown = harmless(text)
        return f"\x1b[{_STYLES[style]}m{shown}\x1b[0m" if self.colour and shown else shown


def harmless(text: str) -> str:
    """One line that shows as it is: whatever would move the cursor or reorder the text is written as an escape."""
    return _UNSAFE.sub(lambda found: ascii(found[0])[1:-1], text.replace("\t", "    "))


def harmless_lines(text: str) -> list[str]:
    """The lines of a program's output, without its colours."""
    return [harmless(line) for line in re.split(r"\r\n?|\n", _COLOUR.sub("", text).rstrip("\r\n"))]


def inert(document: str) -> str:
    """A text with its lines and tabs, and all else that a terminal would obey as an escape that JSON allows too."""
    return _OBEYED.sub(lambda found: f"\\u{ord(found[0]):04x}", document)


def width(text: str) -> int:
    """The columns that harmless text takes up."""
    return len(text) if text.isascii() else sum(map(_character_width, text))


def shortened(text: str, most: int) -> str:
    return text if len(text) <= most else text[: most - 1] + "…"


def value_text(value: Any, most: int = 200) -> str:
    """Only its start is encoded, since every pass of a loop may show the same huge value."""
    text = ""
    for piece in json.JSONEncoder(ensure_ascii=False).iterencode(value[:most] if isinstance(value, str) else value):
        if len(text := text + piece) > most:
            break
    return harmless(shortened(text, most))


def path_text(path: str | Path) -> str:
    return harmless(shown_path(path))


def counted(count: int, one: str, many: str | None = None) -> str:
    return f"{count:,} {one if count == 1 else many or one + 's'}"


def duration(seconds: float | None) -> str:
    if seconds is None:
        return ""
    if seconds < 1:
        return f"{int(seconds * 1000)}ms"
    if seconds < 60:
        return f"{seconds:.1f}s"
    minutes, rest = divmod(round(seconds), 60)
    return f"{minutes}m{rest:02}s" if minutes < 60 else f"{minutes // 60}h{minutes % 60:02}m"


def size_text(count: int) -> str:
    for power, unit in ((12, "TB"), (9, "GB"), (6, "MB"), (3, "kB")):
        if count >= 10**power:
            return f"{count / 10**power:.1f} {unit}"
    return f"{count} B"


def table(rows: Iterable[Sequence[str]]) -> list[str]:
    """Rows of harmless cells, which may be painted, in columns."""
    measured = [[(cell, width(_COLOUR.sub("", cell))) for cell in row] for row in rows]
    widths = [max(taken for _, taken in column) for column in zip(*measured, strict=True)]
    return [
        "".join(cell + " " * (full - taken + 2) for (cell, taken), full in zip(row, widths, strict=True)).rstrip()
        for row in measured
    ]


_STYLES = {"bold": "1", "dim": "2", "red": "1;31", "green": "32", "yellow": "1;33", "blue": "1;34", "cyan": "1;36"}
_UNSAFE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
_OBEYED = re.compile(rf"(?!\t|\r?\n){_UNSAFE.pattern}")
_COLOUR = re.compile("\x1b\\[[0-9;]*[mK]")


def _character_width(character: str) -> int:
    if unicodedata.category(character) in ("Mn", "Me", "Cf"):
        return 0
    return 2 if unicodedata.east_asian_width(character) in ("W", "F") else 1
