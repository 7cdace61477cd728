"""What is at a place, where it is declared, and where else it is used."""

import ast
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from pipec_compiler import ir
from pipec_compiler.check import paths
from pipec_compiler.check.python_modules import Function
from pipec_compiler.ide.drafts import DraftWorkspace
from pipec_compiler.ide.references import mentions
from pipec_compiler.ide.symbols import Mention, Symbol, uses
from pipec_compiler.workspace import Workspace
from pipec_grammar import syntax
from pipec_grammar.source import Span


def mention_at(workspace: DraftWorkspace, path: Path, offset: int) -> Mention | None:
    """The innermost name that holds an offset or ends at it."""
    module = workspace.module(path)
    around = [each for each in module.tree.declarations if holds(each.span, offset)]
    for declaration in around:
        if found := _outside_file(workspace, module, declaration, offset):
            return found
    here = (each for each in mentions(module, around) if each.written and each.span.source is module.tree.source)
    return min((x for x in here if holds(x.span, offset)), key=lambda x: x.span.end - x.span.start, default=None)


def connection_at(workspace: Workspace, path: Path, offset: int) -> tuple[Span, str] | None:
    """The connection at an offset, with both of its ports and the type that it carries."""
    for pipeline in workspace.module(path).pipelines.values():
        use = next((each for each in uses(pipeline.written.body) if holds(each.span, offset)), None)
        if use and pipeline.wiring and not (use.parentheses and holds(use.parentheses, offset)):
            for edge in pipeline.wiring.edges:
                if edge.kind == "arrow" and edge.span == use.span:
                    carried = pipeline.wiring.nodes[edge.source].gives(edge.port)
                    taken = pipeline.wiring.nodes[edge.target].takes(edge.input)
                    what = f"carries {carried}" if carried and taken else "only orders"
                    return use.span, f"use {edge.origin} -> {edge.target}.{edge.input}  // {what}"
    return None


def references(workspace: Workspace, symbol: Symbol, files: Iterable[Path]) -> list[Span]:
    """Where a symbol is written in `files` and all that they import, its declaration included."""
    found = (each.span for _, each in mentions_of(symbol, modules_of(workspace, files)) if each.written)
    return list({(span.source.name, span.start): span for span in found}.values())


def modules_of(workspace: Workspace, files: Iterable[Path]) -> list[ir.Module]:
    """Files that cannot be read are passed over."""
    found: dict[ir.Module, None] = {}
    for file in files:
        try:
            found |= dict.fromkeys(workspace.module(file).with_imports())
        except OSError:
            continue
    return list(found)


def mentions_of(symbol: Symbol, modules: Iterable[ir.Module]) -> Iterator[tuple[ir.Module, Mention]]:
    for module in modules if symbol.span else ():
        yield from ((module, each) for each in mentions(module) if each.symbol.key == symbol.key)


def holds(span: Span, offset: int) -> bool:
    return span.start <= offset <= span.end


def _outside_file(
    workspace: DraftWorkspace, module: ir.Module, written: syntax.Declaration, offset: int
) -> Mention | None:
    """The file or the Python function that a `from` names."""
    if isinstance(written, syntax.Import) and holds(written.path.span, offset):
        return _file(workspace, written.path, paths.imported(module.file, written.path.value))
    for statement in written.statements if isinstance(written, syntax.Task) else ():
        is_file = isinstance(statement, syntax.Env) and (statement.external or statement.kind == "conda")
        if isinstance(statement, syntax.Env) and is_file and holds((text := statement.values[0]).span, offset):
            return _file(workspace, text, paths.beside(module.file, text.value))
        if isinstance(statement, syntax.Script) and statement.external and holds(statement.text.span, offset):
            if statement.keyword.text == "python":
                return _function(workspace, statement.text, module.file.parent)
            return _file(workspace, statement.text, paths.beside(module.file, statement.text.value))
    return None


def _file(workspace: DraftWorkspace, written: syntax.Text, path: Path) -> Mention | None:
    source = workspace.source(path)
    return Mention(written.span, Symbol("file", path.name, "", span=source.span(0, 0))) if source else None


def _function(workspace: DraftWorkspace, written: syntax.Text, folder: Path) -> Mention | None:
    module_name, _, name = written.value.partition(":")
    if not all(part.isidentifier() for part in module_name.split(".")):
        return None
    module = workspace.python.find(module_name, folder)
    source = workspace.source(module.path) if module and module.path.suffix == ".py" else None
    if module is None or source is None:
        return None
    outermost = name.partition(".")[0]
    function = module.names.get(outermost)
    # A decorated function or a class tells the checker nothing, but its place is still worth finding.
    definition = re.compile(rf"^[ \t]*(?:async +)?(?:def|class) +({re.escape(outermost)})\b", re.MULTILINE)
    found = definition.search(source.text, source.offset(function.lineno) if function else 0)
    span = source.span(*(found.span(1) if found else (0, 0)))
    signature, doc = (_signature(function), ast.get_docstring(function) or "") if function else ("", "")
    return Mention(written.span, Symbol("function", name, signature, doc, span))


def _signature(function: Function) -> str:
    result = f" -> {ast.unparse(function.returns)}" if function.returns else ""
    return f"def {function.name}({ast.unparse(function.args)}){result}"
