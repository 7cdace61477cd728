"""The file name `-`, which stands for standard input."""

import codecs
import sys
from pathlib import Path

from pipec.filesystem import GRAPH_SUFFIX, read_bounded

DASH = Path("-")
UNNAMED = "<stdin>"


def read_piped(name: str) -> tuple[Path, dict[Path, bytes]]:
    """The path that standard input goes by, and its content for a `Loader`. No source can begin as a graph does."""
    data = read_bounded(sys.stdin.buffer)
    is_graph = name == UNNAMED and data.removeprefix(codecs.BOM_UTF8).lstrip().startswith(b"{")
    path = Path(name + GRAPH_SUFFIX if is_graph else name)
    return path, {path: data}
