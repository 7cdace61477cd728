"""The wording of mistakes in expressions. Templates share those about names and fields."""

from collections.abc import Iterable, Sequence

from pipec_grammar.diagnostic import Diagnostic, Edit, Fix, listed, nearest_name
from pipec_grammar.expression import Call, Literal
from pipec_grammar.literals import UNITS
from pipec_grammar.source import Span
from pipec_grammar.unparse import unparse
from pipec_model.values.cel.functions import FUNCTIONS, MACROS, Signature
from pipec_model.values.cel.times import READERS
from pipec_model.values.codes import UNKNOWN_NAME, WRONG_TYPE
from pipec_model.values.data import quoted
from pipec_model.values.types import (
    BOOL,
    DURATION,
    FLOAT,
    INT,
    NULL,
    TEXT,
    TIME,
    Choice,
    FileType,
    ListOf,
    MapOf,
    Nullable,
    Record,
    Shape,
    Type,
    accepts,
    is_path,
    misfits,
    required,
)

_SPELLINGS = {"True": "true", "False": "false", "None": "null", "nil": "null"}
_FUNCTIONS_ELSEWHERE = {
    "len": "size",
    "length": "size",
    "str": "string",
    "float": "double",
    "range": "lists.range",
    "lower": "lowerAscii",
    "upper": "upperAscii",
    "strip": "trim",
    "any": "exists",
    "sorted": "sort",
    "unique": "distinct",
    "basename": "name",
    "filename": "name",
    "baseName": "stem",
    "simpleName": "stem",
    "dirname": "parent",
    "groupTuple": "groupBy",
    "strftime": "format",
}
_ADVICE = {
    **dict.fromkeys(("select_first", "coalesce"), "`a ?? b` gives `b` where `a` is null"),
    "now": "a step's result may not depend on the clock; `timestamp(flow.started_at)` is when the run began",
}
_CONVERSIONS: dict[Type, str] = {TEXT: "string", INT: "int", FLOAT: "double"}


def unknown_name(span: Span, name: str, known: Iterable[str]) -> Diagnostic:
    names = list(known)
    help = f"the names here are {listed(names)}" if names else "no names can be read here; write a constant"
    if name in _SPELLINGS:
        help, names = f"write `{_SPELLINGS[name]}`", []
    else:
        names += ["true", "false", "null"]
    return UNKNOWN_NAME.unknown(span, f"there is no `{name}` here", name, names, help=help)


def unknown_field(span: Span, name: str, owner: Type) -> Diagnostic:
    fields = list(dict(owner.fields)) if isinstance(owner, Record | Shape) else []
    help = f"it has {listed(fields)}" if fields else "it has no fields"
    if is_path(owner):
        help = "it reads as the text of its path, and has `.name()`, `.stem()`, `.parent()` and `.bytes()`"
    if isinstance(owner, ListOf) and isinstance(required(owner.element), Record | MapOf):
        help = f"it is a list, so read the field of each element: `.map(each, each.{name})`"
    if owner in (INT, FLOAT) and name in UNITS:
        help = f"write a number and its unit together, as in `2{name}`"
    if not fields and f".{name}" in FUNCTIONS and span.text == name:
        fix = Fix(f"Change to `{name}()`", (Edit(span, f"{name}()"),))
        return UNKNOWN_NAME.at(span, f"`{owner}` has no field `{name}`", help=f"call it, as in `.{name}()`", fix=fix)
    return UNKNOWN_NAME.unknown(span, f"`{owner}` has no field `{name}`", name, fields, help=help)


def unknown_function(call: Call) -> Diagnostic:
    name, span = call.function.text, call.function.span
    if name in MACROS:
        message = f"`{name}` follows a list, and takes a variable's name and an expression"
        return WRONG_TYPE.at(call.span, message, help=f"write it as in `items.{name}(x, x > 0)`")
    if name == "has":
        return WRONG_TYPE.at(call.span, "`has` takes one field", help="write it as in `has(order.note)`")
    meant = _FUNCTIONS_ELSEWHERE.get(name, name)
    as_written, otherwise = (f".{meant}", meant) if call.target else (meant, f".{meant}")
    if as_written not in FUNCTIONS and (other := FUNCTIONS.get(otherwise)):
        kind = "method" if call.target else "function"
        return UNKNOWN_NAME.at(span, f"there is no {kind} `{name}`", help=f"call it as {_forms(other)}")
    known = [*(each.lstrip(".") for each in FUNCTIONS if each[-1].isalpha() and each != "in"), *MACROS, "has"]
    if name in _ADVICE:
        return UNKNOWN_NAME.at(span, f"there is no function `{name}`", help=_ADVICE[name])
    help = f"the functions are {listed(sorted(set(known)), most=len(known))}; use a `python` task for anything else"
    return UNKNOWN_NAME.unknown(span, f"there is no function `{name}`", meant, known, help=help)


