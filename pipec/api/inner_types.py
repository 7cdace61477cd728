"""Following a declared type down into its value."""

from pipec_model.values.types import JSON, ListOf, MapOf, Record, Type, required
from pipec_runtime.inputs.values import name_meant


def type_inside(type: Type, key: str = "") -> Type:
    """The type of a list's or map's elements, or of a record's field."""
    match required(type):
        case ListOf(element) | MapOf(element):
            return element
        case Record() as record if (name := name_meant(key, record.fields)) in record.fields:
            return record.fields[name].type
    return JSON
