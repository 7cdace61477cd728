"""The operations as data, and carrying one out.

Nodes go by their names. A block goes by its number in written order, where 0 is the pipeline's own body.
"""

from collections.abc import Sequence
from pathlib import Path
from typing import assert_never

from msgspec import Struct

from pipec_compiler.edit import arguments, blocks, connections, declarations, nodes
from pipec_compiler.edit.draft import Draft, tried
from pipec_compiler.edit.extract import extract
from pipec_compiler.edit.rename import Refused
from pipec_compiler.topology import cycles
from pipec_compiler.workspace import Workspace
from pipec_grammar.diagnostic import Edit


class _Operation(Struct, tag_field="do", tag=True, forbid_unknown_fields=True):
    pass


class AddNode(_Operation):
    """A use of a definition. With `origin`, it is imported from that path, which the file imports from already."""

    definition: str
    into: int = 0
    origin: str = ""


class AddDeclared(_Operation):
    """A new declaration from one of `declarations.templates`, and a use of it."""

    kind: str
    into: int = 0


class AddLet(_Operation):
    name: str
    value: str
    into: int = 0


class Connect(_Operation):
    source: str
    port: str
    target: str
    input: str


class Disconnect(_Operation):
    source: str
    port: str
    target: str
    input: str


class SetArgument(_Operation):
    node: str
    input: str
    value: str


class Rename(_Operation):
    node: str
    name: str


class Duplicate(_Operation):
    nodes: list[str]


class Delete(_Operation):
    nodes: list[str]


class Reorder(_Operation):
    node: str
    earlier: bool


class Move(_Operation):
    nodes: list[str]
    into: int


class Wrap(_Operation):
    """With no nodes, it adds an empty block in the block `into`."""

    nodes: list[str]
    kind: blocks.BlockKind
    value: str = ""
    variable: str = ""
    into: int = 0


class Unwrap(_Operation):
    block: int


class Extract(_Operation):
    nodes: list[str]
    name: str


class AddCase(_Operation):
    node: str
    condition: str
    name: str = ""


class SetNote(_Operation):
    node: str
    note: str


class SetSignature(_Operation):
    """The pipeline's parameters and outputs, as in `(n: Int) -> Text`."""

    text: str


class Redeclare(_Operation):
    name: str
    text: str


class AddPipeline(_Operation):
    name: str


_OnPipeline = (
    AddNode
    | AddDeclared
    | AddLet
    | Connect
    | Disconnect
    | SetArgument
    | Rename
    | Duplicate
    | Delete
    | Reorder
    | Move
    | Wrap
    | Unwrap
    | Extract
    | AddCase
    | SetNote
    | SetSignature
)
Operation = _OnPipeline | Redeclare | AddPipeline


class Performed(Struct):
    """`edits` are all to the one file, and `workspace` has the file after them."""

    edits: list[Edit]
    workspace: Workspace


def perform(
    workspace: Workspace, path: Path, pipeline: str, operation: Operation, importers: Sequence[Path] = ()
) -> Performed:
    """Raises `Refused`. `importers` are the files that may import this one, which a rename must not break."""
    module = workspace.module(path)
    if module.tree.diagnostics or not module.readable:
        raise Refused("the file has a syntax error; mend that first")
    if isinstance(operation, Redeclare):
        edits = declarations.redeclare(module, operation.name, operation.text)
    elif isinstance(operation, AddPipeline):
        edits = declarations.add_pipeline(module, operation.name)
    else:
        draft = Draft(workspace, path, pipeline)
        edits = [*(_carry_out(draft, operation, importers) or ()), *draft.rewrite.edits()]
        trial = tried(workspace, path, edits)
        _refuse_new_cycle(draft, trial)
        return Performed(edits, trial)
    return Performed(edits, tried(workspace, path, edits))


def _refuse_new_cycle(draft: Draft, trial: Workspace) -> None:
    if draft.pipeline.name not in trial.module(draft.path).pipelines:
        raise Refused(f"after this, the file would have no pipeline `{draft.pipeline.name}` that can be read")
    before, after = draft.shape, Draft(trial, draft.path, draft.pipeline.name).shape
    if after.has_cycle and len(found := cycles(after)) > len(known := cycles(before)):
        messages = {each.message for each in known}
        cycle = next(each.message for each in found if each.message not in messages)
        raise Refused(f"this would close a cycle: {cycle.partition(': ')[2]}")


def _carry_out(draft: Draft, operation: _OnPipeline, importers: Sequence[Path]) -> list[Edit] | None:
    """Changes to statements are left in the draft. Any others are given as edits."""
    match operation:
        case AddNode(definition, into, origin):
            return nodes.add_node(draft, definition, into, origin)
        case AddDeclared(kind, into):
            return declarations.add_declared(draft, kind, into)
        case AddLet(name, value, into):
            nodes.add_let(draft, name, value, into)
        case Connect(source, port, target, input):
            connections.connect(draft, source, port, target, input)
        case Disconnect(source, port, target, input):
            connections.disconnect(draft, source, port, target, input)
        case SetArgument(node, input, value):
            arguments.set_argument(draft, node, input, value)
        case Rename(node, name):
            return nodes.rename_node(draft, node, name, importers)
        case Duplicate(names):
            nodes.duplicate(draft, names)
        case Delete(names):
            nodes.delete(draft, names)
        case Reorder(node, earlier):
            blocks.reorder(draft, node, earlier=earlier)
        case Move(names, into):
            blocks.move(draft, names, into)
        case Wrap(names, kind, value, variable, into):
            blocks.wrap(draft, names, kind, value, variable, into)
        case Unwrap(block):
            blocks.unwrap(draft, block)
        case Extract(names, name):
            return extract(draft, names, name)
        case AddCase(node, condition, name):
            return nodes.add_case(draft, node, name, condition)
        case SetNote(node, note):
            return nodes.set_note(draft, node, note)
        case SetSignature(text):
            return declarations.set_signature(draft, text)
        case _:
            assert_never(operation)
    return None
