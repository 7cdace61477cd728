"""A pipeline that is being edited: which statements make each node, and the changes so far."""

from collections import defaultdict
from collections.abc import Callable, Container, Iterable, Iterator, Set
from functools import cached_property
from itertools import chain, count
from pathlib import Path

from msgspec import Struct

from pipec_compiler import ir
from pipec_compiler.check import paths
from pipec_compiler.check.nodes import RESERVED_NODES, blocks_around
from pipec_compiler.edit.rename import Refused
from pipec_compiler.ir import wiring
from pipec_compiler.topology.shape import Shape
from pipec_compiler.workspace import Workspace
from pipec_grammar import syntax
from pipec_grammar.diagnostic import Diagnostic, Edit
from pipec_grammar.edits.bodies import Body
from pipec_grammar.edits.statements import Rewrite
from pipec_grammar.edits.text import edited, holds, tokens_in
from pipec_grammar.expression import Node as Statement
from pipec_grammar.parser.parse import ParseError, parse_expression
from pipec_grammar.source import Source
from pipec_model.graph.nodes import INPUT, OUTPUT
from pipec_model.traversal import reach


class Arrow(Struct, eq=False):
    """A statement with an arrow, and the nodes at its ends. One that `is_chained` also makes its source."""

    use: syntax.Use
    source: str
    target: str
    is_chained: bool


class Draft:
    """`own` has the statements that make each node, or that name it alone. A node that only arrows name has none."""

    def __init__(self, workspace: Workspace, path: Path, name: str) -> None:
        self.workspace, self.path, self.module = workspace, path, workspace.module(path)
        pipeline = self.module.pipelines.get(name)
        if pipeline is None or pipeline.wiring is None:
            raise Refused(f"there is no pipeline `{name}` in this file")
        self.pipeline, self.wiring, self.shape = pipeline, pipeline.wiring, Shape(pipeline.wiring)
        self.rewrite = Rewrite(pipeline.written)
        self.own: defaultdict[str, list[Statement]] = defaultdict(list)
        self.arrows: list[Arrow] = []
        self.bindings: defaultdict[str, list[ir.Binding]] = defaultdict(list)
        self._written = {each.span.start: each for each in syntax.walk(pipeline.written.body)}
        for made, _, _ in ir.walk(pipeline.body):
            written = self._written[made.span.start]
            if isinstance(made, ir.Arrow):
                assert isinstance(written, syntax.Use)
                self.arrows.append(Arrow(written, made.source.node.text, made.target.node.text, made.is_chained))
            else:
                node = made.name.text if isinstance(made, ir.Node) else OUTPUT
                self.own[node].append(written)
                self.bindings[node] += made.bindings

    def node(self, name: str) -> wiring.Node:
        if name not in self.wiring.nodes:
            raise Refused(f"there is no node `{name}` in `{self.pipeline.name}`")
        return self.wiring.nodes[name]

    def members(self, names: Iterable[str]) -> list[str]:
        """These nodes in running order, less those that are in a block which is among them."""
        chosen = {self.node(name).name for name in names} - {INPUT, OUTPUT}
        if not chosen:
            raise Refused("select a node other than `input` and `output`")
        return [name for name in self.shape.order if name in chosen and chosen.isdisjoint(self.holders(name))]

    def holders(self, name: str) -> Iterator[str]:
        """The `for` and `if` nodes around a node, from the inside out."""
        return (each.owner.name.text for each in blocks_around(self.pipeline.block_of.get(name), self.pipeline))

    def with_contents(self, names: Iterable[str]) -> set[str]:
        chosen = set(names)
        return chosen | {name for name in self.shape.members if not chosen.isdisjoint(self.holders(name))}

    def bound_to(self, name: str, *, earlier: bool) -> Container[str]:
        """A node with all that it waits for, or else with all that wait for it."""
        neighbours: defaultdict[str, list[str]] = defaultdict(list)
        for first, second, _ in self.shape.waits():
            neighbours[second if earlier else first].append(first if earlier else second)
        return reach([name], neighbours.__getitem__)

    def statement(self, name: str) -> Statement | None:
        """The one that gives a node its arguments or its name, or else the first that names it alone."""
        made = self.pipeline.nodes.get(name)
        return self._written[made.span.start] if made else next(iter(self.own[name]), None)

    def mentions(self, name: str) -> list[Statement]:
        found = [*self.own[name], *(each.use for each in self._arrows_at[name])]
        return sorted(found, key=lambda each: each.span.start)

    def entering(self, name: str) -> list[Arrow]:
        return [each for each in self._arrows_at[name] if each.target == name]

    def bodies_of(self, name: str) -> list[Body]:
        """The body of a `for`, or the branches that an `if` has written."""
        holder = self.statement(name)
        return [body for body in self.rewrite.bodies if body.holder is holder]

    def block(self, name: str) -> Body:
        """The body of the `for`, branch or pipeline that a node belongs to."""
        block = self.pipeline.block_of.get(name)
        if block is None:
            return self.rewrite.bodies[0]
        return self.bodies_of(block.owner.name.text)[block.owner.blocks.index(block)]

    def home(self, name: str) -> Body:
        """A node's block, or the `parallel` in it that names the node."""
        block = self.block(name)
        named = self.own[name] if self.node(name).kind == "for" else self.mentions(name)
        bodies = map(self.rewrite.body_of, named)
        return next((body for body in bodies if body is not block and body.block is block), block)

    def body(self, number: int) -> Body:
        if not 0 <= number < len(self.rewrite.bodies):
            raise Refused(f"`{self.pipeline.name}` has no block {number}")
        return self.rewrite.bodies[number]

    def shared_block(self, names: list[str]) -> Body:
        block = self.block(names[0])
        for name in names:
            if self.block(name) is not block:
                raise Refused(f"`{names[0]}` and `{name}` are in different blocks; select nodes of one block")
        return block

    def within(self, body: Body, statements: Iterable[Statement]) -> list[Statement]:
        """For each of the statements that is in a body at any depth, the body's own statement that holds it."""
        spans = [each.span for each in statements if holds(body.span, each.span)]
        return [each for each in body.statements if any(holds(each.span, span) for span in spans)]

    def binding(self, name: str, input: str) -> ir.Binding | None:
        return next((each for each in self.bindings[name] if each.input and each.input.text == input), None)

    def taken_names(self) -> set[str]:
        """Those that a new node or declaration cannot have."""
        variables = (each.variable.text for each in self.pipeline.nodes.values() if isinstance(each, ir.For))
        return {*RESERVED_NODES, *self.module.names, *self.wiring.nodes, *self.pipeline.parameters, *variables}

    def drop_arrows(self, arrows: Iterable[Arrow], settled: Set[str] = frozenset()) -> None:
        """A node that would vanish with them, or leave its block, gets a line of its own, unless it is `settled`."""
        dropped, kept = dict.fromkeys(arrows), {INPUT, OUTPUT, *settled}
        for arrow in dropped:
            ends = (name for name in dict.fromkeys((arrow.source, arrow.target)) if name not in kept)
            loose = [name for name in ends if name in self.wiring.nodes and self._depends_on(name, arrow, dropped)]
            kept.update(loose)
            for name in loose:
                self.rewrite.insert_before(arrow.use, f"use {name}")
            if arrow.is_chained:
                self.rewrite.change([unchaining(arrow.use)])
            else:
                self.rewrite.remove(arrow.use)

    def _depends_on(self, name: str, arrow: Arrow, dropped: Container[Arrow]) -> bool:
        body, remaining = self.rewrite.body_of(arrow.use), [x for x in self._arrows_at[name] if x not in dropped]
        if body.block is not self.block(name) or (self.own[name] and name not in self.pipeline.members):
            return False
        bodies = [self.rewrite.body_of(each) for each in (*self.own[name], *(x.use for x in remaining))]
        if body is not body.block and all(each is each.block for each in bodies):
            return True
        is_placed = self.own[name] or any(each.target == name for each in remaining)
        return not is_placed and all(each.block is not body.block for each in bodies)

    @cached_property
    def _arrows_at(self) -> defaultdict[str, list[Arrow]]:
        found: defaultdict[str, list[Arrow]] = defaultdict(list)
        for arrow in self.arrows:
            for name in {arrow.source, arrow.target}:
                found[name].append(arrow)
        return found


