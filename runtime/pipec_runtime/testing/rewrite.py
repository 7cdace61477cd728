"""Rewrites a graph for a test. A node that gets a stand-in keeps all but its action."""

import os
from collections.abc import Mapping, Sequence
from typing import Any, TypeVar

import msgspec
from msgspec.structs import asdict, replace

from pipec_model.graph import nodes, stages
from pipec_model.graph.testing import Mock, Returns
from pipec_model.graph.type_names import GraphTypes
from pipec_runtime.jobs.binding import Binding
from pipec_runtime.stages.mock import StandIn

_Flow = TypeVar("_Flow", bound=nodes.Flow)


def rewritten(graph: nodes.Graph, mocks: Sequence[Mock], state: Mapping[str, Any]) -> nodes.Graph:
    """The graph with its mocks in place, a trap for each task that lacks one, and `state` as initial values."""

    def node(each: nodes.Node) -> nodes.Node:
        if not isinstance(each, nodes.TaskNode) or each.source is None:
            return each
        own = [mock for mock in mocks if _place(mock.task) == _place(each.source) and mock.node in (None, each.id)]
        own.sort(key=lambda mock: mock.node is None)
        return _with_stand_in(each, binding_in(graph, each), own) if own or _need_for_a_mock(each) else each

    def flow(each: _Flow) -> _Flow:
        return replace(each, nodes=list(map(node, each.nodes)))

    return replace(
        flow(graph),
        pipelines={name: flow(each) for name, each in graph.pipelines.items()},
        state=graph.state | {name: replace(graph.state[name], initial=value) for name, value in state.items()},
    )


def binding_in(graph: nodes.Graph, node: nodes.TaskNode) -> Binding:
    state_types = {
        key.rpartition(":")[2]: each.type for key, each in graph.state.items() if key.rpartition(":")[0] == node.module
    }
    return Binding(node, GraphTypes(graph.types), state_types)


def _place(position: nodes.Position) -> tuple[str, int, int]:
    return position.file, position.line, position.column


def _need_for_a_mock(node: nodes.TaskNode) -> str | None:
    if isinstance(node, nodes.AskNode):
        return "asks a person"
    if isinstance(node, nodes.WaitNode):
        return "waits for a signal"
    return f"uses the secret `{node.secrets[0]}`" if node.secrets else None


def _otherwise(node: nodes.TaskNode, binding: Binding, mocks: Sequence[Mock]) -> nodes.StageNode | str:
    """What a try does if no mock's `when` holds: the node's own action, or else it fails the test with this text."""
    advice = f"add `mock {node.id} returns …`"
    if need := _need_for_a_mock(node):
        return f"it {need}, so a test must mock it: {advice}"
    if (
        isinstance(node, nodes.StageNode)
        and not (node.env or binding.has_channels)
        and all(mock.when for mock in mocks)
    ):
        return node
    return f"no `when` of its mocks holds, and a task of this kind cannot be mocked only in part: {advice}"


def _with_stand_in(node: nodes.TaskNode, binding: Binding, mocks: Sequence[Mock]) -> nodes.StageNode:
    otherwise = _otherwise(node, binding, mocks)
    kept = {name: getattr(node, name) for name in nodes.TaskNode.__struct_fields__}
    if isinstance(otherwise, str):
        kept |= {"timeout": None, "timeout_expression": None, "needs": {}}
    else:
        kept = asdict(otherwise) | {"cache": False}
    # A secret is no longer required, but one that is set must still be masked in what other steps print.
    kept["secrets"] = [name for name in node.secrets if name in os.environ]
    returning = [mock.action for mock in mocks if isinstance(mock.action, Returns)]
    if any(each.form == "outputs" for each in returning):
        kept |= {"returns": None, "send": []}
    # The stand-in evaluates these itself. They are listed so that the step is given, and records, what they read.
    expressions = [each.value for each in returning] + [mock.when for mock in mocks if mock.when]
    expressions += [name.removesuffix(".*") for name in sorted(binding.names - {"output", *node.inputs})]
    arguments = nodes.Arguments(const={f"_{n}{nodes.EXPRESSION_SUFFIX}": text for n, text in enumerate(expressions)})
    is_script = isinstance(node, nodes.StageNode) and node.stage == stages.SHELL
    program = nodes.Program(text=msgspec.json.encode(StandIn(list(mocks), otherwise, is_script)).decode())
    kept |= {"stage": stages.MOCK, "program": program, "arguments": arguments}
    return nodes.StageNode(**kept)
