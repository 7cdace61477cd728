"""Variables that two nodes could touch in either order.

A node starts, or is skipped, only when all of its sources have settled. So every path orders its two ends, even through
an optional input, a dead alternative or an `always` task. Only a channel does not, as both of its ends run together.
The members of such a unit start after the sources of them all, and end as one, so a path does lead through the unit.

Nodes are compared within one scope: the pipeline, where a loop stands for its body, or one pass of a loop. Each node
that touches a variable has a bit, and one sweep in lane order hands every node the bits of those before it.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from functools import cached_property, reduce
from operator import and_

from msgspec import Struct

from pipec_compiler.topology.channel_groups import find_units
from pipec_compiler.topology.decisions import lowest_position
from pipec_compiler.topology.guards import Guards
from pipec_compiler.topology.shape import Shape
from pipec_grammar.diagnostic import Code, Label, Report, listed
from pipec_grammar.errors import PAST_LIMIT
from pipec_model.values.types import Channel

RACE = Code("T0014", "state.race")

MAX_TOUCHING_NODES = 50_000


class Access(Struct):
    """The variables that a node touches. `needs` are those of its reads that have no value until a node writes one."""

    reads: set[str] = set()
    writes: set[str] = set()
    needs: set[str] = set()

    def include(self, other: "Access") -> None:
        self.reads |= other.reads
        self.writes |= other.writes


def check_races(shape: Shape, guards: Guards, report: Report) -> None:
    """The rules for state. Nodes whose guards a mistake hides, as in a cycle, are left out."""
    accesses = {
        name: Access(set(map(_state_name, node.reads)), set(map(_state_name, node.writes)))
        for name, node in shape.nodes.items()
        if node.reads or node.writes
    }
    if not any(access.writes for access in accesses.values()):
        return
    blamed: set[str] = set()
    for loop in shape.loops_inside_out:
        inside = {name: accesses[name] for name in shape.bodies[loop] if name in accesses}
        whole = accesses.setdefault(loop, Access())
        for access in inside.values():
            whole.include(access)
        writers = [name for name, access in inside.items() if access.writes and name not in blamed]
        if writers and shape.nodes[loop].concurrent and loop in guards.of_node:
            _report_concurrent(shape, loop, writers, whole.writes, report)
            writers = []
        if not writers:
            blamed.add(loop)
    scopes = _Scopes(shape, guards, report)
    for scope in (None, *shape.bodies):
        scopes.check(scope, accesses)


def check_frame_races(shape: Shape, guards: Guards, accesses: Mapping[str, Access], report: Report) -> None:
    """The rules for a graph's frame. What a pass writes stays in it, and what it lacks it reads from outside."""
    scopes = _Scopes(shape, guards, report)
    for loop in shape.loops_inside_out:
        inside = [accesses[name] for name in shape.bodies[loop]]
        local = {variable for access in inside for variable in access.writes}
        unwritten = {variable for _, variable in scopes.check(loop, accesses)}
        accesses[loop].needs |= unwritten
        accesses[loop].reads |= unwritten | {variable for access in inside for variable in access.reads - local}
    reported = set()
    for reader, variable in scopes.check(None, accesses):
        if variable not in reported:
            reported.add(variable)
            _report_unwritten(shape, reader, variable, accesses, report)


