"""A step's id is its path: `Load`, `Each[2]/Charge` in a loop, `Outer/Inner` in a call. `Each[2]` names a pass.

A pass of a `for` with a key has that key between the brackets, as in `sample[P1]/Align`.
"""

import re
from collections.abc import Iterator

from pipec_model.graph.nodes import CallNode, Flow, Graph, LoopNode, Node, loop_of

_PASS = re.compile(r"\[[^\]]*\]")
_ESCAPES = {code: f"%{code:02X}" for code in (*b"%/[]", *range(32), 127)}


def pass_key(key: str | int) -> str:
    """A key as an id holds it."""
    return str(key).translate(_ESCAPES)


def enclosing(name: str) -> str:
    """`Each[2]` for `Each[2]/Charge`, then `Each`, then nothing."""
    return name.rpartition("[" if name.endswith("]") else "/")[0]


def with_enclosing(name: str) -> Iterator[str]:
    """A step or pass, and all that enclose it."""
    while name:
        yield name
        name = enclosing(name)


def owner_of(step: str) -> str:
    """The loop or call that a step is directly in, or nothing."""
    scope = step.rpartition("/")[0]
    return enclosing(scope) if scope.endswith("]") else scope


def owners_of(step: str) -> Iterator[str]:
    """The loops and calls that a step is inside, the innermost first."""
    return (name for name in with_enclosing(enclosing(step)) if not name.endswith("]"))


def prefixes_inside(name: str) -> tuple[str, str]:
    """How the ids inside a step or pass begin."""
    return f"{name}/", f"{name}["


def is_within(step: str, outer: str | None) -> bool:
    return outer is None or step == outer or step.startswith(prefixes_inside(outer))


def split_pass(name: str) -> tuple[str, str]:
    """`Each` and "2" for `Each[2]`."""
    loop, _, label = name[:-1].rpartition("[")
    return loop, label


def without_passes(step: str) -> str:
    return _PASS.sub("", step)


def node_of(graph: Graph, step: str) -> Node:
    """Raises `KeyError` for an id that names no node, such as `output`."""
    flow: Flow = graph
    for name in without_passes(step).split("/"):
        node = {node.id: node for node in flow.nodes}[name]
        if isinstance(node, CallNode):
            flow = graph.pipelines[node.pipeline]
    return node


def members_of(graph: Graph, owner: str) -> list[str]:
    """The nodes directly inside a loop or call, or with no `owner` inside the run."""
    node = node_of(graph, owner) if owner else None
    if isinstance(node, LoopNode):
        return node.body or []
    flow = graph.pipelines[node.pipeline] if isinstance(node, CallNode) else graph
    in_bodies = loop_of(flow)
    return [name for name in flow.order or () if name not in in_bodies]
