"""Random operations on the samples, as people save them."""

import os
import random
from collections import Counter
from pathlib import Path

import pytest

from driving import ROOT
from pipec.editor.document import Document
from pipec_compiler.edit import operations as do
from pipec_compiler.edit.arguments import inputs_of
from pipec_compiler.edit.connections import fitting
from pipec_compiler.edit.declarations import KINDS
from pipec_compiler.edit.draft import Draft
from pipec_compiler.edit.rename import Refused
from pipec_grammar.edits.text import comments_in

SAMPLES = [*sorted((ROOT / "samples").rglob("*.pipe")), Path(__file__).with_name("untidy.pipe")]
# For each sample. After a change to the operations, try a few hundred.
OPERATIONS = int(os.environ.get("PIPEC_TEST_OPERATIONS", "6"))
EXPRESSIONS = ["1", '"// }"', "(true) // why", "[1,\n 2]", "'''a\n// b'''", '{"a": [1, 2]}.a', "1 +", "x) use (y", ""]
NOTES = ["", "One line", "Two\r\n\nlines */ <b>", "/ starts with a slash"]
# These may take comments away with what they remove.
REMOVING = (do.Delete, do.Disconnect, do.SetArgument, do.SetNote, do.Unwrap, do.Connect)


def random_operation(draft, chance):
    pick, nodes, blocks = chance.choice, list(draft.wiring.nodes), range(len(draft.rewrite.bodies))
    node, name, value = pick(nodes), f"n{chance.randrange(1000)}", pick(EXPRESSIONS)
    some = [node, *chance.sample(nodes, chance.randrange(3))]
    edge = pick(draft.wiring.edges or [None])
    connections = [do.Connect(x.source, x.port, x.target, x.input) for x in fitting(draft, node)]
    return pick(
        [
            do.AddNode(pick(list(draft.module.names)), pick(blocks)),
            do.AddDeclared(pick([*KINDS, "GlobStage", "SheetStage"]), pick(blocks)),
            do.AddLet(name, value, pick(blocks)),
            *([pick(connections) for _ in range(3)] if connections else []),
            *([do.Disconnect(edge.source, edge.port, edge.target, edge.input)] if edge else []),
            do.SetArgument(node, pick(inputs_of(draft, node) or ["none"]), pick([value, pick(nodes)])),
            do.Rename(node, name),
            do.Duplicate(some),
            do.Delete(some),
            do.Reorder(node, chance.random() < 0.5),
            do.Move(some, pick(blocks)),
            do.Wrap(some, pick(["for", "parallel for", "if", "parallel"]), value, name),
            do.Unwrap(pick(blocks)),
            do.Extract(some, name),
            do.AddCase(pick([x for x in nodes if draft.node(x).kind == "switch"] or nodes), value, name),
            do.SetNote(node, pick(NOTES)),
        ]
    )


def as_saved(text, chance):
    """With any line endings, mixed too, and perhaps a byte order mark."""
    endings = chance.choice([["\n"], ["\r\n"], ["\n", "\r\n"]])
    lines = (line + chance.choice(endings) for line in text.splitlines())
    return "".join(lines).encode(chance.choice(["utf-8", "utf-8-sig"]))


def untouched_lines(data, edits):
    """Those that no edit cuts into. Whole lines that come or go touch neither neighbour."""
    touched = set()
    for edit in edits:
        (first, column), (last, end) = map(edit.span.source.position, (edit.span.start, edit.span.end))
        is_whole = column == end == 1 and edit.text[-1:] in ("", "\n")
        touched.update(range(first, last + (not is_whole)))
    return [line for number, line in enumerate(lines_of(data), 1) if number not in touched]


def lines_of(data):
    return data.removeprefix(b"\xef\xbb\xbf").splitlines(keepends=True)


def comments(draft):
    source = draft.module.tree.source
    return Counter(each.text for each in comments_in(source.span(0, len(source.text))))


def connections(draft):
    return {(edge.origin, edge.target, edge.input) for edge in draft.wiring.edges}


def check_effect(operation, before, after):
    """Each operation does what it says, and no node goes unless it was asked to."""
    had, has = set(before.pipeline.members), set(after.pipeline.members)
    match operation:
        case do.Connect(source, port, target, input):
            assert (f"{source}.{port}", target, input) in connections(after)
        case do.Disconnect(source, port, target, input):
            assert (f"{source}.{port}", target, input) not in connections(after)
        case do.Reorder():
            assert connections(after) == connections(before)
        case do.Delete(names):
            had -= before.with_contents(names)
            assert had == has
        case do.Rename(name):
            had.discard(name)
        case do.Extract(_, name):
            has |= set(after.module.pipelines[name].members)
        case do.Duplicate(names):
            assert len(has - had) == len(before.with_contents(names) & had)
    assert had <= has
    if not isinstance(operation, REMOVING):
        assert comments(before) <= comments(after)


def try_operations(sample, folder, seed, count):
    chance = random.Random(seed)
    for other in sample.parent.rglob("*.pipe") if "import " in (text := sample.read_text("utf-8")) else ():
        (copy := folder / other.relative_to(sample.parent)).parent.mkdir(exist_ok=True)
        copy.write_bytes(other.read_bytes())
    (path := folder / sample.name).write_bytes(original := as_saved(text, chance))
    document, history = Document(path), [original]
    for _ in range(count):
        module = document.workspace.module(path)
        if not module.pipelines:
            document.perform(document.version, "", do.AddPipeline("Main"))
            history.append(path.read_bytes())
            continue
        before = Draft(document.workspace, path, name := chance.choice(list(module.pipelines)))
        operation = random_operation(before, chance)
        try:
            edits = document.perform(document.version, name, operation)
        except Refused as refusal:
            # Only what the user typed may be refused for its syntax.
            assert "expected" not in str(refusal) or {"1 +", "x) use (y", ""} & set(map(str, fields(operation)))
            assert path.read_bytes() == history[-1]
            continue
        data, after = path.read_bytes(), Draft(document.workspace, path, name)
        try:
            assert after.module.tree.diagnostics == ()
            assert data.startswith(b"\xef\xbb\xbf") == original.startswith(b"\xef\xbb\xbf")
            remaining = iter(lines_of(data))
            assert all(line in remaining for line in untouched_lines(history[-1], edits))
            check_effect(operation, before, after)
        except AssertionError as error:
            error.add_note(f"{operation}\n{history[-1].decode()}\n{data.decode()}")
            raise
        history += [data] * (data != history[-1])
    for data in reversed(history[:-1]):
        document.undo(document.version)
        assert path.read_bytes() == data
    for data in history[1:]:
        document.redo(document.version)
        assert path.read_bytes() == data
    return len(history) - 1


def fields(operation):
    return [getattr(operation, name) for name in operation.__struct_fields__]


@pytest.mark.parametrize("sample", SAMPLES, ids=lambda path: path.stem)
def test_the_file_parses_other_lines_keep_their_bytes_and_undo_gives_it_back(sample, tmp_path):
    assert try_operations(sample, tmp_path, seed=sample.stem, count=OPERATIONS) >= 1
