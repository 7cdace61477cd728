"""What a name can stand for, and how that is shown."""

from collections.abc import Iterable, Iterator
from textwrap import shorten
from typing import Literal

from msgspec import UNSET, Struct, json

from pipec_compiler import ir
from pipec_compiler.check.names import kind_of
from pipec_compiler.ir.wiring import Node
from pipec_grammar import syntax
from pipec_grammar.source import Span
from pipec_model.graph import stages
from pipec_model.graph.nodes import VALUE
from pipec_model.values.cel.functions import FUNCTIONS, MACROS
from pipec_model.values.types import Field, Record, Type

_LONGEST_VALUE = 80

Kind = Literal[
    "node",
    "pipeline",
    "record",
    "state",
    "constant",
    "parameter",
    "output",
    "field",
    "variable",
    "function",
    "stage",
    "type",
    "file",
    "block",
]


class Symbol(Struct, frozen=True):
    """`span` is where it is declared, and is None for what is built in."""

    kind: Kind
    name: str
    signature: str
    doc: str = ""
    span: Span | None = None
    type: Type | None = None

    @property
    def key(self) -> tuple[str, int, str] | None:
        """What tells it from every other declared symbol."""
        return (self.span.source.name, self.span.start, self.name) if self.span else None


Names = dict[str, Symbol]


class Mention(Struct, frozen=True):
    """A place that depends on a symbol's name. One that is not `written` depends on it without spelling it.

    A rename puts the new name between the two texts of `around` in the place of `span`, unless there is an `obstacle`.
    """

    span: Span
    symbol: Symbol
    written: bool = True
    around: tuple[str, str] = ("", "")
    obstacle: str = ""


def uses(body: Iterable[syntax.PipelineStatement]) -> Iterator[syntax.Use]:
    return (each for each in syntax.walk(body) if isinstance(each, syntax.Use))


def declared(named: ir.Named) -> Symbol:
    if isinstance(named, ir.Constant):
        value = shorten(named.written.value.span.text, _LONGEST_VALUE, placeholder=" …")
        signature = f"let {named.name}: {named.type} = {value}"
        return Symbol("constant", named.name, signature, named.doc, named.span, named.type)
    if isinstance(named, ir.RecordDeclaration):
        signature = named.written.span.text_on_one_line
        if isinstance(named.type, Record):
            signature = f"type {named.name} {{ {_fields(named.type.fields.items())} }}"
        return Symbol("record", named.name, signature, named.doc, named.span, named.type)
    keyword = named.kind if isinstance(named, ir.Loop) else kind_of(named)
    signature = f"{keyword} {named.name}" + (f"({_ports(named.parameters.values())})" if named.parameters else "")
    if isinstance(named, ir.Switch):
        signature += f" {{ {'; '.join(f'case {name.text} when {test}' for name, test in named.cases)} }}"
    elif named.unnamed or isinstance(named, ir.Loop):
        signature += "".join(f" -> {port.type}" for port in named.outputs.values())
    elif named.outputs:
        signature += f" -> ({_ports(named.outputs.values())})"
    return Symbol(
        "pipeline" if isinstance(named, ir.Pipeline) else "node", named.name, signature, named.doc, named.span
    )


def state_variable(variable: ir.StateVariable) -> Symbol:
    kind = "shared " if variable.shared else "persistent " if variable.persistent else ""
    signature = f"{kind}state {variable.name}: {variable.type}"
    return Symbol("state", variable.name, signature, variable.doc, variable.span, variable.type)


def parameters(owner: ir.WithPorts) -> dict[str, Symbol]:
    return {name: _port("parameter", port) for name, port in owner.parameters.items()}


def named_outputs(owner: ir.WithPorts) -> dict[str, Symbol]:
    """The outputs and cases that the author has named."""
    if isinstance(owner, ir.Switch):
        return {
            name.text: Symbol("output", name.text, f"case {name.text} when {test}", span=name.span)
            for name, test in owner.cases
        }
    if owner.unnamed or isinstance(owner, ir.Loop):
        return {}
    return {name: _port("output", port) for name, port in owner.outputs.items()}


