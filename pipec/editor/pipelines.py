"""A pipeline as the canvas and the list show it: its nodes in running order, its wires, and the frames around them."""

from collections.abc import Iterator
from typing import Literal

from msgspec import UNSET, Struct, json

from pipec_compiler import ir
from pipec_compiler.edit.arguments import is_plain
from pipec_compiler.edit.connections import target_ports, wanted_type
from pipec_compiler.edit.declarations import declaration_span, signature_span
from pipec_compiler.edit.draft import Draft
from pipec_compiler.edit.nodes import note_of
from pipec_compiler.ir.wiring import Edge
from pipec_grammar import syntax
from pipec_grammar.edits.bodies import Body
from pipec_grammar.edits.text import holds
from pipec_grammar.expression import Node as Statement
from pipec_grammar.source import Span
from pipec_model.graph.nodes import AFTER, CONCURRENCY, ERROR, INDEX, INPUT, KEY, OK, OUTPUT
from pipec_model.values.types import UNKNOWN, Channel, Nullable, Type, parts


class Port(Struct, omit_defaults=True):
    """`value` is the expression that is written for an input. A port that `is_minor` is seldom connected."""

    name: str
    type: str
    is_minor: bool = False
    is_missing: bool = False
    takes_expression: bool = False
    value: str = ""
    is_computed: bool = False
    default: str = ""


class Node(Struct):
    """`lines` are the first and last of each statement that names it. `declared` names its declaration, if the file
    has that, and `block` is the number of the block that it stands in.
    """

    name: str
    kind: str
    title: str
    summary: str
    note: str
    inputs: list[Port]
    outputs: list[Port]
    frame: int | None
    block: int
    lines: list[tuple[int, int]]
    declared: str
    declaration: str


class Wire(Struct):
    source: str
    port: str
    target: str
    input: str
    stroke: Literal["value", "order", "error", "channel"] = "value"
    type: str = ""


class Frame(Struct):
    """`outer` is a frame's number. `block` is that of the block that it shows, which a declared loop does not have."""

    kind: Literal["loop", "if", "branch", "parallel"]
    title: str
    outer: int | None
    node: str | None = None
    block: int | None = None


class Pipeline(Struct):
    """`blocks` describes each block, by its number."""

    name: str
    signature: str
    text: str
    nodes: list[Node]
    wires: list[Wire]
    frames: list[Frame]
    blocks: list[str]


def describe(draft: Draft) -> Pipeline:
    frames, written = _Frames(draft), draft.pipeline.written
    nodes = [_node(draft, name, frames) for name in (INPUT, *draft.shape.order, OUTPUT)]
    for body in draft.rewrite.bodies:
        if not body.statements:
            frames.of_body(body)
    wires = {(x.source, x.port, x.target, x.input): wire_of(draft, x) for x in draft.shape.edges}
    blocks = [_title(each) or draft.pipeline.name for each in draft.rewrite.bodies]
    signature = signature_span(draft).text.strip()
    return Pipeline(draft.pipeline.name, signature, written.span.text, nodes, [*wires.values()], frames.all, blocks)


def nodes_at(draft: Draft, span: Span) -> list[str]:
    """The nodes that a diagnostic at this span is about."""
    pipeline, wiring = draft.pipeline, draft.wiring
    if span.source is not pipeline.span.source:
        return []
    if not holds(pipeline.written.span, span):
        declared = ((name, declaration_span(draft.module, each.name)) for name, each in pipeline.members.items())
        return [name for name, place in declared if place and holds(place, span)]
    places = [(place, name) for name, place in wiring.mentions.items() if place == span]
    places += [(each.span, name) for name, own in draft.own.items() for each in own]
    places += [(arrow.use.span, arrow.target) for arrow in draft.arrows]
    places += [(each.span, INPUT) for each in pipeline.written.parameters]
    places += [(port.span, OUTPUT) for port in wiring.nodes[OUTPUT].inputs.values()]
    around = [(place.end - place.start, name) for place, name in places if holds(place, span) and name in wiring.nodes]
    return [min(around, key=lambda each: each[0])[1]] if around else []


