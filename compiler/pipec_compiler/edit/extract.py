"""Moving some of a pipeline's nodes into a new pipeline, with a use of that in their place.

Each port whose value crosses the border becomes one parameter or output. An expression that reads across it then reads
that instead. An arrow that crosses is cut in two, and its outer half stays in place, so that gathers keep their order.
"""

from collections import Counter
from collections.abc import Iterable
from itertools import groupby

from pipec_compiler import ir
from pipec_compiler.check.nodes import RESERVED_NODES
from pipec_compiler.edit.connections import arrow_ends
from pipec_compiler.edit.draft import Arrow, Draft, as_name, fresh, tried, unchaining
from pipec_compiler.edit.equivalence import can_be_called, keeps_order
from pipec_compiler.edit.rename import Refused
from pipec_compiler.ir.wiring import Edge
from pipec_grammar import syntax
from pipec_grammar.diagnostic import Diagnostic, Edit
from pipec_grammar.edits.bodies import body_of_file
from pipec_grammar.edits.declarations import fields_text, signature
from pipec_grammar.edits.text import braced, comments_in, holds, insertion
from pipec_grammar.expression import Node as Statement
from pipec_model.graph.nodes import AFTER, DONE, END, ERROR, INPUT, OK, OTHERWISE, OUTPUT, VALUE
from pipec_model.values.types import UNKNOWN, ListOf, Shape, Type, parts

_UNFIT_PORTS = (VALUE, OK, ERROR, AFTER, OTHERWISE, END, DONE, *RESERVED_NODES)


def extract(draft: Draft, names: list[str], callee: str) -> list[Edit]:
    """Raises `Refused` unless the pipeline would do what it did."""
    members, callee = draft.members(names), as_name(callee)
    if callee in draft.taken_names():
        raise Refused(f"the name `{callee}` is taken")
    moved = draft.with_contents(members)
    draft.shared_block(members)
    if not can_be_called(draft.pipeline, moved):
        raise Refused(
            "a pipeline runs or is skipped as a whole, and these nodes do not: they run under different conditions,"
            " clean up, or use signals"
        )
    text, tree = _Extraction(draft, members, moved, callee).declaration(), draft.module.tree
    edits = [insertion(tree.source, body_of_file(tree).extent(draft.pipeline.written).end, f"\n\n{text}")]
    trial = tried(draft.workspace, draft.path, [*draft.rewrite.edits(), *edits])
    if fault := new_fault(draft.workspace.check(draft.path), trial.check(draft.path)):
        raise Refused(f"as a pipeline of their own, these nodes would not check: {fault.message}")
    if not keeps_order(draft.pipeline, trial.module(draft.path), callee):
        raise Refused("other nodes run between these, so the order would change; select those too")
    return edits


def new_fault(before: list[Diagnostic], after: list[Diagnostic]) -> Diagnostic | None:
    """An error or a warning of a kind that there are now more of."""
    more = Counter(x.code for x in after if x.severity != "info") - Counter(x.code for x in before)
    messages = {each.message for each in before}
    return min((each for each in after if each.code in more), key=lambda each: each.message in messages, default=None)


