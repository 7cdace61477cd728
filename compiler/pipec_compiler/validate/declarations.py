"""What all of a graph's pipelines share: records, state variables, and each other."""

from collections import defaultdict
from graphlib import CycleError, TopologicalSorter

from msgspec import UNSET

from pipec_compiler.resolve import DUPLICATE_NAME, name_fault
from pipec_compiler.topology.races import Access
from pipec_compiler.typecheck.calls import RECURSIVE_CALL
from pipec_compiler.typecheck.context import INVALID_DECLARATION
from pipec_compiler.validate.site import Names, Site
from pipec_grammar.parser.parse import ParseError, parse_type
from pipec_grammar.source import Source
from pipec_model.graph.nodes import CallNode, Graph, Port
from pipec_model.values import types
from pipec_model.values.types import FLOW, UNKNOWN, Channel, Field, Record, Type


class Declarations:
    """`state` holds each module's variables, and `touched` those that each pipeline checked so far touches."""

    def __init__(self, graph: Graph) -> None:
        self.pipelines = graph.pipelines
        self.records = {name: Record(name) for name in graph.types}
        self.state: defaultdict[str, Record] = defaultdict(lambda: Record("state"))
        self.touched: dict[str, Access] = {}
        self.never_succeeding: set[str] = set()
        self._resolved: dict[tuple[str, bool], Type] = {}

    def type(self, text: str, site: Site, *, channel: bool = False) -> Type:
        """The type that is written, or `UNKNOWN` after a report."""
        if (text, channel) in self._resolved:
            return self._resolved[text, channel]
        try:
            written = parse_type(Source("type", text))
        except ParseError as error:
            message = f"`{text[:80]}` is not a type: {error.diagnostic.message}"
            site.refuse(types.UNKNOWN_TYPE, message, "write it as in `Int`, `List<Text>` or `File?`")
            return UNKNOWN
        type = types.resolve_type(written, self.records, site.relocate, channel=channel)
        if not _is_faulty(type):
            self._resolved[text, channel] = type
        return type

    def inputs(self, ports: dict[str, Port], site: Site, *, channel: bool = False) -> dict[str, Type]:
        """The types of ports, whose defaults are checked too."""
        found = self.types_of(ports, site, channel=channel)
        for name, port in ports.items():
            check_default(name, port, found[name], site.at(name), {"flow": FLOW})
        return found

    def types_of(self, ports: dict[str, Port], site: Site, *, channel: bool = False) -> dict[str, Type]:
        return {name: self.type(port.type, site.at(name, "type"), channel=channel) for name, port in ports.items()}


def declare(graph: Graph, root: Site) -> Declarations:
    declarations = Declarations(graph)
    root.at("types").check_keys(graph.types, "a record", (*types.PLAIN_TYPES, *types.GENERIC_TYPES), read=False)
    sites = {name: root.at("types", name).named(f"type `{name}`") for name in graph.types}
    for name, ports in graph.types.items():
        sites[name].check_keys(ports, "a field")
        for field, type in declarations.types_of(ports, sites[name]).items():
            declarations.records[name].fields[field] = Field(type, ports[field].default)
    # A default may be of any record, so none is checked until all are complete.
    for name, ports in graph.types.items():
        for field, port in ports.items():
            check_default(field, port, declarations.records[name].fields[field].type, sites[name].at(field), None)
    for key, variable in graph.state.items():
        site = root.at("state", key).named(f"state `{key}`")
        module, _, name = key.rpartition(":")
        site.refuse_any(DUPLICATE_NAME, name_fault(name, "a state variable", (), read=True))
        type = declarations.type(variable.type, site.at("type"))
        variable.initial = site.at("initial").literal(variable.initial, type, "the initial value")
        declarations.state[module].fields[name] = Field(type)
    return declarations


def check_default(name: str, port: Port, type: Type, site: Site, names: Names | None) -> None:
    """`names` are what `default.$` may read. With None, the default must be a literal."""
    is_literal, is_computed = port.default is not UNSET, port.default_expression is not None
    if isinstance(type, Channel) and (is_literal or is_computed):
        site.refuse(INVALID_DECLARATION, f"the channel `{name}` cannot have a default", "remove it")
    elif is_computed and (is_literal or names is None):
        site.refuse(INVALID_DECLARATION, f"`{name}` cannot have `default.$` here", "write only `default`")
    elif is_literal:
        port.default = site.at("default").literal(port.default, type, f"the default of `{name}`")
    elif names is not None:
        port.default_expression = site.at("default.$").optional(port.default_expression, names, type)


def callees_first(graph: Graph, root: Site) -> list[str]:
    """The names of `pipelines`, each after those that it calls. Reports a chain of calls that reaches its own start."""
    calls = {
        name: {node.pipeline: number for number, node in enumerate(flow.nodes) if isinstance(node, CallNode)}
        for name, flow in graph.pipelines.items()
    }
    try:
        return [name for name in TopologicalSorter(calls).static_order() if name in calls]
    except CycleError as error:
        chain = error.args[1][::-1]
        number = calls[chain[0]][chain[1]]
        site = root.at("pipelines", chain[0], "nodes", number, "pipeline")
        site.named(f"node `{graph.pipelines[chain[0]].nodes[number].id}`").refuse(
            RECURSIVE_CALL,
            f"the pipeline `{chain[0]}` calls itself: {' -> '.join(chain)}",
            "to repeat work, use a `while`, `map` or `foreach` node",
        )
        return list(calls)


def _is_faulty(type: Type) -> bool:
    while isinstance(type, types.ListOf | types.MapOf | Channel | types.Nullable):
        type = type.inner if isinstance(type, types.Nullable) else type.element
    return type == UNKNOWN
