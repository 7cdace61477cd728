"""From a graph to its picture. A block is a frame, and an argument is an arrow from each node that it reads.

A declared loop is two boxes around its body, so that only a cycle needs an arrow back. A `for` has no end to draw.
"""

from collections import defaultdict
from collections.abc import Iterator
from itertools import chain

from pipec.api.pictures import Drawable, Groups
from pipec.render.pictures import picture as view
from pipec.render.pictures.picture import Arrow, Box, Frame, Picture, Port, Stroke
from pipec.render.text import duration
from pipec_compiler.ir.wiring import Edge, Wiring
from pipec_compiler.topology.cycles import find_knots
from pipec_compiler.topology.shape import Shape
from pipec_compiler.workspace import wirings_of
from pipec_model.graph import nodes, stages
from pipec_model.graph.nodes import AFTER, BODY_PORTS, END, ERROR, INDEX, INPUT, OTHERWISE, OUTPUT
from pipec_model.values.types import Channel

_ACTIONS = {stages.SHELL: "shell", stages.PYTHON: "python", stages.TEMPLATE: "template", stages.FAIL: "fail"}

_Block = tuple[str, str | None]


def picture_of(drawable: Drawable) -> Picture:
    """A pipeline that is called is drawn once, in a frame of its own, however many call it."""
    graph = drawable.graph
    picture = Picture(graph.name, graph.doc, [], [])
    for callee, wiring in wirings_of(graph).items():
        flow = graph if callee is None else graph.pipelines[callee]
        _PipelineBuilder(callee, flow, wiring, drawable.groups.get(callee, {})).add_to(picture)
    return picture


def node_key(callee: str | None, name: str) -> str:
    return name if callee is None else f"{callee}/{name}"


