"""Scripts and Python bodies that are valid, and yet almost surely do not do what was meant.

Bash is not parsed, so each rule asks for two signs at once, and a script gets one warning at most.
"""

import ast
import re
from collections.abc import Iterable, Iterator
from itertools import chain

from pipec_compiler import ir
from pipec_compiler.python_modules import parsing_python
from pipec_compiler.typecheck.headers import is_path
from pipec_compiler.wiring import Report
from pipec_grammar import syntax
from pipec_grammar.diagnostic import Code, Diagnostic, nearest_name
from pipec_model.graph.stages import PYTHON, SHELL
from pipec_model.values.types import DIR, FILE, JSON, Channel, Nullable

LIKELY_SLIP = Code("S0013", "program.likely_slip", "warning")

# A body with one of these may end in another way, or is a stub.
_LEAVES = re.compile(r"return|yield|raise|exit|\.\.\.")
_WORD = re.compile(r"(\$\{?[#!]?)?([A-Za-z_]\w*+)(:?[-=+?])?")
_PLACEHOLDER = re.compile(r"\$?\{\{? *+(?:input\.)?(\w++)(?:\.\w++)*+ *+\}\}?")


def check_slips(written: syntax.Script, task: ir.Task, report: Report) -> None:
    """The action is written in place, and nothing else is wrong with it."""
    assert isinstance(task.action, ir.Run)
    if task.action.stage == SHELL:
        files = {"out" if task.unnamed else name: port for name, port in task.outputs.items() if is_path(port.type)}
        given = [*(argument.name for argument in task.action.arguments), *files]
        slips = chain(_name_slips(files.values(), task), _script_slips(written.text, given, files, task))
        if slip := next(slips, None):
            report(slip)
    elif task.action.stage == PYTHON:
        _check_body(written.text, task, report)


def _check_body(text: syntax.Text, task: ir.Task, report: Report) -> None:
    body = text.value
    if re.fullmatch(r"[\w.]++:[\w.]++", body):
        message = "this is run as a function's body, and calls nothing"
        report(LIKELY_SLIP.at(text.span, message, help=f'to name a function, write `python from "{body}"`'))
    elif not (task.returns or task.sends or _LEAVES.search(body)) and any(map(_needs_value, task.outputs.values())):
        with parsing_python():
            statements = ast.parse(body).body
        if statements and isinstance(statements[-1], ast.Expr):
            help = "write `return` before its last expression"
            report(LIKELY_SLIP.at(text.span, "this body returns nothing, and the task needs a result", help=help))


def _needs_value(port: ir.Port) -> bool:
    return not (port.has_default or port.type == JSON or isinstance(port.type, Nullable | Channel))


def _name_slips(files: Iterable[ir.Port], task: ir.Task) -> Iterator[Diagnostic]:
    for port in files:
        for found in _PLACEHOLDER.finditer(port.default) if isinstance(port.default, str) else ():
            if found[1] in task.parameters:
                help = f'a name is an expression, as in `string({found[1]}) + ".txt"`'
                yield LIKELY_SLIP.at(port.span, f"the file's name will hold `{found[0]}` as it is written", help=help)


def _script_slips(
    text: syntax.Text, given: list[str], files: dict[str, ir.Port], task: ir.Task
) -> Iterator[Diagnostic]:
    script, locate = text.value, text.locate
    words = list(_WORD.finditer(script))
    read = {word[2] for word in words if word[1]}
    # A name that also stands bare may be assigned, and `${name:-default}` may be unset.
    excused = {word[2] for word in words if not word[1] or ("{" in word[1] and word[3])}
    unread = [name for name in given if name not in read]
    for found in _PLACEHOLDER.finditer(script) if unread else ():
        if found[1] in unread and not found[0].startswith("$"):
            message = f"a script is no template, so `{found[0]}` stays as it is written"
            yield LIKELY_SLIP.at(locate(*found.span()), message, help=f'write `"${found[1]}"`')
    unset = {word[2]: word for word in words if word[2] not in excused and word[2] not in given}
    for name, word in unset.items():
        if name in task.parameters:
            help = f"`with` lists all that it gets, so add `{name}` there"
        elif name.islower() and (meant := nearest_name(name, unread)):
            help = f"did you mean `${meant}`?"
        elif name == "out":
            help = "only `-> File` and `-> Dir` give it; for a list of files, write them in `$PIPEC_STEP_DIR`"
        else:
            continue
        yield LIKELY_SLIP.at(locate(word.start(), word.end(2)), f"the script is given no `${name}`", help=help)
    # A script that neither reads nor redirects is taken for a stub.
    if (read or ">" in script) and "PIPEC_STEP_DIR" not in read:
        for name in (name for name, port in files.items() if name not in read and port.type in (FILE, DIR)):
            message = f"the script never uses `${name}`, so it cannot create that output"
            yield LIKELY_SLIP.at(text.span, message, help=f'write the file at `"${name}"`')
