"""Splits one flow into its blocks, and works out who waits for whom."""

from collections import Counter, defaultdict
from collections.abc import Iterable

from msgspec.structs import replace

from pipec_model.graph import nodes as graph
from pipec_model.graph.nodes import BODY_PORTS, DONE, END, ERROR, INPUT, OK, OUTPUT, VALUE
from pipec_model.graph.type_names import GraphTypes
from pipec_runtime.jobs.ports import TypedPort
from pipec_runtime.plan.blocks import ENTRY, Bind, Block, Inlet, Join, Ordering, PlanNode, Source


def indexed(flow: graph.Flow, types: GraphTypes, bind: Bind) -> Block:
    return _Indexer(flow, types, bind).top


class _Indexer:
    def __init__(self, flow: graph.Flow, types: GraphTypes, bind: Bind) -> None:
        self._types = types
        self._bind = bind
        self._flow = flow
        self.top = Block(flow)
        self._nodes: dict[str, PlanNode] = {}
        loops = [node for node in flow.nodes if isinstance(node, graph.LoopNode)]
        self._bodies = {loop.id: Block(flow) for loop in loops}
        self._loop_of = {member: loop.id for loop in loops for member in loop.body or ()}
        self._entering: dict[tuple[str, bool], list[graph.Edge]] = defaultdict(list)
        for edge in {
            (edge.source, edge.port, edge.target, edge.input): edge for edge in graph.all_edges(flow)
        }.values():
            self._entering[edge.target, edge.input == END and edge.target in self._bodies].append(edge)
        self.top.inputs = self._ports(flow.inputs)
        self.top.written_by_name = flow.outputs.keys() & _variables_written(flow)
        self._number_nodes()
        self._join_nodes()
        self._link(self.top)
        for body in self._bodies.values():
            self._link(body)

    def _number_nodes(self) -> None:
        written = {node.id: (place, node) for place, node in enumerate(self._flow.nodes)}
        for name in self._flow.order or ():
            place, node = written[name]
            block = self._bodies[self._loop_of[name]] if name in self._loop_of else self.top
            self._nodes[name] = PlanNode(self._bind, node, len(block.nodes), place)
            self._nodes[name].body = self._bodies.get(name)
            block.nodes.append(self._nodes[name])

        for names in self._flow.units or ():
            members = sorted((self._nodes[name] for name in names), key=lambda member: member.index)
            members[0].group = members
            for member in members:
                member.first_of_group = members[0]

    def _join_nodes(self) -> None:
        for name, planned in self._nodes.items():
            node, edges = planned.node, self._entering[name, False]
            planned.join = self._join(self._ports(_inputs(node)), edges, self._loop_of.get(name), node.alternatives)
            if isinstance(node, graph.LoopNode):
                ports = self._ports({END: node.end} if node.end else {}, "the value for")
                self._bodies[name].end = self._join(ports, self._entering[name, True], name, None)
        self.top.end = self._join(self._ports(self._flow.outputs, "output"), self._entering[OUTPUT, False], None, None)

    def _ports(self, ports: dict[str, graph.Port], label: str = "input") -> dict[str, TypedPort]:
        return {name: TypedPort(name, port, self._types, label) for name, port in ports.items()}

    def _join(
        self, ports: dict[str, TypedPort], edges: list[graph.Edge], loop: str | None, groups: list[list[str]] | None
    ) -> Join:
        inlets = {name: Inlet(port, []) for name, port in ports.items()}
        groups_of = defaultdict(list)
        for number, group in enumerate(groups or ()):
            for member in group:
                groups_of[member].append(number)
        join = Join(list(inlets.values()), [], [])
        for edge in edges:
            has_value = edge.port in self._flow.inputs if edge.source == INPUT else edge.port != OK
            inlet = inlets.get(edge.input) if has_value else None
            source = self._source(edge, inlet.port if inlet else None, loop)
            if inlet:
                inlet.sources.append(source)
                join.sources.append(source)
            else:
                orderings = self._orderings(edge, source, groups_of[f"{edge.source}.{edge.port}"])
                join.orderings += orderings
                join.sources += [each.source for each in orderings]
        return join

    def _orderings(self, edge: graph.Edge, source: Source, groups: list[int]) -> list[Ordering]:
        """A switch's `ok` stands for all of its cases, as alternatives in a group whose number no other has."""
        node = self._nodes[edge.source].node if source.index != ENTRY else None
        if edge.port != OK or not isinstance(node, graph.SwitchNode):
            return [Ordering(source, groups)]
        groups = [*groups, -1 - self._nodes[edge.source].written]
        exits = [*(case.name for case in node.cases), graph.OTHERWISE]
        return [Ordering(replace(source, exit=exit), groups) for exit in exits]

    def _source(self, edge: graph.Edge, port: TypedPort | None, loop: str | None) -> Source:
        if edge.source == INPUT:
            sent = self._flow.inputs[edge.port].type if port else None
            return Source(ENTRY, loop is not None, OK, edge.port if port else None, _differs(sent, port))
        planned = self._nodes[edge.source]
        node = planned.node
        variable = node.outputs[edge.port] if port else None
        needs_check = _differs(_type_sent(node, edge.port), port)
        if edge.source == loop and edge.port in BODY_PORTS:
            return Source(ENTRY, False, OK, variable, needs_check)
        exit = edge.port if edge.port == ERROR or isinstance(node, graph.SwitchNode) else OK
        return Source(planned.index, self._loop_of.get(edge.source) != loop, exit, variable, needs_check)

    def _link(self, block: Block) -> None:
        """Work out who waits for whom, who handles whose failure, and when each variable can be dropped."""
        awaited: dict[int, set[int]] = defaultdict(set)
        for planned in block.nodes:
            inside = [source for source in planned.join.sources if not source.outside]
            if planned.body is not None:
                planned.body_needs = [need for member in planned.body.nodes if (need := _needs_from_outside(member))]
                planned.body_sources = _sources_outside(planned.body)
                inside += planned.body_sources
            awaited[(planned.first_of_group or planned).index].update(source.index for source in inside)
            for source in inside:
                if source.exit == ERROR and not planned.always:
                    block.nodes[source.index].handlers.add(planned.index)
        block.sources_to_settle = [0] * len(block.nodes)
        for waiter, earlier in awaited.items():
            earlier -= {ENTRY, *(member.index for member in block.nodes[waiter].group)}
            for index in earlier:
                block.nodes[index].successors.append(waiter)
            block.sources_to_settle[waiter] = len(earlier)
        block.first = [waiter for waiter, earlier in awaited.items() if not earlier]
        for source in block.end.sources:
            if source.exit == ERROR and not source.outside:
                block.nodes[source.index].error_leaves = True
        _count_readers(block, kept=self._flow.outputs if block is self.top else ())


