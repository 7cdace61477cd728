"""Adding, copying, renaming and deleting nodes, and their notes and cases."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from pipec_compiler import ir
from pipec_compiler.edit.arguments import take_away_readers
from pipec_compiler.edit.draft import Draft, as_expression, as_name, fresh, unchaining
from pipec_compiler.edit.rename import Refused, rename
from pipec_compiler.ide.drafts import DraftWorkspace
from pipec_grammar import syntax
from pipec_grammar.diagnostic import Edit
from pipec_grammar.edits.bodies import Body, body_of_file
from pipec_grammar.edits.declarations import importing
from pipec_grammar.edits.statements import Rewrite
from pipec_grammar.edits.text import holds, indent_of, insertion, tokens_in, unindented
from pipec_grammar.expression import Name
from pipec_grammar.expression import Node as Statement
from pipec_model.graph.nodes import INPUT, OTHERWISE, OUTPUT


def add_node(draft: Draft, definition: str, into: int, origin: str = "") -> list[Edit]:
    """`origin` is the path of an imported file, for a definition that this one does not import yet."""
    named = draft.module.names.get(name := as_name(definition) if origin else definition)
    if origin:
        named = next((x.names.get(name) for path, x in imports_of(draft.module) if path == origin), None)
        if name in draft.taken_names():
            raise Refused(f"`{name}` already names something else in this file; import it with `as`")
    if not isinstance(named, ir.Definition | ir.Pipeline):
        raise Refused(f"there is no task, switch, loop or pipeline `{name}`")
    if named is draft.pipeline:
        raise Refused(f"`{name}` cannot use itself")
    line = f"use {name}()" if isinstance(named, ir.Pipeline) else f"use {name}"
    alias = f" as {fresh(name, draft.taken_names())}" if name in draft.wiring.nodes else ""
    draft.rewrite.append(draft.body(into), line + alias)
    return importing(draft.module.tree, name, origin) if origin else []


def imports_of(module: ir.Module) -> Iterator[tuple[str, ir.Module]]:
    """Each file that a module imports, with its path as written."""
    paths = {each.path.value: None for each in module.tree.declarations if isinstance(each, syntax.Import)}
    for path in paths:
        file = (module.file.parent / path).resolve()
        yield from ((path, each) for each in module.imports if each.file.resolve() == file)


def add_let(draft: Draft, name: str, value: str, into: int) -> None:
    draft.rewrite.append(draft.body(into), f"let {_new_name(draft, name)} = {as_expression(value)}")


def delete(draft: Draft, names: list[str]) -> None:
    """A block goes with all that is in it. Declarations stay, since others may use them."""
    gone = draft.with_contents(draft.members(names))
    own = [each for name in gone for each in draft.own[name]]
    arrows = [each for each in draft.arrows if not gone.isdisjoint((each.source, each.target))]
    draft.drop_arrows(arrows, settled=gone)
    # One that stays may have been named only inside a block that goes.
    for name in draft.shape.members:
        mentions = draft.mentions(name) if name not in gone else []
        blocks = [x for x in own if not isinstance(x, syntax.Use) and any(holds(x.span, y.span) for y in mentions)]
        if blocks and all(any(holds(x.span, y.span) for x in blocks) for y in mentions):
            draft.rewrite.insert_before(min(blocks, key=lambda each: each.span.start), f"use {name}")
    for statement in own:
        draft.rewrite.remove(statement)
    take_away_readers(draft, gone)


def duplicate(draft: Draft, names: list[str]) -> None:
    """Each copy has the inputs of its original. Connections among the originals are made among the copies."""
    copied, taken, new = draft.with_contents(draft.members(names)), draft.taken_names(), dict[str, str]()
    for name in (each for each in draft.shape.order if each in copied and _has_name(draft, each)):
        new[name] = fresh(name.rstrip("0123456789"), taken)
        taken.add(new[name])
    entering = [each for each in draft.arrows if each.target in new and not each.is_chained]
    placing = [*(each for name in copied for each in draft.own[name]), *(each.use for each in entering)]
    outermost = [x for x in placing if not any(y is not x and holds(y.span, x.span) for y in placing)]
    edits = list(_renaming(draft, new))
    for arrow in draft.arrows:
        if arrow.is_chained and arrow.source in copied and arrow.target not in copied:
            edits.append(unchaining(arrow.use))
        elif arrow.is_chained and arrow.source not in copied and arrow.target in new:
            assert arrow.use.target
            end = unindented(arrow.use.target.span, [x for x in edits if holds(arrow.use.target.span, x.span)])
            draft.rewrite.insert_after(arrow.use, f"use {arrow.source} -> {end}")
    for name in (each for each in new if not draft.own[each]):
        line, first = f"use {name} as {new[name]}", _first_in_block(draft, name)
        if any(x is not first and holds(x.span, first.span) for x in outermost):
            edits.append(insertion(first.span.source, first.span.start, f"{line}\n{indent_of(first.span)}"))
        else:
            draft.rewrite.insert_after(first, line)
    for statement in outermost:
        inside = [edit for edit in edits if holds(statement.span, edit.span)]
        draft.rewrite.insert_after(statement, unindented(statement.span, inside))


def rename_node(draft: Draft, name: str, new: str, files: Sequence[Path]) -> list[Edit]:
    """A declaration is renamed with its node, unless another file would have to change. Then the node gets an `as`."""
    made, definition = draft.pipeline.nodes.get(name), draft.pipeline.members.get(name)
    if draft.node(name).kind in (INPUT, OUTPUT) or isinstance(made, ir.If):
        raise Refused(f"`{name}` has no name of its own to change")
    if new.strip() == name:
        return []
    new, is_local = _new_name(draft, new), draft.node(name).is_local
    if is_local or (definition and definition.file == draft.module.file):
        place, source = draft.wiring.mentions[name], draft.module.tree.source
        edits = rename(DraftWorkspace(draft.workspace.load), draft.path, place.start, new, files)
        if all(edit.span.source.name == source.name for edit in edits):
            return [Edit(source.span(edit.span.start, edit.span.end), edit.text) for edit in edits]
    draft.rewrite.change(_renaming(draft, {name: new}))
    if not draft.own[name]:
        draft.rewrite.insert_before(_first_in_block(draft, name), f"use {name} as {new}")
    return []


def note_of(draft: Draft, name: str) -> str:
    body, statement = _noted(draft, name)
    definition = draft.pipeline.members.get(name)
    return (body.note(statement) if statement else "") or (definition.doc if definition else "")


def set_note(draft: Draft, name: str, note: str) -> list[Edit]:
    body, statement = _noted(draft, name)
    if statement:
        return body.noting(statement, note)
    lines = [f"/// {line}".rstrip() for line in note.strip().splitlines()]
    if lines:
        draft.rewrite.insert_before(_first_in_block(draft, name), "\n".join([*lines, f"use {name}"]))
    return []


def add_case(draft: Draft, name: str, case: str, condition: str) -> list[Edit]:
    """A switch gets the named case. An `if` gets an `else if`, or with no condition its `else`."""
    statement, switch = draft.statement(name) if draft.node(name) else None, draft.pipeline.members.get(name)
    if isinstance(statement, syntax.If):
        has_else = statement.branches[-1].condition is None
        if has_else and not condition.strip():
            raise Refused("this `if` has its `else` already; give a condition for an `else if`")
        branch = f" else if {as_expression(condition)} {{}}" if condition.strip() else " else {}"
        return [insertion(statement.span.source, statement.branches[-1 - has_else].span.end, branch)]
    if not isinstance(switch, ir.Switch):
        raise Refused(f"`{name}` is no switch")
    if switch.file != draft.module.file:
        raise Refused(f"`{switch.name}` is declared in {switch.file.name}; add the case there")
    if (case := as_name(case)) in (OTHERWISE, *draft.node(name).source_ports):
        raise Refused(f"`{name}` already has a port `{case}`")
    rewrite = Rewrite(switch.written)
    rewrite.append(rewrite.bodies[0], f"case {case} when {as_expression(condition)}")
    return rewrite.edits()


def _new_name(draft: Draft, text: str) -> str:
    if (name := as_name(text)) in draft.taken_names():
        raise Refused(f"the name `{name}` is taken")
    return name


def _has_name(draft: Draft, name: str) -> bool:
    """An `if`, and a `for` with no `as`, are numbered by the checker."""
    made = draft.pipeline.nodes.get(name)
    return made is None or made.is_named


def _first_in_block(draft: Draft, name: str) -> Statement:
    """A statement beside which a line for the node leaves it where it is."""
    mentions, home = draft.mentions(name), draft.home(name)
    return (draft.within(home, mentions) or mentions)[0]


def _noted(draft: Draft, name: str) -> tuple[Body, Statement | None]:
    """A note is on the declaration if this file has it and the node has its name, and otherwise on the node's line."""
    node, definition = draft.node(name), draft.pipeline.members.get(name)
    file = body_of_file(draft.module.tree)
    if node.kind in (INPUT, OUTPUT):
        return file, draft.pipeline.written
    if definition and definition.file == draft.module.file and not node.is_local:
        return file, definition.callee.written if isinstance(definition, ir.PipelineCall) else definition.written
    statement = draft.statement(name)
    return draft.rewrite.body_of(statement) if statement else file, statement


