"""The tree of a `.pipe` file, as written. `doc` holds the `///` lines above a node."""

from bisect import bisect_right
from operator import itemgetter
from typing import Literal

from msgspec import Struct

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
    seconds: float


class TypeName(Node, frozen=True):
    name: Name
    argument: "TypeName | None"
    optional: bool


class Field(Node, frozen=True):
    name: Name
    type: TypeName
    default: Expression | None
    doc: str = ""


Outputs = TypeName | tuple[Field, ...] | None


class Argument(Node, frozen=True):
    """One entry of a `with`. In `with a`, the value is the name itself."""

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


class Slots(Statement, frozen=True):
    count: Number


class Flag(Statement, frozen=True):
    """`idempotent`, `cache` or `always`."""


class Limit(Statement, frozen=True):
    value: Expression
    or_fail: bool


class Mock(Statement, frozen=True):
    task: Name
    returns: Expression | None
    fails: Text | None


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


class State(Node, frozen=True):
    name: Name
    type: TypeName
    initial: Expression
    persistent: bool
    doc: str = ""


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


class Use(Node, frozen=True):
    source: End
    target: End | None


class Parallel(Node, frozen=True):
    connections: "tuple[Use | Parallel, ...]"


class Pipeline(Node, frozen=True):
    name: Name
    parameters: tuple[Field, ...]
    outputs: Outputs
    connections: tuple[Use | Parallel, ...]
    doc: str = ""


class Trigger(Node, frozen=True):
    """`subject` is the schedule or the message's name, or the two names of `state.x`."""

    kind: Literal["schedule", "message", "change"]
    subject: Text | tuple[Name, Name]
    pipeline: Name
    arguments: Arguments
    overlap: Name | None
    doc: str = ""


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


Declaration = Import | Record | State | Task | Switch | Loop | Pipeline | Trigger | Test | Broken


class Allowance(Struct, frozen=True):
    """A `// pipec: allow` comment: its codes, and the declaration or connection below it, if there is one."""

    codes: tuple[Name, ...]
    covers: Span | None


class File(Struct, frozen=True):
    source: Source
    declarations: tuple[Declaration, ...]
    allowances: tuple[Allowance, ...]
    diagnostics: tuple[Diagnostic, ...]
