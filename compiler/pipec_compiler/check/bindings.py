"""Arguments, `let` values, the headers of blocks and `return`: their types, and the edges that they come to.

An argument that is just a name or a port is a plain edge, like an arrow. Any other is an `Argument` of the wiring, with
an edge for each thing that it reads. A value's type depends on the loops that it leaves, so the names are resolved
first, then the loops' bodies are found, and then each `let` and `for` is typed before what reads it.
"""

from collections import defaultdict
from collections.abc import Iterator

from msgspec import Struct
from msgspec.structs import replace

from pipec_compiler import ir
from pipec_compiler.check.context import INVALID_DECLARATION, Context, Scope
from pipec_compiler.check.control import count_fault
from pipec_compiler.check.inputs import bound_inputs, output_texts
from pipec_compiler.check.narrowing import present_at
from pipec_compiler.check.ports import AMBIGUOUS_PORT
from pipec_compiler.check.reads import Place, Resolved, Resolver
from pipec_compiler.ir.members import state_keys
from pipec_compiler.ir.wiring import Argument, Edge, Port, Wiring
from pipec_compiler.topology.edge_types import CHANNEL_MISMATCH, TYPE_MISMATCH, fits_as_element, mismatch
from pipec_compiler.topology.loops import ESCAPING_EDGE
from pipec_compiler.topology.references import UNKNOWN_PORT
from pipec_compiler.topology.shape import Shape
from pipec_grammar.diagnostic import Diagnostic, Edit, Fix
from pipec_grammar.expression import Call, Expression, Name
from pipec_grammar.unparse import unparse
from pipec_model.graph.nodes import AFTER, CONCURRENCY, ERROR, ITEM, ITEMS, KEY, OK, OUTPUT, VALUE
from pipec_model.traversal import dependencies_first
from pipec_model.values import types
from pipec_model.values.cel.evaluate import parsed
from pipec_model.values.cel.paths import with_parts_replaced
from pipec_model.values.codes import WRONG_TYPE
from pipec_model.values.types import (
    BOOL,
    FLOW,
    INT,
    JSON,
    LOOP,
    TEXT,
    UNKNOWN,
    Channel,
    ListOf,
    MapOf,
    Nullable,
    Record,
    Type,
    fits,
    required,
)

# For each (node, input): the reads that a graph's edges name.
Aliases = dict[tuple[str, str], dict[str, ir.Read]]


class _Bound(Struct, eq=False):
    """A binding of a node. With no `input`, it gives several outputs at once, or none if it is in doubt."""

    node: str
    input: str | None
    binding: ir.Binding
    resolved: Resolved
    present: frozenset[str]


