"""What may be typed at a place. The editor narrows the offers by the word that has been begun.

A half-typed declaration has no IR, so the file is checked once with the unfinished line taken out.
"""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from msgspec.structs import replace

from pipec_compiler import ir
from pipec_compiler.check import paths
from pipec_compiler.ide import symbols
from pipec_compiler.ide.completion_items import Offer, declarations, keywords, offered
from pipec_compiler.ide.connection_targets import targets
from pipec_compiler.ide.cursor import Cursor
from pipec_compiler.ide.drafts import DraftWorkspace
from pipec_compiler.ide.expression_completion import in_expression, in_template
from pipec_compiler.ide.references import port_symbol
from pipec_compiler.ide.scopes import Names, Scopes
from pipec_compiler.ide.test_references import mockable
from pipec_grammar.keywords import BODIES, DECLARATIONS, LOOPS
from pipec_grammar.tokens import CLOSING
from pipec_model.graph import stages
from pipec_model.graph.nodes import INPUT
from pipec_model.values.types import GENERIC_TYPES, HIDEABLE_TYPES, PLAIN_TYPES

# Lines that hold an expression from their first word on, and words after which one starts in the other lines.
_VALUED = ("return", "choices", "send", "concurrency", "condition", "limit", "expect")
_BEFORE_EXPRESSION = ("=", "when", "returns", "key", "data")
# The words that may go on with a line, by its keyword.
_CLAUSES = {
    "shell": ("with",),
    "python": ("with",),
    "template": ("with",),
    "stage": ("with",),
    "call": ("with",),
    "run": ("with",),
    "retry": ("backoff", "on"),
    "wait": ("key",),
    "signal": ("key", "data"),
    "limit": ("or fail",),
}


def complete(workspace: DraftWorkspace, path: Path, offset: int) -> list[Offer]:
    module = workspace.module(path)
    cursor = Cursor(module.tree, offset)
    if cursor.in_comment:
        return []
    if cursor.body is not None and cursor.open and cursor.keyword in BODIES:
        if cursor.keyword == "pipeline":
            return _in_pipeline(workspace, path, cursor) if cursor.quoted is None else []
        return _in_body(workspace, path, cursor)
    if cursor.quoted is not None:
        return []
    if cursor.keyword == "import" and "from" not in cursor.words:
        return _in_import(workspace, module, cursor)
    return _outside_body(module, cursor)


def _outside_body(module: ir.Module, cursor: Cursor) -> list[Offer]:
    words, last, scopes = cursor.words, cursor.last, Scopes(module)
    if words == ["persistent"]:
        return keywords(["state"])
    if words == ["on"]:
        return keywords(["schedule", "message", "change"])
    if cursor.keyword not in DECLARATIONS:
        return declarations()
    if cursor.keyword == "on" and last == "run":
        return _declared(module, ir.Pipeline)
    if cursor.keyword == "on" and last == "overlap":
        return keywords(["queue", "drop", "parallel", "restart"])
    # A default runs from its `=` to the next comma outside brackets of its own.
    depth, in_value = 0, False
    for word in words:
        depth += in_value and (word in CLOSING) - (word in CLOSING.values())
        in_value = word == "=" or (in_value and depth >= 0 and not (word == "," and depth == 0))
    if not in_value and last in (":", "<", "->"):
        return [Offer(name, "type") for name in (*PLAIN_TYPES, *HIDEABLE_TYPES, *GENERIC_TYPES)] + _declared(
            module, ir.RecordDeclaration
        )
    if last in (".", "change") or (in_value and not cursor.follows_value):
        if cursor.keyword == "on" and in_value:
            return in_expression(cursor.before, scopes.of_trigger(words[1], "".join(words[4:5])), scopes)
        return in_expression(cursor.before, scopes.everywhere, scopes)
    is_over = not cursor.open and (last == "}" or (cursor.starts_line and len(words) > 2 and cursor.follows_value))
    if cursor.keyword == "on" and not is_over and len(words) > 2 and cursor.follows_value:
        return keywords(["with", "overlap"] if "run" in words else ["run"])
    return declarations() if is_over else []


def _in_import(workspace: DraftWorkspace, module: ir.Module, cursor: Cursor) -> list[Offer]:
    if cursor.last not in ("import", ","):
        return [] if cursor.last == "as" else keywords(["from", "as"])
    written = re.compile(r"""from\s*["'](.+?)["']""").search(cursor.source.text, cursor.offset, cursor.end)
    file = written and paths.imported(module.file, written[1])
    return _declared(workspace.module(file), ir.Declared) if file and workspace.source(file) else []


