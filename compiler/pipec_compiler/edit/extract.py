"""The text that moves some of a pipeline's nodes into a new pipeline, with a `call` task in their place."""

from collections.abc import Container, Set
from itertools import chain, count, groupby

from pipec_compiler import ir
from pipec_compiler.edit.connection_text import comments_in, removal, unwrapping, with_comments
from pipec_compiler.ir.wiring import Edge
from pipec_grammar import syntax
from pipec_grammar.diagnostic import Edit
from pipec_model.graph.nodes import AFTER, ERROR, INPUT, OK, OUTPUT, VALUE


class Extraction:
    """`edits` change the pipeline, which then runs the new pipeline `callee` from the new `task`.

    A connection between moved nodes moves with them. One that crosses is cut in two, and its outer half stays in place,
    so that gathers keep their order. Each source port that crosses becomes one parameter or output.
    """

    def __init__(self, pipeline: ir.Pipeline, moved: Set[str], taken: Container[str]) -> None:
        assert pipeline.wiring
        self.callee = _fresh("Extracted", taken)
        self.task = _fresh(f"Run{self.callee}", taken)
        self.edits: list[Edit] = []
        self._nodes = pipeline.wiring.nodes
        self._edges = {edge.span.start: edge for edge in pipeline.wiring.edges}
        self._moved = moved
        self._port_names: dict[str, dict[str, str]] = {INPUT: {}, OUTPUT: {}}
        self._ports: dict[str, list[str]] = {INPUT: [], OUTPUT: []}
        self._written: set[str] = set()
        self._inner: list[tuple[str, bool]] = []
        self._rewrite(pipeline.written.connections, in_parallel=False)

    def declarations(self) -> str:
        parameters, outputs = (", ".join(self._ports[side]) for side in (INPUT, OUTPUT))
        ports = (f"({parameters})" if parameters else "") + (f" -> ({outputs})" if outputs else "")
        body = ""
        for in_parallel, run in groupby(self._inner, key=lambda each: each[1]):
            lines = "".join(f"{line}\n" for line, _ in run)
            body += f"parallel {{\n{lines}}}\n" if in_parallel else lines
        return f"task {self.task}{ports} {{ call {self.callee} }}\n\npipeline {self.callee}{ports} {{\n{body}}}"

    def _rewrite(self, connections: tuple[syntax.Use | syntax.Parallel, ...], *, in_parallel: bool) -> bool:
        """Gives whether any connection is left here."""
        any_left = False
        for each in connections:
            if isinstance(each, syntax.Use):
                any_left |= self._rewrite_use(each, in_parallel)
            elif self._rewrite(each.connections, in_parallel=True):
                any_left = True
            else:
                self.edits += unwrapping(each)
        return any_left

    def _rewrite_use(self, use: syntax.Use, in_parallel: bool) -> bool:
        is_moved = {end.node.text in self._moved for end in (use.source, use.target) if end}
        if True not in is_moved:
            return True
        whole = with_comments(use.span)
        if False not in is_moved:
            self._inner.append((whole.text, in_parallel))
            stands_in = len(self._inner) == 1 and not self._any_crossing()
            self.edits.append(Edit(whole, f"use {self.task}\n") if stands_in else removal(whole))
            return stands_in
        outer, inner = self._halves(self._edges[use.span.start])
        if outer in self._written:
            self._inner.append((comments_in(whole) + inner, in_parallel))
            self.edits.append(removal(whole))
            return False
        if inner not in self._written:
            self._inner.append((inner, in_parallel))
        self._written |= {outer, inner}
        self.edits.append(Edit(use.span, comments_in(use.span) + outer))
        return True

    def _any_crossing(self) -> bool:
        return any((edge.source in self._moved) != (edge.target in self._moved) for edge in self._edges.values())

    def _halves(self, edge: Edge) -> tuple[str, str]:
        """The outer and the inner connection that replace one which crosses."""
        source, target = self._nodes[edge.source], self._nodes[edge.target]
        is_plain = source.kind in ("task", "input") and list(source.outputs) == [edge.port]
        start = edge.source if is_plain else edge.origin
        finish = edge.target if list(target.inputs) == [edge.input] else f"{edge.target}.{edge.input}"
        enters = edge.target in self._moved
        if source.gives(edge.port) is None or target.takes(edge.input) is None:
            if enters:
                return f"use {start} -> {self.task}.{AFTER}", f"use {edge.target}"
            return f"use {self.task}.{OK} -> {finish}", f"use {edge.source}"
        port = self._port(edge, INPUT if enters else OUTPUT)
        if enters:
            return f"use {start} -> {self.task}.{port}", f"use {INPUT}.{port} -> {finish}"
        return f"use {self.task}.{port} -> {finish}", f"use {start} -> {OUTPUT}.{port}"

    def _port(self, edge: Edge, side: str) -> str:
        """The parameter or output that carries an edge's value, named after a port that it joins."""
        by_origin = self._port_names[side]
        if edge.origin not in by_origin:
            names = (edge.input, edge.port) if side == INPUT else (edge.port, edge.input)
            stem = next((name for name in names if name not in _UNFIT and name.isascii()), "result")
            by_origin[edge.origin] = name = _fresh(stem, by_origin.values())
            self._ports[side].append(f"{name}: {self._nodes[edge.source].gives(edge.port)}")
        return by_origin[edge.origin]


_UNFIT = (VALUE, OK, ERROR, AFTER, OUTPUT, "otherwise", "end", "done", "state", "flow", "loop")


def _fresh(stem: str, taken: Container[str]) -> str:
    return next(name for name in chain([stem], (f"{stem}{number}" for number in count(2))) if name not in taken)
