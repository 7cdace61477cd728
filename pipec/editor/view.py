"""All that the page shows of the file, in one reply."""

from collections.abc import Iterator
from functools import cache, lru_cache
from itertools import pairwise

from msgspec import Struct
from pygments.token import Token, is_token_subtype

from pipec.api.compile import DEFAULT_PIPELINE
from pipec.editor.document import Document
from pipec.editor.layout import Graphviz, Layout, lay_out
from pipec.editor.pipelines import Pipeline, describe, kind_of, nodes_at
from pipec.lexer import PipeLexer
from pipec_compiler import ir
from pipec_compiler.edit.declarations import KINDS, templates
from pipec_compiler.edit.draft import Draft
from pipec_compiler.edit.nodes import imports_of
from pipec_compiler.edit.operations import AddDeclared, AddNode
from pipec_grammar import syntax
from pipec_grammar.diagnostic import Diagnostic, Fix
from pipec_model.errors import PipecError

# A line of source, as pieces that each have a style and a text.
Line = list[tuple[str, str]]


class Problem(Struct):
    """`line` is None in another file, which `place` then names. `fix` is the title of one that can be applied here."""

    severity: str
    code: str
    message: str
    help: str
    place: str
    line: int | None
    nodes: list[str]
    fix: str | None


class Offer(Struct):
    """An entry of the palette."""

    group: str
    title: str
    kind: str
    doc: str
    operation: AddNode | AddDeclared


class Test(Struct):
    title: str
    pipeline: str


class View(Struct):
    """While `locked` says why the file takes no edits, `pipeline` is the last that could be read."""

    revision: int
    version: str
    file: str
    locked: str | None
    can_undo: bool
    can_redo: bool
    source: list[Line]
    problems: list[Problem]
    pipelines: list[str]
    tests: list[Test]
    palette: list[Offer]
    pipeline: Pipeline | None
    layout: Layout | None = None
    no_layout: str | None = None


def view_of(document: Document, wanted: str, graphviz: Graphviz) -> View:
    """It shows the pipeline `wanted` if the file has it, and otherwise `Main` or the first."""
    path, workspace = document.path, document.last_good or document.workspace
    module, now = workspace.module(path), document.workspace.module(path)
    names = [name for name, each in module.pipelines.items() if each.wiring and document.last_good]
    name = next((each for each in (wanted, DEFAULT_PIPELINE, *names) if each in names), None)
    draft, is_current = Draft(workspace, path, name) if name else None, document.last_good is document.workspace
    mistake = "the file has a syntax error" if now.tree.diagnostics else "the file is too large to check"
    view = View(
        revision=document.revision,
        version=document.version,
        file=path.name,
        locked=document.trouble or (None if is_current else mistake),
        can_undo=document.can_undo,
        can_redo=document.can_redo,
        source=_highlighted(now.tree),
        problems=[_problem(each, now, draft if is_current else None) for each in document.workspace.check(path)],
        pipelines=names,
        tests=[Test(x.title.value, x.pipeline.text) for x in module.written if isinstance(x, syntax.Test)],
        palette=[*_definitions(module, name), *_templates()],
        pipeline=describe(draft) if draft else None,
    )
    try:
        view.layout = lay_out(view.pipeline, graphviz) if view.pipeline else None
    except PipecError as refusal:
        view.no_layout = refusal.message
    return view


def fix_of(found: Diagnostic, module: ir.Module) -> Fix | None:
    """A diagnostic's fix, if that changes only this file."""
    is_here = found.fix and all(edit.span.source is module.tree.source for edit in found.fix.edits)
    return found.fix if is_here and not module.tree.diagnostics else None


def _problem(found: Diagnostic, module: ir.Module, draft: Draft | None) -> Problem:
    span, fix = found.span, fix_of(found, module)
    line = span.line if span.source.name == module.tree.source.name else None
    place = f"line {line}" if line else f"{span.source.name}:{span.line}"
    nodes = nodes_at(draft, span) if draft else []
    return Problem(
        found.severity, found.code.id, found.message, found.help, place, line, nodes, fix.title if fix else None
    )


def _definitions(module: ir.Module, pipeline: str | None) -> Iterator[Offer]:
    """What the file declares or imports, and then the rest of what its imports declare."""
    own = [(name, named, "") for name, named in module.names.items() if name != pipeline]
    others = [(x.name, x, path) for path, other in imports_of(module) for x in other.declared if x.name in other.names]
    for name, named, origin in (*own, *(each for each in others if each[1] not in module.names.values())):
        if isinstance(named, ir.Definition | ir.Pipeline):
            group = "In this file" if named.file == module.file else f"From {named.file.name}"
            yield Offer(group, name, kind_of(named), named.doc, AddNode(name, origin=origin))


@cache
def _templates() -> list[Offer]:
    return [
        Offer(*(("New", x.title, kind) if kind in KINDS else ("Stages", x.title, "stage")), x.doc, AddDeclared(kind))
        for kind, x in templates().items()
    ]


def _highlighted(tree: syntax.File) -> list[Line]:
    """A declaration at a time, so that those which an edit left alone need not be read again."""
    text, lines = tree.source.text, [Line()]
    for start, end in pairwise([0, *(each.span.start for each in tree.declarations), len(text)]):
        first, *others = _lexed(text[start:end])
        lines[-1] = lines[-1] + first
        lines += others
    return lines if lines[-1] else lines[:-1]


_STYLES = {
    Token.Comment: "comment",
    Token.Keyword.Type: "type",
    Token.Keyword: "keyword",
    Token.String: "string",
    Token.Number: "number",
}


@lru_cache(maxsize=4096)
def _lexed(text: str) -> list[Line]:
    lines = [Line()]
    for _, token, written in PipeLexer().get_tokens_unprocessed(text):
        style = next((style for kind, style in _STYLES.items() if is_token_subtype(token, kind)), "")
        for number, piece in enumerate(written.split("\n")):
            lines += [Line()] * bool(number)
            if piece and lines[-1] and lines[-1][-1][0] == style:
                piece = lines[-1].pop()[1] + piece
            lines[-1] += [(style, piece)] * bool(piece)
    return lines