class _Extraction:
    def __init__(self, draft: Draft, members: list[str], moved: set[str], callee: str) -> None:
        self._draft, self._members, self._moved, self._callee = draft, members, moved, callee
        inner = [x.use for x in draft.arrows if {x.source, x.target} <= moved]
        statements = {id(x): x for x in (*(each for name in moved for each in draft.own[name]), *inner)}.values()
        self._statements = [x for x in statements if not any(y is not x and holds(y.span, x.span) for y in statements)]
        self._types: dict[str, dict[str, str]] = {INPUT: {}, OUTPUT: {}}
        self._ports: dict[tuple[str, str, str], str] = {}
        self._arguments: dict[str, str] = {}
        self._returned: dict[str, str] = {}
        # Each line of the new pipeline, with the statement that it comes from.
        self._lines: list[tuple[Statement, str]] = []
        self._halves: set[str] = set()

    def declaration(self) -> str:
        """This also makes the changes to the pipeline that the nodes leave."""
        draft, rewrite = self._draft, self._draft.rewrite
        crossing = [each for each in draft.arrows if self._crosses(each.source, each.target)]
        block = draft.block(self._members[0])
        involved = [x for x in (*self._statements, *(x.use for x in crossing)) if holds(block.span, x.span)]
        place = rewrite.meeting_place(involved)
        if rewrite.body_of(place).block is not block:
            (place,) = draft.within(block, [place])
        for reader, bindings in list(draft.bindings.items()):
            for binding in bindings:
                for read in (each for each in binding.reads if self._crosses(each.node, reader)):
                    self._read_across(read, reader, binding.input.text if binding.input else "")
        arguments = ", ".join(self._arguments.values())
        rewrite.insert_before(place, f"use {self._callee}({arguments})")
        for arrow in crossing:
            self._cut_in_two(arrow)
        self._lines += [(each, text) for each in self._statements for text in rewrite.cut([each])]
        header = f"pipeline {self._callee}{signature(self._types[INPUT], fields_text(self._types[OUTPUT]))}"
        return braced(header, self._body(), block.step)

    def _body(self) -> Iterable[str]:
        rewrite, parallel = self._draft.rewrite, self._draft.wiring.parallel

        def is_grouped(line: tuple[Statement, str]) -> bool:
            around = rewrite.body_of(line[0]).around()
            is_any = not parallel.isdisjoint(self._members)
            return is_any and any(isinstance(each.owner, syntax.Parallel) for each in around)

        for in_parallel, run in groupby(sorted(self._lines, key=lambda line: line[0].span.start), key=is_grouped):
            lines = [text for _, text in run]
            yield from [braced("parallel", lines, rewrite.bodies[0].step)] if in_parallel else lines
        if self._returned:
            yield "return {" + ", ".join(f'"{port}": {text}' for port, text in self._returned.items()) + "}"

    def _crosses(self, source: str, target: str) -> bool:
        return (source in self._moved) != (target in self._moved)

    def _read_across(self, read: ir.Read, reader: str, input: str) -> None:
        draft, enters = self._draft, reader in self._moved
        edge = Edge(read.node, read.port, reader, input, read.span, kind="read")
        type = None if read.is_record else draft.shape.carried(edge)
        for loop in draft.shape.left(edge):
            type = type and (ListOf(type) if enters or loop in self._moved else type)
        stem = read.path if read.path.isidentifier() and read.path.islower() and enters else input
        port = self._port(edge, type, stem, "read")
        (self._arguments if enters else self._returned)[port] = read.path
        draft.rewrite.change([Edit(read.span, port if enters else f"{self._callee}.{port}")])

    def _cut_in_two(self, arrow: Arrow) -> None:
        rewrite, use = self._draft.rewrite, arrow.use
        edge = next((x for x in self._draft.wiring.edges if x.kind == "arrow" and x.span == use.span), None)
        if edge is None:
            raise Refused(f"the arrow on line {use.span.line} has a mistake; mend it first")
        outer, inner = self._halves_of(edge)
        holder = next((each for each in self._statements if holds(each.span, use.span)), None)
        here, there = (inner, outer) if holder else (outer, inner)
        if arrow.is_chained and use.target:
            rewrite.change([Edit(use.target.span, here[1]) if here[1] else unchaining(use)])
        elif holder or _line(here) not in self._halves:
            rewrite.change([Edit(use.span, "\n".join([*(x.text for x in comments_in(use.span)), _line(here)]))])
        else:
            rewrite.remove(use)
            self._lines += [(use, x.text) for x in comments_in(rewrite.body_of(use).extent(use, all_comments=False))]
        if _line(there) not in self._halves:
            if holder:
                rewrite.insert_after(holder, _line(there))
            else:
                self._lines.append((use, _line(there)))
        self._halves |= {_line(here), _line(there)}

    def _halves_of(self, edge: Edge) -> tuple[tuple[str, str], tuple[str, str]]:
        """The ends of the outer and the inner arrow. One that only orders has no inner arrow, but names its node."""
        callee, enters, (start, finish) = self._callee, edge.target in self._moved, arrow_ends(self._draft, edge)
        value = self._draft.shape.carried(edge)
        if value is None or self._draft.node(edge.target).takes(edge.input) is None:
            if enters:
                return (start, f"{callee}.{AFTER}"), (edge.target, "")
            return (f"{callee}.{OK}", finish), (edge.source, "")
        port = self._port(edge, value, edge.input, "arrow")
        if enters:
            return (start, f"{callee}.{port}"), (f"{INPUT}.{port}", finish)
        return (f"{callee}.{port}", finish), (start, f"{OUTPUT}.{port}")

    def _port(self, edge: Edge, type: Type | None, stem: str, kind: str) -> str:
        """The parameter or output that carries a value, named after a port that it joins."""
        side = INPUT if edge.target in self._moved else OUTPUT
        if type is None or any(each == UNKNOWN or isinstance(each, Shape) for each in parts(type)):
            raise Refused(f"what `{edge.source}` gives would need a port, and its type has no name; declare a record")
        key = (edge.origin, str(type), kind)
        if key not in self._ports:
            stems = (stem, edge.port) if side == INPUT else (edge.port, stem)
            stem = next((name for name in stems if name not in _UNFIT_PORTS and name and name.isascii()), "result")
            loops = (each for each in self._draft.pipeline.nodes.values() if isinstance(each, ir.For))
            variables = {each.variable.text for each in loops if each.name.text in self._moved}
            self._ports[key] = fresh(stem, {*self._types[side], *self._moved, *variables, *self._draft.module.names})
            self._types[side][self._ports[key]] = str(type)
        return self._ports[key]


def _line(ends: tuple[str, str]) -> str:
    return f"use {ends[0]} -> {ends[1]}" if ends[1] else f"use {ends[0]}"
