"""What a number, duration, string or block stands for."""

import math
import re
from datetime import timedelta
from itertools import takewhile

from pipec_grammar.errors import MAX_SECONDS, syntax_error
from pipec_grammar.source import Span
from pipec_grammar.syntax import Text
from pipec_grammar.tokens import DURATION, SIZE, Token

DURATION_HELP = "write a number and its unit together: `250ms`, `30s`, `5m`, `2h` or `7d`"
SIZE_UNITS = ("kB", "MB", "GB", "TB", "KiB", "MiB", "GiB", "TiB")
UNITS = (*SIZE_UNITS, "ms", "s", "m", "h", "d")
CURLY_QUOTES = ("\u201c", "\u201d", "\u2018", "\u2019")
STRAIGHT_QUOTES_HELP = "use straight quotes: `\"` or `'`"
MIN_INT = -(2**63)
MAX_INT = 2**63 - 1

_ESCAPED = {"a": "\a", "b": "\b", "f": "\f", "n": "\n", "r": "\r", "t": "\t", "v": "\v", '"': '"', "\\": "\\"}
# How a character is written between double quotes, if not as itself.
ESCAPES = {character: f"\\{letter}" for letter, character in _ESCAPED.items()}

_MILLISECONDS = {"ms": 1, "s": 1000, "m": 60_000, "h": 3_600_000, "d": 86_400_000}
_ESCAPE = r"""\\(?:([abfnrtv\\?"'`])|([0-3][0-7]{2})|([xX][0-9a-fA-F]{2}|u[0-9a-fA-F]{4}|U[0-9a-fA-F]{8})|.?)"""


def parse_duration(text: str) -> float:
    """The seconds in a duration such as `30s`. Raises ValueError."""
    match = re.fullmatch(DURATION, text)
    if match is None:
        raise ValueError(f"`{text}` is not a duration; {DURATION_HELP}")
    seconds = float(match["amount"]) * _MILLISECONDS[match["unit"]] / 1000
    if seconds > MAX_SECONDS:
        raise ValueError("a duration is at most 100 years (36500d)")
    return seconds


def parse_size(text: str) -> int:
    """The bytes in a size such as `1.5GB`, to the nearest one. Raises ValueError."""
    size = re.fullmatch(SIZE, text)
    if size is None:
        raise ValueError(f"`{text}` is not a size; write a number and a unit, one of {', '.join(SIZE_UNITS)}")
    unit: int = (1024 if "i" in size["multiple"] else 1000) ** ("KMGT".index(size["multiple"][0].upper()) + 1)
    whole, _, fraction = size["count"].partition(".")
    return int(whole.lstrip("0")[:20] or "0") * unit + round(float(f"0.{fraction}") * unit)


def read_number(token: Token, span: Span, sign: int = 1) -> int | float:
    if token.kind == "INT":
        return read_int(token, span, sign)
    if token.kind == "SIZE":
        return _read_size(token)
    value = sign * float(token.text)
    if math.isinf(value):
        raise syntax_error(span, "this number is too large for a `Float`", help="the largest is about 1.8e308")
    return value


def read_int(token: Token, span: Span, sign: int = 1) -> int:
    base = 16 if token.text[:2] in ("0x", "0X") else 10
    # Twenty digits are already out of range, and Python refuses to read thousands.
    value = sign * int(token.text.lstrip("0xX")[:20] or "0", base)
    if not MIN_INT <= value <= MAX_INT:
        help = f"an `Int` is from {MIN_INT} to {MAX_INT}; add `.0` for a `Float`"
        raise syntax_error(span, "this number does not fit an `Int`", help=help)
    return value


def _read_size(token: Token) -> int:
    value = parse_size(token.text)
    if value > MAX_INT:
        raise syntax_error(token.span, "this size does not fit an `Int`", help="the largest is about 9,000,000 TB")
    return value


def read_duration(token: Token) -> timedelta:
    try:
        return timedelta(seconds=parse_duration(token.text))
    except ValueError as error:
        raise syntax_error(token.span, "this duration is too long", help=str(error)) from None


def read_string(token: Token) -> Text:
    """A string by CEL's rules, whatever its quotes."""
    body, start = _between_quotes(token)
    if token.text[0] in "rR" or "\\" not in body:
        return Text(token.span, body, ((0, start),))
    pieces, anchors, length, done = [], [(0, start)], 0, 0
    offset = token.span.start + start
    for escape in re.finditer(_ESCAPE, body):
        place = token.span.source.span(offset + escape.start(), offset + escape.end())
        pieces.append(body[done : escape.start()] + _unescape(escape, place))
        length += len(pieces[-1])
        anchors.append((length, start + escape.end()))
        done = escape.end()
    return Text(token.span, "".join(pieces) + body[done:], tuple(anchors))


def read_text(token: Token) -> Text:
    """A string, or a block: verbatim, less its common indentation and its blank first and last lines."""
    if not token.text.lstrip("rR").startswith('"""'):
        return read_string(token)
    body, start = _between_quotes(token)
    lines = body.split("\n")
    if len(lines) > 1 and not lines[0].strip():
        start += len(lines.pop(0)) + 1
    if not lines[-1].strip():
        lines.pop()
    margin = _common_indentation([line for line in lines if line.strip()])
    anchors, length = [], 0
    for line in lines:
        anchors.append((length, start + min(margin, len(line))))
        length += len(line[margin:]) + 1
        start += len(line) + 1
    return Text(token.span, "\n".join(line[margin:] for line in lines), tuple(anchors))


def _between_quotes(token: Token) -> tuple[str, int]:
    prefix = int(token.text[0] in "rR")
    quotes = 3 if token.text.startswith(('"""', "'''"), prefix) else 1
    return token.text[prefix + quotes : -quotes], prefix + quotes


def _common_indentation(lines: list[str]) -> int:
    columns = takewhile(lambda column: set(column) in ({" "}, {"\t"}), zip(*lines, strict=False))
    return sum(1 for _ in columns)


def _unescape(escape: re.Match[str], place: Span) -> str:
    letter, octal, hexadecimal = escape.groups()
    if letter:
        return _ESCAPED.get(letter, letter)
    if not (octal or hexadecimal):
        help = 'write `\\\\` for a backslash, or use a raw string: `r"..."`'
        raise syntax_error(place, f"`{escape[0]}` is not an escape", help=help)
    point = int(octal, 8) if octal else int(hexadecimal[1:], 16)
    if point > 0x10FFFF or 0xD800 <= point <= 0xDFFF:
        help = "write the character itself, or its whole code point, as in `\\U0001F600`"
        raise syntax_error(place, f"`{escape[0]}` is not a Unicode character", help=help)
    return chr(point)
