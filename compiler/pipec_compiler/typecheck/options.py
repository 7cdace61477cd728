"""A task's options, and the actions that each goes with."""

from collections.abc import Mapping

from pipec_compiler import ir
from pipec_compiler.typecheck.context import INVALID_DECLARATION, Context
from pipec_compiler.typecheck.headers import channel_among
from pipec_grammar import syntax
from pipec_grammar.diagnostic import Label
from pipec_model.graph.nodes import Retry

# The longest time that a graph can hold.
_MAX_SECONDS = 1e10
_WITHOUT_WORK = ("call", "ask", "wait", "signal", "sleep")


def check_option(
    option: syntax.Statement, statements: Mapping[str, syntax.Statement], task: ir.Task, context: Context
) -> None:
    """`statements` are the task's, by keyword."""
    match option, option.keyword.text:
        case syntax.Retry(), _:
            backoff = seconds(option.backoff, context) if option.backoff else 1.0
            task.retry = Retry(times=option.times.value, backoff=backoff, on=[each.value for each in option.on])
        case syntax.Timed(), _:
            task.timeout = seconds(option.duration, context)
            if not task.timeout:
                context.invalid(option.duration.span, "no step can finish in no time", "allow longer, as in `30s`")
        case syntax.Slots(), _:
            task.slots = option.count.value
            if task.slots < 1:
                context.invalid(option.count.span, "a task takes at least one slot", "write `slots 1`, or leave it out")
            else:
                _exclude(option, statements, _WITHOUT_WORK, "only a step that works holds a slot", context)
        case syntax.Textual(), _:
            name = option.text.value
            task.secrets.append(name)
            if not name or "=" in name or not name.isprintable():
                help = 'write only the variable\'s name, as in `secret "API_TOKEN"`'
                context.invalid(option.text.span, "this cannot be the name of an environment variable", help)
        case _, "choices" if "ask" not in statements:
            context.invalid(option.keyword.span, "`choices` applies only to an `ask`", "add an `ask`, or remove it")
        case _, "cache":
            task.cache = True
            reason = "a reused result would skip what the task is there to do"
            if channel := channel_among([*task.parameters.values(), *task.outputs.values()]):
                _conflict(option, "a channel", Label(channel.span, "the channel is here"), reason, context)
            else:
                _exclude(option, statements, ("set", *_WITHOUT_WORK), reason, context)
        case _, "idempotent":
            task.idempotent = True
        case _, "always":
            task.always = True


def seconds(duration: syntax.Duration, context: Context) -> float:
    if duration.seconds > _MAX_SECONDS:
        context.invalid(duration.span, "this is too long a time", f"write at most `{_MAX_SECONDS // 86400:.0f}d`")
    return duration.seconds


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
