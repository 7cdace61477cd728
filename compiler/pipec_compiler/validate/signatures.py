"""The typed ports of each kind of node."""

from msgspec import Struct, field

from pipec_compiler.resolve import DUPLICATE_NAME, name_fault
from pipec_compiler.topology.races import Access
from pipec_compiler.typecheck.context import INVALID_DECLARATION
from pipec_compiler.typecheck.contracts import BROKEN_CONTRACT
from pipec_compiler.typecheck.control import element_of
from pipec_compiler.typecheck.headers import RESERVED_OUTPUTS, RESERVED_PARAMETERS
from pipec_compiler.validate.actions import Action, find_action
from pipec_compiler.validate.declarations import Declarations
from pipec_compiler.validate.site import Site
from pipec_model.graph import nodes, stages
from pipec_model.graph.nodes import DONE, END, ERROR, EXPRESSION_SUFFIX, INDEX, ITEM, OK, OTHERWISE, START, VALUE
from pipec_model.values.codes import UNKNOWN_NAME
from pipec_model.values.types import BOOL, INT, JSON, UNKNOWN, ListOf, Type, as_read


class Signature(Struct):
    """A node with its ports. An output's type is None if it carries no value. `is_open` means that more may come."""

    node: nodes.Node
    site: Site
    inputs: dict[str, Type]
    outputs: dict[str, Type | None] = {}
    end: Type | None = None
    action: Action | None = None
    is_open: bool = False
    never_succeeds: bool = False
    state: Access = field(default_factory=Access)


def signature_of(node: nodes.Node, site: Site, declarations: Declarations) -> Signature:
    reserved = (*RESERVED_PARAMETERS, END) if isinstance(node, nodes.LoopNode) else RESERVED_PARAMETERS
    site.at("inputs").check_keys(node.inputs, "an input", reserved)
    is_ordered = not isinstance(node, nodes.ControlNode) or _put_first(node, site)
    takes_channels = isinstance(node, nodes.TaskNode | nodes.ListLoopNode)
    signature = Signature(node, site, declarations.inputs(node.inputs, site.at("inputs"), channel=takes_channels))
    if not is_ordered:
        signature.inputs = dict.fromkeys(signature.inputs, UNKNOWN)
    if isinstance(node, nodes.TaskNode):
        _add_results(signature, node, declarations)
    elif isinstance(node, nodes.SwitchNode):
        _add_cases(signature, node)
    elif isinstance(node, nodes.LoopNode):
        _add_loop_ports(signature, node, declarations)
    _check_written_ports(signature)
    return signature


def _put_first(node: nodes.ControlNode, site: Site) -> bool:
    """Whether it is known which input is the first."""
    if node.first in node.inputs:
        node.inputs = {node.first: node.inputs[node.first]} | node.inputs
    elif node.first is not None:
        site.at("first").unknown(UNKNOWN_NAME, f"it has no input `{node.first}`", node.first, node.inputs)
        return False
    elif len(node.inputs) > 1:
        help = f'add `"first": "{next(iter(node.inputs))}"`, naming the one that it carries or goes over'
        site.at("inputs").refuse(INVALID_DECLARATION, "it has several inputs, and must say which is the first", help)
    return True


def _add_results(signature: Signature, node: nodes.TaskNode, declarations: Declarations) -> None:
    site = signature.site.at("result")
    action = signature.action = find_action(node, signature.site, declarations)
    signature.never_succeeds = (isinstance(node, nodes.StageNode) and node.stage == stages.FAIL) or (
        isinstance(node, nodes.CallNode) and node.pipeline in declarations.never_succeeding
    )
    if isinstance(node.result, str):
        signature.outputs[VALUE] = declarations.type(node.result, site, channel=True)
    elif node.result is not None:
        site.check_keys(node.result, "an output", RESERVED_OUTPUTS)
        signature.outputs |= declarations.types_of(node.result, site, channel=True)
    elif action.fields is not None and node.returns is None:
        signature.outputs |= action.fields
    else:
        signature.is_open = True
        named = (name for name in node.outputs if name not in (OK, ERROR) and not name.endswith(EXPRESSION_SUFFIX))
        signature.outputs |= dict.fromkeys(named, UNKNOWN if action.output == UNKNOWN else JSON)


