"""Constants: `let` at the top of a file, or a graph's `constants`. Each is worked out when it is checked."""

from collections.abc import Sequence

from pipec_compiler import ir
from pipec_compiler.check.context import Context
from pipec_compiler.check.names import Namespace
from pipec_compiler.check.nodes import RESERVED_NODES
from pipec_grammar.expression import Name
from pipec_model.traversal import dependencies_first
from pipec_model.values.cel.paths import paths_read
from pipec_model.values.types import resolve_type


def check_constants(constants: Sequence[ir.Constant], context: Context) -> None:
    """A graph's constant of another module is named by its key, `module:name`."""
    for each in constants:
        module, _, name = each.name.rpartition(":")
        names = Namespace("a constant", context.report, (*RESERVED_NODES, "vars"), read=True)
        if not names.declare(Name(each.span, name)):
            context.constants[module].pop(name, None)
    known = context.constants[""]
    reads = {each: [known[root] for root, *_ in paths_read(each.written.value) if root in known] for each in constants}
    pending = set(constants)
    for each in dependencies_first(reads, reads.__getitem__):
        value = each.written.value
        if later := next((other for other in reads[each] if other in pending), None):
            message = f"the constant `{each.name}` depends on itself" + (
                f", through `{later.name}`" * (later is not each)
            )
            context.invalid(each.span, message, "write a value for one of them")
        elif each.declared_type and isinstance(value, ir.Data):
            each.type = resolve_type(each.declared_type, context.types, context.report)
            each.value = context.conform(value, each.type)
        else:
            each.type, each.value = context.constant(value)
        pending.remove(each)
