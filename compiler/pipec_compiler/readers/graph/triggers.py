"""A graph's `triggers`, as the declarations that a source would write."""

from msgspec.structs import replace

from pipec_compiler.check.names import Namespace
from pipec_compiler.readers.graph.origins import Origin
from pipec_grammar import syntax
from pipec_model.graph.triggers import RUN_EVENTS, Trigger


def read_trigger(trigger: Trigger, here: Origin) -> syntax.Trigger:
    place = here.at("subject")
    watched = (place.name("state"), place.name(trigger.subject))
    arguments = here.at("arguments")
    return syntax.Trigger(
        here.span,
        trigger.kind,
        watched
        if trigger.kind == "change"
        else watched[1:]
        if trigger.kind in RUN_EVENTS
        else place.text(trigger.subject),
        here.at("pipeline").name(trigger.pipeline),
        tuple(
            syntax.Argument(
                arguments.span, arguments.at(name).name(name), arguments.expression(trigger.arguments, name)
            )
            for name in trigger.arguments
        ),
        here.at("overlap").name(trigger.overlap),
        zone=None if trigger.zone is None else here.at("zone").text(trigger.zone),
        catchup=None if trigger.catchup is None else here.at("catchup").duration(trigger.catchup),
        secret=None if trigger.secret is None else here.at("secret").text(trigger.secret),
        settle=None if trigger.settle is None else here.at("settle").duration(trigger.settle),
        when=here.expression(trigger, "when"),
        key=here.expression(trigger, "key"),
    )


def completed_triggers(given: list[Trigger], checked: list[Trigger], here: Origin) -> list[Trigger]:
    """The store knows a trigger by its name, and commands by its line, so each gets those that it lacks."""
    names, completed = Namespace("a trigger", here.all.context.report), []
    for number, (each, found) in enumerate(zip(given, checked, strict=True)):
        completed.append(replace(each, name=each.name or found.name, line=each.line or number + 1))
        names.declare(here.at(number, "name").name(completed[-1].name))
    return completed