def _renaming(draft: Draft, new: Mapping[str, str]) -> Iterator[Edit]:
    """Edits to every statement that names these nodes. A use that has its definition's name gets an `as`."""
    for name in new:
        has_alias = any(isinstance(each, syntax.Use) and each.alias for each in draft.own[name])
        for statement in draft.own[name]:
            match statement:
                case syntax.Use(alias=None, source=source) if not has_alias and statement is draft.statement(name):
                    at = (statement.parentheses or source.node.span).end
                    yield Edit(source.span.source.span(at, max(at, source.span.end)), f" as {new[name]}")
                case syntax.Use():
                    yield Edit((statement.alias or statement.source.node).span, new[name])
                case syntax.Let(name=written) | syntax.For(alias=Name() as written):
                    yield Edit(written.span, new[name])
    for arrow in draft.arrows:
        assert arrow.use.target
        for end, name in [(arrow.use.source, arrow.source), (arrow.use.target, arrow.target)][arrow.is_chained :]:
            if name in new and end.node.text == name:
                yield Edit(end.node.span, new[name])
    for read in (read for bindings in draft.bindings.values() for binding in bindings for read in binding.reads):
        if read.node in new and read.path.partition(".")[0] == read.node:
            yield Edit(next(each.span for each in tokens_in(read.span) if each.kind == "word"), new[read.node])
