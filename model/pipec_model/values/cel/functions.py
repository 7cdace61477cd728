"""Every operator and function, with its signatures and code. The checker reads the types; the evaluator, the code."""

import operator
from collections.abc import Callable, Iterable
from functools import cache
from itertools import product
from typing import Any

from msgspec import Struct

from pipec_grammar.expression import Call, Expression, Name
from pipec_model.values.cel import files, strings, times
from pipec_model.values.cel import operations as op
from pipec_model.values.types import (
    BOOL,
    DURATION,
    FLOAT,
    INT,
    JSON,
    TEXT,
    TIME,
    ListOf,
    MapOf,
    Scalar,
    Type,
    parts,
)

# Any type, but the same one wherever it stands in a signature.
T = Scalar("T")

NUMBERS = (INT, FLOAT)
ARITHMETIC = ("+", "-", "*", "/")
# Macros bind a variable, so the checker and the evaluator each build them; these are their numbers of arguments.
MACROS = {"all": (2,), "exists": (2,), "exists_one": (2,), "filter": (2,), "map": (2, 3)}
# These get the list, and the key that their expression gives for each element.
KEYED_MACROS: dict[str, Callable[[list[Any], list[Any]], Any]] = {
    "groupBy": op.group_by,
    "sortBy": op.sort_by,
    "minBy": lambda items, keys: items[keys.index(min(op.not_empty(op.ordered(keys))))],
    "maxBy": lambda items, keys: items[keys.index(max(op.not_empty(op.ordered(keys))))],
}
MACROS |= dict.fromkeys(KEYED_MACROS, (2,))
ORDERED = (*NUMBERS, TEXT, BOOL, TIME, DURATION)


class Signature(Struct, frozen=True):
    """A method's name starts with a dot, and its first parameter is its target."""

    name: str
    parameters: tuple[Type, ...]
    result: Type
    code: Callable[..., Any]

    @property
    def takes_time(self) -> bool:
        return any(part in times.READERS for each in self.parameters for part in parts(each))


def resolve_call(call: Call) -> tuple[str, tuple[Expression, ...]]:
    """The name under which the table would hold this call, and its operands."""
    name, target = call.function.text, call.target
    if target is None:
        return name, call.arguments
    if isinstance(target, Name) and f"{target.text}.{name}" in FUNCTIONS:
        return f"{target.text}.{name}", call.arguments
    return f".{name}", (target, *call.arguments)


def macro_variable(call: Call) -> str | None:
    """The variable that this call binds, if it is a well-formed macro."""
    if call.target is None or len(call.arguments) not in MACROS.get(call.function.text, ()):
        return None
    return call.arguments[0].text if isinstance(call.arguments[0], Name) else None


@cache
def code_by_classes(name: str) -> dict[tuple[type, ...], Callable[..., Any]]:
    """A function's code for each combination of its operands' Python classes."""
    return {
        classes: signature.code
        for signature in FUNCTIONS.get(name, ())
        for classes in product(*map(_classes, signature.parameters))
    }


def _classes(parameter: Type) -> Iterable[type]:
    kind = str(parameter).partition("<")[0]
    return [each for each, name in op.CLASSES.items() if name == kind] or op.CLASSES


def _same(value: Any) -> Any:
    return value


_LIST, _MAP, _TEXTS = ListOf(T), MapOf(T), ListOf(TEXT)
_SCALARS = (*NUMBERS, TEXT, BOOL)

