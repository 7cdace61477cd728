"""The files that a check or a build reads: each is loaded once, and checked after those that it imports."""

import os
from collections import defaultdict
from collections.abc import Callable, Iterator
from pathlib import Path

from msgspec import Struct

from pipec_compiler import ir
from pipec_compiler.check import paths
from pipec_compiler.check.context import Context
from pipec_compiler.check.incremental import CheckedDefinitions
from pipec_compiler.check.module import check_module
from pipec_compiler.check.names import UNRESOLVED_IMPORT, unreadable
from pipec_compiler.check.python_modules import PythonModules
from pipec_compiler.check.suppressions import unknown_codes, without_allowed
from pipec_compiler.ir.wiring import Wiring
from pipec_compiler.limits import PastLimit
from pipec_compiler.readers.source import read_source
from pipec_grammar import syntax
from pipec_grammar.diagnostic import Diagnostic
from pipec_grammar.parser.parse import FileParser, ParseError, decode, parse_file
from pipec_grammar.source import Source
from pipec_model.graph.nodes import Graph


class Workspace:
    """`load` gives a file's bytes or raises OSError, which reaches the caller only for a file that the caller named.

    With `guesses`, a file with errors is checked again with likely repairs, for better messages.
    """

    def __init__(self, load: Callable[[Path], bytes], *, guesses: bool = True) -> None:
        self.load, self.guesses = load, guesses
        self.python = PythonModules(load)
        self._modules: dict[Path, ir.Module] = {}
        self._parsers: defaultdict[Path, FileParser] = defaultdict(FileParser)
        self._memories: defaultdict[Path, CheckedDefinitions] = defaultdict(CheckedDefinitions)

    def check(self, path: Path) -> list[Diagnostic]:
        """What there is to say of a file and of all that it imports."""
        return in_source_order([found for each in self.module(path).with_imports() for found in each.diagnostics])

    def module(self, path: Path) -> ir.Module:
        file = paths.identity(path)
        if file not in self._modules and is_graph(path):
            self._modules[file] = self._graph(path)
        if file not in self._modules:
            importers = {file: self._open(path, paths.identity(path.parent) / path.name)}
            while importers:
                self._advance(importers)
        return self._modules[file]

    def invalidate(self, path: Path) -> None:
        """Note that a file of any kind has changed, appeared or gone. Modules and diagnostics from before are spent."""
        self.python.invalidate(path)
        file = paths.identity(path)
        # What a new file, a Python module or a link means to others cannot be told from what they read before.
        if file not in self._parsers or os.path.islink(path):
            self._modules.clear()
        stale: set[ir.Module] = set()
        # Each module was finished after those that it imports.
        for each, module in self._modules.items():
            if each == file or _may_read(module, file) or not stale.isdisjoint(module.imports):
                stale.add(module)
        self._modules = {each: module for each, module in self._modules.items() if module not in stale}

    def _advance(self, importers: dict[Path, "_Open"]) -> None:
        """Go on with the last of a chain of files that import each other: open its next import, or check it."""
        current = next(reversed(importers.values()))
        statement = next(current.pending, None)
        if statement is None:
            self._finish(*importers.popitem())
            return
        path = paths.imported(current.context.path, statement.path.value)
        file = paths.identity(path)
        if file in importers:
            chain = [str(each.context.path) for each in list(importers.values())[list(importers).index(file) :]]
            message = f"these files import each other: {' -> '.join([*chain, chain[0]])}"
            help = "move what they share into a file that imports none of them"
            current.failures.append(UNRESOLVED_IMPORT.at(statement.path.span, message, help=help))
            return
        if file not in self._modules:
            try:
                if is_graph(path):
                    self._modules[file] = self._graph(path)
                else:
                    importers[file] = self._open(
                        path, paths.imported(current.context.module.file, statement.path.value)
                    )
            except (OSError, ValueError) as error:
                current.failures.append(unreadable(statement.path, error))
                return
        current.imported[statement.path.value] = file

    def _graph(self, path: Path) -> ir.Module:
        """A graph offers its own pipeline and its types."""
        try:
            module = _checked_graph(decode(str(path), self.load(path)), self.load, self.python)
        except ParseError as error:
            tree = syntax.File(Source(str(path), ""), (), (), ())
            return ir.Module(file=paths.identity(path), tree=tree, readable=False, diagnostics=[error.diagnostic])
        module.names = {each.name: each for each in module.declared if isinstance(each, ir.RecordDeclaration)}
        if module.root and module.readable:
            module.names[module.root.name] = module.root
        return module

    def _open(self, path: Path, absolute: Path) -> "_Open":
        readable = True
        try:
            source = decode(str(path), self.load(path))
            tree = self._parsers[paths.identity(path)].parse(source)
        except ParseError as error:
            readable = False
            tree = syntax.File(Source(str(path), ""), (), (), (error.diagnostic,))
        module = ir.Module(file=absolute, tree=tree, readable=readable, diagnostics=list(tree.diagnostics))
        imports = (each for each in tree.declarations if isinstance(each, syntax.Import))
        return _Open(Context(path, module, self.load, self.python), imports)

    def _finish(self, file: Path, opened: "_Open") -> None:
        module = opened.context.module
        imported = {written: self._modules[each] for written, each in opened.imported.items()}
        module.imports = list(dict.fromkeys(imported.values()))
        if not _check_source(opened.context, imported, opened.failures, self._memories[file]):
            self._memories.pop(file, None)
        elif any(each.severity == "error" or each.unknown for each in module.diagnostics):
            self._join_by_cause(opened, imported)
        self._modules[file] = module

    def _join_by_cause(self, opened: "_Open", imported: dict[str, ir.Module]) -> None:
        from pipec_compiler.causes import one_per_cause

        module = opened.context.module

        def check(source: Source) -> list[Diagnostic]:
            tree = parse_file(source)
            trial = ir.Module(file=module.file, tree=tree, imports=module.imports, diagnostics=list(tree.diagnostics))
            context = Context(opened.context.path, trial, self.load, self.python)
            _check_source(context, imported, opened.failures, CheckedDefinitions())
            return trial.diagnostics

        module.diagnostics = one_per_cause(module, check if self.guesses else None, self.load)


