"""The wording of mistakes in expressions. Templates share those about names and fields."""

from collections.abc import Iterable, Sequence

from pipec_grammar.diagnostic import Diagnostic, listed
from pipec_grammar.expression import Call
from pipec_grammar.source import Span
from pipec_model.values.cel.functions import FUNCTIONS, MACROS, Signature
from pipec_model.values.cel.matching import accepts
from pipec_model.values.codes import UNKNOWN_NAME, WRONG_TYPE
from pipec_model.values.types import BOOL, DIR, FILE, FLOAT, INT, NULL, TEXT, ListOf, Nullable, Record, Type, required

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
}
_PATH_HELP = 'the name alone is `path.split("/").reverse()[0]`'
_CONVERSIONS: dict[Type, str] = {TEXT: "string", INT: "int", FLOAT: "double"}


def unknown_name(span: Span, name: str, known: Iterable[str]) -> Diagnostic:
    names = list(known)
    help = f"the names here are {listed(names)}" if names else "no names can be read here; write a constant"
    if name in _SPELLINGS:
        help, names = f"write `{_SPELLINGS[name]}`", []
    return UNKNOWN_NAME.unknown(span, f"there is no `{name}` here", name, names, help=help)


def unknown_field(span: Span, name: str, owner: Type) -> Diagnostic:
    fields = owner.fields if isinstance(owner, Record) else {}
    help = f"it has {listed(fields)}" if fields else "it has no fields"
    if owner in (FILE, DIR):
        help = f'it reads as the text of its path; {_PATH_HELP}, or in a template `path.split("/") | last`'
    return UNKNOWN_NAME.unknown(span, f"`{owner}` has no field `{name}`", name, fields, help=help)


def unknown_function(call: Call) -> Diagnostic:
    name, span = call.function.text, call.function.span
    if name in MACROS:
        message = f"`{name}` follows a list, and takes a variable's name and an expression"
        return WRONG_TYPE.at(call.span, message, help=f"write it as in `items.{name}(x, x > 0)`")
    if name == "has":
        return WRONG_TYPE.at(call.span, "`has` takes one field", help="write it as in `has(order.note)`")
    if other := FUNCTIONS.get(name if call.target else f".{name}"):
        kind = "method" if call.target else "function"
        return UNKNOWN_NAME.at(span, f"there is no {kind} `{name}`", help=f"call it as {_forms(other)}")
    known = [*(each.lstrip(".") for each in FUNCTIONS if each[-1].isalpha() and each != "in"), *MACROS, "has"]
    if name.lower() in ("basename", "filename", "stem"):
        return UNKNOWN_NAME.at(span, f"there is no function `{name}`", help=f"a path reads as text; {_PATH_HELP}")
    help = f"the functions are {listed(sorted(set(known)), most=len(known))}; use a `python` task for anything else"
    return UNKNOWN_NAME.unknown(
        span, f"there is no function `{name}`", _FUNCTIONS_ELSEWHERE.get(name, name), known, help=help
    )


def wrong_type(span: Span, expected: Type, found: Type) -> Diagnostic:
    text = span.text if len(span.text) <= 40 and "\n" not in span.text else "…"
    wanted, given = required(expected), required(found)
    if found == NULL:
        help = f"give a value, or declare the type as `{expected}?`"
    elif isinstance(found, Nullable) and accepts(expected, given):
        help = f"it may be null: write `{text} != null ? {text} : …`, or declare the type as `{expected}?`"
    elif wanted in _CONVERSIONS and given in _CONVERSIONS:
        help = f"convert it with `{_CONVERSIONS[wanted]}({text})`, or change the declared type"
    elif wanted == BOOL:
        help = f"only `true` and `false` are conditions; compare it, as in `{text} != …`"
    else:
        help = f"give a value of type `{expected}`"
    return WRONG_TYPE.at(span, f"expected `{expected}`, but this is `{found}`", help=help)


def no_signature(span: Span, name: str, operands: Sequence[Type]) -> Diagnostic:
    given = {required(each) for each in operands}
    is_operator = name == "in" or not name[-1].isalpha()
    if name in ("==", "!="):
        help = "these are never equal; convert one side with `string`, `int` or `double`"
    elif is_operator and given == {INT, FLOAT} and name != "%":
        help = "convert one side with `double(…)` or `int(…)`"
    elif name == "+" and TEXT in given and given & {INT, FLOAT, BOOL}:
        help = "convert with `string(…)` to join text, or with `int(…)` or `double(…)` to add"
    elif name == "/" and given & {FILE, DIR}:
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
