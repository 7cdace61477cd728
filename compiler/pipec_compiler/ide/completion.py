"""What may be typed at a place. The editor narrows the offers by the word that has been begun.

A half-typed declaration has no IR, so the file is checked once with the unfinished line taken out.
"""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import get_args

from pipec_compiler import ir
from pipec_compiler.check import paths
from pipec_compiler.ide import symbols
from pipec_compiler.ide.completion_items import Offer, declarations, declared, keywords, offer, offered
from pipec_compiler.ide.cursor import Cursor
from pipec_compiler.ide.drafts import DraftWorkspace
from pipec_compiler.ide.expression_completion import in_expression, in_string, in_template
from pipec_compiler.ide.pipeline_completion import in_pipeline
from pipec_compiler.ide.scopes import Scopes
from pipec_compiler.ide.string_completion import in_name, steps
from pipec_compiler.ide.symbols import Names
from pipec_compiler.ide.test_references import mockable
from pipec_compiler.ir.members import runs
from pipec_grammar import syntax
from pipec_grammar.keywords import BODIES, DECLARATIONS, EVENTS, LOOPS
from pipec_grammar.tokens import CLOSING
from pipec_model.errors import StepErrorCode
from pipec_model.graph import needs, stages
from pipec_model.graph.triggers import Overlap
from pipec_model.values.types import GENERIC_TYPES, HIDEABLE_TYPES, PLAIN_TYPES

# Lines that hold an expression from their first word on, and words after which one starts in the other lines.
_VALUED = ("return", "choices", "send", "concurrency", "condition", "limit", "expect", "sleep", "timeout")
_BEFORE_EXPRESSION = ("=", "when", "returns", "key", "data", "backoff")
# Their expressions are worked out for each try.
_OPTIONS = ("needs", "sleep", "timeout", "retry")
# The words that may go on with a line, by its keyword.
_CLAUSES = {
    "shell": ("with",),
    "python": ("with",),
    "template": ("with",),
    "stage": ("with",),
    "call": ("with",),
    "run": ("with",),
    "retry": ("backoff", "jitter", "on"),
    "wait": ("key",),
    "signal": ("key", "data"),
    "limit": ("or fail",),
    "mock": ("when", "as"),
}
_TRIGGER_CLAUSES = {"schedule": ("zone", "catchup"), "webhook": ("secret",), "file": ("settle",)}


def complete(workspace: DraftWorkspace, path: Path, offset: int) -> list[Offer]:
    module = workspace.module(path)
    cursor = Cursor(module.tree, offset)
    if cursor.in_comment:
        return []
    if cursor.quoted is not None and (named := in_name(workspace, module, cursor, cursor.quoted[1:])) is not None:
        return named
    if cursor.is_in_body:
        return (in_pipeline if cursor.keyword == "pipeline" else _in_body)(workspace, path, cursor)
    if cursor.keyword == "on":
        return _in_trigger(module, cursor)
    if cursor.quoted is not None:
        return []
    if cursor.keyword == "import" and "from" not in cursor.words:
        return _in_import(workspace, module, cursor)
    return _outside_body(module, cursor)


def _outside_body(module: ir.Module, cursor: Cursor) -> list[Offer]:
    words, last, scopes = cursor.words, cursor.last, Scopes(module)
    if words in (["persistent"], ["shared"]):
        return keywords(["state"])
    if cursor.keyword == "type" and words[2:] in (["="], ["=", "File"]):
        return [Offer("File", "type")] if last == "=" else keywords(["with"])
    if cursor.keyword not in DECLARATIONS:
        return declarations()
    # A default runs from its `=` to the next comma outside brackets of its own.
    depth, in_value = 0, False
    for word in words:
        depth += in_value and (word in CLOSING) - (word in CLOSING.values())
        in_value = word == "=" or (in_value and depth >= 0 and not (word == "," and depth == 0))
    if not in_value and last in (":", "<", "->"):
        built_in = [Offer(name, "type") for name in (*PLAIN_TYPES, *HIDEABLE_TYPES, *GENERIC_TYPES)]
        return built_in + declared(module.names, ir.RecordDeclaration)
    if last == "." or (in_value and not cursor.follows_value):
        if cursor.keyword in BODIES:
            return in_expression(cursor.before, scopes.everywhere, scopes)
        is_text = cursor.keyword == "type" and words[2:3] == ["="]
        others = {name: each for name, each in scopes.constants.items() if name != cursor.name}
        return [] if is_text else in_expression(cursor.before, others, scopes)
    return declarations() if _is_over(cursor) else []


def _is_over(cursor: Cursor) -> bool:
    is_whole = cursor.last == "}" or (cursor.starts_line and len(cursor.words) > 2 and cursor.follows_value)
    return is_whole and not cursor.open


def _in_trigger(module: ir.Module, cursor: Cursor) -> list[Offer]:
    words, last, scopes = cursor.words, cursor.last, Scopes(module)
    names = scopes.of_trigger(cursor.name, "".join(words[4:5]))
    if cursor.quoted is not None:
        return in_string(cursor.before, cursor.quoted, names)
    if words == ["on"]:
        return keywords(EVENTS)
    if words[1:] == ["change"]:
        return keywords(["state"])
    if words[1:] == ["change", "state", "."]:
        return offered(scopes.state[name] for name, each in module.state.items() if each.persistent)
    if (last == "run" and not cursor.follows_value) or (words[1:] == [last] and last in syntax.RUN_EVENTS):
        return declared(module.names, ir.Pipeline)
    if last == "overlap":
        return keywords(get_args(Overlap))
    if (parameters := _next_parameters(cursor, module, {})) is not None:
        return parameters
    if not cursor.follows_value:
        return in_expression(cursor.before, names, scopes)
    if len(words) < 3 or cursor.open or last in ("zone", "catchup", "secret", "settle"):
        return []
    if "run" in words:
        return keywords(x for x in ("with", "overlap") if x not in words) + (declarations() if _is_over(cursor) else [])
    return keywords(x for x in (*_TRIGGER_CLAUSES.get(cursor.name, ()), "when", "key", "run") if x not in words)


