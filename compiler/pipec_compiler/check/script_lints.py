"""Scripts and Python bodies that are valid, and yet almost surely do not do what was meant.

Bash is not parsed, so whatever could explain a script excuses it, and it gets one warning at most.
"""

import ast
import re
from collections.abc import Iterable, Iterator
from itertools import chain

from msgspec.structs import replace

from pipec_compiler import ir
from pipec_compiler.check.python_modules import parsing_python
from pipec_grammar import syntax
from pipec_grammar.diagnostic import Code, Diagnostic, Report, nearest_name
from pipec_model.graph.stages import PYTHON, SHELL, UNNAMED_FILE
from pipec_model.values.types import DIR, FILE, JSON, Channel, Nullable, Record, base_of, is_file_list, is_path, parts

LIKELY_SLIP = Code("S0013", "program.likely_slip", "warning")

# A body with one of these may end in another way, or is a stub.
_LEAVES = re.compile(r"return|yield|raise|exit|\.\.\.")
# A script with one of these may set or use variables out of sight.
_HIDES = re.compile(r"(?:^|[;&|(]|\bthen|\bdo)[ \t]*+(?:source |eval |\. |set -\w*?a|set -o allexport)", re.MULTILINE)
# Escapes, single quotes, comments and here-documents hold no bash, but often awk, jq or Perl.
# Double quotes are matched only to be kept, since an apostrophe in them opens nothing.
_FOREIGN = re.compile(r"""\\.|'[^']*+'?|(?<!\S)#[^\n]*+|<<.*|("(?:[^"\\$]++|\\[^$]|\$(?!\())*+")""", re.DOTALL)
_WORD = re.compile(r"(\$\{?[#!]?)?([A-Za-z_]\w*+)(:?[-=+?])?")
_VARIABLE = re.compile(r"\$([A-Za-z_]\w*+)")
_WRITES_A_FILE = re.compile(r"> *+(?!&|/dev/)")
_PLACEHOLDER = re.compile(r"(?<!\$)\{\{? *+(?:input\.)?(\w++)(?:\.\w++)*+ *+\}\}?")


def check_slips(written: syntax.Script, task: ir.Task, report: Report) -> None:
    """The action is written in place, and nothing else is wrong with it."""
    assert isinstance(task.action, ir.Run)
    if task.action.stage == SHELL:
        files = {
            UNNAMED_FILE if task.unnamed else name: port for name, port in task.outputs.items() if is_path(port.type)
        }
        given = [each.name for each in task.action.arguments if not isinstance(each.type, Channel)]
        slips = chain(_name_slips(files.values(), task), _script_slips(written.text, [*given, *files], files, task))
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


def _output_advice(name: str, task: ir.Task) -> str | None:
    """For a variable that has the name of a part of the result, though only a `File` or `Dir` output gets one."""
    for port in task.outputs.values():
        record = next((part for part in parts(port.type) if isinstance(part, Record) and name in part.fields), None)
        if record and is_path(type := record.fields[name].type):
            return f"a field of `{record}` gets no variable: declare it as an output, as in `-> ({name}: {type})`"
        if port.name == name and not task.unnamed and is_file_list(port.type):
            return "for a list of files, write them in `$PIPEC_STEP_DIR`, and give a pattern as the default"
        if record or (port.name == name and not task.unnamed):
            return "only a `File` or `Dir` output gets a variable: print the rest of the result as JSON"
    return None


def _script_slips(
    text: syntax.Text, given: list[str], files: dict[str, ir.Port], task: ir.Task
) -> Iterator[Diagnostic]:
    # Most scripts read only what they are given, and write each file where they should.
    read = set(_VARIABLE.findall(text.value))
    if (read.issubset(given) and read.issuperset(files) and "{" not in text.value) or _HIDES.search(text.value):
        return
    bash, locate = _FOREIGN.sub(lambda found: found[1] or " " * len(found[0]), text.value), text.locate
    everywhere = list(_WORD.finditer(_PLACEHOLDER.sub(" ", text.value)))
    mentioned = {word[2] for word in everywhere}
    unused = [name for name in given if name not in mentioned]
    for found in _PLACEHOLDER.finditer(bash):
        if found[1] in unused:
            message = f"a script is no template, so `{found[0]}` stays as it is written"
            yield LIKELY_SLIP.at(locate(*found.span()), message, help=f'write `"${found[1]}"`')
    # A name that also stands bare may be assigned, and `${name:-default}` may be unset.
    excused = {*given, *(word[2] for word in everywhere if not word[1] or ("{" in word[1] and word[3]))}
    unset = {word[2]: word for word in _WORD.finditer(bash) if word[1] and word[2] not in excused}
    for name, word in unset.items():
        span, message = locate(word.start(), word.end(2)), f"the script is given no `${name}`"
        if name in task.parameters:
            help = f"`with` lists all that it gets, so add `{name}` there"
        elif not name.isupper() and (advice := _output_advice(name, task)):
            help = advice
        elif name.islower() and nearest_name(name, unused):
            slip = LIKELY_SLIP.unknown(locate(*word.span(2)), message, name, unused, help="")
            yield replace(slip, span=span, help=f"did you mean `${nearest_name(name, unused)}`?")
            continue
        elif name == UNNAMED_FILE:
            help = "only `-> File` and `-> Dir` give it; for a list of files, write them in `$PIPEC_STEP_DIR`"
        else:
            continue
        yield LIKELY_SLIP.at(span, message, help=help)
    # One path leads to the others. A script that neither reads a variable nor writes a file is taken for a stub.
    is_stub = "exit" in mentioned or not ("$" in bash or _WRITES_A_FILE.search(bash))
    if not (is_stub or task.returns) and mentioned.isdisjoint([*files, "PIPEC_STEP_DIR"]):
        for name, port in files.items():
            if base_of(port.type) in (FILE, DIR) and not port.has_default:
                message = f"the script never uses `${name}`, so it cannot create that output"
                yield LIKELY_SLIP.at(text.span, message, help=f'write the file at `"${name}"`')