def _add_cases(signature: Signature, node: nodes.SwitchNode) -> None:
    if not node.inputs and node.outputs.keys() - {ERROR}:
        message = "a switch's ports carry its first input, and this one has none"
        signature.site.at("outputs").refuse(INVALID_DECLARATION, message, "add an input, or remove `outputs`")
    carried = next(iter(signature.inputs.values()), UNKNOWN if node.outputs.keys() - {ERROR} else None)
    for number, case in enumerate(node.cases):
        fault = name_fault(case.name, "a case", RESERVED_OUTPUTS, read=False)
        if case.name in signature.outputs:
            fault = f"the case `{case.name}` is written twice", "rename or remove one of them"
        signature.site.at("cases", number, "name").refuse_any(DUPLICATE_NAME, fault)
        signature.outputs[case.name] = carried
    signature.outputs[OTHERWISE] = carried


def _add_loop_ports(signature: Signature, node: nodes.LoopNode, declarations: Declarations) -> None:
    """This fills in `end` where the kind of loop implies it."""
    site, first = signature.site, next(iter(signature.inputs.values()), None)
    implied: tuple[str, Type] | None = None
    if isinstance(node, nodes.WhileNode):
        signature.outputs |= {START: first, INDEX: INT, DONE: first or INT}
        implied = (next(iter(node.inputs.values())).type, first) if first else None
    else:
        element = _element(signature)
        signature.outputs |= {ITEM: element, INDEX: INT, DONE: INT}
        if isinstance(node, nodes.FilterNode):
            signature.outputs[DONE], implied = ListOf(element), (str(BOOL), BOOL)
    written = declarations.type(node.end.type, site.at("end", "type")) if node.end else None
    if isinstance(node, nodes.MapNode):
        if written is None:
            help = 'add the type of the new elements, as in `"end": {"type": "Text"}`'
            site.at("id").refuse(INVALID_DECLARATION, "a `map` must say what each pass gives back", help)
        signature.end = written or UNKNOWN
        signature.outputs[DONE] = ListOf(signature.end)
        return
    signature.end = implied[1] if implied else None
    if written not in (None, UNKNOWN, signature.end) and signature.end != UNKNOWN:
        message = f"a pass of this loop gives back {f'`{signature.end}`' if implied else 'nothing'}, not `{written}`"
        site.at("end").refuse(INVALID_DECLARATION, message, "remove `end`")
    if implied and node.end is None:
        node.end = nodes.Port(type=implied[0])


def _element(signature: Signature) -> Type:
    site, names = signature.site.at("inputs"), list(signature.inputs)
    for name in names[1:]:
        if as_read(signature.inputs[name]) != signature.inputs[name]:
            site.at(name).refuse(INVALID_DECLARATION, "only a loop's first input can be a channel", "make it a list")
    items = signature.inputs[names[0]] if names else None
    if element := element_of(items):
        return element
    message = "this loop goes over its first input, " + (f"and `{items}` is no list" if names else "and has none")
    site.refuse(INVALID_DECLARATION, message, "put a `List`, a channel or `Json` first in `inputs`")
    return UNKNOWN


def _check_written_ports(signature: Signature) -> None:
    valued = [name for name, type in signature.outputs.items() if type is not None]
    for port in signature.node.outputs:
        site = signature.site.at("outputs", port)
        if not port.endswith(EXPRESSION_SUFFIX):
            if port != ERROR and signature.outputs.get(port) is None:
                site.unknown(BROKEN_CONTRACT, f"`outputs` names `{port}`, which it does not give", port, valued)
        elif signature.action is None:
            site.refuse(INVALID_DECLARATION, f"it has no result to compute `{port}` from", "remove this output")
