"""Places in a graph's JSON, and the types, expressions and data that are written there."""

from bisect import bisect_right
from collections.abc import Collection, Iterable, Sequence
from datetime import timedelta
from typing import Any, TypeVar

from msgspec import UNSET, Struct
from msgspec.structs import replace

from pipec_compiler import ir
from pipec_compiler.check.context import Context
from pipec_grammar import syntax
from pipec_grammar.diagnostic import Code, Diagnostic, Label, listed
from pipec_grammar.expression import Expression, Literal, Name
from pipec_grammar.parser.parse import ParseError, parse_expression, parse_type
from pipec_grammar.source import Source, Span
from pipec_model.graph.json_spans import Path, Places
from pipec_model.graph.nodes import Graph
from pipec_model.values.types import UNKNOWN_TYPE

_Key = TypeVar("_Key", str, int)

# A graph's diagnostics come in this order, and then the rest.
_ORDER = ["S0001", "S0006", "S0002 S0005 S0007 S0011", "P0001 P0003 S0003 S0004 S0010"]
_ORDER += ["T0002", "T0001", "T0005", "T0010", "T0012", "T0014"]
_RANK = {code: rank for rank, codes in enumerate(_ORDER) for code in codes.split()}


class Origins:
    """What all places of one graph share. `slots` says where each expression or datum was read from."""

    def __init__(self, graph: Graph, context: Context, outline: bool) -> None:
        self.graph, self.context, self.outline = graph, context, outline
        self.places = Places(context.module.tree.source)
        self.types: dict[str, syntax.TypeName] = {}
        self._ports_left: dict[Path, dict[str, set[str]]] = {}
        self.slots: list[tuple[Any, str, Expression]] = []

    def ports_left(self, flow: Path) -> dict[str, set[str]]:
        """The ports that edges leave each node by, in the pipeline at that path."""
        if flow not in self._ports_left:
            self._ports_left[flow] = {}
            for edge in (self.graph.pipelines[str(flow[1])] if flow else self.graph).edges:
                self._ports_left[flow].setdefault(edge.source, set()).add(edge.port)
        return self._ports_left[flow]

    def write_back(self) -> None:
        """The runtime knows no types, so it needs each as it was checked: with `1.0` for a `1` that is a Float."""
        for holder, key, written in self.slots:
            if (checked := self.context.checked.get(id(written), UNSET)) is not UNSET:
                holder.__setitem__(key, checked) if isinstance(holder, dict) else setattr(holder, key, checked)

    def placed(self, diagnostics: Iterable[Diagnostic]) -> list[Diagnostic]:
        """Each once, at its place in the JSON, and naming its node. A fix is written for `.pipe` text, so it goes."""
        found = {}
        for each in diagnostics:
            span, related = _in_json(each.span), tuple(Label(_in_json(x.span), x.message) for x in each.related)
            placed = replace(each, span=span, related=related, message=self._holder(span) + each.message, fix=None)
            found[_RANK.get(each.code.id, len(_RANK)), span.start, each.code.id, each.message] = placed
        return [found[key] for key in sorted(found, key=lambda key: key[:2])]

    def _holder(self, span: Span) -> str:
        graph = self.graph
        for field, entries in (("types", graph.types), ("state", graph.state)):
            if (name := self._entry((field,), list(entries), span)) is not None:
                return f"{field.removesuffix('s')} `{name}`: "
        callee = self._entry(("pipelines",), list(graph.pipelines), span)
        flow, path = (graph, ()) if callee is None else (graph.pipelines[callee], ("pipelines", callee))
        number = self._entry((*path, "nodes"), range(len(flow.nodes)), span)
        holders = [] if number is None else [f"node `{flow.nodes[number].id}`"]
        holders += [] if callee is None else [f"pipeline `{callee}`"]
        return f"{' in '.join(holders)}: " if holders else ""

    def _entry(self, path: Path, keys: Sequence[_Key], span: Span) -> _Key | None:
        """The entry of the object or array at `path` that holds a span."""
        position = bisect_right(keys, span.start, key=lambda key: self.places.value((*path, key)).start)
        return keys[position - 1] if position and span.start < self.places.value(path).end else None


class Origin(Struct, frozen=True):
    """One place. Finding it in the text waits until a diagnostic shows it."""

    all: Origins
    path: Path

    def at(self, *steps: str | int) -> "Origin":
        return Origin(self.all, self.path + steps)

    @property
    def span(self) -> Span:
        return self.all.places.value(self.path)

    def name(self, text: str) -> Name:
        return Name(self.span, text)

    def text(self, value: str) -> syntax.Text:
        return syntax.Text(self.span, value)

    def type(self, text: str) -> syntax.TypeName:
        """One that does not parse becomes the type with no name, which fits everything."""
        span = self.span
        try:
            if text not in self.all.types:
                self.all.types[text] = parse_type(Source("type", text))
        except ParseError as error:
            message = f"`{text[:80]}` is not a type: {error.diagnostic.message}"
            self.refuse(UNKNOWN_TYPE, message, "write it as in `Int`, `List<Text>` or `File?`")
            return syntax.TypeName(span, Name(span, ""), None, False)
        return _moved(self.all.types[text], _String(text, span))

    def expression(self, holder: Any, key: str, field: str | None = None, *, wired: bool = False) -> Any:
        """The expression in a dict's entry or a struct's attribute here, or None. `field` is the attribute in JSON.

        An outline needs only those that are `wired`: the ones that read edges.
        """
        text, span = _read(holder, key), self.at(field or key).span
        if text is None or (self.all.outline and not wired):
            return None if text is None else ir.Data(span, UNSET)
        try:
            tree = parse_expression(_String(text, span))
        except ParseError as error:
            self.all.context.report(error.diagnostic)
            return ir.Data(span, UNSET)
        self.all.slots.append((holder, key, tree))
        return tree

    def data(self, holder: Any, key: str) -> ir.Data:
        data = ir.Data(self.at(key).span, UNSET if self.all.outline else _read(holder, key))
        self.all.slots.append((holder, key, data))
        return data

    def duration(self, seconds: float) -> syntax.Duration:
        return syntax.Duration(self.span, Literal(self.span, timedelta(seconds=seconds)))

    def refuse(self, code: Code, message: str, help: str) -> None:
        self.all.context.report(code.at(self.span, message, help=help))

    def unknown(self, code: Code, message: str, name: str, known: Collection[str]) -> None:
        help = f"use {listed(known, 'or')}" if known else "there are none here, so remove it"
        self.all.context.report(code.unknown(self.span, message, name, known, help=help))


class _String(Source):
    """The text of one JSON string. What is wrong inside it is shown at the whole string."""

    def __init__(self, text: str, origin: Span) -> None:
        super().__init__("string", text)
        self.origin = origin


def _in_json(span: Span) -> Span:
    return span.source.origin if isinstance(span.source, _String) else span


def _read(holder: Any, key: str) -> Any:
    return holder[key] if isinstance(holder, dict) else getattr(holder, key)


def _moved(type: syntax.TypeName, source: Source) -> syntax.TypeName:
    span, argument = source.span(type.span.start, type.span.end), type.argument and _moved(type.argument, source)
    fields = tuple((key, _moved(each, source)) for key, each in type.fields)
    return syntax.TypeName(span, Name(span, type.name.text), argument, type.optional, fields)
