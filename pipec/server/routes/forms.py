"""Checking a form's fields before it is sent."""

from msgspec import Struct, field

from pipec.server.access import Within
from pipec.server.forms import FieldCheck, NamedTypes, check_values
from pipec.server.routing import Body, Routes

routes = Routes()


class TypedValue(Body):
    """`json` is the value's JSON text, so that one which cannot be read spoils no other."""

    type: str
    json: str


class Check(Body):
    """`types` is that of a pipeline, a question or a file's state."""

    values: list[TypedValue]
    types: NamedTypes = field(default_factory=dict)


class FieldChecks(Struct):
    fields: list[FieldCheck]


@routes.add("POST /check")
def check_fields(served_project: Within, body: Check) -> FieldChecks:
    """Whether each value would be taken as an input of its type. Nothing is started or stored."""
    return FieldChecks(check_values(served_project, body.types, [(each.type, each.json) for each in body.values]))
