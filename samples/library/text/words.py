"""The Python steps of words.pipe."""

import re
from pathlib import Path


def split(file: Path) -> list[str]:
    return re.findall(r"\w+(?:['\u2019]\w+)*", file.read_text(encoding="utf-8-sig").casefold())
