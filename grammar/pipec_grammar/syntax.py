"""The tree of a `.pipe` file, as written. `doc` holds the `///` lines above a node."""

from bisect import bisect_right
from collections.abc import Iterable, Iterator
from datetime import timedelta
from operator import itemgetter
from typing import Literal, get_args

from msgspec import Struct

from pipec_grammar import expression
from pipec_grammar.diagnostic import Diagnostic
from pipec_grammar.expression import Expression, Name, Node
from pipec_grammar.source import Source, Span


class Text(Node, frozen=True):
    """A string or a block, with its escapes and indentation resolved.

    Each anchor pairs an offset in `value` with one in `span`; the two run in step until the next anchor.
    """

    value: str
    anchors: tuple[tuple[int, int], ...] = ()

    def locate(self, start: int, end: int) -> Span:
        """Where `value[start:end]` is written."""
        if not self.anchors:
            return self.span
        return self.span.source.span(self._in_source(start), self._in_source(max(start, end)))

    def _in_source(self, offset: int) -> int:
        offset = max(0, min(offset, len(self.value)))
        in_value, in_span = self.anchors[bisect_right(self.anchors, offset, key=itemgetter(0)) - 1]
        return self.span.start + in_span + offset - in_value


class Number(Node, frozen=True):
    value: int


class Duration(Node, frozen=True):
    """An expression that stands where a length of time is expected."""

    value: Expression

    @property
    def constant(self) -> float | None:
        """Its seconds, if it is a plain literal such as `90s`."""
        match self.value:
            case expression.Literal(value=timedelta() as length):
                return length.total_seconds()
        return None

    @property
    def seconds(self) -> float:
        return self.constant or 0.0


class TypeName(Node, frozen=True):
    """Only a graph writes `fields`, as in `{"id": Text}`. The name is then the opening brace."""

    name: Name
    argument: "TypeName | None"
    optional: bool
    fields: "tuple[tuple[Text, TypeName], ...]" = ()
    depth: int = 1


class Field(Node, frozen=True):
    name: Name
    type: TypeName
    default: Expression | None
    doc: str = ""


Outputs = TypeName | tuple[Field, ...] | None


class Argument(Node, frozen=True):
    """One entry of a `with` or a `needs`. In `with a`, the value is the name itself."""

    name: Name
    value: Expression


Arguments = tuple[Argument, ...] | None


class Statement(Node, frozen=True):
    """A line of a task, loop or test. `keyword` is its first word."""

    keyword: Name


class Script(Statement, frozen=True):
    """`shell`, `python` or `template`. With `from`, `text` says where the code is."""

    text: Text
    external: bool
    html: bool
    arguments: Arguments


class Invoke(Statement, frozen=True):
    """`stage` or `call`."""

    name: Name
    arguments: Arguments


class Textual(Statement, frozen=True):
    """`ask`, `fail` or `secret`."""

    text: Text


class Valued(Statement, frozen=True):
    """`return`, `choices`, `concurrency`, `condition` or `expect`."""

    value: Expression


class Timed(Statement, frozen=True):
    """`sleep` or `timeout`."""

    duration: Duration


class Signal(Statement, frozen=True):
    """`wait` or `signal`."""

    name: Text
    key: Expression | None
    data: Expression | None


class Send(Statement, frozen=True):
    each: bool
    value: Expression


class Assign(Statement, frozen=True):
    """`set` or `given`."""

    namespace: Name
    name: Name
    value: Expression


class Retry(Statement, frozen=True):
    times: Number
    backoff: Duration | None
    on: tuple[Text | Number, ...]
    jitter: bool = False


class Slots(Statement, frozen=True):
    count: Number


class Needs(Statement, frozen=True):
    entries: tuple[Argument, ...]


class Env(Statement, frozen=True):
    """Only `pip` has several values. With `from`, the one value names a file of requirements."""

    kind: Literal["pip", "conda", "container"]
    values: tuple[Text, ...]
    external: bool


class Flag(Statement, frozen=True):
    """`idempotent`, `cache`, `always`, `temp` or `isolated`."""


class Limit(Statement, frozen=True):
    value: Expression
    or_fail: bool


class Mock(Statement, frozen=True):
    task: Name
    returns: Expression | None
    fails: Text | None
    code: Name | None = None
    when: Expression | None = None


class Imported(Node, frozen=True):
    name: Name
    alias: Name | None


class Import(Node, frozen=True):
    names: tuple[Imported, ...]
    path: Text


class Record(Node, frozen=True):
    name: Name
    fields: tuple[Field, ...]
    doc: str = ""


class ChoiceType(Node, frozen=True):
    """`type Status = "tumour" | "normal"`."""

    name: Name
    choices: tuple[Text, ...]
    doc: str = ""


class FileType(Node, frozen=True):
    """`type Bam = File with ".bai"`."""

    name: Name
    base: Name
    companions: tuple[Text, ...]
    doc: str = ""


class Let(Node, frozen=True):
    """A constant at the top of a file, or a node in a pipeline."""

    name: Name
    value: Expression
    doc: str = ""


