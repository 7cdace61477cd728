"""The variables of a pipeline's frame, with the types of what writes them."""

from collections.abc import Collection, Iterable

from pipec_compiler.validate.behaviour import computed_outputs
from pipec_compiler.validate.declarations import Declarations
from pipec_compiler.validate.signatures import Signature
from pipec_model.graph import nodes
from pipec_model.graph.nodes import ERROR, EXPRESSION_SUFFIX
from pipec_model.values import types
from pipec_model.values.codes import UNKNOWN_NAME
from pipec_model.values.types import JSON, UNKNOWN, Field, Record, Type, fits


def frame_of(inputs: dict[str, Type], signatures: Collection[Signature], declarations: Declarations) -> Record:
    frame = Record("vars", {name: Field(type) for name, type in inputs.items()})
    for signature in signatures:
        for port, variable in signature.node.outputs.items():
            if not port.endswith(EXPRESSION_SUFFIX):
                _write(frame, variable, types.ERROR if port == ERROR else signature.outputs.get(port) or UNKNOWN)
    # These may read each other. Until its own turn comes, one is read as `Json`.
    undecided = {name for each in signatures for name in variables_written(each.node)} - frame.fields.keys()
    frame.fields |= dict.fromkeys(sorted(undecided), Field(JSON))
    for signature in signatures:
        computed = computed_outputs(signature, frame, declarations, signature.site.silenced())
        for key, _, type in computed:
            _write(frame, key.removesuffix(EXPRESSION_SUFFIX), type, undecided)
        for variable, alias in signature.node.expose.items():
            _write(frame, alias, frame.fields.get(variable, Field(UNKNOWN)).type, undecided)
    return frame


def variables_written(node: nodes.Node) -> Iterable[str]:
    for port, variable in node.outputs.items():
        yield nodes.variable_written(port, variable)
    yield from node.expose.values()


def check_named_variables(signature: Signature, frame: Record) -> None:
    node = signature.node
    named: list[tuple[str, str | int, str]] = [("consume", number, name) for number, name in enumerate(node.consume)]
    for field, key, name in named + [("expose", name, name) for name in node.expose]:
        if name not in frame.fields:
            message = f"`{field}` names the variable `{name}`, which nothing writes"
            signature.site.at(field, key).unknown(UNKNOWN_NAME, message, name, frame.fields)


def _write(frame: Record, variable: str, type: Type, undecided: set[str] | None = None) -> None:
    """A variable with several writers has a type that takes them all."""
    if undecided and variable in undecided:
        undecided.remove(variable)
    elif variable in frame.fields:
        both = frame.fields[variable].type, type
        type = JSON if JSON in both else next((wide for wide in both if all(fits(each, wide) for each in both)), JSON)
    frame.fields[variable] = Field(type)
