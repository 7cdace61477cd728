"""Fixes for a name that the file does not declare: import it from a file nearby, or declare a task."""

import os
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cached_property
from itertools import islice
from pathlib import Path

from msgspec.structs import replace

from pipec_compiler import ir
from pipec_compiler.check.paths import identity
from pipec_compiler.ir.wiring import Node
from pipec_compiler.topology.references import UNKNOWN_NODE
from pipec_grammar import syntax
from pipec_grammar.diagnostic import Diagnostic, Fix
from pipec_grammar.edits.declarations import declaring, fields_text, importing, task_text
from pipec_grammar.edits.text import holds
from pipec_grammar.expression import Expression, Literal, Name, Select
from pipec_grammar.parser.parse import ParseError, decode, parse_file
from pipec_model.graph.nodes import AFTER, ERROR, INPUT, ITEM, OK, OUTPUT, VALUE
from pipec_model.values.codes import UNKNOWN_NAME
from pipec_model.values.types import BOOL, FLOAT, INT, JSON, TEXT, UNKNOWN, UNKNOWN_TYPE, Record, Type, parts

# A project's folder may also hold its data, so the search for sources stops early.
_MOST_ENTRIES, _MOST_FOLDERS, _MOST_SOURCES, _MOST_NAMES = 2000, 20, 100, 10

_LITERALS: dict[type, Type] = {bool: BOOL, int: INT, float: FLOAT, str: TEXT}


def with_declaring_fixes(
    module: ir.Module, diagnostics: list[Diagnostic], load: Callable[[Path], bytes]
) -> list[Diagnostic]:
    nearby = _NearbySources(module, load)
    missing = [x for x in diagnostics if x.unknown and x.span.text == x.unknown.name and x.span.text not in module.names]
    mended = {each: _with_fixes(each, module, nearby) for each in missing[:_MOST_NAMES]}
    return [mended.get(each, each) for each in diagnostics]


def _with_fixes(found: Diagnostic, module: ir.Module, nearby: "_NearbySources") -> Diagnostic:
    name, tree = found.span.text, module.tree
    if found.span.source is not tree.source:
        return found
    fixes = list(found.fixes)
    if path := nearby.declaring(name, _importable(found)):
        fixes.insert(0, Fix(f"Import `{name}` from `{path}`", tuple(importing(tree, name, path))))
        found = replace(found, help=f'`{path}` declares it: add `import {name} from "{path}"`')
    if found.code is UNKNOWN_NODE and (text := _task_for(name, found, module)):
        fixes.append(Fix(f"Declare the task `{name}`", tuple(declaring(tree, text, found.span))))
    return replace(found, fix=fixes[0], other_fixes=tuple(fixes[1:])) if fixes else found


def _importable(found: Diagnostic) -> tuple[type, ...]:
    """The kinds of declaration that could stand where the name does."""
    before = found.span.source.line(found.span.line)[: found.span.source.position(found.span.start)[1] - 1].split()
    if found.code is UNKNOWN_TYPE:
        return syntax.Record, syntax.ChoiceType, syntax.FileType
    if found.code is UNKNOWN_NODE or before[-1:] in (["call"], ["run"]):
        return syntax.Task, syntax.Switch, syntax.Loop, syntax.Pipeline
    return (syntax.Let,) if found.code is UNKNOWN_NAME and not "".join(before).endswith(".") else ()


class _NearbySources:
    """What the file imports, and the sources in its folder and in the folders directly under that."""

    def __init__(self, module: ir.Module, load: Callable[[Path], bytes]) -> None:
        self._module, self._load = module, load

    def declaring(self, name: str, kinds: tuple[type, ...]) -> str | None:
        """The path for an import of that name."""
        for file in self._files if kinds else ():
            with suppress(OSError, ParseError):
                source = decode(str(file), self._load(file))
                if not re.search(rf"\b{re.escape(name)}\b", source.text):
                    continue
                written = parse_file(source).declarations
                imported = [identity(file.parent / x.path.value) for x in written if isinstance(x, syntax.Import)]
                names = (each.name.text for each in written if isinstance(each, kinds) and hasattr(each, "name"))
                if name in names and identity(self._module.file) not in imported:
                    return Path(os.path.relpath(file, self._module.file.parent)).as_posix()
        return None

    @cached_property
    def _files(self) -> list[Path]:
        entries = _entries(self._module.file.parent)
        folders = list(islice((each for each in entries if os.path.isdir(each)), _MOST_FOLDERS))
        entries += [each for folder in folders for each in _entries(folder)]
        files = [each.file for each in self._module.with_imports()]
        files += [each for each in entries if each.suffix == ".pipe" and os.path.isfile(each)]
        return [each for each in dict.fromkeys(files) if each != self._module.file][:_MOST_SOURCES]


