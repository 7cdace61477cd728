"""Lowers one task, switch or loop to a node of the graph."""

from collections.abc import Sequence
from typing import Any

from msgspec import Struct

from pipec_compiler import ir
from pipec_compiler.lower.names import GraphNames
from pipec_model.graph import nodes
from pipec_model.graph.stages import EMPTY

_LIST_LOOPS: dict[str, type[nodes.MapNode | nodes.FilterNode | nodes.ForeachNode]] = {
    "map": nodes.MapNode,
    "filter": nodes.FilterNode,
    "foreach": nodes.ForeachNode,
}


class NodeEdges(Struct):
    """How a node is joined to the others in one pipeline. `consume` is a set that keeps its order."""

    parallel: bool = False
    alternatives: list[list[str]] | None = None
    body: list[str] | None = None
    gathers: set[str] = set()
    outputs: dict[str, str] = {}
    consume: dict[str, None] = {}


def lower_node(name: str, node: ir.Definition, node_edges: NodeEdges, names: GraphNames) -> nodes.Node:
    position = names.position(node)
    if isinstance(node, ir.Task) and node.action_span:
        position.action_line = node.action_span.line
        position.action_file = names.module(node.action_file) if node.action_file else None
    common: dict[str, Any] = {
        "id": name,
        "doc": node.doc,
        "inputs": {each: names.port(port, each in node_edges.gathers) for each, port in node.parameters.items()},
        "outputs": node_edges.outputs,
        "consume": list(node_edges.consume),
        "parallel": node_edges.parallel,
        "alternatives": node_edges.alternatives,
        "module": names.module(node.file),
        "source": position,
    }
    if isinstance(node, ir.Task):
        return _task(node, common, names)
    common["first"] = next(iter(node.parameters)) if len(node.parameters) > 1 else None
    if isinstance(node, ir.Switch):
        return nodes.SwitchNode(**common, cases=[nodes.Case(name=case.text, when=when) for case, when in node.cases])
    end = nodes.Port(type=names.type(node.end), gather=nodes.END in node_edges.gathers) if node.end else None
    common |= {"body": node_edges.body, "end": end}
    if node.kind == "while":
        return nodes.WhileNode(**common, condition=node.condition, limit=node.limit, fail_at_limit=node.fail_at_limit)
    return _LIST_LOOPS[node.kind](**common, concurrency=node.concurrency)


def _task(task: ir.Task, common: dict[str, Any], names: GraphNames) -> nodes.Node:
    outputs = {name: names.port(port) for name, port in task.outputs.items()}
    common |= {
        "result": outputs[nodes.VALUE].type if task.unnamed else outputs,
        "returns": task.returns,
        "sets": task.sets,
        "send": task.sends,
        "retry": task.retry,
        "timeout": task.timeout,
        "timeout_expression": task.timeout_expression,
        "secrets": task.secrets,
        "idempotent": task.idempotent,
        "always": task.always,
        "placement": task.placement,
        "needs": task.needs,
    }
    match task.action or ir.Run(EMPTY):
        case ir.Run(stage, arguments, program):
            given = _arguments(arguments, names)
            return nodes.StageNode(
                **common,
                stage=stage,
                program=program,
                arguments=given,
                slots=task.slots,
                cache=task.cache,
                env=task.env,
                temp=task.temp,
                isolated=task.isolated,
            )
        case ir.Call(callee, _, arguments):
            return nodes.CallNode(**common, pipeline=names.callee(callee), arguments=_arguments(arguments, names))
        case ir.Ask(question, choices):
            return nodes.AskNode(**common, question=question, choices=choices)
        case ir.Wait(signal, key):
            return nodes.WaitNode(**common, signal=signal, key=key)
        case ir.Signal(signal, key, data):
            return nodes.SignalNode(**common, signal=signal, key=key, data=data)
        case ir.Sleep(seconds, expression):
            return nodes.SleepNode(**common, seconds=seconds, seconds_expression=expression)


def _arguments(arguments: Sequence[ir.Argument], names: GraphNames) -> nodes.Arguments:
    computed = [each for each in arguments if each.computed]
    passed = {each.name: each.value for each in arguments if not each.computed}
    return nodes.Arguments(
        const={each.name + nodes.EXPRESSION_SUFFIX: each.value for each in computed},
        vars=list(passed) if passed and all(name == value for name, value in passed.items()) else passed,
        types={each.name: names.type(each.type) for each in computed},
    )
