"""What the names in a pipeline's statements stand for: nodes, their ports, and the variables of loops."""

from collections import defaultdict
from collections.abc import Iterable
from functools import cached_property

from msgspec import Struct
from msgspec.structs import replace

from pipec_compiler import ir
from pipec_compiler.check.nodes import loops_around
from pipec_compiler.ide import symbols
from pipec_compiler.ide.symbols import Names, Symbol, typed
from pipec_compiler.ir.wiring import Node
from pipec_compiler.topology.shape import Shape
from pipec_grammar import syntax
from pipec_model.graph.nodes import DONE, ERROR, INPUT, ITEM, OUTPUT
from pipec_model.traversal import reach
from pipec_model.values.types import LOOP, UNKNOWN, ListOf, Type, shape


class Position(Struct, frozen=True):
    """Where an expression stands: in a `block`, giving a value to the node `reader`. A key also sees its `loop`."""

    block: ir.Block | None
    reader: str | None = None
    loop: ir.For | None = None


class PipelineScope:
    def __init__(self, pipeline: ir.Pipeline) -> None:
        self.pipeline = pipeline
        self._nodes = pipeline.wiring.nodes if pipeline.wiring else {}
        self._symbols: dict[str, Symbol | None] = {}
        self._parameters = symbols.parameters(pipeline)

    def definition(self, name: str) -> ir.Definition | ir.Pipeline | None:
        """The task, switch, loop or pipeline that a node uses."""
        member = self.pipeline.members.get(name)
        return member.callee if isinstance(member, ir.PipelineCall) else member

    def node(self, name: str) -> Symbol | None:
        """One with no name of its own is its definition, or its loop's variable."""
        if name not in self._symbols:
            self._symbols[name] = self._node(name)
        return self._symbols[name]

    def placed(self, name: str) -> Symbol | None:
        """A node where it is made or connected. In a loop, it says what is read of it on both sides."""
        symbol, loops = self.node(name), self._loops_of(name)
        if symbol and loops and (type := _value(self._nodes[name])) and type != UNKNOWN:
            lists = (f"`{_listed(type, n)}` outside `{loop}`" for n, loop in enumerate(reversed(loops), start=1))
            return _noted(symbol, f"It is `{type}` in its own pass, and {', and '.join(lists)}.")
        return symbol

    def variable(self, loop: ir.For) -> Symbol:
        node, name = self._nodes.get(loop.name.text), loop.variable
        return typed("variable", name.text, (node and node.gives(ITEM)) or UNKNOWN, loop.doc, name.span)

    def port(self, name: str, port: str, *, entering: bool) -> Symbol | None:
        node = self._nodes.get(name)
        if node is None or not (node.has_target_port(port) if entering else node.has_source_port(port)):
            return None
        if name in (INPUT, OUTPUT):
            return symbols.port(self.pipeline, node, port, entering=entering, is_parameter=name == INPUT)
        return symbols.port(self.definition(name), node, port, entering=entering, is_parameter=entering)

    def names(self, position: Position, wanted: Iterable[str]) -> Names:
        """Those of the `wanted` names that the pipeline gives a meaning there. A node's ports come as `Node.port`."""
        loops = [*filter(None, [position.loop]), *loops_around(position.block, self.pipeline)]
        variables = {loop.variable.text: loop for loop in reversed(loops)}
        found: Names = {}
        for name in wanted:
            if name in variables:
                found[name] = self.variable(variables[name])
            elif name == "loop" and loops:
                found[name] = typed("variable", name, LOOP, "`loop.index` numbers the innermost `for`'s passes from 0.")
            elif name in self._parameters and (name == INPUT or name not in self._nodes):
                found[name] = self._parameters[name]
            elif name in self._nodes and not self._is_variable(name):
                found |= self._read(name, position)
        return found

    def readable(self, position: Position) -> Names:
        """All that can be read there without closing a cycle, the nearest first."""
        loops = [*filter(None, [position.loop]), *loops_around(position.block, self.pipeline)]
        excluded = self._following(position.reader) | {INPUT, OUTPUT}
        nodes = [name for name in self._nodes if name not in excluded]
        found = self.names(position, [*(each.variable.text for each in loops), *self._parameters, *nodes, "loop"])
        return found | ({} if INPUT in self._parameters else self._read(INPUT, position))

    @cached_property
    def _shape(self) -> Shape:
        assert self.pipeline.wiring
        return Shape(self.pipeline.wiring)

    @cached_property
    def _aliases(self) -> dict[str, syntax.Use]:
        uses = (each for each in syntax.walk(self.pipeline.written.body) if isinstance(each, syntax.Use))
        return {use.alias.text: use for use in reversed(list(uses)) if use.alias}

    def _node(self, name: str) -> Symbol | None:
        made, definition = self.pipeline.nodes.get(name), self.definition(name)
        if name in (INPUT, OUTPUT):
            return Symbol("variable", name, symbols.declared(self.pipeline).signature)
        if isinstance(made, ir.Let):
            type = (_value(self._nodes[name]) if name in self._nodes else None) or UNKNOWN
            return Symbol("node", name, f"let {name}: {type}", made.doc, made.name.span)
        if isinstance(made, ir.For):
            signature = f"for {made.variable.text} in … as {name}"
            return Symbol("node", name, signature, made.doc, made.name.span) if made.is_named else self.variable(made)
        symbol = symbols.declared(definition) if definition else None
        if (use := self._aliases.get(name)) and use.alias:
            signature = f"use {use.source.node.text} as {name}" + (f"\n{symbol.signature}" if symbol else "")
            return Symbol("node", name, signature, symbol.doc if symbol else "", use.alias.span)
        return symbol

    def _is_variable(self, name: str) -> bool:
        made = self.pipeline.nodes.get(name)
        return isinstance(made, ir.For) and made.variable.text == name

    def _loops_of(self, name: str | None) -> tuple[str, ...]:
        return self._shape.around(self._shape.loop_of.get(name)) if name and name in self._nodes else ()

    def _read(self, name: str, position: Position) -> Names:
        node, symbol = self._nodes[name], self.node(name)
        if symbol is None:
            return {}
        inside = {*self._loops_of(position.reader), *(x.name.text for x in loops_around(position.block, self.pipeline))}
        left = [loop for loop in self._loops_of(name) if loop not in inside]

        def as_read(symbol: Symbol, path: str, type: Type | None) -> Symbol:
            if type is None:
                return replace(symbol, type=None)
            reading = f"{path}: {_listed(type, len(left))}"
            if node.kind == "let" and path == name:
                reading = f"let {reading}"
            elif path == name:
                reading += f"\n{symbol.signature}"
            symbol = replace(symbol, signature=reading, type=_listed(type, len(left)))
            note = f"Outside the loop `{left[0]}` it is a list. In its own pass it is `{type}`." if left else ""
            return _noted(symbol, note)

        found = {name: as_read(symbol, name, _value(node))}
        for port in node.source_ports:
            if each := self.port(name, port, entering=False):
                # A failure is read in its own pass, and a pass's item inside its loop.
                is_refused = (left and port == ERROR) or (node.kind == "for" and node.starts_pass(port))
                found[f"{name}.{port}"] = as_read(each, f"{name}.{port}", None if is_refused else node.gives(port))
        return found

    def _following(self, reader: str | None) -> set[str]:
        """The node, and all that wait for it or for a loop around it."""
        if reader is None or reader not in self._nodes:
            return set()
        followers: defaultdict[str, list[str]] = defaultdict(list)
        for edge in (*self._shape.edges, *self._shape.wiring.blocks.values()):
            if not self._shape.ends_pass(edge):
                followers[edge.source].append(edge.target)
        loops = set(self._loops_of(reader))
        after = [
            edge.target
            for edge in self._shape.edges
            if loops.intersection(self._shape.left(edge))
            or (edge.source in loops and not self._shape.starts_pass(edge))
        ]
        return set(reach([reader, *after], followers.__getitem__))


def _value(node: Node) -> Type | None:
    """What a node's bare name gives in its own pass."""
    if node.is_declared_loop:
        return node.gives(DONE)
    if node.kind not in ("task", "let") or not node.outputs:
        return None
    types = {name: port.type or UNKNOWN for name, port in node.outputs.items()}
    return next(iter(types.values())) if len(types) == 1 else shape(types)


def _listed(type: Type, times: int) -> Type:
    return type if not times or type == UNKNOWN else ListOf(_listed(type, times - 1))


def _noted(symbol: Symbol, note: str) -> Symbol:
    return replace(symbol, doc="\n\n".join(filter(None, (symbol.doc, note))))
