"""What the checks of one file share, and what the expressions of one node can see."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from msgspec import UNSET

from pipec_compiler import ir
from pipec_compiler.limits import Limits
from pipec_compiler.paths import beside
from pipec_compiler.python_modules import PythonModules
from pipec_compiler.resolve import unreadable
from pipec_grammar import syntax
from pipec_grammar.diagnostic import Code
from pipec_grammar.expression import Expression
from pipec_grammar.parser.parse import ParseError, decode
from pipec_grammar.source import Source, Span
from pipec_model.values.cel.check import Checked, check_expression
from pipec_model.values.cel.evaluate import ExpressionError, compile_expression
from pipec_model.values.codes import WRONG_TYPE
from pipec_model.values.conform import Mismatch
from pipec_model.values.types import FLOW, UNKNOWN, Record, Type, as_read, parts

INVALID_DECLARATION = Code("S0005", "declaration.invalid")


class Context:
    """`path` is the file as the user names it. `doubtful` holds the names whose declaration was refused."""

    def __init__(self, path: Path, module: ir.Module, load: Callable[[Path], bytes], python: PythonModules) -> None:
        self.path = path
        self.module = module
        self.python = python
        self.types: dict[str, Type] = {}
        self.state = Record("state")
        self.doubtful: set[str] = set()
        self._load = load
        self._sources: dict[Path, Source] = {}
        self.limits = Limits(module.diagnostics)
        self.report = self.limits.report

    def invalid(self, span: Span, message: str, help: str) -> None:
        self.report(INVALID_DECLARATION.at(span, message, help=help))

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
        before = len(self.module.diagnostics)
        checked = check_expression(written, names, type, self.report)
        if len(self.module.diagnostics) > before or UNKNOWN in parts(type):
            return None, None
        if checked.reads:
            return UNSET, checked.text
        try:
            return self.limits.conform(compile_expression(checked.text)({}), type, written.span), None
        except (ExpressionError, Mismatch) as error:
            self.report(WRONG_TYPE.at(written.span, str(error), help=f"write a value of type `{type}`"))
            return None, None


class Scope:
    """The names that a node's expressions and templates see. It notes on the node the state that they read."""

    def __init__(self, node: ir.Ported, context: Context, names: dict[str, Type] | None = None) -> None:
        """`names` are seen in place of the node's parameters."""
        self.node = node
        self.context = context
        if names is None:
            names = {name: port.type for name, port in node.parameters.items()}
        self.names = {"state": context.state, "flow": FLOW} | {name: as_read(type) for name, type in names.items()}

    def check(self, expression: Expression, expected: Type | None = None) -> Checked:
        checked = check_expression(expression, self.names, expected, self.context.report)
        self._note(checked.reads)
        return checked

    def text(self, expression: Expression | None, expected: Type | None = None) -> str | None:
        return None if expression is None else self.check(expression, expected).text

    def check_template(self, text: str, locate: Callable[[int, int], Span]) -> None:
        from pipec_model.values.templates import check_template

        self._note(check_template(text, self.names, locate, self.context.report))

    def _note(self, reads: frozenset[str]) -> None:
        state = self.context.module.state
        for read in reads:
            root, _, name = read.partition(".")
            if root == "state" and name == "*":
                self.context.limits.use_variables(len(state), self.node.span)
                self.node.reads.update(state.values())
            elif root == "state" and name in state:
                self.node.reads.add(state[name])
