"""What a node does: its expressions and templates, and whether its declared results get values."""

from collections.abc import Iterator

from pipec_compiler import ir
from pipec_compiler.resolve import DUPLICATE_NAME, name_fault
from pipec_compiler.typecheck.channels import channel_fault
from pipec_compiler.typecheck.context import INVALID_DECLARATION
from pipec_compiler.typecheck.control import count_fault
from pipec_compiler.typecheck.headers import is_path
from pipec_compiler.typecheck.options import check_cause, check_secret, check_timeout
from pipec_compiler.typecheck.results import (
    Result,
    as_record,
    check_fields,
    check_file_names,
    check_returned,
    check_whole,
    wanted_fields,
)
from pipec_compiler.validate.actions import Action
from pipec_compiler.validate.arguments import check_arguments, check_program
from pipec_compiler.validate.declarations import Declarations, check_default
from pipec_compiler.validate.signatures import Signature
from pipec_compiler.validate.site import Names, Site
from pipec_grammar.expression import Conditional, MapLiteral
from pipec_model.graph import nodes, stages
from pipec_model.graph.nodes import EXPRESSION_SUFFIX, VALUE
from pipec_model.values import types
from pipec_model.values.codes import UNKNOWN_NAME
from pipec_model.values.types import BOOL, INT, JSON, TEXT, UNKNOWN, Channel, ListOf, Record, Type, as_read


def check_behaviour(signature: Signature, frame: Record, declarations: Declarations) -> None:
    node, site, names = signature.node, signature.site, _names(signature, frame, declarations)
    match node:
        case nodes.TaskNode():
            _check_task(node, signature, names, frame, declarations)
        case nodes.SwitchNode():
            for number, case in enumerate(node.cases):
                case.when = site.at("cases", number, "when").expression(case.when, names, BOOL)
        case nodes.WhileNode():
            node.condition = site.at("condition").optional(node.condition, names | {"loop": types.LOOP}, BOOL)
            node.limit = _count("limit", node.limit, names, site)
            if node.fail_at_limit and node.limit is None:
                site.at("fail_at_limit").refuse(INVALID_DECLARATION, "it has no `limit` to fail at", "add `limit`")
        case nodes.ListLoopNode():
            node.concurrency = _count("concurrency", node.concurrency, names, site)


def computed_outputs(
    signature: Signature, frame: Record, declarations: Declarations, site: Site
) -> Iterator[tuple[str, str, Type]]:
    """The key, the checked text and the type of each `.$` entry in `outputs`."""
    for key, text in signature.node.outputs.items():
        if key.endswith(EXPRESSION_SUFFIX):
            output = JSON if signature.is_open else as_record(_results(signature))
            names = _names(signature, frame, declarations) | {"output": output}
            yield key, *site.at("outputs", key).typed(text, names)


def _names(signature: Signature, frame: Record, declarations: Declarations) -> dict[str, Type]:
    shared: dict[str, Type] = {"state": declarations.state[signature.node.module], "flow": types.FLOW, "vars": frame}
    return shared | {name: as_read(type) for name, type in signature.inputs.items()}


def _count(option: str, text: str | None, names: Names, site: Site) -> str | None:
    if text is not None:
        site.at(option).refuse_any(INVALID_DECLARATION, count_fault(option, site.silenced().parse(text)))
    return site.at(option).optional(text, names, INT)


def _results(signature: Signature) -> dict[str, Type]:
    return {name: type or UNKNOWN for name, type in signature.outputs.items()}


def _check_task(
    node: nodes.TaskNode, signature: Signature, names: dict[str, Type], frame: Record, declarations: Declarations
) -> None:
    site, action, results = signature.site, signature.action, _results(signature)
    assert action is not None
    channel = next((type for type in results.values() if isinstance(type, Channel)), None)
    whole = results[VALUE] if isinstance(node.result, str) else as_record(results)
    output = action.output
    match node:
        case nodes.StageNode():
            arguments = check_arguments(node, signature, action, names, frame, declarations)
            check_program(node, action, arguments, names, site)
        case nodes.CallNode():
            check_arguments(node, signature, action, names, frame, declarations)
        case nodes.AskNode():
            output = whole if node.result and not channel else JSON
            site.at("question").template(node.question, names)
            node.choices = site.at("choices").optional(node.choices, names, ListOf(output))
        case nodes.WaitNode():
            node.key = site.at("key").optional(node.key, names)
        case nodes.SignalNode():
            node.key = site.at("key").optional(node.key, names)
            node.data = site.at("data").optional(node.data, names)
    for name, port in node.result.items() if isinstance(node.result, dict) else ():
        check_default(name, port, TEXT if is_path(results[name]) else results[name], site.at("result", name), names)
    after = names if output is None else names | {"output": output}
    _check_options(node, site)
    _check_sets(node, after, declarations.state[node.module], site)
    _check_channel(node, channel, signature, after)
    _check_result(node, signature, action, after)
    for key, text, _ in list(computed_outputs(signature, frame, declarations, site)):
        node.outputs[key] = text