def unchaining(use: syntax.Use) -> Edit:
    """Take the arrow off `use T(a) -> B`."""
    last = use.alias.span if use.alias else use.parentheses
    assert last
    return Edit(last.source.span(last.end, use.span.end), "")


def fresh(stem: str, taken: Container[str]) -> str:
    return next(name for name in chain([stem], (f"{stem}{number}" for number in count(2))) if name not in taken)


def as_expression(text: str) -> str:
    """What the user typed, less the spaces and comments around it. Raises `Refused`."""
    source = Source("", "\n".join(text.splitlines()) if "\r" in text else text)
    try:
        parse_expression(source)
    except ParseError as error:
        raise refusal(error.diagnostic) from None
    tokens = list(tokens_in(source.span(0, len(source.text))))
    return tokens[0].span.through(tokens[-1].span).text


def as_name(text: str) -> str:
    name = text.strip()
    if not (name.isidentifier() and name.isascii()):
        raise Refused(f"`{name}` is no name: use letters, digits and `_`, and do not start with a digit")
    return name


def refusal(found: Diagnostic) -> Refused:
    return Refused(f"{found.message}; {found.help}")


def tried(workspace: Workspace, path: Path, edits: Iterable[Edit]) -> Workspace:
    """Another workspace, in which the file has had these edits. Raises `Refused` if it no longer parses."""
    source, file = workspace.module(path).tree.source, paths.identity(path)
    data = edited(source.span(0, len(source.text)), edits).encode(errors="surrogatepass")
    # A trial may be kept and edited again, any number of times, so one draft replaces another.
    load = workspace.load
    others = load.others if isinstance(load, _Drafted) and load.file == file else load
    trial = Workspace(_Drafted(file, data, others), guesses=workspace.guesses)
    for found in trial.module(path).tree.diagnostics:
        raise refusal(found)
    return trial


class _Drafted(Struct):
    """Loads `data` in the place of one file."""

    file: Path
    data: bytes
    others: Callable[[Path], bytes]

    def __call__(self, path: Path) -> bytes:
        return self.data if paths.identity(path) == self.file else self.others(path)
