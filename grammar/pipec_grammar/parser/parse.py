"""Bytes to source, and source to trees."""

from typing import Any

from pipec_grammar import syntax
from pipec_grammar.errors import BAD_ENCODING, too_large
from pipec_grammar.errors import MAX_SOURCE_BYTES as MAX_SOURCE_BYTES
from pipec_grammar.errors import ParseError as ParseError
from pipec_grammar.expression import Expression
from pipec_grammar.parser.incremental import rescan
from pipec_grammar.source import Source, Span
from pipec_grammar.tokens import Scan, scan


def decode(name: str, data: bytes) -> Source:
    """Raises ParseError for a file that is too large or not UTF-8."""
    if len(data) > MAX_SOURCE_BYTES:
        raise too_large(Source(name, ""), f"is larger than {MAX_SOURCE_BYTES >> 20} MiB")
    if b"\0" in data:
        raise _not_utf8(Source(name, "").span(0, 0), "it holds NUL bytes, as UTF-16 and binary files do")
    try:
        return _source(name, data.decode("utf-8-sig"))
    except UnicodeDecodeError as error:
        at = len(_source(name, error.object[: error.start].decode()).text)
        span = _source(name, error.object[: error.end + 200].decode(errors="replace")).span(at, at + 1)
        raise _not_utf8(span, f"the byte 0x{error.object[error.start]:02X} is not valid here") from None


def parse_file(source: Source) -> syntax.File:
    """Never raises: mistakes are in the result, and a declaration that holds one is `Broken`."""
    return FileParser().parse(source)


class FileParser:
    """Parses one file's texts in turn, reading again only what an edit has touched."""

    def __init__(self) -> None:
        self._scan: Scan | None = None

    def parse(self, source: Source) -> syntax.File:
        """What `parse_file` gives. The result before is spent: its unedited parts move into this one."""
        from pipec_grammar.parser.declarations import read_file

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
    """A type as a graph writes it. Raises ParseError."""
    type_name: syntax.TypeName = _parse_whole("graph_type", source)
    return type_name


def _parse_whole(rule: str, source: Source) -> Any:
    from pipec_grammar.parser.token_feeder import TokenFeeder, Unexpected

    scanned = scan(source)
    if scanned.diagnostics:
        raise ParseError(scanned.diagnostics[0])
    try:
        return TokenFeeder(rule, scanned.tokens).read()
    except Unexpected as error:
        from pipec_grammar.syntax_errors.explain import explain

        raise ParseError(explain(error.context)[0]) from None


def _source(name: str, text: str) -> Source:
    return Source(name, text.replace("\r\n", "\n").replace("\r", "\n"))


def _not_utf8(span: Span, reason: str) -> ParseError:
    return ParseError(
        BAD_ENCODING.at(span, f"this file is not UTF-8: {reason}", help="save it with the UTF-8 encoding")
    )