def _node(draft: Draft, name: str, frames: "_Frames") -> Node:
    node, definition = draft.node(name), draft.pipeline.members.get(name)
    kind = "if" if node.conditions else kind_of(definition) if definition else node.kind
    declaration = definition and declaration_span(draft.module, definition.name)
    spans = [_head(each) for each in draft.mentions(name)] or [draft.pipeline.span]
    made = draft.pipeline.nodes.get(name)
    return Node(
        name=name,
        kind=kind,
        title=f"for {made.variable.text}" if isinstance(made, ir.For) else "if" if node.conditions else name,
        summary=_summary(draft, name, kind),
        note=note_of(draft, name),
        inputs=list(_inputs(draft, name)),
        outputs=list(_outputs(draft, name)),
        frame=frames.of_node(name),
        block=draft.rewrite.bodies.index(draft.home(name)),
        lines=[(each.line, each.source.position(each.end)[0]) for each in spans],
        declared=definition.name if definition and declaration else "",
        declaration=declaration.text if declaration else "",
    )


def _head(statement: Statement) -> Span:
    """A block's first line stands for it."""
    span = statement.span
    return span.source.span(span.start, span.start) if isinstance(statement, syntax.For | syntax.If) else span


def kind_of(named: ir.Definition | ir.Pipeline) -> str:
    """The keyword of a declaration, or for a task that of its action."""
    if isinstance(named, ir.PipelineCall | ir.Pipeline):
        return "call"
    if isinstance(named, ir.Task):
        return named.action_statement.keyword.text if named.action_statement else "return"
    return named.kind if isinstance(named, ir.Loop) else "switch"


def _summary(draft: Draft, name: str, kind: str) -> str:
    definition, statement = draft.pipeline.members.get(name), draft.statement(name)
    match statement:
        case syntax.Let(value=value):
            return f"= {value.span.text_on_one_line}"
        case syntax.For(items=items):
            return f"in {items.span.text_on_one_line}"
        case syntax.If():
            return f"{len(statement.branches)} branches" if statement.branches[1:] else "1 branch"
    if definition is None:
        return {INPUT: "the parameters", OUTPUT: "the result"}.get(name, "not declared")
    action = definition.action_statement if isinstance(definition, ir.Task) else None
    what = action.name.text if isinstance(action, syntax.Invoke) else _SUMMARIES.get(kind, kind)
    return what if definition.name == name else f"{definition.name} · {what}"


_SUMMARIES = {"return": "expression", "call": "pipeline"} | {
    kind: f"{kind} loop" for kind in ("map", "filter", "foreach", "while")
}


def _inputs(draft: Draft, name: str) -> Iterator[Port]:
    node, definition = draft.node(name), draft.pipeline.members.get(name)
    for input in target_ports(draft, name):
        type, binding = node.takes(input) or wanted_type(node, input), draft.binding(name, input)
        declared, port = definition and definition.parameters.get(input), node.inputs.get(input)
        is_needed = node.ends_pass(input) or bool(port and not port.has_default and not isinstance(type, Nullable))
        yield Port(
            input,
            _shown(type),
            is_minor=input == AFTER or (node.kind == "for" and input in (KEY, CONCURRENCY)),
            is_missing=bool(type) and is_needed and not (binding or input in draft.shape.feeds[name]),
            takes_expression=input != AFTER and not node.ends_pass(input),
            value=binding.value.span.text if binding else "",
            is_computed=bool(binding and not is_plain(binding)),
            default=_default(declared) if declared else "",
        )


def _outputs(draft: Draft, name: str) -> Iterator[Port]:
    """The cases of an `if` show as frames."""
    node, connected = draft.node(name), {edge.port for edge in draft.shape.leaving[name]}
    for port in node.source_ports:
        if port in connected or (not (node.conditions and port in node.outputs) and (name, port) != (INPUT, OK)):
            is_minor = port not in node.outputs or (node.is_loop and port == INDEX)
            default = _default(draft.pipeline.parameters[port]) if name == INPUT and not is_minor else ""
            yield Port(port, _shown(node.gives(port)), is_minor, default=default)


