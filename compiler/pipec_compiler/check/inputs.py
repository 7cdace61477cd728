"""Which input each argument, and which output each part of a `return`, is for."""

from collections.abc import Iterator

from pipec_compiler import ir
from pipec_compiler.check.context import INVALID_DECLARATION, Context, Scope
from pipec_compiler.check.names import DUPLICATE_NAME
from pipec_compiler.check.results import check_named_result, wanted_fields
from pipec_compiler.ir.wiring import Node, Wiring
from pipec_compiler.topology.references import UNKNOWN_PORT
from pipec_grammar.diagnostic import Diagnostic, Edit, Fix, Label, listed
from pipec_grammar.expression import Conditional, Expression, Literal, MapLiteral, Name, Select
from pipec_grammar.unparse import unparse
from pipec_model.graph.nodes import AFTER, OUTPUT, VALUE
from pipec_model.values.cel.evaluate import parsed
from pipec_model.values.types import JSON, UNKNOWN, MapOf, Nullable, Record, Shape, required


def bound_inputs(
    pipeline: ir.Pipeline, wiring: Wiring, context: Context
) -> Iterator[tuple[ir.Node | ir.Return, ir.Block | None, str, str | None, ir.Binding]]:
    """Each binding with its statement, block, node and input. The input is None for a whole result, or a mistake."""
    first_return: ir.Return | None = None
    for statement, _, block in ir.walk(pipeline.body):
        if isinstance(statement, ir.Return):
            if fault := _return_fault(statement, first_return, block, pipeline):
                context.report(fault)
                wiring.loose_targets.add((OUTPUT, None))
                continue
            first_return, node = statement, wiring.nodes[OUTPUT]
            statement.bindings = statement.bindings or _split(statement.value, pipeline)
        elif isinstance(statement, ir.Node) and pipeline.nodes.get(statement.name.text) is statement:
            node = wiring.nodes[statement.name.text]
        else:
            continue
        if isinstance(statement, ir.Use):
            _name_by_position(statement, node, pipeline, context)
        given: dict[str, Name] = {}
        for binding in statement.bindings:
            name = binding.input
            is_whole_result = name is None and isinstance(statement, ir.Return)
            if name and node.kind != "unknown" and (node.conditions or _is_input(name, node, given, pipeline, context)):
                yield statement, block, node.name, name.text, binding
                continue
            if not is_whole_result:
                wiring.loose_targets.add((node.name, None))
            if is_whole_result or node.name != OUTPUT:
                yield statement, block, node.name, None, binding


def output_texts(value: Expression, pipeline: ir.Pipeline, is_result: bool, scope: Scope) -> dict[str, str]:
    """Check an expression that is for no one input. If it is the whole result, give the text for each output in it."""
    if not (is_result and pipeline.sound):
        scope.check(value)
        return {}
    errors = scope.context.limits.errors
    checked = check_named_result(value, wanted_fields(pipeline.outputs, None), scope)
    if scope.context.limits.errors > errors or checked.type == UNKNOWN:
        return dict.fromkeys(pipeline.outputs, checked.text)
    tree, type = parsed(checked.text), checked.type
    if isinstance(type, Record | Shape) and not isinstance(value, Conditional):
        names = dict(type.fields).keys()
        return {x: unparse(Select(tree.span, tree, Name(tree.span, x))) for x in pipeline.outputs if x in names}
    if not (isinstance(required(type), Record | MapOf) or required(type) == JSON):
        return {VALUE: checked.text} if VALUE in pipeline.outputs else {}
    fields = {name: f"{_untyped(tree)}.{name}" for name in pipeline.outputs}
    return {
        name: f"has({text}) ? {text} : null" if isinstance(pipeline.outputs[name].type, Nullable) else text
        for name, text in fields.items()
    }


def _untyped(tree: Expression) -> str:
    """As `Json`, whose branches need not be alike, and whose fields are looked for only at run time."""
    if isinstance(tree, Conditional):
        return f"(({unparse(tree.condition)}) ? {_untyped(tree.then)} : {_untyped(tree.otherwise)})"
    return f"dyn({unparse(tree)})"