class _PipelineBuilder:
    def __init__(self, callee: str | None, flow: nodes.Flow, wiring: Wiring, groups: Groups) -> None:
        self.callee, self.flow, self.groups = callee, flow, groups
        self.shape = shape = Shape(wiring)
        self.nodes = {node.id: node for node in flow.nodes}
        waits = list(shape.waits())
        in_cycles = set(chain.from_iterable(find_knots({(first, second): edge for first, second, edge in waits})))
        self.cycle_edges = {edge for first, second, edge in waits if (first, second) in in_cycles}
        self.cycle_nodes = {first for first, _ in in_cycles}
        # Each node's block: the body of a loop, with no case, or a branch of a switch.
        self.blocks: dict[str, _Block] = {name: (loop, None) for name, loop in shape.loop_of.items()}
        self.blocks |= {name: branch for branch, members in shape.branches.items() for name in members}
        self.members: defaultdict[_Block | None, list[str]] = defaultdict(list)
        for name in shape.order if shape.has_cycle else flow.order or shape.order:
            self.members[self.blocks.get(name)].append(name)
        self.placed: set[str] = set()

    def add_to(self, picture: Picture) -> None:
        boxes = list(self._boxes())
        starts = {box.name: box for box in boxes if not box.is_end}
        ends = starts | {box.name: box for box in boxes if box.is_end}
        picture.boxes += boxes
        # An expression may read one port under several names, and so may the conditions of an `if`.
        edges = {
            (edge.source, edge.port, edge.target, "" if self.shape.nodes[edge.target].conditions else edge.input): edge
            for edge in self.shape.edges
        }.values()
        for edge in (*edges, *self._block_entries(starts)):
            source = (starts if self.shape.starts_pass(edge) else ends)[edge.source]
            target = (ends if self.shape.ends_pass(edge) else starts)[edge.target]
            type = self._carried(edge)
            stroke, in_cycle = self._stroke(edge, type), edge in self.cycle_edges
            picture.arrows.append(Arrow(source, edge.port, target, edge.input or AFTER, stroke, type, in_cycle))

    def _boxes(self) -> Iterator[Box]:
        shape, outermost = self.shape, () if self.callee is None else (Frame("pipeline", self.callee, self.callee),)
        if self.flow.inputs or shape.leaving[INPUT]:
            yield self._box(INPUT, "edge", outermost, outputs=_ports(self.flow.inputs))
        yield from self._members(self.members[None], outermost)
        # A cycle can put two loops inside each other.
        yield from self._members(shape.order, outermost)
        if self.flow.outputs or shape.feeds[OUTPUT]:
            yield self._box(OUTPUT, "edge", outermost, inputs=_ports(self.flow.outputs))

    def _members(self, names: list[str], around: tuple[Frame, ...]) -> Iterator[Box]:
        """The nodes, each followed by those of its blocks."""
        for name in (name for name in names if name not in self.placed):
            self.placed.add(name)
            node, frames = self.nodes[name], (*around, *self._groups(name, around))
            if isinstance(node, nodes.LoopNode):
                frames = (*frames, Frame("loop", _loop_title(node), name))
            box = self._member(node, frames)
            end = self._split_end(box) if self.shape.nodes[name].is_declared_loop else None
            yield box
            yield from self._members(self.members[name, None], frames)
            for case, title in _branch_titles(node):
                yield from self._members(self.members[name, case], (*frames, Frame("branch", title, (name, case))))
            yield from filter(None, [end])

    def _groups(self, name: str, around: tuple[Frame, ...]) -> list[Frame]:
        """Frames must nest, so a group that reaches into a block gets a second frame there."""
        if name not in self.shape.wiring.parallel:
            return []
        if name in self.groups:
            frames = [Frame("parallel", "parallel", block.start) for block in self.groups[name]]
            return [frame for frame in frames if frame not in around]
        is_marked = isinstance(self.nodes[name], nodes.ForNode) or any(map(Frame.is_parallel, around))
        return [] if is_marked else [Frame("parallel", "parallel", None)]

    def _box(
        self,
        name: str,
        shape: view.Shape,
        frames: tuple[Frame, ...],
        inputs: list[Port] | None = None,
        outputs: list[Port] | None = None,
    ) -> Box:
        key = node_key(self.callee, name)
        return Box(node=key, name=name, shape=shape, frames=frames, inputs=inputs or [], outputs=outputs or [])

    def _member(self, node: nodes.Node, frames: tuple[Frame, ...]) -> Box:
        shape, action = _action(node)
        box = self._box(node.id, shape, frames, _ports(node.inputs), self._outputs(node))
        if isinstance(node, nodes.LetNode):
            # Its output has the same type.
            box.inputs = [Port(port.name, "", port.note) for port in box.inputs]
        box.notes = [*filter(None, (node.uses, action, *_options(node)))]
        box.doc, box.in_cycle = node.doc, node.id in self.cycle_nodes
        return box

    def _split_end(self, loop: Box) -> Box:
        """Move the ports that settle after the passes to a box of their own."""
        taken = self.shape.nodes[loop.name].takes(END)
        after = [port for port in loop.outputs if port.name not in BODY_PORTS]
        loop.outputs = [port for port in loop.outputs if port.name in BODY_PORTS]
        end = self._box(loop.name, "loop", loop.frames, [Port(END, str(taken or ""))], after)
        end.is_end = True
        return end

    def _outputs(self, node: nodes.Node) -> list[Port]:
        wired, used = self.shape.nodes[node.id], {edge.port for edge in self.shape.leaving[node.id]}
        if isinstance(node, nodes.SwitchNode):
            # The frame of a branch has its condition.
            conditions = {case.name: f"when {case.when}" for case in node.cases if not case.body}
            names = [name for name in wired.outputs if name != OTHERWISE or _has_otherwise(node) or name in used]
            ports = [Port(name, str(wired.gives(name) or ""), conditions.get(name, "")) for name in names]
        elif isinstance(node, nodes.TaskNode) and isinstance(node.result, dict):
            ports = _ports(node.result)
        else:
            unread = {INDEX} - used if isinstance(node, nodes.ForNode) else ()
            ports = [Port(name, str(port.type or "")) for name, port in wired.outputs.items() if name not in unread]
        if ERROR in used:
            ports.append(Port(ERROR, str(wired.gives(ERROR))))
        return ports

    def _block_entries(self, boxes: dict[str, Box]) -> Iterator[Edge]:
        """An arrow from a `for` or an `if` to each node of its block that no arrow reaches from within that."""
        reached = set()
        for edge in self.shape.edges:
            if (entry := self.shape.wiring.blocks.get(edge.target)) and edge.source != INPUT:
                frame = _block_frame(boxes[edge.target])
                if edge.source == entry.source or frame in boxes[edge.source].frames:
                    reached.add(edge.target)
        return (edge for name, edge in self.shape.wiring.blocks.items() if name not in reached)

    def _carried(self, edge: Edge) -> str:
        """The type of the value that an edge delivers, if it delivers one."""
        type = self.shape.carried(edge)
        if edge.kind != "read":
            return str(type or "") if self.shape.nodes[edge.target].takes(edge.input) else ""
        depth = len(self.shape.left(edge))
        return f"{'List<' * depth}{type or 'all outputs'}{'>' * depth}"

    def _stroke(self, edge: Edge, type: str) -> Stroke:
        if edge.port == ERROR and edge.source != INPUT:
            return "error"
        if not type:
            return "order"
        return "channel" if isinstance(self.shape.carried(edge), Channel) else "value"


