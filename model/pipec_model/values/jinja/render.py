"""Compile a template, with calls added to its tree for what the sandbox has no hook for."""

from collections.abc import Callable, Mapping
from typing import Any

from jinja2 import Template, TemplateSyntaxError, nodes
from jinja2.visitor import NodeTransformer

from pipec_model.values.jinja.environment import ENVIRONMENT, show
from pipec_model.values.jinja.parse import parse
from pipec_model.values.work import NEW_VALUE_STEPS, ExpressionError, meter, spend, spend_on_value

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
            raise ExpressionError(f"the template failed{_on_line(text, _offset(template, error))}: {error}") from None

    return render


def compile_tree(tree: nodes.Template, html: bool) -> Template:
    """This changes the tree."""
    environment = _ESCAPING if html else _PLAIN
    _AddHooks().visit(tree).set_environment(environment)
    return environment.from_string(tree)


def explain(error: Exception) -> tuple[str, int]:
    """The reason for one of `COMPILE_ERRORS`, and its offset in the text."""
    if isinstance(error, TemplateSyntaxError):
        reason = (error.message or "").replace("end of print statement", "}}")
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
        match node:
            case nodes.For():
                node.iter = _hook("passes", node.iter, _steps(node))
            case nodes.Macro() | nodes.CallBlock():
                node.body.insert(0, nodes.ExprStmt(_hook("passes", nodes.Const([None]), _steps(node))))
            case nodes.Concat():
                node.nodes = [_hook("show", each) for each in node.nodes]
            case nodes.Call(node=nodes.Getattr() as selection):
                node.node = _hook("method", selection.node, selection.attr)
            case nodes.List() | nodes.Dict() | nodes.Tuple(ctx="load"):
                return _hook("weigh", node)
        return node


def _hook(name: str, subject: nodes.Node, *constants: Any) -> nodes.Filter:
    arguments = [nodes.Const(each) for each in constants]
    return nodes.Filter(subject, f"pipec {name}", arguments, [], None, None, lineno=subject.lineno)


def _steps(node: nodes.Node) -> int:
    """The cost of one pass through a body, with the text that it prints."""
    sizes = (len(each.data) // 4 if isinstance(each, nodes.TemplateData) else 1 for each in node.find_all(nodes.Node))
    return NEW_VALUE_STEPS + sum(sizes)


def _passes(items: Any, steps: int) -> list[Any]:
    if items is None:
        raise ExpressionError("`for` needs a list, but got null")
    passes = list(items)
    spend(len(passes) * steps)
    return passes


def _weigh(value: Any) -> Any:
    spend_on_value(value)
    return value


_PLAIN, _ESCAPING = ENVIRONMENT.overlay(), ENVIRONMENT.overlay(autoescape=True)
# No template can write a filter's name with a space in it.
_PLAIN.filters = _ESCAPING.filters = {
    **ENVIRONMENT.filters,
    "pipec passes": _passes,
    "pipec show": show,
    "pipec method": ENVIRONMENT.method,
    "pipec weigh": _weigh,
}