def _default(port: ir.Port) -> str:
    return port.default_expression or ("" if port.default is UNSET else json.encode(port.default).decode())


def wire_of(draft: Draft, edge: Edge) -> Wire:
    wire, value = Wire(edge.source, edge.port, edge.target, edge.input), draft.shape.carried(edge)
    is_order = edge.kind == "arrow" and (value is None or draft.node(edge.target).takes(edge.input) is None)
    is_error = edge.port == ERROR and edge.source != INPUT
    wire.stroke = "error" if is_error else "order" if is_order else "channel" if isinstance(value, Channel) else "value"
    wire.type = "" if is_order else _shown(value)
    for _ in draft.shape.left(edge) if wire.type and edge.kind == "read" else ():
        wire.type = f"List<{wire.type}>"
    return wire


def _shown(type: Type | None) -> str:
    return "" if type is None or UNKNOWN in parts(type) else str(type)


def _title(body: Body) -> str:
    match body.owner:
        case syntax.For(variable=variable, items=items, parallel=parallel):
            return f"{'parallel ' * parallel}for {variable.text} in {items.span.text_on_one_line}"
        case syntax.Branch(condition=condition):
            is_first = body.holder is not None and body.holder.span.start == body.owner.span.start
            return f"{'else ' * (not is_first)}if {condition.span.text_on_one_line}" if condition else "else"
        case syntax.Parallel():
            return "parallel"
    return ""


class _Frames:
    """Blocks nest as they are written. A declared loop's body is not written, so a frame is made for each place where
    its nodes are: a `parallel` that is partly inside one shows twice.
    """

    def __init__(self, draft: Draft) -> None:
        self._draft = draft
        self.all: list[Frame] = []
        self._numbers: dict[tuple[int | None, object], int] = {}
        self._owners = {id(draft.statement(name)): name for name in draft.pipeline.nodes}

    def of_node(self, name: str) -> int | None:
        """A loop or an `if` stands inside its own frame."""
        draft, node = self._draft, self._draft.node(name)
        if name in (INPUT, OUTPUT):
            return None
        outer, known = None, []
        around = draft.shape.around(draft.shape.loop_of.get(name))
        loop = next((each for each in reversed(around) if draft.node(each).is_declared_loop), None)
        # Mistakes can put declared loops inside each other.
        if loop and not (node.is_declared_loop and any(map(draft.shape.is_misnested, (name, *around)))):
            outer, known = self.of_node(loop), draft.home(loop).around()
        for body in draft.home(name).around()[1:]:
            outer = outer if body in known else self._of_block(body, outer)
        if node.is_declared_loop:
            return self._frame(name, Frame("loop", "", outer, name))
        if node.conditions:
            return self._frame(name, Frame("if", "", outer, name, self._number(draft.bodies_of(name)[0])))
        return self._of_block(draft.bodies_of(name)[0], outer) if node.kind == "for" else outer

    def of_body(self, body: Body) -> None:
        if owner := self._owners.get(id(body.holder)):
            own = self.of_node(owner)
            if own is not None:
                self._of_block(body, self.all[own].outer)

    def _of_block(self, body: Body, outer: int | None) -> int:
        owner, number = self._owners.get(id(body.holder)), self._number(body)
        if isinstance(body.owner, syntax.Branch) and owner:
            first = self._number(self._draft.bodies_of(owner)[0])
            whole = self._frame(owner, Frame("if", "", outer, owner, first))
            return self._frame(body, Frame("branch", _title(body), whole, owner, number))
        if isinstance(body.owner, syntax.For):
            return self._frame(body, Frame("loop", "parallel" * body.owner.parallel, outer, owner, number))
        return self._frame(body, Frame("parallel", "parallel", outer, None, number))

    def _number(self, body: Body) -> int:
        return self._draft.rewrite.bodies.index(body)

    def _frame(self, subject: object, frame: Frame) -> int:
        number = self._numbers.setdefault((frame.outer, subject), len(self.all))
        if number == len(self.all):
            self.all.append(frame)
        return number
