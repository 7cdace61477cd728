"""Lowers a file's `test` blocks, each with the graph of the pipeline that it runs."""

from pathlib import Path

from pipec_compiler import ir
from pipec_compiler.lower import lower_root
from pipec_compiler.lower.names import GraphNames
from pipec_compiler.workspace import Workspace
from pipec_grammar.diagnostic import Diagnostic, has_errors
from pipec_model.graph import testing
from pipec_model.graph.nodes import Graph


def lower_tests(workspace: Workspace, path: Path) -> tuple[list[testing.Test], list[Diagnostic]]:
    """The tests, unless there are errors, and the diagnostics. Each graph's `folder` is absolute."""
    diagnostics = workspace.check(path)
    if has_errors(diagnostics):
        return [], diagnostics
    module = workspace.module(path)
    graphs: dict[ir.Task | ir.Pipeline, Graph] = {}
    for pipeline in dict.fromkeys(test.pipeline for test in module.tests):
        graph, found = lower_root(module.declaring(pipeline), pipeline, str(pipeline.file.parent), diagnostics)
        if graph is None:
            return [], found
        graphs[pipeline] = graph
    return [_test(test, graphs[test.pipeline], module.declaring(test.pipeline)) for test in module.tests], diagnostics


def _test(test: ir.Test, graph: Graph, home: ir.Module) -> testing.Test:
    mocks = [_mock(each, GraphNames(home)) for each in test.mocks]
    return testing.Test(test.title, test.span.line, graph, test.arguments, test.given, mocks, test.expectations)


def _mock(mock: ir.Mock, names: GraphNames) -> testing.Mock:
    action: testing.Returns | testing.Fails
    if isinstance(mock.action, testing.Fails):
        action = mock.action
    else:
        type = names.type(mock.action.type)
        action = testing.Returns(mock.action.value, mock.action.form, type, names.types())
    return testing.Mock(names.position(mock.task), action, mock.node, mock.when)
