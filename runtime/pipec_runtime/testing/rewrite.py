"""Rewrites a graph for a test. A node that gets a stand-in keeps all but its action."""

import os
from collections.abc import Mapping, Sequence
from typing import Any, TypeVar

import msgspec
from msgspec.structs import replace

from pipec_model.graph import nodes, stages
from pipec_model.graph.testing import Fails, Mock, Returns
from pipec_runtime.stages.mock import StandIn, Unmocked

_Flow = TypeVar("_Flow", bound=nodes.Flow)


def rewritten(graph: nodes.Graph, mocks: Sequence[Mock], state: Mapping[str, Any]) -> nodes.Graph:
    """The graph with its mocks in place, a trap for each task that lacks one, and `state` as initial values."""
    actions = {_place(mock.task): mock.action for mock in mocks}

    def node(each: nodes.Node) -> nodes.Node:
        if not isinstance(each, nodes.TaskNode) or each.source is None:
            return each
        action = actions.get(_place(each.source)) or _trap(each)
        return _with_stand_in(each, action) if action else each

    def flow(each: _Flow) -> _Flow:
        return replace(each, nodes=list(map(node, each.nodes)))

    return replace(
        flow(graph),
        pipelines={name: flow(each) for name, each in graph.pipelines.items()},
        state=graph.state | {name: replace(graph.state[name], initial=value) for name, value in state.items()},
    )


def _place(position: nodes.Position) -> tuple[str, int, int]:
    return position.file, position.line, position.column


def _trap(node: nodes.TaskNode) -> Unmocked | None:
    if isinstance(node, nodes.AskNode):
        need = "asks a person"
    elif isinstance(node, nodes.WaitNode):
        need = "waits for a signal"
    elif node.secrets:
        need = f"uses the secret `{node.secrets[0]}`"
    else:
        return None
    return Unmocked(f"it {need}, so a test must mock it: add `mock {node.id} returns …`")


def _with_stand_in(node: nodes.TaskNode, action: Returns | Fails | Unmocked) -> nodes.StageNode:
    kept = {name: getattr(node, name) for name in nodes.TaskNode.__struct_fields__}
    # A secret is no longer required, but one that is set must still be masked in what other steps print.
    kept |= {"timeout": None, "secrets": [name for name in node.secrets if name in os.environ]}
    arguments = nodes.Arguments()
    if isinstance(action, Returns):
        arguments = nodes.Arguments(const={nodes.VALUE + nodes.EXPRESSION_SUFFIX: action.value})
        if action.form == "outputs":
            kept |= {"returns": None, "send": []}
    stand_in = StandIn(action, for_script=isinstance(node, nodes.StageNode) and node.stage == stages.SHELL)
    program = nodes.Program(text=msgspec.json.encode(stand_in).decode())
    return nodes.StageNode(**kept, stage=stages.MOCK, program=program, arguments=arguments)
