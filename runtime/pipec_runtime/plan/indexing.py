"""Splits one flow into its blocks, and works out who waits for whom."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from typing import Any

from msgspec.structs import astuple, replace

from pipec_model.graph import nodes as graph
from pipec_model.graph.nodes import BODY_PORTS, DONE, END, ERROR, INPUT, ITEMS, KEY, OK, OUTPUT, VALUE
from pipec_model.graph.type_names import GraphTypes
from pipec_runtime.jobs.ports import TypedPort
from pipec_runtime.plan.blocks import (
    ALL_OUTPUTS,
    ENTRY,
    HIDDEN,
    Argument,
    Bind,
    Block,
    Inlet,
    Join,
    Ordering,
    PlanNode,
    Source,
)
from pipec_runtime.plan.expressions import WiredExpression

Constants = Callable[[str], dict[str, Any]]


def indexed(flow: graph.Flow, types: GraphTypes, bind: Bind, constants: Constants) -> Block:
    return _Indexer(flow, types, bind, constants).top


class _Indexer:
    def __init__(self, flow: graph.Flow, types: GraphTypes, bind: Bind, constants: Constants) -> None:
        self._types = types
        self._bind = bind
        self._constants = constants
        self._flow = flow
        self.top = Block(flow)
        self._nodes: dict[str, PlanNode] = {}
        self._bodies = {node.id: Block(flow) for node in flow.nodes if isinstance(node, graph.LoopNode)}
        self._loop_of = graph.loop_of(flow)
        self._entering: dict[tuple[str, bool], list[graph.Edge]] = defaultdict(list)
        for edge in {astuple(edge): edge for edge in graph.all_edges(flow)}.values():
            self._entering[edge.target, edge.input == END and edge.target in self._bodies].append(edge)
        self.top.inputs = self._ports(flow.inputs, flow.module)
        self.top.written_by_name = flow.outputs.keys() & _variables_written(flow)
        self._number_nodes()
        self._join_nodes()
        # A loop waits for what enters its body, so inner bodies come first.
        for loop in sorted(self._bodies, key=lambda name: -len(self._loops_around(name))):
            _link(self._bodies[loop], kept=())
        _link(self.top, kept=flow.outputs)

    def _number_nodes(self) -> None:
        written = {node.id: (place, node) for place, node in enumerate(self._flow.nodes)}
        for name in self._flow.order or ():
            place, node = written[name]
            block = self._bodies[self._loop_of[name]] if name in self._loop_of else self.top
            self._nodes[name] = PlanNode(self._bind, node, len(block.nodes), place, self._constants(node.module))
            self._nodes[name].body = self._bodies.get(name)
            block.nodes.append(self._nodes[name])

        for names in self._flow.units or ():
            members = sorted((self._nodes[name] for name in names), key=lambda member: member.index)
            members[0].group = members
            for member in members:
                member.first_of_group = members[0]

    def _join_nodes(self) -> None:
        flow, branch_of = self._flow, graph.branch_of(self._flow)
        for name, planned in self._nodes.items():
            node, loops = planned.node, self._loops_around(name)
            ports = self._ports(_inputs(node), node.module)
            join = planned.join = self._join(ports, self._entering[name, False], loops, node)
            if name in branch_of:
                switch, case = branch_of[name]
                planned.guard = self._source(graph.Edge(source=switch, port=case, target=name), loops, False)
                join.orderings.append(Ordering(planned.guard, []))
                join.sources.append(planned.guard)
            if isinstance(node, graph.LoopNode):
                ports = self._ports({END: node.end} if node.end else {}, node.module, "the value for")
                self._bodies[name].end = self._join(ports, self._entering[name, True], [*loops, name])
        self.top.end = self._join(self._ports(flow.outputs, flow.module, "output"), self._entering[OUTPUT, False], [])

    def _loops_around(self, name: str) -> list[str]:
        """The outermost first."""
        loops = []
        while name in self._loop_of:
            name = self._loop_of[name]
            loops.append(name)
        return loops[::-1]

    def _ports(self, ports: dict[str, graph.Port], module: str, label: str = "input") -> dict[str, TypedPort]:
        constants = self._constants(module)
        return {name: TypedPort(name, port, self._types, label, constants) for name, port in ports.items()}

    def _join(
        self, ports: dict[str, TypedPort], edges: list[graph.Edge], loops: list[str], node: graph.Node | None = None
    ) -> Join:
        # A `let` or a `for` has no use for a null in place of a dead value.
        may_be_null = not isinstance(node, graph.LetNode | graph.ForNode)
        inlets = {name: Inlet(port, [], port.optional and may_be_null) for name, port in ports.items()}
        groups_of = defaultdict(list)
        for number, group in enumerate((node and node.alternatives) or ()):
            for member in group:
                groups_of[member].append(number)
        join = Join(list(inlets.values()), [], [])
        named: dict[str, dict[str, Source]] = defaultdict(dict)
        for edge in edges:
            has_value = edge.port in self._flow.inputs if edge.source == INPUT else edge.port != OK
            if edge.alias is not None:
                source = named[edge.input][edge.alias] = self._source(edge, loops, True)
                join.sources.append(source)
            elif has_value and (inlet := inlets.get(edge.input)):
                source = replace(self._source(edge, loops, True), needs_check=_differs(self._sent(edge), inlet.port))
                inlet.sources.append(source)
                join.sources.append(source)
            else:
                source = self._source(edge, loops, False)
                orderings = self._orderings(edge, source, groups_of[f"{edge.source}.{edge.port}"])
                join.orderings += orderings
                join.sources += [each.source for each in orderings]
        for name, inlet in inlets.items():
            if (port := inlet.port.port).expression is not None:
                inlet.argument = self._argument(port.expression, named[name], _label(node, name), port.source)
                inlet.sources = list(named[name].values())
        if isinstance(node, graph.SwitchNode):
            for case in node.cases:
                label = "the condition" if case.source else ""
                join.deferred[case.name] = self._argument(case.when, named[case.name], label, case.source)
        elif isinstance(node, graph.ForNode) and (key := node.inputs.get(KEY)) and key.expression is not None:
            join.deferred[KEY] = self._argument(key.expression, named[KEY], _label(node, KEY), key.source)
        return join

    def _argument(self, text: str, sources: dict[str, Source], label: str, at: graph.Position | None) -> Argument:
        expression, constants = WiredExpression(text, sources), self._constants(self._flow.module)
        read = {name: constants[name] for name in expression.reads if name in constants}
        return Argument(expression, sources, read, label + (f" ({at})" if at else ""))

    def _orderings(self, edge: graph.Edge, source: Source, groups: list[int]) -> list[Ordering]:
        """A switch's `ok` stands for all of its cases, as alternatives in a group whose number no other has."""
        node = self._nodes[edge.source].node if source.index != ENTRY else None
        if edge.port != OK or not isinstance(node, graph.SwitchNode):
            return [Ordering(source, groups)]
        groups = [*groups, -1 - self._nodes[edge.source].written]
        exits = [*(case.name for case in node.cases), graph.OTHERWISE]
        return [Ordering(replace(source, exit=exit), groups) for exit in exits]

    def _source(self, edge: graph.Edge, loops: list[str], carries: bool) -> Source:
        """The edge as seen from a target inside `loops`. Each loop that it leaves gets a list to collect."""
        if edge.source == INPUT:
            return Source(ENTRY, len(loops), OK, edge.port if carries else None, INPUT)
        planned, around = self._nodes[edge.source], self._loops_around(edge.source)
        variable = planned.variable_for(ALL_OUTPUTS if edge.port == OK else edge.port) if carries else None
        if planned.body is not None and edge.port in BODY_PORTS:
            source, around = Source(ENTRY, 0, OK, variable, planned.id), [*around, planned.id]
        else:
            exit = edge.port if edge.port == ERROR or isinstance(planned.node, graph.SwitchNode) else OK
            source = Source(planned.index, 0, exit, variable, planned.id)
        while around != loops[: len(around)]:
            loop, field = self._nodes[around.pop()], f"{edge.source}.{edge.port}"
            assert loop.body is not None
            loop.body.collected[field] = source
            source = Source(loop.index, 0, OK, loop.variable_for(field), planned.id)
        return replace(source, up=len(loops) - len(around))

    def _sent(self, edge: graph.Edge) -> str | None:
        """The type that an edge's value is already known to have, where the graph says so."""
        if edge.source == INPUT:
            return self._flow.inputs[edge.port].type
        node, port = self._nodes[edge.source].node, edge.port
        first = next((each.type for each in _inputs(node).values()), None)
        if port == ERROR:
            return "Error"
        if isinstance(node, graph.TaskNode):
            if isinstance(node.result, dict):
                return node.result[port].type if port in node.result else None
            return node.result if port == VALUE else None
        if isinstance(node, graph.SwitchNode | graph.LetNode) or port == graph.START:
            return first
        if port == graph.ITEM and first:
            return first.removesuffix("?").partition("<")[2][:-1]
        if port == DONE and isinstance(node, graph.MapNode) and node.end:
            return f"List<{node.end.type}>"
        return None


