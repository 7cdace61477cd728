"""Reading one piece of text by a declared type. The result is plain data, which is still to be checked."""

import re
from decimal import Decimal
from typing import Any

import msgspec

from pipec_model.values.conform import Mismatch
from pipec_model.values.data import check_containers, quoted
from pipec_model.values.types import (
    BOOL,
    FLOAT,
    INT,
    Nullable,
    Type,
    is_written_bare,
    required,
)

_NUMBER = re.compile(r"[+-]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]{1,3})?")
_WITH_COMMAS = re.compile(r"[+-]?[0-9.' \xa0]*,[0-9.,]+(?:[eE][+-]?[0-9]+)?")
_BOOLS = {"true": True, "yes": True, "y": True, "1": True, "false": False, "no": False, "n": False, "0": False}
_MAX_DIGITS = 1000


def read_text(text: str, type: Type) -> Any:
    """Numbers and booleans as people write them, collections as JSON, and all else as it is. Raises `Mismatch`."""
    wanted = required(type)
    if is_written_bare(wanted):
        return text
    if text.strip() == "null" and isinstance(type, Nullable):
        return None
    if wanted in (INT, FLOAT):
        return _number(text, type)
    if wanted == BOOL:
        if (truth := _BOOLS.get(text.strip().lower())) is None:
            raise Mismatch(f"expected {type}, `true` or `false`, but got {quoted(text)}")
        return truth
    try:
        check_containers(text)
        return msgspec.json.decode(text)
    except (ValueError, RecursionError) as error:
        raise Mismatch(f"expected {type}, written as JSON ({error}), but got {quoted(text)}") from None


def read_number(text: str, type: Type) -> int | float | None:
    """The `Int` or `Float` in a spelling such as `007`, `.50`, `1200.0` or `1e6`. None for any other text or type."""
    wanted, text = required(type), text.strip()
    if wanted not in (INT, FLOAT) or len(text) > _MAX_DIGITS or not _NUMBER.fullmatch(text):
        return None
    if wanted == FLOAT:
        return float(text)
    # A float would round a long number.
    exact = Decimal(text)
    return int(exact) if exact == int(exact) else None


def _number(text: str, type: Type) -> int | float:
    if (number := read_number(text.replace("\N{MINUS SIGN}", "-"), type)) is not None:
        return number
    problem = f"expected {type}, {'a whole number' if required(type) == INT else 'a number'}, but got {quoted(text)}"
    if _WITH_COMMAS.fullmatch(text.strip()):
        problem += "; write a decimal point in place of a decimal comma, and no separator between thousands"
    raise Mismatch(problem)
