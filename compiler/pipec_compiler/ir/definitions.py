"""Modules and their declarations. Checked expressions are canonical CEL text.

Whatever failed to check is `UNKNOWN` or absent, so only a module with no errors may be lowered.
"""

from pathlib import Path
from typing import Any, Literal

from msgspec import UNSET, Struct

from pipec_compiler.ir.blocks import Block, Node, Statement
from pipec_compiler.ir.graph_terms import FrameAccess
from pipec_compiler.ir.wiring import Layout, Wiring
from pipec_grammar import syntax
from pipec_grammar.diagnostic import Diagnostic
from pipec_grammar.expression import Name
from pipec_grammar.source import Span
from pipec_model.graph.nodes import Environment, Graph, Program, Retry, Send
from pipec_model.graph.testing import Expectation, Fails, MockForm
from pipec_model.graph.triggers import Trigger
from pipec_model.traversal import reach
from pipec_model.values.types import UNKNOWN, Choice, FileType, Record, Type


class Port(Struct, frozen=True):
    """A parameter or an output. On a script's `File` or `Dir` output, the default is the file's name."""

    name: str
    type: Type
    span: Span
    doc: str = ""
    default: Any = UNSET
    default_expression: str | None = None

    @property
    def has_default(self) -> bool:
        return self.default is not UNSET or self.default_expression is not None


class Declared(Struct, kw_only=True, eq=False):
    """`span` is the name's, and `file` is the absolute path of the file that declares it."""

    name: str
    span: Span
    file: Path
    doc: str


class RecordDeclaration(Declared, kw_only=True):
    """Any `type` declaration: a record, a choice, or a file with companions."""

    written: syntax.TypeDeclaration
    type: Record | Choice | FileType


class StateVariable(Declared, kw_only=True):
    type: Type
    persistent: bool
    shared: bool = False
    initial: Any = None


class Constant(Declared, kw_only=True):
    """Only a graph gives a `declared_type`."""

    written: syntax.Let
    declared_type: syntax.TypeName | None = None
    type: Type = UNKNOWN
    value: Any = None


class WithPorts(Declared, kw_only=True):
    """A definition or a pipeline. `reads` and `writes` include the state that its callees and members touch.

    `unnamed` marks `-> T`. With `sound` false its ports are in doubt, and its uses go unchecked. Only a graph
    has a `frame`, and a `module`: the file whose state and Python code it uses.
    """

    parameters: dict[str, Port] = {}
    outputs: dict[str, Port] = {}
    unnamed: bool = False
    sound: bool = True
    never_succeeds: bool = False
    reads: set[StateVariable] = set()
    writes: set[StateVariable] = set()
    # Those that its own expressions read, by the names used there.
    constants: dict[str, Constant] = {}
    module: str = ""
    frame: FrameAccess | None = None


class Argument(Struct, frozen=True):
    """What an action receives: the parameter called `value`, or if `computed`, the expression `value`."""

    name: str
    span: Span
    type: Type
    value: str
    computed: bool = False


class Run(Struct, frozen=True, tag="run"):
    """An action that a stage performs."""

    stage: str
    arguments: tuple[Argument, ...] = ()
    program: Program | None = None


class Call(Struct, frozen=True, tag="call"):
    callee: "Task | Pipeline"
    span: Span
    arguments: tuple[Argument, ...]


class Ask(Struct, frozen=True, tag="ask"):
    question: str
    choices: str | None


class Wait(Struct, frozen=True, tag="wait"):
    signal: str
    key: str | None


class Signal(Struct, frozen=True, tag="signal"):
    signal: str
    key: str | None
    data: str | None


class Sleep(Struct, frozen=True, tag="sleep"):
    seconds: float | None
    expression: str | None = None


Action = Run | Call | Ask | Wait | Signal | Sleep


class Task(WithPorts, kw_only=True):
    written: syntax.Task
    # A graph's node may leave its result undeclared, and then any fields may come.
    has_open_result: bool = False
    placement: str | None = None
    action: Action | None = None
    action_statement: syntax.Statement | None = None
    # The script or template that `from` names.
    action_file: Path | None = None
    # The type of `output`, if the action gives a result.
    action_type: Type | None = None
    returns: str | None = None
    sets: dict[str, str] = {}
    sends: list[Send] = []
    retry: Retry | None = None
    timeout: float | None = None
    timeout_expression: str | None = None
    slots: int = 1
    needs: dict[str, str] = {}
    env: Environment | None = None
    secrets: list[str] = []
    idempotent: bool = False
    cache: bool = False
    temp: bool = False
    isolated: bool = False
    always: bool = False

    @property
    def action_span(self) -> Span | None:
        """The action, or the start of its code."""
        written = self.action_statement
        if isinstance(written, syntax.Script):
            return written.text.locate(0, 0)
        return written.span if written else None


