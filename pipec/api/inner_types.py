"""Following a declared type down into its value."""

from pipec_model.values.types import JSON, ListOf, MapOf, Record, Type, required


def type_inside(type: Type, key: str = "") -> Type:
    """The type of a list's or map's elements, or of a record's field."""
    match required(type):
        case ListOf(element) | MapOf(element):
            return element
        case Record() as record if key in record.fields:
            return record.fields[key].type
    return JSON
