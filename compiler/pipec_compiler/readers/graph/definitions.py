"""A graph's node as the task, switch or loop that a source would declare."""

from collections.abc import Iterator, Mapping
from typing import Any

from msgspec import UNSET
from msgspec.structs import replace

from pipec_compiler import ir
from pipec_compiler.check.context import INVALID_DECLARATION
from pipec_compiler.check.contracts import BROKEN_CONTRACT
from pipec_compiler.check.names import Namespace
from pipec_compiler.readers.graph.origins import Origin
from pipec_compiler.readers.graph.statements import read_statements
from pipec_compiler.readers.source import define
from pipec_grammar import syntax
from pipec_grammar.expression import Name
from pipec_model.graph import nodes, stages
from pipec_model.graph.nodes import ERROR, EXPRESSION_SUFFIX, OK, VALUE
from pipec_model.values.codes import UNKNOWN_NAME
from pipec_model.values.types import BOOL, CHANNEL_KINDS, JSON, Record, Type


def read_node(node: nodes.Node, id: Name, here: Origin, frame: Record) -> ir.Definition:
    is_ordered = not isinstance(node, nodes.ControlNode) or _put_first(node, here)
    inputs, module = read_ports(node.inputs, here.at("inputs"), takes_values=True), here.all.context.module
    definition: ir.Definition
    if isinstance(node, nodes.SwitchNode):
        definition = define(syntax.Switch(id.span, id, inputs, tuple(_cases(node, here)), node.doc), module)
    elif isinstance(node, nodes.LoopNode):
        kind: Any = node.__struct_config__.tag
        options = tuple(_loop_options(node, here))
        definition = define(syntax.Loop(id.span, kind, id, inputs, _mapped(node, here), options, node.doc), module)
    elif isinstance(node, nodes.TaskNode):
        definition = _task(node, id, inputs, here)
    else:
        definition = define(syntax.Task(id.span, id, inputs, None, None, (), node.doc), module)
        if any(each.type.name.text in CHANNEL_KINDS for each in inputs):
            here.at("inputs").refuse(INVALID_DECLARATION, "an `end` cannot read a channel", "remove that input")
    definition.module, definition.frame, definition.sound = node.module, _frame_access(node, here, frame), is_ordered
    return definition


def read_ports(
    ports: Mapping[str, nodes.Port], origin: Origin, *, computed_defaults: bool = True, takes_values: bool = False
) -> tuple[syntax.Field, ...]:
    fields = []
    for name, port in ports.items():
        here = origin.at(name)
        if port.expression is not None and not takes_values:
            message = "only a node's input or a pipeline's output can have `value.$`"
            here.at("value.$").refuse(INVALID_DECLARATION, message, "remove it, or write `default.$`")
        default = None if port.default is UNSET else here.data(port, "default")
        if port.default_expression is not None and (default or not computed_defaults):
            here.refuse(INVALID_DECLARATION, f"`{name}` cannot have `default.$` here", "write only `default`")
        else:
            default = default or here.expression(port, "default_expression", "default.$")
        fields.append(syntax.Field(here.span, here.name(name), here.at("type").type(port.type), default, port.doc))
    return tuple(fields)


def _put_first(node: nodes.ControlNode, here: Origin) -> bool:
    """Whether it is known which input is the first."""
    if node.first in node.inputs:
        node.inputs = {node.first: node.inputs[node.first]} | node.inputs
    elif node.first is not None:
        here.at("first").unknown(UNKNOWN_NAME, f"it has no input `{node.first}`", node.first, node.inputs)
        return False
    elif len(node.inputs) > 1:
        help = f'add `"first": "{next(iter(node.inputs))}"`, naming the one that it carries or goes over'
        here.at("inputs").refuse(INVALID_DECLARATION, "it has several inputs, and must say which is the first", help)
    return True


