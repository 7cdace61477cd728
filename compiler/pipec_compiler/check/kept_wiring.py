"""Keeps the wiring and the layout of a pipeline from one check of its file to the next.

They hold while the pipeline is unedited and what it uses looks the same from outside, as after an edit in a script.
Only a pipeline of which nothing was reported is kept.
"""

from collections.abc import Mapping
from functools import cached_property

from msgspec import Struct
from msgspec.structs import replace

from pipec_compiler import ir
from pipec_compiler.check.context import Context
from pipec_compiler.ir.wiring import Node, Port
from pipec_compiler.topology.shape import Shape


class Wired(Struct):
    """A checked pipeline, the nodes that its definitions gave, and those of them that ask for an answer."""

    pipeline: ir.Pipeline
    members: Mapping[str, Node]
    questions: set[str]
    shape: Shape


class KeptWiring:
    """For one check. `earlier` is what the last one `kept`."""

    def __init__(self, earlier: Mapping[str, Wired], context: Context) -> None:
        self._earlier, self._context = earlier, context
        self.kept: dict[str, Wired] = {}

    def keep(self, wired: Wired) -> None:
        if wired.pipeline.is_well_wired and self._is_certain(wired.pipeline):
            self.kept[wired.pipeline.name] = wired

    def restore(self, pipeline: ir.Pipeline, members: Mapping[str, Node], questions: set[str]) -> Shape | None:
        """Fill in a pipeline whose nodes are declared, if it comes to the same as before."""
        wired = self._earlier.get(pipeline.name)
        if not wired or (old := wired.pipeline).written is not pipeline.written or not self._is_certain(pipeline):
            return None
        if (
            wired.questions != questions
            or list(wired.members) != list(members)
            or list(old.nodes) != list(pipeline.nodes)
        ):
            return None
        changed = {name: node for name, node in members.items() if node is not wired.members[name]}
        if any(node.span is not old.nodes[name].span for name, node in pipeline.nodes.items()) or any(
            _with_places_of(node, wired.members[name]) != wired.members[name] for name, node in changed.items()
        ):
            return None
        for name, node in changed.items():
            wired.shape.nodes[name] = replace(
                wired.shape.nodes[name], span=node.span, inputs=node.inputs, outputs=node.outputs, end=node.end
            )
        pipeline.body, pipeline.nodes, pipeline.block_of = old.body, old.nodes, old.block_of
        pipeline.wiring, pipeline.layout, pipeline.constants = old.wiring, old.layout, old.constants
        pipeline.never_succeeds, pipeline.is_well_wired = old.never_succeeds, True
        pipeline.reads |= {each for each in old.reads if each.file == pipeline.file}
        return wired.shape

    def _is_certain(self, pipeline: ir.Pipeline) -> bool:
        """Nothing is said of a name whose declaration is broken, so what mentions one may only seem sound."""
        text = pipeline.written.span.text if self._broken else ""
        is_mentioned = any(name in text or not name.isascii() for name in self._broken)
        return pipeline.sound and not (pipeline.doubtful or is_mentioned or self._context.is_graph)

    @cached_property
    def _broken(self) -> set[str]:
        return self._context.doubtful | {name for name, each in self._context.module.names.items() if each is None}


def _with_places_of(node: Node, other: Node) -> Node | None:
    """The node with the places of the other, or None if their ports differ in name or order."""
    if list(node.inputs) != list(other.inputs) or list(node.outputs) != list(other.outputs):
        return None

    def moved(ports: dict[str, Port], places: dict[str, Port]) -> dict[str, Port]:
        return {name: replace(port, span=places[name].span) for name, port in ports.items()}

    end = replace(node.end, span=other.end.span) if node.end and other.end else node.end
    inputs, outputs = moved(node.inputs, other.inputs), moved(node.outputs, other.outputs)
    return replace(node, span=other.span, inputs=inputs, outputs=outputs, end=end)