class State(Node, frozen=True):
    """A `shared` variable is also `persistent`."""

    name: Name
    type: TypeName
    initial: Expression
    persistent: bool
    doc: str = ""
    shared: bool = False


class Task(Node, frozen=True):
    name: Name
    parameters: tuple[Field, ...]
    placement: Name | None
    outputs: Outputs
    statements: tuple[Statement, ...]
    doc: str = ""


class Case(Node, frozen=True):
    name: Name
    condition: Expression
    doc: str = ""


class Switch(Node, frozen=True):
    name: Name
    parameters: tuple[Field, ...]
    cases: tuple[Case, ...]
    doc: str = ""


class Loop(Node, frozen=True):
    kind: Literal["map", "filter", "foreach", "while"]
    name: Name
    parameters: tuple[Field, ...]
    result: TypeName | None
    statements: tuple[Valued | Limit, ...]
    doc: str = ""


class End(Node, frozen=True):
    node: Name
    port: Name | None


class UseArgument(Node, frozen=True):
    """Those with no name come first."""

    name: Name | None
    value: Expression


class Use(Node, frozen=True):
    """`arguments` is None if there are no `parentheses`. With them or an `alias`, `source` has no port."""

    source: End
    target: End | None
    arguments: tuple[UseArgument, ...] | None = None
    alias: Name | None = None
    parentheses: Span | None = None


class Parallel(Node, frozen=True):
    body: "tuple[PipelineStatement, ...]"

    @property
    def connections(self) -> "tuple[Use | Parallel, ...]":
        return tuple(each for each in self.body if isinstance(each, Use | Parallel))


class For(Node, frozen=True):
    """`parallel` is set for `parallel for`, whose span starts at that first word."""

    variable: Name
    items: Expression
    key: Expression | None
    concurrency: Expression | None
    alias: Name | None
    parallel: bool
    body: "tuple[PipelineStatement, ...]"
    doc: str = ""


class Branch(Node, frozen=True):
    """An `if`, an `else if`, or with no condition the last `else`."""

    condition: Expression | None
    body: "tuple[PipelineStatement, ...]"


class If(Node, frozen=True):
    branches: tuple[Branch, ...]
    doc: str = ""


class Return(Node, frozen=True):
    value: Expression


PipelineStatement = Use | Parallel | Let | For | If | Return


def walk(body: Iterable[PipelineStatement]) -> Iterator[PipelineStatement]:
    """Every statement at any depth, in the order written."""
    for statement in body:
        yield statement
        if isinstance(statement, Parallel | For):
            yield from walk(statement.body)
        elif isinstance(statement, If):
            for branch in statement.branches:
                yield from walk(branch.body)


class Pipeline(Node, frozen=True):
    name: Name
    parameters: tuple[Field, ...]
    outputs: Outputs
    body: tuple[PipelineStatement, ...]
    doc: str = ""

    @property
    def connections(self) -> tuple[Use | Parallel, ...]:
        return tuple(each for each in self.body if isinstance(each, Use | Parallel))


RunEvent = Literal["failed", "completed", "waiting", "interrupted", "missed"]
TriggerKind = Literal["schedule", "message", "change", "webhook", "file", RunEvent]
RUN_EVENTS: tuple[RunEvent, ...] = get_args(RunEvent)


class Trigger(Node, frozen=True):
    """`subject` is the text after the kind, the two names of `state.x`, or for a run's event its pipeline's name."""

    kind: TriggerKind
    subject: Text | tuple[Name, ...]
    pipeline: Name
    arguments: Arguments
    overlap: Name | None
    doc: str = ""
    zone: Text | None = None
    catchup: Duration | None = None
    secret: Text | None = None
    settle: Duration | None = None
    when: Expression | None = None
    key: Expression | None = None


class Test(Node, frozen=True):
    title: Text
    pipeline: Name
    arguments: Arguments
    statements: tuple[Assign | Mock | Valued, ...]
    doc: str = ""


class Broken(Node, frozen=True):
    """A declaration that does not parse. Its names stay declared, so that their uses are no further mistakes."""

    keyword: str
    names: tuple[Name, ...]


TypeDeclaration = Record | ChoiceType | FileType
Declaration = Import | TypeDeclaration | Let | State | Task | Switch | Loop | Pipeline | Trigger | Test | Broken


def fields_of(written: Declaration) -> tuple[Field, ...]:
    """A record's fields, or the parameters and named outputs of a node or a pipeline."""
    match written:
        case Task(outputs=tuple(outputs)) | Pipeline(outputs=tuple(outputs)):
            return *written.parameters, *outputs
        case Task() | Pipeline() | Switch() | Loop():
            return written.parameters
    return written.fields if isinstance(written, Record) else ()


class Allowance(Struct, frozen=True):
    """A `// pipec: allow` comment: its codes, and the declaration or connection below it, if there is one."""

    codes: tuple[Name, ...]
    covers: Span | None


class File(Struct, frozen=True):
    source: Source
    declarations: tuple[Declaration, ...]
    allowances: tuple[Allowance, ...]
    diagnostics: tuple[Diagnostic, ...]
