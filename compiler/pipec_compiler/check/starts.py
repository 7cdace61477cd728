"""`run PIPELINE with …`, as tests and triggers write it."""

from pipec_compiler import ir
from pipec_compiler.check.context import Context, Scope
from pipec_compiler.check.contracts import BROKEN_CONTRACT, callee_contract, check_arguments
from pipec_compiler.check.headers import channel_among
from pipec_compiler.check.names import kind_of
from pipec_grammar import syntax
from pipec_grammar.diagnostic import Label
from pipec_grammar.expression import Name
from pipec_model.values.codes import UNKNOWN_NAME
from pipec_model.values.types import Type

Starter = syntax.Test | syntax.Trigger


def subject_of_test(written: syntax.Test, context: Context) -> ir.Task | ir.Pipeline | None:
    """A task runs as a call would run it: alone in a pipeline with its ports."""
    name, named = written.pipeline, context.module.names.get(written.pipeline.text)
    if not isinstance(named, ir.Task) or name.text in context.doubtful:
        return named_pipeline(name, "run", "a test runs a task or", context)
    if channel := channel_among([*named.parameters.values(), *named.outputs.values()]):
        message = f"`{name.text}` has a channel, so it cannot run alone"
        help = "run a pipeline that holds both the channel's sender and its reader"
        context.report(BROKEN_CONTRACT.at(name.span, message, help=help, related=[Label(channel.span, "the channel")]))
    return named if named.sound and not channel else None


def started_pipeline(written: syntax.Trigger, context: Context) -> ir.Pipeline | None:
    name, root = written.pipeline, context.module.root
    if root is None:
        return named_pipeline(name, "run", "a trigger runs", context)
    if name.text != root.name:
        message = f"a graph's trigger runs the graph's own pipeline, not `{name.text}`"
        context.report(UNKNOWN_NAME.at(name.span, message, help=f"write `{root.name}`"))
    return root if root.sound else None


def named_pipeline(name: Name, verb: str, who_needs: str, context: Context) -> ir.Pipeline | None:
    names = context.module.names
    named = names.get(name.text)
    if name.text in context.doubtful:
        return None
    if name.text not in names:
        known = (each for each, found in names.items() if isinstance(found, ir.Pipeline))
        message = f"there is no pipeline `{name.text}` to {verb}"
        context.report(UNKNOWN_NAME.unknown(name.span, message, name.text, known, help="declare it, or import it"))
    elif named is not None and not isinstance(named, ir.Pipeline):
        message = f"`{name.text}` is a {kind_of(named)}, and {who_needs} a pipeline"
        context.report(UNKNOWN_NAME.at(name.span, message, help="name a pipeline that uses it"))
    return named if isinstance(named, ir.Pipeline) and named.sound else None


def check_inputs(written: Starter, pipeline: ir.WithPorts, names: dict[str, Type], context: Context) -> dict[str, str]:
    """The expression for each input that is given. They see only `names`."""
    name = written.pipeline
    scope = Scope(ir.WithPorts(name=name.text, span=name.span, file=context.module.file, doc=""), context)
    scope.names, scope.inlines_constants = dict(names), True
    contract = callee_contract(name, pipeline)
    return {each.name: each.value for each in check_arguments(written.arguments or (), scope, contract)}
