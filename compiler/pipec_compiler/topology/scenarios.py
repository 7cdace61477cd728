"""Looks for a run that completes and leaves an output empty.

Guards cannot answer this, as uniting them forgets which outcomes go together. So runs are played through in lane order,
trying each outcome of each decision. The state of a run is what it has delivered to nodes still to come, a bit for each
need. Branches that join again reach the same state, which is followed only once, so a nest costs about its size.
Decisions that cross can still multiply, so the search has a limit. It never reports a run that it has not played out.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable

from msgspec import Struct

from pipec_compiler.ir.wiring import Edge
from pipec_compiler.topology.decisions import lowest_position
from pipec_compiler.topology.guards import Guards, Need
from pipec_compiler.topology.shape import Shape
from pipec_model.graph.nodes import ERROR, INPUT, OK, OUTPUT
from pipec_model.traversal import reach

# The steps that one search may take, beyond a few for each need.
SPARE_STEPS = 100_000
STEPS_PER_NEED = 10

# The outcome of each node that ran, in lane order.
Scenario = dict[str, str]


def delivers(shape: Shape, edge: Edge, outcome: str) -> bool:
    """Whether an edge delivers when its source has this outcome."""
    return _outcome_needed(shape, edge) in (outcome, None if outcome == ERROR else OK)


class Scenarios:
    """The runs of a pipeline's own nodes, with each loop taken as one step, or the passes of one `loop`.

    `input` stands for all that enters a pass from outside, which is taken to deliver.
    """

    def __init__(self, shape: Shape, guards: Guards, loop: str | None = None) -> None:
        self._shape = shape
        self._guards = guards
        self._names = dict.fromkeys(
            shape.bodies[loop] if loop else (name for name in shape.startable if name not in shape.loop_of)
        )
        self._handlers: defaultdict[str, set[str]] = defaultdict(set)
        for edge in (edge for name in self._names for edge in shape.leaving[name]):
            if _outcome_needed(shape, edge) == ERROR and not shape.nodes[edge.target].always:
                handler = shape.entered_loop(edge) or edge.target
                self._handlers[edge.source].add(handler if handler in self._names else OUTPUT)

    def without(self, wanted: Need) -> Scenario | None:
        """A run in which nothing fails unhandled and no edge of `wanted` delivers."""
        steps = self._steps(wanted)
        if steps is None:
            return None
        owners = [step for step in steps for _ in range(step.size)]
        all_needs = (1 << len(owners)) - 1
        pending: list[tuple[int, _Trail | None]] = [(1, None)]
        seen: set[bytes] = set()
        for _ in range(SPARE_STEPS + STEPS_PER_NEED * len(owners)):
            if not pending:
                break
            state, trail = pending.pop()
            if not state:
                return _unwound(trail)
            if not state & all_needs:
                continue
            step = owners[lowest_position(state)]
            needs = ((1 << step.size) - 1) << step.first
            if state & needs != needs:
                pending.append((state & ~needs, trail))
                continue
            # Python hashes whole numbers modulo 2**61 - 1, where those with few bits set collide.
            key = state.to_bytes(state.bit_length() // 8 + 1)
            if key not in seen:
                seen.add(key)
                state &= ~(needs | _bits(step.handles))
                pending += [(state | _bits(met), _Trail(step.name, each, trail)) for each, met in step.outcomes.items()]
        return None

    def _steps(self, wanted: Need) -> "list[_Step] | None":
        """The nodes that bear on the answer, or None if a mistake hides what they do."""
        shape, needs = self._shape, self._guards.needs
        failing = [name for name in self._names if shape.nodes[name].never_succeeds]
        relevant = reach([*map(self._source, wanted), *failing], self._bearing_on)
        if any(name not in self._guards.of_node for name in relevant):
            return None
        steps = {INPUT: _Step(INPUT, 0, 1, {OK: []}, [])}
        free = 1
        for name in (name for name in self._names if name in relevant):
            steps[name] = _Step(name, free, len(needs[name]) or 1, {each: [] for each in self._outcomes(name)}, [])
            for position, need in enumerate(needs[name], free):
                for edge in need:
                    for outcome in self._delivering(edge, steps):
                        steps[self._source(edge)].outcomes[outcome].append(position)
            if not needs[name]:
                steps[INPUT].outcomes[OK].append(free)
            free += steps[name].size
        for edge in wanted:
            for outcome in self._delivering(edge, steps):
                del steps[self._source(edge)].outcomes[outcome]
        self._drop_hopeless_outcomes(steps, free)
        return list(steps.values())

    def _source(self, edge: Edge) -> str:
        return edge.source if edge.source in self._names else INPUT

    def _bearing_on(self, name: str) -> list[str]:
        sources = [self._source(edge) for need in self._guards.needs.get(name, ()) for edge in need]
        return [*sources, *(self._handlers[name] - {OUTPUT})]

    def _outcomes(self, name: str) -> list[str]:
        """The ways in which a node can finish without surely failing the run."""
        node = self._shape.nodes[name]
        successes = list(node.outputs) if node.kind == "switch" else [] if node.never_succeeds else [OK]
        return [ERROR, *successes] if self._handlers[name] else successes

    def _delivering(self, edge: Edge, steps: "dict[str, _Step]") -> list[str]:
        if edge.source not in self._names:
            return list(steps[INPUT].outcomes)
        outcomes, needed = steps[edge.source].outcomes, _outcome_needed(self._shape, edge)
        return [needed] if needed in outcomes else [each for each in outcomes if delivers(self._shape, edge, each)]

    def _drop_hopeless_outcomes(self, steps: "dict[str, _Step]", free: int) -> None:
        """Drop each outcome that by itself starts a node with none left, and mark failures that may go unhandled.

        Such a failure sets a bit above all needs, which its handlers clear.
        """
        owners = [step for step in steps.values() for _ in range(step.size)]
        for step in reversed(steps.values()):
            for outcome, met in list(step.outcomes.items()):
                counts = Counter(owners[position].name for position in set(met))
                started = {name for name, count in counts.items() if count == steps[name].size}
                handlers = self._handlers[step.name]
                if any(not steps[name].outcomes for name in started):
                    del step.outcomes[outcome]
                elif outcome == ERROR and OUTPUT not in handlers and started.isdisjoint(handlers):
                    met.append(free)
                    for handler in handlers:
                        steps[handler].handles.append(free)
                    free += 1


class _Step(Struct):
    """A node that has `size` needs from bit `first` on. Each outcome sets some bits, and running clears `handles`."""

    name: str
    first: int
    size: int
    outcomes: dict[str, list[int]]
    handles: list[int]


class _Trail(Struct):
    name: str
    outcome: str
    before: "_Trail | None"


def _outcome_needed(shape: Shape, edge: Edge) -> str:
    return shape.nodes[edge.source].ordering_port(edge.port)


def _bits(positions: Iterable[int]) -> int:
    return sum(1 << position for position in set(positions))


def _unwound(trail: _Trail | None) -> Scenario:
    taken = []
    while trail:
        taken.append((trail.name, trail.outcome))
        trail = trail.before
    return dict(reversed(taken))
