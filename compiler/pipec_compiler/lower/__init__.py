"""Lowers one checked pipeline, with all that it calls, to the process graph. The same source gives the same graph.

`lower` is the way in. `GraphNames` names the files, records and callees, `nodes` writes each node, and the edges and
their order come from the pipeline's layout. So `use A -> B` becomes two nodes and an edge, with a variable for the
value. `blocks` adds arguments, `let`, `for` and `if`, and `imported` brings in the pipelines of a graph. `tests`,
`ir_json` and `placement` give the other things that can be built.
"""

import os
from collections.abc import Iterator
from pathlib import Path

from msgspec import structs

from pipec_compiler import ir
from pipec_compiler.ir.members import members_of, with_callees
from pipec_compiler.ir.wiring import Edge, Layout, Node
from pipec_compiler.lower.blocks import add_statements
from pipec_compiler.lower.imported import ImportedGraph, located
from pipec_compiler.lower.names import GraphNames
from pipec_compiler.lower.nodes import NodeEdges, lower_node
from pipec_compiler.topology import cycles
from pipec_compiler.topology.shape import Shape
from pipec_compiler.workspace import Workspace, in_source_order
from pipec_grammar.diagnostic import Diagnostic, has_errors, listed
from pipec_model.errors import PipecError
from pipec_model.graph import nodes
from pipec_model.graph.document import too_many_nodes
from pipec_model.graph.nodes import AFTER, END, INPUT, OUTPUT


def lower(
    workspace: Workspace, path: Path, pipeline_name: str, folder: str
) -> tuple[nodes.Graph | None, list[Diagnostic]]:
    """The graph, unless there are errors, and the diagnostics. `folder` is how the graph refers to the file's."""
    diagnostics = workspace.check(path)
    module = workspace.module(path)
    root = module.pipelines.get(pipeline_name)
    if root is None and not has_errors(diagnostics):
        has = listed(module.pipelines) or "none"
        raise PipecError("input_invalid", f"{path} has no pipeline `{pipeline_name}`: it has {has}")
    return lower_root(module, root, folder, diagnostics)


def lower_root(
    module: ir.Module, root: ir.Task | ir.Pipeline | None, folder: str, diagnostics: list[Diagnostic]
) -> tuple[nodes.Graph | None, list[Diagnostic]]:
    """As `lower`, for a checked module and its diagnostics. A task becomes a pipeline of one node."""
    reached = with_callees(root) if root else []
    wirings = [each.wiring for each in reached if isinstance(each, ir.Pipeline) and each.wiring]
    if refusals := [found for wiring in wirings for found in cycles(Shape(wiring))]:
        others = [found for found in diagnostics if found.code.id != refusals[0].code.id]
        diagnostics = in_source_order(others + refusals)
    if root and (refusal := too_many_nodes(sum(map(_node_count, reached)), root.span)):
        diagnostics.append(refusal)
    if root is None or has_errors(diagnostics):
        return None, diagnostics
    if module.graph:
        return _as_it_is(module, module.graph, folder), diagnostics
    return graph_of(module, root, folder), diagnostics


def graph_of(module: ir.Module, root: ir.Task | ir.Pipeline, folder: str) -> nodes.Graph:
    """The module must have no errors. If the pipeline holds a cycle, its graph is fit only to be shown."""
    reached = with_callees(root)
    names = GraphNames(module, reached)
    flow = _flow(root, names)
    files, modules = {each.file for each in reached}, module.with_imports()
    owners = {each.file: each for each in modules}
    graphs = {each.file: ImportedGraph(each, names, owners) for each in modules if each.graph and each.file in files}
    pipelines = {
        names.callee(each): graphs[each.file].flow(each)
        if isinstance(each, ir.Pipeline) and each.file in graphs
        else _flow(each, names)
        for each in reached[1:]
    }
    written = [each for each in reached if each.file not in graphs]
    state, constants = dict(_state(module, written, names)), dict(_constants(written, names))
    for imported in graphs.values():
        state |= imported.entries(imported.graph.state)
        constants |= imported.entries(imported.graph.constants)
    return nodes.Graph(
        **structs.asdict(flow),
        format=nodes.FORMAT,
        name=root.name,
        folder=folder,
        file=module.file.name,
        types=names.types(),
        state=state,
        constants=constants,
        pipelines=pipelines,
    )


def _as_it_is(module: ir.Module, graph: nodes.Graph, folder: str) -> nodes.Graph:
    """An imported graph, for a test or a trigger that runs it."""
    assert module.root
    names = GraphNames(module)
    pipelines = {name: located(flow, module.callees[name], names) for name, flow in graph.pipelines.items()}
    folder = os.path.normpath(os.path.join(folder, graph.folder))
    return structs.replace(located(graph, module.root, names), folder=folder, pipelines=pipelines)


