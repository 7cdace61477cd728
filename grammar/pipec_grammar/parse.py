"""Bytes to source, and source to trees. Lark is imported only once something is parsed."""

import codecs
from typing import Any

from pipec_grammar import syntax
from pipec_grammar.errors import BAD_ENCODING, MAX_SOURCE_BYTES, PAST_LIMIT, SYNTAX_ERROR, ParseError
from pipec_grammar.expression import Expression
from pipec_grammar.literals import parse_duration
from pipec_grammar.rescan import rescan
from pipec_grammar.source import Source
from pipec_grammar.tokens import Scan, scan

__all__ = [
    "BAD_ENCODING",
    "MAX_SOURCE_BYTES",
    "PAST_LIMIT",
    "SYNTAX_ERROR",
    "FileParser",
    "ParseError",
    "decode",
    "parse_duration",
    "parse_expression",
    "parse_file",
    "parse_type",
]


def decode(name: str, data: bytes) -> Source:
    """Raises ParseError for a file that is too large or not UTF-8."""
    if len(data) > MAX_SOURCE_BYTES:
        message = f"this file is larger than {MAX_SOURCE_BYTES >> 20} MiB"
        help = "split it, and keep data in files of its own"
        raise ParseError(PAST_LIMIT.at(Source(name, "").span(0, 0), message, help=help))
    try:
        return _source(name, data.decode("utf-8-sig"))
    except UnicodeDecodeError as error:
        raise _not_utf8(name, error) from None


def parse_file(source: Source) -> syntax.File:
    """Never raises: mistakes are in the result, and a declaration that holds one is `Broken`."""
    return FileParser().parse(source)


class FileParser:
    """Parses one file's texts in turn, reading again only what an edit has touched."""

    def __init__(self) -> None:
        self._scan: Scan | None = None

    def parse(self, source: Source) -> syntax.File:
        """What `parse_file` gives. The result before is spent: its unedited parts move into this one."""
        from pipec_grammar.declarations import read_file

        try:
            self._scan = rescan(self._scan, source) if self._scan else scan(source)
        except ParseError as error:
            return syntax.File(source, (), (), (error.diagnostic,))
        return read_file(source, self._scan)


def parse_expression(source: Source) -> Expression:
    """Raises ParseError."""
    expression: Expression = _parse_whole("expr", source).node
    return expression


def parse_type(source: Source) -> syntax.TypeName:
    """Raises ParseError."""
    type_name: syntax.TypeName = _parse_whole("type", source)
    return type_name


def _parse_whole(rule: str, source: Source) -> Any:
    from pipec_grammar.reader import Reader

    scanned = scan(source)
    if scanned.diagnostics:
        raise ParseError(scanned.diagnostics[0])
    return Reader(rule, scanned.tokens).read()


def _source(name: str, text: str) -> Source:
    return Source(name, text.replace("\r\n", "\n").replace("\r", "\n"))


def _not_utf8(name: str, error: UnicodeDecodeError) -> ParseError:
    data = error.object
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        span, message = Source(name, "").span(0, 0), "this file is UTF-16, not UTF-8"
    else:
        at = len(_source(name, data[: error.start].decode()).text)
        span = _source(name, data[: error.end + 200].decode(errors="replace")).span(at, at + 1)
        message = f"this file is not UTF-8: the byte 0x{data[error.start]:02X} is not valid here"
    return ParseError(BAD_ENCODING.at(span, message, help="save it with the UTF-8 encoding"))