_TABLE: list[times.Row] = [
    ("!", (BOOL,), BOOL, operator.not_),
    ("-", (INT,), INT, lambda number: op.in_range(-number)),
    ("-", (FLOAT,), FLOAT, operator.neg),
    ("+", (INT, INT), INT, lambda left, right: op.in_range(left + right)),
    ("+", (FLOAT, FLOAT), FLOAT, operator.add),
    ("+", (TEXT, TEXT), TEXT, op.add_texts),
    ("+", (_LIST, _LIST), _LIST, op.add_lists),
    ("-", (INT, INT), INT, lambda left, right: op.in_range(left - right)),
    ("-", (FLOAT, FLOAT), FLOAT, operator.sub),
    ("*", (INT, INT), INT, lambda left, right: op.in_range(left * right)),
    ("*", (FLOAT, FLOAT), FLOAT, operator.mul),
    ("/", (INT, INT), INT, op.divide_ints),
    ("/", (FLOAT, FLOAT), FLOAT, op.divide_floats),
    ("%", (INT, INT), INT, op.remainder),
    ("==", (T, T), BOOL, op.equal),
    ("!=", (T, T), BOOL, lambda left, right: not op.equal(left, right)),
    *[
        (
            name,
            pair,
            BOOL,
            strings.compared(code) if TEXT in pair else code if pair[0] == pair[1] else op.as_floats(code),
        )
        for name, code in op.ORDERINGS.items()
        for pair in [*product(NUMBERS, NUMBERS), (TEXT, TEXT), (BOOL, BOOL)]
    ],
    ("in", (T, _LIST), BOOL, op.in_list),
    *[("in", (key, _MAP), BOOL, op.in_map) for key in _SCALARS],
    *[("[]", (_LIST, index), T, op.element) for index in NUMBERS],
    *[("[]", (_MAP, key), T, op.entry) for key in _SCALARS],
    *[(name, (sized,), INT, len) for name in ("size", ".size") for sized in (TEXT, _LIST, _MAP)],
    ("dyn", (T,), JSON, _same),
    ("int", (INT,), INT, _same),
    ("int", (FLOAT,), INT, op.float_to_int),
    ("int", (TEXT,), INT, op.text_to_int),
    *[("double", (number,), FLOAT, float) for number in NUMBERS],
    ("double", (TEXT,), FLOAT, op.text_to_float),
    *[("string", (scalar,), TEXT, strings.to_text) for scalar in _SCALARS],
    ("bool", (BOOL,), BOOL, _same),
    ("bool", (TEXT,), BOOL, op.text_to_bool),
    (".contains", (TEXT, TEXT), BOOL, strings.contains),
    (".startsWith", (TEXT, TEXT), BOOL, strings.compared(str.startswith)),
    (".endsWith", (TEXT, TEXT), BOOL, strings.compared(str.endswith)),
    *[(name, (TEXT, TEXT), BOOL, strings.matches) for name in ("matches", ".matches")],
    (".charAt", (TEXT, INT), TEXT, strings.char_at),
    (".indexOf", (TEXT, TEXT), INT, strings.index_of),
    (".indexOf", (TEXT, TEXT, INT), INT, strings.index_of),
    (".lastIndexOf", (TEXT, TEXT), INT, strings.last_index_of),
    (".lastIndexOf", (TEXT, TEXT, INT), INT, strings.last_index_of),
    (".lowerAscii", (TEXT,), TEXT, lambda text: strings.copied(text).translate(strings.TO_LOWER)),
    (".upperAscii", (TEXT,), TEXT, lambda text: strings.copied(text).translate(strings.TO_UPPER)),
    (".trim", (TEXT,), TEXT, lambda text: strings.copied(text).strip(strings.WHITE_SPACE)),
    (".replace", (TEXT, TEXT, TEXT), TEXT, strings.replace),
    (".replace", (TEXT, TEXT, TEXT, INT), TEXT, strings.replace),
    (".split", (TEXT, TEXT), _TEXTS, strings.split),
    (".split", (TEXT, TEXT, INT), _TEXTS, strings.split),
    (".substring", (TEXT, INT), TEXT, op.part),
    (".substring", (TEXT, INT, INT), TEXT, op.part),
    (".join", (_TEXTS,), TEXT, strings.join),
    (".join", (_TEXTS, TEXT), TEXT, strings.join),
    (".format", (TEXT, _LIST), TEXT, strings.format_text),
    ("strings.quote", (TEXT,), TEXT, strings.quote),
    *[(".reverse", (each,), each, lambda whole: op.part(whole, 0)[::-1]) for each in (TEXT, _LIST)],
    *[(".sum", (ListOf(number),), number, op.total) for number in NUMBERS],
    *[(".min", (ListOf(each),), T, lambda items: min(op.not_empty(op.ordered(items)))) for each in ORDERED],
    *[(".max", (ListOf(each),), T, lambda items: max(op.not_empty(op.ordered(items)))) for each in ORDERED],
    *[(".sort", (ListOf(each),), _LIST, op.sort) for each in ORDERED],
    (".distinct", (_LIST,), _LIST, op.distinct),
    (".flatten", (ListOf(_LIST),), _LIST, op.flatten),
    (".flatten", (_LIST, INT), ListOf(JSON), op.flatten),
    (".slice", (_LIST, INT, INT), _LIST, op.part),
    ("lists.range", (INT,), ListOf(INT), op.count_up),
    *[(f".{name}", (TEXT,), result, code) for name, (result, code) in files.METHODS.items()],
    *times.rows(),
]

FUNCTIONS: dict[str, list[Signature]] = {}
for _row in _TABLE:
    FUNCTIONS.setdefault(_row[0], []).append(Signature(*_row))
