"""`run PIPELINE with …`, as tests and triggers write it."""

from pipec_compiler import ir
from pipec_compiler.check.context import Context, Scope
from pipec_compiler.check.contracts import callee_contract, check_arguments
from pipec_compiler.check.names import kind_of
from pipec_grammar import syntax
from pipec_model.values.codes import UNKNOWN_NAME
from pipec_model.values.types import Type

Starter = syntax.Test | syntax.Trigger


def started_pipeline(written: Starter, context: Context) -> ir.Pipeline | None:
    name, names = written.pipeline, context.module.names
    named = names.get(name.text)
    if name.text in context.doubtful:
        return None
    if name.text not in names:
        known = (each for each, found in names.items() if isinstance(found, ir.Pipeline))
        message = f"there is no pipeline `{name.text}` to run"
        context.report(UNKNOWN_NAME.unknown(name.span, message, name.text, known, help="declare it, or import it"))
    elif named is not None and not isinstance(named, ir.Pipeline):
        starter = "test" if isinstance(written, syntax.Test) else "trigger"
        message = f"`{name.text}` is a {kind_of(named)}, and a {starter} runs a pipeline"
        context.report(UNKNOWN_NAME.at(name.span, message, help="name a pipeline that uses it"))
    return named if isinstance(named, ir.Pipeline) and named.sound else None


def check_inputs(written: Starter, pipeline: ir.Pipeline, names: dict[str, Type], context: Context) -> dict[str, str]:
    """The expression for each input that is given. They see only `names`."""
    name = written.pipeline
    scope = Scope(ir.Ported(name=name.text, span=name.span, file=context.module.file, doc=""), context)
    scope.names = dict(names)
    contract = callee_contract(name, pipeline)
    return {each.name: each.value for each in check_arguments(written.arguments or (), scope, contract)}
