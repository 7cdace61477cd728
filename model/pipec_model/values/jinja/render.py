"""Compile a template, with calls added to its tree for what the sandbox has no hook for."""

import re
from collections.abc import Callable, Mapping
from typing import Any

from jinja2 import Template, TemplateSyntaxError, nodes
from jinja2.visitor import NodeTransformer

from pipec_model.values.jinja.costs import pay_for_comparison, size_of
from pipec_model.values.jinja.environment import ENVIRONMENT
from pipec_model.values.jinja.parse import parse
from pipec_model.values.jinja.printing import show
from pipec_model.values.work import ELEMENT_STEPS, NEW_VALUE_STEPS, ExpressionError, meter, spend, spend_on_copy, weight

# What Jinja and Python raise for a template that they cannot compile. Python's limits on nesting are the lower.
COMPILE_ERRORS = (TemplateSyntaxError, SyntaxError, RecursionError, MemoryError, ValueError)


def renderer(text: str, html: bool) -> Callable[[Mapping[str, Any]], str]:
    try:
        template = compile_tree(parse(text), html)
    except COMPILE_ERRORS as error:
        reason, offset = explain(error)
        raise ExpressionError(f"the template does not parse{_on_line(text, offset)}: {reason}") from None

    def render(variables: Mapping[str, Any]) -> str:
        meter.steps = 0
        try:
            return template.render(variables)
        except RecursionError:
            raise ExpressionError("the template calls itself too deeply") from None
        except Exception as error:  # Filters and methods are Python, and may raise anything.
            reason = "there is not enough memory" if isinstance(error, MemoryError) else error
            raise ExpressionError(f"the template failed{_on_line(text, _offset(template, error))}: {reason}") from None
        finally:
            meter.known.clear()

    return render


def compile_tree(tree: nodes.Template, html: bool) -> Template:
    """This changes the tree."""
    environment = _ESCAPING if html else _PLAIN
    _AddHooks().visit(tree).set_environment(environment)
    return environment.from_string(tree)


def explain(error: Exception) -> tuple[str, int]:
    """The reason for one of `COMPILE_ERRORS`, and its offset in the text."""
    if isinstance(error, TemplateSyntaxError):
        reason = re.sub(r" at \d+$", "", error.message or "").replace("end of print statement", "}}")
        return reason.replace("end of statement block", "%}"), error.lineno
    return (error.msg if isinstance(error, SyntaxError) else "it is too large or too deeply nested"), 0


def _offset(template: Template, error: Exception) -> int:
    """Jinja rewrites a traceback so that the template's frames carry its nodes' `lineno`."""
    offset, frame = 0, error.__traceback__
    while frame:
        if frame.tb_frame.f_code.co_filename == template.filename:
            offset = frame.tb_lineno
        frame = frame.tb_next
    return offset


def _on_line(text: str, offset: int) -> str:
    line = text.count("\n", 0, offset) + 1
    return f" on its line {line}" if "\n" in text else ""


class _AddHooks(NodeTransformer):
    def generic_visit(self, node: nodes.Node, *args: Any, **kwargs: Any) -> nodes.Node:
        node = super().generic_visit(node)
        if isinstance(node, nodes.Call | nodes.Filter | nodes.Test):
            node.dyn_args = node.dyn_args and _hook("passes", node.dyn_args, 2 * NEW_VALUE_STEPS)
            node.dyn_kwargs = node.dyn_kwargs and _hook("weigh", node.dyn_kwargs)
        match node:
            case nodes.For(recursive=False):
                node.iter = _hook("passes", node.iter, _steps(node))
            case nodes.For() | nodes.Macro() | nodes.CallBlock() | nodes.Block():
                # These are entered again by a call, so they pay from the inside.
                node.body.insert(0, nodes.ExprStmt(_hook("pay", nodes.Const(None), _steps(node))))
                if isinstance(node, nodes.For) and node.test:
                    node.test = _hook("pay", node.test, _steps(node.test))
            case nodes.Concat():
                node.nodes = [_hook("show", each) for each in node.nodes]
            case nodes.Call(node=nodes.Getattr() as selection):
                node.node = _hook("method", selection.node, selection.attr)
            case nodes.Operand() if not isinstance(node.expr, nodes.Const):
                node.expr = _hook("compare", node.expr, node.op)
            case nodes.Getitem(arg=nodes.Slice()):
                # Python would print a warning on compiling a slice of a bare number.
                node.node = _hook("pay", node.node, 1)
                return _hook("copy", node)
            case nodes.Tuple(ctx="load"):
                # As a key, it is read whole.
                return _hook("weigh", node)
        return node


def _hook(name: str, subject: nodes.Node, *constants: Any) -> nodes.Filter:
    arguments = [nodes.Const(each) for each in constants]
    return nodes.Filter(subject, f"pipec {name}", arguments, [], None, None, lineno=subject.lineno)


def _steps(node: nodes.Node) -> int:
    """The cost of one pass through a body, with the text that it prints."""
    text = sum(len(each.data) for each in node.find_all(nodes.TemplateData))
    return NEW_VALUE_STEPS + text // 4 + sum(ELEMENT_STEPS for _ in node.find_all(nodes.Node))


def _passes(items: Any, steps: int) -> Any:
    if items is None:
        raise ExpressionError("`for` needs a list, but got null")
    spend(size_of(items) * steps)
    return items


def _pay(value: Any, steps: int) -> Any:
    spend(steps)
    return value


def _copy(value: Any) -> Any:
    spend_on_copy(value)
    return value


_PLAIN, _ESCAPING = ENVIRONMENT.overlay(), ENVIRONMENT.overlay(autoescape=True)
# No template can write a filter's name with a space in it.
_PLAIN.filters = _ESCAPING.filters = {
    **ENVIRONMENT.filters,
    "pipec passes": _passes,
    "pipec show": show,
    "pipec method": ENVIRONMENT.method,
    "pipec compare": pay_for_comparison,
    "pipec pay": _pay,
    "pipec copy": _copy,
    "pipec weigh": lambda value: _pay(value, weight(value)),
}