def _node_count(callee: ir.Task | ir.Pipeline) -> int:
    return len(callee.members.keys() | callee.nodes.keys()) if isinstance(callee, ir.Pipeline) else 1


def _flow(callee: ir.Task | ir.Pipeline, names: GraphNames) -> nodes.Flow:
    """A called task becomes a pipeline of one node."""
    if isinstance(callee, ir.Pipeline):
        assert callee.wiring and callee.layout
        members, wired, layout, parallel = callee.members, callee.wiring.nodes, callee.layout, callee.wiring.parallel
    else:
        # Alone in its pipeline, it has nothing to clean up after.
        members = {callee.name: structs.replace(callee, always=False)}
        wired, layout, parallel = {}, _alone(callee), set()
    node_edges = {name: NodeEdges(name in parallel, layout.alternatives.get(name, [])) for name in members}
    if AFTER in callee.outputs:
        # An edge to `output.after` would only order, so this output of a called task is read from the frame.
        node_edges[callee.name].outputs[AFTER] = AFTER
    for name in layout.bodies.keys() & members.keys():
        node_edges[name].body = layout.bodies[name]
    for name, port in layout.gathers:
        if name != OUTPUT:
            node_edges[name].gathers.add(port)
    # An edge needs no variable. Arrows alone keep theirs, since a run resumes only against the graph it began with.
    if not (isinstance(callee, ir.Pipeline) and callee.wiring and not callee.wiring.has_only_arrows):
        _join_variables([edge for edge in layout.edges if _carries_value(edge, wired)], node_edges)
    flow = nodes.Flow(
        doc=callee.doc,
        module=names.module(callee.file),
        inputs={name: names.port(port) for name, port in callee.parameters.items()},
        outputs={
            name: nodes.Port(type=names.type(port.type), gather=(OUTPUT, name) in layout.gathers, doc=port.doc)
            for name, port in callee.outputs.items()
        },
        unnamed=callee.unnamed,
        nodes=[lower_node(name, node, node_edges[name], names) for name, node in members.items()],
        edges=[edge.in_graph() for edge in layout.edges],
        order=layout.order,
        units=layout.units,
    )
    if isinstance(callee, ir.Pipeline):
        add_statements(flow, callee, names)
    return flow


def _alone(task: ir.Task) -> Layout:
    edges = [Edge(INPUT, name, task.name, name, task.span) for name in task.parameters]
    edges += [Edge(task.name, name, OUTPUT, name, task.span) for name in task.outputs if name != AFTER]
    return Layout(edges=edges, order=[task.name], gathers=set(), alternatives={}, bodies={}, units=[])


def _carries_value(edge: Edge, wired: dict[str, Node]) -> bool:
    if edge.target in wired and wired[edge.target].ends_pass(edge.input):
        return wired[edge.target].takes(END) is not None and wired[edge.source].gives(edge.port) is not None
    return edge.input != AFTER


def _join_variables(edges: list[Edge], node_edges: dict[str, NodeEdges]) -> None:
    """Give each value a variable, which its source writes and its readers consume, unless it is a pipeline's output."""
    variables = [edge.port if edge.source == INPUT else f"{edge.source}.{edge.port}" for edge in edges]
    kept = {variable for edge, variable in zip(edges, variables, strict=True) if edge.target == OUTPUT}
    for edge, variable in zip(edges, variables, strict=True):
        if edge.source != INPUT:
            node_edges[edge.source].outputs[edge.port] = variable
        if variable not in kept:
            node_edges[edge.target].consume[variable] = None


def _state(
    root: ir.Module, reached: list[ir.Task | ir.Pipeline], names: GraphNames
) -> Iterator[tuple[str, nodes.StateVariable]]:
    """The variables of the root and of each file that a node comes from."""
    files = {root.file} | {node.file for callee in reached for node in members_of(callee).values()}
    files |= {variable.file for callee in reached for variable in callee.reads}
    for module in root.with_imports():
        for name, each in module.state.items() if module.file in files and not module.graph else ():
            variable = nodes.StateVariable(
                type=names.type(each.type),
                initial=each.initial,
                persistent=each.persistent,
                shared=each.shared,
                doc=each.doc,
            )
            yield nodes.state_key(names.module(module.file), name), variable


def _constants(reached: list[ir.Task | ir.Pipeline], names: GraphNames) -> Iterator[tuple[str, nodes.Constant]]:
    """Those that are read, each under the file and the name that it is read by."""
    for reader in dict.fromkeys(each for callee in reached for each in (callee, *members_of(callee).values())):
        for name, each in reader.constants.items():
            constant = nodes.Constant(type=names.type(each.type), value=each.value, doc=each.doc)
            yield nodes.state_key(names.module(reader.file), name), constant