def _check_source(
    context: Context, imported: dict[str, ir.Module], failures: list[Diagnostic], checked_before: CheckedDefinitions
) -> bool:
    """Fill in the context's module. `failures` are those of its imports. False if a limit cut the check short."""
    module, is_whole = context.module, True
    try:
        for failure in failures:
            context.report(failure)
        read_source(imported, context, checked_before)
        check_module(context, checked_before)
    except PastLimit:
        # Half-checked declarations count as broken ones.
        module.names, module.triggers, module.tests = dict.fromkeys(module.names), [], []
        module.readable = is_whole = False
    module.diagnostics = without_allowed(module.diagnostics, module.tree.allowances)
    module.diagnostics += unknown_codes(module.tree.allowances)
    return is_whole


def validate_graph(source: Source, load: Callable[[Path], bytes] = Path.read_bytes) -> tuple[Graph, list[Diagnostic]]:
    """The graph that a JSON text holds, with all that may be left out filled in, and what is wrong with it.

    It is fit to run only if no diagnostic is an error. Raises ParseError if the text is no graph at all.
    """
    module = _checked_graph(source, load, PythonModules(load))
    assert module.graph
    return module.graph, module.diagnostics


def is_graph(path: Path) -> bool:
    return path.suffix.lower() == ".json"


def _checked_graph(source: Source, load: Callable[[Path], bytes], python: PythonModules) -> ir.Module:
    from pipec_compiler.readers.graph import GraphReader
    from pipec_model.graph.document import read_graph

    graph = read_graph(source)
    context = _graph_context(graph, source, load, python)
    reader = GraphReader(graph, context)
    try:
        reader.read()
        check_module(context, CheckedDefinitions())
        reader.complete()
    except PastLimit:
        context.module.readable = False
    reader.place_diagnostics()
    return context.module


def wirings_of(graph: Graph) -> dict[str | None, Wiring]:
    """For those who show a graph that has been checked: its own wiring under None, then that of each callee."""
    from pipec_compiler.readers.graph import GraphReader

    context = _graph_context(graph, Source("<graph>", ""), Path.read_bytes, PythonModules(Path.read_bytes))
    context.report = lambda diagnostic: None
    GraphReader(graph, context, outline=True).read()
    check_module(context, CheckedDefinitions())
    pipelines = [(None, context.module.root), *context.module.pipelines.items()]
    return {name: each.wiring for name, each in pipelines if each and each.wiring}


def _graph_context(graph: Graph, source: Source, load: Callable[[Path], bytes], python: PythonModules) -> Context:
    file = paths.identity(Path(source.name))
    context = Context(file, ir.Module(file=file, graph=graph, tree=syntax.File(source, (), (), ())), load, python)
    context.is_graph, context.folder = True, file.parent / graph.folder
    return context


def in_source_order(diagnostics: list[Diagnostic]) -> list[Diagnostic]:
    """By file and place. A mistake that several pipelines or tasks run into is given once."""
    distinct = {(each.span.source.name, each.span.start, each.code.id, each.message): each for each in diagnostics}
    return [distinct[place] for place in sorted(distinct)]


def _may_read(module: ir.Module, file: Path) -> bool:
    """Whether a module holds the file as a script or a template, or lacks something that the file might now give."""
    return file in map(paths.identity, module.files) or any(
        each.code is UNRESOLVED_IMPORT for each in module.diagnostics
    )


class _Open(Struct):
    """A file that waits for its imports. `imported` gives the file that each written path leads to."""

    context: Context
    pending: Iterator[syntax.Import]
    imported: dict[str, Path] = {}
    failures: list[Diagnostic] = []
