"""`on` declarations: the event with its clauses, the pipeline with its arguments, and `overlap`."""

import os
from collections import Counter
from collections.abc import Iterable
from pathlib import PurePath
from typing import get_args

from pipec_compiler import ir
from pipec_compiler.check.context import INVALID_DECLARATION, Context
from pipec_compiler.check.starts import check_inputs, named_pipeline, started_pipeline
from pipec_grammar import syntax
from pipec_grammar.diagnostic import Label, listed
from pipec_grammar.expression import Expression, Name
from pipec_model.graph.triggers import RUN_EVENTS, Overlap, Trigger, data_type, event_type, trigger_name
from pipec_model.schedules import schedule_problem, zone_names
from pipec_model.values.codes import INVALID_TEXT, UNKNOWN_NAME
from pipec_model.values.types import BOOL, UNKNOWN, Record, Type

_OVERLAPS: dict[str, Overlap] = {each: each for each in get_args(Overlap)}
_KIND_OF_CLAUSE = {"zone": "schedule", "catchup": "schedule", "secret": "webhook", "settle": "file"}


def check_triggers(declarations: Iterable[syntax.Declaration], context: Context) -> None:
    alike: Counter[str] = Counter()
    for written in declarations:
        if not isinstance(written, syntax.Trigger):
            continue
        subject, subject_file = _check_subject(written, context)
        _check_clauses(written, context)
        names: dict[str, Type] = {"event": event_of(written.kind, subject, context.module)}
        when, key = _text(written.when, names, BOOL, context), _text(written.key, names, None, context)
        overlap = _check_overlap(written.overlap, context)
        if pipeline := started_pipeline(written, context):
            name = trigger_name(_event_text(written), when, written.pipeline.text)
            alike[name] += 1
            trigger = Trigger(
                name=name if alike[name] == 1 else f"{name} ({alike[name]})",
                kind=written.kind,
                subject=subject,
                subject_file=subject_file,
                zone=written.zone.value if written.zone else None,
                catchup=written.catchup.constant if written.catchup else None,
                secret=written.secret.value if written.secret else None,
                settle=written.settle.constant if written.settle else None,
                when=when,
                key=key,
                pipeline=written.pipeline.text,
                arguments=check_inputs(written, pipeline, names, context),
                overlap=overlap,
                line=written.span.line,
                doc=written.doc,
            )
            context.module.triggers.append((trigger, pipeline))


def event_of(kind: str, subject: str, module: ir.Module) -> Record:
    """The type of `event` in the expressions of a trigger."""
    if kind != "change":
        return event_type(data_type(kind))
    variable = module.state.get(subject)
    return event_type(variable.type if variable else UNKNOWN)


def _event_text(written: syntax.Trigger) -> str:
    subject = written.subject
    event = ".".join(each.text for each in subject) if isinstance(subject, tuple) else f'"{subject.value}"'
    zone = f' zone "{written.zone.value}"' if written.zone else ""
    return f"{written.kind} {event}{zone}"


def _text(written: Expression | None, names: dict[str, Type], expected: Type | None, context: Context) -> str | None:
    return None if written is None else context.expression(written, names, expected).text


def _check_subject(written: syntax.Trigger, context: Context) -> tuple[str, str | None]:
    """The subject, and the file of a watched pipeline that is imported."""
    subject = written.subject
    if not isinstance(subject, tuple):
        _check_text(written.kind, subject, context)
        return subject.value, None
    if written.kind not in RUN_EVENTS:
        _check_variable(subject[0], subject[1], context)
    # A graph may watch any pipeline of its source, and holds only its own.
    elif not context.is_graph and (watched := named_pipeline(subject[0], "watch", "a trigger watches", context)):
        file = context.module.file
        return watched.name, None if watched.file == file else os.path.relpath(watched.file, file.parent)
    return subject[-1].text, None


def _check_text(kind: str, subject: syntax.Text, context: Context) -> None:
    text, span = subject.value, subject.span
    if kind == "schedule" and (problem := schedule_problem(text)):
        help = 'write the minute, hour, day of the month, month and day of the week, as in "30 6 * * MON-FRI"'
        context.report(INVALID_TEXT.at(span, f"this is no cron schedule: {problem}", help=help))
    elif kind == "message" and not text:
        context.invalid(span, "a message needs a name", "write the name that `pipec message` will be given")
    elif kind == "webhook" and (text in ("", ".", "..") or "/" in text or not text.isprintable()):
        context.invalid(span, "this cannot end the address `/hooks/NAME`", 'write a name with no slash, as "orders"')
    elif kind == "file" and (problem := _pattern_problem(text)):
        help = 'write a path from this file\'s folder, with `*`, `?`, `[…]` or `**`, as in "inbox/*.csv"'
        context.report(INVALID_TEXT.at(span, f"this is no file pattern: {problem}", help=help))


def _pattern_problem(pattern: str) -> str | None:
    parts = PurePath(pattern).parts
    if not parts or pattern.endswith(("/", "/.")) or parts[-1] == ".." or "\0" in pattern:
        return "it names no file"
    if "{" in pattern and "}" in pattern:
        return "braces are not expanded, so write a trigger for each choice"
    if parts[0] == "~":
        return "`~` is not expanded"
    if any(part == ".." and set("".join(parts[:place])) & set("*?[") for place, part in enumerate(parts)):
        return "`..` cannot follow a wildcard"
    return None


def _check_clauses(written: syntax.Trigger, context: Context) -> None:
    for word, kind in _KIND_OF_CLAUSE.items():
        if (clause := getattr(written, word)) and written.kind != kind:
            context.invalid(clause.span, f"`{word}` goes only with the kind `{kind}`", "remove it")
    if (zone := written.zone) and zone.value not in (known := zone_names()):
        help = 'write a name of the IANA database, such as "Europe/Oslo" or "UTC"'
        cities = {name.rpartition("/")[2].lower(): name for name in sorted(known)}
        meant = cities.get(zone.value.rpartition("/")[2].lower().replace(" ", "_"))
        message, span = f"there is no time zone `{zone.value}`", zone.locate(0, len(zone.value))
        if meant:
            context.report(UNKNOWN_NAME.at(span, message, help=f"did you mean `{meant}`?"))
        else:
            context.report(UNKNOWN_NAME.unknown(span, message, zone.value, sorted(known), help=help))
    secret = written.secret.value if written.secret else ""
    if written.kind == "webhook" and not (secret.isascii() and secret.isidentifier()):
        message = "a webhook's `secret` must be the name of an environment variable"
        context.invalid((written.secret or written).span, message, 'write only the name, such as "HOOK_KEY"')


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
