"""From a graph to its picture. A loop is two boxes around its body, so that only a cycle needs an arrow back."""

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
from pipec_model.graph.nodes import BODY_PORTS, END, ERROR, INPUT, OUTPUT
from pipec_model.values.types import Channel

_ACTIONS = {stages.SHELL: "shell", stages.PYTHON: "python", stages.TEMPLATE: "template", stages.FAIL: "fail"}


def picture_of(drawable: Drawable) -> Picture:
    """A pipeline that is called is drawn once, in a frame of its own, however many call it."""
    graph = drawable.graph
    picture = Picture(graph.name, graph.doc, [], [])
    for callee, wiring in wirings_of(graph).items():
        flow = graph if callee is None else graph.pipelines[callee]
        _PipelineBuilder(callee, flow, wiring, drawable.groups.get(callee)).add_to(picture)
    return picture


def node_key(callee: str | None, name: str) -> str:
    return name if callee is None else f"{callee}/{name}"


class _PipelineBuilder:
    def __init__(self, callee: str | None, flow: nodes.Flow, wiring: Wiring, groups: Groups | None) -> None:
        self.callee, self.flow, self.groups = callee, flow, groups
        self.shape = Shape(wiring)
        self.nodes = {node.id: node for node in flow.nodes}
        self.outermost = () if callee is None else (Frame("pipeline", callee, callee),)
        waits = list(self.shape.waits())
        knotted = set(chain.from_iterable(find_knots({(first, second): edge for first, second, edge in waits})))
        self.knotted_edges = {edge for first, second, edge in waits if (first, second) in knotted}
        self.knotted_nodes = {first for first, _ in knotted}

    def add_to(self, picture: Picture) -> None:
        shape = self.shape
        boxes = list(self._boxes())
        starts = {box.name: box for box in boxes if not box.is_end}
        ends = starts | {box.name: box for box in boxes if box.is_end}
        picture.boxes += boxes
        for edge in shape.edges:
            source = (starts if shape.starts_pass(edge) else ends)[edge.source]
            target = (ends if shape.ends_pass(edge) else starts)[edge.target]
            type = shape.carried(edge) if shape.nodes[edge.target].takes(edge.input) else None
            stroke, in_cycle = self._stroke(edge, type is not None), edge in self.knotted_edges
            picture.arrows.append(Arrow(source, edge.port, target, edge.input, stroke, str(type or ""), in_cycle))

    def _boxes(self) -> Iterator[Box]:
        shape = self.shape
        if self.flow.inputs or shape.leaving[INPUT]:
            yield self._box(INPUT, "edge", outputs=_ports(self.flow.inputs))
        order = shape.order if shape.has_cycle else self.flow.order or shape.order
        place = {name: number for number, name in enumerate(order)}
        for name in order:
            if name in shape.loop_of and not shape.nodes[name].is_loop:
                continue
            box = self._member(name)
            yield box
            if shape.nodes[name].is_loop:
                body = (member for member in shape.bodies[name] if not shape.nodes[member].is_loop)
                yield from map(self._member, sorted(body, key=place.__getitem__))
                yield self._split_end(box)
        if self.flow.outputs or shape.feeds[OUTPUT]:
            yield self._box(OUTPUT, "edge", inputs=_ports(self.flow.outputs))

    def _box(
        self, name: str, shape: view.Shape, inputs: list[Port] | None = None, outputs: list[Port] | None = None
    ) -> Box:
        key, frames = node_key(self.callee, name), self._frames(name)
        return Box(node=key, name=name, shape=shape, frames=frames, inputs=inputs or [], outputs=outputs or [])

    def _member(self, name: str) -> Box:
        node = self.nodes[name]
        shape, action = _action(node)
        box = self._box(name, shape, _ports(node.inputs), self._outputs(node))
        box.notes, box.doc, box.in_cycle = (
            [*filter(None, (action, *_options(node)))],
            node.doc,
            name in self.knotted_nodes,
        )
        return box

    def _split_end(self, loop: Box) -> Box:
        """Move the ports that settle after the passes to a box of their own."""
        taken = self.shape.nodes[loop.name].takes(END)
        after = [port for port in loop.outputs if port.name not in BODY_PORTS]
        loop.outputs = [port for port in loop.outputs if port.name in BODY_PORTS]
        end = self._box(loop.name, "loop", [Port(END, str(taken or ""))], after)
        end.is_end = True
        return end

    def _outputs(self, node: nodes.Node) -> list[Port]:
        wired = self.shape.nodes[node.id]
        if isinstance(node, nodes.SwitchNode):
            conditions = {case.name: f"when {case.when}" for case in node.cases}
            ports = [Port(name, str(wired.gives(name) or ""), conditions.get(name, "")) for name in wired.outputs]
        elif isinstance(node, nodes.TaskNode) and isinstance(node.result, dict):
            ports = _ports(node.result)
        else:
            ports = [Port(name, str(port.type or "")) for name, port in wired.outputs.items()]
        if any(edge.port == ERROR for edge in self.shape.leaving[node.id]):
            ports.append(Port(ERROR, str(wired.gives(ERROR))))
        return ports

    def _frames(self, name: str) -> tuple[Frame, ...]:
        """Frames must nest, so a group that reaches into a loop's body gets a second frame there."""
        loop = name if self.shape.nodes[name].is_loop else self.shape.loop_of.get(name)
        if loop is None:
            return (*self.outermost, *self._groups(name))
        around = self._groups(loop)
        inside = (group for group in self._groups(name) if group not in around)
        return (*self.outermost, *around, Frame("loop", "", loop), *inside)

    def _groups(self, name: str) -> list[Frame]:
        if name not in self.shape.wiring.parallel:
            return []
        blocks = [None] if self.groups is None else [block.start for block in self.groups[name]]
        return [Frame("parallel", "parallel", block) for block in blocks]

    def _stroke(self, edge: Edge, has_value: bool) -> Stroke:
        if edge.port == ERROR and edge.source != INPUT:
            return "error"
        if not has_value:
            return "order"
        return "channel" if isinstance(self.shape.carried(edge), Channel) else "value"


def _ports(ports: dict[str, nodes.Port]) -> list[Port]:
    return [Port(name, port.type, doc=port.doc) for name, port in ports.items()]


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
            return "switch", tag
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
