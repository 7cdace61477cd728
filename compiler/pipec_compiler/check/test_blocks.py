"""`test` blocks: the pipeline that each runs, its `given` and its `expect`."""

from collections.abc import Iterable

from pipec_compiler import ir
from pipec_compiler.check.context import Context
from pipec_compiler.check.mocks import check_mocks, is_well_wired
from pipec_compiler.check.names import DUPLICATE_NAME
from pipec_compiler.check.results import outputs_type
from pipec_compiler.check.starts import check_inputs, subject_of_test
from pipec_compiler.check.step_ids import check_step_ids
from pipec_compiler.check.tasks import READ_ONLY
from pipec_grammar import syntax
from pipec_grammar.diagnostic import Label, listed
from pipec_grammar.source import Span
from pipec_model.graph.testing import STEP, Expectation
from pipec_model.values.codes import UNKNOWN_NAME
from pipec_model.values.types import BOOL, ERROR, FLOW, TEXT, UNKNOWN, Field, MapOf, Nullable, Record, Type

# What is known before the run starts.
_BEFORE_THE_RUN: dict[str, Type] = {"flow": FLOW}


def check_tests(declarations: Iterable[syntax.Declaration], context: Context) -> None:
    """The file's pipelines must be wired already."""
    titles: dict[str, Span] = {}
    for written in declarations:
        if isinstance(written, syntax.Test):
            title = written.title
            _take(title.value, title.span, titles, "two tests have this title", "retitle one of them", context)
            if pipeline := subject_of_test(written, context):
                context.module.tests.append(_check_test(written, pipeline, context))


def _check_test(written: syntax.Test, pipeline: ir.Task | ir.Pipeline, context: Context) -> ir.Test:
    state = _state_of(pipeline, context)
    mocks = check_mocks([each for each in written.statements if isinstance(each, syntax.Mock)], pipeline, context)
    names: dict[str, Type] = {
        "status": TEXT,
        "output": outputs_type(pipeline),
        "error": Nullable(ERROR),
        "state": state,
        "steps": MapOf(STEP),
    }
    expectations = []
    is_wired = is_well_wired(pipeline)
    for each in written.statements:
        if isinstance(each, syntax.Valued):
            condition = context.expression(each.value, names, BOOL).text
            if is_wired:
                check_step_ids(each.value, pipeline, mocks, context.report)
            expectations.append(Expectation(condition, each.span.line, each.span.text))
    return ir.Test(
        title=written.title.value,
        span=written.title.span,
        pipeline=pipeline,
        arguments=check_inputs(written, pipeline, _BEFORE_THE_RUN, context),
        given=_check_given([each for each in written.statements if isinstance(each, syntax.Assign)], state, context),
        mocks=mocks,
        expectations=expectations,
    )


def _state_of(pipeline: ir.Task | ir.Pipeline, context: Context) -> Record:
    """A test sees the state of the pipeline's file, so that tests can be kept in a file of their own."""
    if pipeline.file == context.module.file:
        return context.state
    home = context.module.declaring(pipeline)
    return Record("state", {name: Field(each.type, doc=each.doc) for name, each in home.state.items()})


def _check_given(statements: Iterable[syntax.Assign], state: Record, context: Context) -> dict[str, str]:
    given: dict[str, str] = {}
    places: dict[str, Span] = {}
    for statement in statements:
        name, span = statement.name.text, statement.name.span
        expected: Type = UNKNOWN
        if statement.namespace.text != "state":
            message = f"`{statement.namespace.text}.{name}` cannot be given: only `state` can"
            help = "give the pipeline's inputs after `run`, using `with`"
            context.report(READ_ONLY.at(statement.namespace.span.through(span), message, help=help))
        elif name not in state.fields:
            help = f"the pipeline's file declares {listed(state.fields) or 'no state'}"
            message = f"there is no state variable `{name}`"
            context.report(UNKNOWN_NAME.unknown(span, message, name, state.fields, help=help))
        else:
            _take(name, span, places, f"`state.{name}` is given twice", "remove one of them", context)
            expected = state.fields[name].type
        given[name] = context.expression(statement.value, _BEFORE_THE_RUN, expected).text
    return given


def _take(name: str, span: Span, taken: dict[str, Span], message: str, help: str, context: Context) -> None:
    if (first := taken.setdefault(name, span)) is not span:
        context.report(DUPLICATE_NAME.at(span, message, help=help, related=[Label(first, "the first is here")]))
