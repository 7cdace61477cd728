"""Whether what an edge carries fits the port that it enters."""

from pipec_compiler.ir.wiring import Edge, Node
from pipec_compiler.topology.shape import Shape
from pipec_grammar.diagnostic import Code, Diagnostic, Label, Report
from pipec_model.graph.nodes import AFTER, END, INPUT, OUTPUT, VALUE
from pipec_model.values.cel.messages import why_not
from pipec_model.values.types import (
    BOOL,
    DIR,
    FILE,
    FLOAT,
    INT,
    TEXT,
    UNKNOWN,
    Channel,
    ListOf,
    Nullable,
    Type,
    accepts,
    as_read,
    fits,
    required,
)

TYPE_MISMATCH = Code("T0007", "graph.type_mismatch")
CHANNEL_MISMATCH = Code("T0008", "graph.channel_mismatch")


_CONVERSIONS: dict[tuple[Type, Type], str] = {
    (INT, FLOAT): "double",
    (FLOAT, INT): "int",
    (TEXT, INT): "int",
    (TEXT, FLOAT): "double",
    **dict.fromkeys([(each, TEXT) for each in (INT, FLOAT, BOOL, FILE, DIR)], "string"),
}


def check_edge_types(shape: Shape, malformed: set[str], report: Report) -> None:
    for name, feeds in shape.feeds.items():
        node = shape.nodes[name]
        for input, edges in feeds.items():
            wanted = node.takes(input)
            if len(edges) == 1 and shape.carried(edges[0]) is wanted and not node.always:
                continue
            if malformed:
                edges = [edge for edge in edges if not shape.escapes(edge)]
            if wanted is None or wanted == UNKNOWN or not edges or (node.ends_pass(input) and name in malformed):
                continue
            if node.ends_pass(input):
                edges = _valued_ends(shape, edges, wanted, report)
            all_fit = True
            for edge in edges:
                if shape.carried(edge) is not wanted and (found := mismatch(shape, edge, shape.carried(edge), wanted)):
                    report(found)
                    all_fit = False
            if node.always and all_fit and not isinstance(wanted, Nullable):
                report(_required_by_clean_up(node, edges[0], wanted))
        for input, argument in shape.wiring.arguments.get(name, {}).items() if node.always else ():
            wanted = node.takes(input) or UNKNOWN
            may_be_dead = [edge for need in argument.needs for edge in need if edge.source != INPUT]
            if may_be_dead and wanted != UNKNOWN and not isinstance(wanted, Nullable):
                report(_required_by_clean_up(node, may_be_dead[0], wanted))


def find_gathers(shape: Shape) -> set[tuple[str, str]]:
    return {
        (name, input)
        for name, feeds in shape.feeds.items()
        for input, edges in feeds.items()
        if isinstance(shape.nodes[name].takes(input), (ListOf, Nullable))
        and any(is_gathered(shape, edge) for edge in edges)
    }


def is_gathered(shape: Shape, edge: Edge) -> bool:
    value, wanted = shape.carried(edge), shape.nodes[edge.target].takes(edge.input)
    return value is not None and wanted is not None and fits_as_element(value, wanted)


def fits_as_element(value: Type, port: Type) -> bool:
    """Whether a value fits only the element of a list port."""
    whole = required(port)
    return isinstance(whole, ListOf) and not fits(value, port) and fits(value, whole.element)


def _valued_ends(shape: Shape, edges: list[Edge], wanted: Type, report: Report) -> list[Edge]:
    """Into a loop's `end`, an edge with no value only orders; but one of them must bring the value."""
    valued, loop = [edge for edge in edges if shape.carried(edge) is not None], edges[0].target
    if not valued and not shape.wiring.may_be_fed(loop, END):
        message = f"each pass of `{loop}` must give back `{wanted}`, but `{edges[0].source}` gives no value here"
        report(TYPE_MISMATCH.at(edges[0].span, message, help=f"connect an output of type `{wanted}` to `{loop}.end`"))
    return valued


def mismatch(shape: Shape, edge: Edge, value: Type | None, wanted: Type) -> Diagnostic | None:
    if value is not None and (fits(value, wanted) or fits_as_element(value, wanted)):
        return None
    source, target = shape.nodes[edge.source], shape.nodes[edge.target]
    code, help = _advice(edge, value, wanted, target.ends_pass(edge.input))
    if value and code is TYPE_MISMATCH and str(value) != str(wanted):
        as_written = _argument_advice(shape, edge, value, wanted) if edge.kind != "arrow" else help
        help = why_not(value, wanted) or as_written
    gives = "no value" if value is None else f"`{value}`"
    declared = [(source.outputs.get(edge.port), gives), (target.inputs.get(edge.input, target.end), f"`{wanted}`")]
    if edge.kind == "read" or source.kind in ("let", "for"):
        del declared[0]
    takes = f"another type that is also called `{wanted}`" if str(value) == str(wanted) else f"`{wanted}`"
    return code.at(
        edge.span,
        f"`{edge.shown}` gives {gives}, but {_taker(shape, edge)} {takes}",
        help=help,
        related=[Label(port.span, f"declared as {type} here") for port, type in declared if port],
    )