def _frame_access(node: nodes.Node, here: Origin, frame: Record) -> ir.FrameAccess:
    access = ir.FrameAccess(frame)
    for key, variable in node.outputs.items():
        name = here.at("outputs", key).name(key.removesuffix(EXPRESSION_SUFFIX))
        if name.text == key:
            access.outputs.append((name, variable))
        else:
            access.computed.append((name, here.at("outputs").expression(node.outputs, key)))
    access.consumed = [here.at("consume", number).name(name) for number, name in enumerate(node.consume)]
    access.exposed = [(here.at("expose", name).name(name), alias) for name, alias in node.expose.items()]
    return access


def _cases(node: nodes.SwitchNode, origin: Origin) -> Iterator[syntax.Case]:
    for number, case in enumerate(node.cases):
        here = origin.at("cases", number)
        yield syntax.Case(here.span, here.at("name").name(case.name), here.expression(case, "when"))


def _mapped(node: nodes.LoopNode, here: Origin) -> syntax.TypeName | None:
    """A `map`'s result. The `end` of another loop only repeats what its kind implies."""
    if not isinstance(node, nodes.MapNode) or node.end is None:
        return None
    end = here.at("end", "type").type(node.end.type)
    return syntax.TypeName(end.span, Name(end.span, "List"), end, False)


def _loop_options(node: nodes.LoopNode, here: Origin) -> Iterator[syntax.Valued | syntax.Limit]:
    keyword = "condition" if isinstance(node, nodes.WhileNode) else "concurrency"
    if value := here.expression(node, keyword):
        yield syntax.Valued(value.span, here.at(keyword).name(keyword), value)
    if isinstance(node, nodes.WhileNode) and (limit := here.expression(node, "limit")):
        yield syntax.Limit(limit.span, here.at("limit").name("limit"), limit, node.fail_at_limit)
    elif isinstance(node, nodes.WhileNode) and node.fail_at_limit:
        here.at("fail_at_limit").refuse(INVALID_DECLARATION, "it has no `limit` to fail at", "add `limit`")


def _task(node: nodes.TaskNode, id: Name, inputs: tuple[syntax.Field, ...], here: Origin) -> ir.Task:
    context, result = here.all.context, here.at("result")
    placement = None if node.placement is None else here.at("placement").name(node.placement)
    if placement:
        Namespace("a placement", context.report).declare(placement)
    callee = here.all.graph.pipelines.get(node.pipeline) if isinstance(node, nodes.CallNode) else None
    outputs: syntax.Outputs = None
    if node.result is not None:
        outputs = result.type(node.result) if isinstance(node.result, str) else read_ports(node.result, result)
    elif callee and node.returns is None:
        assert isinstance(node, nodes.CallNode)
        theirs = Origin(here.all, ("pipelines", node.pipeline, "outputs"))
        outputs = tuple(replace(field, default=None) for field in read_ports(callee.outputs, theirs, takes_values=True))
    statements = () if here.all.outline else tuple(read_statements(node, here))
    task: ir.Task = define(syntax.Task(id.span, id, inputs, placement, outputs, statements, node.doc), context.module)
    if outputs is None:
        fields = None if node.returns is not None else _fields_of_action(node)
        if fields is None:
            ports = [*node.outputs, *sorted(here.all.ports_left(here.path[:-2]).get(node.id, ()))]
            named = (name for name in ports if name not in (OK, ERROR) and not name.endswith(EXPRESSION_SUFFIX))
            fields, task.has_open_result = dict.fromkeys(named, JSON), True
        task.outputs = {name: ir.Port(name, type, id.span) for name, type in fields.items()}
    if isinstance(node, nodes.StageNode) and node.program and node.program.html and node.stage != stages.TEMPLATE:
        here.at("program", "html").refuse(BROKEN_CONTRACT, f"`html` does not apply to `{node.stage}`", "remove it")
    return task


def _fields_of_action(node: nodes.TaskNode) -> Mapping[str, Type] | None:
    """The ports of a node that declares no `result`, or None if any may come."""
    if isinstance(node, nodes.SleepNode) or (isinstance(node, nodes.StageNode) and node.stage == stages.EMPTY):
        return {}
    if isinstance(node, nodes.SignalNode):
        return {VALUE: BOOL}
    try:
        spec = stages.find_stage(node.stage) if isinstance(node, nodes.StageNode) else None
    except stages.StageUnavailable:
        return None
    return spec.outputs if spec else None
