"""What each kind of task node takes and gives."""

from msgspec import UNSET, Struct

from pipec_compiler.typecheck.contracts import named_stage
from pipec_compiler.typecheck.results import as_record
from pipec_compiler.validate.declarations import Declarations
from pipec_compiler.validate.site import Site
from pipec_model.graph import nodes, stages
from pipec_model.graph.nodes import VALUE
from pipec_model.values.codes import UNKNOWN_NAME
from pipec_model.values.types import BOOL, JSON, TEXT, UNKNOWN, Field, Type


class Action(Struct, frozen=True):
    """`output` is what expressions see of its result, and `fields` what that offers, or None if any may come."""

    name: str
    output: Type | None
    fields: dict[str, Type] | None
    accepts: dict[str, Field] = {}
    open_arguments: bool = True
    takes_program: bool = False


def find_action(node: nodes.TaskNode, site: Site, declarations: Declarations) -> Action:
    match node:
        case nodes.StageNode():
            return _stage(node.stage, site.at("stage"))
        case nodes.CallNode():
            return _call(node.pipeline, site.at("pipeline"), declarations)
        case nodes.SignalNode():
            return Action("a signal", BOOL, {VALUE: BOOL})
        case nodes.SleepNode():
            return Action("a sleep", None, {})
    return Action("a wait", JSON, None)


def _stage(name: str, site: Site) -> Action:
    spec = named_stage(name, site.span, site.report)
    if spec is None:
        return _NOT_FOUND
    fields = {} if name == stages.EMPTY else spec.outputs
    output = _OUTPUT_OF_ACTIONS.get(name, JSON if fields is None else as_record(fields))
    return Action(f"`{name}`", output, fields, spec.arguments, spec.open_arguments, spec.takes_program)


def _call(name: str, site: Site, declarations: Declarations) -> Action:
    callee = declarations.pipelines.get(name)
    if callee is None:
        site.unknown(UNKNOWN_NAME, f"`pipelines` holds no `{name}` to call", name, declarations.pipelines)
        return _NOT_FOUND
    # The callee's own check reports any mistake in these.
    inputs, fields = (declarations.types_of(ports, site.silenced()) for ports in (callee.inputs, callee.outputs))
    accepts = {each: Field(inputs[each], None if port.has_default else UNSET) for each, port in callee.inputs.items()}
    output = fields.get(VALUE, UNKNOWN) if callee.unnamed else as_record(fields)
    return Action(f"the pipeline `{name}`", output, fields, accepts, open_arguments=False)


_NOT_FOUND = Action("", UNKNOWN, None)
_OUTPUT_OF_ACTIONS: dict[str, Type | None] = {
    stages.SHELL: TEXT,
    stages.TEMPLATE: TEXT,
    stages.FAIL: None,
    stages.EMPTY: None,
}
