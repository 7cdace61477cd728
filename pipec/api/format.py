"""From files to their formatted bytes."""

import codecs
from collections.abc import Iterable
from pathlib import Path

import msgspec

from pipec.api.compile import find_files, read_file
from pipec.filesystem import Loader, invalid, is_graph_file
from pipec_grammar.diagnostic import Diagnostic
from pipec_grammar.format.formatter import format_source
from pipec_grammar.parser.parse import ParseError, decode, parse_file


class Formatted(msgspec.Struct):
    """A file's contents before and after. With `mistakes`, the two are the same."""

    path: Path
    before: bytes
    after: bytes
    mistakes: tuple[Diagnostic, ...] = ()

    @property
    def changed(self) -> bool:
        return self.before != self.after


def find_sources(paths: Iterable[Path]) -> list[Path]:
    """The paths, with the sources below each folder in the place of that folder."""
    paths = list(paths)
    for path in paths:
        if is_graph_file(path) and not path.is_dir():
            raise invalid(f"{path} is a graph, and only a source can be formatted")
    return [path for path in find_files(paths) if not is_graph_file(path)]


def format_file(path: Path, load: Loader) -> Formatted:
    """Nothing is written. The result keeps a byte order mark, and has CRLF if the first line did."""
    before = read_file(path, load)
    try:
        source = decode(str(path), before)
    except ParseError as error:
        return Formatted(path, before, before, (error.diagnostic,))
    try:
        text = format_source(source)
    except ParseError:
        return Formatted(path, before, before, parse_file(source).diagnostics)
    if before.partition(b"\n")[0].endswith(b"\r"):
        text = text.replace("\n", "\r\n")
    return Formatted(path, before, text.encode("utf-8-sig" if before.startswith(codecs.BOM_UTF8) else "utf-8"))
