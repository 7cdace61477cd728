"""What the checks of one file share, and what the expressions of one node can see."""

import json
from collections import defaultdict
from collections.abc import Callable, Collection
from pathlib import Path
from typing import Any

from msgspec import UNSET
from msgspec.structs import replace

from pipec_compiler import ir
from pipec_compiler.check.names import unreadable
from pipec_compiler.check.paths import beside
from pipec_compiler.check.python_modules import PythonModules
from pipec_compiler.limits import Limits
from pipec_grammar import syntax
from pipec_grammar.diagnostic import Code, Diagnostic, listed
from pipec_grammar.expression import Expression, Name
from pipec_grammar.parser.parse import ParseError, decode
from pipec_grammar.source import Source, Span
from pipec_grammar.unparse import unparse
from pipec_model.graph.nodes import state_key
from pipec_model.values.cel.check import Checked, check_expression
from pipec_model.values.cel.evaluate import ExpressionError, compile_expression, parsed
from pipec_model.values.cel.paths import paths_read, with_paths_replaced, with_start
from pipec_model.values.codes import WRONG_TYPE
from pipec_model.values.conform import Mismatch
from pipec_model.values.types import FLOW, UNKNOWN, Record, Type, as_read, parts

INVALID_DECLARATION = Code("S0005", "declaration.invalid")


class Context:
    """`path` is the file as the user names it. `doubtful` holds the names whose declaration was refused.

    `folder` is where the file's Python code is found, and `states` gives the type of `state` in each of a graph's
    modules, as `constants` does their constants. For a graph, `checked` keeps what each expression and datum came to,
    by its `id`.
    """

    def __init__(self, path: Path, module: ir.Module, load: Callable[[Path], bytes], python: PythonModules) -> None:
        self.path = path
        self.module = module
        self.python = python
        self.types = module.types
        self.is_graph = False
        self.folder = module.file.parent
        self.states: defaultdict[str, Record] = defaultdict(lambda: Record("state"))
        self.constants: defaultdict[str, dict[str, ir.Constant]] = defaultdict(dict)
        self.checked: dict[int, Any] = {}
        self.doubtful: set[str] = set()
        self._load = load
        self._sources: dict[Path, Source] = {}
        self.limits = Limits(module.diagnostics)
        self.report = self.limits.report

    def invalid(self, span: Span, message: str, help: str) -> None:
        self.report(INVALID_DECLARATION.at(span, message, help=help))

    @property
    def state(self) -> Record:
        return self.states[""]

    def unknown(self, code: Code, name: Name, message: str, known: Collection[str]) -> None:
        help = f"use {listed(known, 'or')}" if known else "there are none here, so remove it"
        self.report(code.unknown(name.span, message, name.text, known, help=help))

    def tolerate(self, diagnostic: Diagnostic) -> None:
        """Report a mistake that release 0.1.0 let pass in a graph. Such a graph must still run, so there it warns."""
        self.report(replace(diagnostic, severity="warning") if self.is_graph else diagnostic)

    def advice(self, in_source: str, in_graph: str) -> str:
        return in_graph if self.is_graph else in_source

    def expression(
        self,
        written: Expression,
        names: dict[str, Type],
        expected: Type | None,
        reader: ir.WithPorts | None = None,
        present: frozenset[str] = frozenset(),
    ) -> Checked:
        """It also sees the constants. Those that it reads are noted on its `reader`, or with none, written into it."""
        if isinstance(written, ir.Data):
            return Checked(UNKNOWN, "", frozenset())
        checked, read = self._with_constants(written, names, expected, reader.module if reader else "", present)
        if reader:
            reader.constants.update(read)
        elif read and checked.type != UNKNOWN:
            checked = replace(checked, text=_inlined(checked.text, read))
        if self.is_graph:
            self.checked[id(written)] = checked.text
        return checked

    def _with_constants(
        self,
        written: Expression,
        names: dict[str, Type],
        expected: Type | None,
        module: str,
        present: frozenset[str] = frozenset(),
    ) -> tuple[Checked, dict[str, ir.Constant]]:
        constants, read = self.constants[module], {}
        if constants:
            others = [root for root, *_ in paths_read(written) if root not in names]
            read = {name: constants[name] for name in others if name in constants}
            # The rest matter only as suggestions for a name that is unknown.
            seen = read if all(name in read for name in others) else constants
            names = {name: each.type for name, each in seen.items()} | names
        checked = check_expression(written, names, expected, self.report, present)
        return replace(checked, type=UNKNOWN) if any(x.type == UNKNOWN for x in read.values()) else checked, read

    def conform(self, data: ir.Data, type: Type, code: Code = WRONG_TYPE) -> Any:
        """A graph's datum as a value of that type. A mistake gives None."""
        value = data.value
        if value is not UNSET and UNKNOWN not in parts(type):
            try:
                self.checked[id(data)] = self.limits.conform(value, type, data.span)
            except Mismatch as mismatch:
                help = f"write a value of type `{type}`"
                self.report(code.at(data.span, f"this is not a valid `{type}`: {mismatch}", help=help))
        return self.checked.get(id(data))

    def read(self, written: syntax.Text) -> Source | None:
        """The script or template at a path, or None after a report."""
        path = beside(self.path, written.value)
        if path not in self._sources:
            try:
                self._sources[path] = decode(str(path), self._load(path))
            except ParseError as error:
                self.report(error.diagnostic)
            except (OSError, ValueError) as error:
                self.report(unreadable(written, error))
            else:
                self.module.files.append(path)
        return self._sources.get(path)

    def default(self, written: Expression, type: Type, names: dict[str, Type]) -> tuple[Any, str | None]:
        """A value worked out now, or, if it reads any of `names`, its expression. A mistake gives None."""
        if isinstance(written, ir.Data):
            return self.conform(written, type), None
        if self.is_graph or any(root in names for root, *_ in paths_read(written)):
            errors = self.limits.errors
            checked = self.expression(written, names, type)
            if self.limits.errors > errors or UNKNOWN in parts(type):
                return None, None
            if not checked.reads.isdisjoint(names):
                return UNSET, checked.text
        return self.constant(written, names, type)[1], None

    def constant(
        self, written: Expression, names: dict[str, Type] | None = None, expected: Type | None = None
    ) -> tuple[Type, Any]:
        """The type and the value of an expression that reads only constants. A mistake gives `UNKNOWN` and None."""
        errors = self.limits.errors
        checked, read = self._with_constants(written, names or {}, expected, "")
        type = expected or checked.type
        if self.limits.errors > errors or checked.type == UNKNOWN or UNKNOWN in parts(type):
            return UNKNOWN, None
        try:
            value = compile_expression(checked.text)({name: each.value for name, each in read.items()})
            return type, self.limits.conform(value, type, written.span)
        except (ExpressionError, Mismatch) as error:
            self.tolerate(WRONG_TYPE.at(written.span, str(error), help=f"write a value of type `{type}`"))
            return UNKNOWN, None