def _taker(shape: Shape, edge: Edge) -> str:
    if edge.kind == "arrow":
        return f"`{edge.target}.{edge.input}` takes"
    if edge.target == OUTPUT:
        return f"`{shape.wiring.name}` returns" if edge.input == VALUE else f"the output `{edge.input}` is"
    return f"`{edge.target}` takes `{edge.input}` as"


def _argument_advice(shape: Shape, edge: Edge, value: Type, wanted: Type) -> str:
    name, left = edge.shown, shape.left(edge)
    match value:
        case Nullable(inner) if fits(inner, wanted):
            guard = "" if edge.target == OUTPUT else f", put `{edge.target}` in `if {name} != null {{ … }}`"
            return f"the value may be null: write `{name} ?? …`{guard}, or declare `{edge.input}` as `{wanted}?`"
        case ListOf(ListOf() as element) if fits(element, wanted) and isinstance(required(wanted), ListOf):
            return f"to join the lists, write `{name}.flatten()`"
        case ListOf() if left:
            how = (
                f"connect `{edge.target}` with an arrow" if shape.nodes[left[-1]].is_declared_loop else "move it inside"
            )
            move = "" if edge.target == OUTPUT else f"to run it in each pass, {how}; or "
            return f"outside the loop `{left[0]}`, `{name}` is a list of what each pass gave: {move}declare `{value}`"
        case ListOf(element) if fits(element, wanted) and edge.target != OUTPUT:
            return f"to run `{edge.target}` for each element, put it in `for each in {name} {{ … }}`"
    if convert := _CONVERSIONS.get((value, required(wanted))):
        return f"convert it, as in `{convert}({name})`"
    if value == TEXT and accepts(as_read(wanted), value):
        return f"write `string({name})`, and the text is checked as a `{required(wanted)}` when the step starts"
    return "change one of the two types, or convert the value with an expression"


def _advice(edge: Edge, value: Type | None, wanted: Type, ends_pass: bool) -> tuple[Code, str]:
    port = f"`{edge.target}.{edge.input}`"
    match value, wanted:
        case _ if str(value) == str(wanted):
            return TYPE_MISMATCH, "a record fits only itself: declare it in one file, and import it in the other"
        case None, _:
            return TYPE_MISMATCH, f"to only run `{edge.target}` later, connect to `{edge.target}.{AFTER}`"
        case Channel(), _ if ends_pass:
            return CHANNEL_MISMATCH, "a channel cannot leave a body: read it in a task there, and connect that to `end`"
        case _ if ends_pass:
            return TYPE_MISMATCH, f"each pass of `{edge.target}` must give back `{wanted}`: convert the value in a task"
        case Channel(kind), Channel(other) if kind != other:
            return CHANNEL_MISMATCH, f"declare both ends as `{kind}`, or both as `{other}`"
        case Channel(), Channel():
            return TYPE_MISMATCH, "give both ends the same element type"
        case Channel(), _:
            return CHANNEL_MISMATCH, f"only a channel port reads a channel: declare {port} as `{value}`"
        case _, Channel():
            return CHANNEL_MISMATCH, f"only a channel feeds a channel port: declare {port} as `{value}`"
        case Nullable(inner), _ if fits(inner, wanted):
            return TYPE_MISMATCH, f"the value may be null: declare {port} as `{wanted}?`"
        case ListOf(element), _ if fits(element, wanted):
            return TYPE_MISMATCH, f"to run `{edge.target}` for each element, put it in a `for`, or a `map` loop"
    return TYPE_MISMATCH, "change one of the two types, or convert the value in a task between them"


def _required_by_clean_up(node: Node, edge: Edge, wanted: Type) -> Diagnostic:
    is_channel = isinstance(wanted, Channel)
    return TYPE_MISMATCH.at(
        node.inputs[edge.input].span,
        f"`{edge.target}` always runs, even when no value comes, so its parameter `{edge.input}` must be optional",
        help="a channel cannot be optional, so remove `always`" if is_channel else f"declare it as `{wanted}?`",
        related=[Label(edge.span, "connected here")],
    )
