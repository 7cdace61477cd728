"""What a task asks for in order to run: resources with `needs`, and software with `env`."""

from collections.abc import Mapping

from msgspec.structs import replace

from pipec_compiler import ir
from pipec_compiler.check.calls import tasks_inside
from pipec_compiler.check.context import Context, Scope
from pipec_compiler.check.durations import options_scope
from pipec_compiler.check.names import DUPLICATE_NAME, unreadable
from pipec_compiler.check.options import WITHOUT_WORK
from pipec_compiler.check.paths import beside, fault_in_opening
from pipec_grammar import syntax
from pipec_grammar.diagnostic import Label, listed, nearest_name
from pipec_model.graph import needs
from pipec_model.graph.nodes import Environment
from pipec_model.values.cel.evaluate import ExpressionError, compile_expression
from pipec_model.values.codes import WRONG_TYPE
from pipec_model.values.types import DURATION, INT, Channel

Statements = Mapping[str, syntax.Statement]

_EXAMPLES = {needs.CPUS: "8", needs.MEMORY: "8GB", needs.TIME: "4h"}


def check_needs(written: syntax.Needs, statements: Statements, task: ir.Task, context: Context) -> None:
    """`statements` are the task's, by keyword. Which other names are resources only a run's settings can tell."""
    scope = options_scope(task, context)
    waits = next((keyword for keyword in WITHOUT_WORK if keyword in statements), None)
    seen = {needs.CPUS: statements["slots"].keyword.span} if "slots" in statements else {}
    for entry in written.entries:
        name, span = entry.name.text, entry.name.span
        if name in seen:
            help = "remove one of them" + ("; `slots N` is `needs cpus = N`" if name == needs.CPUS else "")
            related = [Label(seen[name], "the first is here")]
            context.report(DUPLICATE_NAME.at(span, f"`{name}` is asked for twice", help=help, related=related))
        elif waits and (waits != "call" or name in needs.BUILT_IN):
            message = f"a `{waits}` does no work itself, so it cannot need `{name}`"
            context.invalid(span, message, "ask for it in the tasks that do the work")
        else:
            task.needs[name] = _check_amount(entry, scope)
        seen.setdefault(name, span)


def check_counts_inside(call: ir.Task, context: Context) -> None:
    """A call that held one count while a step inside it waited for another could deadlock with another run."""
    for inner in tasks_inside(call):
        if others := sorted(inner.needs.keys() - call.needs.keys() - set(needs.BUILT_IN)):
            holds = f"`{call.name}`, which holds only {listed(call.needs)}"
            message = f"`{inner.name}` needs `{others[0]}`, but runs inside {holds}"
            help = f"add `{others[0]}` to the `needs` of `{call.name}`, so that it takes all its counts at once"
            context.invalid(call.action_span or call.span, message, help)
            return


def check_env(written: syntax.Env, statements: Statements, task: ir.Task, context: Context) -> None:
    kind, first = written.kind, written.values[0]
    if statements.keys().isdisjoint(("shell", "python")):
        help = "remove it, or give it to the tasks that do the work"
        context.invalid(written.keyword.span, "`env` applies only to a script or Python", help)
    elif "python" in statements and sum(isinstance(port.type, Channel) for port in task.parameters.values()) > 1:
        message = "Python in an `env` has one standard input, so it reads only one channel"
        context.invalid(written.keyword.span, message, "connect all the senders to one port")
    elif kind == "conda" or written.external:
        task.env = Environment(kind=kind, file=first.value)
        _require(first, task, context)
    elif kind == "pip":
        task.env = Environment(kind=kind, requirements=[each.value for each in written.values])
        for each in written.values:
            help = 'write one package, as in "numpy==1.26.4". Options go in a file: `env pip from "requirements.txt"`'
            if not _is_a_value(each.value) or each.value.endswith(".txt"):
                context.invalid(each.span, "this is no requirement", help)
    else:
        task.env, task.isolated = Environment(kind=kind, image=first.value), True
        if not _is_a_value(first.value) or (not task.env.names_a_path and " " in first.value):
            help = 'name one as in "debian:12", or a file or folder as in "./images/tools.sif"'
            context.invalid(first.span, "this is no image", help)


def _check_amount(entry: syntax.Argument, scope: Scope) -> str:
    name, context = entry.name.text, scope.context
    meant = needs.OTHER_NAMES.get(name) or nearest_name(name, needs.BUILT_IN) or name
    help = f"write it as in `{meant} = {_EXAMPLES.get(meant, '1')}`"
    before = len(context.module.diagnostics)
    checked = scope.check(entry.value, DURATION if name == needs.TIME else INT)
    if checked.text and len(context.module.diagnostics) == before and checked.reads <= {needs.ATTEMPT}:
        is_known = not checked.reads or needs.ATTEMPT not in scope.node.parameters
        try:
            if is_known:
                needs.amount(name, compile_expression(checked.text)({needs.ATTEMPT: 1}))
        except (ValueError, ExpressionError) as error:
            context.report(WRONG_TYPE.at(entry.value.span, str(error), help=help))
    for place, found in enumerate(context.module.diagnostics[before:], before):
        # The usual advice, to convert the type, would not help with `memory = "4G"` or `mem = 4GB`.
        if found.span == entry.value.span and found.code == WRONG_TYPE:
            context.module.diagnostics[place] = replace(found, help=help)
    return checked.text


def _is_a_value(text: str) -> bool:
    """Not something that a tool would take for an option."""
    return text.isprintable() and text.strip()[:1] not in ("", "-")


def _require(path: syntax.Text, task: ir.Task, context: Context) -> None:
    """A graph may be checked far from its files, so there the run looks for them."""
    if context.is_graph:
        return
    file = beside(task.file, path.value)
    if error := fault_in_opening(file):
        context.report(unreadable(path, error))
    else:
        context.module.files.append(file)
