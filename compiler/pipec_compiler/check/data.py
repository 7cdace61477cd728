"""Types and state variables."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence

from msgspec import UNSET

from pipec_compiler import ir
from pipec_compiler.check.context import INVALID_DECLARATION, Context
from pipec_compiler.check.names import Namespace
from pipec_compiler.check.urls import check_urls
from pipec_grammar import syntax
from pipec_grammar.diagnostic import Edit, Fix
from pipec_grammar.expression import Expression, Name
from pipec_model.values.data import quoted
from pipec_model.values.types import UNKNOWN, Field, Record, Type, parts, resolve_type


def check_records(records: Sequence[ir.RecordDeclaration], context: Context) -> None:
    defaults: list[tuple[Record, str, Expression]] = []
    for made in records:
        if not (isinstance(made.written, syntax.Record) and isinstance(made.type, Record)):
            _check_texts(made.written, context)
            continue
        names = Namespace("a field", context.report, read=True)
        for field in made.written.fields:
            type = resolve_type(field.type, context.types, context.report)
            if not names.declare(field.name):
                made.type.fields.setdefault(field.name.text, Field(UNKNOWN, None))
                continue
            made.type.fields[field.name.text] = Field(type, UNSET if field.default is None else None, field.doc)
            if field.default is not None:
                defaults.append((made.type, field.name.text, field.default))
    # A default may be a record that has defaults itself. That record's type has fewer parts, so it comes first.
    defaults.sort(key=lambda default: _size(default[0].fields[default[1]].type))
    for record, name, default in defaults:
        typed = record.fields[name]
        record.fields[name] = Field(typed.type, context.default(default, typed.type, {})[0], typed.doc)
        check_urls(record.fields[name].default, typed.type, default.span, context.report)


def _check_texts(written: syntax.TypeDeclaration, context: Context) -> None:
    """The choices of a choice type, or the companions of a file."""
    texts: Sequence[syntax.Text] = ()
    if isinstance(written, syntax.ChoiceType) and not (texts := written.choices):
        context.invalid(written.span, "a choice needs at least one text", "list the texts that it may be")
    if isinstance(written, syntax.FileType):
        texts = written.companions
        if written.base.text != "File":
            help = "write `File with`, and list all of its companions; a `Dir` brings all that is inside it"
            fix = Fix("Change to `File`", (Edit(written.base.span, "File"),))
            context.report(
                INVALID_DECLARATION.at(written.base.span, "only a `File` has companions", help=help, fix=fix)
            )
        for each in texts:
            if not re.fullmatch(r"\^?[^/*^\0]+", each.value):
                help = 'write what is added to the name, as in ".bai", or "^.dict" to replace its last extension'
                context.invalid(each.span, "this is not the ending of a file's name", help)
    first: dict[str, syntax.Text] = {}
    for each in texts:
        if first.setdefault(each.value, each) is not each:
            context.invalid(each.span, f"{quoted(each.value)} is written twice", "remove one of them")


def check_state(declarations: Iterable[syntax.Declaration], context: Context) -> None:
    """A graph's variable of another module is named by its key, `module:name`."""
    names: dict[str, Namespace] = defaultdict(lambda: Namespace("a state variable", context.report, read=True))
    for written in declarations:
        if isinstance(written, syntax.Broken) and written.keyword == "state":
            context.state.fields |= {name.text: Field(UNKNOWN) for name in written.names}
        elif isinstance(written, syntax.State):
            key = written.name.text
            module, _, name = key.rpartition(":")
            variable = ir.StateVariable(
                name=key,
                span=written.name.span,
                file=context.module.file,
                doc=written.doc,
                type=resolve_type(written.type, context.types, context.report),
                persistent=written.persistent,
                shared=written.shared,
            )
            variable.initial, _ = context.default(written.initial, variable.type, {})
            check_urls(variable.initial, variable.type, written.initial.span, context.report)
            accepted = names[module].declare(Name(variable.span, name))
            context.states[module].fields[name] = Field(variable.type if accepted else UNKNOWN, doc=written.doc)
            if accepted:
                context.module.state[key] = variable


def _size(type: Type) -> int:
    return sum(1 for _ in parts(type))
