"""Each of a task's actions: what it is given, and what it gives."""

from msgspec.structs import replace

from pipec_compiler import ir
from pipec_compiler.check.context import Scope
from pipec_compiler.check.contracts import BROKEN_CONTRACT, Contract, callee_contract, check_arguments, named_stage
from pipec_compiler.check.durations import check_duration
from pipec_compiler.check.headers import channel_among
from pipec_compiler.check.known_values import known_value
from pipec_compiler.check.names import kind_of
from pipec_compiler.check.python import check_python
from pipec_compiler.check.results import Result, as_record, outputs_type
from pipec_compiler.check.shell import check_shell
from pipec_grammar import syntax
from pipec_grammar.diagnostic import Label
from pipec_model.graph import stages
from pipec_model.graph.nodes import VALUE, Program
from pipec_model.values.codes import UNKNOWN_NAME, WRONG_TYPE
from pipec_model.values.types import BOOL, JSON, TEXT, UNKNOWN, ListOf


def check_action(
    written: syntax.Statement, choices: syntax.Statement | None, task: ir.Task, scope: Scope
) -> Result | None:
    """Set the task's action, and say what that gives, if anything."""
    task.action_statement = written
    if isinstance(written, syntax.Script) and written.external and written.keyword.text != "python":
        task.action_file = task.file.parent / written.text.value
    match written, written.keyword.text:
        case syntax.Script(), "shell":
            task.action = check_shell(written, scope)
            return Result(TEXT)
        case syntax.Script(), "python":
            task.action = check_python(written, scope)
            return Result(JSON)
        case syntax.Script(), "fail":
            task.action, task.never_succeeds = replace(_template(written, scope), stage=stages.FAIL), True
        case syntax.Script(), _:
            task.action = _template(written, scope)
            return Result(TEXT, {VALUE: TEXT}, "a template", WRONG_TYPE)
        case syntax.Invoke(), "stage":
            return _stage(written, task, scope)
        case syntax.Invoke(), _:
            return _call(written, task, scope)
        case syntax.Textual(), "ask":
            is_typed = task.outputs and not (task.has_open_result or channel_among(task.outputs.values()))
            answer = outputs_type(task) if is_typed else JSON
            scope.check_template(written.text.value, written.text.locate)
            offered = scope.text(choices.value, ListOf(answer)) if isinstance(choices, syntax.Valued) else None
            task.action = ir.Ask(written.text.value, offered)
            return Result(answer)
        case syntax.Textual(), _:
            scope.check_template(written.text.value, written.text.locate)
            task.action = ir.Run(stages.FAIL, check_arguments(None, scope), Program(text=written.text.value))
            task.never_succeeds = True
        case syntax.Signal(), "wait":
            task.action = ir.Wait(written.name.value, scope.text(written.key))
            return Result(JSON)
        case syntax.Signal(), _:
            task.action = ir.Signal(written.name.value, scope.text(written.key), scope.text(written.data))
            return Result(BOOL, {VALUE: BOOL}, "`signal`", WRONG_TYPE)
        case syntax.Timed(), _:
            task.action = ir.Sleep(*check_duration(written.duration, scope))
    return None


def _template(written: syntax.Script, scope: Scope) -> ir.Run:
    arguments = check_arguments(written.arguments, scope, reserved=("state", "flow"))
    seen = Scope(scope.node, scope.context, {argument.name: argument.type for argument in arguments})
    text, html = written.text.value, written.html
    if not written.external:
        seen.check_template(text, written.text.locate)
    elif source := scope.context.read(written.text):
        text, html = source.text, html or text.lower().endswith((".html", ".html.j2"))
        seen.check_template(text, source.span)
    return ir.Run(stages.TEMPLATE, arguments, Program(text=text, html=html))