def _return_fault(
    statement: ir.Return, first: ir.Return | None, block: ir.Block | None, pipeline: ir.Pipeline
) -> Diagnostic | None:
    related = []
    if block:
        message = "a `return` cannot stand inside a block"
        help = "name the value with `let`, and return it after the block"
        help += ", where it is a list" if isinstance(block.owner, ir.For) else "; `a ?? b` takes the branch that ran"
    elif first:
        message, help = "a pipeline has one `return`", 'give all outputs in one, as in `return {"a": A, "b": B}`'
        related = [Label(first.span, "the first is here")]
    elif not pipeline.outputs:
        message = f"`{pipeline.name}` has no output to return"
        help = "declare one after its parameters, as in `-> Text`, or remove the `return`"
    else:
        return None
    return INVALID_DECLARATION.at(statement.span, message, help=help, related=related)


def _split(value: Expression | None, pipeline: ir.Pipeline) -> list[ir.Binding]:
    assert value
    if pipeline.unnamed:
        return [ir.Binding(Name(value.span, VALUE), value)]
    if not isinstance(value, MapLiteral):
        return [ir.Binding(None, value)]
    entries = [
        ir.Binding(Name(key.span, key.value), entry)
        for key, entry in value.entries
        if isinstance(key, Literal) and isinstance(key.value, str)
    ]
    return entries if len(entries) == len(value.entries) else [ir.Binding(None, value)]


def _name_by_position(use: ir.Use, node: Node, pipeline: ir.Pipeline, context: Context) -> None:
    unnamed = [each for each in use.bindings if each.input is None]
    if not unnamed or node.kind == "unknown":
        return
    definition, name = pipeline.members[node.name], (use.definition or use.name).text
    if isinstance(definition, ir.PipelineCall) and definition.callee.frame:
        message = f"`{name}` comes from a graph, whose inputs have no order, so its arguments need names"
        help, span = f"it takes {listed(node.inputs) or 'no arguments'}", unnamed[0].value.span
        only = f"{next(iter(node.inputs))} = " if len(node.inputs) == len(unnamed) == 1 else None
        fix = Fix("Name the argument", (Edit(span.source.span(span.start, span.start), only),)) if only else None
        context.report(UNKNOWN_PORT.at(span, message, help=help, fix=fix))
        return
    for binding, input in zip(unnamed, node.inputs, strict=False):
        binding.input = Name(binding.value.span, input)
    if len(unnamed) > len(node.inputs):
        takes = f"only {listed(node.inputs)}" if node.inputs else "no arguments"
        message, span = f"`{name}` takes {takes}, so this one is too many", unnamed[len(node.inputs)].value.span
        help = "remove it, or pass several values as one list: `[a, b]`"
        context.report(UNKNOWN_PORT.at(span, message, help=help, related=[Label(node.span, "declared here")]))


def _is_input(name: Name, node: Node, given: dict[str, Name], pipeline: ir.Pipeline, context: Context) -> bool:
    """Whether the node takes this, and has not been given it already."""
    if name.text in node.inputs and given.setdefault(name.text, name) is name:
        return True
    kind, owner = ("output", pipeline.name) if node.name == OUTPUT else ("parameter", node.name)
    if name.text not in node.inputs:
        help = f"it has {listed(node.inputs) or 'none'}"
        if name.text == AFTER and node.name != OUTPUT:
            help = f"to run it after another node, write an arrow: `use Other -> {node.name}.after`"
        others = [each for each in node.inputs if each not in given and name.text != AFTER]
        context.report(
            UNKNOWN_PORT.unknown(name.span, f"`{owner}` has no {kind} `{name.text}`", name.text, others, help=help)
        )
    else:
        first = given[name.text]
        message, related = f"the {kind} `{name.text}` is given twice", [Label(first.span, "the first is here")]
        context.report(DUPLICATE_NAME.at(name.span, message, help="remove one of them", related=related))
    return False
