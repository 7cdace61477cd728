"""A `python` action: a body written in place, or a function in a module that is read and never imported."""

import keyword
from collections.abc import Iterable

from pipec_compiler import ir
from pipec_compiler.python_modules import PythonModule, named_parameters, needs_positional, parsing_python
from pipec_compiler.resolve import DUPLICATE_NAME, Fault
from pipec_compiler.typecheck.context import Context, Scope
from pipec_compiler.typecheck.contracts import BROKEN_CONTRACT, UNKNOWN_STAGE, Contract, check_arguments
from pipec_grammar import syntax
from pipec_grammar.diagnostic import Code, listed
from pipec_grammar.source import Source, Span
from pipec_model.graph.nodes import Program
from pipec_model.graph.python_code import function_source
from pipec_model.graph.stages import PYTHON
from pipec_model.values.codes import INVALID_TEXT

MODULE_MISSING = Code("S0012", "python.module_missing", "warning")

BODY_HELP = "write the statements of a function's body, with `return` for its result"


def check_python(written: syntax.Script, scope: Scope) -> ir.Run:
    text, context = written.text, scope.context
    if written.external:
        arguments = check_arguments(written.arguments, scope, _contract(text, context))
        return ir.Run(PYTHON, arguments, Program(function=text.value))
    arguments = check_arguments(written.arguments, scope)
    keywords = [each for each in arguments if not is_python_variable(each.name)]
    for argument in keywords:
        message = f"`{argument.name}` is a keyword in Python, so the body could not read it"
        help = f"rename it, or pass it as `with {argument.name}_ = {argument.value}`"
        context.report(DUPLICATE_NAME.at(argument.span, message, help=help))
    if not keywords and (error := body_error(text.value, [argument.name for argument in arguments])):
        context.report(INVALID_TEXT.at(_place(error, text), f"this is not valid Python: {error.msg}", help=BODY_HELP))
    return ir.Run(PYTHON, arguments, Program(text=text.value))


def is_python_variable(name: str) -> bool:
    return name.isidentifier() and not keyword.iskeyword(name) and name != "__debug__"


def body_error(body: str, parameters: Iterable[str]) -> SyntaxError | None:
    try:
        with parsing_python():
            compile(function_source(body, parameters), "<body>", "exec", dont_inherit=True)
    except SyntaxError as error:
        return error
    return None


def reference_fault(reference: str) -> Fault | None:
    module, _, name = reference.partition(":")
    if all(part.isidentifier() for part in (*module.split("."), *name.split("."))):
        return None
    help = 'write "module:function", as in "tools.sales:total" for `total` in tools/sales.py'
    return f"`{reference}` does not name a Python function", help


def _place(error: SyntaxError, body: syntax.Text) -> Span:
    if not error.lineno:
        return body.span
    lines = Source("", body.value)
    start = min(lines.offset(error.lineno, max(error.offset or 1, 1)), max(len(body.value) - 1, 0))
    end = lines.offset(error.end_lineno or error.lineno, max(error.end_offset or 1, 1))
    return body.locate(start, min(max(end, start + 1), len(body.value)))


def _contract(reference: syntax.Text, context: Context) -> Contract | None:
    """What the function takes, where its module's text tells for certain."""
    if fault := reference_fault(reference.value):
        context.invalid(reference.span, *fault)
        return None
    module_name, _, name = reference.value.partition(":")
    module = _module(module_name, reference, context)
    if module is None:
        return None
    outermost = name.partition(".")[0]
    if outermost not in module.names and not module.open:
        start = len(module_name) + 1
        span = reference.locate(start, start + len(outermost))
        functions = sorted(each for each, function in module.names.items() if function)
        help = f"it has {listed(functions)}" if functions else f"define it in {module.path.name}"
        message = f"the module `{module_name}` has no function `{outermost}`"
        context.report(UNKNOWN_STAGE.unknown(span, message, outermost, sorted(module.names), help=help))
    function = module.names.get(name)
    if function is None:
        return None
    if needs_positional(function):
        message = f"`{name}` has positional-only parameters, and a task passes its arguments by name"
        help = "remove the `/` from its parameters, or call it from a `python` body"
        context.report(BROKEN_CONTRACT.at(reference.span, message, help=help))
        return None
    return Contract(f"the function `{name}`", reference.span, named_parameters(function), bool(function.args.kwarg))


def _module(name: str, reference: syntax.Text, context: Context) -> PythonModule | None:
    span = reference.locate(0, len(name))
    module = context.python.find(name, context.module.file.parent)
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
        context.report(INVALID_TEXT.at(span, message, help=f"correct {line}{module.path.name}"))
    return module
