"""How types meet inside an expression, where a path reads as Text and a `T?` may be used as a `T`."""

from collections.abc import Sequence
from functools import lru_cache

from pipec_model.values.cel.functions import FUNCTIONS, NUMBERS, Signature, T
from pipec_model.values.types import (
    DIR,
    FILE,
    FLOAT,
    JSON,
    NULL,
    TEXT,
    UNKNOWN,
    ListOf,
    MapOf,
    Nullable,
    Record,
    Type,
    as_read,
    fits,
    nullable,
    required,
)

_TEXTS = (TEXT, FILE, DIR)


def field_type(owner: Type, name: str) -> Type | None:
    """The type of `owner.name`, or None if it can have no such field."""
    match required(owner):
        case Record(fields=fields) if name in fields:
            return as_read(fields[name].type)
        case MapOf(element):
            return element
        case other:
            return other if other in (JSON, UNKNOWN) else None


def item_type(collection: Type) -> Type | None:
    """The type of the variable that a macro binds, or None if it cannot go over this."""
    match required(collection):
        case ListOf(element):
            return element
        case MapOf() | Record():
            return TEXT
        case other:
            return other if other in (JSON, UNKNOWN) else None


def accepts(expected: Type, found: Type) -> bool:
    """Like `fits`, but text is a valid path, and a path valid text."""
    match expected, found:
        case Nullable(inner), _:
            return found == NULL or accepts(inner, required(found))
        case (ListOf(wanted), ListOf(given)) | (MapOf(wanted), MapOf(given)):
            return accepts(wanted, given)
    return fits(found, expected) or (TEXT in (expected, found) and expected in _TEXTS and found in _TEXTS)


def common_type(left: Type, right: Type, *, comparing: bool = False) -> Type | None:
    """The type that holds the values of both, if they have one short of `Json`."""
    for absorbing in (UNKNOWN, JSON):
        if absorbing in (left, right):
            return absorbing
    match left, right:
        case _ if left == right:
            return left
        case _ if NULL in (left, right):
            return nullable(right if left == NULL else left)
        case (Nullable(), _) | (_, Nullable()):
            inner = common_type(required(left), required(right), comparing=comparing)
            return inner and nullable(inner)
        case (ListOf(first), ListOf(second)) | (MapOf(first), MapOf(second)):
            element = common_type(first, second, comparing=comparing)
            return element and (ListOf(element) if isinstance(left, ListOf) else MapOf(element))
        case (Record(), MapOf()) | (MapOf(), Record()) if comparing:
            return JSON
    if comparing and left in NUMBERS and right in NUMBERS:
        return FLOAT
    return TEXT if left in _TEXTS and right in _TEXTS else None


def element_type(types: Sequence[Type]) -> Type:
    """The element type of a literal that holds these."""
    result = types[0] if types else JSON
    for each in types[1:]:
        result = common_type(result, each) or JSON
    return result


@lru_cache(maxsize=4096)
def result_type(name: str, *operands: Type) -> Type | None:
    """What the function gives for these operands, or None if no signature takes them."""
    if UNKNOWN in operands:
        return UNKNOWN
    results = {result for signature in FUNCTIONS[name] if (result := _apply(signature, operands))}
    return JSON if len(results) > 1 else next(iter(results), None)


def _apply(signature: Signature, operands: Sequence[Type]) -> Type | None:
    bound: list[Type] = []
    if len(operands) != len(signature.parameters):
        return None
    if not all(_bind(wanted, given, bound) for wanted, given in zip(signature.parameters, operands, strict=True)):
        return None
    generic = signature.result in (T, ListOf(T))
    # With no `T` among the parameters, the result's is the first operand's element: `sort` keeps a list of files one.
    first = required(operands[0])
    variable: Type | None = bound[0] if bound else required(first.element) if isinstance(first, ListOf) else JSON
    for each in bound[1:]:
        variable = variable and common_type(variable, each, comparing=not generic)
    if variable is None:
        return None
    return signature.result if not generic else variable if signature.result == T else ListOf(variable)


def _bind(parameter: Type, operand: Type, bound: list[Type]) -> bool:
    """Whether the operand suits the parameter. What stands in the place of `T` is added to `bound`."""
    if parameter == T:
        bound.append(operand)
        return True
    match parameter, required(operand):
        case (ListOf(wanted), ListOf(given)) | (MapOf(wanted), MapOf(given)):
            return _bind(wanted, given, bound)
        case MapOf(wanted), Record():
            return _bind(wanted, JSON, bound)
        case ListOf(wanted) | MapOf(wanted), given:
            return given in (JSON, UNKNOWN) and _bind(wanted, given, bound)
    return accepts(parameter, required(operand))
