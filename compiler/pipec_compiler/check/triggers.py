"""`on` declarations: the event, the pipeline with its arguments, and `overlap`."""

from collections import Counter
from collections.abc import Iterable
from typing import get_args

from pipec_compiler import ir
from pipec_compiler.check.context import INVALID_DECLARATION, Context
from pipec_compiler.check.starts import check_inputs, started_pipeline
from pipec_grammar import syntax
from pipec_grammar.diagnostic import Label, listed
from pipec_grammar.expression import Name
from pipec_model.graph.triggers import Overlap, Trigger, event_type
from pipec_model.schedules import schedule_problem
from pipec_model.values.codes import INVALID_TEXT, UNKNOWN_NAME
from pipec_model.values.types import JSON, UNKNOWN, Record

_OVERLAPS: dict[str, Overlap] = {each: each for each in get_args(Overlap)}


def check_triggers(declarations: Iterable[syntax.Declaration], context: Context) -> None:
    alike: Counter[str] = Counter()
    for written in declarations:
        if not isinstance(written, syntax.Trigger):
            continue
        subject, overlap = _check_subject(written, context), _check_overlap(written.overlap, context)
        if pipeline := started_pipeline(written, context):
            event = f"state.{subject}" if written.kind == "change" else f'"{subject}"'
            name = f"on {written.kind} {event} run {written.pipeline.text}"
            alike[name] += 1
            watched = subject if written.kind == "change" else None
            trigger = Trigger(
                name=name if alike[name] == 1 else f"{name} ({alike[name]})",
                kind=written.kind,
                subject=subject,
                pipeline=written.pipeline.text,
                arguments=check_inputs(written, pipeline, {"event": event_of(watched, context.module)}, context),
                overlap=overlap,
                line=written.span.line,
                doc=written.doc,
            )
            context.module.triggers.append((trigger, pipeline))


def event_of(watched: str | None, module: ir.Module) -> Record:
    """The type of `event` in the arguments of a trigger, which may watch a variable."""
    if watched is None:
        return event_type(JSON)
    variable = module.state.get(watched)
    return event_type(variable.type if variable else UNKNOWN)


def _check_subject(written: syntax.Trigger, context: Context) -> str:
    subject = written.subject
    if isinstance(subject, tuple):
        _check_variable(*subject, context)
        return subject[1].text
    if written.kind == "schedule" and (problem := schedule_problem(subject.value)):
        help = 'write the minute, hour, day of the month, month and day of the week, as in "30 6 * * MON-FRI"'
        context.report(INVALID_TEXT.at(subject.span, f"this is no cron schedule: {problem}", help=help))
    elif not subject.value:
        context.invalid(subject.span, "a message needs a name", "write the name that `pipec message` will be given")
    return subject.value


def _check_variable(namespace: Name, name: Name, context: Context) -> None:
    variable = context.module.state.get(name.text)
    if namespace.text != "state":
        message = f"`{namespace.text}.{name.text}` cannot be watched: only `state` can"
        context.report(UNKNOWN_NAME.at(namespace.span, message, help=f"write `state.{name.text}`"))
    elif name.text not in context.state.fields:
        message, help = f"there is no state variable `{name.text}`", "declare it in this file, as `persistent state`"
        context.report(UNKNOWN_NAME.unknown(name.span, message, name.text, context.state.fields, help=help))
    elif variable and variable.type != UNKNOWN and not variable.persistent:
        message = f"`state.{name.text}` lasts for only one run, so no trigger sees it change"
        related = [Label(variable.span, "it is declared here")]
        context.report(INVALID_DECLARATION.at(name.span, message, help="declare it `persistent`", related=related))


def _check_overlap(written: Name | None, context: Context) -> Overlap:
    if written is None:
        return "queue"
    if written.text not in _OVERLAPS:
        message, help = f"there is no overlap `{written.text}`", f"write {listed(_OVERLAPS, 'or')}"
        context.report(UNKNOWN_NAME.unknown(written.span, message, written.text, _OVERLAPS, help=help))
    return _OVERLAPS.get(written.text, "queue")