def _link(block: Block, kept: Iterable[str]) -> None:
    """Work out who waits for whom, who handles whose failure, and when each variable can be dropped."""
    awaited: dict[int, set[int]] = defaultdict(set)
    for planned in block.nodes:
        if (body := planned.body) is not None:
            entering = [source for member in body.nodes for source in member.all_sources] + body.end.sources
            planned.body_sources = list(dict.fromkeys(_lifted(source) for source in entering if source.up))
            if not isinstance(planned.node, graph.ForNode):
                planned.body_needs = [need for member in body.nodes if (need := _needs_from_outside(member))]
        inside = [source for source in planned.all_sources if not source.up]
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
        if source.exit == ERROR and not source.up:
            block.nodes[source.index].error_leaves = True
    _count_readers(block, kept)


def _inputs(node: graph.Node) -> dict[str, graph.Port]:
    """Those that get a value when the node starts. A loop's list is the first, and is one even if declared `Json`."""
    inputs = node.inputs
    if isinstance(node, graph.ForNode):
        inputs = {name: inputs[name] for name in (ITEMS, graph.CONCURRENCY) if name in inputs}
    if isinstance(node, graph.ListLoopNode | graph.ForNode):
        name, port = next(iter(inputs.items()))
        if port.type == "Json":
            return inputs | {name: replace(port, type="List<Json>")}
    return inputs


