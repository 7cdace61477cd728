"""What is drawn of a source or a graph's file."""

from pathlib import Path

from msgspec import Struct

from pipec.api.compile import check_graph, checked_workspace, choose_pipeline, read_file
from pipec.api.diagnostics import GraphInvalid
from pipec.filesystem import Loader, is_graph_file
from pipec_compiler import ir
from pipec_compiler.ir.members import with_callees
from pipec_compiler.lower import graph_of
from pipec_compiler.lower.names import GraphNames
from pipec_compiler.topology.cycles import CYCLE
from pipec_grammar.diagnostic import Diagnostic, has_errors
from pipec_grammar.source import Span
from pipec_model.graph.nodes import Graph

# For each node, the `parallel` blocks around its first mention in one, outermost first.
Groups = dict[str, tuple[Span, ...]]


class Drawable(Struct):
    """A graph that is valid but for any cycles. Only a source has `groups`, by callee and under None for the root."""

    graph: Graph
    groups: dict[str | None, Groups] = {}
    diagnostics: list[Diagnostic] = []


def drawable_file(path: Path, pipeline: str | None) -> Drawable:
    if is_graph_file(path):
        graph, found = check_graph(str(path), read_file(path, Loader()))
        if graph is None or has_errors([each for each in found if each.code.id != CYCLE.id]):
            raise GraphInvalid.of(found)
        choose_pipeline(path, [graph.name], pipeline)
        return Drawable(graph, {}, found)
    workspace, found = checked_workspace(path)
    module = workspace.module(path)
    root = module.pipelines[choose_pipeline(path, list(module.pipelines), pipeline)]
    reached = with_callees(root)
    names = GraphNames(module, reached)
    groups = {
        None if each is root else names.callee(each): _groups(each) for each in reached if isinstance(each, ir.Pipeline)
    }
    return Drawable(graph_of(module, root, "."), groups, found)


def _groups(pipeline: ir.Pipeline) -> Groups:
    groups: Groups = {}
    pending: list[tuple[ir.Statement, tuple[Span, ...]]] = [(each, ()) for each in reversed(pipeline.body)]
    while pending:
        statement, around = pending.pop()
        inside: list[ir.Statement] = []
        names = []
        match statement:
            case ir.Group(body=[ir.For() as loop]) if loop.span == statement.span:
                # `parallel for` says so in the title of its own frame.
                inside = [loop]
            case ir.Group():
                inside, around = statement.body, (*around, statement.span)
            case ir.Arrow():
                names = [statement.source.node.text, statement.target.node.text]
            case ir.Node():
                inside, names = [each for block in statement.blocks for each in block.body], [statement.name.text]
        pending += [(each, around) for each in reversed(inside)]
        for name in names if around else ():
            groups.setdefault(name, around)
    return groups