def _in_pipeline(workspace: DraftWorkspace, path: Path, cursor: Cursor) -> list[Offer]:
    match cursor.statement:
        case ["use"]:
            return [Offer(INPUT, "variable"), *_declared(workspace.module(path), ir.Task, ir.Switch, ir.Loop)]
        case ["use", source, "."]:
            return _ends(workspace, path, cursor, source)
        case ["use", source, "->"] | ["use", source, "->", _, "."]:
            return _ends(workspace, path, cursor, source)
        case ["use", source, ".", port, "->"] | ["use", source, ".", port, "->", _, "."]:
            return _ends(workspace, path, cursor, source, port)
    return keywords(BODIES["pipeline"][1])


def _ends(workspace: DraftWorkspace, path: Path, cursor: Cursor, source: str, port: str | None = None) -> list[Offer]:
    with workspace.supposing(cursor.without_connection(source)):
        module = workspace.module(path)
        pipeline = module.pipelines.get(cursor.name)
        if pipeline is None or pipeline.wiring is None or source not in pipeline.wiring.nodes:
            return []
        if "->" not in cursor.statement:
            ports = pipeline.wiring.nodes[source].source_ports
            return offered(port_symbol(module, pipeline, source, each, entering=False) for each in ports)
        offers = []
        for name, input, is_inferred in targets(module, pipeline.wiring, source, port):
            (offer,) = offered([port_symbol(module, pipeline, name, input, entering=True)])
            if cursor.last == ".":
                offers += [offer] if name == cursor.words[-2] else []
            elif is_inferred:
                named = module.names.get(name)
                offers.append(Offer(name, "node", f"{name}.{offer.detail}", named.doc if named else ""))
            else:
                offers.append(replace(offer, label=f"{name}.{input}"))
        return sorted(offers, key=lambda offer: offer.detail.endswith("after"))


def _in_body(workspace: DraftWorkspace, path: Path, cursor: Cursor) -> list[Offer]:
    line, last = cursor.statement, cursor.last
    if cursor.quoted is not None:
        if line[:1] not in (["template"], ["ask"], ["fail"]) or "from" in line:
            return []
        with _scope(workspace, path, cursor) as (_, names, scopes):
            return in_template(cursor.quoted, names, scopes)
    if not line and cursor.keyword == "test":
        return keywords(["run"])
    if not line or (len(cursor.open) == 1 and cursor.follows_value and (cursor.starts_line or last == ";")):
        return _line_keywords(cursor.keyword)
    match line:
        case ["stage"]:
            # Only the names: a package is imported for its stage's specification once a file uses it.
            return [Offer(name, "stage") for name in stages.stage_names() if name not in stages.KEYWORDS]
        case ["call"]:
            return [
                each for each in _declared(workspace.module(path), ir.Task, ir.Pipeline) if each.label != cursor.name
            ]
        case ["run"]:
            return _declared(workspace.module(path), ir.Pipeline)
        case ["shell" | "python"] | ["template", "html"]:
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
        if line == ["mock"]:
            return [_offer(name, task) for name, task in mockable(subject).items()]
        if "with" in line and last in ("with", ",") and len(cursor.open) == 1:
            return [each for each in offered(_arguments(line, scopes.module, names).values()) if each.label not in line]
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
            names = scopes.of_node(node) if isinstance(node, ir.Ported) else scopes.everywhere
            yield node, names, scopes
            return
        subject = module.names.get("".join(cursor.words[4:5]))
        mocked = module.names.get(line[1]) if line[0] == "mock" and len(line) > 1 else None
        yield subject, scopes.of_node(mocked) if isinstance(mocked, ir.Task) else scopes.of_test(subject), scopes


def _arguments(line: list[str], module: ir.Module, names: Names) -> Names:
    """What the callee or the stage takes, or else the task's own parameters."""
    if line[0] in ("call", "run") and isinstance(callee := module.names.get(line[1]), ir.Ported):
        return symbols.parameters(callee)
    if line[0] == "stage" and (spec := symbols.usable_stage(line[1])):
        return symbols.stage_arguments(spec)
    return {name: symbol for name, symbol in names.items() if symbol.kind == "parameter"}


def _line_keywords(declaration: str) -> list[Offer]:
    words = BODIES[declaration][1]
    if declaration in LOOPS:
        words = tuple(word for word in words if (word == "concurrency") != (declaration == "while"))
    return keywords(words)


def _declared(module: ir.Module, *kinds: type) -> list[Offer]:
    return [_offer(name, named) for name, named in module.names.items() if named and isinstance(named, kinds)]


def _offer(name: str, named: ir.Named) -> Offer:
    symbol = symbols.declared(named)
    return Offer(name, symbol.kind, symbol.signature, symbol.doc)