def _stage(written: syntax.Invoke, task: ir.Task, scope: Scope) -> Result | None:
    name, span = written.name.text, written.name.span
    spec = named_stage(name, span, scope.context.report, hidden=() if scope.context.is_graph else stages.KEYWORDS)
    if spec is None:
        check_arguments(written.arguments, scope)
        return Result(UNKNOWN)
    contract = Contract(f"`{name}`", span, spec.arguments, spec.open_arguments)
    task.action = ir.Run(name, check_arguments(written.arguments, scope, contract))
    if name == stages.PLACEHOLDERS:
        _check_placeholders(written, task.action, scope)
    if name == stages.EMPTY:
        return None
    types = [port.type for port in task.outputs.values()]
    if name == stages.SHEET and task.sound and not (len(types) == 1 and stages.row_type(types[0])):
        message = f"`{name}` reads the task's one result, which must be a list of records"
        help = scope.context.advice("declare it as in `-> List<Row>`", 'write it as in `"result": "List<Row>"`')
        scope.context.report(BROKEN_CONTRACT.at(span, message, help=f"{help}, where `Row` has a field for each column"))
    return Result(JSON) if spec.outputs is None else Result(as_record(spec.outputs), spec.outputs, f"`{name}`")


def _check_placeholders(written: syntax.Invoke, action: ir.Run, scope: Scope) -> None:
    """Only a warning, as release 0.1.0 let it pass, and the step may never run."""
    given = [each.name for each in action.arguments if each.name != stages.TEMPLATE_ARGUMENT]
    for argument in (each for each in written.arguments or () if each.name.text == stages.TEMPLATE_ARGUMENT):
        span, text = argument.value.span, known_value(argument.value, scope.names, scope.context)
        for name in dict.fromkeys(stages.PLACEHOLDER.findall(text) if isinstance(text, str) else ()):
            if name not in given:
                at = -1 if scope.context.is_graph else span.text.find(f"{{{name}}}")
                place = span if at < 0 else span.source.span(span.start + at + 1, span.start + at + 1 + len(name))
                help = scope.context.advice(f"add `{name}` to the `with`", f"add the argument `{name}`")
                found = BROKEN_CONTRACT.unknown(place, f"no argument fills `{{{name}}}`", name, given, help=help)
                scope.context.report(replace(found, severity="warning"))


def _call(written: syntax.Invoke, task: ir.Task, scope: Scope) -> Result:
    name, span = written.name.text, written.name.span
    callee = _callee(written, scope)
    if callee is None:
        check_arguments(written.arguments, scope)
        return Result(UNKNOWN)
    contract = callee_contract(written.name, callee)
    task.action = ir.Call(callee, span, check_arguments(written.arguments, scope, contract))
    passed = (task.parameters[each.value] for each in task.action.arguments if not each.computed)
    if channel := channel_among(passed):
        help = f"take `{channel.name}` as a list, or connect the channel straight to its reader"
        scope.context.invalid(channel.span, "a channel cannot go into a call", help)
    return Result(outputs_type(callee), {each: port.type for each, port in callee.outputs.items()}, f"`{name}`")


def _callee(written: syntax.Invoke, scope: Scope) -> ir.Task | ir.Pipeline | None:
    name, span, context = written.name.text, written.name.span, scope.context
    names = context.module.names
    if name in context.doubtful:
        return None
    if name not in names:
        known = (each for each, named in names.items() if isinstance(named, ir.Task | ir.Pipeline))
        message = f"there is no task or pipeline `{name}` to call"
        context.report(
            UNKNOWN_NAME.unknown(
                span, message, name, known, help=context.advice("declare it, or import it", "add it to `pipelines`")
            )
        )
    elif (named := names[name]) is None:
        return None
    elif not isinstance(named, ir.Task | ir.Pipeline):
        message = f"`{name}` is a {kind_of(named)}, and only a task or a pipeline can be called"
        help = "name a task or a pipeline here; a switch or a loop can go inside the pipeline"
        context.report(UNKNOWN_NAME.at(span, message, help=help, related=[Label(named.span, "declared here")]))
    elif channel := channel_among([*named.parameters.values(), *named.outputs.values()]):
        message = f"`{name}` has a channel, which cannot cross into or out of a call"
        help = "call a pipeline that holds both the channel's sender and its reader"
        context.report(BROKEN_CONTRACT.at(span, message, help=help, related=[Label(channel.span, "the channel")]))
    elif named.sound:
        return named
    return None
