"""Renames a symbol in every file, or says why that would change what the files mean.

Beyond the obstacles that mentions carry, the edit is tried. It must bring no new error, leave each connection on its
ports, and leave every name standing for what it did.
"""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import groupby
from pathlib import Path
from unicodedata import normalize

from msgspec import Struct

from pipec_compiler import ir
from pipec_compiler.ide.drafts import DraftWorkspace
from pipec_compiler.ide.navigation import mention_at, mentions_of, modules_of
from pipec_compiler.ide.references import mentions
from pipec_compiler.ide.symbols import Mention
from pipec_compiler.workspace import is_graph
from pipec_grammar import syntax
from pipec_grammar.diagnostic import Edit
from pipec_grammar.edits.text import edited
from pipec_grammar.source import Source, Span
from pipec_grammar.tokens import scan

_IMPORTABLE = ("node", "pipeline", "record", "constant")


class Refused(Exception):
    """Its text tells the user why."""


def renamable(workspace: DraftWorkspace, path: Path, offset: int) -> Mention:
    """The name that a rename at this offset would change. Raises `Refused`."""
    mention = mention_at(workspace, path, offset)
    if mention is None:
        raise Refused("there is no node, pipeline, port, type, constant or variable here")
    symbol = mention.symbol
    if symbol.span is None:
        raise Refused(f"`{symbol.name}` is not declared in a source, so it cannot be renamed")
    if symbol.kind == "field":
        raise Refused(f"the field `{symbol.name}` is also a name in inputs and in scripts' data, so it is not renamed")
    if symbol.kind not in (*_IMPORTABLE, "state", "parameter", "output", "variable"):
        raise Refused("only nodes, pipelines, ports, types, constants and variables can be renamed")
    is_alias = symbol.kind in _IMPORTABLE and _spelling(mention.span) != symbol.name
    if is_graph(Path(symbol.span.source.name)) and not is_alias:
        raise Refused(f"`{symbol.name}` is declared in a graph, which is not edited")
    return mention


def rename(workspace: DraftWorkspace, path: Path, offset: int, new: str, files: Sequence[Path]) -> list[Edit]:
    """The edits to the file at `path`, to `files` and to all that they read. Raises `Refused`."""
    chosen = renamable(workspace, path, offset)
    old = _spelling(chosen.span)
    if [(token.kind, token.text) for token in scan(Source("", new)).tokens[:-1]] != [("word", new)]:
        raise Refused(f"`{new}` is no name: use letters, digits and `_`, and do not start with a digit")
    if normalize("NFC", new) == old:
        return []
    modules = _concerned(chosen, workspace.module(path), modules_of(workspace, [path, *files]))
    try:
        edits = _edits(chosen, new, modules)
        # Places are compared by the names of their files, so each is read again under the name that it has.
        concerned, before = [Path(module.tree.source.name) for module in modules], _meaning(modules)
        with workspace.supposing(_edited(edits)):
            _compare(before, _meaning([workspace.module(file) for file in concerned]))
    except Refused as refusal:
        raise Refused(f"cannot rename `{old}` to `{new}`: {refusal}") from None
    return edits


def _concerned(chosen: Mention, here: ir.Module, modules: list[ir.Module]) -> list[ir.Module]:
    """The modules that can see the name, and those that share a template with one of them."""
    assert chosen.symbol.span
    home = chosen.symbol.span.source.name
    if _spelling(chosen.span) != chosen.symbol.name:
        # An alias belongs to the file that introduces it.
        owners = (each for each in here.with_imports() if _has_alias(each, _spelling(chosen.span)))
        home = next(owners, here).tree.source.name
    seeing = [each for each in modules if any(home == other.tree.source.name for other in each.with_imports())]
    templates = {file for each in seeing for file in each.files if file.suffix != ".py"}
    return list(dict.fromkeys([*seeing, *(each for each in modules if templates.intersection(each.files))]))