class _Scopes:
    def __init__(self, shape: Shape, guards: Guards, report: Report) -> None:
        self._shape = shape
        self._guards = guards
        self._report = report
        waits = [(one, other) for one, other, edge in shape.waits() if not isinstance(shape.carried(edge), Channel)]
        self._units = find_units(shape)
        self._rank: dict[str, int] = {}
        if self._units:
            waits = self._through_units(waits)
        self._followers: defaultdict[str, list[str]] = defaultdict(list)
        for first, second in waits:
            self._followers[first].append(second)
        # A connection that did not resolve may be the one that was to order them.
        self._in_doubt = {name for name, _ in shape.wiring.loose_sources}

    def check(self, loop: str | None, accesses: Mapping[str, Access]) -> list[tuple[str, str]]:
        """Report the races of one scope, and give each other (node, variable) whose need nothing there meets."""
        shape, guards = self._shape, self._guards
        order = shape.bodies[loop] if loop else shape.order
        if self._rank:
            ends = [end for name in order for end in _ends_of(name) if end in self._rank]
            order = sorted([*order, *ends], key=self._rank.__getitem__)
        touching = {
            name: access
            for name in order
            if (access := accesses.get(name)) and (access.reads or access.writes)
            if shape.loop_of.get(name) == loop and name in guards.of_node and name not in self._in_doubt
        }
        if len(touching) > MAX_TOUCHING_NODES:
            message = f"more than {MAX_TOUCHING_NODES:,} nodes of `{shape.wiring.name}` touch variables"
            self._report(PAST_LIMIT.at(shape.wiring.span, message, help="move some into pipelines that it calls"))
            return []
        sweep = _Sweep(touching, guards)
        for name, before in sweep.ancestors(order, self._followers):
            sweep.visit(name, before)
        for (first, second), variables in sweep.races.items():
            self._report_race(first, second, variables, accesses)
        # A writer that another mistake hides may well come first.
        hidden = (name for name in order if name not in touching and shape.loop_of.get(name) == loop)
        excused = set(sweep.blamed).union(*(accesses[name].writes for name in hidden if name in accesses))
        return [(name, variable) for name, variable in sweep.unmet if variable not in excused]

    def _through_units(self, waits: list[tuple[str, str]]) -> list[tuple[str, str]]:
        """Give each unit a start and an end, and rank all in an order that suits them. A stall leaves `waits` as is."""
        import networkx as nx

        shape, guard = self._shape, self._guards.of_node
        start_of: dict[str, str] = {}
        end_of: dict[str, str] = {}
        joined: list[tuple[str, str]] = []
        for unit in self._units:
            start, end = _ends_of(unit[0])
            shared = reduce(and_, (guard.get(name, 0) for name in unit))
            start_of |= dict.fromkeys(unit, start)
            # One that can be skipped while the others run would settle before them.
            end_of |= {name: end for name in unit if not guard.get(name, 0) & ~shared}
            joined += [pair for name in unit for pair in ((start, name), (name, end))]
        for first, second in waits:
            is_own_body = shape.loop_of.get(second) == first
            joined.append((first if is_own_body else end_of.get(first, first), start_of.get(second, second)))
        graph: nx.DiGraph[str] = nx.DiGraph(joined)
        graph.add_nodes_from(shape.order)
        if not nx.is_directed_acyclic_graph(graph):
            return waits
        lane = {name: place for place, name in enumerate(shape.order)}
        ranked = nx.lexicographical_topological_sort(graph, key=lambda name: lane.get(name, -1))
        self._rank = {name: rank for rank, name in enumerate(ranked)}
        return joined

    def _report_race(self, first: str, second: str, variables: list[str], accesses: Mapping[str, Access]) -> None:
        shape = self._shape
        does = {name: "reads" if accesses[name].writes.isdisjoint(variables) else "writes" for name in (first, second)}
        what = listed(variables)
        if does[first] == does[second]:
            clash = f"`{first}` and `{second}` both write {what}"
        else:
            clash = f"`{first}` {does[first]} {what} and `{second}` {does[second]} {'them' if variables[1:] else 'it'}"
        related = [Label(shape.mention(first), f"`{first}` {does[first]} {what}")]
        for name in (first, second):
            related += _labels_in_body(shape, name, variables, accesses)
        help = self._remedy(*sorted(does, key=lambda name: does[name] == "reads"))
        message = f"{clash}, and either could go first"
        self._report(RACE.at(shape.mention(second), message, help=help, related=related))

    def _remedy(self, first: str, second: str) -> str:
        """Prefer the direction in which the new connection cannot be dead when its target would have run."""
        unit = self._unit_of.get(first)
        if unit is not None and unit == self._unit_of.get(second):
            return "a channel joins them, so they run together: touch the variable in a task before or after them"
        of_node = self._guards.of_node
        for source, target in ((first, second), (second, first)):
            if self._shape.nodes[source].kind != "switch" and not of_node[source] & ~of_node[target]:
                return f"order them with a connection, such as `{source}.ok -> {target}.after`"
        return f"order them: join the branches that `{first}` is among, and connect that join to `{second}.after`"

    @cached_property
    def _unit_of(self) -> dict[str, int]:
        return {name: number for number, unit in enumerate(self._units) for name in unit}


