"""Which names may be declared, and what an import brings."""

from collections.abc import Collection, Iterator

from msgspec.structs import replace

from pipec_compiler import ir
from pipec_grammar import syntax
from pipec_grammar.diagnostic import Code, Diagnostic, Label, Report, listed
from pipec_grammar.expression import Name
from pipec_grammar.source import Span
from pipec_model.graph.nodes import MAX_NAME_LENGTH

DUPLICATE_NAME = Code("S0001", "name.duplicate")
UNRESOLVED_IMPORT = Code("S0008", "import.unresolved")

# What is wrong, and what to do about it.
Fault = tuple[str, str]

_EXPRESSION_WORDS = ("true", "false", "null", "in")


class Namespace:
    """Names that must differ from each other. `what` is one of them in a message, such as "a parameter"."""

    def __init__(
        self, what: str, report: Report, reserved: Collection[str] = (), *, read: bool = False, tolerate: bool = False
    ) -> None:
        """`read` says that expressions read these names. With `tolerate`, an unfit one is taken, with a warning."""
        self._tolerate = tolerate
        self._what = what
        self._report = report
        self._reserved = reserved
        self._read = read
        self._declared: dict[str, Span] = {}

    def declare(self, name: Name) -> bool:
        """Take a name, or report why it cannot be had."""
        if fault := _name_fault(name.text, self._what, self._reserved, read=self._read):
            found = DUPLICATE_NAME.at(name.span, fault[0], help=fault[1])
            self._report(replace(found, severity="warning") if self._tolerate else found)
            if not self._tolerate:
                return False
        if first := self._declared.get(name.text):
            message, related = f"`{name.text}` is declared twice", [Label(first, "first declared here")]
            self._report(DUPLICATE_NAME.at(name.span, message, help="rename or remove one of them", related=related))
            return False
        self._declared[name.text] = name.span
        return True


def _name_fault(name: str, what: str, reserved: Collection[str], *, read: bool) -> Fault | None:
    if name in reserved or (read and name in _EXPRESSION_WORDS):
        return f"`{name}` is reserved, so {what} cannot have that name", "choose another name"
    if len(name) > MAX_NAME_LENGTH:
        return f"this name is longer than {MAX_NAME_LENGTH} characters", "choose a shorter one"
    if read and not (name.isascii() and name.isidentifier()):
        kind = "one plain word" if name.isascii() else "ASCII"
        help = f"name {what} with the letters a to z, digits and `_`"
        return f"`{name}` is not {kind}, so expressions could not read it", help
    if not name or not name.isprintable():
        return f"{what} cannot have an empty name, or one with an invisible character", "choose another name"
    return None


def imported_names(
    statement: syntax.Import, module: ir.Module | None, report: Report
) -> Iterator[tuple[Name, ir.Named | None]]:
    """Each name that an import declares, with what it stands for: None if that is missing or broken."""
    for each in statement.names:
        name = each.name.text
        if module is not None and module.readable and name not in module.names:
            message = f"`{statement.path.value}` has no node, pipeline, type or constant called `{name}`"
            if name in module.state:
                help = "state stays with its file: import a task that reads or sets it"
                report(UNRESOLVED_IMPORT.at(each.name.span, message, help=help))
            else:
                help = f"it has {listed(module.names)}" if module.names else "it declares nothing to import"
                report(UNRESOLVED_IMPORT.unknown(each.name.span, message, name, module.names, help=help))
        yield each.alias or each.name, module.names.get(name) if module else None


def unreadable(path: syntax.Text, error: OSError | ValueError) -> Diagnostic:
    """A file named in the source cannot be loaded. A ValueError means that the text is no path at all."""
    cause = getattr(error, "strerror", None) or str(error)
    help = "check the path, which starts from this file's folder"
    return UNRESOLVED_IMPORT.at(path.span, f"cannot read `{path.value}`: {cause}", help=help)


def kind_of(named: ir.Named) -> str:
    """What the user calls a declaration."""
    if isinstance(named, ir.Loop):
        return "loop"
    if isinstance(named, ir.RecordDeclaration):
        return "record" if isinstance(named.written, syntax.Record) else "type"
    return type(named).__name__.lower()