class PipelineCall(Task, kw_only=True):
    """What `use P(…)` runs for a pipeline `P`: a task that has its name, place and ports, and only calls it."""

    @property
    def callee(self) -> "Pipeline":
        assert isinstance(self.action, Call)
        assert isinstance(self.action.callee, Pipeline)
        return self.action.callee


class Switch(WithPorts, kw_only=True):
    """`cases` gives each case's condition. Its ports are not among `outputs`, as they need not carry a value."""

    written: syntax.Switch
    cases: list[tuple[Name, str]] = []


class Loop(WithPorts, kw_only=True):
    """`element` enters the body and `end` comes back from it; each is None if it is no value. `outputs` has `done`."""

    written: syntax.Loop
    kind: Literal["map", "filter", "foreach", "while"]
    element: Type | None = None
    end: Type | None = None
    concurrency: str | None = None
    condition: str | None = None
    limit: str | None = None
    fail_at_limit: bool = False


Definition = Task | Switch | Loop


class Pipeline(WithPorts, kw_only=True):
    """`members` gives the definition of each node that uses one. `nodes` gives the statement of each that has
    arguments, a name of its own or a block, and `block_of` the block that each is in. Nothing is said of the `doubtful`
    names.

    Its `layout` is complete only if it `is_well_wired`.
    """

    written: syntax.Pipeline
    body: list[Statement] = []
    members: dict[str, Definition] = {}
    nodes: dict[str, Node] = {}
    block_of: dict[str, Block] = {}
    doubtful: set[str] = set()
    is_well_wired: bool = False
    wiring: Wiring | None = None
    layout: Layout | None = None


Named = RecordDeclaration | Constant | Definition | Pipeline


class MockValue(Struct, frozen=True):
    value: str
    form: MockForm
    type: Type


class Mock(Struct, frozen=True):
    """`when` is its condition. With `node`, it is only for the uses of the task that have that name."""

    task: Task
    action: MockValue | Fails
    when: str | None = None
    node: str | None = None


class Test(Struct, kw_only=True):
    """`span` is the title's."""

    title: str
    span: Span
    pipeline: Task | Pipeline
    arguments: dict[str, str]
    given: dict[str, str]
    mocks: list[Mock]
    expectations: list[Expectation]


class Module(Struct, kw_only=True, eq=False):
    """One file. `names` holds all that it declares or imports, with None for what is broken.

    `declared` are its own records, definitions and pipelines, and `written` its state, triggers and tests. A graph has
    a `root` pipeline, its other pipelines as `callees`, its `graph`, and an empty `tree`.

    `files` lists the scripts, templates and Python modules that checking it read. `diagnostics` leave out those of
    its `imports`. With `readable` false, nothing is known of what it declares.
    """

    file: Path
    tree: syntax.File
    readable: bool = True
    declared: list[Named] = []
    written: list[syntax.Declaration] = []
    root: Pipeline | None = None
    graph: Graph | None = None
    callees: dict[str, Pipeline] = {}
    types: dict[str, Type] = {}
    imports: list["Module"] = []
    names: dict[str, Named | None] = {}
    state: dict[str, StateVariable] = {}
    triggers: list[tuple[Trigger, Pipeline]] = []
    tests: list[Test] = []
    files: list[Path] = []
    diagnostics: list[Diagnostic] = []

    @property
    def pipelines(self) -> dict[str, Pipeline]:
        """The pipelines that the file itself declares."""
        return {
            name: found for name, found in self.names.items() if isinstance(found, Pipeline) and found.file == self.file
        }

    def declaring(self, declared: Declared) -> "Module":
        """The module, this one or an import, whose file declares it."""
        return next(each for each in self.with_imports() if each.file == declared.file)

    def with_imports(self) -> list["Module"]:
        """This module and all that it imports, directly or not, each once."""
        return list(reach([self], lambda module: module.imports))