class Scope:
    """The names that a node's expressions and templates see. It notes on the node the state that they read."""

    def __init__(self, node: ir.WithPorts, context: Context, names: dict[str, Type] | None = None) -> None:
        """`names` are seen in place of the node's parameters."""
        self.node = node
        self.context = context
        # Where the graph's constants are not at hand, as for a trigger, their values go into the text.
        self.inlines_constants = False
        # The text of the expressions that are known not to be null.
        self.present = frozenset[str]()
        if names is None:
            names = {name: port.type for name, port in node.parameters.items()}
        self.names: dict[str, Type] = {"state": context.states[node.module], "flow": FLOW}
        if node.frame:
            self.names["vars"] = node.frame.variables
        self.names |= {name: as_read(type) for name, type in names.items()}

    def check(self, expression: Expression, expected: Type | None = None) -> Checked:
        reader = None if self.inlines_constants else self.node
        checked = self.context.expression(expression, self.names, expected, reader, self.present)
        self.note(checked.reads)
        return checked

    def text(self, expression: Expression | None, expected: Type | None = None) -> str | None:
        return None if expression is None else self.check(expression, expected).text

    def check_template(self, text: str, locate: Callable[[int, int], Span]) -> None:
        from pipec_model.values.templates import check_template

        constants = self.context.constants[self.node.module]
        names = {name: each.type for name, each in constants.items()} | self.names
        reads = check_template(text, names, locate, self.context.report)
        self.node.constants.update(
            (name, constants[name]) for name in sorted(reads - self.names.keys()) if name in constants
        )
        self.note(reads)

    def note(self, reads: frozenset[str]) -> None:
        """In a graph, an input or an argument may hide `state` or `vars` by having its name."""
        node, variables, state = self.node, self.context.module.state, self.context.states[self.node.module]
        for root, _, name in (read.partition(".") for read in reads):
            if name and node.frame and self.names.get(root) is node.frame.variables:
                node.frame.reads.add(name)
            elif name and self.names.get(root) is state:
                if name == "*":
                    self.context.limits.use_variables(len(state.fields), node.span)
                keys = (state_key(node.module, each) for each in (state.fields if name == "*" else [name]))
                node.reads.update(variables[key] for key in keys if key in variables)


def _inlined(text: str, constants: dict[str, ir.Constant]) -> str:
    def change(path: tuple[str, ...], parts: list[Expression]) -> Expression:
        if path[0] not in constants:
            return parts[-1]
        # JSON is valid CEL.
        data = json.dumps(constants[path[0]].value, ensure_ascii=False)
        return with_start(parts, 1, Name(parts[0].span, f"({data})" if data[0] == "-" or data[0].isdigit() else data))

    return unparse(with_paths_replaced(parsed(text), change))
