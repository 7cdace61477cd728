"""How types meet inside an expression, where a path reads as Text and a `T?` may be used as a `T`."""

from collections.abc import Sequence
from functools import lru_cache

from pipec_model.values.cel.functions import FUNCTIONS, Signature, T
from pipec_model.values.types import (
    JSON,
    TEXT,
    UNKNOWN,
    ListOf,
    MapOf,
    Record,
    Shape,
    Type,
    as_read,
    common_type,
    required,
)
from pipec_model.values.types import accepts as accepts


def field_type(owner: Type, name: str) -> Type | None:
    """The type of `owner.name`, or None if it can have no such field."""
    match required(owner):
        case Record(fields=fields) if name in fields:
            return as_read(fields[name].type)
        case Shape(fields=entries):
            return dict(entries).get(name)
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


@lru_cache(maxsize=4096)
def result_type(name: str, *operands: Type) -> Type | None:
    """What the function gives for these operands, or None if no signature takes them."""
    if UNKNOWN in operands:
        return UNKNOWN
    signatures = FUNCTIONS[name]
    # `Json` holds no times, so where another meaning is open, it has that one.
    for candidates in ([each for each in signatures if not each.takes_time], signatures):
        if results := {result for signature in candidates if (result := _apply(signature, operands))}:
            break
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