class _Sweep:
    """Meets the nodes that touch variables, in order. Races on one variable that share a node count as one mistake."""

    def __init__(self, touching: dict[str, Access], guards: Guards) -> None:
        self.races: defaultdict[tuple[str, str], list[str]] = defaultdict(list)
        self.unmet: list[tuple[str, str]] = []
        self.blamed: dict[str, int] = {}
        self._touching = touching
        self._guards = guards
        # The last node has the lowest bit, so the lowest of several rivals is the nearest.
        self._names = list(reversed(touching))
        self._position = {name: position for position, name in enumerate(self._names)}
        self._readers: defaultdict[str, int] = defaultdict(int)
        self._writers: defaultdict[str, int] = defaultdict(int)
        self._to_come = Counter(variable for each in touching.values() for variable in each.reads | each.writes)

    def ancestors(self, order: list[str], followers: Mapping[str, list[str]]) -> Iterator[tuple[str, int]]:
        """Each touching node, with the bits of those from which a path leads to it."""
        handed: dict[str, int] = {}
        for name in order if self._touching else ():
            before = handed.pop(name, 0)
            if name in self._position:
                yield name, before
                before |= 1 << self._position[name]
            for follower in followers.get(name, ()):
                handed[follower] = handed[follower] | before if follower in handed else before

    def visit(self, name: str, before: int) -> None:
        access, position = self._touching[name], self._position[name]
        bit = 1 << position
        for variable in sorted(access.reads | access.writes):
            writers, writes = self._writers[variable], variable in access.writes
            if variable in access.needs and not writers & before:
                self.unmet.append((name, variable))
            unordered = (writers | self._readers[variable] if writes else writers) & ~before
            if unordered and (rivals := unordered & ~self._exclusive[position]):
                blamed = self.blamed.get(variable, 0)
                if not rivals & blamed:
                    self.races[self._names[lowest_position(rivals)], name].append(variable)
                self.blamed[variable] = blamed | rivals | bit
            (self._writers if writes else self._readers)[variable] |= bit
            self._to_come[variable] -= 1
            if not self._to_come[variable]:
                self._writers[variable] = self._readers[variable] = 0

    @cached_property
    def _exclusive(self) -> list[int]:
        guards = self._guards
        return list(guards.decisions.exclusive_with_later([guards.of_node[name] for name in self._names]))


def _report_concurrent(shape: Shape, loop: str, writers: list[str], variables: set[str], report: Report) -> None:
    message = f"passes of `{loop}` run at the same time, so {listed(writers)} cannot write {listed(sorted(variables))}"
    help = f"remove the `concurrency` of `{loop}`, or bring each value to a `map`'s `end` and set the state after it"
    related = [Label(shape.nodes[loop].span, f"`{loop}` has `concurrency`")]
    if not shape.nodes[loop].is_declared_loop:
        help = "remove the loop's `parallel` or `concurrency`, or set the state after it, from the list of its results"
        related = [Label(shape.nodes[loop].span, "its passes run side by side")]
    report(RACE.at(shape.mention(writers[0]), message, help=help, related=related))


def _report_unwritten(shape: Shape, reader: str, variable: str, accesses: Mapping[str, Access], report: Report) -> None:
    writer = next((name for name in shape.order if name != reader and variable in accesses[name].writes), None)
    related = _labels_in_body(shape, reader, [variable], accesses)
    help = "write it in an earlier node, or make it one of `inputs`"
    if writer is not None:
        related.append(Label(shape.mention(writer), f"`{writer}` writes it"))
        if loop := shape.loop_of.get(writer):
            help = f"what `{writer}` writes is seen only by later nodes of the same pass of `{loop}`"
        else:
            help = f"put `{reader}` after `{writer}`, with a connection such as `{writer}.ok -> {reader}.after`"
    message = f"`{reader}` reads `{variable}`, which no node before it writes"
    report(RACE.at(shape.mention(reader), message, help=help, related=related))


def _labels_in_body(shape: Shape, loop: str, variables: list[str], accesses: Mapping[str, Access]) -> list[Label]:
    """The first node in a loop's body for which the loop stands. Other nodes have no body."""
    for name in shape.bodies.get(loop, ()):
        if name in accesses and (touched := (accesses[name].reads | accesses[name].writes).intersection(variables)):
            return [Label(shape.mention(name), f"in the body of `{loop}`, `{name}` touches {listed(sorted(touched))}")]
    return []


def _ends_of(first_member: str) -> tuple[str, str]:
    return f"start of {first_member}", f"end of {first_member}"


def _state_name(key: str) -> str:
    module, _, name = key.rpartition(":")
    return f"{module}:state.{name}" if module else f"state.{name}"
