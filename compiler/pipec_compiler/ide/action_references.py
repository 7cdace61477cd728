"""The mentions in a task's action, which takes parameters and gives outputs by name, mostly without spelling them."""

import re
from collections.abc import Iterator

from msgspec.structs import replace

from pipec_compiler import ir
from pipec_compiler.check import paths
from pipec_compiler.ide import symbols
from pipec_compiler.ide.expression_references import blocking, in_expression, in_template
from pipec_compiler.ide.scopes import Scopes, type_of
from pipec_compiler.ide.symbols import Mention, Names, typed
from pipec_grammar import syntax
from pipec_grammar.keywords import ACTIONS
from pipec_grammar.source import Source
from pipec_model.values.types import is_path

_TAKERS = {"shell": "the script", "python": "the Python code", "stage": "the stage", "call": "the callee"}


def in_action(written: syntax.Statement, task: ir.Task, scopes: Scopes) -> Iterator[Mention]:
    keyword = written.keyword.text
    if keyword not in ACTIONS:
        return
    names = scopes.everywhere | symbols.parameters(task)
    yield from _outputs_given(written, task)
    if isinstance(written, syntax.Textual):
        yield from in_template(written.text.value, written.text.locate, names, scopes)
    elif isinstance(written, syntax.Invoke) and isinstance(task.action, ir.Call):
        yield from in_arguments(written.arguments, symbols.parameters(task.action.callee), names, scopes)
        yield from _call(written, task, task.action.callee)
    elif isinstance(written, syntax.Invoke | syntax.Script):
        takes: Names = {}
        if isinstance(written, syntax.Invoke) and (spec := symbols.usable_stage(written.name.text)):
            yield Mention(written.name.span, symbols.stage(spec))
            takes = symbols.stage_arguments(spec)
        elif keyword == "template":
            takes = {
                each.name.text: typed("variable", each.name.text, type_of(each.value, names), span=each.name.span)
                for each in written.arguments or ()
            }
        yield from in_arguments(written.arguments, takes, names, scopes)
        if isinstance(written, syntax.Script) and keyword == "template":
            yield from _template(
                written, task, names if written.arguments is None else scopes.everywhere | takes, scopes
            )
        elif written.arguments is None:
            for name, symbol in symbols.parameters(task).items():
                if _may_read(task, name):
                    obstacle = f"{_TAKERS[keyword]} gets it by that name; list the arguments in a `with` first"
                    yield Mention(written.span, symbol, written=False, obstacle=obstacle)


def in_arguments(arguments: syntax.Arguments, takes: Names, names: Names, scopes: Scopes) -> Iterator[Mention]:
    """`with a` stands for `with a = a`, and a rename of either side spells that out."""
    for argument in arguments or ():
        name, is_short = argument.name, argument.value.span == argument.name.span
        for mention in in_expression(argument.value, names, scopes):
            yield replace(mention, around=(f"{name.text} = ", "")) if is_short else mention
        if name.text in takes:
            yield Mention(name.span, takes[name.text], around=("", f" = {name.text}" if is_short else ""))


def _template(written: syntax.Script, task: ir.Task, names: Names, scopes: Scopes) -> Iterator[Mention]:
    if not written.external:
        yield from in_template(written.text.value, written.text.locate, names, scopes)
    elif (text := _program(task)) is not None:
        source = Source(str(paths.beside(task.file, written.text.value)), text)
        yield from in_template(text, source.span, names, scopes)


def _call(written: syntax.Invoke, task: ir.Task, callee: ir.WithPorts) -> Iterator[Mention]:
    if task.returns is None:
        by_name = task.unnamed and len(callee.outputs) > 1
        taken = {name: each for name, each in symbols.named_outputs(callee).items() if by_name or name in task.outputs}
        yield from blocking(
            written.span, taken, f"`{task.name}` takes it by that name; give that task a `return` first"
        )
    if written.arguments is not None:
        return
    # Each parameter goes to the callee's of the same name, so renaming either takes a `with` that lists them all.
    own, theirs = symbols.parameters(task), symbols.parameters(callee)
    end = written.span.source.span(written.span.end, written.span.end)
    listed = list(own)
    for position, name in enumerate(listed):
        before = " with " + "".join(f"{each}, " for each in listed[:position])
        after = "".join(f", {each}" for each in listed[position + 1 :])
        yield Mention(end, own[name], written=False, around=(f"{before}{name} = ", after))
        if name in theirs:
            yield Mention(end, theirs[name], written=False, around=(before, f" = {name}{after}"))


def _outputs_given(written: syntax.Statement, task: ir.Task) -> Iterator[Mention]:
    keyword, outputs = written.keyword.text, symbols.named_outputs(task)
    giver = _TAKERS.get(keyword, f"`{keyword}`")
    if keyword == "shell":
        files = {name: symbol for name, symbol in outputs.items() if is_path(task.outputs[name].type)}
        yield from blocking(written.span, files, "the script finds its path in the variable of that name")
    if task.returns is None and not task.sends and keyword != "fail":
        yield from blocking(written.span, outputs, f"{giver} gives it by that name; map the result with `return` first")


def _may_read(task: ir.Task, name: str) -> bool:
    """Code that is out of sight, or that looks its variables up or loads more code, may read any name."""
    text = _program(task)
    return text is None or re.search(rf"\b(?:{name}|locals|vars|eval|source)\b|\$\{{!|(?m:^\s*\.\s)", text) is not None


def _program(task: ir.Task) -> str | None:
    return task.action.program.text if isinstance(task.action, ir.Run) and task.action.program else None
