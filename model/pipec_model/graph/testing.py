"""A `test` block as data, and what its expectations can read. Expressions are CEL text."""

from typing import Literal

from msgspec import Struct

from pipec_model.errors import StepErrorCode
from pipec_model.graph.nodes import Graph, Position, TypeDefinition
from pipec_model.values.types import BOOL, ERROR, INT, JSON, TEXT, Field, Nullable, Record

# But for `with`, its fields are named as in the record of a run.
STEP = Record(
    "Step",
    {
        "status": Field(TEXT),
        "reason": Field(Nullable(TEXT)),
        "port": Field(Nullable(TEXT)),
        "attempts": Field(INT),
        "passes": Field(Nullable(INT)),
        "arguments": Field(JSON),
        "with": Field(JSON, doc="What the action was given: its `with`, or else the arguments."),
        "result": Field(JSON),
        "error": Field(Nullable(ERROR)),
        "handled": Field(BOOL),
    },
)

# What a mock's value stands for: the task's own outputs, the action's result, or the fields of a stage or callee.
MockForm = Literal["outputs", "result", "fields"]


class Returns(Struct, tag_field="kind", tag="returns"):
    """`records` declares those that `type` names."""

    value: str
    form: MockForm
    type: str
    records: dict[str, TypeDefinition]


class Fails(Struct, tag_field="kind", tag="fails"):
    message: str
    code: StepErrorCode = "step_failed"


class Mock(Struct):
    """It applies to every node that is declared at `task`, under whatever name and in whichever pipeline.

    With `node`, it applies only to those with that id, and wins over a mock of them all. Otherwise the first
    one whose `when` holds is taken.
    """

    task: Position
    action: Returns | Fails
    node: str | None = None
    when: str | None = None


class Expectation(Struct):
    condition: str
    line: int
    written: str


class Test(Struct):
    """`arguments` are for the graph's inputs, and `given` for the state variables of its own file."""

    title: str
    line: int
    graph: Graph
    arguments: dict[str, str]
    given: dict[str, str]
    mocks: list[Mock]
    expectations: list[Expectation]
