"""Declaring what a node needs: a task for a kind of action or a stage, a switch, a loop, or a pipeline."""

from collections.abc import Iterator
from difflib import SequenceMatcher
from itertools import accumulate

from msgspec import UNSET, Struct

from pipec_compiler import ir
from pipec_compiler.edit.draft import Draft, as_name, fresh
from pipec_compiler.edit.rename import Refused
from pipec_grammar import syntax
from pipec_grammar.diagnostic import Edit
from pipec_grammar.edits.declarations import declaring, fields_text, task_text
from pipec_grammar.edits.text import tokens_in
from pipec_grammar.source import Span
from pipec_model.graph.nodes import VALUE
from pipec_model.graph.stages import KEYWORDS, SHEET, StageSpec, StageUnavailable, find_stage, stage_names


class Template(Struct, frozen=True):
    """A declaration that checks as it is, for the user to change. `text` has `NAME` in the place of its name."""

    title: str
    doc: str
    stem: str
    text: str


KINDS = {
    "shell": Template(
        "Shell script", "Runs bash.", "Script", "task NAME(text: Text) -> Text { shell 'echo \"$text\"' }"
    ),
    "python": Template(
        "Python code", "Runs Python.", "Compute", 'task NAME(text: Text) -> Text { python "return text.upper()" }'
    ),
    "template": Template(
        "Template", "Fills in a text.", "Render", 'task NAME(text: Text) -> Text { template "Hello, {{ text }}" }'
    ),
    "return": Template(
        "Expression", "Works out a value.", "Count", "task NAME(text: Text) -> Int { return size(text) }"
    ),
    "ask": Template("Question", "Asks a person.", "Approve", 'task NAME -> Bool { ask "Go on?" }'),
    "wait": Template("Wait for a signal", "Waits for another run.", "Await", 'task NAME { wait "ready" }'),
    "signal": Template("Send a signal", "Wakes those that wait.", "Notify", 'task NAME { signal "ready" }'),
    "sleep": Template("Sleep", "Waits for some time.", "Pause", "task NAME { sleep 5s }"),
    "fail": Template("Fail", "Ends the run with a message.", "Stop", 'task NAME { fail "This cannot go on." }'),
    "switch": Template(
        "Switch",
        "Sends a value one way of several.",
        "Choose",
        "switch NAME(n: Int) {\n    case positive when n > 0\n}",
    ),
    "while": Template(
        "While loop", "Repeats while a condition holds.", "Repeat", "while NAME(n: Int) {\n    condition n < 10\n}"
    ),
}


def templates() -> dict[str, Template]:
    """The kinds of action, and then the stages. This imports every package that offers one."""
    return KINDS | {spec.name: _for_stage(spec) for spec in _stages()}


def add_declared(draft: Draft, kind: str, into: int) -> list[Edit]:
    template = KINDS.get(kind) or templates().get(kind)
    if template is None:
        raise Refused(f"there is no kind of action or stage `{kind}`")
    name, row = fresh(template.stem, draft.taken_names()), fresh("Row", draft.taken_names())
    draft.rewrite.append(draft.body(into), f"use {name}")
    text = template.text.replace("NAME", name, 1)
    if kind == SHEET:
        text = f"type {row} {{ name: Text }}\n\n" + text.replace("<Row>", f"<{row}>")
    return declaring(draft.module.tree, text, draft.pipeline.written.span)


def add_pipeline(module: ir.Module, name: str) -> list[Edit]:
    if (name := as_name(name)) in module.names:
        raise Refused(f"the name `{name}` is taken")
    users = (each for each in module.tree.declarations if isinstance(each, syntax.Test | syntax.Trigger))
    return declaring(module.tree, f"pipeline {name} {{}}", next((each.span for each in users), None))


def signature_span(draft: Draft) -> Span:
    """All between a pipeline's name and its opening brace, less the spaces before that."""
    name = draft.pipeline.written.name.span
    *_, last = tokens_in(name.source.span(name.start, draft.body(0).span.start - 1))
    return name.source.span(name.end, last.span.end)


def set_signature(draft: Draft, text: str) -> list[Edit]:
    text = text.strip()
    return replacing(signature_span(draft), f" {text}" if text.startswith("->") else text)


def declaration_span(module: ir.Module, name: str) -> Span | None:
    """That of a task, switch, loop or pipeline that the file itself declares."""
    named = module.names.get(name)
    return named.written.span if isinstance(named, ir.Definition | ir.Pipeline) and named.file == module.file else None


def redeclare(module: ir.Module, name: str, text: str) -> list[Edit]:
    if (span := declaration_span(module, name)) is None:
        raise Refused(f"`{name}` is not declared in this file")
    if not text.strip():
        raise Refused(f"the declaration of `{name}` is empty")
    return replacing(span, text.strip())


def replacing(span: Span, text: str) -> list[Edit]:
    """Edits that give a span this text, and touch only the lines that differ."""
    old, new = _lines(span.text), _lines(text.replace("\r\n", "\n").replace("\r", "\n"))
    starts = list(accumulate(map(len, old), initial=span.start))
    return [
        Edit(span.source.span(starts[first], starts[last]), "".join(new[begin:end]))
        for change, first, last, begin, end in SequenceMatcher(None, old, new).get_opcodes()
        if change != "equal"
    ]


def _lines(text: str) -> list[str]:
    *whole, last = text.split("\n")
    return [*(f"{line}\n" for line in whole), last]


def _stages() -> Iterator[StageSpec]:
    for name in stage_names():
        try:
            spec = None if name in KEYWORDS else find_stage(name)
        except StageUnavailable:
            # `pipec stages` says what is wrong with it.
            continue
        if spec:
            yield spec


def _for_stage(spec: StageSpec) -> Template:
    parameters = {name: str(field.type) for name, field in spec.arguments.items() if field.default is UNSET}
    outputs = {name: str(type) for name, type in (spec.outputs or {}).items()}
    result = "List<Row>" if spec.name == SHEET else outputs[VALUE] if list(outputs) == [VALUE] else fields_text(outputs)
    text = task_text("NAME", parameters, result, [f"stage {spec.name}"])
    return Template(spec.name, spec.doc, spec.name.removesuffix("Stage") or "Step", text)