def _entries(folder: Path) -> list[Path]:
    with suppress(OSError), os.scandir(folder) as entries:
        return sorted(Path(each) for each in islice(entries, _MOST_ENTRIES) if not each.name.startswith("."))
    return []


def _task_for(name: str, found: Diagnostic, module: ir.Module) -> str | None:
    """A task whose ports fit the way that it is used. It fails until its action is written."""
    pipeline = next((each for each in module.pipelines.values() if holds(each.written.span, found.span)), None)
    if not (pipeline and pipeline.wiring):
        return None
    ports = _Ports(pipeline, pipeline.wiring.nodes, name)
    outputs = ports.outputs[VALUE] if list(ports.outputs) == [VALUE] else fields_text(ports.outputs)
    return task_text(name, ports.parameters, outputs, [f"shell 'echo \"{name} is not written yet\" >&2; exit 1'"])


class _Ports:
    """The types of what a pipeline gives to a task and takes from it, as text. `Json` stands for what is not known."""

    def __init__(self, pipeline: ir.Pipeline, nodes: dict[str, Node], task: str) -> None:
        self._pipeline, self._nodes = pipeline, nodes
        self.parameters: dict[str, str] = {}
        self.outputs: dict[str, str] = {}
        statements = list(syntax.walk(pipeline.written.body))
        uses = [each for each in statements if isinstance(each, syntax.Use)]
        own = {task, *(each.alias.text for each in uses if each.alias and each.source.node.text == task)}
        for argument in next((x.arguments for x in uses if x.source.node.text == task and x.arguments), ()):
            self._take(argument.name, *self._typed(argument.value))
        for use in uses:
            source, target = use.source, use.target
            if target and target.node.text in own and (not target.port or target.port.text != AFTER):
                if given := self._leaving((use.alias or source.node).text, source.port and source.port.text):
                    self._take(target.port, *given)
            elif target and source.node.text in own:
                self._give(source.port, self._entering(target.node.text, target.port and target.port.text))
        for name, input, value in self._bindings():
            root = value.operand if isinstance(value, Select) else value
            if isinstance(root, Name) and root.text in own:
                self._give(value.field if isinstance(value, Select) else None, self._entering(name, input))
            elif not self.outputs and own.intersection(re.findall(r"\w+", value.span.text)):
                self._give(None, JSON)

    def _bindings(self) -> Iterator[tuple[str, str | None, Expression]]:
        for statement, _, _ in ir.walk(self._pipeline.body):
            for each in () if isinstance(statement, ir.Arrow) else statement.bindings:
                node = statement.name.text if isinstance(statement, ir.Node) else OUTPUT
                yield node, each.input and each.input.text, each.value

    def _take(self, written: Name | None, name: str, type: Type) -> None:
        name = name[:1].lower() + name[1:]
        if name in self.parameters or not name.isidentifier():
            name = f"value_{len(self.parameters) + 1}"
        self.parameters.setdefault(written.text if written else name, _written(type))

    def _give(self, port: Name | None, type: Type | None) -> None:
        if type and not (port and port.text in (OK, ERROR)):
            self.outputs.setdefault(port.text if port else VALUE, _written(type))

    def _typed(self, value: Expression) -> tuple[str, Type]:
        """A name for an argument, and its type."""
        match value:
            case Name(text=name) if name in self._pipeline.parameters:
                return name, self._pipeline.parameters[name].type
            case Name(text=name):
                return name, (self._leaving(name, None) or (name, JSON))[1]
            case Select(operand=operand, field=field):
                owner = self._typed(operand)[1]
                known = owner.fields.get(field.text) if isinstance(owner, Record) else None
                return field.text, known.type if known else (self._leaving(operand.span.text, field.text) or ("", JSON))[1]
        return "", _LITERALS.get(type(value.value), JSON) if isinstance(value, Literal) else JSON

    def _leaving(self, name: str, port: str | None) -> tuple[str, Type] | None:
        node = self._nodes.get(name)
        port = port or (node and (ITEM if node.kind == "for" else next(iter(node.outputs), None)))
        type = node.gives(port) if node and port else None
        return (name if port == VALUE and name != INPUT else port, type) if type and port else None

    def _entering(self, name: str, port: str | None) -> Type | None:
        """With no port named, the first that nothing else feeds."""
        node, wiring = self._nodes.get(name), self._pipeline.wiring
        assert wiring
        fed = {edge.input for edge in wiring.edges if edge.target == name}
        port = port or next((each for each in (node.inputs if node else ()) if each not in fed), None)
        return node.takes(port) if node and port else None


def _written(type: Type) -> str:
    return str(JSON if UNKNOWN in parts(type) or "{" in str(type) else type)
