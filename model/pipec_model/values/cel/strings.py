"""What CEL's text functions do. Positions count code points."""

import json
import re
import string
from collections.abc import Callable
from functools import lru_cache
from math import isfinite
from typing import Any

from pipec_grammar.literals import ESCAPES
from pipec_model.values.data import describe, quoted
from pipec_model.values.times import Nanoseconds
from pipec_model.values.work import (
    NEW_VALUE_STEPS,
    ExpressionError,
    meter,
    spend,
    spend_on_reading,
    spend_on_text,
    weight,
)

TO_LOWER = str.maketrans(string.ascii_uppercase, string.ascii_lowercase)
TO_UPPER = str.maketrans(string.ascii_lowercase, string.ascii_uppercase)
# Unicode's White_Space. Python's own `strip` also takes four control characters.
WHITE_SPACE = " \t\n\v\f\r\x85\xa0\u1680\u2028\u2029\u202f\u205f\u3000" + "".join(map(chr, range(0x2000, 0x200B)))


def copied(text: str) -> str:
    """The text, once a copy of it is paid for."""
    spend_on_text(len(text))
    return text


def compared(compare: Callable[[str, str], bool]) -> Callable[[str, str], bool]:
    """A comparison that reads no further than the shorter text, and pays for that."""

    def pay_and_compare(left: str, right: str) -> bool:
        spend_on_reading(left if len(left) < len(right) else right)
        return compare(left, right)

    return pay_and_compare


def contains(text: str, wanted: str) -> bool:
    spend(len(text) // 32)
    return wanted in text


@lru_cache(maxsize=256)
def pattern(text: str) -> Any:
    import re2

    options = re2.Options()
    options.log_errors = False
    options.never_capture = True
    try:
        return re2.compile(text, options)
    except re2.error as error:
        reason = error.args[0]
        reason = reason.decode(errors="replace") if isinstance(reason, bytes) else reason
        raise ExpressionError(f"the pattern {quoted(text)} is not valid: {reason}") from None


def matches(text: str, wanted: str) -> bool:
    if wanted not in meter.known:
        spend(len(wanted) * 10 * NEW_VALUE_STEPS)
        meter.known[wanted] = pattern(wanted)
        spend(meter.known[wanted].programsize * NEW_VALUE_STEPS)
    compiled = meter.known[wanted]
    # At its worst, RE2 tries each instruction at each character.
    spend(NEW_VALUE_STEPS + len(text) * (16 + compiled.programsize) // 64)
    return compiled.search(text) is not None


def char_at(text: str, index: int) -> str:
    return text[_within(text, index) : index + 1]


def index_of(text: str, wanted: str, start: int = 0) -> int:
    found = text.find(wanted, _within(text, start))
    spend(((len(text) if found < 0 else found) - start) // 32)
    return found


def last_index_of(text: str, wanted: str, start: int | None = None) -> int:
    # Unlike `find`, `rfind` may compare the whole of `wanted` at each place.
    spend(len(text) * (4 + len(wanted)) // 128)
    return text.rfind(wanted, 0, None if start is None else _within(text, start) + len(wanted))


def _within(text: str, index: int) -> int:
    if not 0 <= index <= len(text):
        raise ExpressionError(f"index {index} is out of range for a Text of size {len(text)}")
    return index


def replace(text: str, old: str, new: str, most: int = -1) -> str:
    count = text.count(old) if most < 0 else min(most, text.count(old))
    spend_on_text(len(text) + count * len(new))
    return text.replace(old, new, most)


def split(text: str, separator: str, most: int = -1) -> list[str]:
    pieces = copied(text).count(separator) + 1 if separator else len(text)
    pieces = pieces if most < 0 else min(most, pieces)
    spend(pieces * NEW_VALUE_STEPS)
    if pieces == 0:
        return []
    return text.split(separator, pieces - 1) if separator else [*text[: pieces - 1], text[pieces - 1 :]]


def join(items: list[Any], separator: str = "") -> str:
    for item in items:
        if type(item) is not str:
            raise ExpressionError(f"`join` needs a list of Text, but it holds {describe(item)}")
    spend_on_text(sum(map(len, items)) + (len(separator) + 4) * len(items))
    return separator.join(items)


def quote(text: str) -> str:
    return f'"{copied(text).translate(str.maketrans(ESCAPES))}"'


def to_text(value: Any) -> str:
    if type(value) is str or isinstance(value, Nanoseconds):
        return str(value)
    if type(value) is float:
        return json.dumps(value).removesuffix(".0")
    spend(weight(value))
    return json.dumps(value, ensure_ascii=False, default=str)


def format_text(text: str, values: list[Any]) -> str:
    spend(len(values) + text.count("%") * NEW_VALUE_STEPS)
    pending = values[::-1]

    def fill(clause: re.Match[str]) -> str:
        precision, letter = clause.groups()
        if letter == "%":
            return "%"
        if letter not in _CLAUSES:
            raise ExpressionError(f"`format` has no clause `{clause[0]}`; use %s, %d, %f, %e, %x, %X, %o or %b")
        if not pending:
            raise ExpressionError(f"`format` has no value left for `{clause[0]}`")
        value = pending.pop()
        kinds = _CLAUSES[letter]
        if kinds and type(value) not in kinds:
            raise ExpressionError(f"`{clause[0]}` cannot format {describe(value)}")
        if letter == "s" or not isfinite(value):
            return copied(to_text(value))
        return copied(format(value, f".{precision or 6}{letter}" if letter in "fe" else letter))

    return re.sub(r"%(?:\.([0-9]{1,3}))?(.?)", fill, copied(text))


# The classes that each clause takes. `%s` takes any.
_CLAUSES: dict[str, tuple[type, ...]] = {"s": (), **dict.fromkeys("fe", (int, float)), **dict.fromkeys("dxXob", (int,))}
