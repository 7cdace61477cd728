"""Check a template's names, fields, filters and tests. Where a type cannot be followed, it is `Json`."""

import re
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress

from jinja2 import nodes

from pipec_grammar.diagnostic import Diagnostic, Report
from pipec_grammar.literals import CURLY_QUOTES, STRAIGHT_QUOTES_HELP
from pipec_grammar.source import Source, Span
from pipec_model.values.cel.matching import field_type
from pipec_model.values.cel.messages import unknown_field, unknown_name
from pipec_model.values.codes import INVALID_TEXT, UNKNOWN_NAME
from pipec_model.values.jinja.environment import ENVIRONMENT
from pipec_model.values.jinja.parse import parse
from pipec_model.values.jinja.render import COMPILE_ERRORS, compile_tree, explain
from pipec_model.values.reads import FieldPath
from pipec_model.values.types import JSON, TEXT, UNKNOWN, Field, ListOf, MapOf, Record, Type, as_read, required

# The variables that the template itself binds. None stands for one that is bound only on some ways here.
_Scope = dict[str, Type | None]

_LOOP_FIELDS = "index index0 revindex revindex0 first last length depth depth0 previtem nextitem cycle changed"
_LOOP = Record("loop", dict.fromkeys(_LOOP_FIELDS.split(), Field(JSON)))
_SAME_LIST = {"sort", "reverse", "list", "unique", "select", "reject", "selectattr", "rejectattr"}
_ONE_ELEMENT = {"first", "last", "min", "max"}
_FIELD_FIRST = {"selectattr", "rejectattr", "groupby"}
# The argument, by position, that names a test or another filter.
_NAMES_ANOTHER = {"map": 0, "select": 0, "reject": 0, "selectattr": 1, "rejectattr": 1}


def check(text: str, names: Mapping[str, Type], locate: Callable[[int, int], Span], report: Report) -> list[FieldPath]:
    found: list[Diagnostic] = []
    checker = _Checker(text, names, locate, found.append)
    try:
        tree = parse(text)
        checker.walk_template(tree)
        if not found and _may_not_compile(text, tree):
            compile_tree(tree, html=False)
    except COMPILE_ERRORS as error:
        reason, start = explain(error)
        token = re.compile(r"\w+|%}|}}|.?").match(text, start)
        span = locate(*(token.span() if token else (0, 0)))
        help = "templates are Jinja2; to print `{{` or `{%` itself, put it between `{% raw %}` and `{% endraw %}`"
        if text.startswith(CURLY_QUOTES, start):
            help = STRAIGHT_QUOTES_HELP
        found.append(INVALID_TEXT.at(span, f"the template does not parse: {reason}", help=help))
    for diagnostic in found:
        report(diagnostic)
    return [path for path in checker.paths if path[0] in names]


def paths_read(text: str) -> list[FieldPath]:
    """What a template that compiles may read."""
    checker = _Checker(text, None, Source("template", text).span, lambda _: None)
    checker.walk_template(parse(text))
    return checker.paths


def names_used(
    text: str, names: Mapping[str, Type], locate: Callable[[int, int], Span]
) -> list[tuple[Type | None, str, Span, bool]]:
    """Each use of a field or of one of `names`: the field's owner, the name, its place, and if it is read whole."""
    checker = _Checker(text, names, locate, lambda _: None)
    with suppress(*COMPILE_ERRORS):
        checker.walk_template(parse(text))
    return [(owner, name, checker.span(name, offset), whole) for owner, name, offset, whole in checker.uses]


def _may_not_compile(text: str, tree: nodes.Template) -> bool:
    """Only the code generator refuses some statements, keywords and depths, and it is too slow to run every time."""
    found = list(tree.find_all(nodes.Node))
    return "{%" in text or len(found) > 40 or any(isinstance(each, nodes.Keyword | nodes.Slice) for each in found)


