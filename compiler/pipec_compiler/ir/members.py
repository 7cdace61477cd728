"""A checked declaration as the topology rules see it."""

import os
from collections.abc import Mapping
from pathlib import Path

from msgspec.structs import replace

from pipec_compiler import ir
from pipec_compiler.ir import wiring
from pipec_model.graph.nodes import END, INDEX, INPUT, ITEM, OTHERWISE, OUTPUT, START, state_key
from pipec_model.traversal import reach
from pipec_model.values.types import INT


def wiring_node(name: str, node: ir.Definition, file: Path) -> wiring.Node:
    """The node under the name that `file` uses for it."""
    if not node.sound:
        return wiring.Node(name=name, kind="unknown", span=node.span)
    task = node if isinstance(node, ir.Task) else None
    loop = node if isinstance(node, ir.Loop) else None
    return wiring.Node(
        name=name,
        kind=loop.kind if loop else "task" if task else "switch",
        span=node.span,
        inputs=_ports(node.parameters),
        outputs={port.name: port for port in _exits(node)} | _ports(node.outputs),
        end=wiring.Port(END, loop.end, node.span) if loop else None,
        always=task is not None and task.always,
        never_succeeds=node.never_succeeds,
        concurrent=loop is not None and loop.concurrency not in (None, "1"),
        reads=state_keys(node.reads, file),
        writes=state_keys(node.writes, file),
    )


def boundary(pipeline: ir.Pipeline) -> tuple[wiring.Node, wiring.Node]:
    """A pipeline's `input` and `output` nodes."""
    span = pipeline.span
    if not pipeline.sound:
        return wiring.Node(name=INPUT, kind="unknown", span=span), wiring.Node(name=OUTPUT, kind="unknown", span=span)
    outputs = _ports(pipeline.outputs)
    if pipeline.frame:
        # One that no edge enters is read from the frame.
        outputs = {name: replace(port, has_default=True) for name, port in outputs.items()}
    return (
        wiring.Node(name=INPUT, kind="input", span=span, outputs=_ports(pipeline.parameters)),
        wiring.Node(name=OUTPUT, kind="output", span=span, inputs=outputs),
    )


def with_callees(root: ir.Task | ir.Pipeline) -> list[ir.Task | ir.Pipeline]:
    return list(reach([root], _callees))


def runs(runner: ir.WithPorts, target: ir.Named | None) -> bool:
    """Whether it is the target, or reaches it through uses and calls."""
    callees = with_callees(runner) if isinstance(runner, ir.Task | ir.Pipeline) else []
    return any(target in (callee, *members_of(callee).values()) for callee in callees)


def _callees(caller: ir.Task | ir.Pipeline) -> list[ir.Task | ir.Pipeline]:
    tasks = (node for node in members_of(caller).values() if isinstance(node, ir.Task))
    return [task.action.callee for task in tasks if isinstance(task.action, ir.Call)]


def members_of(callee: ir.Task | ir.Pipeline) -> dict[str, ir.Definition]:
    return callee.members if isinstance(callee, ir.Pipeline) else {callee.name: callee}


def module_name(file: Path, root: Path) -> str:
    """What `root` calls a file: its path from the same folder, or nothing for itself."""
    return "" if file == root else Path(os.path.relpath(file, root.parent)).as_posix()


def _exits(node: ir.Definition) -> list[wiring.Port]:
    """The ports that a switch or a loop has by its nature."""
    if isinstance(node, ir.Switch):
        carried = next((port.type for port in node.parameters.values()), None)
        cases = [wiring.Port(name.text, carried, name.span) for name, _ in node.cases]
        return [*cases, wiring.Port(OTHERWISE, carried, node.span)]
    if isinstance(node, ir.Loop):
        entry = START if node.kind == "while" else ITEM
        return [wiring.Port(entry, node.element, node.span), wiring.Port(INDEX, INT, node.span)]
    return []


def _ports(ports: Mapping[str, ir.Port]) -> dict[str, wiring.Port]:
    return {name: wiring.Port(name, port.type, port.span, port.has_default) for name, port in ports.items()}


def state_keys(variables: set[ir.StateVariable], file: Path) -> frozenset[str]:
    return frozenset(state_key(module_name(each.file, file), each.name) for each in variables)