def typed(kind: Kind, name: str, type: Type, doc: str = "", span: Span | None = None) -> Symbol:
    return Symbol(kind, name, f"{name}: {type}", doc, span, type)


def port(owner: ir.WithPorts | None, node: Node, name: str, *, entering: bool, is_parameter: bool) -> Symbol:
    """A port that the node has: one that its `owner` declares, or else one that it has by its nature."""
    if owner and (found := (parameters(owner) if is_parameter else named_outputs(owner)).get(name)):
        return found
    type = node.takes(name) if entering else node.gives(name)
    return Symbol("field", name, f"{name}: {type}" if type else name, _PORT_DOCS.get(name, ""), type=type)


def function(name: str) -> Symbol | None:
    """`name` is as in the table of functions, where a method's starts with a dot."""
    plain = name.removeprefix(".")
    if name == "has":
        return Symbol("function", name, "has(value.field) -> Bool", "Whether the field is there, and is not null.")
    if name.startswith(".") and plain in MACROS:
        return Symbol("function", plain, f"List<T>.{plain}(item, {MACRO_TERMS[plain][0]})", MACRO_TERMS[plain][1])
    lines = []
    for each in FUNCTIONS.get(name, ()):
        types = [str(type) for type in each.parameters]
        target = types.pop(0) if name.startswith(".") else ""
        lines.append(f"{target}{name}({', '.join(types)}) -> {each.result}")
    return Symbol("function", plain, "\n".join(lines)) if lines else None


def stage(spec: stages.StageSpec) -> Symbol:
    arguments = filter(None, (_fields(spec.arguments.items()), "…" if spec.open_arguments else ""))
    outputs = "Json" if spec.outputs is None else f"({_fields((n, Field(t)) for n, t in spec.outputs.items())})"
    return Symbol("stage", spec.name, f"stage {spec.name}({', '.join(arguments)}) -> {outputs}", spec.doc)


def stage_arguments(spec: stages.StageSpec) -> dict[str, Symbol]:
    return {name: typed("field", name, field.type, field.doc) for name, field in spec.arguments.items()}


def usable_stage(name: str) -> stages.StageSpec | None:
    try:
        return stages.find_stage(name)
    except stages.StageUnavailable:
        return None


def _port(kind: Kind, port: ir.Port) -> Symbol:
    return Symbol(kind, port.name, _ports([port]), port.doc, port.span, port.type)


def _ports(ports: Iterable[ir.Port]) -> str:
    return _fields((port.name, Field(port.type, port.default)) for port in ports)


def _fields(fields: Iterable[tuple[str, Field]]) -> str:
    return ", ".join(
        f"{name}: {field.type}" + ("" if field.default is UNSET else f" = {json.encode(field.default).decode()}")
        for name, field in fields
    )


# For each macro: what follows its variable, and what it gives.
MACRO_TERMS = {
    "all": ("condition", "Whether the condition holds for every `item`."),
    "exists": ("condition", "Whether the condition holds for some `item`."),
    "exists_one": ("condition", "Whether the condition holds for exactly one `item`."),
    "filter": ("condition", "Each `item` for which the condition holds."),
    "map": ("expression", "The expression's value for each `item`."),
    "groupBy": ("key", 'A list of `{"key", "items"}`, in the order in which the keys first appear.'),
    "sortBy": ("key", "The items in the order of their keys. Equal ones keep their order."),
    "minBy": ("key", "The first `item` with the least key."),
    "maxBy": ("key", "The first `item` with the greatest key."),
}

_PORT_DOCS = {
    VALUE: "The only output.",
    "after": "Takes no value: the node waits for what is connected here.",
    "ok": "Delivers, with no value, when the node has succeeded.",
    "error": "Delivers when the node has failed. Connecting it lets the run go on.",
    "otherwise": "Delivers when no case is true.",
    "item": "The element of this pass.",
    "start": "Begins each pass, with the carried value if there is one.",
    "index": "The number of this pass, from 0.",
    "end": "Takes what a pass gives back.",
    "done": "Delivers after the last pass.",
}
