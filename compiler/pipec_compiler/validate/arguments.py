"""What a stage or callee is given: its arguments and its program."""

import keyword

from pipec_compiler.python_modules import parsing_python
from pipec_compiler.resolve import DUPLICATE_NAME
from pipec_compiler.typecheck.context import as_read
from pipec_compiler.typecheck.contracts import BROKEN_CONTRACT, unmatched
from pipec_compiler.typecheck.shell import variable_owner
from pipec_compiler.validate.actions import Action
from pipec_compiler.validate.declarations import Declarations
from pipec_compiler.validate.signatures import Signature
from pipec_compiler.validate.site import Names, Site
from pipec_grammar.diagnostic import listed
from pipec_model.graph import nodes, stages
from pipec_model.graph.nodes import EXPRESSION_SUFFIX
from pipec_model.graph.python_code import function_source
from pipec_model.values.codes import INVALID_TEXT, UNKNOWN_NAME, WRONG_TYPE
from pipec_model.values.types import JSON, UNKNOWN, Record, Type, fits


def check_arguments(
    arguments: nodes.Arguments, signature: Signature, action: Action, names: Names, frame: Record, shared: Declarations
) -> dict[str, Type]:
    """The type of each argument."""
    site = signature.site.at("arguments")
    declared = {name: shared.type(text, site.at("types", name)) for name, text in arguments.types.items()}
    variables = dict(nodes.variable_arguments(arguments))
    given: dict[str, Type] = {}
    for section, entries in (("const", arguments.const), ("vars", variables)):
        for key, value in entries.items():
            here, name = site.at(section, key), key.removesuffix(EXPRESSION_SUFFIX)
            accepted = action.accepts[name].type if name in action.accepts else None
            wanted = declared.get(name) or (accepted if accepted not in (JSON, UNKNOWN) else None)
            if name in given:
                here.refuse(DUPLICATE_NAME, f"the argument `{name}` is given twice", "remove one of them")
            if accepted is None and not action.open_arguments:
                here.unknown(BROKEN_CONTRACT, f"{action.name} takes no argument `{name}`", name, action.accepts)
            if key != name and not isinstance(value, str):
                here.refuse(WRONG_TYPE, f"`{key}` must hold an expression, as text", f"for a literal, write `{name}`")
                type: Type = UNKNOWN
            elif key != name:
                entries[key], type = here.typed(value, names, wanted)
            elif section == "const":
                type = wanted or JSON
                entries[key] = here.literal(value, type, f"the argument `{name}`", BROKEN_CONTRACT)
            else:
                type = _variable_type(value, signature, frame, here)
                if name in declared:
                    _check_fit(name, type, declared[name], "`types`", here)
            given[name] = declared.get(name, type)
            if accepted and (name in declared or (key == name and section == "vars")):
                _check_fit(name, given[name], accepted, action.name, here)
    if variables != nodes.variable_arguments(arguments):
        arguments.vars = variables
    for name in declared.keys() - given.keys():
        site.at("types", name).unknown(BROKEN_CONTRACT, f"`types` names `{name}`, which is no argument", name, given)
    _, missing = unmatched(given, action.accepts, action.open_arguments)
    if missing:
        site.refuse(BROKEN_CONTRACT, f"{action.name} needs {listed(missing)}", "add it to `const` or `vars`")
    return given


def check_program(node: nodes.StageNode, action: Action, arguments: Names, names: Names, site: Site) -> None:
    program, here = node.program or nodes.Program(), site.at("program")
    if not action.takes_program:
        if node.program and action.output != UNKNOWN:
            here.refuse(BROKEN_CONTRACT, f"{action.name} takes no `program`", "remove it")
    elif node.stage == stages.PYTHON and program.function is not None and program.text is None:
        module, _, name = program.function.partition(":")
        if not all(part.isidentifier() for part in (*module.split("."), *name.split("."))):
            here.refuse(BROKEN_CONTRACT, f"`{program.function}` names no function", 'write "module:function"')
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
        if node.stage == stages.PYTHON and not unusable:
            _check_python(program.text, list(arguments), here.at("text"))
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


def _check_fit(name: str, given: Type, wanted: Type, taker: str, site: Site) -> None:
    if not fits(as_read(given), wanted):
        message = f"{taker} takes `{name}` as `{wanted}`, not `{given}`"
        site.refuse(BROKEN_CONTRACT, message, f"pass a value of type `{wanted}`")


def _is_variable_name(name: str, stage: str) -> bool:
    if stage == stages.PYTHON:
        return name.isidentifier() and not keyword.iskeyword(name)
    return name.isidentifier() and name.isascii() and variable_owner(name) is None


def _check_python(body: str, parameters: list[str], site: Site) -> None:
    try:
        with parsing_python():
            compile(function_source(body, parameters), "<body>", "exec", dont_inherit=True)
    except SyntaxError as error:
        message = f"line {error.lineno or 1} of its program is not valid Python: {error.msg}"
        site.refuse(INVALID_TEXT, message, "write the statements of a function's body, with `return` for its result")