def wrong_type(span: Span, expected: Type, found: Type) -> Diagnostic:
    text = span.text if len(span.text) <= 40 and "\n" not in span.text else "…"
    wanted, given = required(expected), required(found)
    if found == NULL:
        help = f"give a value, or declare the type as `{expected}?`"
    elif isinstance(found, Nullable) and accepts(expected, given):
        help = f"it may be null: write `{text} ?? …`, test `{text} != null`, or declare the type as `{expected}?`"
    elif reason := why_not(given, wanted):
        help = reason
    elif wanted in READERS and given == TEXT:
        help = f"convert it with `{READERS[wanted]}({text})`"
    elif wanted == DURATION and given == INT:
        help = f"give it a unit, as in `90s`, or multiply: `1s * {text}`"
    elif wanted == TEXT and given in READERS:
        help = f"convert it with `string({text})`" + ", or with `format`" * (given == TIME)
    elif wanted in _CONVERSIONS and given in _CONVERSIONS:
        help = f"convert it with `{_CONVERSIONS[wanted]}({text})`, or change the declared type"
    elif isinstance(wanted, ListOf) and isinstance(wanted.element, Record) and (given == TEXT or is_path(given)):
        help = "a path is read as a sheet only when it is given as an input; here, read it with `stage SheetStage`"
    elif wanted == BOOL:
        help = f"only `true` and `false` are conditions; compare it, as in `{text} != …`"
    else:
        help = f"give a value of type `{expected}`"
    return WRONG_TYPE.at(span, f"expected `{expected}`, but this is `{found}`", help=help)


def why_not(found: Type, expected: Type) -> str | None:
    """What keeps a map literal, a choice or a file from being of the expected type, at any depth of lists."""
    given, wanted = required(found), required(expected)
    if isinstance(given, ListOf) and isinstance(wanted, ListOf):
        return why_not(given.element, wanted.element)
    if isinstance(given, Shape) and isinstance(wanted, Record | Shape):
        return next(misfits(given, wanted), None)
    if isinstance(given, Choice) and isinstance(wanted, Choice):
        others = [each for each in given.choices if each not in wanted.choices]
        return f"`{wanted}` has no choice {listed(others, 'or')}" if others else None
    if isinstance(wanted, FileType) and is_path(given) and not accepts(wanted, given):
        return f"`{wanted}` comes with {listed(wanted.companions)}; declare the file as `{wanted}` where it is made"
    return None


def not_a_choice(span: Span, text: str, choice: Choice) -> Diagnostic:
    help, fix = f"its choices are {listed(choice.choices)}", None
    if nearest := nearest_name(text, choice.choices):
        written = unparse(Literal(span, nearest))
        help, fix = f"did you mean `{written}`?", Fix(f"Change to `{written}`", (Edit(span, written),))
    return WRONG_TYPE.at(span, f"{quoted(text)} is not a choice of `{choice}`", help=help, fix=fix)


def no_signature(span: Span, name: str, operands: Sequence[Type]) -> Diagnostic:
    given = {required(each) for each in operands}
    is_operator = name == "in" or not name[-1].isalpha()
    if TEXT in given and (times := given & READERS.keys()) and is_operator:
        help = f"convert the text with `{READERS[times.pop()]}(…)`, or the other side with `string(…)`"
        if name in ("+", "-"):
            help = "convert the text with `timestamp(…)` or `duration(…)`, or the other side with `string(…)`"
    elif name in ("==", "!="):
        help = "these are never equal; convert one side with `string`, `int` or `double`"
    elif is_operator and given == {INT, FLOAT} and name != "%":
        help = "convert one side with `double(…)` or `int(…)`"
    elif name == "+" and TEXT in given and given & {INT, FLOAT, BOOL}:
        help = "convert with `string(…)` to join text, or with `int(…)` or `double(…)` to add"
    elif name == "/" and any(map(is_path, given)):
        help = 'a path reads as text, so join it with `+`, as in `folder + "/name"`'
    elif name == ".contains" and isinstance(required(operands[0]), ListOf):
        help = "to search a list, write `item in list`"
    else:
        help = f"it takes {_forms(FUNCTIONS[name])}"
    message = f"`{name.lstrip('.')}` does not apply to {listed(map(str, operands)) or 'nothing'}"
    return WRONG_TYPE.at(span, message, help=help)


def _forms(signatures: Iterable[Signature]) -> str:
    return listed(map(_form, signatures), "or")


def _form(signature: Signature) -> str:
    name, (first, *rest) = signature.name, map(str, signature.parameters)
    if name.startswith("."):
        return f"{first}{name}({', '.join(rest)})"
    if name == "[]":
        return f"{first}[{rest[0]}]"
    if name[-1].isalpha() and name != "in":
        return f"{name}({', '.join([first, *rest])})"
    return f"{first} {name} {rest[0]}" if rest else f"{name}{first}"
