"""Completion inside an expression or a template: names, and the fields and methods of what stands before a dot."""

import re
from collections.abc import Sequence

from pipec_compiler.ide import symbols
from pipec_compiler.ide.completion_items import Offer, keywords, offer, offered
from pipec_compiler.ide.cursor import open_brackets
from pipec_compiler.ide.scopes import Scopes, ports_of, type_of, with_variable
from pipec_compiler.ide.symbols import Names
from pipec_grammar.parser.parse import ParseError, parse_expression
from pipec_grammar.source import Source
from pipec_grammar.tokens import CLOSING, Token
from pipec_model.values.cel import files
from pipec_model.values.cel.functions import FUNCTIONS, MACROS, T
from pipec_model.values.cel.matching import item_type
from pipec_model.values.types import (
    JSON,
    TEXT,
    UNKNOWN,
    Choice,
    ListOf,
    MapOf,
    Type,
    as_read,
    fits,
    is_path,
    is_text,
    required,
)


def in_expression(before: Sequence[Token], names: Names, scopes: Scopes) -> list[Offer]:
    """`before` are the tokens that lead up to the word being typed."""
    names = _with_macro_variables(before, names)
    if before[-1].text != ".":
        functions = [name for name in (*FUNCTIONS, "has") if name[0].isalpha() and name != "in"]
        own = [offer(name, each) for name, each in names.items() if "." not in name and _is_read(name, names)]
        return own + offered(map(symbols.function, functions)) + keywords(["true", "false", "null"])
    operand = _operand(before[:-1])
    if (
        operand not in names
        and (prefixed := [name for name in FUNCTIONS if name.startswith(f"{operand}.")])
        and operand
    ):
        return [Offer(name.partition(".")[2], "function") for name in prefixed]
    owner = _type(operand, names)
    ports = {name: each for name, each in ports_of(operand, names).items() if each.type}
    return offered([*(scopes.members(owner) | ports).values(), *map(symbols.function, _methods(owner))])


def in_string(before: Sequence[Token], quoted: str, names: Names, wanted: Type | None = None) -> list[Offer]:
    """The choices of the type that is `wanted`, or that the string is compared with."""
    words = [token.text for token in before]
    opened = open_brackets(words)
    if words[-1] in ("==", "!="):
        wanted = _type(_operand(before[:-1]), _with_macro_variables(before, names))
    elif opened and words[opened[-1] - 1 : opened[-1] + 1] == ["in", "["]:
        wanted = _type(_operand(before[: opened[-1] - 1]), _with_macro_variables(before, names))
    choice = required(wanted or UNKNOWN)
    choices = choice.choices if isinstance(choice, Choice) else ()
    return [Offer(each, "constant", str(choice), replaces=len(quoted) - 1) for each in choices]


def _is_read(name: str, names: Names) -> bool:
    """A node with no output may still have a port with a value."""
    return bool(names[name].type) or any(port.type for port in ports_of(name, names).values())


def in_template(text: str, names: Names, scopes: Scopes) -> list[Offer]:
    """`text` is the template up to the cursor."""
    opened = max(text.rfind("{{"), text.rfind("{%"))
    if opened < 0 or opened < max(text.rfind("}}"), text.rfind("%}")):
        return []
    names = {name: symbol for name, symbol in names.items() if name != "output"}
    for variable, items in re.findall(r"{%[-+]?\s*for\s+(\w+)\s+in\s+([\w.]+)", text):
        names[variable] = symbols.typed("variable", variable, item_type(_type(items, names)) or JSON)
    operand, dot, _ = re.split(r"[^\w.\[\]]", text[opened:])[-1].rpartition(".")
    return [offer(*each) for each in (scopes.members(_type(operand, names)) if dot else names).items()]


def _with_macro_variables(before: Sequence[Token], names: Names) -> Names:
    """Add the variable of each macro whose bracket is still open."""
    for at in open_brackets([token.text for token in before]):
        match [token.text for token in before[max(at - 2, 0) : at + 3]]:
            case [".", macro, "(", variable, ","] if macro in MACROS:
                element = item_type(_type(_operand(before[: at - 2]), names)) or JSON
                names = with_variable(symbols.typed("variable", variable, element), names)
    return names


def _operand(before: Sequence[Token]) -> str:
    """The chain of selections, calls and indexes with which these tokens end."""
    start, depth = len(before), 0
    while start:
        start -= 1
        text = before[start].text
        depth += (text in CLOSING.values()) - (text in CLOSING)
        previous = before[start - 1] if start else None
        if depth or text == "." or previous is None or previous.text == ".":
            continue
        is_applied = text in "([" and previous.span.end == before[start].span.start
        if not (is_applied and (previous.kind != "symbol" or previous.text in ")]")):
            break
    return " ".join(token.text for token in before[start:])


def _type(expression: str, names: Names) -> Type:
    try:
        return type_of(parse_expression(Source("", expression)), names)
    except ParseError:
        return UNKNOWN


def _methods(owner: Type) -> list[str]:
    owner, is_file = as_read(required(owner)), is_path(owner) or required(owner) == JSON
    owner = TEXT if is_text(owner) else owner
    if owner == UNKNOWN:
        return []
    macros = [f".{name}" for name in MACROS] if isinstance(owner, ListOf | MapOf) or owner == JSON else []
    return macros + [
        name
        for name, signatures in FUNCTIONS.items()
        if name.startswith(".") and any(_takes(each.parameters[0], owner) for each in signatures)
        if is_file or name[1:] not in files.METHODS
    ]


def _takes(parameter: Type, owner: Type) -> bool:
    if isinstance(parameter, ListOf | MapOf) and isinstance(owner, type(parameter)):
        return _takes(parameter.element, owner.element)
    return parameter == T or fits(owner, parameter)
