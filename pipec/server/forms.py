"""What the page's forms need of the server: a description of types, and a check of one field's value."""

from collections.abc import Iterable

from msgspec import Struct, json

from pipec.filesystem import invalid
from pipec_grammar.parser.parse import ParseError
from pipec_model.errors import PipecError
from pipec_model.graph.nodes import Port
from pipec_model.graph.type_names import GraphTypes
from pipec_model.values.conform import Mismatch
from pipec_model.values.data import check_containers
from pipec_model.values.types import Choice, FileType, Record, Type, parts
from pipec_runtime.files.confinement import Confinement
from pipec_runtime.files.values import conformer_on_disk
from pipec_runtime.inputs.values import InputReader

_WHAT = "the value"


# As in a graph's `types`: a record's fields, a choice's texts, or a file type as it is declared.
NamedTypes = dict[str, dict[str, Port] | list[str] | str]


class FieldCheck(Struct):
    """`problem` says why a value would be refused, and `warnings` what would be ignored in it."""

    problem: str | None
    warnings: list[str]


def named_types(types: Iterable[Type]) -> NamedTypes:
    """Those that are among these types, or inside them."""
    found: NamedTypes = {}
    for part in (part for type in types for part in parts(type)):
        if isinstance(part, Record):
            found[part.name] = {
                name: Port(type=str(field.type), default=field.default, doc=field.doc)
                for name, field in part.fields.items()
            }
        elif isinstance(part, Choice):
            found[part.name] = list(part.choices)
        elif isinstance(part, FileType):
            found[part.name] = f"File with {', '.join(json.encode(each).decode() for each in part.companions)}"
    return found


def check_values(confinement: Confinement, named: NamedTypes, values: Iterable[tuple[str, str]]) -> list[FieldCheck]:
    """Each of `values` is a type and JSON text, and is read as a run's input would be."""
    try:
        types = GraphTypes(named)
        typed = [(types.resolve(type), text) for type, text in values]
    except ParseError as error:
        raise invalid(f"cannot read a type: {error.diagnostic.message}") from None
    return [_check_field(confinement, type, text) for type, text in typed]


def _check_field(confinement: Confinement, type: Type, text: str) -> FieldCheck:
    warnings: list[str] = []
    problem = None
    try:
        check_containers(text)
        value = InputReader(warnings.append, confinement).read(json.decode(text), type, _WHAT)
        confinement.check(value, type, _WHAT)
        conformer_on_disk(type)(value)
    except PipecError as refusal:
        problem = refusal.message
    except (Mismatch, ValueError, RecursionError) as error:
        problem = str(error)
    return FieldCheck(problem and _shown(problem), [*map(_shown, warnings)])


def _shown(message: str) -> str:
    return message.removeprefix(f"{_WHAT}: ").encode(errors="backslashreplace").decode()
