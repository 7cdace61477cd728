"""A task's options, and the actions that each goes with."""

from collections.abc import Mapping

from pipec_compiler import ir
from pipec_compiler.check.context import INVALID_DECLARATION, Context
from pipec_compiler.check.durations import check_duration, options_scope
from pipec_compiler.check.headers import channel_among
from pipec_compiler.check.retry_causes import check_cause
from pipec_grammar import syntax
from pipec_grammar.diagnostic import Label
from pipec_model.graph.nodes import Retry

WITHOUT_WORK = ("call", "ask", "wait", "signal", "sleep")


def check_option(
    option: syntax.Statement, statements: Mapping[str, syntax.Statement], task: ir.Task, context: Context
) -> None:
    """`statements` are the task's, by keyword."""
    match option, option.keyword.text:
        case syntax.Retry(), _:
            task.retry = Retry(times=option.times.value, jitter=option.jitter, on=[each.value for each in option.on])
            if option.backoff:
                seconds, task.retry.backoff_expression = check_duration(option.backoff, options_scope(task, context))
                task.retry.backoff = task.retry.backoff if seconds is None else seconds
            for cause in (each for each in option.on if isinstance(each, syntax.Text)):
                check_cause(cause, statements.keys(), task, context)
        case syntax.Timed(), _:
            task.timeout, task.timeout_expression = check_duration(option.duration, options_scope(task, context))
            if task.timeout == 0:
                help = "allow longer, such as 30 seconds"
                context.invalid(option.duration.span, "no step can finish in no time", help)
        case syntax.Slots(), _:
            task.slots = option.count.value
            if task.slots < 1:
                context.invalid(option.count.span, "a task takes at least one slot", "write `slots 1`, or leave it out")
            else:
                _exclude(option, statements, WITHOUT_WORK, "only a step that works holds a slot", context)
        case syntax.Textual(), _:
            task.secrets.append(option.text.value)
            if not (option.text.value.isascii() and option.text.value.isidentifier()):
                help = 'write only the variable\'s name, such as "API_TOKEN"'
                context.invalid(option.text.span, "this cannot be the name of an environment variable", help)
        case _, "choices" if "ask" not in statements:
            context.invalid(option.keyword.span, "`choices` applies only to an `ask`", "add an `ask`, or remove it")
        case _, "cache":
            task.cache = True
            reason = "a reused result would skip what the task is there to do"
            if channel := channel_among([*task.parameters.values(), *task.outputs.values()]):
                _conflict(option, "a channel", Label(channel.span, "the channel is here"), reason, context)
            else:
                _exclude(option, statements, ("set", *WITHOUT_WORK), reason, context)
        case _, "temp":
            task.temp = True
            if channel := channel_among(task.outputs.values()):
                reason = "items are not recorded, so their files could not be made again"
                _conflict(option, "a channel", Label(channel.span, "the channel is here"), reason, context)
            else:
                _exclude(option, statements, WITHOUT_WORK, "only a step that works has files of its own", context)
        case _, "isolated":
            task.isolated = True
            if statements.keys().isdisjoint(("shell", "python", "stage")):
                message = "`isolated` applies only to a script, Python or a stage"
                context.invalid(option.keyword.span, message, "remove it, or give it to the tasks that do the work")
        case _, "idempotent":
            task.idempotent = True
        case _, "always":
            task.always = True


def _exclude(
    option: syntax.Statement,
    statements: Mapping[str, syntax.Statement],
    keywords: tuple[str, ...],
    reason: str,
    context: Context,
) -> None:
    if keyword := next((each for each in keywords if each in statements), None):
        other = Label(statements[keyword].keyword.span, f"`{keyword}` is here")
        _conflict(option, f"`{keyword}`", other, reason, context)


def _conflict(option: syntax.Statement, what: str, other: Label, reason: str, context: Context) -> None:
    keyword = option.keyword
    message, help = f"`{keyword.text}` does not go with {what}", f"remove `{keyword.text}`: {reason}"
    context.report(INVALID_DECLARATION.at(keyword.span, message, help=help, related=[other]))