class _Checker:
    """With no `names`, every free name is taken to exist."""

    def __init__(
        self, text: str, names: Mapping[str, Type] | None, locate: Callable[[int, int], Span], report: Report
    ) -> None:
        self.text = text
        self.names = names
        self.locate = locate
        self.report = report
        self.paths: list[FieldPath] = []
        self.uses: list[tuple[Type | None, str, int, bool]] = []
        self.bound_anywhere: _Scope = {}

    def walk_template(self, tree: nodes.Template) -> None:
        stored = [node.name for node in tree.find_all(nodes.Name) if node.ctx == "store"]
        self.bound_anywhere = dict.fromkeys([*stored, *(macro.name for macro in tree.find_all(nodes.Macro))])
        self._walk_all(tree.body, {})

    def _walk_all(self, children: Iterable[nodes.Node | None], scope: _Scope) -> None:
        for child in children:
            if isinstance(child, nodes.Expr):
                self._infer(child, scope)
            elif child is not None:
                self._walk(child, scope)

    def _walk(self, node: nodes.Node, scope: _Scope) -> None:
        match node:
            case nodes.For():
                inner: _Scope = {**scope, "loop": _LOOP}
                _bind(node.target, _item(self._infer(node.iter, scope)), inner)  # type: ignore[arg-type]
                self._walk_all([node.test, *node.body], inner)
                self._walk_all(node.else_, dict(scope))
            case nodes.If():
                self._walk_all([node.test], scope)
                before = dict(scope)
                for branch in (node.body, node.elif_, node.else_):
                    self._walk_all(branch, inner := dict(before))
                    for name in inner.keys() - {name for name in before if before[name] == inner[name]}:
                        scope[name] = JSON if before.get(name) else None
            case nodes.Assign():
                _bind(node.target, self._infer(node.node, scope), scope)  # type: ignore[arg-type]
            case nodes.AssignBlock():
                self._walk_all([node.filter, *node.body], dict(scope))
                _bind(node.target, JSON, scope)
            case nodes.With():
                inner = dict(scope)
                for target, value in zip(node.targets, node.values, strict=True):
                    _bind(target, self._infer(value, scope), inner)
                self._walk_all(node.body, inner)
            case nodes.Macro() | nodes.CallBlock():
                if isinstance(node, nodes.Macro):
                    scope[node.name] = JSON
                # The body runs when it is called, by when more may have been set.
                own = dict.fromkeys(["caller", "varargs", "kwargs", *(each.name for each in node.args)], JSON)
                self._walk_all(node.iter_child_nodes(exclude=("args",)), {**self.bound_anywhere, **scope, **own})
            case _:
                self._walk_all(node.iter_child_nodes(), scope)

    def _infer(self, node: nodes.Expr, scope: _Scope, fields: FieldPath = ()) -> Type:
        """`fields` are those selected from the node."""
        match node:
            case nodes.Name():
                return self._name(node, scope, fields)
            case nodes.Getattr(attr=name) | nodes.Getitem(arg=nodes.Const(value=str(name))):
                return self._field(self._infer(node.node, scope, (name, *fields)), name, node.lineno)
            case nodes.Getitem():
                owner = required(self._infer(node.node, scope))
                self._infer(node.arg, scope)
                if isinstance(node.arg, nodes.Slice):
                    return owner
                return owner.element if isinstance(owner, ListOf | MapOf) else JSON
            case nodes.Call(node=nodes.Getattr() as method):
                owner = required(self._infer(method.node, scope))
                self._walk_all(node.iter_child_nodes(exclude=("node",)), scope)
                return _result_of(method.attr, owner)
            case nodes.Filter() | nodes.Test():
                subject = required(self._infer(node.node, scope)) if node.node else TEXT
                self._walk_all(node.iter_child_nodes(exclude=("node",)), scope)
                self._known(node.name, node.lineno, is_filter=isinstance(node, nodes.Filter))
                return self._filtered(node, subject) if isinstance(node, nodes.Filter) else JSON
        self._walk_all(node.iter_child_nodes(), scope)
        return JSON

    def _name(self, node: nodes.Name, scope: _Scope, fields: FieldPath) -> Type:
        name = node.name
        if bound := scope.get(name):
            return bound
        self.paths.append((name, *fields))
        if self.names and name in self.names:
            self.uses.append((None, name, node.lineno, not fields))
        if self.names is None or name in scope:
            return JSON
        if name == "self" and name in self.names:
            message, help = "in a template, `self` is the template itself", "give this value another name"
            self.report(INVALID_TEXT.at(self.span(name, node.lineno), message, help=help))
            return UNKNOWN
        if name in self.names:
            return as_read(self.names[name])
        if name not in ENVIRONMENT.globals:
            self.report(unknown_name(self.span(name, node.lineno), name, {**self.names, **scope}))
        return UNKNOWN

    def _field(self, owner: Type, name: str, offset: int) -> Type:
        if found := field_type(owner, name):
            self.uses.append((owner, name, offset, False))
            return found
        self.report(unknown_field(self.span(name, offset), name, required(owner)))
        return UNKNOWN

    def _filtered(self, node: nodes.Filter, subject: Type) -> Type:
        position = _NAMES_ANOTHER.get(node.name, len(node.args))
        for other in node.args[position : position + 1]:
            if isinstance(other, nodes.Const) and isinstance(other.value, str):
                self._known(other.value, other.lineno, is_filter=node.name == "map")
        if not isinstance(subject, ListOf):
            return _result_of(node.name, subject) if node.name in ("items", "dictsort") else JSON
        named = [keyword.value for keyword in node.kwargs if keyword.key == "attribute"]
        selected: Type = JSON
        for field in node.args[:1] if node.name in _FIELD_FIRST else named:
            if isinstance(field, nodes.Const) and str(field.value).isidentifier():
                selected = self._field(subject.element, field.value, field.lineno)
        if node.name == "map":
            return ListOf(selected)
        return subject if node.name in _SAME_LIST else subject.element if node.name in _ONE_ELEMENT else JSON

    def _known(self, name: str, offset: int, *, is_filter: bool) -> None:
        kind, known = ("filter", ENVIRONMENT.filters) if is_filter else ("test", ENVIRONMENT.tests)
        if name not in known:
            message, help = f"there is no {kind} `{name}`", f"templates have Jinja2's built-in {kind}s"
            self.report(UNKNOWN_NAME.unknown(self.span(name, offset), message, name, known, help=help))

    def span(self, name: str, offset: int) -> Span:
        """A node starts at or just before its name."""
        found = re.compile(rf"(?<!\w){re.escape(name)}(?!\w)").search(self.text, offset)
        return self.locate(*(found.span() if found else (offset, offset + 1)))


class _Pair(Record):
    """An entry of a map. It has no fields, but it can be unpacked."""

    def __init__(self, value: Type) -> None:
        super().__init__("a key and its value")
        self.value = value


def _result_of(method: str, owner: Type) -> Type:
    if isinstance(owner, MapOf) and method in ("items", "dictsort", "values"):
        return ListOf(owner.element if method == "values" else _Pair(owner.element))
    return JSON


def _item(source: Type) -> Type:
    source = required(source)
    return source.element if isinstance(source, ListOf) else TEXT if isinstance(source, MapOf) else JSON


def _bind(target: nodes.Node, type: Type, scope: _Scope) -> None:
    if isinstance(target, nodes.Name):
        scope[target.name] = type
    elif isinstance(target, nodes.Tuple):
        for position, each in enumerate(target.items):
            _bind(each, type.value if isinstance(type, _Pair) and position == 1 else JSON, scope)
