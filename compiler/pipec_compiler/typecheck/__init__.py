"""Checks a file's declarations, which may come in any order, and makes its IR.

The passes go from what is referred to towards what refers to it: names, records, state, headers, bodies, calls, the
pipelines' connections, triggers and tests. A declaration whose name is refused is still checked, but nothing can refer
to it.
"""

from collections.abc import Mapping
from typing import TypeVar

from pipec_compiler import ir
from pipec_compiler.resolve import Namespace, imported_names
from pipec_compiler.typecheck.calls import follow_calls
from pipec_compiler.typecheck.context import Context
from pipec_compiler.typecheck.control import check_loop, check_switch
from pipec_compiler.typecheck.data import check_records, check_state
from pipec_compiler.typecheck.headers import check_header
from pipec_compiler.typecheck.incremental import Memory
from pipec_compiler.typecheck.pipelines import find_members, wire
from pipec_compiler.typecheck.tasks import check_task
from pipec_compiler.typecheck.test_blocks import check_tests
from pipec_compiler.typecheck.triggers import check_triggers
from pipec_grammar import syntax
from pipec_grammar.expression import Name
from pipec_model.graph.nodes import INPUT, OUTPUT
from pipec_model.values.types import GENERIC_TYPES, PLAIN_TYPES, UNKNOWN, Record

_Written = syntax.Record | syntax.Task | syntax.Switch | syntax.Loop | syntax.Pipeline
_W = TypeVar("_W")
_M = TypeVar("_M")


def check_file(tree: syntax.File, imported: Mapping[str, ir.Module], context: Context, memory: Memory) -> None:
    """Fill in `context.module`. `imported` gives the module for each import path that could be loaded."""
    memory.begin(tree, imported, context)
    declared, names = _declare(tree, imported, context, memory)
    unchecked = [(written, made) for written, made in declared if memory.recall(written, made.name) is None]
    check_records(_of_kind(unchecked, syntax.Record, ir.RecordDeclaration), context)
    if memory.state:
        context.state, context.module.state = memory.state
    else:
        check_state(tree.declarations, context)
    for written, made in unchecked:
        if isinstance(made, ir.Ported) and not isinstance(written, syntax.Record):
            check_header(written, made, context)
    for task in _of_kind(unchecked, syntax.Task, ir.Task):
        check_task(*task, context)
    memory.keep(declared, context)
    for switch in _of_kind(declared, syntax.Switch, ir.Switch):
        check_switch(*switch, context)
    for loop in _of_kind(declared, syntax.Loop, ir.Loop):
        check_loop(*loop, context)
    pipelines = _of_kind(declared, syntax.Pipeline, ir.Pipeline)
    for _, pipeline in pipelines:
        find_members(pipeline, context)
    runners = follow_calls([made for _, made in declared if isinstance(made, ir.Task | ir.Pipeline)], context)
    wire(pipelines, runners, names, context, memory)
    check_triggers(tree.declarations, context)
    check_tests(tree.declarations, context)


def _declare(
    tree: syntax.File, imported: Mapping[str, ir.Module], context: Context, memory: Memory
) -> tuple[list[tuple[_Written, ir.Named]], dict[str, Name]]:
    """Give each declaration its name, and its IR: recalled or empty. Also tells where each name is declared."""
    namespace = Namespace("a declaration", context.report, (INPUT, OUTPUT))
    record_names = Namespace("a record", context.report, (*PLAIN_TYPES, *GENERIC_TYPES))
    declared: list[tuple[_Written, ir.Named]] = []
    names: dict[str, Name] = {}

    def bind(name: Name, named: ir.Named | None) -> None:
        is_record = isinstance(named, ir.RecordDeclaration)
        if not namespace.declare(name):
            # A use could mean either declaration, so it is not checked against the first.
            context.doubtful.add(name.text)
        elif not is_record or record_names.declare(name):
            names[name.text] = name
            context.module.names[name.text] = named
        if isinstance(named, ir.RecordDeclaration | None):
            context.types[name.text] = named.type if named and name.text not in context.doubtful else UNKNOWN

    for written in tree.declarations:
        if isinstance(written, syntax.Import):
            for name, named in imported_names(written, imported.get(written.path.value), context.report):
                bind(name, named)
        elif isinstance(written, syntax.Broken) and written.keyword != "state":
            for name in written.names:
                bind(name, None)
        elif isinstance(written, _Written):
            made = memory.recall(written, written.name.text) or _empty(written, context)
            declared.append((written, made))
            bind(written.name, made)
    return declared, names


def _empty(written: _Written, context: Context) -> ir.Named:
    name, span, file, doc = written.name.text, written.name.span, context.module.file, written.doc
    match written:
        case syntax.Record():
            return ir.RecordDeclaration(name=name, span=span, file=file, doc=doc, type=Record(name))
        case syntax.Task():
            placement = written.placement.text if written.placement else None
            return ir.Task(name=name, span=span, file=file, doc=doc, placement=placement)
        case syntax.Switch():
            return ir.Switch(name=name, span=span, file=file, doc=doc)
        case syntax.Loop():
            return ir.Loop(name=name, span=span, file=file, doc=doc, kind=written.kind)
        case syntax.Pipeline():
            return ir.Pipeline(name=name, span=span, file=file, doc=doc, connections=written.connections)


def _of_kind(declared: list[tuple[_Written, ir.Named]], written: type[_W], made: type[_M]) -> list[tuple[_W, _M]]:
    return [(each, result) for each, result in declared if isinstance(each, written) and isinstance(result, made)]