def _in_import(workspace: DraftWorkspace, module: ir.Module, cursor: Cursor) -> list[Offer]:
    if cursor.last not in ("import", ","):
        return [] if cursor.last == "as" else keywords(["from", "as"])
    written = re.compile(r"""from\s*["'](.+?)["']""").search(cursor.source.text, cursor.offset, cursor.end)
    file = written and paths.imported(module.file, written[1])
    return declared(workspace.module(file).names, ir.Declared) if file and workspace.source(file) else []


def _in_body(workspace: DraftWorkspace, path: Path, cursor: Cursor) -> list[Offer]:
    line, last = cursor.statement, cursor.last
    if cursor.quoted is not None:
        if not line:
            return []
        with _scope(workspace, path, cursor) as (_, names, scopes):
            if line[0] in ("template", "ask", "fail") and "with" not in line:
                return in_template(cursor.quoted, names, scopes)
            return in_string(cursor.before, cursor.quoted, names)
    if not line and cursor.keyword == "test":
        return keywords(["run"])
    if not line or (len(cursor.open) == 1 and cursor.follows_value and (cursor.starts_line or last == ";")):
        return _line_keywords(cursor.keyword)
    match line:
        case ["stage"]:
            # Only the names: a package is imported for its stage's specification once a file uses it.
            return [Offer(name, "stage") for name in stages.stage_names() if name not in stages.KEYWORDS]
        case ["run"]:
            return declared(workspace.module(path).names, ir.Pipeline, ir.Task)
        case ["env"]:
            return keywords(["pip", "conda", "container"])
        case ["needs", *_] if last in ("needs", ",") and not cursor.brackets:
            return [Offer(name, "field") for name in needs.BUILT_IN if name not in line]
        case ["mock", *_, "as"]:
            return keywords(get_args(StepErrorCode))
        case ["expect", *_, "steps", "."]:
            return [x for x in steps(workspace.module(path).names.get(cursor.subject), "") if x.label.isidentifier()]
        case ["shell" | "python"] | ["template", "html"] | ["env", "pip"]:
            return keywords(["from"])
        case ["template"]:
            return keywords(["from", "html"])
        case ["set" | "given"]:
            return keywords(["state"])
        case ["case", _]:
            return keywords(["when"])
        case ["mock", _]:
            return keywords(["returns", "fails"])
    if len(cursor.open) == 1 and cursor.follows_value:
        return keywords(_CLAUSES.get(line[0], ())) + _line_keywords(cursor.keyword)
    with _scope(workspace, path, cursor) as (subject, names, scopes):
        if line == ["call"]:
            callees = {name: x for name, x in scopes.module.names.items() if isinstance(x, ir.Task | ir.Pipeline)}
            return declared({name: x for name, x in callees.items() if not runs(x, subject)}, ir.WithPorts)
        if line == ["mock"]:
            return [offer(name, symbol) for name, (symbol, _) in mockable(subject, scopes).items()]
        if (parameters := _next_parameters(cursor, scopes.module, names)) is not None:
            return parameters
        if line[0] in _VALUED or last == "." or any(word in _BEFORE_EXPRESSION for word in line):
            return in_expression(cursor.before, names, scopes) + keywords(["each"] if line == ["send"] else [])
    return []


@contextmanager
def _scope(workspace: DraftWorkspace, path: Path, cursor: Cursor) -> Iterator[tuple[ir.Named | None, Names, Scopes]]:
    """The node that is being written, or the pipeline under test, with what the current line can read."""
    is_test, line = cursor.keyword == "test", cursor.statement
    with workspace.supposing(cursor.closed() if cursor.is_broken and not is_test else {}):
        module = workspace.module(path)
        scopes = Scopes(module)
        if not is_test:
            node = module.names.get(cursor.name)
            of = scopes.of_try if line[0] in _OPTIONS else scopes.of_node
            yield node, of(node) if isinstance(node, ir.WithPorts) else scopes.everywhere, scopes
            return
        subject = module.names.get(cursor.subject)
        mocked = mockable(subject, scopes).get(line[1]) if line[0] == "mock" and len(line) > 1 else None
        yield subject, scopes.of_mock(mocked[1]) if mocked else scopes.of_test(subject), scopes


def _next_parameters(cursor: Cursor, module: ir.Module, own: Names) -> list[Offer] | None:
    """Where an entry of a `with` starts: what the callee or the stage takes, or else the task's `own` parameters."""
    if cursor.with_list is None or cursor.brackets or cursor.last not in ("with", ","):
        return None
    keyword, name, start = cursor.with_list
    takes = {name: symbol for name, symbol in own.items() if symbol.kind == "parameter"}
    if keyword in ("call", "run") and isinstance(callee := module.names.get(name), ir.WithPorts):
        takes = symbols.parameters(callee)
    elif keyword == "stage" and (spec := symbols.usable_stage(name)):
        takes = symbols.stage_arguments(spec)
    given = {each[0] for each in cursor.arguments(start) if each}
    return offered(symbol for name, symbol in takes.items() if name not in given)


def _line_keywords(declaration: str) -> list[Offer]:
    words = BODIES[declaration][1]
    if declaration in LOOPS:
        words = tuple(word for word in words if (word == "concurrency") != (declaration == "while"))
    return keywords(words)