class Binder:
    """`edges` gives what each binding came to. The wiring holds its nodes already, and gets the rest of its types."""

    def __init__(self, pipeline: ir.Pipeline, wiring: Wiring, context: Context) -> None:
        self._pipeline, self._wiring, self._context = pipeline, wiring, context
        self.edges: defaultdict[ir.Binding, list[Edge]] = defaultdict(list)
        self._reader = ir.WithPorts(name=pipeline.name, span=pipeline.span, file=pipeline.file, doc="")
        self._reader.module, self._reader.constants = pipeline.module, pipeline.constants
        self._scope = Scope(self._reader, context)

    def bind(self, arrows: list[ir.Arrow], aliases: Aliases) -> None:
        bound = list(self._resolve(aliases))
        edges: list[Edge] = []
        # Only the body of a declared loop follows from the edges.
        if any(node.is_declared_loop for node in self._wiring.nodes.values()):
            edges += self._roughly(arrows)
            edges += (self._edge(read, each.node, each.input or "") for each in bound for read in each.binding.reads)
        self._shape = Shape(replace(self._wiring, edges=edges))
        inferring = {each.node: each for each in bound if each.input in (VALUE, ITEMS) and self._decides_type(each)}
        order = dependencies_first(inferring, lambda name: (read.node for read in inferring[name].binding.reads))
        for each in dict.fromkeys([*(inferring[name] for name in order), *bound]):
            if edge := self._plain_edge(each):
                self.edges[each.binding] = [edge]
            else:
                self._bind(each)
        for name, made in self._pipeline.nodes.items():
            if isinstance(made, ir.For):
                self._check_header(name, made)

    def _resolve(self, aliases: Aliases) -> Iterator[_Bound]:
        resolver = Resolver(self._pipeline, self._wiring, self._context)
        for statement, block, node, input, binding in bound_inputs(self._pipeline, self._wiring, self._context):
            variable = statement.variable.text if input == KEY and isinstance(statement, ir.For) else None
            given = aliases.pop((node, input or ""), {})
            place = Place(statement.span, block, variable, given)
            resolved = resolver.resolve(binding, place)
            for read in [given[path] for path in given if all(x.path != path for x in binding.reads)] if given else ():
                if not isinstance(binding.value, ir.Data):
                    message, help = (
                        f"the expression at `{node}.{input}` does not read `{read.path}`",
                        "correct the `as`",
                    )
                    self._context.report(UNKNOWN_PORT.at(read.span, message, help=f"{help}, or remove the edge"))
            yield _Bound(node, input, binding, resolved, present_at(place, self._pipeline))
        for (node, input), given in aliases.items():
            message = f"an edge with `as` feeds an expression, and `{node}.{input}` has none"
            help = "remove the `as`, or give the port a `value.$`"
            self._context.report(UNKNOWN_PORT.at(next(iter(given.values())).span, message, help=help))
            self._wiring.loose_targets.add((node, None))

    def _roughly(self, arrows: list[ir.Arrow]) -> Iterator[Edge]:
        """The ports that start and end a pass are always written, so bodies are found before the others are known."""
        for arrow in arrows:
            source, target = arrow.source, arrow.target
            if source.node.text in self._wiring.nodes and target.node.text in self._wiring.nodes:
                port, input = source.port.text if source.port else OK, target.port.text if target.port else AFTER
                yield Edge(source.node.text, port, target.node.text, input, arrow.span)

    def _decides_type(self, each: _Bound) -> bool:
        made = self._pipeline.nodes.get(each.node)
        return isinstance(made, ir.Let | ir.For) and not made.types

    def _edge(self, read: ir.Read, node: str, input: str) -> Edge:
        return Edge(read.node, read.port, node, input, read.span, read.span, "read", read.path, read.indexed)

    def _plain_edge(self, each: _Bound) -> Edge | None:
        """What `_bind` makes of the commonest argument, at a third of the cost: a task's output, in the same scope."""
        read, nodes, loop_of = each.resolved.whole, self._wiring.nodes, self._shape.loop_of
        if not (read and each.input and read.path == read.node) or read.is_record or each.present:
            return None
        source, is_beside = nodes[read.node], loop_of.get(read.node) == loop_of.get(each.node)
        if is_beside and source.kind == nodes[each.node].kind == "task" and not self._context.is_graph:
            return Edge(read.node, read.port, each.node, each.input, read.span, read.span, "argument", read.path)
        return None

    def _bind(self, each: _Bound) -> None:
        wiring, resolved, value = self._wiring, each.resolved, each.binding.value
        node, input, made = wiring.nodes[each.node], each.input or "", self._pipeline.nodes.get(each.node)
        is_inferred = isinstance(made, ir.Let | ir.For) and not made.types and input != CONCURRENCY
        wanted = None if is_inferred else BOOL if node.conditions else node.takes(input)
        is_evaluated = isinstance(made, ir.If) or (isinstance(made, ir.For) and input == KEY)
        whole = resolved.whole if each.input and not is_evaluated else None
        is_plain = bool(whole and not whole.is_record and not self._context.is_graph and not self._left(whole, each))
        read_types = {read.path: self._type_of(read, each, is_plain and not is_inferred) for read in each.binding.reads}
        if whole and whole.path in each.present and isinstance(declared := read_types[whole.path], Nullable):
            # A plain edge would keep the declared type.
            read_types[whole.path], is_plain = declared.inner, False
        if resolved.unknown or None in read_types.values():
            wiring.loose_targets.add((each.node, input))
            wiring.loose_sources.update((name, None) for name in resolved.unknown or [each.node])
        edges: dict[str, Edge] = {}
        for read in each.binding.reads:
            if read_types[read.path] and (read.path not in edges or read.indexed > edges[read.path].indexed):
                edges[read.path] = self._edge(read, each.node, input)
        if whole:
            type, texts = read_types[whole.path] or UNKNOWN, {input: whole.path}
            if wanted and edges and not is_plain:
                texts[input] = f"[{whole.path}]" if fits_as_element(type, wanted) else whole.path
                if found := mismatch(self._shape, edges[whole.path], type, wanted):
                    self._context.report(found)
        else:
            type, texts = self._check(each, read_types, wanted)
        if is_inferred:
            self._infer(each.node, input, type, each.binding)
        if is_plain:
            self.edges[each.binding] = [replace(edge, kind="argument") for edge in edges.values()]
            return
        needs = [sorted(need) for need in resolved.needs(resolved.tree) if need <= edges.keys()] if edges else []
        for name, text in texts.items():
            text = unparse(_converted_once(parsed(text))) if "double(double(" in text else text
            own = {path: replace(edge, input=name) for path, edge in edges.items()}
            self.edges[each.binding] += own.values()
            wiring.arguments[each.node][name] = Argument(text, value.span, [[own[x] for x in need] for need in needs])
            if not isinstance(value, ir.Data):
                self._context.checked[id(value)] = text

    def _check(
        self, each: _Bound, read_types: dict[str, Type | None], wanted: Type | None
    ) -> tuple[Type, dict[str, str]]:
        """An expression's type, and its checked text for each input that it gives."""
        context, scope, resolved, node = self._context, self._scope, each.resolved, self._wiring.nodes[each.node]
        module, made = self._pipeline.module, self._pipeline.nodes.get(each.node)
        scope.present = each.present
        scope.names = {"state": context.states[module], "flow": FLOW}
        scope.names |= dict.fromkeys(resolved.unknown, UNKNOWN)
        scope.names |= {path: type or UNKNOWN for path, type in read_types.items()}
        if isinstance(made, ir.For) and each.input == KEY:
            scope.names |= {made.variable.text: node.gives(ITEM) or UNKNOWN, "loop": LOOP}
        self._reader.reads = set()
        type: Type
        if each.input is None:
            type, texts = UNKNOWN, output_texts(resolved.tree, self._pipeline, each.node == OUTPUT, scope)
        elif isinstance(wanted, Channel):
            message = f"`{each.node}.{each.input}` takes a channel, and an expression gives none"
            context.report(CHANNEL_MISMATCH.at(resolved.tree.span, message, help="name a task that sends to a channel"))
            type, texts = UNKNOWN, {each.input: ""}
        else:
            start = len(context.module.diagnostics)
            checked = scope.check(resolved.tree, wanted)
            if isinstance(resolved.tree, Name) and resolved.others and not node.conditions:
                # A constant is just a name, so it is held to the same code as a parameter.
                found = context.module.diagnostics[start:]
                context.module.diagnostics[start:] = [
                    replace(x, code=TYPE_MISMATCH) if x.code is WRONG_TYPE else x for x in found
                ]
            type, texts = checked.type, {each.input: checked.text}
        if self._reader.reads:
            self._pipeline.reads |= self._reader.reads
            if each.node != OUTPUT:
                reads = node.reads | state_keys(self._reader.reads, context.module.file)
                self._wiring.nodes[each.node] = replace(node, reads=reads)
        return type, texts

    def _left(self, read: ir.Read, each: _Bound) -> tuple[str, ...]:
        """The loops that a value leaves on its way. One that goes into its own loop's header is a cycle instead."""
        left = self._shape.left(self._edge(read, each.node, each.input or ""))
        return () if each.node in left else left

    def _type_of(self, read: ir.Read, each: _Bound, may_be_channel: bool) -> Type | None:
        """None after a report."""
        node, left = self._wiring.nodes[read.node], self._left(read, each)
        type = node.gives(read.port)
        if read.is_record:
            type = types.shape({name: port.type or UNKNOWN for name, port in node.outputs.items()})
        if fault := self._fault(read, type, left, may_be_channel):
            self._context.report(fault)
            return None
        assert type
        if each.node in self._shape.around(self._shape.loop_of.get(read.node)):
            # That is a cycle, which is mistake enough.
            return UNKNOWN
        for _ in left:
            type = UNKNOWN if type == UNKNOWN else ListOf(type)
        return type

    def _fault(
        self, read: ir.Read, type: Type | None, left: tuple[str, ...], may_be_channel: bool
    ) -> Diagnostic | None:
        node, span, path = self._wiring.nodes[read.node], read.span, read.path
        if not left and not self._context.is_graph and (ambiguous := self._ambiguous(read)):
            return ambiguous
        if type is None:
            help = f"to only wait for it, write an arrow: `use {path} -> Other.after`"
            return TYPE_MISMATCH.at(span, f"`{path}` gives no value", help=help)
        if isinstance(type, Channel) and (left or not may_be_channel):
            message = f"`{path}` is a channel, which only a channel parameter{' in its own pass' * bool(left)} can read"
            help = f"pass it to a `foreach`, or collect it in a task that takes `{type}` and returns a list"
            return CHANNEL_MISMATCH.at(span, message, help=help)
        if left and read.port == ERROR:
            message = f"`{path}` is read outside the loop `{left[-1]}`, but a failure is handled in its own pass"
            help = f"write `let failed = {path}` in the body; outside, `failed` is the list of errors"
            return INVALID_DECLARATION.at(span, message, help=help)
        if left and node.starts_pass(read.port):
            help = f"write `let each = {path}` in the body; outside, `each` is a list"
            return ESCAPING_EDGE.at(span, f"`{path}` has a value only inside the loop `{read.node}`", help=help)
        return None

    def _ambiguous(self, read: ir.Read) -> Diagnostic | None:
        node = self._wiring.nodes[read.node]
        if read.path == read.node or node.kind not in ("task", "let") or len(node.outputs) != 1:
            return None
        (only,) = node.outputs.values()
        record = required(only.type or UNKNOWN)
        fields = dict(record.fields) if isinstance(record, Record | types.Shape) else {}
        if read.port not in fields or (read.port == only.name and read.field in fields):
            return None
        field = f"{read.node}.{only.name}.{read.port}"
        port = f"`{read.node}` for the whole value" if read.port == only.name else "an arrow for the port"
        return AMBIGUOUS_PORT.at(
            read.span,
            f"`{read.path}` could be a port of `{read.node}`, or a field of its output",
            help=f"write `{field}` for the field, or {port}",
            fix=Fix(f"Change to `{field}`", (Edit(read.span, field),)),
        )

    def _infer(self, name: str, input: str, type: Type, binding: ir.Binding) -> None:
        node, span = self._wiring.nodes[name], binding.value.span
        outputs = {VALUE: Port(VALUE, type, span)} if node.kind == "let" else {}
        if input == ITEMS:
            outputs = {ITEM: Port(ITEM, element_of(type), node.span)}
        inputs = node.inputs | {input: Port(input, type, span)}
        self._wiring.nodes[name] = replace(node, inputs=inputs, outputs=node.outputs | outputs)

    def _check_header(self, name: str, loop: ir.For) -> None:
        node, context = self._wiring.nodes[name], self._context
        bindings = {each.input.text: each for each in loop.bindings if each.input}
        for input, port in node.inputs.items():
            type, binding = port.type or UNKNOWN, bindings.get(input)
            is_name = binding and [read.span for read in binding.reads] == [binding.value.span]
            span = binding.value.span if binding else port.span
            if input == ITEMS and not (isinstance(type, ListOf) or type in (JSON, UNKNOWN)):
                help = "put it in a list, as in `[x]`, or count with `lists.range(n)`"
                if isinstance(type, MapOf):
                    help = "go over its keys, as in `for name in m.map(k, k)`, and read each value as `m[name]`"
                if isinstance(required(type), ListOf):
                    help = "it may be null: add `?? []`"
                code = TYPE_MISMATCH if is_name else WRONG_TYPE
                context.report(code.at(span, f"a `for` goes over a list, and this is `{type}`", help=help))
            elif input == KEY and not (types.accepts(TEXT, type) or fits(type, INT)):
                help = "name a field that tells the items apart, or use `string(…)`"
                context.report(WRONG_TYPE.at(span, f"a key is `Text` or `Int`, and this is `{type}`", help=help))
            elif input == CONCURRENCY and not fits(type, INT):
                context.report(WRONG_TYPE.at(span, f"`concurrency` is `Int`, not `{type}`", help="declare it as `Int`"))
            elif input == CONCURRENCY and binding and (fault := count_fault(input, binding.value)):
                context.invalid(span, *fault)


def _converted_once(tree: Expression) -> Expression:
    """Each check wraps a sum of Floats in `double`. A task's text must keep that, as stored keys hold it."""
    match tree:
        case Call(_, None, Name(_, "double"), (Call(_, None, Name(_, "double")) as inner,)):
            return _converted_once(inner)
    return with_parts_replaced(tree, _converted_once)


def element_of(items: Type) -> Type:
    return items.element if isinstance(items, ListOf) else JSON if items == JSON else UNKNOWN