def _check_options(node: nodes.TaskNode, site: Site) -> None:
    if node.timeout is not None:
        check_timeout(node.timeout, site.at("timeout").span, site.report)
    for number, name in enumerate(node.secrets):
        check_secret(name, site.at("secrets", number).span, site.report)
    for number, cause in enumerate(node.retry.on if node.retry else ()):
        if isinstance(cause, str):
            check_cause(cause, [_keyword(node)], site.at("retry", "on", number).span, site.report)
    if node.placement is not None:
        site.at("placement").refuse_any(DUPLICATE_NAME, name_fault(node.placement, "a placement", (), read=False))
    for field, written in (("return", node.returns), ("set", node.sets), ("send", node.send)):
        if written and _keyword(node) == "fail":
            site.at(field).refuse(INVALID_DECLARATION, f"`{field}` is never reached, as the task fails", "remove it")


def _check_sets(node: nodes.TaskNode, names: Names, state: Record, site: Site) -> None:
    for name, text in node.sets.items():
        if name in state.fields:
            node.sets[name] = site.at("set", name).expression(text, names, state.fields[name].type)
        else:
            site.at("set", name).unknown(UNKNOWN_NAME, f"there is no state variable `{name}`", name, state.fields)
    if node.sets and isinstance(node, nodes.StageNode) and node.cache:
        site.at("cache").refuse(INVALID_DECLARATION, "`cache` does not go with `set`", "remove `cache`")


def _check_channel(node: nodes.TaskNode, channel: Channel | None, signature: Signature, names: Names) -> None:
    site = signature.site
    if fault := channel_fault(_keyword(node), signature.inputs.values(), _results(signature).values()):
        site.refuse(INVALID_DECLARATION, *fault)
    elif channel is None:
        if node.send and UNKNOWN not in signature.outputs.values():
            site.at("send").refuse(INVALID_DECLARATION, "it has no channel to send to", "declare one in `result`")
    elif len(signature.outputs) > 1:
        site.at("result").refuse(INVALID_DECLARATION, "a channel must be its node's only output", "remove the others")
    elif node.returns is not None:
        site.at("return").refuse(INVALID_DECLARATION, "a channel's items are sent, not returned", "use `send`")
    elif not node.send and getattr(node, "stage", None) not in (stages.SHELL, stages.PYTHON, stages.FAIL):
        site.at("result").refuse(INVALID_DECLARATION, "nothing sends items to its channel", "add `send`")
    for number, send in enumerate(node.send):
        item = channel.element if channel else UNKNOWN
        send.value = site.at("send", number, "value").expression(send.value, names, ListOf(item) if send.each else item)
    has_channel = channel or any(isinstance(type, Channel) for type in signature.inputs.values())
    if has_channel and isinstance(node, nodes.StageNode) and node.cache:
        site.at("cache").refuse(INVALID_DECLARATION, "`cache` does not go with channels", "remove `cache`")


def _keyword(node: nodes.TaskNode) -> str:
    """The word for its action in a source file."""
    if isinstance(node, nodes.StageNode):
        return stages.KEYWORDS.get(node.stage, "stage")
    return str(node.__struct_config__.tag)


def _check_result(node: nodes.TaskNode, signature: Signature, action: Action, names: Names) -> None:
    site, results = signature.site, _results(signature)
    declared = node.result if isinstance(node.result, dict) else {}
    ports = {
        name: ir.Port(name, results[name], site.at("result", name).span, "", port.default, port.default_expression)
        for name, port in declared.items()
    }
    check_file_names(ports.values(), _keyword(node) == "shell", site.report)
    if node.returns is not None:
        wanted = wanted_fields(ports, node.stage if isinstance(node, nodes.StageNode) else None)
        here = site.at("return")
        if not isinstance(node.result, dict):
            node.returns = here.expression(node.returns, names, results[VALUE] if node.result else None)
        elif isinstance(here.silenced().parse(node.returns), MapLiteral | Conditional):
            node.returns = here.expression(node.returns, names, wanted)
        else:
            node.returns, type = here.typed(node.returns, names)
            check_returned(type, wanted, here.span, site.report)
    elif not any(isinstance(type, Channel) for type in results.values()):
        given = Result(action.output or UNKNOWN, action.fields, action.name)
        if isinstance(node.result, str):
            check_whole(given, ir.Port(VALUE, results[VALUE], site.at("result").span), site.report)
        else:
            check_fields(given, ports, site.report)
