"""What a stage or callee is given: its arguments and its program."""

from pipec_compiler import ir
from pipec_compiler.resolve import DUPLICATE_NAME
from pipec_compiler.typecheck.contracts import BROKEN_CONTRACT, Contract, Remedies, check_contract, expected_type
from pipec_compiler.typecheck.python import BODY_HELP, body_error, is_python_variable, reference_fault
from pipec_compiler.typecheck.shell import variable_owner
from pipec_compiler.validate.actions import Action
from pipec_compiler.validate.declarations import Declarations
from pipec_compiler.validate.signatures import Signature
from pipec_compiler.validate.site import Names, Site
from pipec_model.graph import nodes, stages
from pipec_model.graph.nodes import EXPRESSION_SUFFIX
from pipec_model.values.codes import INVALID_TEXT, UNKNOWN_NAME, WRONG_TYPE
from pipec_model.values.types import JSON, UNKNOWN, Record, Type, as_read, fits

_REMEDIES = Remedies("remove `{name}`", "add it to `const` or `vars`", "give the argument that name")


def check_arguments(
    node: nodes.StageNode | nodes.CallNode,
    signature: Signature,
    action: Action,
    names: Names,
    frame: Record,
    shared: Declarations,
) -> dict[str, Type]:
    """The type of each argument."""
    if isinstance(node.arguments, nodes.AllInputs):
        has_action = not isinstance(node, nodes.StageNode) or node.stage != stages.EMPTY
        node.arguments = nodes.Arguments(vars=list(node.inputs) if node.inputs and has_action else {})
    arguments, site = node.arguments, signature.site.at("arguments")
    declared = {name: shared.type(text, site.at("types", name)) for name, text in arguments.types.items()}
    variables = dict(nodes.variable_arguments(arguments))
    contract = Contract(action.name, site.span, action.accepts, action.open_arguments)
    given: dict[str, ir.Argument] = {}
    for section, entries in (("const", arguments.const), ("vars", variables)):
        for key, value in entries.items():
            here, name = site.at(section, key), key.removesuffix(EXPRESSION_SUFFIX)
            wanted = declared.get(name) or expected_type(name, contract)
            if name in given:
                here.refuse(DUPLICATE_NAME, f"the argument `{name}` is given twice", "remove one of them")
            if key != name and not isinstance(value, str):
                here.refuse(WRONG_TYPE, f"`{key}` must hold an expression, as text", f"for a literal, write `{name}`")
                type: Type = UNKNOWN
            elif key != name:
                entries[key], type = here.typed(value, names, wanted)
                type = wanted or type
            elif section == "const":
                type = wanted or JSON
                entries[key] = here.literal(value, type, f"the argument `{name}`", BROKEN_CONTRACT)
            else:
                type = _variable_type(value, signature, frame, here)
                if name in declared and not fits(as_read(type), declared[name]):
                    message = f"`types` says that `{name}` is `{declared[name]}`, but `{value}` is `{type}`"
                    here.refuse(BROKEN_CONTRACT, message, "remove it from `types`")
            given[name] = ir.Argument(name, here.span, declared.get(name, type), key)
    if variables != nodes.variable_arguments(arguments):
        arguments.vars = variables
    for name in declared.keys() - given.keys():
        site.at("types", name).unknown(BROKEN_CONTRACT, f"`types` names `{name}`, which is no argument", name, given)
    check_contract(list(given.values()), contract, _REMEDIES, site.report)
    return {name: argument.type for name, argument in given.items()}


def check_program(node: nodes.StageNode, action: Action, arguments: Names, names: Names, site: Site) -> None:
    program, here = node.program or nodes.Program(), site.at("program")
    if not action.takes_program:
        if node.program and action.output != UNKNOWN:
            here.refuse(BROKEN_CONTRACT, f"{action.name} takes no `program`", "remove it")
    elif node.stage == stages.PYTHON and program.function is not None and program.text is None:
        here.refuse_any(BROKEN_CONTRACT, reference_fault(program.function))
    elif program.text is None or program.function is not None:
        holding = "either `text` or `function`" if node.stage == stages.PYTHON else "`text`, and no `function`"
        here.refuse(BROKEN_CONTRACT, f"{action.name} needs its code in `program`", f"give it {holding}")
    elif node.stage in (stages.TEMPLATE, stages.FAIL):
        seen = {root: names[root] for root in ("state", "flow", "vars")}
        here.at("text").template(program.text, seen | {name: as_read(type) for name, type in arguments.items()})
    else:
        unusable = [name for name in arguments if not _is_variable_name(name, node.stage)]
        for name in unusable:
            message = f"the code could not have `{name}` as a variable of its own"
            site.at("arguments").refuse(DUPLICATE_NAME, message, "rename the argument")
        if node.stage == stages.PYTHON and not unusable and (error := body_error(program.text, arguments)):
            message = f"line {error.lineno or 1} of its program is not valid Python: {error.msg}"
            here.at("text").refuse(INVALID_TEXT, message, BODY_HELP)
    if program.html and action.takes_program and node.stage != stages.TEMPLATE:
        here.at("html").refuse(BROKEN_CONTRACT, f"`html` does not apply to {action.name}", "remove it")


def _variable_type(name: str, signature: Signature, frame: Record, site: Site) -> Type:
    if name in signature.inputs:
        return signature.inputs[name]
    if name in frame.fields:
        site.reads.add(f"vars.{name}")
        return frame.fields[name].type
    site.unknown(UNKNOWN_NAME, f"nothing writes the variable `{name}`", name, signature.inputs | frame.fields)
    return UNKNOWN


def _is_variable_name(name: str, stage: str) -> bool:
    if stage == stages.PYTHON:
        return is_python_variable(name)
    return name.isidentifier() and name.isascii() and variable_owner(name) is None