def _has_alias(module: ir.Module, name: str) -> bool:
    imports = (each for each in module.tree.declarations if isinstance(each, syntax.Import))
    return any(each.alias and each.alias.text == name for statement in imports for each in statement.names)


def _edits(chosen: Mention, new: str, modules: list[ir.Module]) -> list[Edit]:
    old, has_aliases = _spelling(chosen.span), chosen.symbol.kind in _IMPORTABLE
    for module in modules:
        for written in module.tree.declarations:
            if isinstance(written, syntax.Broken) and re.search(rf"(?<!\w){re.escape(old)}(?!\w)", written.span.text):
                raise Refused(f"the declaration at {_short(_place(written.span))} may use it, and has a syntax error")
    edits = {}
    for _, mention in mentions_of(chosen.symbol, modules):
        span = mention.span
        if mention.obstacle:
            raise Refused(f"at {_short(_place(span))}, {mention.obstacle}")
        if _spelling(span) == old or not has_aliases:
            # A span of the tree would move with the trial.
            edits[span.source.name, span.start] = Edit(span.source.span(span.start, span.end), new.join(mention.around))
    return [edits[place] for place in sorted(edits)]


def _edited(edits: list[Edit]) -> dict[Path, str]:
    texts = {}
    for name, group in groupby(edits, key=lambda edit: edit.span.source.name):
        in_file = list(group)
        source = in_file[0].span.source
        texts[Path(name)] = edited(source.span(0, len(source.text)), in_file)
    return texts


class _Meaning(Struct):
    """What a rename must keep, in terms that hold no name. A rename adds no lines, so they identify places.

    `errors` give each one's message by its code and place. `ports` give each connection's ports by their positions in
    their nodes. `readings` count the uses of each symbol on each line.
    """

    errors: dict[tuple[str, str], str]
    ports: dict[tuple[str, int], tuple[int, int]]
    readings: Counter[tuple[str, object]]


def _meaning(modules: list[ir.Module]) -> _Meaning:
    meaning = _Meaning({}, {}, Counter())
    for module in modules:
        for found in module.diagnostics:
            if found.severity == "error":
                meaning.errors[found.code.id, _place(found.span)] = found.message
        for pipeline in module.pipelines.values():
            nodes, on_line = pipeline.wiring.nodes if pipeline.wiring else {}, Counter[str]()
            for edge in (x for x in pipeline.wiring.edges if x.kind == "arrow") if pipeline.wiring else ():
                on_line[place := _place(edge.span)] += 1
                meaning.ports[place, on_line[place]] = (
                    nodes[edge.source].source_ports.index(edge.port),
                    nodes[edge.target].target_ports.index(edge.input),
                )
        # Nested loops may give two variables one name, so a symbol goes by the order in which it is first met.
        numbers: dict[object, int] = {}
        for each in (each for each in mentions(module) if each.written):
            key = each.symbol.key if each.symbol.kind == "variable" else None
            meaning.readings[_place(each.span), (each.symbol.kind, key and numbers.setdefault(key, len(numbers)))] += 1
    return meaning


def _compare(before: _Meaning, after: _Meaning) -> None:
    errors = [
        (code, place, message) for (code, place), message in after.errors.items() if (code, place) not in before.errors
    ]
    for code, place, message in errors:
        if code == "S0001":
            raise Refused(f"at {_short(place)}, {message}")
    for place, number in before.ports:
        if after.ports.get((place, number)) != before.ports[place, number]:
            raise Refused(f"the connection at {_short(place)} would lose its inferred port; write that port first")
    for _, place, message in errors:
        raise Refused(f"at {_short(place)}, {message}")
    for place, _ in before.readings - after.readings:
        raise Refused(f"at {_short(place)}, a variable of that name would hide it")


def _spelling(name: Span) -> str:
    return normalize("NFC", name.text)


def _place(span: Span) -> str:
    return f"{span.source.name}:{span.line}"


def _short(place: str) -> str:
    return Path(place).name