def _inputs(node: graph.Node) -> dict[str, graph.Port]:
    """A list loop that declares its items as `Json` still needs a list."""
    if isinstance(node, graph.ListLoopNode):
        name, port = next(iter(node.inputs.items()))
        if port.type == "Json":
            return node.inputs | {name: replace(port, type="List<Json>")}
    return node.inputs


def _variables_written(flow: graph.Flow) -> set[str]:
    written = set(flow.inputs)
    for node in flow.nodes:
        written.update(node.expose.values())
        for field, variable in node.outputs.items():
            written.add(graph.variable_written(field, variable))
    return written


def _type_sent(node: graph.Node, port: str) -> str | None:
    """The type that a port's value is already known to have, where the graph says so."""
    first = next((each.type for each in node.inputs.values()), None)
    if port == ERROR:
        return "Error"
    if isinstance(node, graph.SwitchNode) or port == graph.START:
        return first
    if isinstance(node, graph.TaskNode):
        if isinstance(node.result, dict):
            return node.result[port].type if port in node.result else None
        return node.result if port == VALUE else None
    if port == graph.ITEM and first:
        return first.removesuffix("?").partition("<")[2][:-1]
    if port == DONE and isinstance(node, graph.MapNode) and node.end:
        return f"List<{node.end.type}>"
    return None


def _differs(sent: str | None, port: TypedPort | None) -> bool:
    """Checking a value costs its size, so it is left out where the source's type is the port's own."""
    if port is None:
        return False
    return (
        port.port.type.removesuffix("?") != (f"List<{sent}>" if port.port.gather else sent) and port.port.type != sent
    )


def _sources_outside(body: Block) -> list[Source]:
    joins = [*(member.join for member in body.nodes), body.end]
    return [source for join in joins for source in join.sources if source.outside]


def _needs_from_outside(member: PlanNode) -> Join | None:
    """The part of a body node's join that is decided before any pass."""
    join = member.join
    inner_groups = {group for each in join.orderings if not each.source.outside for group in each.groups}
    inlets = [each for each in join.inlets if each.sources and all(source.outside for source in each.sources)]
    orderings = [each for each in join.orderings if each.source.outside and inner_groups.isdisjoint(each.groups)]
    return Join(inlets, orderings, []) if (inlets or orderings) and not member.always else None


def _count_readers(block: Block, kept: Iterable[str]) -> None:
    members = {planned: planned.with_body() for planned in block.nodes}
    consumed = {variable for group in members.values() for each in group for variable in each.node.consume}
    consumed -= {*kept, *(source.variable for source in block.end.sources)}
    if not consumed:
        return
    for planned, group in members.items():
        touched = {source.variable for source in planned.body.end.sources} if planned.body else set()
        for each in group:
            touched.update(each.node.consume, each.node.expose, each.reads.get("vars", ()))
            touched.update(source.variable for source in each.join.sources)
        planned.releases = sorted(consumed if "*" in touched else consumed.intersection(touched))
    block.readers = dict(Counter(variable for planned in block.nodes for variable in planned.releases))