def _label(node: graph.Node | None, port: str) -> str:
    """How a message calls the expression of a port."""
    if isinstance(node, graph.ForNode):
        return "the list" if port == ITEMS else f"the `{port}`"
    if isinstance(node, graph.LetNode):
        return "its value"
    return f"the {'argument' if node else 'output'} `{port}`"


def _variables_written(flow: graph.Flow) -> set[str]:
    written = set(flow.inputs)
    for node in flow.nodes:
        written.update(node.expose.values())
        for field, variable in node.outputs.items():
            written.add(graph.variable_written(field, variable))
    return written


def _differs(sent: str | None, port: TypedPort) -> bool:
    """Checking a value costs its size, so it is left out where the source's type is the port's own."""
    return (
        port.port.type.removesuffix("?") != (f"List<{sent}>" if port.port.gather else sent) and port.port.type != sent
    )


def _lifted(source: Source) -> Source:
    """A source outside a body, as its loop sees it."""
    return replace(source, up=source.up - 1)


def _needs_from_outside(member: PlanNode) -> Join | None:
    """The part of a body node's join that is decided before any pass, as its loop sees it."""
    join, inlets = member.join, []
    for inlet in join.inlets:
        if inlet.sources and all(source.up for source in inlet.sources):
            argument = inlet.argument and replace(
                inlet.argument, sources={alias: _lifted(source) for alias, source in inlet.argument.sources.items()}
            )
            inlets.append(replace(inlet, sources=list(map(_lifted, inlet.sources)), argument=argument))
    inner_groups = {group for each in join.orderings if not each.source.up for group in each.groups}
    orderings = [
        Ordering(_lifted(each.source), each.groups)
        for each in join.orderings
        if each.source.up and inner_groups.isdisjoint(each.groups)
    ]
    return Join(inlets, orderings, []) if (inlets or orderings) and not member.always else None


def _count_readers(block: Block, kept: Iterable[str]) -> None:
    members = {planned: planned.with_body() for planned in block.nodes}
    consumed = {variable for group in members.values() for each in group for variable in each.node.consume}
    consumed.update(name for planned in block.nodes for name in planned.variables.values() if name.startswith(HIDDEN))
    consumed -= {*kept, *(source.variable for source in (*block.end.sources, *block.collected.values()))}
    if not consumed:
        return
    for planned, group in members.items():
        touched = {source.variable for source in planned.all_sources}
        for each in group:
            touched.update(each.node.consume, each.node.expose, each.reads.get("vars", ()))
        planned.releases = sorted(consumed if "*" in touched else consumed.intersection(touched))
    block.readers = dict(Counter(variable for planned in block.nodes for variable in planned.releases))
