"""A `python` action: a body written in place, or a function in a module that is read and never imported."""

import keyword
from collections.abc import Iterable
from pathlib import Path

from pipec_compiler import ir
from pipec_compiler.check.context import Context, Scope
from pipec_compiler.check.contracts import BROKEN_CONTRACT, UNKNOWN_STAGE, Contract, check_arguments
from pipec_compiler.check.names import DUPLICATE_NAME
from pipec_compiler.check.paths import exists
from pipec_compiler.check.python_annotations import check_annotations
from pipec_compiler.check.python_modules import PythonModule, named_parameters, needs_positional, parsing_python
from pipec_grammar import syntax
from pipec_grammar.diagnostic import Code, listed
from pipec_grammar.source import Source, Span
from pipec_model.graph.nodes import Program
from pipec_model.graph.python_code import function_source
from pipec_model.graph.stages import PYTHON
from pipec_model.values.codes import INVALID_TEXT

MODULE_MISSING = Code("S0012", "python.module_missing", "warning")

_BODY_HELP = "write the statements of a function's body, with `return` for its result"


def check_python(written: syntax.Script, scope: Scope) -> ir.Run:
    text, context = written.text, scope.context
    if written.external:
        errors, contract = context.limits.errors, _contract(text, scope)
        arguments = check_arguments(written.arguments, scope, contract)
        if contract and scope.node.sound and context.limits.errors == errors:
            _check_annotations(text, arguments, scope)
        return ir.Run(PYTHON, arguments, Program(function=text.value))
    arguments = check_arguments(written.arguments, scope)
    keywords = [each for each in arguments if not _is_python_variable(each.name)]
    for argument in keywords:
        kind = "a keyword" if argument.name.isidentifier() else "no name"
        message = f"`{argument.name}` is {kind} in Python, so the body could not read it"
        help = context.advice(f"rename it, or pass it as `with {argument.name}_ = {argument.value}`", "rename it")
        context.report(DUPLICATE_NAME.at(argument.span, message, help=help))
    if not keywords and (error := _body_error(text.value, [argument.name for argument in arguments])):
        context.report(INVALID_TEXT.at(_place(error, text), f"this is not valid Python: {error.msg}", help=_BODY_HELP))
    return ir.Run(PYTHON, arguments, Program(text=text.value))


def function_module(reference: str, task: ir.WithPorts, context: Context) -> PythonModule | None:
    """The module that a `python from` names, if it is one that can be read here."""
    name = reference.partition(":")[0]
    is_name = all(part.isidentifier() for part in name.split("."))
    return context.python.find(name, _folder(task, context)) if is_name else None


def _folder(task: ir.WithPorts, context: Context) -> Path:
    return (context.folder / (task.module or "file")).parent


def _check_annotations(reference: syntax.Text, arguments: Iterable[ir.Argument], scope: Scope) -> None:
    task, context = scope.node, scope.context
    module = function_module(reference.value, task, context)
    function = module.names[reference.value.partition(":")[2]] if module else None
    if module and function and isinstance(task, ir.Task):
        for found in check_annotations(function, module, arguments, task, reference.span):
            context.report(found)


def _is_python_variable(name: str) -> bool:
    return name.isidentifier() and not keyword.iskeyword(name) and name != "__debug__"


def _body_error(body: str, parameters: Iterable[str]) -> SyntaxError | None:
    try:
        with parsing_python():
            compile(function_source(body, parameters), "<body>", "exec", dont_inherit=True)
    except SyntaxError as error:
        return error
    return None


def _place(error: SyntaxError, body: syntax.Text) -> Span:
    if not error.lineno:
        return body.span
    lines = Source("", body.value)
    start = min(lines.offset(error.lineno, max(error.offset or 1, 1)), max(len(body.value) - 1, 0))
    end = lines.offset(error.end_lineno or error.lineno, max(error.end_offset or 1, 1))
    return body.locate(start, min(max(end, start + 1), len(body.value)))


def _contract(reference: syntax.Text, scope: Scope) -> Contract | None:
    """What the function takes, where its module's text tells for certain."""
    context, (module_name, _, name) = scope.context, reference.value.partition(":")
    if not all(part.isidentifier() for part in (*module_name.split("."), *name.split("."))):
        help = 'write "module:function", as in "tools.sales:total" for `total` in tools/sales.py'
        context.invalid(reference.span, f"`{reference.value}` does not name a Python function", help)
        return None
    folder = _folder(scope.node, context)
    has_env = isinstance(scope.node, ir.Task) and any(isinstance(x, syntax.Env) for x in scope.node.written.statements)
    top = module_name.partition(".")[0]
    if has_env and not any(exists(folder / name) for name in (top, f"{top}.py")):
        # What is installed here says nothing of what its environment has.
        return None
    module = _module(module_name, reference, folder, context)
    if module is None:
        return None
    outermost = name.partition(".")[0]
    if outermost not in module.names and not module.open:
        start = len(module_name) + 1
        span = reference.locate(start, start + len(outermost))
        functions = sorted(each for each, function in module.names.items() if function)
        help = f"it has {listed(functions)}" if functions else f"define it in {module.path.name}"
        message = f"the module `{module_name}` has no function `{outermost}`"
        context.tolerate(UNKNOWN_STAGE.unknown(span, message, outermost, sorted(module.names), help=help))
    function = module.names.get(name)
    if function is None:
        return None
    if needs_positional(function):
        message = f"`{name}` has positional-only parameters, and a task passes its arguments by name"
        help = "remove the `/` from its parameters, or call it from a `python` body"
        context.tolerate(BROKEN_CONTRACT.at(reference.span, message, help=help))
        return None
    accepts, is_open = named_parameters(function), bool(function.args.kwarg)
    return Contract(f"the function `{name}`", reference.span, accepts, is_open, tolerant=True)


def _module(name: str, reference: syntax.Text, folder: Path, context: Context) -> PythonModule | None:
    span = reference.locate(0, len(name))
    module = context.python.find(name, folder)
    if module is None:
        message = f"the Python module `{name}` is neither beside this file nor installed"
        help = f"add {name.replace('.', '/')}.py here, or install its package where the pipeline will run"
        if name.endswith(".py"):
            help = f"name the module without `.py`: `{name.removesuffix('.py')}`"
        context.report(MODULE_MISSING.at(span, message, help=help))
        return None
    if module.path.suffix == ".py" and module.path not in context.module.files:
        context.module.files.append(module.path)
    if module.error:
        line = f"line {module.error.lineno} of " if module.error.lineno else ""
        message = f"the module `{name}` is not valid Python: {module.error.msg}"
        context.tolerate(INVALID_TEXT.at(span, message, help=f"correct {line}{module.path.name}"))
    return module
