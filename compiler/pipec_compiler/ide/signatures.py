"""What the call around the cursor takes: a `use` with arguments, a function, or a `with` list."""

from collections.abc import Iterable
from pathlib import Path

from msgspec import Struct

from pipec_compiler import ir
from pipec_compiler.ide import symbols
from pipec_compiler.ide.cursor import Cursor
from pipec_compiler.ide.drafts import DraftWorkspace
from pipec_compiler.ide.pipeline_completion import drafted, parameter_at
from pipec_compiler.ide.symbols import Names, Symbol
from pipec_model.values.cel.functions import FUNCTIONS, MACROS


class Signature(Struct, frozen=True):
    """`parameters` are parts of the `label`, as offsets with a doc. `active` is the index of the one being given."""

    label: str
    doc: str
    parameters: list[tuple[int, int, str]]
    active: int | None


def signatures(workspace: DraftWorkspace, path: Path, offset: int) -> list[Signature]:
    """A function has one for each of its forms."""
    module = workspace.module(path)
    cursor = Cursor(module.tree, offset)
    words, line = cursor.words, cursor.statement
    for at in () if cursor.in_comment else reversed(cursor.brackets):
        if words[at] != "(":
            continue
        given = cursor.arguments(at + 1)
        if cursor.keyword == "pipeline" and line[:1] == ["use"] and at - 2 == cursor.line:
            if isinstance(named := module.names.get(line[1]), ir.WithPorts):
                return [_of_call(symbols.declared(named), symbols.parameters(named), given)]
            with drafted(workspace, path, cursor) as draft:
                used = draft.scope.definition(line[1]) if draft else None
                return [_of_call(symbols.declared(used), symbols.parameters(used), given)] if used else []
        if at > 2 and (found := _of_function(words[at - 3 : at], len(given))):
            return found
    return [] if cursor.in_comment else _of_with(module, cursor)


def _of_with(module: ir.Module, cursor: Cursor) -> list[Signature]:
    match cursor.with_list:
        case ("stage", name, start) if spec := symbols.usable_stage(name):
            symbol, parameters = symbols.stage(spec), symbols.stage_arguments(spec)
        case ("call" | "run", name, start) if isinstance(named := module.names.get(name), ir.WithPorts):
            symbol, parameters = symbols.declared(named), symbols.parameters(named)
        case _:
            return []
    return [_of_call(symbol, parameters, [[*(cursor.arguments(start)[-1][:1] or [""]), "="]])]


def _of_call(symbol: Symbol, parameters: Names, given: list[list[str]]) -> Signature:
    names, label = list(parameters), symbol.signature
    current = parameter_at(given, names)
    parts = _parts(label, ((each.signature, each.doc) for each in parameters.values()))
    return Signature(label, symbol.doc, parts, names.index(current) if current in names else None)


def _of_function(words: list[str], given: int) -> list[Signature]:
    """`words` are the three before the bracket."""
    name = "".join(words) if "".join(words) in FUNCTIONS else "".join(words[1:]) if words[1] == "." else words[2]
    symbol = symbols.function(name) if name.lstrip(".")[:1].isalpha() and name != "in" else None
    if symbol is None:
        return []
    if name == "has" or name[1:] in MACROS:
        forms = [symbol.signature.partition("(")[2].partition(")")[0].split(", ")]
    else:
        forms = [[str(type) for type in each.parameters[name[0] == "." :]] for each in FUNCTIONS[name]]
    return [
        Signature(label, symbol.doc, _parts(label, ((x, "") for x in form)), given - 1 if given <= len(form) else None)
        for label, form in zip(symbol.signature.split("\n"), forms, strict=True)
    ]


def _parts(label: str, parameters: Iterable[tuple[str, str]]) -> list[tuple[int, int, str]]:
    parts, end = [], label.find("(")
    for text, doc in parameters:
        start = label.index(text, end)
        parts.append((start, end := start + len(text), doc))
    return parts