def _ports(ports: dict[str, nodes.Port]) -> list[Port]:
    return [
        Port(name, port.type, f"= {port.expression}" if port.expression else "", port.doc)
        for name, port in ports.items()
    ]


def _block_frame(box: Box) -> Frame | None:
    """The frame of the loop or branch that a node stands in. A loop's own frame holds its box too."""
    blocks = [frame for frame in box.frames if frame.is_block and frame.key != box.name]
    return blocks[-1] if blocks else None


def _loop_title(node: nodes.LoopNode) -> str:
    return f"{'parallel ' if node.parallel else ''}for {node.variable}" if isinstance(node, nodes.ForNode) else ""


def _branch_titles(node: nodes.Node) -> Iterator[tuple[str, str]]:
    if isinstance(node, nodes.SwitchNode):
        for number, case in enumerate(node.cases):
            yield case.name, f"{'else if' if number else 'if'} {case.when}"
        yield OTHERWISE, "else"


def _has_otherwise(node: nodes.SwitchNode) -> bool:
    """An `if` with no `else` does not show the way out that leads nowhere."""
    return bool(node.otherwise) or not any(case.body for case in node.cases)


def _action(node: nodes.Node) -> tuple[view.Shape, str]:
    tag = str(node.__struct_config__.tag)
    match node:
        case nodes.StageNode():
            return "task", "" if node.stage == stages.EMPTY else _ACTIONS.get(node.stage, node.stage)
        case nodes.CallNode():
            return "call", f"call {node.pipeline}"
        case nodes.AskNode():
            return "wait", tag
        case nodes.WaitNode():
            return "wait", f"wait {node.signal}"
        case nodes.SleepNode():
            return "wait", f"sleep {node.seconds_expression or duration(node.seconds)}"
        case nodes.SignalNode():
            return "task", f"signal {node.signal}"
        case nodes.SwitchNode():
            return "switch", "" if any(case.body for case in node.cases) else tag
        case nodes.LetNode():
            return "let", tag
        case nodes.WhileNode():
            return "loop", f"while {node.condition or ''}".rstrip()
        case nodes.LoopNode():
            return "loop", tag
    return "edge", tag


def _options(node: nodes.Node) -> Iterator[str | None]:
    if isinstance(node, nodes.ListLoopNode):
        yield node.concurrency and f"concurrency {node.concurrency}"
    if isinstance(node, nodes.WhileNode):
        yield node.limit and f"limit {node.limit}"
    if isinstance(node, nodes.TaskNode):
        yield node.placement and f"@{node.placement}"
        yield f"retry {node.retry.times}" if node.retry else None
        yield "always" if node.always else None
