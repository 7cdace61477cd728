"""Completion in a pipeline's body: statements, the ends of arrows, arguments and expressions."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from pipec_compiler import ir
from pipec_compiler.check.nodes import loops_around
from pipec_compiler.ide import symbols
from pipec_compiler.ide.completion_items import Offer, declared, keywords, offered, statements
from pipec_compiler.ide.connection_targets import targets
from pipec_compiler.ide.cursor import Cursor
from pipec_compiler.ide.drafts import DraftWorkspace
from pipec_compiler.ide.expression_completion import in_expression, in_string
from pipec_compiler.ide.pipeline_scope import PipelineScope, Position
from pipec_compiler.ide.scopes import Scopes
from pipec_compiler.ir.members import runs
from pipec_model.graph.nodes import INPUT, ITEM, KEY


class Draft(Struct):
    """The pipeline with its unfinished statements cut down, and what the one at the cursor has become."""

    scopes: Scopes
    scope: PipelineScope
    statement: ir.Node | ir.Return | ir.Arrow
    block: ir.Block | None


@contextmanager
def drafted(workspace: DraftWorkspace, path: Path, cursor: Cursor) -> Iterator[Draft | None]:
    """None if the pipeline's header is broken too."""
    texts, start = cursor.mended_pipeline()
    with workspace.supposing(texts):
        module = workspace.module(path)
        pipeline, scopes = module.pipelines.get(cursor.name), Scopes(module)
        found = (
            (
                Draft(scopes, scopes.of_pipeline(pipeline), statement, block)
                for statement, _, block in ir.walk(pipeline.body)
                if statement.span.start == start
            )
            if pipeline and pipeline.wiring
            else iter(())
        )
        yield next(found, None)


def in_pipeline(workspace: DraftWorkspace, path: Path, cursor: Cursor) -> list[Offer]:
    line = cursor.statement
    if cursor.quoted is None and (words := _next_words(cursor)) is not None:
        return words
    if not line:
        return []
    with drafted(workspace, path, cursor) as draft:
        if draft is None:
            return []
        if line[0] != "use" or cursor.brackets:
            return _in_expression(draft, cursor)
        if cursor.quoted is not None:
            return []
        if line == ["use"]:
            return _sources(draft)
        return _targets(draft, cursor) if "->" in line else _source_ports(draft.scope, line[1])


def _next_words(cursor: Cursor) -> list[Offer] | None:
    """The keywords that can go on, or None if a name or a value comes next."""
    line = cursor.statement
    match line:
        case []:
            return statements() + keywords(["else"] if cursor.follows_branch else [])
        case ["for", _]:
            return keywords(["in"])
        case ["parallel"]:
            return keywords(["for"])
        case ["else"]:
            return keywords(["if"])
        case ["for"] | ["let"] | ["let", _] | [*_, "as"]:
            return []
    if not cursor.follows_value:
        return None
    if cursor.brackets:
        return []
    if line[0] == "for":
        return keywords(word for word in ("key", "concurrency", "as") if word not in line)
    if line[0] in ("if", "else"):
        return []
    takes_alias = line[0] == "use" and not cursor.starts_line and {"->", "as"}.isdisjoint(line) and line[2:3] != ["."]
    return keywords(["as"] if takes_alias else []) + statements()


def _sources(draft: Draft) -> list[Offer]:
    module, scope = draft.scopes.module, draft.scope
    pipeline = scope.pipeline
    variables = [scope.variable(loop) for loop in loops_around(draft.block, pipeline)]
    own = [scope.node(name) for name, made in pipeline.nodes.items() if made.is_named and name not in module.names]
    usable = {name: x for name, x in module.names.items() if isinstance(x, ir.WithPorts) and not runs(x, pipeline)}
    return [Offer(INPUT, "variable"), *offered([*variables, *own]), *declared(usable, ir.WithPorts)]


def _source_ports(scope: PipelineScope, source: str) -> list[Offer]:
    assert scope.pipeline.wiring
    node = scope.pipeline.wiring.nodes.get(source)
    ports = node.source_ports if node and node.kind != "unknown" else []
    return offered(scope.port(source, each, entering=False) for each in ports)


def _targets(draft: Draft, cursor: Cursor) -> list[Offer]:
    line, scope, module = cursor.statement, draft.scope, draft.scopes.module
    assert scope.pipeline.wiring
    source = draft.statement.name.text if isinstance(draft.statement, ir.Use) else line[1]
    port = line[3] if line[2] == "." else None
    if line[2] == "->" and (
        loops := [x for x in loops_around(draft.block, scope.pipeline) if x.variable.text == source]
    ):
        source, port = loops[0].name.text, ITEM
    if source not in scope.pipeline.wiring.nodes:
        return []
    offers = []
    for node, input, is_inferred in targets(module, scope.pipeline, draft.block, source, port):
        name, named = node.name, module.names.get(node.name)
        unused = named if isinstance(named, ir.WithPorts) else None
        symbol = scope.port(name, input, entering=True)
        (offer,) = offered([symbol or symbols.port(unused, node, input, entering=True, is_parameter=True)])
        if cursor.last == ".":
            offers += [offer] if name == cursor.words[-2] else []
        elif is_inferred:
            offers.append(Offer(name, "node", f"{name}.{offer.detail}", named.doc if named else ""))
        else:
            offers.append(replace(offer, label=f"{name}.{input}"))
    return sorted(offers, key=lambda offer: offer.detail.endswith("after"))


def _in_expression(draft: Draft, cursor: Cursor) -> list[Offer]:
    made, scope, line = draft.statement, draft.scope, cursor.statement
    is_node = isinstance(made, ir.Node) and scope.pipeline.nodes.get(made.name.text) is made
    clauses = [word for at, word in enumerate(line) if word in (KEY, "concurrency") and line[at - 1] != "."]
    keyed = made if isinstance(made, ir.For) and clauses[-1:] == [KEY] else None
    position = Position(draft.block, made.name.text if is_node and isinstance(made, ir.Node) else None, keyed)
    local = scope.readable(position)
    names = local | {name: each for name, each in draft.scopes.everywhere.items() if name not in local}
    definition = scope.definition(made.name.text) if isinstance(made, ir.Use) else None
    parameters = symbols.parameters(definition) if definition and len(cursor.brackets) == 1 else {}
    given = cursor.arguments(cursor.brackets[0] + 1) if parameters else [[]]
    if cursor.quoted is not None:
        is_whole = not given[-1] or given[-1][1:] == ["="]
        parameter = parameters.get(parameter_at(given, list(parameters))) if is_whole else None
        return in_string(cursor.before, cursor.quoted, names, parameter.type if parameter else None)
    offers = in_expression(cursor.before, names, draft.scopes)
    if given[-1] or not parameters:
        return offers
    taken = {parameter_at(given[:count], list(parameters)) for count in range(1, len(given))}
    by_name = [
        replace(each, label=f"{each.label} =") for each in offered(parameters.values()) if each.label not in taken
    ]
    # After an argument with a name, all have one.
    return by_name if any(each[1:2] == ["="] for each in given) else offers + by_name


def parameter_at(arguments: list[list[str]], parameters: list[str]) -> str:
    """The parameter that the last of these arguments gives, if that can be told."""
    if arguments[-1][1:2] == ["="]:
        return arguments[-1][0]
    is_by_position = len(arguments) <= len(parameters) and not any(each[1:2] == ["="] for each in arguments)
    return parameters[len(arguments) - 1] if is_by_position else ""
